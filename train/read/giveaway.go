package read

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/device/random"
	"github.com/kiln/kiln/train/data"
)

// giveaways names the columns that are each enough to tell the label, in a sample of the rows.
func giveaways(d *data.Dataset) (names []string) {
	if d.Encoding.Image() || d.Len() < max(12, 4*len(d.Classes)) {
		return nil
	}
	sample := make([]int32, min(d.Len(), max(20_000, 20*len(d.Classes))))
	random.Rows(sample, 0, d.Len(), 0)
	width, feature := d.Encoding.Width(), 0
	for _, c := range d.Encoding.Columns {
		cells := func(row int32) []float32 { return d.Features[int(row)*width+feature:][:c.Width()] }
		number := func(row int32) float32 { return cells(row)[0] }
		category := func(row int32) float32 { return float32(slices.Index(cells(row), 1)) }
		mark := func(row int32) float32 { return cells(row)[1] }
		if c.Role == data.Number && (determines(d, sample, number) || separates(d, sample, number) || c.Marked && determines(d, sample, mark)) ||
			c.Role == data.Category && determines(d, sample, category) {
			names = append(names, c.Name)
		}
		feature += c.Width()
	}
	return names
}

// determines reports whether a column has few values, and each goes with one class.
func determines(d *data.Dataset, rows []int32, value func(row int32) float32) bool {
	classOf := map[float32]int32{}
	for _, row := range rows {
		if class, seen := classOf[value(row)]; seen && class != d.Labels[row] || 4*len(classOf) > min(len(rows), 4*maxGuessedClasses) {
			return false
		}
		classOf[value(row)] = d.Labels[row]
	}
	return len(classOf) > 1
}

// separates reports whether each class has a range of a column's values to itself.
func separates(d *data.Dataset, rows []int32, value func(row int32) float32) bool {
	for _, n := range []int{min(64, len(rows)), len(rows)} { // a few rows rule out most columns
		sorted := slices.SortedFunc(slices.Values(rows[:n]), func(a, b int32) int { return cmp.Compare(value(a), value(b)) })
		left := map[int32]bool{}
		for i, row := range sorted[1:] {
			if before := sorted[i]; d.Labels[before] != d.Labels[row] {
				if left[d.Labels[before]] = true; left[d.Labels[row]] || value(before) == value(row) {
					return false
				}
			}
		}
		if n == len(rows) && len(left) == 0 {
			return false
		}
	}
	return true
}

package read

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/kiln/kiln/device/random"
	"github.com/kiln/kiln/train/data"
)

// noteSuspects points out what is allowed but probably a slip.
func (r *reader) noteSuspects(d *data.Dataset) {
	for _, column := range giveaways(d) {
		r.note("column %q alone gives the label away; if it won't be known when you predict, add --ignore %q", column, column)
	}
	if pair := lookAlikes(d.Classes); pair != nil {
		r.note("the labels %q and %q look alike, but are different classes", pair[0], pair[1])
	}
	for _, c := range d.Encoding.Columns {
		if pair := lookAlikes(c.Categories); pair != nil {
			r.note("in column %q, %q and %q look alike, but are different categories", c.Name, pair[0], pair[1])
		}
	}
}

// lookAlikes finds two names that differ only in capitals, spaces, width or a full stop. Single
// letters are meant to differ so.
func lookAlikes(names []string) []string {
	seen := map[string]string{}
	for _, name := range names {
		key := strings.TrimSuffix(strings.ToLower(strings.Join(strings.Fields(norm.NFKC.String(name)), "")), ".")
		if other, found := seen[key]; found && utf8.RuneCountInString(key) > 1 {
			return []string{other, name}
		}
		seen[key] = name
	}
	return nil
}

// giveaways names the columns that are each enough to tell the label, in a sample of the rows.
func giveaways(d *data.Dataset) (names []string) {
	if d.Encoding.Image() || d.Encoding.Columns == nil || d.Len() < max(12, 4*len(d.Classes)) {
		return nil
	}
	sample := make([]int32, min(d.Len(), max(20_000, 20*len(d.Classes))))
	random.Rows(sample, 0, d.Len(), 0)
	width, feature, scratch := d.Encoding.Width(), 0, map[float32]int32{}
	for _, c := range d.Encoding.Columns {
		cells := func(row int32) []float32 { return d.Features[int(row)*width+feature:][:c.Width()] }
		number := func(row int32) float32 { return cells(row)[0] }
		category := func(row int32) float32 { return float32(slices.Index(cells(row), 1)) }
		mark := func(row int32) float32 { return cells(row)[1] }
		if c.Role == data.Number && (determines(d, sample, number, scratch) || separates(d, sample, number) || c.Marked && determines(d, sample, mark, scratch)) ||
			c.Role == data.Category && determines(d, sample, category, scratch) {
			names = append(names, c.Name)
		}
		feature += c.Width()
	}
	return names
}

// determines reports whether a column has few values, and each goes with one class. classOf is scratch.
func determines(d *data.Dataset, rows []int32, value func(row int32) float32, classOf map[float32]int32) bool {
	clear(classOf)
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

package data

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/kiln/kiln/device/cpu/vector"
	"github.com/kiln/kiln/train/internal/parallel"
)

// Holdout says how many rows to set aside for validation. The zero value is a tenth.
type Holdout struct {
	Rows     int     // this many,
	Fraction float64 // or else this share,
	None     bool    // or none
}

// Prepare readies rows for training, in place. It sets validation rows aside as [Dataset.Split]
// does, standardises features by the training rows alone, and notes what kind of images these are.
// test, which may be nil, gets the same encoding and classes.
func Prepare(rows, test *Dataset, holdout Holdout) (Splits, error) {
	if test != nil && rows != nil {
		if err := test.Validate(); err != nil {
			return Splits{}, fmt.Errorf("test rows: %w", err)
		}
		if a, b := &rows.Encoding, &test.Encoding; !slices.Equal(a.Shape, b.Shape) || a.Pixels != b.Pixels {
			return Splits{}, fmt.Errorf("the training rows are %s, but the test rows are %s", a, b)
		}
	}
	train, validation, err := rows.Split(holdout)
	if err != nil {
		return Splits{}, err
	}
	encoding := train.fitEncoding()
	if rows == test {
		test = rows.Slice(0, rows.Len())
	} else if test != nil {
		test.Relabel(rows.Classes)
		test.rescale(encoding)
	}
	rows.rescale(encoding)
	for _, part := range []*Dataset{train, validation, test} {
		if part != nil {
			part.Encoding = encoding
		}
	}
	return Splits{Train: train, Validation: validation, Test: test, DefaultValidation: holdout == Holdout{}}, nil
}

// Split exchanges rows in place so that the validation rows come last, and returns both parts.
// Each class gives its share and keeps a training row, and the choice depends on the labels alone.
// validation is nil if no row is set aside.
func (d *Dataset) Split(holdout Holdout) (train, validation *Dataset, err error) {
	if err := d.Validate(); err != nil {
		return nil, nil, err
	}
	if len(d.Classes) < 2 {
		return nil, nil, fmt.Errorf("every row is of the class %q, and training needs at least two classes", d.Classes)
	}
	counts := d.Counts()
	if total(counts) < d.Len() {
		return nil, nil, errors.New("a training row has no class")
	}
	held, err := holdout.count(counts)
	if err != nil {
		return nil, nil, err
	}
	if held == 0 {
		return d.Slice(0, d.Len()), nil, nil
	}
	d.moveLast(d.draw(counts, held))
	return d.Slice(0, d.Len()-held), d.Slice(d.Len()-held, d.Len()), nil
}

func (h Holdout) count(classRows []int) (int, error) {
	rows, spare := total(classRows), 0
	for _, n := range classRows {
		spare += max(n-1, 0)
	}
	switch {
	case h.None:
		return 0, nil
	case h.Rows < 0 || !(h.Fraction >= 0 && h.Fraction < 1):
		return 0, errors.New("the validation rows must be a positive count, or a fraction below 1")
	case h.Rows > spare:
		return 0, fmt.Errorf("%d validation rows are too many: %d of the %d rows can be spared, since each class keeps one", h.Rows, spare, rows)
	case h.Rows > 0:
		return h.Rows, nil
	}
	return min(max(int(math.Round(cmp.Or(h.Fraction, 0.1)*float64(rows))), 1), spare), nil
}

func total(counts []int) (rows int) {
	for _, n := range counts {
		rows += n
	}
	return rows
}

// share divides held rows among classes in proportion, leaving each at least one row. What rounding
// leaves over goes to the classes that it shorted most.
func share(held int, counts []int) []int {
	rows := total(counts)
	quotas, order, left := make([]int, len(counts)), make([]int, len(counts)), held
	for class, n := range counts {
		quotas[class], order[class] = held*n/rows, class
		left -= quotas[class]
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(held*counts[b]%rows, held*counts[a]%rows) })
	for left > 0 {
		order = slices.DeleteFunc(order, func(class int) bool { return quotas[class] >= counts[class]-1 })
		for _, class := range order[:min(left, len(order))] {
			quotas[class]++
			left--
		}
	}
	return quotas
}

// draw chooses the validation rows, and lists them in order.
func (d *Dataset) draw(counts []int, held int) []int32 {
	// With the rows sorted by class, drawn has a bit for each, and next is where each class starts.
	drawn, next, start := make([]uint64, d.Len()/64+1), make([]uint, len(counts)), uint(0)
	rows := make([]int32, held+1)
	for class, quota := range share(held, counts) {
		n := counts[class]
		vector.Rows(rows[:quota], int64(class)*int64(n), n, 0)
		for _, rank := range rows[:quota] {
			at := start + uint(rank)
			drawn[at/64] |= 1 << (at % 64)
		}
		next[class], start = start, start+uint(n)
	}
	found := uint64(0)
	for row, class := range d.Labels {
		at := next[class]
		next[class], rows[found] = at+1, int32(row)
		found += drawn[at/64] >> (at % 64) & 1 // a branch would be a guess
	}
	return rows[:held]
}

// moveLast puts some rows, listed in order, at the end. Each that is not there yet changes places with
// an unlisted one that is, so most rows never move.
func (d *Dataset) moveLast(rows []int32) {
	end := int32(d.Len() - len(rows))
	early, _ := slices.BinarySearch(rows, end)
	partners, late := make([]int32, 0, early), rows[early:]
	for row := end; len(partners) < early; row++ {
		if len(late) > 0 && late[0] == row {
			late = late[1:]
		} else {
			partners = append(partners, row)
		}
	}
	raw := d.raw()
	size := len(raw) / d.Len()
	parallel.Ranges(early, 4*size, func(from, to int) {
		// Fetching many rows before any is written lets their waits for memory overlap.
		step := 1<<14/size + 1
		spare := make([]byte, min(step, to-from)*size)
		row := func(i int32) []byte { return raw[int(i)*size:][:size] }
		for ; from < to; from += step {
			some := rows[from:min(from+step, to)]
			for i, a := range some {
				copy(spare[i*size:], row(a))
			}
			for i, a := range some {
				b := partners[from+i]
				copy(row(a), row(b))
				copy(row(b), spare[i*size:])
				d.Labels[a], d.Labels[b] = d.Labels[b], d.Labels[a]
			}
		}
	})
}

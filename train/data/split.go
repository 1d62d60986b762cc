package data

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/bits"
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
	d.exchange(d.draw(share(held, counts)))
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

// drawSeed is no seed that anything else would use. The file's last rows take the places that are drawn, so
// a later shuffle with this seed would start with them.
const drawSeed = 0x9d2c5680a3b195e7

// draw chooses each class's quota of validation rows: those that come first in a shuffle of all the rows. It lists
// the ones that are not at the end, and as many training rows that are, so most rows never move.
func (d *Dataset) draw(quotas []int) (early, late []int32) {
	labels, held := d.Labels, total(quotas)
	end := len(labels) - held
	// misplaced has a bit for each row. It starts set at the end, and drawing a row flips it.
	misplaced := make([]uint64, len(labels)/64+1)
	for row := end; row < len(labels); row = row/64*64 + 64 {
		misplaced[row/64] = math.MaxUint64 << (row % 64)
	}
	misplaced[len(labels)/64] &= 1<<(len(labels)%64) - 1

	var shuffled [512]int32
	for from, left := 0, held; left > 0; from += len(shuffled) {
		some := shuffled[:min(len(shuffled), len(labels)-from)]
		vector.Rows(some, int64(from), len(labels), drawSeed)
		for _, row := range some {
			if quota := &quotas[labels[row]]; *quota > 0 {
				*quota, left = *quota-1, left-1
				misplaced[uint32(row)/64] ^= 1 << (uint32(row) % 64)
			}
		}
	}
	rows := make([]int32, 0, 2*min(held, end))
	for i, word := range misplaced {
		for ; word != 0; word &= word - 1 {
			rows = append(rows, int32(64*i+bits.TrailingZeros64(word)))
		}
	}
	return rows[:len(rows)/2], rows[len(rows)/2:]
}

// exchange has each of some rows change places with one of the others.
func (d *Dataset) exchange(some, others []int32) {
	raw, labels := d.raw(), d.Labels
	size := len(raw) / len(labels)
	parallel.Ranges(len(some), 4*size, func(from, to int) {
		// Fetching many rows before any is written lets their waits for memory overlap.
		step := 1<<14/size + 1
		spare := make([]byte, min(step, to-from)*size)
		row := func(i int32) []byte { return raw[int(i)*size:][:size] }
		for ; from < to; from += step {
			few := some[from:min(from+step, to)]
			for i, a := range few {
				copy(spare[i*size:], row(a))
			}
			for i, a := range few {
				b := others[from+i]
				copy(row(a), row(b))
				copy(row(b), spare[i*size:])
				labels[a], labels[b] = labels[b], labels[a]
			}
		}
	})
}

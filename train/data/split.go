package data

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/kiln/kiln/device/cpu/vector"
	"github.com/kiln/kiln/device/pages"
	"github.com/kiln/kiln/train/internal/memory"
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

// Split reorders the rows in place so that the validation rows come last, and returns both parts.
// Each class gives its share and keeps a training row, each part keeps its rows' order, and the
// choice depends on the labels alone. validation is nil if no row is set aside.
func (d *Dataset) Split(holdout Holdout) (train, validation *Dataset, err error) {
	if err := d.Validate(); err != nil {
		return nil, nil, err
	}
	if len(d.Classes) < 2 {
		return nil, nil, fmt.Errorf("every row is of the class %q, and training needs at least two classes", d.Classes)
	}
	if slices.Contains(d.Labels, Unseen) {
		return nil, nil, errors.New("a training row has no class")
	}
	counts := d.Counts()
	held, err := holdout.count(counts)
	if err != nil {
		return nil, nil, err
	}
	if held == 0 {
		return d.Slice(0, d.Len()), nil, nil
	}
	if err := memory.Check("setting the validation rows aside", d.Size()/int64(d.Len())*int64(held)); err != nil {
		return nil, nil, err
	}

	places := d.splitPlaces(counts, held)
	arrange(d.raw(), places, held)
	for row, class := range slices.Clone(d.Labels) {
		d.Labels[places[row]] = class
	}
	return d.Slice(0, d.Len()-held), d.Slice(d.Len()-held, d.Len()), nil
}

func (h Holdout) count(classRows []int) (int, error) {
	rows, spare := 0, 0
	for _, n := range classRows {
		rows, spare = rows+n, spare+max(n-1, 0)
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

// share divides held rows among classes in proportion, leaving each at least one row. What rounding
// leaves over goes to the classes that it shorted most.
func share(held int, counts []int) []int {
	rows := 0
	for _, n := range counts {
		rows += n
	}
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

// splitPlaces chooses the validation rows, and gives each row its place once those come last.
func (d *Dataset) splitPlaces(counts []int, held int) []int32 {
	ranks, next := make([]int32, 0, d.Len()), make([]int, len(counts)) // of each class's rows, drawn at random
	for class, n := range counts {
		next[class], ranks = len(ranks), ranks[:len(ranks)+n]
		inPieces(n, 16, func(_, from, to int) {
			vector.Rows(ranks[next[class]:][from:to], int64(class)*int64(n)+int64(from), n, 0)
		})
	}
	places, quotas := make([]int32, d.Len()), share(held, counts)
	kept, aside := int32(0), int32(d.Len()-held)
	for row, class := range d.Labels {
		if next[class]++; int(ranks[next[class]-1]) < quotas[class] {
			places[row], aside = aside, aside+1
		} else {
			places[row], kept = kept, kept+1
		}
	}
	return places
}

// arrange moves rows to their split places, with spare memory for the held ones only. It goes in waves
// of rows whose places earlier waves have emptied, so that the rows of a wave can move at once.
func arrange(raw []byte, places []int32, held int) {
	size, kept := len(raw)/len(places), len(places)-held
	aside := pages.Make[byte](held * size)
	for start, end := 0, 1; start < len(places); start, end = end, end+1 {
		for end < len(places) && (int(places[end]) < start || int(places[end]) >= kept) {
			end++
		}
		inPieces(end-start, size/4, func(_, from, to int) {
			for row, stop := start+from, start+to; row < stop; {
				first, place := row, int(places[row])
				for row++; row < stop && int(places[row]) == place+row-first && int(places[row]) != kept; {
					row++
				}
				if rows := raw[first*size : row*size]; place < kept {
					copy(raw[place*size:], rows)
				} else {
					copy(aside[(place-kept)*size:], rows)
				}
			}
		})
	}
	inPieces(held, size/4, func(_, from, to int) { copy(raw[(kept+from)*size:], aside[from*size:to*size]) })
}

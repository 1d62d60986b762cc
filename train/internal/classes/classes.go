// Package classes numbers labels, so that only the different ones need to be spelt as names.
package classes

import (
	"errors"
	"fmt"
	"math"
	"sync/atomic"
)

// None is the class of a row that has no label.
const None = -1

// An Index numbers classes in the order in which they first come. The zero value is empty.
type Index struct {
	Names []string

	byName   map[string]int32
	byNumber map[float64]int32
	wholes   [1024]atomic.Int32 // for the labels from 0, which are the usual ones: 1 + the class, once it is known
}

// Name gives the class of that name, or None for "".
func (x *Index) Name(name string) int32 {
	if name == "" {
		return None
	}
	class, known := x.byName[name]
	if !known {
		if x.byName == nil {
			x.byName = map[string]int32{}
		}
		class = int32(len(x.Names))
		x.byName[name], x.Names = class, append(x.Names, name)
	}
	return class
}

// Numbers sets the class of each row of values: a single number, or a one-hot row, which stands for its
// index. spell names a number that is new. With an error it gives the row at fault.
func (x *Index) Numbers(dst []int32, values []float64, spell func(float64) string) (bad int, err error) {
	width := len(values) / max(len(dst), 1)
	for row := range dst {
		label := values[row*width]
		if width > 1 {
			if label, err = Label(values[row*width:][:width]); err != nil {
				return row, err
			}
		}
		if dst[row] = whole(x, label); dst[row] == None {
			if dst[row], err = x.number(label, spell); err != nil {
				return row, err
			}
		}
	}
	return 0, nil
}

// Known is [Index.Numbers] for single numbers. It reports false, and is of no use, unless all are small whole
// numbers that have come before. It alone may be called while another method runs.
func Known[T int64 | float64](x *Index, dst []int32, labels []T) bool {
	for row, label := range labels[:len(dst)] {
		if dst[row] = whole(x, label); dst[row] == None {
			return false
		}
	}
	return true
}

func whole[T int64 | float64](x *Index, label T) int32 {
	if i := int(label) & (len(x.wholes) - 1); T(i) == label {
		return x.wholes[i].Load() - 1
	}
	return None
}

func (x *Index) number(label float64, spell func(float64) string) (int32, error) {
	class, known := x.byNumber[label]
	if known {
		return class, nil
	}
	if _, err := Label([]float64{label}); err != nil {
		return None, err
	}
	if x.byNumber == nil {
		x.byNumber = map[float64]int32{}
	}
	class = x.Name(spell(label))
	if x.byNumber[label] = class; label >= 0 && label < float64(len(x.wholes)) && label == math.Trunc(label) {
		x.wholes[int(label)].Store(class + 1)
	}
	return class, nil
}

// Label reads a row of a labels array: a single number, or a one-hot row, which gives its index.
func Label(row []float64) (float64, error) {
	if len(row) == 1 {
		if math.IsNaN(row[0]) || math.IsInf(row[0], 0) {
			return 0, fmt.Errorf("the label is %v", row[0])
		}
		return row[0], nil
	}
	hot, nonzero := 0, 0
	for i, v := range row {
		set := 0
		if math.Float64bits(v)<<1 != 0 { // integers are chosen without a branch, which the 1 would mislead
			set = 1
		}
		hot, nonzero = hot+i*set, nonzero+set
	}
	if nonzero != 1 || row[hot] != 1 {
		return 0, errors.New("the labels are not one-hot: a row needs a single 1 among zeros")
	}
	return float64(hot), nil
}

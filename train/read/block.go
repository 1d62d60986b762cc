package read

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/kiln/kiln/train/data"
	"github.com/kiln/kiln/train/internal/classes"
	"github.com/kiln/kiln/train/read/internal/table"
)

// A job is one pass that encodes a source's rows.
type job struct {
	encoding data.Encoding
	classes  []string // the model's, if they are known
	trial    bool     // a row that the encoding would alter gives errNarrow
	packed   bool     // the encoding's pixels are features of a byte each, which need room to become floats
	quiet    bool     // progress is not reported

	// rows receives labelled rows. It is nil in prediction, where each block has its own memory.
	rows *data.Dataset
	next int
	// found numbers the labels of those rows. Blocks add to it through label.
	found     classes.Index
	labelling sync.Mutex
	// plain is the encoding without its columns, if they are numbers and no more. It is quicker.
	plain *data.Encoding
	// rescale, if set, brings pixels to the scale that the model was trained on.
	rescale float64
}

// A block is some consecutive rows. Exactly one of pixels and features receives them.
type block struct {
	*job
	first, size int
	pixels      []byte
	features    []float32
	// Labelled rows have labels. Others have names, to call them by.
	labels []int32
	names  []string
	bad    []string // why images could not be read
	fill   func() error
}

func (j *job) labelled() bool { return j.rows != nil }

// block makes room for the next rows.
func (j *job) block(size int) (*block, error) {
	b := &block{job: j, first: j.next, size: size}
	j.next += size
	switch {
	case !j.labelled():
		b.features, b.names = newRows(size*j.encoding.Width()), make([]string, size)
	case j.next > j.rows.Len():
		return nil, errors.New("the file grew while it was being read")
	default:
		room := j.rows.Slice(b.first, j.next)
		b.pixels, b.features, b.labels = room.Pixels, room.Features, room.Labels
	}
	return b, nil
}

var errManyClasses = fmt.Errorf("more than the limit of %d classes", data.MaxClasses)

// label lends the job's classes to one block at a time, for a few rows.
func (j *job) label(work func(found *classes.Index) error) error {
	j.labelling.Lock()
	defer j.labelling.Unlock()
	if err := work(&j.found); len(j.found.Names) <= data.MaxClasses {
		return err
	}
	return errManyClasses
}

// name gives a row its label, or in prediction what to call it. "" drops the row.
func (b *block) name(row int, name string) error {
	if !b.labelled() {
		b.names[row] = name
		return nil
	}
	return b.label(func(found *classes.Index) error {
		b.labels[row] = found.Name(name)
		return nil
	})
}

func (b *block) dropped(row int) bool {
	if b.labelled() {
		return b.labels[row] == classes.None
	}
	return b.names[row] == ""
}

// put encodes rows, from the first on, given their inputs, which it may alter. A dropped row may hold
// anything. With an error it gives the row at fault.
func (b *block) put(first int, values []float64) (bad int, err error) {
	for i := 0; b.rescale != 0 && i < len(values); i++ {
		values[i] *= b.rescale
	}
	if b.encode(first, values) == nil {
		return 0, nil
	}
	inputs := b.encoding.Inputs()
	for row := first; len(values) > 0; row, values = row+1, values[inputs:] {
		if err := b.encode(row, values[:inputs]); err != nil && !b.dropped(row) {
			return row, err
		}
	}
	return 0, nil
}

func (b *block) encode(first int, values []float64) error {
	e := &b.encoding
	if b.pixels != nil {
		out := b.pixels[first*e.Width():][:len(values)]
		for i, v := range values {
			if out[i] = byte(int(v)); float64(out[i]) != v {
				if err := b.checkPixel(i, v); err != nil {
					return err
				}
				out[i] = byte(v + 0.5)
			}
		}
		return nil
	}
	for i := 0; e.Pixels && i < len(values); i++ {
		if v := values[i]; !(v >= 0 && v <= 255) {
			return b.checkPixel(i, v)
		}
	}
	out := b.features[first*e.Width():][:len(values)/e.Inputs()*e.Width()]
	if b.plain != nil && b.plain.EncodeValues(out, values) == nil {
		return nil
	}
	return e.EncodeValues(out, values)
}

func (b *block) checkPixel(i int, v float64) error {
	switch {
	case b.trial:
		return errNarrow
	case !(v >= 0 && v <= 255):
		return fmt.Errorf("value %d is %v, but pixels run from 0 to 255", i+1, v)
	}
	return nil
}

// settle prepares the job for rows of numbers, given the first of them.
func (r *reader) settle(j *job, from source, head []float64) {
	e := j.encoding
	if inputs := e.Inputs(); inputs == e.Width() && !slices.ContainsFunc(e.Columns, isCategory) {
		e.Columns = nil
		j.plain = &e
	}
	unit := !slices.ContainsFunc(head, func(v float64) bool { return v < 0 || v > 1 })
	switch whole := allBytes(head); {
	case e.Pixels && unit && !whole:
		j.rescale = 255
		r.note("%s: its pixels run from 0 to 1, so they are taken as divided by 255 already", from)
	case e.White == 1 && !unit && whole:
		j.rescale = 1.0 / 255
		r.note("%s: its pixels run up to 255, so they are divided by 255 as the training rows were", from)
	}
}

func isCategory(c data.Column) bool { return c.Role == data.Category }

func isByte(v float64) bool { return float64(byte(int(v))) == v }

func allBytes(values []float64) bool {
	return !slices.ContainsFunc(values, func(v float64) bool { return !isByte(v) })
}

// origin is what to subtract from a feature, given one of its values, so that rounding to float32
// keeps its detail.
func origin(value float64) float64 {
	if size := math.Abs(value); size > table.Detailed && size < math.MaxFloat32 {
		return value
	}
	return 0
}

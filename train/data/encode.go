package data

import (
	"errors"
	"fmt"
	"image"
	"math"
	"slices"
	"strings"

	"github.com/kiln/kiln/device/cpu/vector"
	"github.com/kiln/kiln/train/internal/cell"
	"github.com/kiln/kiln/train/internal/picture"
)

// Encode writes to dst the row that the model reads for raw, which holds features as they were
// measured, or pixels from 0 to 255 in the order row, column, channel. For a table, raw has a value
// for each of [Encoding.Names], or, where there are no categories, just the table's numbers; NaN is
// a missing number. dst has [Encoding.Width] values. Encode allocates nothing.
func (e *Encoding) Encode(dst, raw []float32) error {
	encoded := len(raw) == e.Width()
	switch {
	case !encoded && (len(raw) != e.Inputs() || e.has(Category)):
		return wrongWidth(len(raw), e.Width())
	case len(dst) != e.Width():
		return wrongRoom(len(dst), e.Width())
	case e.tabular():
		return encodeColumns(e, dst, raw, encoded)
	}
	return encodePlain(e, dst, raw)
}

// EncodeValues is [Encoding.Encode] for one or more rows, each of [Encoding.Inputs] values in double
// precision. A category is given as its index, or as −1 if it is not among the column's.
func (e *Encoding) EncodeValues(dst []float32, values []float64) error {
	inputs := e.Inputs()
	switch rows := max(len(values)/inputs, 1); {
	case len(values) != rows*inputs:
		return wrongWidth(len(values), inputs)
	case len(dst) != rows*e.Width():
		return wrongRoom(len(dst), rows*e.Width())
	case e.tabular():
		return encodeColumns(e, dst, values, false)
	}
	return encodePlain(e, dst, values)
}

// EncodeCells is [Encoding.Encode] for the text of a table's row: a cell for each Number and
// Category in Columns, in their order, and one for each number of a List. It allocates nothing for
// cells in their plainest spelling.
func (e *Encoding) EncodeCells(dst []float32, cells []string) error {
	if !e.tabular() {
		return errors.New("the model was not trained on a table's features, so it takes numbers and not cells")
	}
	if want := e.Inputs(); len(cells) != want {
		return wrongWidth(len(cells), want)
	}
	if len(dst) != e.Width() {
		return wrongRoom(len(dst), e.Width())
	}
	clear(dst)
	feature := 0
	for i := range e.Columns {
		c := &e.Columns[i]
		for j, text := range cells[:c.Inputs()] {
			value, err := c.parse(strings.TrimSpace(text))
			if err != nil {
				return err
			}
			if err := encodeInput(e, dst, input{c, feature, j, c.Role == Category}, []float64{value}, 1); err != nil {
				return err
			}
		}
		cells, feature = cells[c.Inputs():], feature+c.Width()
	}
	return nil
}

// parse reads a trimmed cell as a value for [Encoding.EncodeValues].
func (c *Column) parse(text string) (float64, error) {
	switch {
	case c.Role == Category && c.Index(text) >= 0:
		return float64(c.Index(text)), nil
	case c.Role == Category:
		return float64(c.Index(cell.Name(text, '.'))), nil
	case cell.Missing(text):
		return math.NaN(), nil
	}
	value, ok := cell.Number(text, '.')
	if !ok {
		return 0, fmt.Errorf("column %q: %q is not a number", c.Name, text)
	}
	return value, nil
}

// Index is the place of a category among the column's, or −1.
func (c *Column) Index(category string) int {
	if len(c.Categories) <= 16 { // most names differ in length, so comparing them all is quicker
		return slices.Index(c.Categories, category)
	}
	if i, found := slices.BinarySearch(c.Categories, category); found {
		return i
	}
	return -1
}

// EncodeImage is [Encoding.Encode] for an image of any size. With FitDigits it finds the digit, and
// a blank image is an error. Otherwise it crops the middle and averages it to the model's size.
func (e *Encoding) EncodeImage(dst []float32, img image.Image) error {
	if err := e.TakesImages(); err != nil {
		return err
	}
	if img == nil || img.Bounds().Empty() {
		return errors.New("the image has no pixels")
	}
	pixels, err := picture.Render(img, e.Shape[1], e.Shape[0], e.Shape[2], e.FitDigits)
	if err != nil {
		return err
	}
	values := make([]float64, len(pixels))
	for i, v := range pixels {
		if values[i] = float64(v); !e.Pixels {
			values[i] *= e.White / 255
		}
	}
	return e.EncodeValues(dst, values)
}

// TakesImages says why [Encoding.EncodeImage] can't work for this encoding, or is nil if it can.
func (e *Encoding) TakesImages() error {
	switch {
	case !e.Image():
		return fmt.Errorf("the model takes a row of %d values, not an image", e.Inputs())
	case e.Shape[2] != 1 && e.Shape[2] != 3:
		return fmt.Errorf("the model takes %d channels, where an image file has 1 or 3", e.Shape[2])
	case !e.Pixels && e.White == 0:
		return errors.New("the model was trained on images scaled in an unknown way: give it an array scaled the same way")
	}
	return nil
}

// encodePlain encodes rows whose values are a feature each.
func encodePlain[T float32 | float64](e *Encoding, dst []float32, values []T) error {
	switch doubles, wide := any(values).([]float64); {
	case e.Mean != nil && wide:
		vector.Standardise(dst, doubles, e.Mean, e.Deviation)
	case e.Mean != nil: // a single row
		for i, v := range values {
			dst[i] = float32((float64(v) - e.Mean[i]) / e.Deviation[i])
		}
	case wide:
		for i, v := range doubles {
			dst[i] = float32(v)
		}
	default:
		copy(dst, any(values).([]float32))
	}
	if e.Pixels {
		scale, shift := e.PixelScale()
		vector.Scale(dst, dst, scale, shift)
	}
	if vector.Finite(dst) {
		return nil
	}
	i := firstNotFinite(dst)
	return fmt.Errorf("value %d is %s", i%e.Width()+1, flaw(float64(values[i])))
}

// encodeColumns encodes a table's rows, one input of all of them at a time. If they are encoded, categories
// are one-hot already, and marks are given.
func encodeColumns[T float32 | float64](e *Encoding, dst []float32, values []T, encoded bool) error {
	clear(dst)
	stride, feature := len(values)/(len(dst)/e.Width()), 0
	for i := range e.Columns {
		c := &e.Columns[i]
		count := c.Inputs()
		if encoded {
			count = c.Width()
		}
		for j := count - 1; j >= 0; j-- { // backwards, so that a gap overrules a given mark
			if err := encodeInput(e, dst, input{c, feature, j, c.Role == Category && !encoded}, values[j:], stride); err != nil {
				return err
			}
		}
		values, feature = values[count:], feature+c.Width()
	}
	return nil
}

// An input is one of the values that a row gives for a column.
type input struct {
	*Column
	first, offset int  // of the column's features, and of the input among them
	index         bool // it says which feature is hot
}

// encodeInput takes an input from every stride-th of the values, for rows that start as zeros.
func encodeInput[T float32 | float64](e *Encoding, rows []float32, in input, values []T, stride int) error {
	width, categories := e.Width(), T(len(in.Categories))
	mean, deviation := e.scale(in.first + in.offset)
	for i, at := 0, in.first; at < len(rows); i, at = i+stride, at+width {
		v := values[i]
		if in.index {
			if v >= 0 && v < categories {
				rows[at+int(v)] = 1
			}
		} else if scaled := float32((float64(v) - mean) / deviation); finite(scaled) {
			rows[at+in.offset] = scaled
		} else if !math.IsNaN(float64(v)) || in.Role != Number {
			return fmt.Errorf("column %q is %s", in.Name, flaw(float64(v)))
		} else if in.Marked {
			rows[at+1] = 1
		}
	}
	return nil
}

func finite(v float32) bool { return v-v == 0 }

func firstNotFinite(values []float32) int {
	return slices.IndexFunc(values, func(v float32) bool { return !finite(v) })
}

// flaw says what is wrong with a value that did not become a finite float32.
func flaw(v float64) string {
	switch {
	case math.IsNaN(v):
		return "NaN"
	case math.IsInf(v, 0):
		return "infinite"
	}
	return fmt.Sprintf("%g, which is too large", v)
}

func wrongWidth(got, want int) error {
	return fmt.Errorf("the row has %d values, but the model takes %d", got, want)
}

func wrongRoom(got, want int) error {
	return fmt.Errorf("the destination holds %d values, but the encoded input has %d", got, want)
}

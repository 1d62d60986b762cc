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
	if !e.tabular() {
		return encodePlain(e, dst, raw)
	}
	encoded := len(raw) == e.Width()
	if !encoded && (len(raw) != e.Inputs() || e.has(Category)) {
		return wrongWidth(len(raw), e.Width())
	}
	return e.encodeColumns(dst, encoded, func(_ *Column, i int) (float64, error) { return float64(raw[i]), nil })
}

// EncodeValues is [Encoding.Encode] for [Encoding.Inputs] values in double precision. A category is
// given as its index, or as −1 if it is not among the column's.
func (e *Encoding) EncodeValues(dst []float32, values []float64) error {
	if !e.tabular() {
		return encodePlain(e, dst, values)
	}
	if want := e.Inputs(); len(values) != want {
		return wrongWidth(len(values), want)
	}
	return e.encodeColumns(dst, false, func(_ *Column, i int) (float64, error) { return values[i], nil })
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
	return e.encodeColumns(dst, false, func(c *Column, i int) (float64, error) {
		text := strings.TrimSpace(cells[i])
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
	})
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
	return encodePlain(e, dst, values)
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

func encodePlain[T float32 | float64](e *Encoding, dst []float32, values []T) error {
	if width := e.Width(); len(values) != width {
		return wrongWidth(len(values), width)
	}
	if len(dst) != len(values) {
		return wrongRoom(len(dst), len(values))
	}
	if floats, ok := any(values).([]float32); ok && e.Mean == nil {
		copy(dst, floats)
	} else if doubles, ok := any(values).([]float64); ok && e.Mean != nil {
		vector.Standardise(dst, doubles, e.Mean, e.Deviation)
	} else {
		for i, v := range values {
			dst[i] = e.standard(i, float64(v))
		}
	}
	if e.Pixels {
		scale, shift := e.PixelScale()
		vector.Scale(dst, dst, scale, shift)
	}
	if vector.Finite(dst) {
		return nil
	}
	i := firstNotFinite(dst)
	return fmt.Errorf("value %d is %s", i+1, flaw(float64(values[i])))
}

// encodeColumns takes its inputs from value. If they are encoded, categories are one-hot already,
// and marks are given.
func (e *Encoding) encodeColumns(dst []float32, encoded bool, value func(c *Column, i int) (float64, error)) error {
	if len(dst) != e.Width() {
		return wrongRoom(len(dst), e.Width())
	}
	clear(dst)
	input, feature := 0, 0
	for i := range e.Columns {
		c := &e.Columns[i]
		width, count, category := c.Width(), c.Inputs(), c.Role == Category && !encoded
		if encoded {
			count = width
		}
		missing := false
		for j := range count {
			v, err := value(c, input+j)
			switch {
			case err != nil:
				return err
			case category:
				if v >= 0 && v < float64(width) {
					dst[feature+int(v)] = 1
				}
			case math.IsNaN(v) && c.Role == Number:
				missing = true
			default:
				if dst[feature+j] = e.standard(feature+j, v); !finite(dst[feature+j]) {
					return fmt.Errorf("column %q is %s", c.Name, flaw(v))
				}
			}
		}
		if missing && c.Marked {
			dst[feature+1] = 1
		}
		input, feature = input+count, feature+width
	}
	return nil
}

func (e *Encoding) standard(feature int, v float64) float32 {
	if e.Mean == nil {
		return float32(v)
	}
	return float32((v - e.Mean[feature]) / e.Deviation[feature])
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
	return fmt.Errorf("the destination holds %d values, but an encoded row has %d", got, want)
}

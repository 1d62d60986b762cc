package read

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/cpu/vector"
	"github.com/kiln/kiln/train/data"
	"github.com/kiln/kiln/train/internal/layout"
	"github.com/kiln/kiln/train/read/internal/array"
)

// arrays is a source of rows in one array, with their labels in another or in lines of text.
type arrays struct {
	*reader
	x, y  *array.Array
	lines []string
}

// headValues is how much of an array is looked at to tell what it holds.
const headValues = 1 << 13

func (s *arrays) String() string      { return s.x.Name }
func (s *arrays) photos() bool        { return false }
func (s *arrays) count() (int, error) { return s.x.Len(), nil }

// floats reports whether float32 holds the array's values exactly, as they are.
func (s *arrays) floats() bool { return s.x.Type == "f4" || s.x.Type == "f2" }

func head(a *array.Array) ([]float64, error) {
	if a.Strings() {
		return nil, fmt.Errorf("%s holds strings, which can be labels but not features", a.Name)
	}
	raw, err := a.Head(headValues)
	if err != nil {
		return nil, err
	}
	values := make([]float64, len(raw)/a.RowSize()*a.Width())
	a.Numbers(values, raw)
	return values, nil
}

func (s *arrays) encoding() (choice, error) {
	shape, _, err := layout.Row(s.x.Shape[1:])
	if err != nil {
		return choice{}, fmt.Errorf("%s: %w", s, err)
	}
	values, err := head(s.x)
	if err != nil {
		return choice{}, err
	}
	floats, pixels := data.Encoding{Shape: shape}, data.Encoding{Shape: shape, Pixels: true}
	width, whole := floats.Width(), s.x.Type[0] == 'i' || s.x.Type[0] == 'u'
	if !floats.Image() {
		pixels.Shape = layout.Square(width)
	}
	// A Mean asks for standardising, which images otherwise go without.
	if floats.Image() && whole || !floats.Image() && !s.floats() {
		floats.Mean, floats.Deviation = make([]float64, width), slices.Repeat([]float64{1}, width)
		for i := 0; i < width && !floats.Image(); i++ {
			floats.Mean[i] = origin(values[i])
		}
	}
	switch {
	case pixels.Shape == nil || !allBytes(values) || s.x.Type == "b1" || floats.Image() && !whole:
		return choice{Encoding: floats}, nil
	case s.x.Type == "u1":
		return choice{Encoding: pixels}, nil
	}
	return either(pixels, floats), nil
}

// match checks the rows against an encoding, and reports whether they put the channels first.
func (s *arrays) match(j *job) (planar bool, err error) {
	e := &j.encoding
	if slices.ContainsFunc(e.Columns, isCategory) {
		return false, fmt.Errorf("%s is an array, but the model takes a table with text columns", s)
	}
	if !j.labelled() && s.x.Width() != e.Inputs() && s.x.Len()*s.x.Width() == e.Inputs() && (e.Image() || len(s.x.Shape) == 1) {
		s.x = s.x.OneRow()
	}
	shape, planar, err := layout.Row(s.x.Shape[1:])
	if err != nil {
		return false, fmt.Errorf("%s: %w", s, err)
	}
	if s.x.Width() != e.Inputs() || e.Image() && len(shape) == 3 && !slices.Equal(shape, e.Shape) {
		return false, fmt.Errorf("%s has %d values in a row (its shape is %v), but the model takes %s", s, s.x.Width(), s.x.Shape, takes(e))
	}
	values, err := head(s.x)
	if err == nil {
		s.settle(j, s, values)
	}
	return planar && e.Image(), err
}

func (s *arrays) blocks(j *job) iter.Seq2[*block, error] {
	return generate(func(emit func(*block) bool) error {
		planar, err := s.match(j)
		if err != nil {
			return err
		}
		claimNames, err := s.namer(j)
		if err != nil {
			return err
		}
		x, reader, e, size := s.x, s.x.Reader(), &j.encoding, s.blockRows(j)
		for first := 0; first < x.Len(); first += size {
			b, err := j.block(min(size, x.Len()-first))
			if err != nil {
				return err
			}
			// Where the rows have room, they are read straight into it.
			raw, buffer := b.pixels, (*[]byte)(nil)
			if room := device.Bytes(b.features); s.floats() && !e.Pixels {
				raw = room[len(room)-b.size*x.RowSize():]
			} else if raw == nil || x.Type != "u1" {
				buffer = borrow(b.size * x.RowSize())
				raw = *buffer
			}
			finishRows, finishNames := reader.Claim(raw), claimNames(b)
			b.fill = func() error {
				if buffer != nil {
					defer buffers.Put(buffer)
				}
				if err := cmp.Or(finishRows(), finishNames()); err != nil {
					return err
				}
				if planar {
					layout.Interleave(raw, e.Shape, b.size)
				}
				return s.convert(b, raw)
			}
			if !emit(b) {
				break
			}
		}
		return nil
	})
}

// blockRows fills a huge page or two of a data set, so that two cores seldom wait for the same one.
func (s *arrays) blockRows(j *job) int {
	bytes, rowSize := 2<<20, max(s.x.RowSize(), 4*s.x.Width())
	if j.labelled() {
		bytes, rowSize = 4<<20, max(s.x.RowSize(), int(heldSize(1, s.x.Width(), j.encoding.Pixels)))
	}
	if s.y != nil {
		rowSize = max(rowSize, s.y.RowSize(), 8*s.y.Width())
	}
	return min(bytes/rowSize+1, 1<<14)
}

// convert encodes a block's rows, which may be at the end of its own memory.
func (s *arrays) convert(b *block, raw []byte) error {
	x, e := s.x, &b.encoding
	switch {
	case e.Pixels && x.Type == "u1":
		if scale, shift := e.PixelScale(); b.pixels == nil {
			vector.Scale(b.features, raw, scale, shift)
		}
		return nil
	case !e.Pixels && s.floats():
		floats := b.features[len(b.features)-b.size*x.Width():]
		if x.Type == "f2" {
			x, raw = x.Widen(floats, raw), device.Bytes(floats)
		}
		if b.rescale == 0 && e.Mean == nil && len(floats) == len(b.features) && vector.Finite(floats) {
			return nil
		}
	}
	values, rowSize := make([]float64, x.Width()), x.RowSize()
	for row := range b.size {
		x.Numbers(values, raw[row*rowSize:])
		if err := b.put(row, values); err != nil {
			return fmt.Errorf("%s, row %d: %w", s, b.first+row+1, err)
		}
	}
	return nil
}

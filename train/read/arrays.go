package read

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"runtime"
	"slices"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/cpu/vector"
	"github.com/kiln/kiln/device/pages"
	"github.com/kiln/kiln/train/data"
	"github.com/kiln/kiln/train/internal/layout"
	"github.com/kiln/kiln/train/read/internal/array"
)

// arrays is a source of rows in one array, with their labels in another or in lines of text.
type arrays struct {
	*reader
	x, y  *array.Array
	lines []string
	first []float64 // the head of x, once it has been read
}

// headValues is how much of an array is looked at to tell what it holds.
const headValues = 1 << 13

func (s *arrays) String() string      { return s.x.Name }
func (s *arrays) photos() bool        { return false }
func (s *arrays) count() (int, error) { return s.x.Len(), nil }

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

func (s *arrays) head() (_ []float64, err error) {
	if s.first == nil {
		s.first, err = head(s.x)
	}
	return s.first, err
}

func (s *arrays) encoding() (choice, error) {
	shape, _, err := layout.Row(s.x.Shape[1:])
	if err != nil {
		return choice{}, fmt.Errorf("%s: %w", s, err)
	}
	values, err := s.head()
	if err != nil {
		return choice{}, err
	}
	floats, pixels := data.Encoding{Shape: shape}, data.Encoding{Shape: shape, Pixels: true}
	width, whole := floats.Width(), s.x.Type[0] == 'i' || s.x.Type[0] == 'u'
	if !floats.Image() {
		pixels.Shape = layout.Square(width)
	}
	// A Mean asks for standardising, which images otherwise go without.
	if floats.Image() && whole || !floats.Image() && !s.x.FitsFloats() {
		floats.Mean, floats.Deviation = make([]float64, width), slices.Repeat([]float64{1}, width)
		for i := 0; i < width && !floats.Image(); i++ {
			floats.Mean[i] = origin(values[i])
		}
	}
	wide := choice{Encoding: floats}
	if s.x.RowSize() == width && (whole || !floats.Image()) {
		wide = choice{Encoding: data.Encoding{Shape: shape, Pixels: true}, widen: s.x.Floats}
	}
	switch {
	case pixels.Shape == nil || !allBytes(values) || s.x.Type == "b1" || floats.Image() && !whole:
		return wide, nil
	case s.x.Type == "u1":
		return choice{Encoding: pixels}, nil
	}
	return either(pixels, wide), nil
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
	values, err := s.head()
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
			// Rows that are stored as they will be held are read straight into their place.
			var room []byte
			if x.Type == "u1" || j.packed {
				room = b.pixels
			} else if s.verbatim(j) && x.Type == "f4" {
				room = device.Bytes(b.features)
			}
			claim, finishNames := reader.Claim(b.size, room), claimNames(b)
			b.fill = func() error {
				if err := finishNames(); err != nil {
					return err
				}
				return claim(func(first int, piece []byte) error {
					if planar {
						layout.Interleave(piece, e.Shape, len(piece)/x.RowSize())
					}
					if bad, err := s.convert(b, first, piece); err != nil {
						return s.rowError(reader, b.first+bad, err)
					}
					return nil
				})
			}
			if !emit(b) {
				break
			}
		}
		return nil
	})
}

// blockRows fills a huge page of a data set, so that two cores seldom wait for the same one. A small set is
// still shared among the cores.
func (s *arrays) blockRows(j *job) int {
	if !j.labelled() {
		return min(pages.Huge/max(4*s.x.Width(), s.x.RowSize())+1, 1<<14)
	}
	rowSize := max(int(heldSize(1, s.x.Width(), j.encoding.Pixels)), s.x.RowSize()/2)
	rows := max(min(pages.Huge/rowSize, s.x.Len()/runtime.GOMAXPROCS(0))+1, s.x.PieceRows())
	if s.y != nil {
		rows = min(rows, 2*pages.Huge/s.y.RowSize()+1)
	}
	return rows
}

// verbatim reports whether the job's features are the array's own values.
func (s *arrays) verbatim(j *job) bool {
	e := &j.encoding
	return s.x.FitsFloats() && !e.Pixels && e.Mean == nil && j.rescale == 0 && e.Width() == s.x.Width()
}

// rowError reports a fault in a row, counted from 0, unless it comes of damage to the file.
func (s *arrays) rowError(from *array.Reader, row int, err error) error {
	if errors.Is(err, errNarrow) {
		return err
	}
	return cmp.Or(from.Verify(s.ctx), fmt.Errorf("%s, row %d: %w", from.Name(), row+1, err))
}

// convert encodes some of a block's rows, from the first on. With an error it gives the row at fault.
func (s *arrays) convert(b *block, first int, raw []byte) (bad int, err error) {
	x, e := s.x, &b.encoding
	start, values := first*e.Width(), len(raw)/x.RowSize()*x.Width()
	switch {
	case e.Pixels && x.Type == "u1" || b.packed:
		if scale, shift := e.PixelScale(); b.pixels == nil {
			vector.Scale(b.features[start:], raw, scale, shift)
		}
		return 0, nil
	case s.verbatim(b.job):
		floats := b.features[start:][:values]
		if x.Floats(floats, raw); x.Type[0] != 'f' || vector.Finite(floats) {
			return 0, nil
		}
	}
	err = x.EachNumbers(raw, func(row int, values []float64) (err error) {
		bad, err = b.put(first+row, values)
		return err
	})
	return bad, err
}

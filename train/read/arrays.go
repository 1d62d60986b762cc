package read

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/cpu/vector"
	"github.com/kiln/kiln/train/data"
	"github.com/kiln/kiln/train/internal/cell"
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

func (s *arrays) encodings() ([]data.Encoding, error) {
	shape, _, err := layout.Row(s.x.Shape[1:])
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s, err)
	}
	values, err := head(s.x)
	if err != nil {
		return nil, err
	}
	floats, pixels := data.Encoding{Shape: shape}, data.Encoding{Shape: shape, Pixels: true}
	width, whole := floats.Width(), s.x.Type[0] == 'i' || s.x.Type[0] == 'u'
	if !floats.Image() {
		pixels.Shape = layout.Square(width)
	}
	// A Mean asks for standardising, which images otherwise go without.
	if floats.Image() && whole || !floats.Image() && s.x.Type != "f4" {
		floats.Mean, floats.Deviation = make([]float64, width), slices.Repeat([]float64{1}, width)
		for i := 0; i < width && !floats.Image(); i++ {
			floats.Mean[i] = origin(values[i])
		}
	}
	switch {
	case pixels.Shape == nil || !allBytes(values) || s.x.Type == "b1" || floats.Image() && !whole:
		return []data.Encoding{floats}, nil
	case s.x.Type == "u1":
		return []data.Encoding{pixels}, nil
	}
	return []data.Encoding{pixels, floats}, nil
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
		want := fmt.Sprint(e.Inputs())
		if e.Image() {
			want += fmt.Sprintf(" (%s)", e)
		}
		return false, fmt.Errorf("%s has %d values in a row (its shape is %v), but the model takes %s", s, s.x.Width(), s.x.Shape, want)
	}
	values, err := head(s.x)
	if err == nil {
		s.settle(j, s, values)
	}
	return planar && e.Image(), err
}

var rawBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (s *arrays) blocks(j *job) iter.Seq2[*block, error] {
	return generate(func(emit func(*block) bool) error {
		planar, err := s.match(j)
		if err != nil {
			return err
		}
		readNames, err := s.names(j)
		if err != nil {
			return err
		}
		x, reader, e := s.x, s.x.Reader(), &j.encoding
		// Where the file has the rows as they are held, they are read straight into place.
		direct := j.labelled() && j.rescale == 0 && (e.Pixels && x.Type == "u1" || !e.Pixels && x.Type == "f4" && e.Mean == nil)
		size := min(1<<21/max(x.RowSize(), 4*x.Width())+1, 1<<14)
		if direct {
			size = min(8<<20/x.RowSize()+1, 1<<14)
		}
		for first := 0; first < x.Len(); first += size {
			b, err := j.block(min(size, x.Len()-first))
			if err != nil {
				return err
			}
			raw, buffer := b.pixels, (*[]byte)(nil)
			if direct && !e.Pixels {
				raw = device.Bytes(b.features)
			} else if !direct {
				buffer = rawBuffers.Get().(*[]byte)
				*buffer = slices.Grow((*buffer)[:0], b.size*x.RowSize())
				raw = (*buffer)[:b.size*x.RowSize()]
			}
			if err := reader.Read(raw); err != nil {
				return err
			}
			if err := readNames(b); err != nil {
				return err
			}
			b.fill = func() error {
				if planar {
					layout.Interleave(raw, e.Shape, b.size)
				}
				if !direct {
					defer rawBuffers.Put(buffer)
				} else if vector.Finite(b.features) {
					return nil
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

func (s *arrays) convert(b *block, raw []byte) error {
	if b.encoding.Pixels && s.x.Type == "u1" {
		scale, shift := b.encoding.PixelScale()
		vector.Scale(b.features, raw, scale, shift)
		return nil
	}
	values, rowSize := make([]float64, s.x.Width()), s.x.RowSize()
	for row := range b.size {
		s.x.Numbers(values, raw[row*rowSize:])
		if err := b.put(row, values); err != nil {
			return fmt.Errorf("%s, row %d: %w", s, b.first+row+1, err)
		}
	}
	return nil
}

// names gives a function that sets the names of each block in turn.
func (s *arrays) names(j *job) (func(*block) error, error) {
	lines := s.lines
	if len(lines) == s.x.Len()+1 {
		s.note("%s: the first line of its labels, %q, is taken for a header", s, lines[0])
		lines = lines[1:]
	}
	switch {
	case !j.labelled():
		return func(b *block) error {
			for row := range b.names {
				b.names[row] = strconv.Itoa(b.first + row + 1)
			}
			return nil
		}, nil
	case s.y == nil && lines == nil:
		return nil, unlabelledError{usage("%s has no labels: give their file with --labels, or for a test set --test-labels", s)}
	case s.y == nil && len(lines) != s.x.Len():
		return nil, fmt.Errorf("%s has %d rows, but its file of labels has not as many lines", s, s.x.Len())
	case s.y == nil:
		return func(b *block) error {
			for row := range b.names {
				b.names[row] = cell.Name(strings.Trim(lines[b.first+row], ` "`), '.')
			}
			return nil
		}, nil
	case s.y.Len() != s.x.Len():
		return nil, fmt.Errorf("%s has %d rows, but %s has %d labels", s, s.x.Len(), s.y.Name, s.y.Len())
	case s.y.Strings() && s.y.Width() > 1:
		return nil, fmt.Errorf("%s has %d strings for each row, where labels have one", s.y.Name, s.y.Width())
	}
	return labelReader(s.y), nil
}

func labelReader(y *array.Array) func(*block) error {
	reader, values, rowSize := y.Reader(), make([]float64, y.Width()), y.RowSize()
	most := max(1<<20/rowSize, 1)
	buffer := make([]byte, min(most, y.Len())*rowSize)
	return func(b *block) error {
		for row := range b.names {
			if row%most == 0 {
				if err := reader.Read(buffer[:min(most, b.size-row)*rowSize]); err != nil {
					return err
				}
			}
			raw := buffer[row%most*rowSize:][:rowSize]
			if y.Strings() {
				b.names[row] = cell.Name(y.Text(raw), '.')
				continue
			}
			y.Numbers(values, raw)
			label, err := layout.Label(values)
			if err != nil {
				return fmt.Errorf("%s, row %d: %w", y.Name, b.first+row+1, err)
			}
			if b.names[row] = cell.Format(label); y.Type == "b1" && len(values) == 1 {
				b.names[row] = cell.Name(strconv.FormatBool(label != 0), '.')
			}
		}
		return nil
	}
}

package read

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/kiln/kiln/train/internal/cell"
	"github.com/kiln/kiln/train/internal/layout"
	"github.com/kiln/kiln/train/read/internal/array"
)

// A namer is given each block of an array's rows in turn. Its finish sets the block's names.
type namer func(b *block) (finish func() error)

// eachName is the namer that needs no more than a row's number, from 0.
func eachName(name func(row int) string) namer {
	return func(b *block) func() error {
		return func() error {
			for row := range b.names {
				b.names[row] = name(b.first + row)
			}
			return nil
		}
	}
}

func (s *arrays) namer(j *job) (namer, error) {
	lines := s.lines
	if len(lines) == s.x.Len()+1 {
		s.note("%s: the first line of its labels, %q, is taken for a header", s, lines[0])
		lines = lines[1:]
	}
	switch {
	case !j.labelled():
		return eachName(func(row int) string { return strconv.Itoa(row + 1) }), nil
	case s.y == nil && lines == nil:
		return nil, unlabelledError{usage("%s has no labels: give their file with --labels, or for a test set --test-labels", s)}
	case s.y == nil && len(lines) != s.x.Len():
		return nil, fmt.Errorf("%s has %d rows, but its file of labels has not as many lines", s, s.x.Len())
	case s.y == nil:
		return eachName(func(row int) string { return cell.Name(strings.Trim(lines[row], ` "`), '.') }), nil
	case s.y.Len() != s.x.Len():
		return nil, fmt.Errorf("%s has %d rows, but %s has %d labels", s, s.x.Len(), s.y.Name, s.y.Len())
	case s.y.Strings() && s.y.Width() > 1:
		return nil, fmt.Errorf("%s has %d strings for each row, where labels have one", s.y.Name, s.y.Width())
	}
	reader := s.y.Reader()
	return func(b *block) func() error {
		buffer := borrow(b.size * s.y.RowSize())
		finish := reader.Claim(*buffer)
		return func() error {
			defer buffers.Put(buffer)
			if err := finish(); err != nil {
				return err
			}
			return b.setLabels(s.y, *buffer)
		}
	}, nil
}

func (b *block) setLabels(y *array.Array, labels []byte) error {
	size, width := y.RowSize(), y.Width()
	if y.Strings() {
		known := map[string]string{}
		for row := range b.names {
			raw := labels[row*size:][:size]
			if b.names[row] = known[string(raw)]; b.names[row] == "" {
				b.names[row] = cell.Name(y.Text(raw), '.')
				known[string(raw)] = b.names[row]
			}
		}
		return nil
	}
	buffer := borrow(8 * len(b.names) * width)
	defer buffers.Put(buffer)
	values := layout.View[float64](*buffer)
	y.Numbers(values, labels)
	for row := range b.names {
		label, err := layout.Label(values[row*width:][:width])
		if err != nil {
			return fmt.Errorf("%s, row %d: %w", y.Name, b.first+row+1, err)
		}
		if b.names[row] = cell.Format(label); y.Type == "b1" && width == 1 {
			b.names[row] = cell.Name(strconv.FormatBool(label != 0), '.')
		}
	}
	return nil
}

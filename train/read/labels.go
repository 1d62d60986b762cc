package read

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/train/internal/cell"
	"github.com/kiln/kiln/train/internal/classes"
	"github.com/kiln/kiln/train/read/internal/array"
	"github.com/kiln/kiln/train/read/internal/table"
)

// A namer is given each block of an array's rows in turn. Its finish names or labels them.
type namer func(b *block) (finish func() error)

// eachName is the namer that needs no more than a row's number, from 0.
func eachName(name func(row int) string) namer {
	return func(b *block) func() error {
		return func() error {
			for row := range b.size {
				if err := b.name(row, name(b.first+row)); err != nil {
					return err
				}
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
	reader, known := s.y.Reader(), map[string]int32{}
	return func(b *block) func() error {
		claim := reader.Claim(b.size, nil)
		return func() error {
			return claim(func(first int, piece []byte) error {
				if !s.y.Strings() {
					return s.labelByNumbers(b, reader, first, piece)
				}
				return b.label(func(found *classes.Index) error {
					s.labelByStrings(b.labels[first:], found, known, piece)
					return nil
				})
			})
		}
	}, nil
}

// labelByStrings remembers in known the class of each string as it is stored.
func (s *arrays) labelByStrings(labels []int32, found *classes.Index, known map[string]int32, piece []byte) {
	size := s.y.RowSize()
	for row := range len(piece) / size {
		raw := piece[row*size:][:size]
		class, seen := known[string(raw)]
		if !seen {
			class = found.Name(cell.Name(s.y.Text(raw), '.'))
			known[string(raw)] = class
		}
		labels[row] = class
	}
}

func (s *arrays) labelByNumbers(b *block, reader *array.Reader, first int, piece []byte) error {
	if s.y.Type == "i8" && s.y.Width() == 1 && classes.Known(&b.found, b.labels[first:][:len(piece)/8], device.View[int64](piece)) {
		return nil // as NumPy saves whole numbers, they need no decoding
	}
	spell := cell.Format
	if s.y.Type == "b1" && s.y.Width() == 1 {
		spell = func(label float64) string { return cell.Name(strconv.FormatBool(label != 0), '.') }
	}
	return s.y.EachNumbers(piece, func(row int, values []float64) error {
		labels := b.labels[first+row:][:len(values)/s.y.Width()]
		if s.y.Width() == 1 && classes.Known(&b.found, labels, values) {
			return nil
		}
		return b.label(func(found *classes.Index) error {
			if bad, err := found.Numbers(labels, values, spell); err != nil {
				return s.rowError(reader, b.first+first+row+bad, err)
			}
			return nil
		})
	})
}

// nameRows calls each row by its id, or else by its number.
func nameRows(b *block, batch *table.Batch, idField int) {
	for row := range batch.Len {
		id := ""
		if idField >= 0 {
			id = cmp.Or(strings.Clone(batch.Word(row, idField)), batch.Name(row, idField))
		}
		b.names[row] = cmp.Or(id, strconv.Itoa(b.first+row+1))
	}
}

func (s *tables) labelRows(labels []int32, found *classes.Index, batch *table.Batch, bound *binding) error {
	label, field := bound.label, &s.Fields[bound.label]
	spell := func(value float64) string {
		if class := int(value); float64(class) == value && class >= 0 && class < len(field.Classes) {
			return field.Classes[class]
		}
		return cell.Format(value)
	}
	for row := range labels {
		word, values := batch.Word(row, label), batch.Values(row, label)
		switch {
		case !s.hasLabel(batch, row, label):
			labels[row] = classes.None
		case field.Kind == table.Cells && word != "" && !math.IsInf(values[0], 0):
			class, seen := bound.classOf[word]
			if !seen {
				class = found.Name(strings.Clone(batch.Name(row, label)))
				bound.classOf[strings.Clone(word)] = class
			}
			labels[row] = class
		default:
			if _, err := found.Numbers(labels[row:row+1], values, spell); err != nil {
				return batch.Errorf(row, label, "%w", err)
			}
		}
	}
	return nil
}

// hasLabel is false for a gap, and for the −1 with which Hugging Face hides a label.
func (s *tables) hasLabel(batch *table.Batch, row, field int) bool {
	v := batch.Values(row, field)[0]
	return batch.Word(row, field) != "" || !math.IsNaN(v) && (v >= 0 || s.Fields[field].Classes == nil)
}

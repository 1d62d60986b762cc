package read

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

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
				b.name(row, name(b.first+row))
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
		claim := reader.Claim(b.size, nil)
		if s.y.Strings() {
			return func() error { return b.labelByStrings(s.y, claim) }
		}
		return func() error { return b.labelByNumbers(s.y, claim) }
	}, nil
}

func (b *block) labelByStrings(y *array.Array, claim array.Claim) error {
	known, size := map[string]int32{}, y.RowSize()
	return claim(func(row int, piece []byte) error {
		for raw := range slices.Chunk(piece, size) {
			class, seen := known[string(raw)]
			if !seen {
				class = b.classes.Name(cell.Name(y.Text(raw), '.'))
				known[string(raw)] = class
			}
			b.labels[row] = class
			row++
		}
		return nil
	})
}

func (b *block) labelByNumbers(y *array.Array, claim array.Claim) error {
	err := claim(func(start int, piece []byte) error {
		return y.EachNumbers(piece, func(first int, values []float64) error {
			first += start
			if bad, err := b.classes.Numbers(b.labels[first:][:len(values)/y.Width()], values); err != nil {
				return fmt.Errorf("%s, row %d: %w", y.Name, b.first+first+bad+1, err)
			}
			return nil
		})
	})
	if y.Type == "b1" && y.Width() == 1 {
		for i, name := range b.classes.Names {
			b.classes.Names[i] = cell.Name(strconv.FormatBool(name != "0"), '.')
		}
	}
	return err
}

// nameRows calls each row by its id, or else by its number.
func nameRows(b *block, batch *table.Batch, idField int) {
	for row := range batch.Len {
		id := ""
		if idField >= 0 {
			id = cmp.Or(strings.Clone(batch.Word(row, idField)), batch.Name(row, idField))
		}
		b.name(row, cmp.Or(id, strconv.Itoa(b.first+row+1)))
	}
}

func (s *tables) labelRows(b *block, batch *table.Batch, label int) error {
	field, known := &s.Fields[label], map[string]int32{}
	for row := range batch.Len {
		word, values := batch.Word(row, label), batch.Values(row, label)
		switch {
		case !s.hasLabel(batch, row, label):
			b.labels[row] = classes.None
		case field.Kind == table.Cells && word != "" && !math.IsInf(values[0], 0):
			class, seen := known[word]
			if !seen {
				class = b.classes.Name(strings.Clone(batch.Name(row, label)))
				known[word] = class
			}
			b.labels[row] = class
		default:
			if _, err := b.classes.Numbers(b.labels[row:row+1], values); err != nil {
				return batch.Errorf(row, label, "%w", err)
			}
		}
	}
	for i, name := range b.classes.Names {
		if n, err := strconv.Atoi(name); err == nil && n >= 0 && n < len(field.Classes) {
			b.classes.Names[i] = field.Classes[n]
		}
	}
	return nil
}

// hasLabel is false for a gap, and for the −1 with which Hugging Face hides a label.
func (s *tables) hasLabel(batch *table.Batch, row, field int) bool {
	v := batch.Values(row, field)[0]
	return batch.Word(row, field) != "" || !math.IsNaN(v) && (v >= 0 || s.Fields[field].Classes == nil)
}

package read

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"strconv"
	"strings"

	"github.com/kiln/kiln/train/internal/cell"
	"github.com/kiln/kiln/train/internal/layout"
	"github.com/kiln/kiln/train/read/internal/table"
)

// tables is a source of rows in a table. Training reads it twice: once to give the columns their
// roles (roles.go), and once to encode the rows straight into their place. Any table is matched to
// an encoding in the same way (match.go), be it the one that the encoding came from or another.
type tables struct {
	*reader
	*table.Table
}

func (r *reader) newTables(t *table.Table) *tables {
	for _, note := range t.Notes {
		r.note("%s", note)
	}
	return &tables{r, t}
}

func (s *tables) String() string { return s.Name }

func (s *tables) photos() bool {
	roles, _, _ := s.givenRoles(false)
	return s.pictureField(roles) >= 0
}

func (s *tables) count() (int, error) {
	if s.Rows > 0 {
		return int(s.Rows), nil
	}
	for b, err := range s.Batches {
		if err = cmp.Or(err, s.ctx.Err()); err != nil {
			return 0, err
		}
		s.Rows += int64(b.Len)
		b.Release()
	}
	return int(s.Rows), nil
}

func (s *tables) blocks(j *job) iter.Seq2[*block, error] {
	return generate(func(emit func(*block) bool) error {
		var bound *binding
		for batch, err := range s.Batches {
			if err == nil && bound == nil {
				bound, err = s.start(j, batch)
			}
			if err != nil {
				return err
			}
			b, err := j.block(batch.Len)
			if err != nil {
				return fmt.Errorf("%s: %w", s, err)
			}
			if b.fill = func() error { return s.fill(b, batch, bound) }; !emit(b) {
				break
			}
		}
		return nil
	})
}

func (s *tables) start(j *job, first *table.Batch) (*binding, error) {
	if err := first.Parse(); err != nil {
		return nil, err
	}
	bound, err := s.bind(j, first)
	if err != nil {
		return nil, err
	}
	var head []float64
	for row := 0; row < first.Len && j.encoding.Image(); row++ {
		for _, in := range bound.inputs {
			head = append(head, first.Values(row, in.field)...)
		}
	}
	s.settle(j, s, filter(head, func(v float64) bool { return !math.IsNaN(v) }))
	return &bound, nil
}

func (s *tables) fill(b *block, batch *table.Batch, bound *binding) (err error) {
	defer batch.Release()
	if err := batch.Parse(); err != nil {
		return err
	}
	runs := s.runs(batch, bound.inputs)
	var values []float64
	for row := range batch.Len {
		if b.names[row], err = s.rowName(b, batch, row, bound); err != nil {
			return err
		}
		switch {
		case b.names[row] == "":
		case bound.picture >= 0:
			err = s.tolerate(b, row, batch.Place(row), s.putImage(b, row, strings.NewReader(batch.Word(row, bound.picture))))
		default:
			if values, err = s.gather(values[:0], batch, row, runs); err != nil {
				return err
			}
			if err = b.put(row, values); err != nil {
				err = fmt.Errorf("%s: %w", batch.Place(row), err)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// A run is an input, with the numbers of those after it that can be copied in the same stroke.
type run struct {
	input
	from, to int
}

func (s *tables) runs(batch *table.Batch, inputs []input) (runs []run) {
	plain := func(in input) bool { return in.category == nil && batch.Text[in.field] == nil }
	for _, in := range inputs {
		field := &s.Fields[in.field]
		if last := len(runs) - 1; last >= 0 && plain(in) && plain(runs[last].input) && runs[last].to == field.Offset {
			runs[last].to += field.Width
		} else {
			runs = append(runs, run{in, field.Offset, field.Offset + field.Width})
		}
	}
	return runs
}

// gather appends a row's inputs to values.
func (s *tables) gather(values []float64, batch *table.Batch, row int, runs []run) ([]float64, error) {
	for _, r := range runs {
		numbers, word := batch.Numbers[row*batch.Stride:][r.from:r.to], batch.Word(row, r.field)
		switch {
		case r.category != nil:
			index := r.category.Index(word)
			if index < 0 || word == "" && !math.IsNaN(numbers[0]) {
				index = r.category.Index(batch.Name(row, r.field))
			}
			values = append(values, float64(index))
		case word == "" || !math.IsNaN(numbers[0]):
			values = append(values, numbers...)
		case s.Fields[r.field].Kind == table.List:
			return nil, batch.Errorf(row, r.field, "%s", word)
		default:
			return nil, notNumber(batch, row, r.field)
		}
	}
	return values, nil
}

// rowName is a row's label, or in prediction its id or number.
func (s *tables) rowName(b *block, batch *table.Batch, row int, bound *binding) (string, error) {
	if !b.labelled() {
		id := ""
		if bound.id >= 0 {
			id = cmp.Or(strings.Clone(batch.Word(row, bound.id)), batch.Name(row, bound.id))
		}
		return cmp.Or(id, strconv.Itoa(b.first+row+1)), nil
	}
	if !s.hasLabel(batch, row, bound.label) {
		return "", nil
	}
	field := &s.Fields[bound.label]
	if field.Kind == table.Cells && batch.Word(row, bound.label) != "" && !math.IsInf(batch.Values(row, bound.label)[0], 0) {
		return batch.Name(row, bound.label), nil
	}
	label, err := layout.Label(batch.Values(row, bound.label))
	if err != nil {
		return "", batch.Errorf(row, bound.label, "%w", err)
	}
	if class := int(label); float64(class) == label && class >= 0 && class < len(field.Classes) {
		return field.Classes[class], nil
	}
	return cell.Format(label), nil
}

// hasLabel is false for a gap, and for the −1 with which Hugging Face hides a label.
func (s *tables) hasLabel(batch *table.Batch, row, field int) bool {
	v := batch.Values(row, field)[0]
	return batch.Word(row, field) != "" || !math.IsNaN(v) && (v >= 0 || s.Fields[field].Classes == nil)
}

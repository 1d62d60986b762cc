package read

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/kiln/kiln/train/internal/cell"
	"github.com/kiln/kiln/train/internal/layout"
	"github.com/kiln/kiln/train/read/internal/table"
)

// tables is a source of rows in a table. Training reads it twice: once to give the columns their
// roles (survey.go, roles.go), and once to encode the rows straight into their place. Any table is matched to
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
	for b, err := range s.Batches(make([]bool, len(s.Fields))) {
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
		unused := make([]bool, len(s.Fields))
		for batch, err := range s.Batches(unused) {
			if err == nil && bound == nil {
				if bound, err = s.start(j, batch); err == nil {
					bound.markUnused(unused)
				}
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
	for row := 0; row < first.Len && j.encoding.Image() && len(head) < 1<<16; row++ {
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
	labels := map[string]string{}
	for row := range batch.Len {
		if b.names[row], err = s.rowName(b, batch, row, bound, labels); err == nil && b.names[row] != "" && bound.picture >= 0 {
			err = s.tolerate(b, row, batch.Place(row), s.putImage(b, row, strings.NewReader(batch.Word(row, bound.picture))))
		}
		if err != nil {
			return err
		}
	}
	switch inputs := bound.inputs; {
	case bound.picture >= 0:
	case b.pixels != nil && b.rescale == 0 && !slices.ContainsFunc(inputs, func(in input) bool { return batch.Bytes(in.field) == nil }):
		layout.FromColumns(b.pixels, len(inputs), func(i int) []byte { return batch.Bytes(inputs[i].field) })
	default:
		return s.encode(b, batch, inputs)
	}
	return nil
}

// encode turns the batch's columns into rows, as many at a time as stay in the cache.
func (s *tables) encode(b *block, batch *table.Batch, inputs []input) error {
	for _, in := range inputs {
		guessed := b.trial && s.Fields[in.field].Told.Gapless() && batch.Bytes(in.field) == nil
		if guessed && slices.ContainsFunc(batch.Numbers(in.field), math.IsNaN) {
			return errNarrow
		}
	}
	width := b.encoding.Inputs()
	size := min(max(1<<12/width, min(32, 1<<17/width), 1), batch.Len)
	buffer := borrow(8 * size * width)
	defer buffers.Put(buffer)
	values := layout.View[float64](*buffer)
	for from := 0; from < batch.Len; from += size {
		to, at := min(from+size, batch.Len), 0
		for _, in := range inputs {
			if err := s.gather(values[at:], width, batch, in, from, b.names[from:to]); err != nil {
				return err
			}
			at += s.Fields[in.field].Width
		}
		for row := from; row < to; row++ {
			if b.names[row] == "" {
				continue
			}
			if err := b.put(row, values[(row-from)*width:][:width]); err != nil {
				return fmt.Errorf("%s: %w", batch.Place(row), err)
			}
		}
	}
	return nil
}

// gather copies one input of some rows, from the first on, to every stride-th place of dst. A row
// without a name will be dropped, and may hold anything.
func (s *tables) gather(dst []float64, stride int, batch *table.Batch, in input, first int, names []string) error {
	field := &s.Fields[in.field]
	switch bytes := batch.Bytes(in.field); {
	case in.category != nil:
		for i := range names {
			word := batch.Word(first+i, in.field)
			index := in.category.Index(word)
			if index < 0 || word == "" && !math.IsNaN(batch.Values(first+i, in.field)[0]) {
				index = in.category.Index(batch.Name(first+i, in.field))
			}
			dst[i*stride] = float64(index)
		}
		return nil
	case bytes != nil:
		for i, v := range bytes[first:][:len(names)] {
			dst[i*stride] = float64(v)
		}
	case field.Width == 1:
		for i, v := range batch.Numbers(in.field)[first:][:len(names)] {
			dst[i*stride] = v
		}
	default:
		for i := range names {
			copy(dst[i*stride:], batch.Values(first+i, in.field))
		}
	}
	for i := 0; batch.Text[in.field] != nil && i < len(names); i++ {
		switch word := batch.Word(first+i, in.field); {
		case word == "" || names[i] == "" || !math.IsNaN(dst[i*stride]):
		case field.Kind == table.List:
			return batch.Errorf(first+i, in.field, "%s", word)
		default:
			return notNumber(batch, first+i, in.field)
		}
	}
	return nil
}

// rowName is a row's label, or in prediction its id or number. labels remembers the name for each word.
func (s *tables) rowName(b *block, batch *table.Batch, row int, bound *binding, labels map[string]string) (string, error) {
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
	if word := batch.Word(row, bound.label); field.Kind == table.Cells && word != "" && !math.IsInf(batch.Values(row, bound.label)[0], 0) {
		name, known := labels[word]
		if !known {
			name = strings.Clone(batch.Name(row, bound.label))
			labels[word] = name
		}
		return name, nil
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

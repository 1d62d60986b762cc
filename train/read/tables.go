package read

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/train/internal/classes"
	"github.com/kiln/kiln/train/internal/layout"
	"github.com/kiln/kiln/train/internal/scratch"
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

func (s *tables) fill(b *block, batch *table.Batch, bound *binding) error {
	defer batch.Release()
	if err := batch.Parse(); err != nil {
		return err
	}
	if !b.labelled() {
		nameRows(b, batch, bound.id)
	} else if err := b.label(func(found *classes.Index) error { return s.labelRows(b.labels, found, batch, bound) }); err != nil {
		return err
	}
	for row := 0; bound.picture >= 0 && row < batch.Len; row++ {
		if b.dropped(row) {
			continue
		}
		if err := s.tolerate(b, row, batch.Place(row), s.putImage(b, row, strings.NewReader(batch.Word(row, bound.picture)))); err != nil {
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
	buffer := scratch.Borrow(8 * size * width)
	defer buffer.Return()
	values := device.View[float64](buffer.Bytes)
	for from := 0; from < batch.Len; from += size {
		to, at := min(from+size, batch.Len), 0
		for _, in := range inputs {
			if err := s.gather(values[at:], width, batch, in, from, to, b.dropped); err != nil {
				return err
			}
			at += s.Fields[in.field].Width
		}
		if bad, err := b.put(from, values[:(to-from)*width]); err != nil {
			return fmt.Errorf("%s: %w", batch.Place(bad), err)
		}
	}
	return nil
}

// gather copies one input of the rows from first to end to every stride-th place of dst. A dropped row
// may hold anything.
func (s *tables) gather(dst []float64, stride int, batch *table.Batch, in input, first, end int, dropped func(row int) bool) error {
	field, rows := &s.Fields[in.field], end-first
	switch bytes := batch.Bytes(in.field); {
	case in.category != nil:
		gatherCategories(dst, stride, batch, in, first, end)
		return nil
	case bytes != nil:
		for i, v := range bytes[first:end] {
			dst[i*stride] = float64(v)
		}
	case field.Width == 1:
		for i, v := range batch.Numbers(in.field)[first:end] {
			dst[i*stride] = v
		}
	default:
		for i := range rows {
			copy(dst[i*stride:], batch.Values(first+i, in.field))
		}
	}
	for i := 0; batch.Text[in.field] != nil && i < rows; i++ {
		switch word := batch.Word(first+i, in.field); {
		case word == "" || dropped(first+i) || !math.IsNaN(dst[i*stride]):
		case field.Kind == table.List:
			return batch.Errorf(first+i, in.field, "%s", word)
		default:
			return notNumber(batch, first+i, in.field)
		}
	}
	return nil
}

// gatherCategories is gather for a category's indexes.
func gatherCategories(dst []float64, stride int, batch *table.Batch, in input, first, end int) {
	var cache wordCache
	gap := in.category.Index("")
	for row := first; row < end; row++ {
		index := gap
		if word := batch.Word(row, in.field); word != "" {
			cached, known := cache.slot(word)
			if !known {
				if *cached = in.category.Index(word); *cached < 0 {
					*cached = in.category.Index(batch.Name(row, in.field))
				}
			}
			index = *cached
		} else if !math.IsNaN(batch.Values(row, in.field)[0]) {
			index = in.category.Index(batch.Name(row, in.field))
		}
		dst[(row-first)*stride] = float64(index)
	}
}

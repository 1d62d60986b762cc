package table

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"
	"golang.org/x/sync/errgroup"

	"github.com/kiln/kiln/train/data"
)

// Shard is a Parquet file.
type Shard struct {
	Name string // for messages
	Path string
}

// Parquet reads the footers of files that together make one table.
func Parquet(name string, shards []Shard) (*Table, error) {
	t := &Table{Name: name, decimal: '.'}
	for _, shard := range shards {
		err := shard.use(func(file *parquet.File) error {
			for _, group := range file.RowGroups() {
				if group.NumRows() < 0 || group.NumRows() > 1<<40 {
					return fmt.Errorf("it claims %d rows", group.NumRows())
				}
				t.Rows += group.NumRows()
			}
			if t.Fields == nil && t.Rows > 0 {
				return t.describe(file)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	if t.Fields == nil {
		return nil, fmt.Errorf("%s %w", name, ErrNoRows)
	}
	t.Batches = func(yield func(*Batch, error) bool) {
		done, stopped := int64(0), errors.New("stopped")
		for _, shard := range shards {
			err := shard.use(func(file *parquet.File) error {
				return t.readShard(shard.Name, file, func(b *Batch) error {
					done += int64(b.Len)
					if b.Done, b.Total = done, t.Rows; !yield(b, nil) {
						return stopped
					}
					return nil
				})
			})
			if err != nil {
				if !errors.Is(err, stopped) {
					yield(nil, err)
				}
				return
			}
		}
		t.verified = true
	}
	return t, nil
}

func (s Shard) use(work func(*parquet.File) error) error {
	file, err := os.Open(s.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	err = guarded(func() error {
		var opened *parquet.File
		if err = verifyFooter(file, info.Size()); err == nil {
			opened, err = parquet.OpenFile(file, info.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
		}
		if err != nil {
			return fmt.Errorf("it is cut off or damaged: %w", err)
		}
		return work(opened)
	})
	if err != nil {
		return fmt.Errorf("%s: %w", s.Name, err)
	}
	return nil
}

// guarded runs work that trusts a file's counts and offsets, and panics when they are wrong.
func guarded(work func() error) (err error) {
	defer func() {
		if recover() != nil {
			err = fmt.Errorf("it is damaged: %w", errCount)
		}
	}()
	return work()
}

// A leaf is a stored column, and the field that it is read as.
type leaf struct {
	Field
	column *parquet.Column
}

// leaves flattens structures into fields with dotted names.
func leaves(column *parquet.Column, prefix string) (found []leaf) {
	for _, child := range column.Columns() {
		name, inner := prefix+child.Name(), child
		for !inner.Leaf() && len(inner.Columns()) == 1 {
			inner = inner.Columns()[0]
		}
		switch content := child.Column("bytes"); {
		case content != nil && content.Leaf() && child.Column("path") != nil: // Hugging Face's image
			found = append(found, leaf{Field{Name: name, Kind: Image, Width: 1}, content})
		case inner.Leaf():
			found = append(found, leaf{Field{Name: name, Kind: kindOf(inner), Width: 1}, inner})
		default:
			found = append(found, leaves(child, name+".")...)
		}
	}
	return found
}

func (t *Table) describe(file *parquet.File) error {
	var hugging struct {
		Info struct {
			Features map[string]struct{ Names []string }
		}
	}
	if text, ok := file.Lookup("huggingface"); ok {
		_ = json.Unmarshal([]byte(text), &hugging) // features of other shapes are of no interest
	}
	first := slices.IndexFunc(file.RowGroups(), func(g parquet.RowGroup) bool { return g.NumRows() > 0 })
	seen := map[string]int{}
	for _, l := range leaves(file.Root(), "") {
		if l.Kind == List {
			if err := verifyPages(file, first, l.column); err != nil {
				return fmt.Errorf("column %q is damaged: %w", l.Name, err)
			}
			c := newCursor(file.RowGroups()[first], l.column)
			length, err := c.list(nil)
			if c.close(); err != nil {
				return err
			}
			if l.Width = max(length, 1); length > data.MaxWidth {
				return fmt.Errorf("column %q has lists of %d numbers, and the limit is %d", l.Name, length, data.MaxWidth)
			}
		}
		l.Classes = hugging.Info.Features[l.Name].Names
		t.add(l.Field, seen)
	}
	return nil
}

func (t *Table) readShard(name string, file *parquet.File, emit func(*Batch) error) error {
	stored, size := leaves(file.Root(), ""), max(batchValues/t.stride, min(256, 16*batchValues/t.stride), 1)
	columns := map[string]*parquet.Column{}
	for _, l := range stored {
		columns[l.Name] = l.column
	}
	for _, field := range t.Fields {
		if columns[field.Name] == nil || len(stored) != len(t.Fields) {
			return fmt.Errorf("its %d columns are not those of the first shard, which has %d, such as %q", len(stored), len(t.Fields), field.Name)
		}
		if field.Kind == Image {
			size = min(size, 16)
		}
	}

	first := 1
	for number, group := range file.RowGroups() {
		cursors := make([]*cursor, len(t.Fields))
		for i, field := range t.Fields {
			cursors[i] = newCursor(group, columns[field.Name])
		}
		err := eachColumn(cursors, func(field int, c *cursor) error {
			if t.verified || t.Fields[field].Kind == Other || group.NumRows() == 0 {
				return nil
			}
			return verifyPages(file, number, c.column)
		})
		if err == nil {
			err = t.pack(group, cursors)
		}
		for left := int(group.NumRows()); left > 0 && err == nil; left -= size {
			b, start := t.newBatch(min(left, size)), first
			b.place = func(row int) string { return fmt.Sprintf("%s, row %d", name, start+row) }
			b.shared, first = true, first+b.Len
			if err = eachColumn(cursors, func(field int, c *cursor) error { return c.read(b, field) }); err == nil {
				err = emit(b)
			}
		}
		for _, c := range cursors {
			c.close()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func eachColumn(cursors []*cursor, work func(field int, c *cursor) error) error {
	var group errgroup.Group
	workers := min(runtime.GOMAXPROCS(0), len(cursors)/16+1, 8)
	for worker := range workers {
		group.Go(func() error {
			return guarded(func() error {
				for i := worker * len(cursors) / workers; i < (worker+1)*len(cursors)/workers; i++ {
					if err := work(i, cursors[i]); err != nil {
						return fmt.Errorf("column %q is damaged: %w", strings.Join(cursors[i].column.Path(), "."), err)
					}
				}
				return nil
			})
		})
	}
	return group.Wait()
}

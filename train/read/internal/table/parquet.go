package table

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/parquet-go/parquet-go"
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
		err := t.use(shard, func(file footer) error {
			for _, group := range file.RowGroups() {
				if group.NumRows() < 0 || group.NumRows() > 1<<40 {
					return fmt.Errorf("it claims %d rows", group.NumRows())
				}
				t.Rows += group.NumRows()
			}
			if t.Rows == 0 {
				return nil
			}
			if t.Fields == nil {
				if err := t.describe(file); err != nil {
					return err
				}
			}
			columns, err := t.columns(file)
			for i, column := range columns {
				field := &t.Fields[i]
				if field.Kind == Cells { // as a column with no type is, until a shard gives it one
					field.Kind = kindOf(column)
				}
				if field.Kind != List && field.Told != Nothing && field.Told != told(file, column) {
					field.Told = Nothing
				}
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	if t.Fields == nil {
		return nil, fmt.Errorf("%s %w", name, ErrNoRows)
	}
	t.Batches = func(unused []bool) iter.Seq2[*Batch, error] { return t.readShards(shards, unused) }
	return t, nil
}

func (t *Table) readShards(shards []Shard, unused []bool) iter.Seq2[*Batch, error] {
	return func(yield func(*Batch, error) bool) {
		done, stopped := int64(0), errors.New("stopped")
		for _, shard := range shards {
			err := t.use(shard, func(file footer) error {
				return t.readShard(shard.Name, file, unused, func(b *Batch) error {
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
	}
}

func (t *Table) use(s Shard, work func(footer) error) error {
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
		if t.footerOf != s.Path {
			opened, err := readFooter(file, info.Size())
			if err != nil {
				return err
			}
			t.footer, t.footerOf = opened, s.Path
		}
		return work(footer{t.footer, file})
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

// wideTable is the number of fields from which their pages together take much memory.
const wideTable = 64

func (t *Table) readShard(name string, file footer, unused []bool, emit func(*Batch) error) error {
	if !slices.ContainsFunc(file.RowGroups(), func(g parquet.RowGroup) bool { return g.NumRows() > 0 }) {
		return nil
	}
	columns, err := t.columns(file)
	// Each field costs something in each batch, so many fields get more rows than the cache would.
	size := max(batchValues/t.stride, min(len(t.Fields), 8*batchValues/t.stride)&^7, 1)
	if slices.ContainsFunc(t.Fields, func(f Field) bool { return f.Kind == Image }) {
		size = min(size, 16)
	}

	first := 1
	for number := 0; number < len(file.RowGroups()) && err == nil; number++ {
		group, cursors := file.RowGroups()[number], make([]*cursor, len(columns))
		read := func(b *Batch, field int) error {
			kind, column := t.Fields[field].Kind, columns[field]
			switch {
			case unused[field]:
				return nil
			case kind == Other:
				for row := range b.Len {
					b.Numbers(field)[row] = math.NaN()
				}
				return nil
			case cursors[field] == nil:
				cursors[field] = newCursor(file, number, column, len(columns) >= wideTable && kind == Cells)
			}
			if kind == List {
				return cursors[field].readLists(b, field)
			}
			return cursors[field].readCells(b, field)
		}
		for left := int(group.NumRows()); left > 0 && err == nil; left -= size {
			b, start := t.newBatch(), first
			b.setLen(min(left, size))
			b.place = func(row int) string { return fmt.Sprintf("%s, row %d", name, start+row) }
			first += b.Len
			if err = eachColumn(columns, func(field int) error { return read(b, field) }); err == nil {
				err = emit(b)
			}
		}
	}
	return err
}

// eachColumn deals the columns out to the cores, a few at a time.
func eachColumn(columns []*parquet.Column, work func(field int) error) error {
	const few = 8
	var next atomic.Int64
	failures := make([]error, (len(columns)+few-1)/few)
	take := func() {
		for part := int(next.Add(1)) - 1; part < len(failures); part = int(next.Add(1)) - 1 {
			failures[part] = guarded(func() error {
				for i := part * few; i < min((part+1)*few, len(columns)); i++ {
					if err := work(i); err != nil {
						return fmt.Errorf("column %q is damaged: %w", strings.Join(columns[i].Path(), "."), err)
					}
				}
				return nil
			})
		}
	}
	var group sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(failures), 8) - 1 {
		group.Go(take)
	}
	take()
	group.Wait()
	return cmp.Or(failures...)
}

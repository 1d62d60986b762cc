package table

import (
	"bytes"
	"errors"
	"fmt"
	"math"

	"github.com/parquet-go/parquet-go"
)

// A cursor reads one column of a Parquet row group, a page at a time. A page is a run of slots, each
// a value or a gap.
type cursor struct {
	chunk *chunk
	rows  int
	page  page
	slot  int
	ahead []page // decoded already
}

func newCursor(file footer, group int, column *parquet.Column, wide bool) *cursor {
	return &cursor{chunk: newChunk(file, group, column), rows: int(file.RowGroups()[group].NumRows()), page: page{rough: wide}}
}

// turn moves on to a page with a slot left, or gives errEnd.
func (c *cursor) turn() error {
	for ; c.slot == c.page.len(); c.slot = 0 {
		if len(c.ahead) > 0 {
			c.page, c.ahead[0], c.ahead = c.ahead[0], page{}, c.ahead[1:]
		} else if err := c.chunk.next(&c.page); err != nil {
			return err
		}
		// In a wide table, large dictionaries and a page each would take more memory than all the rows.
		if known := c.chunk.dictionary; c.page.rough && known != nil && known.len()+c.page.len() > c.rows {
			for left := c.rows - c.page.len(); left > 0; {
				next := page{rough: true}
				if err := c.chunk.next(&next); err != nil {
					return err
				}
				c.ahead, left = append(c.ahead, next), left-next.len()
			}
			c.chunk.dictionary = nil
		}
	}
	return nil
}

// list reads a row of a list column into dst, as far as that reaches, and gives the row's length.
func (c *cursor) list(dst []float64) (length int, err error) {
	for {
		if err := c.turn(); errors.Is(err, errEnd) && length > 0 {
			return length, nil
		} else if err != nil {
			return 0, err
		}
		starts := first(c.page.starts, c.page.len())[c.slot:]
		if length > 0 && starts[0] == 0 {
			return length, nil
		}
		n := 1 + bytes.IndexByte(starts[1:], 0)
		if n == 0 {
			n = len(starts)
		}
		c.page.widen(dst[min(length, len(dst)):min(length+n, len(dst))], c.slot)
		c.slot, length = c.slot+n, length+n
	}
}

// readLists fills a field of lists.
func (c *cursor) readLists(b *Batch, field int) error {
	numbers, width := b.Numbers(field), b.table.Fields[field].Width
	for row := range b.Len {
		values := numbers[row*width:][:width]
		length, err := c.list(values)
		if err != nil {
			return err
		}
		if length != len(values) { // a fault only if the column is used
			values[0] = math.NaN()
			b.words(field)[row] = fmt.Sprintf("the list is missing or has %d numbers, where the first has %d", length, len(values))
		}
	}
	return nil
}

// readCells fills a field that has one slot for each row. It stays narrow while the pages are.
func (c *cursor) readCells(b *Batch, field int) error {
	b.narrow[field] = true
	for row := 0; row < b.Len; {
		if err := c.turn(); err != nil {
			return err
		}
		p, n := &c.page, min(b.Len-row, c.page.len()-c.slot)
		if narrow := b.Bytes(field); narrow != nil && len(p.bytes) > 0 {
			copy(narrow[row:row+n], p.bytes[c.slot:])
		} else {
			if b.narrow[field] = false; narrow != nil {
				convert(b.Numbers(field)[:row], narrow)
			}
			p.widen(b.Numbers(field)[row:row+n], c.slot)
		}
		if len(p.words) > 0 {
			copy(b.words(field)[row:row+n], p.words[c.slot:])
		}
		c.slot, row = c.slot+n, row+n
	}
	return nil
}

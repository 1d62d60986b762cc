package table

import (
	"math"
	"slices"
	"sync"

	"github.com/parquet-go/parquet-go"
)

// pack reads the numbers of a wide table's row group a column at a time, into the form that a data
// set will hold them in. That takes far less memory than a page and a dictionary for every column.
func (t *Table) pack(group parquet.RowGroup, cursors []*cursor) error {
	if len(cursors) < 64 || group.NumRows() == 0 || group.NumRows() > 1<<21 {
		return nil
	}
	scratch := sync.Pool{New: func() any { return new(make([]float32, group.NumRows())) }}
	return eachColumn(cursors, func(field int, c *cursor) error {
		if t.Fields[field].Kind != Cells {
			return nil
		}
		values := scratch.Get().(*[]float32)
		defer scratch.Put(values)
		bytes, fits, err := c.readAll(*values)
		switch c.close(); {
		case !fits:
			*c = *newCursor(group, c.column)
		case !bytes:
			c.floats = slices.Clone(*values)
		default:
			packed := make([]byte, len(*values))
			for i, v := range *values {
				packed[i] = byte(int(v))
			}
			c.bytes = packed
		}
		return err
	})
}

// readAll stops early if the column has text, or a number that does not fit a float32.
func (c *cursor) readAll(dst []float32) (bytes, fits bool, err error) {
	bytes, fits = true, true
	narrow := func(i int) float32 {
		v := math.NaN()
		if i >= 0 {
			v = c.decoded.number(i)
		}
		if float64(byte(int(v))) != v {
			size := math.Abs(v)
			bytes, fits = false, fits && !(size > Detailed && (float64(float32(v)) != v || size >= longID))
		}
		return float32(v)
	}
	var dictionary []float32
	for len(dst) > 0 && fits {
		if err := c.turn(); err != nil || c.decoded.number == nil {
			return false, false, err
		}
		page := dst[:min(len(dst), c.slots)]
		if dst = dst[len(page):]; c.indexes == nil || c.definitions != nil {
			for i := range page {
				page[i] = narrow(c.take())
			}
			continue
		}
		for i := len(dictionary); i < c.page.Dictionary().Len(); i++ {
			dictionary = append(dictionary, narrow(i))
		}
		for i, index := range c.indexes[:len(page)] {
			page[i] = dictionary[index]
		}
		c.slot = c.slots
	}
	return bytes, fits, nil
}

func spread[T byte | float32](b *Batch, offset int, values []T) (rest []T) {
	numbers, stride := b.Numbers[offset:], b.Stride
	for row, v := range values[:b.Len] {
		numbers[row*stride] = float64(v)
	}
	return values[b.Len:]
}

package table

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/kiln/kiln/train/internal/cell"
)

// batchValues is about how many numbers a batch holds, so that it stays in a core's cache.
const batchValues = 1 << 16

// Batch is some rows of a table, held field by field. Call Parse before using its cells.
type Batch struct {
	Len int
	// Text has, for each field, nil or a string for each row. It is set where a cell is a word, or is
	// not well described by its number, like "007".
	Text [][]string
	// Done out of Total is how far through the table the batch ends.
	Done, Total int64

	// A field's numbers are in bytes if it is narrow, and else in numbers. Each column starts a pitch after the last.
	numbers []float64
	sizing  sync.Once // of numbers, which a table of bytes never needs
	bytes   []byte
	narrow  []bool
	pitch   int

	table   *Table
	records records // of CSV
	place   func(row int) string
	parse   func() error
	spare   [][]string // for each field, nil or empty strings for its Text
}

// released holds batches whose memory can be used again.
var released = sync.Pool{New: func() any { return new(Batch) }}

// resized has no particular content.
func resized[T any](values []T, n int) []T { return slices.Grow(values[:0], n)[:n] }

func (t *Table) newBatch() *Batch {
	b, fields := released.Get().(*Batch), len(t.Fields)
	*b = Batch{
		Text: resized(b.Text, fields), spare: resized(b.spare, fields), narrow: resized(b.narrow, fields),
		numbers: b.numbers, bytes: b.bytes, records: b.records, table: t,
	}
	return b
}

func (b *Batch) setLen(rows int) {
	b.Len, b.pitch = rows, rows
	if rows >= 64 { // an odd number of cache lines, or a row's cells would compete for one place in the cache
		b.pitch = (rows+7)&^7 | 8
	}
	b.bytes = resized(b.bytes, b.pitch*len(b.Text))
}

// Parse does the work that need not be done in the file's order. Batches may be parsed in parallel.
func (b *Batch) Parse() error {
	parse := b.parse
	if b.parse = nil; parse == nil {
		return nil
	}
	return parse()
}

// Release ends the use of the batch. A word or name taken from it must have been cloned.
func (b *Batch) Release() {
	for field, text := range b.Text {
		if text != nil {
			clear(text)
			b.Text[field], b.spare[field] = nil, text
		}
	}
	clear(b.narrow)
	released.Put(b)
}

// Place names the file and a row of the batch, for a message.
func (b *Batch) Place(row int) string { return b.place(row) }

// Errorf reports a fault in a cell.
func (b *Batch) Errorf(row, field int, format string, args ...any) error {
	return fmt.Errorf("%s, column %q: %w", b.place(row), b.table.Fields[field].Name, fmt.Errorf(format, args...))
}

// Bytes are a field's cells, if the batch holds them as whole numbers from 0 to 255, and else nil.
func (b *Batch) Bytes(field int) []byte {
	if !b.narrow[field] {
		return nil
	}
	return b.bytes[field*b.pitch:][:b.Len]
}

// Numbers are those of a field that has no Bytes: Width for each row, with NaN for a gap or a word.
func (b *Batch) Numbers(field int) []float64 {
	b.makeNumbers()
	f := &b.table.Fields[field]
	return b.numbers[f.Offset*b.pitch:][:b.Len*f.Width]
}

func (b *Batch) makeNumbers() {
	b.sizing.Do(func() { b.numbers = resized(b.numbers, b.pitch*b.table.stride) })
}

var everyByte = counting[float64]()

func counting[T number]() (values [256]T) {
	for i := range values {
		values[i] = T(i)
	}
	return values
}

// Values are a cell's numbers, in whichever form the batch holds them. They must not be changed.
func (b *Batch) Values(row, field int) []float64 {
	if b.narrow[field] {
		return everyByte[b.bytes[field*b.pitch+row]:][:1]
	}
	f := &b.table.Fields[field]
	return b.numbers[f.Offset*b.pitch+row*f.Width:][:f.Width]
}

// Word is a cell's text, or "" if it is a plain number or a gap.
func (b *Batch) Word(row, field int) string {
	if b.Text[field] == nil {
		return ""
	}
	return b.Text[field][row]
}

// Name is a cell as the name of a class or category, or "" for a gap.
func (b *Batch) Name(row, field int) string {
	if word := b.Word(row, field); word != "" {
		return cell.Name(word, b.table.decimal)
	}
	return cell.Format(b.Values(row, field)[0])
}

// words is a field's Text, made if need be.
func (b *Batch) words(field int) []string {
	if b.Text[field] == nil {
		b.Text[field] = resized(b.spare[field], b.Len)
	}
	return b.Text[field]
}

// parseCell reads a cell's text, and gives it back as a word if the number does not say all.
func parseCell(text string, decimal byte) (value float64, word string) {
	if text = strings.TrimSpace(text); cell.Missing(text) {
		return math.NaN(), ""
	}
	switch value, ok := cell.Number(text, decimal); {
	case !ok:
		return math.NaN(), text
	case cell.Bare(text) && !math.IsInf(value, 0):
		return value, ""
	default:
		return value, text
	}
}

// toBytes copies numbers for as long as they are bytes, and reports whether all are.
func toBytes[T number](dst []byte, values []T) bool {
	dst = dst[:len(values)]
	for i, v := range values {
		if dst[i] = byte(int(v)); math.Float64bits(everyByte[dst[i]]) != math.Float64bits(float64(v)) {
			return false
		}
	}
	return true
}

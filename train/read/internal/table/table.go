// Package table reads CSV and Parquet files as batches of cells. It knows the formats, and nothing
// of what the columns are for.
package table

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/kiln/kiln/train/internal/cell"
)

// ErrNoRows follows the name of a sound table with nothing in it.
var ErrNoRows = errors.New("has a header but no rows")

// Table is one file, or several shards with the same columns.
type Table struct {
	Name       string
	Fields     []Field
	Headerless bool     // the fields are then named "1", "2", …
	Rows       int64    // 0 unless the format tells
	Notes      []string // what the user should know of how the file was read

	// Batches reads the rows from the start, each time that it is used.
	Batches iter.Seq2[*Batch, error]

	stride   int  // numbers in a row
	decimal  byte // the mark in numbers such as "1,234"
	verified bool // every page of Parquet has been checked
}

// Field is a column as the file has it.
type Field struct {
	Name   string
	Kind   Kind
	Offset int // of its numbers in a row
	Width  int // 1 unless it is a List
	// Classes names the column's whole numbers from 0, if the file does.
	Classes []string
}

// Kind is the form of a field's cells.
type Kind int

// The kinds of field.
const (
	Cells Kind = iota // numbers, words and gaps
	List              // Width numbers
	Image             // the bytes of an image file, as text
	Other             // not read
)

// add appends a field, and makes a repeated name distinct in the way of pandas: "x", "x.1".
func (t *Table) add(field Field, seen map[string]int) {
	name := field.Name
	if n := seen[name]; n > 0 && name != "" {
		field.Name += "." + strconv.Itoa(n)
	}
	seen[name]++
	field.Offset, t.stride = t.stride, t.stride+field.Width
	t.Fields = append(t.Fields, field)
}

// Detailed is the size up to which float32 keeps enough of a number's detail. Larger ones, such as
// timestamps, may vary little for their size.
const Detailed = 4096

// batchValues is about how many numbers a batch holds, so that it stays in a core's cache.
const batchValues = 1 << 16

// Batch is some rows of a table. Call Parse before using its cells.
type Batch struct {
	Len int
	// Numbers has Stride values for each row, with NaN for a gap or a word.
	Numbers []float64
	Stride  int
	// Text has, for each field, nil or a string for each row. It is set where a cell is a word, or is
	// not well described by its number, like "007".
	Text [][]string
	// Done out of Total is how far through the table the batch ends.
	Done, Total int64

	table  *Table
	place  func(row int) string
	parse  func() error
	spare  [][]string // empty, for Text
	shared bool       // its fields are filled by several goroutines
}

// released holds batches whose memory can be used again.
var released = sync.Pool{New: func() any { return new(Batch) }}

func (t *Table) newBatch(rows int) *Batch {
	b := released.Get().(*Batch)
	*b = Batch{
		Len: rows, Stride: t.stride, table: t, spare: b.spare,
		Numbers: slices.Grow(b.Numbers[:0], rows*t.stride)[:rows*t.stride],
		Text:    slices.Grow(b.Text[:0], len(t.Fields))[:len(t.Fields)],
	}
	return b
}

// Parse does the work that need not be done in the file's order. Batches may be parsed in parallel.
func (b *Batch) Parse() error {
	parse := b.parse
	if b.parse = nil; parse == nil {
		return nil
	}
	return parse()
}

// Release ends the use of the batch. Strings taken from it stay valid.
func (b *Batch) Release() {
	for _, text := range b.Text {
		if text != nil && len(b.spare) < 64 {
			clear(text)
			b.spare = append(b.spare, text)
		}
	}
	clear(b.Text)
	released.Put(b)
}

// Place names the file and a row of the batch, for a message.
func (b *Batch) Place(row int) string { return b.place(row) }

// Errorf reports a fault in a cell.
func (b *Batch) Errorf(row, field int, format string, args ...any) error {
	return fmt.Errorf("%s, column %q: %w", b.place(row), b.table.Fields[field].Name, fmt.Errorf(format, args...))
}

// Values are a cell's numbers.
func (b *Batch) Values(row, field int) []float64 {
	f := &b.table.Fields[field]
	return b.Numbers[row*b.Stride+f.Offset:][:f.Width]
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

func (b *Batch) setText(row, field int, text string) {
	if b.Text[field] == nil {
		var column []string
		if last := len(b.spare) - 1; last >= 0 && !b.shared {
			column, b.spare = b.spare[last], b.spare[:last]
		}
		b.Text[field] = slices.Grow(column[:0], b.Len)[:b.Len]
	}
	b.Text[field][row] = text
}

// number reads a cell's text, and keeps it if the number that it returns does not say all.
func (b *Batch) number(row, field int, text string) float64 {
	text = strings.TrimSpace(text)
	if text == "" {
		return math.NaN()
	}
	value, ok := cell.Number(text, b.table.decimal)
	switch {
	case ok && cell.Bare(text) && !math.IsInf(value, 0):
		return value
	case cell.Missing(text):
		return math.NaN()
	case !ok:
		value = math.NaN()
	}
	b.setText(row, field, text)
	return value
}

// Package table reads CSV and Parquet files as batches of cells. It knows the formats, and nothing
// of what the columns are for.
package table

import (
	"errors"
	"iter"
	"strconv"

	"github.com/parquet-go/parquet-go"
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

	// Batches reads the rows from the start. A field that unused marks may be left unread, and its cells
	// then mean nothing. More fields may be marked between batches.
	Batches func(unused []bool) iter.Seq2[*Batch, error]

	stride  int  // numbers in a row
	decimal byte // the mark in numbers such as "1,234"
	// The footer that was read last, since a wide table's is slow to read, and its file's path.
	footer   *parquet.File
	footerOf string
}

// Field is a column as the file has it.
type Field struct {
	Name   string
	Kind   Kind
	Offset int // of its numbers in a row
	Width  int // 1 unless it is a List
	// Classes names the column's whole numbers from 0, if the file does.
	Classes []string
	Told    Told
}

// Told is what a file tells of a field's cells before they are read.
type Told int

// What a file may tell.
const (
	Nothing          Told = iota
	Bytes                 // all are whole numbers from 0 to 255
	Fractions             // all are numbers up to Detailed in size, and not all whole
	FractionsAndGaps      // likewise, but some are gaps
	NotBytes              // they are lists, and the first is not of bytes
)

// Gapless reports whether every cell is said to have a number.
func (t Told) Gapless() bool { return t == Bytes || t == Fractions }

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
	field.Name = distinct(field.Name, seen)
	field.Offset, t.stride = t.stride, t.stride+field.Width
	t.Fields = append(t.Fields, field)
}

// distinct numbers a name that has been seen before.
func distinct(name string, seen map[string]int) string {
	n := seen[name]
	if seen[name]++; n > 0 && name != "" {
		return name + "." + strconv.Itoa(n)
	}
	return name
}

// Detailed is the size up to which float32 keeps enough of a number's detail. Larger ones, such as
// timestamps, may vary little for their size.
const Detailed = 4096

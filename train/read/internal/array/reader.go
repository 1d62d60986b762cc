package array

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/kiln/kiln/train/internal/layout"
)

// Reader reads an array's rows in order.
type Reader struct {
	array   *Array
	stream  io.Reader
	next    int
	scratch []byte
}

// Reader starts at the first row.
func (a *Array) Reader() *Reader { return &Reader{array: a} }

// Head gives the first rows, up to about the given number of values.
func (a *Array) Head(values int) ([]byte, error) {
	raw := make([]byte, min(values/a.Width()+1, a.Len())*a.RowSize())
	return raw, a.Reader().Read(raw)
}

// Read fills dst with the next whole rows, in C's order and the processor's byte order. With the
// last row it checks that the file ends there and, if it has a checksum, is intact.
func (r *Reader) Read(dst []byte) error {
	a, read := r.array, r.readRows
	if a.random != nil {
		read = r.readColumns
	}
	if err := read(dst); errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return fmt.Errorf("%s is cut off: it has fewer than the %d rows that its header gives", a.Name, a.Len())
	} else if err != nil {
		return fmt.Errorf("%s is damaged: %w", a.Name, err)
	}
	r.next += len(dst) / a.RowSize()

	unit := a.itemSize
	if a.Strings() {
		unit = map[byte]int{'S': 1, 'U': 4}[a.Type[0]]
	}
	if a.swapped && unit > 1 {
		for value := range slices.Chunk(dst, unit) {
			slices.Reverse(value)
		}
	}
	if a.Transposed {
		for row := range slices.Chunk(dst, a.RowSize()) {
			r.scratch = append(r.scratch[:0], row...)
			layout.Transpose(row, r.scratch, a.Shape[2], a.Shape[1])
		}
	}
	return nil
}

func (r *Reader) readRows(dst []byte) (err error) {
	a := r.array
	if r.stream == nil {
		if r.stream, err = a.open(); err != nil {
			return err
		}
	}
	if _, err := io.ReadFull(r.stream, dst); err != nil || r.next+len(dst)/a.RowSize() < a.Len() {
		return err
	}
	switch _, err := io.ReadFull(r.stream, make([]byte, 1)); {
	case err == nil:
		return fmt.Errorf("it holds more than the %d rows that its header gives", a.Len())
	case errors.Is(err, io.EOF):
		return nil
	default:
		return err
	}
}

// readColumns gathers rows from Fortran's order, where each value of a row is in a run of its own.
func (r *Reader) readColumns(dst []byte) error {
	a := r.array
	file, err := a.random()
	if err != nil {
		return err
	}
	width, rows := a.Width(), len(dst)/a.RowSize()
	r.scratch = slices.Grow(r.scratch[:0], len(dst))[:len(dst)]
	for column := range width {
		place, rest := 0, column
		for _, n := range a.Shape[1:] {
			place, rest = place*n+rest%n, rest/n
		}
		run := r.scratch[place*rows*a.itemSize:][:rows*a.itemSize]
		if n, err := file.ReadAt(run, int64(column*a.Len()+r.next)*int64(a.itemSize)); n < len(run) {
			return err
		}
	}
	layout.Transpose(dst, r.scratch, width, rows)
	return nil
}

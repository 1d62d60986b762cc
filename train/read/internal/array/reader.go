package array

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/kiln/kiln/train/internal/layout"
)

// Reader reads an array's rows, once.
type Reader struct {
	array    *Array
	stream   io.Reader
	checksum *checksum // nil if the file has none
	next     int
	err      error // that ended the stream
}

// Reader starts at the first row.
func (a *Array) Reader() *Reader {
	r := &Reader{array: a}
	if a.crc != nil {
		r.checksum = &checksum{size: a.size(), difference: *a.crc}
	}
	return r
}

// Head gives the first rows, up to about the given number of values.
func (a *Array) Head(values int) ([]byte, error) {
	raw := make([]byte, min(values/a.Width()+1, a.Len())*a.RowSize())
	return raw, a.Reader().Claim(raw)()
}

// Claim gives dst the next whole rows. They are there, in C's order and the processor's byte order, once
// finish has returned. Claim does only what must be done in the file's order, and many claims may finish
// at once. With the last, the file is known to end there and, if it has a checksum, to be intact.
func (r *Reader) Claim(dst []byte) (finish func() error) {
	a, first := r.array, r.next
	r.next += len(dst) / a.RowSize()
	switch {
	case r.err != nil:
	case a.surplus && r.next == a.Len():
		r.err = r.tooLong()
	case a.random == nil:
		r.err = r.readStream(dst)
	}
	err := r.err
	return func() error {
		if err == nil {
			err = r.finish(dst, first)
		}
		if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
			return fmt.Errorf("%s is cut off: it has fewer than the %d rows that its header gives", a.Name, a.Len())
		} else if err != nil {
			return fmt.Errorf("%s is damaged: %w", a.Name, err)
		}
		a.reorder(dst)
		return nil
	}
}

func (r *Reader) tooLong() error {
	return fmt.Errorf("it holds more than the %d rows that its header gives", r.array.Len())
}

func (r *Reader) readStream(dst []byte) (err error) {
	if r.stream == nil {
		if r.stream, err = r.array.open(); err != nil {
			return err
		}
	}
	if _, err := io.ReadFull(r.stream, dst); err != nil || r.next < r.array.Len() {
		return err
	}
	switch _, err := io.ReadFull(r.stream, make([]byte, 1)); {
	case err == nil:
		return r.tooLong()
	case errors.Is(err, io.EOF):
		return nil
	default:
		return err
	}
}

var columnBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (r *Reader) finish(dst []byte, first int) error {
	a := r.array
	if !a.fortran {
		return r.readAt(dst, int64(first)*int64(a.RowSize()))
	}
	// In Fortran's order, each value of a row is in a run of its own.
	width, rows, buffer := a.Width(), len(dst)/a.RowSize(), columnBuffers.Get().(*[]byte)
	defer columnBuffers.Put(buffer)
	*buffer = slices.Grow((*buffer)[:0], len(dst))[:len(dst)]
	for column := range width {
		place, rest := 0, column
		for _, n := range a.Shape[1:] {
			place, rest = place*n+rest%n, rest/n
		}
		run := (*buffer)[place*rows*a.itemSize:][:rows*a.itemSize]
		if err := r.readAt(run, int64(column*a.Len()+first)*int64(a.itemSize)); err != nil {
			return err
		}
	}
	layout.Transpose(dst, *buffer, width, rows)
	return nil
}

// readAt reads what a stream has not given already, and sums each piece while it is in the cache.
func (r *Reader) readAt(dst []byte, at int64) error {
	for piece := range slices.Chunk(dst, 1<<18) {
		if r.array.random != nil {
			file, err := r.array.random()
			if err != nil {
				return err
			}
			if n, err := file.ReadAt(piece, at); n < len(piece) {
				return err
			}
		}
		if r.checksum != nil {
			if err := r.checksum.add(piece, at); err != nil {
				return err
			}
		}
		at += int64(len(piece))
	}
	return nil
}

// reorder undoes a foreign byte order, and transposed rows.
func (a *Array) reorder(rows []byte) {
	unit := a.itemSize
	if a.Strings() {
		unit = map[byte]int{'S': 1, 'U': 4}[a.Type[0]]
	}
	if a.swapped && unit > 1 {
		for value := range slices.Chunk(rows, unit) {
			slices.Reverse(value)
		}
	}
	if a.Transposed {
		stored := make([]byte, a.RowSize())
		for row := range slices.Chunk(rows, len(stored)) {
			copy(stored, row)
			layout.Transpose(row, stored, a.Shape[2], a.Shape[1])
		}
	}
}

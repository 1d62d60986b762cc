package array

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/kiln/kiln/train/internal/layout"
	"github.com/kiln/kiln/train/internal/scratch"
)

// Reader reads an array's rows, once.
type Reader struct {
	array    *Array
	stream   io.Reader
	checksum *checksum // nil if the file has none
	next     int
	err      error // that ended the stream

	verifying sync.Once
	damage    error
}

// Name is that of the array.
func (r *Reader) Name() string { return r.array.Name }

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
	rows := min(values/a.Width()+1, a.Len())
	raw := make([]byte, rows*a.RowSize())
	return raw, a.Reader().Claim(rows, raw)(ignore)
}

// A Claim reads some rows, and gives them to use in pieces that stay in the cache: whole rows, in C's order and
// the processor's byte order. first counts rows from the claim's start.
type Claim func(use func(first int, piece []byte) error) error

// PieceRows is how many rows are best read at once.
func (a *Array) PieceRows() int {
	size := 1 << 17
	if a.fortran { // each column is a read of its own
		size = min(max(size, a.Width()<<13), 4<<20)
	}
	return size/a.RowSize() + 1
}

// Claim takes the next rows. They are read into room, or if that is nil into memory that is then used again.
// It does only what must be done in the file's order, and many claims may then run at once. After the last,
// the file is known to end there and, if it has a checksum, to be intact.
func (r *Reader) Claim(rows int, room []byte) Claim {
	a, start, size := r.array, r.next, r.array.RowSize()
	r.next += rows
	var buffer *scratch.Buffer
	switch {
	case r.err != nil:
	case a.surplus && r.next == a.Len():
		r.err = r.tooLong()
	case a.random == nil:
		if room == nil {
			buffer = scratch.Borrow(rows * size)
			room = buffer.Bytes
		}
		r.err = r.readStream(room)
	}
	if err := r.err; err != nil {
		return func(func(int, []byte) error) error { return a.explain(err) }
	}
	step := min(a.PieceRows(), rows)
	return func(use func(int, []byte) error) error {
		if room == nil {
			buffer = scratch.Borrow(step * size)
		}
		if buffer != nil {
			defer buffer.Return()
		}
		for first := 0; first < rows; first += step {
			var piece []byte
			if n := min(step, rows-first) * size; room == nil {
				piece = buffer.Bytes[:n]
			} else {
				piece = room[first*size:][:n]
			}
			if err := r.readRows(piece, start+first); err != nil {
				return a.explain(err)
			}
			a.reorder(piece)
			if err := use(first, piece); err != nil {
				return err
			}
		}
		return nil
	}
}

// Verify reads the array apart from any claim, if it has a checksum, and reports damage.
func (r *Reader) Verify(ctx context.Context) error {
	r.verifying.Do(func() {
		a, again := r.array, r.array.Reader()
		for a.crc != nil && again.next < a.Len() && r.damage == nil && ctx.Err() == nil {
			r.damage = again.Claim(min(a.PieceRows(), a.Len()-again.next), nil)(ignore)
		}
	})
	return r.damage
}

func ignore(int, []byte) error { return nil }

func (a *Array) explain(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return fmt.Errorf("%s is cut off: it has fewer than the %d rows that its header gives", a.Name, a.Len())
	}
	return fmt.Errorf("%s is damaged: %w", a.Name, err)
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

func (r *Reader) readRows(dst []byte, first int) error {
	a := r.array
	if !a.fortran {
		return r.readAt(dst, int64(first)*int64(a.RowSize()))
	}
	// In Fortran's order, each value of a row is in a run of its own.
	width, rows, buffer := a.Width(), len(dst)/a.RowSize(), scratch.Borrow(len(dst))
	defer buffer.Return()
	for column := range width {
		place, rest := 0, column
		for _, n := range a.Shape[1:] {
			place, rest = place*n+rest%n, rest/n
		}
		run := buffer.Bytes[place*rows*a.itemSize:][:rows*a.itemSize]
		if err := r.readAt(run, int64(column*a.Len()+first)*int64(a.itemSize)); err != nil {
			return err
		}
	}
	layout.Transpose(dst, buffer.Bytes, width, rows)
	return nil
}

// readAt reads what a stream has not given already, and sums it.
func (r *Reader) readAt(dst []byte, at int64) error {
	if r.array.random != nil {
		file, err := r.array.random()
		if err != nil {
			return err
		}
		if n, err := file.ReadAt(dst, at); n < len(dst) {
			return err
		}
	}
	if r.checksum == nil {
		return nil
	}
	return r.checksum.add(dst, at)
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

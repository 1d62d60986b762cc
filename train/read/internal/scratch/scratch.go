// Package scratch lends memory for a moment's work, since fresh memory is slow to touch.
package scratch

import (
	"slices"
	"sync"
)

// Buffer is borrowed memory, with no particular content.
type Buffer struct{ Bytes []byte }

var pool = sync.Pool{New: func() any { return new(Buffer) }}

// Borrow lends some bytes.
func Borrow(size int) *Buffer {
	b := pool.Get().(*Buffer)
	b.Bytes = slices.Grow(b.Bytes[:0], size)[:size]
	return b
}

// Return ends the use of the buffer.
func (b *Buffer) Return() { pool.Put(b) }

// Package scratch lends memory for a moment's work, since fresh memory is slow to touch.
package scratch

import (
	"math/bits"
	"slices"
	"sync"
)

// Buffer is borrowed memory, with no particular content.
type Buffer struct{ Bytes []byte }

// pools has one for each power of two, so that a small need never ties up a large buffer.
var pools [bits.UintSize]sync.Pool

// Borrow lends some bytes.
func Borrow(size int) *Buffer {
	b, ok := pools[bits.Len(uint(size))].Get().(*Buffer)
	if !ok {
		b = new(Buffer)
	}
	b.Bytes = slices.Grow(b.Bytes[:0], size)[:size]
	return b
}

// Return ends the use of the buffer.
func (b *Buffer) Return() { pools[bits.Len(uint(len(b.Bytes)))].Put(b) }

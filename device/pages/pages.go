// Package pages allocates large arrays on huge pages, where the system has them. Those are several times
// quicker to touch for the first time, and spare a walk of the page tables for each row that is read out of order.
package pages

import (
	"strings"
	"unsafe"
)

// Huge is the size of a huge page.
const Huge = 2 << 20

// Make is make([]T, n). The memory of a large slice is not touched, so several cores can share that cost.
func Make[T byte | float32](n int) []T {
	size := n * int(unsafe.Sizeof(T(0)))
	if size < Huge {
		return make([]T, n)
	}
	// A huge page starts at a multiple of its size. The last is worth having even if only an eighth is used.
	size = max(size, (size+Huge*7/8)/Huge*Huge)
	// If any of the memory has been used before, make clears all of it, on small pages. A Builder clears none.
	var block strings.Builder
	block.Grow(size + Huge)
	block.WriteByte(0)
	start := unsafe.Pointer(unsafe.StringData(block.String()))
	start = unsafe.Add(start, -uintptr(start)%Huge)
	renew(unsafe.Slice((*byte)(start), size))
	return unsafe.Slice((*T)(start), n)
}

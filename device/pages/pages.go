// Package pages allocates large arrays on huge pages, where the system has them. Those are several times
// quicker to touch for the first time, and spare a walk of the page tables for each row that is read out of order.
package pages

import (
	"strings"
	"unsafe"
)

// Make is make([]T, n). The memory of a large slice is not touched, so several cores can share that cost.
func Make[T byte | float32](n int) []T {
	size := n * int(unsafe.Sizeof(T(0)))
	if size < 2<<20 {
		return make([]T, n)
	}
	// If any of the memory has been used before, make clears all of it, on small pages. A Builder clears none.
	var block strings.Builder
	block.Grow(size)
	block.WriteByte(0)
	start := unsafe.StringData(block.String())
	renew(unsafe.Slice(start, size))
	return unsafe.Slice((*T)(unsafe.Pointer(start)), n)
}

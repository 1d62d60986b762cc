package simd

import "github.com/kiln/kiln/device/random"

// Feistel chooses the rows of a shuffled batch. Its method Fill defines the kernel shuffle.
type Feistel = random.Feistel

// Selection is some rows of a data set, and how to read them.
type Selection struct {
	Rows         []int32
	Soon         []int32 // as many rows again, which the assembly asks the cache for as it goes
	Stride, Cols int
	Scale, Shift float32
}

// gather converts the first columns of the selected rows into the rows of dst.
func gather[T float32 | byte](dst Matrix, data []T, s Selection) {
	for i, row := range s.Rows {
		affine(dst.Row(i, s.Cols), data[int(row)*s.Stride:], s.Scale, s.Shift)
	}
}

// gatherDots gathers at least 16 columns into b, and multiplies a by its transpose as dots does. The assembly
// does both in one pass, so that the arithmetic hides the waits for memory.
func gatherDots[T float32 | byte](out, a, b Matrix, rows int, data []T, s Selection) {
	gather(b, data, s)
	dots(out, a, b, rows, len(s.Rows), s.Cols)
}

package vector

import (
	"slices"

	"github.com/kiln/kiln/device/cpu/internal/simd"
)

// AddSums adds to sums each value's distance from its origin, and to squares the square of that. The rows are
// as wide as origin, but the last may be cut short. Like the other functions in this file, it gives the
// same bits in every instruction set.
func AddSums(sums, squares, origin []float64, rows []float32) {
	width := len(origin)
	sums, squares = sums[:width:len(sums)], squares[:width:len(squares)]
	for ; len(rows) >= 4*width; rows = rows[4*width:] { // four rows for each load and store of the totals
		kernels.AddFourRows(sums, squares, origin, rows)
	}
	for row := range slices.Chunk(rows, width) {
		for i, v := range row {
			distance := float64(v) - origin[i]
			sums[i] += distance
			squares[i] += float64(distance * distance)
		}
	}
}

// Rescale sets each row of dst, which may be rows, to (row − shift)·scale. The rows are as wide as shift, but
// the last may be cut short.
func Rescale(dst, rows []float32, shift, scale []float64) {
	dst, scale = dst[:len(rows):len(dst)], scale[:len(shift):len(scale)]
	whole := len(rows) - len(rows)%len(shift)
	kernels.Rescale(dst[:whole], rows, shift, scale)
	kernels.Rescale(dst[whole:], rows[whole:], shift[:len(rows)-whole], scale)
}

// Standardise sets each row of dst, as wide as mean, to (values − mean)/deviation.
func Standardise(dst []float32, values, mean, deviation []float64) {
	width := len(mean)
	dst = dst[: (len(dst)+width-1)/width*width : len(dst)] // panics if the last row is cut short
	kernels.Standardise(dst, values[:len(dst):len(values)], mean, deviation[:width:len(deviation)])
}

// Narrow is a type of number whose values are all exact in float32.
type Narrow = simd.Narrow

// The narrow types, in the processor's byte order.
const (
	Uint8   = simd.Uint8
	Int8    = simd.Int8
	Uint16  = simd.Uint16
	Int16   = simd.Int16
	Float16 = simd.Float16
)

// Widen fills dst from values of a narrow type.
func Widen(dst []float32, raw []byte, from Narrow) {
	kernels.Widen[from](dst, raw[:len(dst)*from.Size():len(raw)])
}

// Doubles fills dst from x, which may be the second half of dst's own memory.
func Doubles(dst []float64, x []float32) { kernels.Doubles(dst, x[:len(dst):len(x)]) }

// Package vector lends a few of the CPU back end's kernels to the code that prepares a device's input.
// They use the instruction set that a CPU device would, and round as it does. Slices that are too short
// cause a panic.
package vector

import (
	"cmp"

	"github.com/kiln/kiln/device/cpu/internal/simd"
	"github.com/kiln/kiln/device/random"
)

var kernels = func() *simd.Set {
	chosen, _ := simd.Choose("") // opening a device reports a wrong KILN_CPU
	return cmp.Or(chosen, simd.Available()[0])
}()

// Finite reports whether no value is NaN or infinite.
func Finite(x []float32) bool { return kernels.Finite(x) }

// Rows is [random.Rows].
func Rows(dst []int32, from int64, n int, seed uint64) {
	random.RowsBy(kernels.Shuffle, dst, from, n, seed)
}

var onlyRow = []int32{0}

// Scale sets dst to x·scale + shift. The two may be the same.
func Scale[T byte | float32](dst []float32, x []T, scale, shift float32) {
	Gather(dst, x, onlyRow, len(x), scale, shift)
}

// Gather is [Scale] for some of the rows of data, which it puts one after another.
func Gather[T byte | float32](dst []float32, data []T, rows []int32, width int, scale, shift float32) {
	const lead = 4 // rows by which asking the cache runs ahead
	if width == 0 {
		return
	}
	for _, row := range rows {
		_, _, _ = data[int(row)*width], data[int(row)*width+width-1], dst[len(rows)*width-1]
	}
	for len(rows) > 0 {
		s := simd.Selection{Rows: rows, Soon: rows, Stride: width, Cols: width, Scale: scale, Shift: shift}
		if len(rows) > lead {
			s.Rows, s.Soon = rows[:len(rows)-lead], rows[lead:]
		}
		switch data := any(data).(type) {
		case []byte:
			kernels.GatherBytes(simd.Matrix{Data: dst, Stride: width}, data, s)
		case []float32:
			kernels.GatherFloats(simd.Matrix{Data: dst, Stride: width}, data, s)
		}
		dst, rows = dst[len(s.Rows)*width:], rows[len(s.Rows):]
	}
}

// Matrix is a matrix whose row i starts at Data[i·Stride].
type Matrix struct {
	Data   []float32
	Stride int
}

// Transpose copies src [rows, cols] to dst [cols, rows].
func Transpose(dst, src Matrix, rows, cols int) {
	if rows < 1 || cols < 1 {
		return
	}
	_, _ = dst.Data[(cols-1)*dst.Stride:][rows-1], src.Data[(rows-1)*src.Stride:][cols-1]
	kernels.Transpose(simd.Matrix(dst), simd.Matrix(src), rows, cols)
}

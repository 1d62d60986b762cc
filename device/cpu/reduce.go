package cpu

import (
	"math"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/cpu/internal/simd"
)

// ones is a row of ones, long enough to be quick and short enough to sum accurately in float32.
var ones = simd.Table{Data: []float32{1}, Rows: []int32{0}, Cols: make([]int32, 256)}

// sumRows sets sum to base, which may be nil, plus the first rows of x.
func (c *compiler) sumRows(sum, base []float32, x simd.Matrix, rows int) {
	target, some := simd.Target{Out: matrix(sum, 0), Base: matrix(base, 0), Width: len(sum), Floor: simd.NoFloor}, ones
	for from := 0; from < rows; from += len(ones.Cols) {
		some.Cols = ones.Cols[:min(len(ones.Cols), rows-from)]
		c.Dense(target, some, x.From(from, 0))
		target.Base = target.Out
	}
}

func (c *compiler) reduce(op device.Reduce) {
	out, x := c.values.Floats(op.Out), c.values.Floats(op.X)
	c.eachRow(op.Fn.String(), op.Outer, op.Count*op.Inner, func(i int) {
		folded, rows := out[i*op.Inner:][:op.Inner], x[i*op.Count*op.Inner:][:op.Count*op.Inner]
		if op.Fn == device.Sum && op.Inner > 1 {
			c.sumRows(folded, nil, matrix(rows, op.Inner), op.Count)
			return
		}
		for j := range folded {
			switch op.Fn {
			case device.Sum:
				folded[j] = float32(sum(rows, 1))
			case device.Largest:
				folded[j] = rows[j+argMax(rows[j:], op.Inner)*op.Inner]
			case device.ArgMax:
				folded[j] = float32(argMax(rows[j:], op.Inner))
			}
		}
	})
}

// sum adds up every stride-th element, in four chains that do not wait for each other.
func sum(x []float32, stride int) float64 {
	var a, b, c, d float64
	i := 0
	for ; i+3*stride < len(x); i += 4 * stride {
		a, b, c, d = a+float64(x[i]), b+float64(x[i+stride]), c+float64(x[i+2*stride]), d+float64(x[i+3*stride])
	}
	for ; i < len(x); i += stride {
		a += float64(x[i])
	}
	return (a + b) + (c + d)
}

// argMax finds the first largest among every stride-th element, or the first NaN.
func argMax(x []float32, stride int) (best int) {
	largest := x[0]
	for n, i := 1, stride; i < len(x) && !math.IsNaN(float64(largest)); n, i = n+1, i+stride {
		if !(x[i] <= largest) {
			best, largest = n, x[i]
		}
	}
	return best
}

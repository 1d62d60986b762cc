package reference

import (
	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/internal/host"
)

func matMul(m *host.Values, op device.MatMul) {
	out, a, b := m.Floats(op.Out), m.Floats(op.A), m.Floats(op.B)
	aRow, aCol, bRow, bCol := op.K, 1, op.N, 1
	if op.TransA {
		aRow, aCol = 1, op.M
	}
	if op.TransB {
		bRow, bCol = 1, op.K
	}
	for i := range op.M {
		for j := range op.N {
			sum := 0.0
			for k := range op.K {
				sum += float64(a[i*aRow+k*aCol]) * float64(b[k*bRow+j*bCol])
			}
			out[i*op.N+j] = float32(sum)
		}
	}
}

func biasAdd(m *host.Values, op device.BiasAdd) {
	out, x, bias := m.Floats(op.Out), m.Floats(op.X), m.Floats(op.Bias)
	for i := range op.Rows * op.Cols {
		out[i] = x[i] + bias[i%op.Cols]
	}
}

func conv(m *host.Values, op device.Conv) {
	x, filter := m.Floats(op.X), m.Floats(op.Filter)
	convolve(m.Floats(op.Out), op.ConvShape, func(sums []float64, in, weight, result int) {
		sums[result] += float64(x[in]) * float64(filter[weight])
	})
}

func convInputGrad(m *host.Values, op device.ConvInputGrad) {
	grad, filter := m.Floats(op.Grad), m.Floats(op.Filter)
	convolve(m.Floats(op.Out), op.ConvShape, func(sums []float64, in, weight, result int) {
		sums[in] += float64(grad[result]) * float64(filter[weight])
	})
}

func convFilterGrad(m *host.Values, op device.ConvFilterGrad) {
	x, grad := m.Floats(op.X), m.Floats(op.Grad)
	convolve(m.Floats(op.Out), op.ConvShape, func(sums []float64, in, weight, result int) {
		sums[weight] += float64(x[in]) * float64(grad[result])
	})
}

// convolve calls add with the indices of every input, weight and result that meet in a convolution,
// and stores the sums in out.
func convolve(out []float32, s device.ConvShape, add func(sums []float64, in, weight, result int)) {
	sums := make([]float64, len(out))
	top, left := s.Padding()
	eachPixel(s.Result(), func(n, y, x, result int) {
		for tap := range s.KernelH * s.KernelW {
			row, col := y+tap/s.KernelW-top, x+tap%s.KernelW-left
			if !inside(s.In, row, col) {
				continue
			}
			in := pixel(s.In, n, row, col)
			for c := range s.In.Channels {
				for f := range s.Filters {
					add(sums, in+c, (tap*s.In.Channels+c)*s.Filters+f, result+f)
				}
			}
		}
	})
	for i, sum := range sums {
		out[i] = float32(sum)
	}
}

func maxPool(m *host.Values, op device.MaxPool) {
	out, x := m.Floats(op.Out), m.Floats(op.X)
	eachWinner(x, op.PoolShape, func(in, result int) { out[result] = x[in] })
}

func maxPoolGrad(m *host.Values, op device.MaxPoolGrad) {
	out, grad := m.Floats(op.Out), m.Floats(op.Grad)
	clear(out)
	eachWinner(m.Floats(op.X), op.PoolShape, func(in, result int) { out[in] = grad[result] })
}

// eachWinner calls visit with the index of each window's first largest element, and of its result.
func eachWinner(in []float32, s device.PoolShape, visit func(in, result int)) {
	eachPixel(s.Result(), func(n, y, x, result int) {
		for c := range s.In.Channels {
			best := pixel(s.In, n, y*s.Size, x*s.Size) + c
			for k := range s.Size * s.Size {
				if i := pixel(s.In, n, y*s.Size+k/s.Size, x*s.Size+k%s.Size) + c; in[i] > in[best] {
					best = i
				}
			}
			visit(best, result+c)
		}
	})
}

// eachPixel calls visit with each pixel's image, row and column, and the index of its first channel.
func eachPixel(s device.Images, visit func(n, y, x, index int)) {
	for n := range s.Batch {
		for y := range s.Height {
			for x := range s.Width {
				visit(n, y, x, pixel(s, n, y, x))
			}
		}
	}
}

func pixel(s device.Images, n, y, x int) int { return ((n*s.Height+y)*s.Width + x) * s.Channels }

func inside(s device.Images, y, x int) bool { return y >= 0 && y < s.Height && x >= 0 && x < s.Width }

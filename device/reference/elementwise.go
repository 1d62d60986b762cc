package reference

import (
	"math"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/internal/host"
	"github.com/kiln/kiln/device/random"
)

var unaryFns = [...]func(x float64) float64{
	device.Identity: func(x float64) float64 { return x },
	device.ReLU:     func(x float64) float64 { return max(x, 0) },
	device.Sigmoid:  sigmoid,
	device.Tanh:     math.Tanh,
	device.Exp:      math.Exp,
	device.Log:      math.Log,
	device.Sqrt:     math.Sqrt,
}

var binaryFns = [...]func(a, b float64) float64{
	device.Add:         func(a, b float64) float64 { return a + b },
	device.Sub:         func(a, b float64) float64 { return a - b },
	device.Mul:         func(a, b float64) float64 { return a * b },
	device.Div:         func(a, b float64) float64 { return a / b },
	device.Max:         math.Max,
	device.Equal:       func(a, b float64) float64 { return when(a == b, 1) },
	device.Greater:     func(a, b float64) float64 { return when(a > b, 1) },
	device.ReLUGrad:    func(a, b float64) float64 { return when(b > 0, a) },
	device.SigmoidGrad: func(a, b float64) float64 { return a * b * (1 - b) },
	device.TanhGrad:    func(a, b float64) float64 { return a * (1 - b*b) },
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

// when is x if the condition holds, and else 0.
func when(condition bool, x float64) float64 {
	if condition {
		return x
	}
	return 0
}

func unary(m *host.Values, op device.Unary) {
	out, x := m.Floats(op.Out), m.Floats(op.X)
	for i := range op.Len {
		out[i] = float32(unaryFns[op.Fn](float64(x[i])))
	}
}

func binary(m *host.Values, op device.Binary) {
	out, a, b := m.Floats(op.Out), m.Floats(op.A), m.Floats(op.B)
	for i := range op.Len {
		out[i] = float32(binaryFns[op.Fn](float64(a[i]), float64(b[i])))
	}
}

func affine(m *host.Values, op device.Affine) {
	out, x := m.Floats(op.Out), m.Floats(op.X)
	for i := range op.Len {
		out[i] = float32(float64(x[i])*float64(op.Scale) + float64(op.Shift))
	}
}

func dropout(m *host.Values, op device.Dropout) {
	out, x := m.Floats(op.Out), m.Floats(op.X)
	key := random.Draw(op.Seed, *m.Counter(op.Step))
	for i := range op.Len {
		kept := key.Bits(uint32(i)) >= random.Threshold(op.Rate)
		out[i] = float32(when(kept, float64(x[i])/(1-float64(op.Rate))))
	}
}

func broadcast(m *host.Values, op device.Broadcast) {
	out, x := m.Floats(op.Out), m.Floats(op.X)
	for o := range op.Outer {
		for c := range op.Count {
			for i := range op.Inner {
				out[(o*op.Count+c)*op.Inner+i] = x[o*op.Inner+i]
			}
		}
	}
}

func reduce(m *host.Values, op device.Reduce) {
	out, x := m.Floats(op.Out), m.Floats(op.X)
	for o := range op.Outer {
		for i := range op.Inner {
			at := func(c int) float64 { return float64(x[(o*op.Count+c)*op.Inner+i]) }
			sum, best := 0.0, 0
			for c := range op.Count {
				sum += at(c)
				if at(c) > at(best) || math.IsNaN(at(c)) && !math.IsNaN(at(best)) {
					best = c
				}
			}
			results := [...]float64{device.Sum: sum, device.Largest: at(best), device.ArgMax: float64(best)}
			out[o*op.Inner+i] = float32(results[op.Fn])
		}
	}
}

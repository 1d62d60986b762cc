package simd

import (
	"math"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/random"
)

// The kernels of this file take their length from dst, which may be one of their inputs.

var unary = [...]func(dst, x []float32){
	device.Identity: func(dst, x []float32) { copy(dst, x) },
	device.ReLU:     func(dst, x []float32) { each(dst, x, x, func(x, _ float32) float32 { return max(x, 0) }) },
	device.Sigmoid:  inFloat64(func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }),
	device.Tanh:     inFloat64(math.Tanh),
	device.Exp:      inFloat64(math.Exp),
	device.Log:      inFloat64(math.Log),
	device.Sqrt:     inFloat64(math.Sqrt),
}

var binary = [...]func(dst, a, b []float32){
	device.Add:     func(dst, a, b []float32) { each(dst, a, b, func(a, b float32) float32 { return a + b }) },
	device.Sub:     func(dst, a, b []float32) { each(dst, a, b, func(a, b float32) float32 { return a - b }) },
	device.Mul:     func(dst, a, b []float32) { each(dst, a, b, func(a, b float32) float32 { return a * b }) },
	device.Div:     func(dst, a, b []float32) { each(dst, a, b, func(a, b float32) float32 { return a / b }) },
	device.Max:     func(dst, a, b []float32) { each(dst, a, b, func(a, b float32) float32 { return max(a, b) }) },
	device.Equal:   func(dst, a, b []float32) { each(dst, a, b, func(a, b float32) float32 { return when(a == b, 1) }) },
	device.Greater: func(dst, a, b []float32) { each(dst, a, b, func(a, b float32) float32 { return when(a > b, 1) }) },
	device.ReLUGrad: func(dst, a, b []float32) {
		each(dst, a, b, func(a, b float32) float32 { return when(b > 0, a) })
	},
	device.SigmoidGrad: func(dst, a, b []float32) {
		each(dst, a, b, func(a, b float32) float32 { return a * b * (1 - b) })
	},
	device.TanhGrad: func(dst, a, b []float32) {
		each(dst, a, b, func(a, b float32) float32 { return a * (1 - b*b) })
	},
}

// softplus is log(1 + eˣ).
var softplus = inFloat64(func(x float64) float64 { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) })

// each is small enough for the compiler to inline, and f with it.
func each(dst, a, b []float32, f func(a, b float32) float32) {
	for i := range dst {
		dst[i] = f(a[i], b[i])
	}
}

func inFloat64(f func(float64) float64) func(dst, x []float32) {
	return func(dst, x []float32) {
		for i := range dst {
			dst[i] = float32(f(float64(x[i])))
		}
	}
}

// when is x if the condition holds, and else 0. Masking the bits spares a branch that cannot be predicted.
func when(condition bool, x float32) float32 {
	var mask uint32
	if condition {
		mask = math.MaxUint32
	}
	return math.Float32frombits(math.Float32bits(x) & mask)
}

func affine[T float32 | byte](dst []float32, x []T, scale, shift float32) {
	for i, v := range x[:len(dst)] {
		dst[i] = float32(v)*scale + shift
	}
}

// finite reports whether no value is NaN or infinite.
func finite(x []float32) bool {
	var carries uint32 // only those have every bit of the exponent set, so that one more reaches the sign
	for _, v := range x {
		carries |= math.Float32bits(v)&0x7f800000 + 0x00800000
	}
	return carries>>31 == 0
}

func addScaled(dst, x []float32, scale float32) {
	for i, v := range x[:len(dst)] {
		dst[i] += v * scale
	}
}

// Drop describes a stretch of a [device.Dropout].
type Drop struct {
	Key       uint64 // a random.Key
	First     uint32 // the number of the stretch's first element
	Threshold uint32
	Scale     float32
}

func dropout(dst, x []float32, d Drop) {
	for i := range dst {
		dst[i] = when(random.Key(d.Key).Bits(d.First+uint32(i)) >= d.Threshold, x[i]*d.Scale)
	}
}

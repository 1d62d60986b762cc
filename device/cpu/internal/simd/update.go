package simd

import (
	"math"

	"github.com/kiln/kiln/device"
)

// State is a stretch of weights, with what a [device.Update] needs for each. The gradient sets the length.
type State struct {
	Weights, First, Second []float32
	Rate, Decay            []float32 // those of weight i are at i & Mask
	Mask                   int       // −1, or 0 where all are the same, and are then repeated SameLen times
}

// SameLen is the most weights that a kernel takes at once.
const SameLen = 64

// Step holds what all the weights share in one step.
type Step struct {
	Factor       float32 // times Rate is the length of the step
	Beta1, Beta2 float32
	Decays       bool // false promises that every Decay is 0

	// Only Adam uses the rest.
	Gain1, Gain2 float32 // 1 − β
	Epsilon      float32
	Coupled      float32 // times Decay·w is added to the gradient
	Decoupled    float32 // times Rate·Decay·w is taken from the weight
}

func sgd(s State, grad []float32, step Step) {
	for i, g := range grad {
		s.Weights[i] -= step.Factor * s.Rate[i&s.Mask] * (g + s.Decay[i&s.Mask]*s.Weights[i])
	}
}

func momentum(s State, grad []float32, step Step) {
	for i, g := range grad {
		s.First[i] = flush(step.Beta1*s.First[i] + (g + s.Decay[i&s.Mask]*s.Weights[i]))
		s.Weights[i] -= step.Factor * s.Rate[i&s.Mask] * s.First[i]
	}
}

func adam(s State, grad []float32, step Step) {
	for i, g := range grad {
		decay := s.Decay[i&s.Mask] * s.Weights[i]
		g += step.Coupled * decay
		m := flush(step.Beta1*s.First[i] + step.Gain1*g)
		v := flush(step.Beta2*s.Second[i] + step.Gain2*g*g)
		s.First[i], s.Second[i] = m, v
		s.Weights[i] -= s.Rate[i&s.Mask] * (step.Factor*m/(float32(math.Sqrt(float64(v)))+step.Epsilon) + step.Decoupled*decay)
	}
}

func flush(x float32) float32 {
	return when(math.Float32bits(x)<<1 >= math.Float32bits(device.TinyState)<<1, x)
}

package reference

import (
	"math"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/internal/host"
)

func update(m *host.Values, op device.Update) {
	weights, grad := m.Floats(op.Weights), m.Floats(op.Grad)
	first, second := m.Floats(op.First), m.Floats(op.Second)
	rates, decays, step := m.Floats(op.Rate), m.Floats(op.Decay), *m.Counter(op.Step)
	factor := op.Schedule.Factor(step)
	c1, c2 := op.Corrections(step)
	for i := range op.Len {
		model := i / op.Cols % op.Models
		rate, decay := float64(rates[model])*factor, float64(decays[model])
		w, g := float64(weights[i]), float64(grad[i])
		if op.Rule == device.AdamW {
			w -= rate * decay * w
		} else {
			g += decay * w
		}
		switch op.Rule {
		case device.SGD:
			w -= rate * g
		case device.Momentum:
			w -= rate * keep(&first[i], op.Beta1*float64(first[i])+g)
		case device.Adam, device.AdamW:
			mean := keep(&first[i], op.Beta1*float64(first[i])+(1-op.Beta1)*g)
			square := keep(&second[i], op.Beta2*float64(second[i])+(1-op.Beta2)*g*g)
			w -= rate * mean / c1 / (math.Sqrt(square/c2) + op.Epsilon)
		}
		weights[i] = float32(w)
	}
}

// keep stores a new value of the optimizer's state, and returns it.
func keep(state *float32, v float64) float64 {
	if math.Abs(v) < device.TinyState {
		v = 0
	}
	*state = float32(v)
	return v
}

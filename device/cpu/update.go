package cpu

import (
	"math"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/cpu/internal/simd"
)

// optimizer holds what the updates of a step share.
type optimizer struct {
	device.Optimizer
	kernel  func(simd.State, []float32, simd.Step)
	counter *int64
	step    simd.Step

	// The kernel takes a rate and a decay for each weight. These repeat those of each model across its
	// columns, or those of a lone model for a convenient length.
	modelRates, modelDecays []float32
	rates, decays           []float32
}

func (c *compiler) optimizer(op device.Update) *optimizer {
	period := op.Models * op.Cols
	if op.Models == 1 {
		period = 512
	}
	return &optimizer{
		Optimizer: op.Optimizer, kernel: c.Update[op.Rule], counter: c.values.Counter(op.Step),
		modelRates: c.values.Floats(op.Rate)[:op.Models], modelDecays: c.values.Floats(op.Decay)[:op.Models],
		rates: floats(period), decays: floats(period),
	}
}

// prepare must run before a step's updates.
func (o *optimizer) prepare() {
	spread(o.rates, o.modelRates)
	spread(o.decays, o.modelDecays)
	factor := o.Schedule.Factor(*o.counter)
	step := simd.Step{Factor: float32(factor), Beta1: float32(o.Beta1)}
	if o.Rule == device.Adam || o.Rule == device.AdamW {
		first, second := o.Corrections(*o.counter)
		root := math.Sqrt(second)
		step.Factor, step.Epsilon = float32(factor*root/first), float32(o.Epsilon*root)
		step.Beta2, step.Gain1, step.Gain2 = float32(o.Beta2), float32(1-o.Beta1), float32(1-o.Beta2)
		if o.Rule == device.Adam {
			step.Coupled = 1
		} else {
			step.Decoupled = float32(factor)
		}
	}
	if step != o.step { // writing would take it from the other cores' caches
		o.step = step
	}
}

// spread gives each value an equal share of dst, unless it has it already.
func spread(dst, values []float32) {
	share := len(dst) / len(values)
	for i, v := range values {
		if dst[i*share] != v {
			fill(dst[i*share:][:share], v)
		}
	}
}

func fill(dst []float32, v float32) {
	for i := range dst {
		dst[i] = v
	}
}

// parameter is an array of weights with the optimizer's state for them.
type parameter struct {
	optimizer              *optimizer
	weights, first, second []float32
}

func (c *compiler) parameter(op device.Update, o *optimizer) *parameter {
	return &parameter{o, c.values.Floats(op.Weights), c.values.Floats(op.First), c.values.Floats(op.Second)}
}

// apply updates the weights from an index on, given their gradient.
func (p *parameter) apply(at int, grad []float32) {
	o := p.optimizer
	for len(grad) > 0 {
		phase := 0
		if len(o.modelRates) > 1 {
			phase = at % len(o.rates)
		}
		n := min(len(grad), len(o.rates)-phase)
		state := simd.State{Weights: p.weights[at:], Rate: o.rates[phase:], Decay: o.decays[phase:]}
		if p.first != nil {
			state.First = p.first[at:]
		}
		if p.second != nil {
			state.Second = p.second[at:]
		}
		o.kernel(state, grad[:n], o.step)
		at, grad = at+n, grad[n:]
	}
}

func (c *compiler) update(op device.Update) {
	o := c.optimizer(op)
	p, grad := c.parameter(op, o), c.values.Floats(op.Grad)
	c.add(serial("schedule", o.prepare))
	c.elements(op.Rule.String(), op.Len, func(from, to int) { p.apply(from, grad[from:to]) })
}

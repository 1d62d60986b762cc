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

	// Each model has its rate and decay. The kernel wants them repeated, across the model's columns.
	modelRates, modelDecays []float32
	allDecays               []float32 // those of other groups too
	rates, decays           []float32

	// A plain step only adds the gradient times columnSteps, which a product can do for itself.
	plain       bool
	columnSteps []float32
}

// optimizer makes one whose plain steps serve matrices of up to a number of columns.
func (c *compiler) optimizer(op device.Update, columns int) *optimizer {
	return c.optimizerOf(op, 0, op.Models, columns)
}

// optimizerOf makes one for the models from one up to another, whose weights are held apart.
func (c *compiler) optimizerOf(op device.Update, from, to, columns int) *optimizer {
	period, decays := (to-from)*op.Cols, c.values.Floats(op.Decay)[:op.Models]
	if to-from == 1 {
		period = simd.SameLen
	}
	return &optimizer{
		Optimizer: op.Optimizer, kernel: c.Update[op.Rule], counter: c.values.Counter(op.Step),
		modelRates: c.values.Floats(op.Rate)[from:to], modelDecays: decays[from:to], allDecays: decays,
		rates: floats(period), decays: floats(period), columnSteps: floats(columns),
	}
}

// prepare must run before a step's updates. It writes only what has changed, since writing takes memory
// from the other cores' caches.
func (o *optimizer) prepare() {
	factor := o.Schedule.Factor(*o.counter)
	step := simd.Step{Factor: float32(factor), Beta1: float32(o.Beta1), Decays: !allZero(o.allDecays)}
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
	if step != o.step {
		o.step = step
	}
	spread(o.rates, o.modelRates, 1)
	spread(o.decays, o.modelDecays, 1)
	plain := o.Rule == device.SGD && len(o.columnSteps) > 0 && !step.Decays
	if plain != o.plain {
		o.plain = plain
	}
	if plain {
		spread(o.columnSteps, o.modelRates, -step.Factor)
	}
}

// spread gives each value, scaled, an equal share of dst.
func spread(dst, values []float32, scale float32) {
	share := len(dst) / len(values)
	for i, v := range values {
		if dst[i*share] != v*scale {
			fill(dst[i*share:][:share], v*scale)
		}
	}
}

// cost is that of updating a number of weights.
func (o *optimizer) cost(n int) int { return traffic(n) * (1 + o.Rule.States()) }

// parameter is an array of weights with the optimizer's state for them.
type parameter struct {
	optimizer *optimizer
	arrays    [][]float32 // the weights, and then the states that the rule keeps
}

func (c *compiler) parameter(op device.Update, o *optimizer) *parameter {
	arrays := [][]float32{c.values.Floats(op.Weights), c.values.Floats(op.First), c.values.Floats(op.Second)}
	return &parameter{o, arrays[:1+op.Rule.States()]}
}

func (p *parameter) weights() []float32 { return p.arrays[0] }

// from returns the part of a matrix of weights from the start of a row on.
func (p *parameter) from(at int) *parameter {
	rest := &parameter{optimizer: p.optimizer}
	for _, array := range p.arrays {
		rest.arrays = append(rest.arrays, array[at:])
	}
	return rest
}

// apply updates the weights from an index on, given their gradient.
func (p *parameter) apply(at int, grad []float32) {
	o := p.optimizer
	for len(grad) > 0 {
		n, state := len(grad), simd.State{Weights: p.arrays[0][at:], Rate: o.rates, Decay: o.decays}
		if len(o.modelRates) > 1 {
			col := at % len(o.rates)
			n, state.Rate, state.Decay, state.Mask = min(n, len(o.rates)-col), o.rates[col:], o.decays[col:], -1
		}
		if len(p.arrays) > 1 {
			state.First = p.arrays[1][at:]
		}
		if len(p.arrays) > 2 {
			state.Second = p.arrays[2][at:]
		}
		o.kernel(state, grad[:n], o.step)
		at, grad = at+n, grad[n:]
	}
}

// applyBlock is apply for a block of a matrix of weights with a number of columns.
func (p *parameter) applyBlock(grad block, cols int) {
	if grad.cols == cols && grad.Stride == cols {
		p.apply(grad.row*cols, grad.Data[:grad.rows*cols])
		return
	}
	for i := range grad.rows {
		p.apply((grad.row+i)*cols+grad.col, grad.Row(i, grad.cols))
	}
}

func (c *compiler) update(op device.Update) {
	o := c.optimizer(op, 0)
	p, grad := c.parameter(op, o), c.values.Floats(op.Grad)
	c.add(serial("schedule", o.prepare))
	c.elements(op.Rule.String(), op.Len, func(from, to int) { p.apply(from, grad[from:to]) })
}

package cpu

import (
	"slices"

	"github.com/kiln/kiln/device/chain"
)

// train adds the stages of a whole training step. No weight's gradient is ever stored: the optimizer
// takes each piece as it is made.
func (c *compiler) train(net *chain.Net) {
	t := net.Training
	o, labels := c.optimizer(net.Layers[0].UpdateWeights), c.labels(t.Labels)
	losses := floats(net.Batch * t.Objective.Models)
	scorer := func(s *stage) *scorer {
		sc := c.scorer(s, t.Objective, labels.batch)
		sc.losses, sc.grad = losses, t.Scale
		return sc
	}

	c.add(serial("schedule", o.prepare))
	if c.narrow(net) {
		c.trainNarrow(net, o, labels, scorer)
	} else {
		layers := c.forward(net, labels)
		last, s := layers[len(layers)-1], stage{name: "loss"}
		sc := scorer(&s)
		c.add(c.over(s, len(losses), cacheLine, func(from, to int, s scratch) {
			sc.score(last.grad.Data, last.out.Data, from, to, s)
		}))
		c.backward(layers, net.Batch, o)
	}
	tally, step := c.tally(t.Tally, losses), c.values.Counter(t.Step)
	c.add(serial("tally", func() {
		tally()
		*step++
	}))
}

func (c *compiler) backward(layers []*layer, batch int, o *optimizer) {
	for i, l := range slices.Backward(layers) {
		var below *layer
		if i > 0 {
			below = layers[i-1]
		}
		weights, bias := c.parameter(l.UpdateWeights, o), c.parameter(l.UpdateBias, o)
		if l.Conv != nil {
			c.convBackward(l, below, weights, bias)
		} else {
			c.denseBackward(l, below, batch, weights, bias)
		}
	}
}

func (c *compiler) denseBackward(l, below *layer, batch int, weights, bias *parameter) {
	if below != nil {
		c.add(c.multiply(product{
			name: "dense-input-grad", m: batch, n: l.Inputs, k: l.Outputs,
			a: l.grad, b: matrix(weights.weights, l.Outputs), transB: true,
			out: below.grad, finish: below.deactivate,
		}))
	}
	update := c.multiply(product{
		name: "dense-update", m: l.Inputs, n: l.Outputs, k: batch,
		a: l.in, transA: true, density: l.density, b: l.grad,
		finish: func(b block) {
			if b.cols == l.Outputs {
				weights.apply(b.row*b.cols, b.Data[:b.rows*b.cols])
				return
			}
			for i := range b.rows {
				weights.apply((b.row+i)*l.Outputs+b.col, b.Row(i, b.cols))
			}
		},
	})
	c.add(beside(update, c.total("bias", partials{l.grad, batch}, 0, l.Outputs, bias.apply)))
}

func (c *compiler) convBackward(l, below *layer, weights, bias *parameter) {
	v, g := l.conv, convGrad{x: l.in, filter: weights.weights, grad: l.grad.Data, choices: l.choices}
	if below != nil {
		c.inputGrad(v, g, below.grad, below.deactivate)
	}
	if v.pool > 2 {
		g.grad, v.pool = c.unpool(v.pooling(), g.grad, g.choices), 1
	}
	s, sums := c.filterGrad(v, g)
	n := len(weights.weights)
	c.add(s, beside(c.total("conv-update", sums, 0, n, weights.apply), c.total("bias", sums, n, l.Outputs, bias.apply)))
}

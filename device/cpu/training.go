package cpu

import (
	"slices"

	"github.com/kiln/kiln/device/chain"
)

// trainer holds what the stages of a training step share.
type trainer struct {
	*compiler
	*chain.Training
	optimizer *optimizer
	labels    *labels
	losses    []float32

	// updates wait until the gradient has gone all the way down, and then run as one stage.
	updates []stage
}

// train adds the stages of a whole training step. No dense layer's gradient is ever stored: the
// optimizer takes each block as it is made.
func (c *compiler) train(net *chain.Net) {
	widest := 0
	if narrow(net) {
		widest = narrowWidth
	}
	for _, l := range net.Layers {
		widest = max(widest, l.Outputs)
	}
	t := &trainer{
		compiler: c, Training: net.Training, optimizer: c.optimizer(net.Layers[0].UpdateWeights, widest),
		labels: c.labels(net.Training.Labels), losses: floats(net.Batch * net.Training.Objective.Models),
	}
	if narrow(net) {
		t.trainNarrow(net)
	} else {
		t.backward(c.forward(net, t.labels))
	}

	// Once the optimizer is prepared, nothing more in this step reads the counter.
	tally, step := c.tally(t.Tally, 0, t.losses), c.values.Counter(t.Step)
	c.add(serial("tally", func() {
		tally()
		t.optimizer.prepare()
		*step++
	}))
	for _, s := range t.updates {
		s.axis = byWeights
		c.add(s)
	}
}

func (t *trainer) scorer(s *stage) *scorer {
	sc := t.compiler.scorer(s, t.Objective, t.labels.batch)
	sc.losses, sc.grad = t.losses, t.Scale
	return sc
}

func (t *trainer) backward(layers []*layer) {
	last, models, s := layers[len(layers)-1], t.Objective.Models, stage{name: "loss", axis: byRows}
	sc := t.scorer(&s)
	t.add(s.over(t.Objective.Rows, 1, func(from, to int, s scratch) {
		sc.score(last.grad.Data, last.out.Data, from*models, to*models, s)
	}))
	for i, l := range slices.Backward(layers) {
		var below *layer
		if i > 0 {
			below = layers[i-1]
		}
		weights, bias := t.parameter(l.UpdateWeights, t.optimizer), t.parameter(l.UpdateBias, t.optimizer)
		if l.Conv != nil {
			t.convBackward(l, below, weights, bias)
		} else {
			t.denseBackward(l, below, weights, bias)
		}
	}
}

func (t *trainer) denseBackward(l, below *layer, weights, bias *parameter) {
	batch := t.Objective.Rows
	if below != nil {
		t.add(t.multiply(product{
			name: "dense-input-grad", m: batch, n: l.Inputs, k: l.Outputs, batched: true,
			a: l.grad, b: matrix(weights.weights(), l.Outputs), transB: true,
			out: below.grad, finish: below.deactivate,
		}))
	}
	p := product{
		name: "dense-update", m: l.Inputs, n: l.Outputs, k: batch,
		a: l.in, transA: true, sparse: l.density < sparseUpdate && batch >= 8, b: l.grad, descend: weights,
	}
	var update stage
	if l.slicing != nil {
		update = t.slicedUpdate(l.slicing, p)
	} else {
		update = t.multiply(p)
	}
	t.updates = append(t.updates,
		t.fetching(update, l.grad.Data), t.total("bias-update", partials{l.grad, batch}, 0, l.Outputs, bias.apply))
}

func (t *trainer) convBackward(l, below *layer, weights, bias *parameter) {
	v, g := l.conv, convGrad{x: l.in, filter: weights.weights(), grad: l.grad.Data, choices: l.choices}
	if below != nil {
		t.inputGrad(v, g, below.grad, below.deactivate)
	}
	sums := t.filterGrad(v, g)
	n := len(weights.weights())
	t.updates = append(t.updates, t.total("conv-update", sums, 0, n, weights.apply), t.total("bias-update", sums, n, l.Outputs, bias.apply))
}

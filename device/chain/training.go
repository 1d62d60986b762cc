package chain

import (
	"slices"

	"github.com/kiln/kiln/device"
)

// training matches from the last layer's output to the end of the step.
func (m *matcher) training() bool {
	grad := m.head()
	for i := range slices.Backward(m.net.Layers) {
		for _, undo := range slices.Backward(m.undo[i]) {
			grad = undo(grad)
		}
		if grad == device.None || !m.updates(&m.net.Layers[i], grad) {
			return false
		}
		if i > 0 {
			grad = m.inputGradient(m.net.Layers[i], grad)
		}
	}
	_, advances := take(m, func(op device.Advance) bool { return op.Step == m.net.Training.Step })
	return advances && len(m.left) == 0 && m.sealed() && m.uniform()
}

// head matches the labels, the loss and its tally, and returns the gradient of the logits or None.
func (m *matcher) head() device.Value {
	last, order := m.net.Layers[len(m.net.Layers)-1], m.net.Gather.Order
	if last.Conv != nil || len(m.undo[len(m.undo)-1]) > 0 {
		return device.None
	}
	grad, ok := take(m, func(op device.CrossEntropyGrad) bool {
		return op.Logits == last.Out && op.Rows == m.net.Batch && (op.Models == 1 || len(m.net.Layers) == 1)
	})
	if !ok {
		return device.None
	}
	labels, ok := take(m, func(op device.Gather) bool {
		return op == device.Gather{Out: grad.Labels, Data: op.Data, Order: order, Width: 1, Scale: 1} &&
			m.plan.At(op.Data).Type == device.Float32
	})
	loss := expect(m, func(out device.Value) device.CrossEntropy {
		return device.CrossEntropy{Out: out, Objective: grad.Objective}
	})
	tally, tallied := take(m, func(op device.Tally) bool {
		return op == device.Tally{Totals: op.Totals, Loss: loss, Step: order.Step, Rows: grad.Rows, Models: grad.Models}
	})
	scale := m.plan.At(grad.Grad).Constant
	if !ok || !tallied || scale == nil || slices.Min(scale) != slices.Max(scale) {
		return device.None
	}
	m.net.Training = &Training{Labels: labels, Objective: grad.Objective, Scale: scale[0], Tally: tally, Step: order.Step}
	return grad.Out
}

// updates matches the gradients of a layer's weights and bias, and the updates that consume them.
func (m *matcher) updates(l *Layer, grad device.Value) bool {
	weightsGrad := expect(m, func(out device.Value) device.MatMul {
		return device.MatMul{Out: out, A: l.In, B: grad, M: l.Inputs, N: l.Outputs, K: m.net.Batch, TransA: true}
	})
	if l.Conv != nil {
		weightsGrad = expect(m, func(out device.Value) device.ConvFilterGrad {
			return device.ConvFilterGrad{Out: out, X: l.In, Grad: grad, ConvShape: *l.Conv}
		})
	}
	biasGrad := grad // one row needs no sum
	if rows := m.plan.At(grad).Len / l.Outputs; rows > 1 {
		biasGrad = expect(m, func(out device.Value) device.Reduce {
			return device.Reduce{Out: out, X: grad, Axis: device.Axis{Outer: 1, Count: rows, Inner: l.Outputs}, Fn: device.Sum}
		})
	}
	var weights, bias bool
	l.UpdateWeights, weights = take(m, func(op device.Update) bool { return op.Weights == l.Weights && op.Grad == weightsGrad })
	l.UpdateBias, bias = take(m, func(op device.Update) bool { return op.Weights == l.Bias && op.Grad == biasGrad })
	return weights && bias
}

func (m *matcher) inputGradient(l Layer, grad device.Value) device.Value {
	if l.Conv != nil {
		return expect(m, func(out device.Value) device.ConvInputGrad {
			return device.ConvInputGrad{Out: out, Grad: grad, Filter: l.Weights, ConvShape: *l.Conv}
		})
	}
	return expect(m, func(out device.Value) device.MatMul {
		return device.MatMul{Out: out, A: grad, B: l.Weights, M: m.net.Batch, N: l.Inputs, K: l.Outputs, TransB: true}
	})
}

// sealed reports whether the host sees nothing of a step but its state, which changes only at its end.
func (m *matcher) sealed() bool {
	changesState := func(op device.Op) bool { return is[device.Update](op) || is[device.Advance](op) }
	exposed := func(op device.Op) bool {
		return !changesState(op) && !is[device.Tally](op) && !m.plan.At(output(op)).Scratch()
	}
	return !slices.ContainsFunc(m.taken, exposed) && endsWith(m.plan.Ops, changesState) && m.advancesLast()
}

// uniform reports whether the whole net shares one counter and one optimizer, and no two layers a weight.
func (m *matcher) uniform() bool {
	t, first, seen := m.net.Training, m.net.Layers[0].UpdateWeights, map[device.Value]bool{}
	for _, l := range m.net.Layers {
		if l.Dropout != nil && l.Dropout.Step != t.Step {
			return false
		}
		for _, u := range []device.Update{l.UpdateWeights, l.UpdateBias} {
			if u.Step != t.Step || u.Optimizer != first.Optimizer || u.Rate != first.Rate || u.Decay != first.Decay ||
				u.Models != t.Objective.Models || seen[u.Weights] {
				return false
			}
			seen[u.Weights] = true
		}
	}
	return m.net.Warp == nil || m.net.Warp.Step == t.Step
}

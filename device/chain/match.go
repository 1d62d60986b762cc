package chain

import (
	"slices"

	"github.com/kiln/kiln/device"
)

// Match returns the net that a plan is, or nil if it is none or forbids fusion.
func Match(plan *device.Plan) *Net {
	if !plan.Fuse {
		return nil
	}
	m := &matcher{plan: plan, left: slices.Clone(plan.Ops), readers: map[device.Value]int{}}
	for _, op := range plan.Ops {
		_, reads := op.Operands()
		for _, v := range reads {
			m.readers[v]++
		}
		m.trains = m.trains || is[device.Update](op)
	}
	if !m.forward() {
		return nil
	}
	if m.trains && m.training() || !m.trains && m.rest() {
		return &m.net
	}
	return nil
}

// matcher takes a plan's operations away as it accounts for them.
type matcher struct {
	plan    *device.Plan
	left    []device.Op
	taken   []device.Op
	readers map[device.Value]int
	trains  bool

	net Net
	// undo holds, for each layer, the matchers of its stages' gradients in the order of the stages.
	undo [][]func(grad device.Value) device.Value
}

func is[T device.Op](op device.Op) bool {
	_, ok := op.(T)
	return ok
}

// find returns the first operation of type T that is left and that accept takes.
func find[T device.Op](m *matcher, accept func(T) bool) (found T, ok bool) {
	for _, op := range m.left {
		if typed, ok := op.(T); ok && accept(typed) {
			return typed, true
		}
	}
	return found, false
}

// take is find, and accounts for the operation.
func take[T device.Op](m *matcher, accept func(T) bool) (T, bool) {
	op, ok := find(m, accept)
	if ok {
		i := slices.Index(m.left, device.Op(op))
		m.left, m.taken = slices.Delete(m.left, i, i+1), append(m.taken, op)
	}
	return op, ok
}

// expect takes the operation that want describes, given its output, and returns that output or None.
func expect[T device.Op](m *matcher, want func(out device.Value) T) device.Value {
	op, _ := take(m, func(op T) bool { return device.Op(op) == device.Op(want(output(op))) })
	return output(op)
}

func output(op device.Op) device.Value {
	writes, _ := op.Operands()
	return writes[0]
}

// private reports whether a stage may be fused with the one that reads v. In training, the gradients
// read v as well; training checks in the end that nothing else does.
func (m *matcher) private(v device.Value) bool {
	return m.plan.At(v).Scratch() && (m.trains || m.readers[v] == 1)
}

func (m *matcher) bound(v device.Value) bool { return m.plan.At(v).Buffer != nil }

// forward matches from the batch to the last layer's output.
func (m *matcher) forward() bool {
	first := slices.IndexFunc(m.left, func(op device.Op) bool { return is[device.MatMul](op) || is[device.Conv](op) })
	if first < 0 {
		return false
	}
	_, reads := m.left[first].Operands()
	x, source := reads[0], reads[0]
	if warp, ok := take(m, func(op device.Warp) bool { return op.Out == source && m.private(source) }); ok {
		m.net.Warp, source = &warp, warp.X
	}
	if gather, ok := take(m, func(op device.Gather) bool { return op.Out == source && m.private(source) }); ok {
		m.net.Gather, m.net.Batch = &gather, gather.Batch
	} else if m.trains || m.net.Warp != nil || !m.bound(source) {
		return false
	}
	for m.layer(x) {
		x = m.net.Layers[len(m.net.Layers)-1].Out
		if !m.private(x) {
			break
		}
	}
	return len(m.net.Layers) > 0 && (m.net.Warp == nil || m.net.Warp.Batch == m.net.Batch)
}

// layer matches the layer that reads x.
func (m *matcher) layer(x device.Value) bool {
	l := Layer{In: x, Pool: 1}
	var product device.Op
	var batch int
	if op, ok := find(m, func(op device.MatMul) bool { return op.A == x && !op.TransA && !op.TransB }); ok {
		product, batch, l.Weights, l.Inputs, l.Outputs = op, op.M, op.B, op.K, op.N
	} else if op, ok := find(m, func(op device.Conv) bool { return op.X == x }); ok {
		product, batch, l.Weights, l.Inputs, l.Outputs = op, op.In.Batch, op.Filter, op.FilterLen()/op.Filters, op.Filters
		l.Conv = &op.ConvShape
	}
	if product == nil || m.net.Batch != 0 && batch != m.net.Batch || !m.bound(l.Weights) || !m.private(output(product)) {
		return false
	}
	bias, ok := take(m, func(op device.BiasAdd) bool {
		return op.X == output(product) && op.Cols == l.Outputs && m.bound(op.Bias)
	})
	if !ok {
		return false
	}
	take(m, func(op device.Op) bool { return op == product })
	m.net.Batch, l.Bias, l.Out = batch, bias.Bias, bias.Out

	m.undo = append(m.undo, nil)
	m.activation(&l)
	m.pool(&l)
	m.activation(&l)
	m.dropout(&l)
	m.net.Layers = append(m.net.Layers, l)
	return true
}

// stage ends a layer with one more operation, and notes how to match its gradient.
func (m *matcher) stage(l *Layer, out device.Value, gradient func(grad device.Value) device.Value) {
	last := &m.undo[len(m.undo)-1]
	l.Out, *last = out, append(*last, gradient)
}

var slopes = map[device.UnaryFn]device.BinaryFn{
	device.ReLU: device.ReLUGrad, device.Sigmoid: device.SigmoidGrad, device.Tanh: device.TanhGrad,
}

func (m *matcher) activation(l *Layer) {
	op, ok := take(m, func(op device.Unary) bool {
		return op.X == l.Out && m.private(op.X) && slopes[op.Fn] != 0 && l.Activation == device.Identity
	})
	if !ok {
		return
	}
	l.Activation = op.Fn
	m.stage(l, op.Out, func(grad device.Value) device.Value {
		return expect(m, func(out device.Value) device.Binary {
			return device.Binary{Out: out, A: grad, B: op.Out, Len: op.Len, Fn: slopes[op.Fn]}
		})
	})
}

func (m *matcher) pool(l *Layer) {
	op, ok := take(m, func(op device.MaxPool) bool {
		return op.X == l.Out && m.private(op.X) && l.Conv != nil && op.In == l.Conv.Result()
	})
	if !ok {
		return
	}
	l.Pool = op.Size
	m.stage(l, op.Out, func(grad device.Value) device.Value {
		return expect(m, func(out device.Value) device.MaxPoolGrad {
			return device.MaxPoolGrad{Out: out, X: op.X, Grad: grad, PoolShape: op.PoolShape}
		})
	})
}

func (m *matcher) dropout(l *Layer) {
	op, ok := take(m, func(op device.Dropout) bool { return op.X == l.Out && m.private(op.X) })
	if !ok {
		return
	}
	l.Dropout = &op
	m.stage(l, op.Out, func(grad device.Value) device.Value {
		return expect(m, func(out device.Value) device.Dropout {
			again := op
			again.Out, again.X = out, grad
			return again
		})
	})
}

// rest accepts whatever is left of a plan that does not train, if it can run after the layers.
func (m *matcher) rest() bool {
	for _, op := range m.left {
		for _, earlier := range m.taken {
			// An Advance ends a step, so the layers may read the counter that it writes.
			if _, reads := earlier.Operands(); !is[device.Advance](op) && slices.Contains(reads, output(op)) {
				return false
			}
		}
	}
	m.net.Rest = m.left
	return m.advancesLast()
}

func (m *matcher) advancesLast() bool { return endsWith(m.plan.Ops, is[device.Advance]) }

// endsWith reports whether the operations that a test accepts all come after the others.
func endsWith(ops []device.Op, test func(device.Op) bool) bool {
	first := slices.IndexFunc(ops, test)
	return first < 0 || !slices.ContainsFunc(ops[first:], func(op device.Op) bool { return !test(op) })
}

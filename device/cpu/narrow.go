package cpu

import (
	"slices"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/chain"
	"github.com/kiln/kiln/device/cpu/internal/simd"
)

// narrow reports whether a net is one dense layer with so few outputs that vectors across them would
// be partly empty, and enough inputs to fill them.
func narrow(net *chain.Net) bool {
	l := net.Layers[0]
	return len(net.Layers) == 1 && net.Warp == nil && net.Training.Objective.Models == 1 &&
		l.Outputs <= 24 && l.Inputs >= 64
}

// narrowWidth is the number of inputs whose gradient is found at once.
const narrowWidth = 1024

// narrowLayer trains with vectors that run along the inputs. Its weights, logits and gradients are all
// transposed, with a row for each output.
type narrowLayer struct {
	*trainer
	*slicing
	outputs       int
	cost          int // of one of its two products
	weights, bias *parameter

	turned []simd.Matrix // each slice's weights; plain steps change only these, until the Run ends
	logits simd.Matrix   // each slice's sums, one matrix to a row
	grad   simd.Matrix
}

func (t *trainer) trainNarrow(net *chain.Net) {
	first := net.Layers[0]
	l := &narrowLayer{
		trainer: t, slicing: newSlicing(net.Batch, first.Inputs, first.Outputs, nil).apart(), outputs: first.Outputs,
		cost:    t.arithmetic(net.Batch*first.Inputs*first.Outputs) + traffic(net.Batch*first.Inputs)/2,
		weights: t.parameter(first.UpdateWeights, t.optimizer), bias: t.parameter(first.UpdateBias, t.optimizer),
		grad: staggered(first.Outputs, net.Batch),
	}
	l.logits = staggered(len(l.slices), len(l.grad.Data))
	for i, part := range l.slices {
		l.turned = append(l.turned, staggered(l.outputs, part.inputs))
		t.prologue = append(t.prologue, func() { l.turn(i, 0, part.inputs) })
		t.epilogue = append(t.epilogue, func() {
			if t.optimizer.plain {
				t.Transpose(l.stored(i, 0), l.turned[i], l.outputs, part.inputs)
			}
		})
	}
	t.add(l.forward(t.source(*net.Gather)), l.loss())
	t.updates = append(t.updates, l.descend())
}

// stored is the weights of a slice from an input on, as the plan has them.
func (l *narrowLayer) stored(slice, from int) simd.Matrix {
	return matrix(l.weights.weights(), l.outputs).From(l.slices[slice].first+from, 0)
}

// turn copies the weights of n inputs of a slice, from one on.
func (l *narrowLayer) turn(slice, from, n int) {
	l.Transpose(l.turned[slice].From(0, from), l.stored(slice, from), n, l.outputs)
}

func (l *narrowLayer) forward(data *source) stage {
	s := stage{name: "narrow-layer", cost: l.cost}
	rowsAt := s.reserve(l.batch + lookahead)
	return l.overRows(s, func(slice, from, to int, s scratch) {
		part, logits := l.slices[slice], matrix(l.logits.From(slice, 0).Data, l.grad.Stride)
		r := data.reader(part, from, to, s.ints(rowsAt))
		if l.batch == 1 { // a column is laid out as a row is, and a row fills more of the kernel's tile
			r.read(part.x)
			l.Dots(logits, part.x, l.turned[slice], 1, l.outputs, part.inputs)
		} else {
			r.readAndMultiply(part.x.From(from, 0), logits.From(0, from), l.turned[slice], l.outputs)
		}
		if slice == 0 {
			l.labels.read(from, r.rows)
		}
	})
}

func (l *narrowLayer) loss() stage {
	s := stage{name: "loss"}
	sc := l.scorer(&s)
	return s.over(l.batch, cacheLine, func(from, to int, s scratch) {
		l.fetch(l.logits.Data)
		for z := s.matrix(sc.z, sc.width); from < to; from += sc.width {
			n := min(sc.width, to-from)
			for i, bias := range l.bias.weights() {
				row := z.Row(i, n)
				l.Affine(row, l.logits.Data[i*l.grad.Stride+from:], 1, bias)
				for slice := 1; slice < len(l.slices); slice++ {
					l.Binary[device.Add](row, row, l.logits.From(slice, i*l.grad.Stride+from).Data)
				}
			}
			sc.scoreStrip(from, n, s)
			l.Copy(l.grad.From(0, from), z, l.outputs, n)
		}
	})
}

func (l *narrowLayer) descend() stage {
	const width, depth = narrowWidth, 128
	s := stage{name: "narrow-update", cost: l.cost}
	turnedAt, gradAt := s.reserve(l.outputs*width), s.reserve(l.outputs*width)
	outputs, rows, allOnes := offsets(l.outputs, l.grad.Stride), offsets(l.batch, 1), slices.Repeat([]float32{1}, l.batch)
	return l.overInputs(s, func(slice, from, to int, s scratch) {
		l.fetch(l.grad.Data)
		part, turned, grad := l.slices[slice], s.matrix(turnedAt, width), s.floats(gradAt)
		if part.first+from == 0 {
			l.Dots(matrix(grad, 1), l.grad, matrix(allOnes, 0), l.outputs, 1, l.batch)
			l.bias.apply(0, grad[:l.outputs])
		}
		if l.batch == 1 && l.optimizer.plain { // with one term, a product's tiles cost more than its arithmetic
			for i, g := range l.grad.Data[:l.outputs] {
				l.AddScaled(l.turned[slice].From(i, from).Data[:to-from], part.x.Data[from:], g*l.optimizer.columnSteps[0])
			}
			return
		}
		for ; from < to; from += width {
			sum := simd.Target{Out: turned, Width: min(width, to-from), Floor: simd.NoFloor}
			if l.optimizer.plain {
				sum.Out, sum.Base, sum.Scale = l.turned[slice].From(0, from), l.turned[slice].From(0, from), l.optimizer.columnSteps
			}
			for k := 0; k < l.batch; k += depth {
				l.Dense(sum, simd.Table{Data: l.grad.Data, Rows: outputs, Cols: rows[k:min(k+depth, l.batch)]}, part.x.From(k, from))
				sum.Base = sum.Out
			}
			if !l.optimizer.plain {
				l.Transpose(matrix(grad, l.outputs), turned, l.outputs, sum.Width)
				l.weights.apply((part.first+from)*l.outputs, grad[:sum.Width*l.outputs])
				l.turn(slice, from, sum.Width)
			}
		}
	})
}

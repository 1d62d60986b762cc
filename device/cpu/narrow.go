package cpu

import (
	"github.com/kiln/kiln/device/chain"
	"github.com/kiln/kiln/device/cpu/internal/simd"
)

// narrow reports whether a net is one dense layer with so few outputs that vectors across them would
// be partly empty, and enough inputs and rows to pay for transposing its weights at every step.
func narrow(net *chain.Net) bool {
	l := net.Layers[0]
	return len(net.Layers) == 1 && net.Warp == nil && net.Training.Objective.Models == 1 &&
		l.Outputs <= 24 && l.Inputs >= 64 && net.Batch >= 4
}

// narrowLayer trains with vectors that run along the inputs. Its weights, logits and gradients are all
// transposed, with a row for each output.
type narrowLayer struct {
	*compiler
	slicing
	outputs       int
	weights, bias *parameter

	x      simd.Matrix
	turned simd.Matrix // the weights, which each Run copies at its start
	logits simd.Matrix // the rows of each slice in turn
	grad   simd.Matrix
}

func (c *compiler) trainNarrow(net *chain.Net, t *trainer) {
	first := net.Layers[0]
	l := &narrowLayer{
		compiler: c, slicing: newSlicing(net.Batch, first.Inputs), outputs: first.Outputs,
		weights: c.parameter(first.UpdateWeights, t.optimizer), bias: c.parameter(first.UpdateBias, t.optimizer),
		x: staggered(net.Batch, first.Inputs), turned: staggered(first.Outputs, first.Inputs),
		grad: staggered(first.Outputs, net.Batch),
	}
	l.logits = staggered(l.count*l.outputs, l.batch)
	c.prologue = append(c.prologue, func() { l.turn(0, l.inputs) })
	c.add(l.forward(c.source(*net.Gather), t.labels), l.loss(t), l.update())
}

func (l *narrowLayer) turn(from, to int) {
	l.Transpose(l.turned.From(0, from), matrix(l.weights.weights[from*l.outputs:], l.outputs), to-from, l.outputs)
}

// forward multiplies a few rows at a time, while the next are on their way from the data set.
func (l *narrowLayer) forward(data *source, labels *labels) stage {
	const few = 8
	s := stage{name: "narrow-layer", cost: l.arithmetic(l.batch*l.inputs*l.outputs) + traffic(l.batch*l.inputs)}
	rowsAt := s.reserve(l.batch)
	return l.over(s, func(slice int, in block, s scratch) {
		rows := s.ints(rowsAt)[:in.rows]
		data.choose(rows, in.row)
		for i := 0; i < len(rows); i += few {
			x, n := l.x.From(in.row+i, in.col), min(few, len(rows)-i)
			data.read(x, rows, i, i+n, in.col, in.cols)
			l.Dots(l.logits.From(slice*l.outputs, in.row+i), l.turned.From(0, in.col), x, l.outputs, n, in.cols)
		}
		if slice == 0 {
			labels.read(in.row, rows)
		}
	})
}

func (l *narrowLayer) loss(t *trainer) stage {
	s := stage{name: "loss"}
	sc := t.scorer(&s)

	// The logits are a product too: the slices' sums and a row of ones, weighted by ones and the bias.
	slices := ones
	slices.Cols = ones.Cols[:l.count]
	return s.over(l.batch, cacheLine, func(from, to int, s scratch) {
		l.fetch(l.logits.Data)
		for z := s.matrix(sc.z, sc.width); from < to; from += sc.width {
			n := min(sc.width, to-from)
			for i, bias := range l.bias.weights {
				l.sumRows(z.Row(i, n), nil, matrix(l.logits.From(i, from).Data, l.outputs*l.logits.Stride), l.count)
				l.Affine(z.Row(i, n), z.Row(i, n), 1, bias)
			}
			sc.scoreStrip(from, n, s)
			l.Copy(l.grad.From(0, from), z, l.outputs, n)
		}
	})
}

func (l *narrowLayer) update() stage {
	const width, depth = 448, 128
	s := stage{name: "narrow-update", cost: l.arithmetic(l.batch*l.inputs*l.outputs) + traffic(4*l.inputs*l.outputs)}
	turnedAt, gradAt := s.reserve(l.outputs*width), s.reserve(l.outputs*width)
	classes, items := offsets(l.outputs, l.grad.Stride), offsets(l.batch, 1)
	allOnes := make([]float32, l.batch)
	fill(allOnes, 1)
	return s.over(l.inputs, cacheLine, func(from, to int, s scratch) {
		l.fetch(l.grad.Data)
		turned, grad := s.matrix(turnedAt, width), s.floats(gradAt)
		if from == 0 {
			l.Dots(matrix(grad, 1), l.grad, matrix(allOnes, 0), l.outputs, 1, l.batch)
			l.bias.apply(0, grad[:l.outputs])
		}
		for ; from < to; from += width {
			sum := simd.Target{Out: turned, Width: min(width, to-from), Floor: simd.NoFloor}
			for k := 0; k < l.batch; k += depth {
				a := simd.Table{Data: l.grad.Data, Rows: classes, Cols: items[k:min(k+depth, l.batch)]}
				l.Dense(sum, a, l.x.From(k, from))
				sum.Base = sum.Out
			}
			l.Transpose(matrix(grad, l.outputs), turned, l.outputs, sum.Width)
			l.weights.apply(from*l.outputs, grad[:sum.Width*l.outputs])
			l.turn(from, from+sum.Width)
		}
	})
}

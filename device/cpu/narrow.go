package cpu

import (
	"github.com/kiln/kiln/device/chain"
	"github.com/kiln/kiln/device/cpu/internal/simd"
)

// narrow reports whether a net is one dense layer with so few outputs that vectors across them would
// be partly empty, and enough inputs and rows to pay for transposing its weights at every step.
func (c *compiler) narrow(net *chain.Net) bool {
	l := net.Layers[0]
	return len(net.Layers) == 1 && net.Warp == nil && net.Training.Objective.Models == 1 &&
		l.Outputs <= 24 && l.Inputs >= 64 && net.Batch >= 8
}

// trainNarrow trains with vectors that run along the inputs, in two stages. In the first, each group of
// the batch's rows goes all the way from the data set to its share of the gradient, without leaving its
// core's cache. The second adds up the shares and updates the weights.
func (c *compiler) trainNarrow(net *chain.Net, o *optimizer, labels *labels, scorer func(*stage) *scorer) {
	l, data := net.Layers[0], c.source(*net.Gather)
	weights, bias := c.parameter(l.UpdateWeights, o), c.parameter(l.UpdateBias, o)
	inputs, outputs := l.Inputs, l.Outputs

	// The bias is the weight of one more input, which is always 1.
	turned := staggered(outputs, inputs+1)
	turn := func(from, to int) {
		c.Transpose(turned.From(0, from), matrix(weights.weights[from*outputs:], outputs), to-from, outputs)
	}
	turnBias := func() { c.Transpose(turned.From(0, inputs), matrix(bias.weights, outputs), 1, outputs) }
	c.prologue = append(c.prologue, func() {
		turn(0, inputs)
		turnBias()
	})

	s := stage{name: "linear-grad", cost: c.arithmetic(2*net.Batch*inputs*outputs) + traffic(net.Batch*inputs)}
	sums, sc := newPartials(net.Batch, max(32, net.Batch/16), len(turned.Data)), scorer(&s)
	rowsAt, xAt := s.reserve(sc.width), s.reserve(sc.width*turned.Stride)
	classes, items := offsets(outputs, sc.width), offsets(sc.width, 1)
	s.tasks = sums.groups
	s.run = func(group int, s scratch) {
		x, z := s.matrix(xAt, turned.Stride), s.matrix(sc.z, sc.width)
		sum := simd.Target{Out: matrix(sums.From(group, 0).Data, turned.Stride), Width: inputs + 1, Floor: simd.NoFloor}
		from, to := part(group, sums.groups, net.Batch)
		for ; from < to; from += sc.width {
			rows := s.ints(rowsAt)[:min(sc.width, to-from)]
			data.choose(rows, from)
			labels.read(from, rows)
			data.read(x, rows)
			for i := range rows {
				x.Data[i*x.Stride+inputs] = 1
			}
			c.Dots(z, turned, x, outputs, len(rows), inputs+1)
			sc.scoreStrip(from, len(rows), s)
			c.Dense(sum, simd.Table{Data: z.Data, Rows: classes, Cols: items[:len(rows)]}, x, simd.Ahead{})
			sum.Base = sum.Out
		}
	}
	c.add(s)

	const piece = 128
	s = stage{name: "linear-update", cost: traffic(inputs * outputs * (sums.groups + 4))}
	sumAt, gradAt := s.reserve(piece*outputs), s.reserve(piece*outputs)
	c.add(c.over(s, inputs+1, cacheLine, func(from, to int, s scratch) {
		sum, grad := s.matrix(sumAt, piece), s.floats(gradAt)
		for ; from < to; from += piece {
			n := min(piece, to-from)
			for i := range outputs {
				c.sumRows(sum.Row(i, n), nil, sums.From(0, i*turned.Stride+from), sums.groups)
			}
			c.Transpose(matrix(grad, outputs), sum, outputs, n)
			if from+n > inputs {
				n--
				bias.apply(0, grad[n*outputs:][:outputs])
				turnBias()
			}
			weights.apply(from*outputs, grad[:n*outputs])
			turn(from, from+n)
		}
	}))
}

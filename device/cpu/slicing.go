package cpu

import (
	"math/bits"
)

// slicing cuts a dense layer's inputs into slices. A core then keeps the same rows of the weights through
// the forward pass, the gradient and the update, and the cores exchange only the layer's outputs. Each
// slice is a sum of its own, so their number depends on the sizes alone.
type slicing struct{ batch, inputs, count int }

func newSlicing(batch, inputs int) slicing {
	return slicing{batch, inputs, floorPowerOfTwo(max(2, min(8, inputs/384)))}
}

func floorPowerOfTwo(n int) int { return 1 << (bits.Len(uint(n)) - 1) }

// bounds gives the inputs of one slice.
func (l slicing) bounds(slice int) (from, to int) {
	return piece{slice, l.count}.of(l.inputs, cacheLine)
}

// over completes a stage that visits each slice. With more threads than slices, it cuts the batch too.
func (l slicing) over(s stage, visit func(slice int, inputs block, s scratch)) stage {
	s.axis, s.most = bySlices, l.count*max(1, min(l.batch/cacheLine, s.cost/l.count/(8*worthStealing)))
	s.run = func(p piece, s scratch) {
		first, last, minor := p.split(l.count)
		top, bottom := minor.of(l.batch, cacheLine)
		for slice := first; slice < last && top < bottom; slice++ {
			from, to := l.bounds(slice)
			visit(slice, block{row: top, col: from, rows: bottom - top, cols: to - from}, s)
		}
	}
	return s
}

// multiplySliced adds the stages of a batched product: one for the slices, and one that sums them.
func (c *compiler) multiplySliced(l slicing, p product) {
	s, stride := stage{}, roundUp(p.n, cacheLine)
	sums := matrix(floats(l.count*p.m*stride), p.m*stride)
	parts, methods := make([]product, l.count), make([]method, l.count)
	for i := range parts {
		from, to := l.bounds(i)
		parts[i] = product{
			m: p.m, n: p.n, k: to - from, a: p.a.From(0, from), b: p.b.From(from, 0), sparse: p.sparse,
			out: matrix(sums.From(i, 0).Data, stride),
		}
		one := stage{name: p.name}
		methods[i] = c.method(&one, &parts[i])
		s.name, s.cost, s.scratch = one.name, s.cost+one.cost, max(s.scratch, one.scratch)
	}
	c.add(l.over(s, func(slice int, in block, s scratch) {
		methods[slice].cover(&parts[slice], block{row: in.row, rows: in.rows, cols: p.n}, span{}, s)
	}))

	// As a product again: row i of the result is ones times row i of each slice's sums.
	add := ones
	add.Cols = ones.Cols[:l.count]
	s = stage{name: "sum-slices", axis: byRows, cost: traffic(len(sums.Data))}
	c.add(s.over(p.m, 1, func(from, to int, _ scratch) {
		for slice := range l.count {
			c.fetch(sums.Data[slice*sums.Stride:][from*stride : to*stride])
		}
		for row := from; row < to; row++ {
			b := block{p.out.From(row, 0), row, 0, 1, p.n}
			c.Dense(p.target(b, 0, p.k), add, sums.From(0, row*stride))
			if p.finish != nil {
				p.finish(b)
			}
		}
	}))
}

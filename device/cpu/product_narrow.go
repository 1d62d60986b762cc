package cpu

import (
	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/cpu/internal/simd"
)

// tooNarrow reports whether vectors across a large product's result would leave a quarter of their lanes empty.
func (c *compiler) tooNarrow(p *product) bool {
	return p.descend == nil && !p.transB && p.m >= 64 && p.k >= 256 && p.k*p.n <= farCache &&
		4*p.n <= 3*roundUp(p.n, c.Lanes)
}

// narrowMethod finds the transpose of each block, with vectors that run along the rows of a.
func (c *compiler) narrowMethod(s *stage, p *product) method {
	const most = 512
	sumsAt, turnedAt := s.reserve(p.n*stagger(most)), s.reserve(p.n*stagger(p.k))
	m := method{rows: most, cols: p.n, start: func(col, cols int, s scratch) {
		c.Transpose(s.matrix(turnedAt, stagger(p.k)), p.b.From(0, col), p.k, cols)
	}}
	m.compute = func(b block, s scratch) {
		sums := s.matrix(sumsAt, stagger(most))
		c.Dots(sums, s.matrix(turnedAt, stagger(p.k)), p.a.From(b.row, 0), b.cols, b.rows, p.k)
		for j := range b.cols {
			column := sums.Row(j, b.rows)
			if p.bias != nil {
				c.Affine(column, column, 1, p.bias[b.col+j])
			}
			if p.relu {
				c.Unary[device.ReLU](column, column)
			}
		}
		c.Transpose(b.Matrix, sums, b.cols, b.rows)
	}
	return m
}

// narrowGradient adds the stages of a narrow product whose a is a batch, transposed. It sums groups of the
// batch's rows apart, so that a thread reads only the rows that it had in the forward pass.
func (c *compiler) narrowGradient(p product) {
	const most, depth = 1024, 64
	parts, columns, terms := newPartials(p.k/depth, p.m*p.n), offsets(p.n, 1), offsets(p.k, p.b.Stride)
	s := stage{name: p.name + "-narrow", cost: c.arithmetic(p.m * p.k * p.n)}
	sumsAt := s.reserve(p.n * stagger(most))
	c.add(s.each(parts.groups, func(group int, s scratch) {
		from, to := piece{group, parts.groups}.of(p.k, 1)
		for row := 0; row < p.m; row += most {
			sums := simd.Target{Out: s.matrix(sumsAt, stagger(most)), Width: min(most, p.m-row), Floor: simd.NoFloor}
			for k := from; k < to; k += depth {
				c.Dense(sums, simd.Table{Data: p.b.Data, Rows: columns, Cols: terms[k:min(k+depth, to)]}, p.a.From(k, row))
				sums.Base = sums.Out
			}
			c.Transpose(matrix(parts.From(group, row*p.n).Data, p.n), sums.Out, p.n, sums.Width)
		}
	}), c.total("sum-groups", parts, 0, p.m*p.n, func(at int, sum []float32) { copy(p.out.Data[at:], sum) }))
}

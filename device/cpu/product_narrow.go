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

// narrowMethod finds the transpose of each block, with vectors that run along the rows of a as it is stored.
func (c *compiler) narrowMethod(s *stage, p *product) method {
	const width, depth = 512, 64
	m, sumsAt := method{rows: width, cols: p.n}, s.reserve(p.n*stagger(width))
	var multiply func(sums simd.Matrix, b block, s scratch)
	if p.transA {
		columns, terms := offsets(p.n, 1), offsets(p.k, p.b.Stride)
		multiply = func(sums simd.Matrix, b block, _ scratch) {
			target := simd.Target{Out: sums, Width: b.rows, Floor: simd.NoFloor}
			for k := 0; k < p.k; k += depth {
				turned := simd.Table{Data: p.b.Data, Rows: columns[b.col:][:b.cols], Cols: terms[k:min(k+depth, p.k)]}
				c.Dense(target, turned, p.a.From(k, b.row))
				target.Base = sums
			}
		}
	} else {
		turnedAt := s.reserve(p.n * stagger(p.k))
		m.start = func(col, cols int, s scratch) {
			c.Transpose(s.matrix(turnedAt, stagger(p.k)), p.b.From(0, col), p.k, cols)
		}
		multiply = func(sums simd.Matrix, b block, s scratch) {
			c.Dots(sums, s.matrix(turnedAt, stagger(p.k)), p.a.From(b.row, 0), b.cols, b.rows, p.k)
		}
	}
	m.compute = func(b block, s scratch) {
		sums := s.matrix(sumsAt, stagger(width))
		multiply(sums, b, s)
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

package cpu

import (
	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/cpu/internal/simd"
)

// product is a matrix multiplication, [m, k] by [k, n], with what to do to the result.
type product struct {
	name           string
	m, n, k        int
	a, b           simd.Matrix
	transA, transB bool
	sparse         bool // skip the zeros of a
	batched        bool // the rows of a are those of the batch, so the stage may go byRows

	out    simd.Matrix
	bias   []float32 // may be nil
	relu   bool
	finish func(block) // may be nil; it sees each block of the result once, while that is in cache

	// descend, unless nil, replaces those four: the result is its gradient, used block by block.
	descend *parameter
}

// block is a rectangle of a matrix.
type block struct {
	simd.Matrix // starts at the block's corner
	row, col    int
	rows, cols  int
}

// target says where a block goes, for the terms of its sums from one up to another.
func (p *product) target(b block, from, to int) simd.Target {
	t := simd.Target{Out: b.Matrix, Base: b.Matrix, Width: b.cols, Floor: simd.NoFloor}
	switch {
	case p.descend != nil && p.descend.optimizer.plain:
		t.Scale = p.descend.optimizer.columnSteps[b.col:]
	case from == 0:
		t.Base = matrix(p.bias, 0).From(0, b.col)
	}
	if to == p.k && p.relu {
		t.Floor = 0
	}
	return t
}

func (c *compiler) matMul(op device.MatMul) {
	p := product{
		name: "matmul", m: op.M, n: op.N, k: op.K, transA: op.TransA, transB: op.TransB,
		a: matrix(c.values.Floats(op.A), op.K), b: matrix(c.values.Floats(op.B), op.N),
		out: matrix(c.values.Floats(op.Out), op.N),
	}
	if op.TransA {
		p.a.Stride = op.M
	}
	if op.TransB {
		p.b.Stride = op.K
	}
	if op.TransA && c.tooNarrow(&p) {
		c.narrowGradient(p)
	} else {
		c.add(c.multiply(p))
	}
}

// multiply makes the stage of a product.
func (c *compiler) multiply(p product) stage {
	var s stage
	m := c.multiplier(&s, p)
	if p.batched && !m.byColumns {
		s.axis, s.ample = byRows, divUp(p.m, 2*tileRows)
		return s.over(p.m, 1, func(from, to int, s scratch) { m.cover(from, to, 0, p.n, s) })
	}
	rowUnit, colUnit := min(2*cacheLine, roundUp(divUp(p.m, 8), 4)), max(c.Panel, cacheLine)
	rowUnits, colUnits := divUp(p.m, rowUnit), divUp(p.n, colUnit)
	if s.most, s.ample = rowUnits*colUnits, rowUnits; m.byColumns {
		s.ample = divUp(p.n, m.cols)
	}
	s.run = func(piece piece, s scratch) {
		if m.byColumns {
			from, to, minor := piece.split(colUnits)
			top, bottom := minor.of(p.m, tileRows)
			m.cover(top, bottom, from*colUnit, min(to*colUnit, p.n), s)
		} else {
			from, to, minor := piece.split(rowUnits)
			left, right := minor.of(p.n, colUnit)
			m.cover(from*rowUnit, min(to*rowUnit, p.m), left, right, s)
		}
	}
	return s
}

// multiplier is a product with the method for it.
type multiplier struct {
	*product
	method
	gradAt span // for a block, where the product descends
}

// multiplier gives its name, cost and scratch to the stage that will use it.
func (c *compiler) multiplier(s *stage, p product) *multiplier {
	m := &multiplier{product: &p, method: c.method(s, &p)}
	if p.descend != nil {
		m.gradAt = s.reserve(min(m.rows, p.m) * min(m.cols, p.n))
		s.cost += p.descend.optimizer.cost(p.m * p.n)
	}
	return m
}

// cover finds a rectangle of the product, block by block.
func (m *multiplier) cover(top, bottom, left, right int, s scratch) {
	for col := left; col < right && top < bottom; col += m.cols {
		cols := min(m.cols, right-col)
		if m.start != nil {
			m.start(col, cols, s)
		}
		for row := top; row < bottom; row += m.rows {
			b := block{m.out.From(row, col), row, col, min(m.rows, bottom-row), cols}
			switch {
			case m.descend == nil:
				if m.compute(b, s); m.finish != nil {
					m.finish(b)
				}
			case m.descend.optimizer.plain:
				b.Matrix = matrix(m.descend.weights(), m.n).From(row, col)
				m.compute(b, s)
			default:
				b.Matrix = s.matrix(m.gradAt, cols)
				m.compute(b, s)
				m.descend.applyBlock(b, m.n)
			}
		}
	}
}

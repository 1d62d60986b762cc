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

	out    simd.Matrix // or the zero Matrix, if only finish needs the result
	bias   []float32   // may be nil
	relu   bool
	finish func(block) // may be nil; it sees each block of the result once, while that is in cache

	// descend, if not nil, takes the place of all those: the result is the gradient of these weights.
	descend *parameter
	soon    [][]float32
	ahead   int
}

// block is a rectangle of a matrix.
type block struct {
	simd.Matrix // starts at the block's corner
	row, col    int
	rows, cols  int
}

// Sizes in floats that blocks are cut to. They suit caches from 32 and 512 KB up.
const (
	nearCache = 6 << 10
	farCache  = 64 << 10
)

// tileRows is a number of rows that the tiles of every width divide.
const tileRows = 24

// longestSum is the most terms that one float32 sum takes before it is added to the rest.
const longestSum = 1024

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
	c.add(c.multiply(p))
}

// method is a way to find a product.
type method struct {
	byColumns  bool // cut the columns first, so that pieces share a; otherwise they share b
	rowUnit    int
	rows, cols int // of a block

	start   func(strip block, s scratch) // may be nil; called before each column of blocks
	compute func(b block, s scratch)
}

// method chooses by the sizes alone, and reserves scratch in the stage.
func (c *compiler) method(s *stage, p *product) method {
	s.cost += traffic(p.k*p.n + p.m*p.n)
	if p.sparse {
		s.name += "-sparse"
		s.cost += c.arithmetic(p.m*p.k*p.n) / 2
		return c.sparseMethod(s, p)
	}
	s.cost += c.arithmetic(p.m * p.k * roundUp(p.n, c.Lanes))
	switch small := p.k*p.n <= farCache; {
	case p.transB && !p.transA && p.k >= 12*p.m:
		return c.dotMethod(p)
	case !p.transB && small:
		return c.directMethod(p)
	case p.descend == nil && !p.transB && p.m <= 256 && p.n <= 1024:
		return c.streamMethod(p)
	default:
		return c.packedMethod(s, p)
	}
}

// multiply makes the stage of a product.
func (c *compiler) multiply(p product) stage {
	s := stage{name: p.name}
	m := c.method(&s, &p)
	var resultAt span
	if p.descend != nil {
		p.soon = p.descend.arrays()
		resultAt = s.reserve(min(m.rows, p.m) * min(m.cols, p.n))
	}
	colUnit := max(c.Panel, cacheLine)
	rowUnits, colUnits := divUp(p.m, m.rowUnit), divUp(p.n, colUnit)
	s.most = divUp(p.m, tileRows) * colUnits
	if p.batched && !m.byColumns {
		s.axis, s.most = byRows, max(min(p.m, c.threads), p.m/(2*tileRows))
	}
	axis := s.axis
	s.run = func(piece piece, s scratch) {
		var top, bottom, left, right int
		switch {
		case axis == byRows:
			top, bottom = piece.of(p.m, 1)
			right = p.n
		case m.byColumns:
			from, to, minor := piece.split(colUnits)
			left, right = from*colUnit, min(to*colUnit, p.n)
			top, bottom = minor.of(p.m, m.rowUnit)
		default:
			from, to, minor := piece.split(rowUnits)
			top, bottom = from*m.rowUnit, min(to*m.rowUnit, p.m)
			left, right = minor.of(p.n, colUnit)
		}
		m.cover(&p, block{row: top, col: left, rows: bottom - top, cols: right - left}, resultAt, s)
	}
	return s
}

// cover finds a part of the product, block by block.
func (m *method) cover(p *product, part block, resultAt span, s scratch) {
	bottom, right := part.row+part.rows, part.col+part.cols
	for col := part.col; col < right && part.rows > 0; col += m.cols {
		cols := min(m.cols, right-col)
		if m.start != nil {
			m.start(block{row: part.row, col: col, rows: part.rows, cols: cols}, s)
		}
		for row := part.row; row < bottom; row += m.rows {
			b := block{p.out.From(row, col), row, col, min(m.rows, bottom-row), cols}
			switch {
			case p.descend == nil:
				if m.compute(b, s); p.finish != nil {
					p.finish(b)
				}
			case p.descend.optimizer.plain:
				b.Matrix = matrix(p.descend.weights, p.n).From(row, col)
				m.compute(b, s)
			default:
				b.Matrix = s.matrix(resultAt, cols)
				m.compute(b, s)
				p.descend.applyBlock(b, p.n)
			}
		}
	}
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
	if p.ahead > 0 {
		t.Soon = simd.Region{Arrays: p.soon, At: (to+b.row)*p.b.Stride + b.col, Stride: p.b.Stride}
	} else if from == 0 {
		t.Soon = simd.Region{Arrays: p.soon, At: b.row*p.n + b.col, Stride: p.n}
	}
	return t
}

// terms returns a function that adds the terms from one up to another to a block, given those rows of b.
func (c *compiler) terms(p *product) func(out block, from, to int, b simd.Matrix) {
	rows, cols := offsets(p.m, p.a.Stride), offsets(p.k, 1)
	if p.transA {
		rows, cols = offsets(p.m, 1), offsets(p.k, p.a.Stride)
	}
	return func(out block, from, to int, b simd.Matrix) {
		a := simd.Table{Data: p.a.Data, Rows: rows[out.row:][:out.rows], Cols: cols[from:to]}
		c.Dense(p.target(out, from, to), a, b)
	}
}

// nearRows is the number of rows of some width that suits the L1 cache and the kernel's tiles.
func nearRows(cols int) int { return max(6, nearCache/cols/tileRows*tileRows) }

// directMethod suits a b that fits in the L2 cache as it is.
func (c *compiler) directMethod(p *product) method {
	add := c.terms(p)
	return method{rowUnit: cacheLine, rows: nearRows(p.n), cols: p.n, compute: func(b block, _ scratch) {
		for k := 0; k < p.k; k += longestSum {
			add(b, k, min(k+longestSum, p.k), p.b.From(k, b.col))
		}
	}}
}

// streamMethod suits a large b that few rows use. It reads b once, in order, and fetches each band of
// rows while it works on the one before.
func (c *compiler) streamMethod(p *product) method {
	add, depth := c.terms(p), min(farCache/p.n, max(p.m, 16))
	if p.m <= depth && p.soon == nil {
		p.soon = [][]float32{p.b.Data}
		p.ahead = depth
	}
	return method{byColumns: true, rowUnit: tileRows, rows: p.m, cols: p.n, compute: func(b block, _ scratch) {
		for k := 0; k < p.k; k += depth {
			add(b, k, min(k+depth, p.k), p.b.From(k, b.col))
		}
	}}
}

// packedMethod copies a panel of b to where it stays in the L2 cache, and runs all the rows of a past it.
func (c *compiler) packedMethod(s *stage, p *product) method {
	add, depth := c.terms(p), divUp(p.k, divUp(p.k, longestSum))
	width := min(roundUp(p.n, cacheLine), max(1, farCache/depth/c.Panel)*c.Panel)
	packedAt := s.reserve(depth * width)
	pack := func(b block, from, to int, s scratch) {
		if p.transB {
			c.Transpose(s.matrix(packedAt, width), p.b.From(b.col, from), b.cols, to-from)
		} else {
			c.Copy(s.matrix(packedAt, width), p.b.From(from, b.col), to-from, b.cols)
		}
	}
	m := method{byColumns: width < p.n, rowUnit: tileRows, rows: p.m, cols: width}
	if depth == p.k {
		m.rows = nearRows(width)
		m.start = func(strip block, s scratch) { pack(strip, 0, p.k, s) }
	}
	m.compute = func(b block, s scratch) {
		for k := 0; k < p.k; k += depth {
			end := min(k+depth, p.k)
			if depth < p.k {
				pack(b, k, end, s)
			}
			add(b, k, end, s.matrix(packedAt, width))
		}
	}
	return m
}

// dotMethod suits a transposed b that too few rows use to pay for turning it round.
func (c *compiler) dotMethod(p *product) method {
	return method{
		byColumns: p.k*p.n > farCache, rowUnit: tileRows, rows: max(5, farCache/p.k), cols: 256,
		compute: func(b block, _ scratch) {
			c.Dots(b.Matrix, p.a.From(b.row, 0), p.b.From(b.col, 0), b.rows, b.cols, p.k)
		},
	}
}

// sparseMethod lists the rows of a without their zeros, a block at a time.
func (c *compiler) sparseMethod(s *stage, p *product) method {
	m := method{byColumns: p.m < cacheLine, rowUnit: cacheLine, rows: max(1, min(p.m, farCache/p.k)), cols: p.n}
	var turnedAt span
	if p.transA {
		m.rows, turnedAt = cacheLine, s.reserve(cacheLine*roundUp(p.k, cacheLine))
	}
	listsAt := s.reserveLists(m.rows, p.k)
	m.compute = func(b block, s scratch) {
		var a simd.Matrix
		if p.transA {
			a = s.matrix(turnedAt, roundUp(p.k, cacheLine))
			c.Transpose(a, p.a.From(0, b.row), p.k, b.rows)
		} else {
			a = p.a.From(b.row, 0)
		}
		lists := s.lists(listsAt, b.rows)
		c.Compress(lists, a, p.k)
		c.Sparse(p.target(b, 0, p.k), lists, p.b.From(0, b.col))
	}
	return m
}

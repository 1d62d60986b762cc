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
	density        float64 // the share of a that is not zero, where that is worth using; else 0

	out    simd.Matrix // or the zero Matrix, if only finish needs the result
	bias   []float32   // may be nil
	relu   bool
	finish func(block) // may be nil; it sees each block of the result once, while that is in cache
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

// multiply chooses a way to find a product.
func (c *compiler) multiply(p product) stage {
	s := stage{name: p.name, cost: c.arithmetic(p.m*p.k*roundUp(p.n, c.Lanes)) + traffic(p.k*p.n+p.m*p.n)}
	switch {
	case p.density > 0 && p.density < 0.6 && p.n >= 4*c.Lanes:
		return c.sparseProduct(s, p)
	case p.transB && !p.transA && p.k >= 12*p.m:
		return c.dotProduct(s, p)
	default:
		return c.denseProduct(s, p)
	}
}

// grid cuts a result into tasks of whole units of rows and columns, and each task into blocks.
type grid struct {
	rowUnit, colUnit     int
	blockRows, blockCols int
	byColumns            bool // prefer tasks of columns, which share a; otherwise they share b
}

// cover completes a product's stage. For each strip of columns in a task it calls start, which may be
// nil, and then compute for each block down the strip.
func (c *compiler) cover(s stage, p product, g grid, start func(b block, s scratch), compute func(b block, s scratch)) stage {
	rowUnits, colUnits := divUp(p.m, g.rowUnit), divUp(p.n, g.colUnit)
	var down, across int
	if pieces := c.pieces(s.cost); g.byColumns {
		across = min(colUnits, pieces)
		down = min(rowUnits, divUp(c.share(s.cost), across))
	} else {
		down = min(rowUnits, pieces)
		across = min(colUnits, divUp(c.share(s.cost), down))
	}
	var resultAt span
	if p.out.Data == nil {
		resultAt = s.reserve(min(g.blockRows, p.m) * min(g.blockCols, p.n))
	}
	s.tasks = down * across
	s.run = func(task int, s scratch) {
		top, bottom := part(task%down, down, rowUnits)
		left, right := part(task/down, across, colUnits)
		top, bottom = top*g.rowUnit, min(bottom*g.rowUnit, p.m)
		left, right = left*g.colUnit, min(right*g.colUnit, p.n)
		for col := left; col < right; col += g.blockCols {
			cols := min(g.blockCols, right-col)
			if start != nil {
				start(block{row: top, col: col, rows: bottom - top, cols: cols}, s)
			}
			for row := top; row < bottom; row += g.blockRows {
				b := block{p.out.From(row, col), row, col, min(g.blockRows, bottom-row), cols}
				if b.Data == nil {
					b.Matrix = s.matrix(resultAt, cols)
				}
				compute(b, s)
				if p.finish != nil {
					p.finish(b)
				}
			}
		}
	}
	return s
}

// target says where a block goes, for the terms of its sums from one up to another.
func (p *product) target(b block, from, to int) simd.Target {
	t := simd.Target{Out: b.Matrix, Base: b.Matrix, Width: b.cols, Floor: simd.NoFloor}
	if from == 0 {
		t.Base = matrix(p.bias, 0).From(0, b.col)
	}
	if to == p.k && p.relu {
		t.Floor = 0
	}
	return t
}

// denseProduct keeps b, or a panel of it, in the L2 cache, and runs all the rows of a past it.
func (c *compiler) denseProduct(s stage, p product) stage {
	rows, cols := offsets(p.m, p.a.Stride), offsets(p.k, 1)
	if p.transA {
		rows, cols = offsets(p.m, 1), offsets(p.k, p.a.Stride)
	}
	g := grid{rowUnit: 2, colUnit: c.Panel, blockRows: p.m, blockCols: p.n}
	depth, pack := p.k, p.transB
	switch {
	case p.k*p.n <= farCache:
		g.blockRows = max(6, nearCache/p.n/tileRows*tileRows)
		g.byColumns = p.n > 2*p.m
		depth = min(p.k, 1024)
	case p.m < 6 && !p.transB: // b is used once, so it is best read in order
		g.byColumns, depth = true, 16
	default:
		depth = divUp(p.k, divUp(p.k, 1024))
		g.byColumns, g.blockCols, pack = true, c.Panel*max(1, farCache/depth/c.Panel/2), true
	}
	if !pack {
		return c.cover(s, p, g, nil, func(b block, _ scratch) {
			for k := 0; k < p.k; k += depth {
				end := min(k+depth, p.k)
				a := simd.Table{Data: p.a.Data, Rows: rows[b.row:][:b.rows], Cols: cols[k:end]}
				c.Dense(p.target(b, k, end), a, p.b.From(k, b.col), simd.Ahead{})
			}
		})
	}

	width := roundUp(min(g.blockCols, p.n), cacheLine)
	packedAt := s.reserve(depth * width)
	packFrom := func(b block, k, end int, s scratch) {
		if p.transB {
			c.Transpose(s.matrix(packedAt, width), p.b.From(b.col, k), b.cols, end-k)
		} else {
			c.Copy(s.matrix(packedAt, width), p.b.From(k, b.col), end-k, b.cols)
		}
	}
	var start func(block, scratch)
	if depth == p.k {
		start = func(b block, s scratch) { packFrom(b, 0, p.k, s) }
	} else {
		g.blockRows = p.m
	}
	return c.cover(s, p, g, start, func(b block, s scratch) {
		for k := 0; k < p.k; k += depth {
			end := min(k+depth, p.k)
			if start == nil {
				packFrom(b, k, end, s)
			}
			a := simd.Table{Data: p.a.Data, Rows: rows[b.row:][:b.rows], Cols: cols[k:end]}
			c.Dense(p.target(b, k, end), a, s.matrix(packedAt, width), simd.Ahead{})
		}
	})
}

// dotProduct suits a transposed b that too few rows of a use to pay for turning it round.
func (c *compiler) dotProduct(s stage, p product) stage {
	g := grid{rowUnit: p.m, colUnit: cacheLine, blockRows: max(5, farCache/p.k), blockCols: 256, byColumns: true}
	return c.cover(s, p, g, nil, func(b block, _ scratch) {
		c.Dots(b.Matrix, p.a.From(b.row, 0), p.b.From(b.col, 0), b.rows, b.cols, p.k)
	})
}

// sparseProduct lists the rows of a without their zeros, a block at a time.
func (c *compiler) sparseProduct(s stage, p product) stage {
	s.name += "-sparse"
	g := grid{rowUnit: 1, colUnit: 4 * c.Lanes, blockRows: cacheLine, blockCols: p.n, byColumns: p.m < cacheLine}
	var turnedAt span
	if p.transA {
		g.rowUnit, turnedAt = cacheLine, s.reserve(cacheLine*roundUp(p.k, cacheLine))
	}
	listsAt := s.reserveLists(min(g.blockRows, p.m), p.k)
	return c.cover(s, p, g, nil, func(b block, s scratch) {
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
	})
}

package cpu

import "github.com/kiln/kiln/device/cpu/internal/simd"

// Sizes in floats that blocks are cut to. They suit caches from 32 and 512 KB up.
const (
	nearCache = 6 << 10
	farCache  = 64 << 10
)

// tileRows is a number of rows that the tiles of every width divide.
const tileRows = 24

// longestSum is the most terms that one float32 sum takes before it is added to the rest.
const longestSum = 1024

// method is a way to find a product, a block at a time.
type method struct {
	byColumns  bool // threads should share a and cut up b; otherwise the other way round
	rows, cols int  // of a block

	start   func(col, cols int, s scratch) // may be nil; called before each column of blocks
	compute func(b block, s scratch)
}

// method chooses by the sizes alone.
func (c *compiler) method(s *stage, p *product) method {
	s.name, s.cost = p.name, c.arithmetic(p.m*p.k*roundUp(p.n, c.Lanes))+traffic(p.k*p.n+p.m*p.n)
	switch {
	case p.sparse:
		s.name, s.cost = s.name+"-sparse", s.cost/2
		return c.sparseMethod(s, p)
	case p.transB && !p.transA && p.k >= 12*p.m:
		return c.dotMethod(p)
	case c.tooNarrow(p) && !p.transA:
		return c.narrowMethod(s, p)
	case !p.transB && p.k*p.n <= farCache:
		return c.directMethod(p)
	case !p.transB && p.m <= 256 && p.m*p.n <= 2*farCache && p.descend == nil:
		return c.streamMethod(p)
	default:
		return c.packedMethod(s, p)
	}
}

// table returns a function that gives the part of a for a block's terms from one up to another.
func (p *product) table() func(b block, from, to int) simd.Table {
	rows, cols := offsets(p.m, p.a.Stride), offsets(p.k, 1)
	if p.transA {
		rows, cols = offsets(p.m, 1), offsets(p.k, p.a.Stride)
	}
	return func(b block, from, to int) simd.Table {
		return simd.Table{Data: p.a.Data, Rows: rows[b.row:][:b.rows], Cols: cols[from:to]}
	}
}

// nearRows is the number of rows of some width that suits the L1 cache and the kernel's tiles.
func nearRows(cols int) int { return max(6, nearCache/cols/tileRows*tileRows) }

// directMethod suits a b that fits in the L2 cache as it is.
func (c *compiler) directMethod(p *product) method {
	a, depth := p.table(), evenly(p.k, longestSum)
	return method{rows: nearRows(p.n), cols: p.n, compute: func(b block, _ scratch) {
		for k := 0; k < p.k; k += depth {
			end := min(k+depth, p.k)
			c.Dense(p.target(b, k, end), a(b, k, end), p.b.From(k, b.col))
		}
	}}
}

// streamMethod suits a large b that few rows use. It reads b once, in order, and fetches each band of
// rows while it works on the one before.
func (c *compiler) streamMethod(p *product) method {
	a, depth := p.table(), max(16, min(p.m, farCache/p.n))
	return method{byColumns: true, rows: p.m, cols: p.n, compute: func(b block, _ scratch) {
		for k := 0; k < p.k; k += depth {
			end := min(k+depth, p.k)
			target := p.target(b, k, end)
			if p.m == depth && end < p.k {
				target.Soon = p.b.From(end, b.col)
			}
			c.Dense(target, a(b, k, end), p.b.From(k, b.col))
		}
	}}
}

// packedMethod copies a panel of b to where it stays in the L2 cache, and runs all the rows of a past it.
func (c *compiler) packedMethod(s *stage, p *product) method {
	a, depth := p.table(), evenly(p.k, longestSum)
	width := min(roundUp(p.n, cacheLine), max(1, farCache/depth/c.Panel)*c.Panel)
	stride := width
	if width > c.Panel {
		stride = stagger(width)
	}
	packedAt := s.reserve(depth * stride)
	pack := func(from, to, col, cols int, s scratch) {
		if p.transB {
			c.Transpose(s.matrix(packedAt, stride), p.b.From(col, from), cols, to-from)
		} else {
			c.Copy(s.matrix(packedAt, stride), p.b.From(from, col), to-from, cols)
		}
	}
	m := method{byColumns: width < p.n, rows: longestSum, cols: width}
	if depth == p.k {
		m.rows = nearRows(width)
		m.start = func(col, cols int, s scratch) { pack(0, p.k, col, cols, s) }
	}
	m.compute = func(b block, s scratch) {
		for k := 0; k < p.k; k += depth {
			end := min(k+depth, p.k)
			if depth < p.k {
				pack(k, end, b.col, b.cols, s)
			}
			c.Dense(p.target(b, k, end), a(b, k, end), s.matrix(packedAt, stride))
		}
	}
	return m
}

// dotMethod suits a transposed b that too few rows use to pay for turning it round.
func (c *compiler) dotMethod(p *product) method {
	return method{byColumns: p.k*p.n > farCache, rows: max(5, farCache/p.k), cols: 256, compute: func(b block, _ scratch) {
		c.Dots(b.Matrix, p.a.From(b.row, 0), p.b.From(b.col, 0), b.rows, b.cols, p.k)
	}}
}

// patchDepth is the most rows of b that many sparse rows take at a time. Each term loads its part of b anew,
// so a patch of b is about the size of the L1 cache.
const patchDepth = 120

// sparseMethod lists the rows of a without their zeros.
func (c *compiler) sparseMethod(s *stage, p *product) method {
	m := method{byColumns: p.m < cacheLine && p.k*p.n > farCache, rows: min(p.m, 240), cols: min(p.n, 1024)}
	depth, compress, multiply := min(p.k, longestSum), c.Compress, c.Sparse
	if p.m >= cacheLine {
		depth, compress, multiply = evenly(p.k, patchDepth), c.CompressBands, c.SparseBands
	}
	var turnedAt span
	if p.transA {
		turnedAt = s.reserve(m.rows * stagger(depth))
	}
	listsAt := s.reserveLists(m.rows, depth)
	m.compute = func(b block, s scratch) {
		for k := 0; k < p.k; k += depth {
			end, lists := min(k+depth, p.k), s.lists(listsAt, b.rows)
			if p.transA {
				turned := s.matrix(turnedAt, stagger(depth))
				c.Transpose(turned, p.a.From(k, b.row), end-k, b.rows)
				compress(lists, turned, end-k)
			} else {
				compress(lists, p.a.From(b.row, k), end-k)
			}
			multiply(p.target(b, k, end), lists, p.b.From(k, b.col))
		}
	}
	return m
}

// evenly gives the size of the fewest equal parts of n that are within a limit.
func evenly(n, limit int) int { return divUp(n, divUp(n, limit)) }

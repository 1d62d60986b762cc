package main

import (
	"slices"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// tile is the shape of the sums that a product keeps in registers.
type tile struct{ rows, vectors int }

// tiles lists each product's shapes, the widest first.
type tiles struct{ dense, pooled, sparse []tile }

func (v isa) tiles() tiles {
	oneRow := func(widths ...int) []tile {
		return collect(len(widths), func(i int) tile { return tile{1, widths[i]} })
	}
	if v == avx512 {
		return tiles{
			dense:  []tile{{6, 4}, {8, 3}, {8, 2}, {8, 1}},
			pooled: []tile{{8, 2}, {8, 1}},
			sparse: oneRow(16, 12, 10, 8, 7, 6, 5, 4, 3, 2, 1),
		}
	}
	return tiles{
		dense:  []tile{{6, 2}, {8, 1}},
		pooled: []tile{{4, 2}, {8, 1}},
		sparse: oneRow(12, 10, 8, 6, 4, 3, 2, 1),
	}
}

func (v isa) products() {
	v.kernel("dense", "func(t Target, a Table, b Matrix)", v.dense)
	v.kernel("pooled", "func(t Target, a Table, b Matrix, choices []int32)", v.pooled)
	v.kernel("sparse", "func(t Target, a Lists, b Matrix)", v.sparse)
	v.kernel("dots", "func(out, a, b Matrix, rows, cols, depth int)", v.dots)
	v.kernel("spin", "func(rounds int) int", v.spin)
}

// site is a tile at its place in the result.
type site struct {
	tile
	row, col Mem
	last     mask // for the last vector of each row
}

// mask is that of vector j of a row.
func (s site) mask(j int) mask {
	if j == s.vectors-1 {
		return s.last
	}
	return nil
}

// loadRow reads as many vectors as the tile is wide.
func (v isa) loadRow(s site, p gp) []vec {
	return collect(s.vectors, func(j int) vec { return v.load(Mem{Base: p, Disp: j * v.bytes()}, s.mask(j)) })
}

// cover walks the Target in panels of columns, each as wide as a shape allows, and down each panel in
// tiles. Rows left over take shorter tiles. For each tile, multiply adds the product to sums of zero.
func (v isa) cover(shapes []tile, rows Mem, multiply func(s site, sums [][]vec)) {
	row, col := spill(number(0)), spill(number(0))
	top := label("panel")
	place(top)
	left := minus(arg("t.Width"), col)
	panel := func(shape tile, least int, masked bool) {
		CMPQ(left, I32(least))
		unless(JL, func() {
			s := site{tile: shape, row: row, col: col}
			if masked {
				n, whole := minus(left, I32((shape.vectors-1)*v.lanes)), number(v.lanes)
				CMPQ(n, whole)
				CMOVQGT(whole, n)
				s.last = v.first(n)
			}
			MOVQ(I32(0), row)
			for _, s.rows = range slices.Compact([]int{shape.rows, min(shape.rows, 4), min(shape.rows, 2), 1}) {
				strides(row, rows, s.rows, func() {
					Commentf("%d by %d vectors", s.rows, s.vectors)
					sums := collect(s.rows, func(int) []vec { return collect(s.vectors, func(int) vec { return v.zero() }) })
					multiply(s, sums)
					v.put(s, sums)
				})
			}
			ADDQ(I32(shape.vectors*v.lanes), col)
			JMP(top)
		})
	}
	// A mask is free in AVX-512. In AVX2 it costs a register and slow stores, so only the edge has one.
	for _, shape := range shapes {
		if v == avx512 {
			panel(shape, (shape.vectors-1)*v.lanes+1, true)
		} else {
			panel(shape, shape.vectors*v.lanes, false)
		}
	}
	if v == avx2 {
		panel(shapes[len(shapes)-1], 1, true)
	}
}

// fetch asks for the tile's own place in the matrix that the Target says will be needed soon.
func (v isa) fetch(s site) {
	CMPQ(base("t.Soon.Data"), I8(0))
	unless(JE, func() {
		p, stride := corner("t.Soon", s.row, s.col), inBytes(arg("t.Soon.Stride"))
		repeat(I32(s.rows), func() {
			for offset := 0; offset < s.vectors*v.bytes(); offset += cacheLine {
				PREFETCHT1(Mem{Base: p, Disp: offset})
			}
			ADDQ(stride, p)
		})
	})
}

// put finishes a tile as the Target says.
func (v isa) put(s site, sums [][]vec) {
	eachSum := func(matrix string, body func(sum vec, place Mem, m mask)) {
		p, stride := corner(matrix, s.row, s.col), get(arg(matrix+".Stride"))
		for i, row := range sums {
			if i > 0 {
				LEAQ(at(p, stride), p)
			}
			for j, sum := range row {
				body(sum, Mem{Base: p, Disp: j * v.bytes()}, s.mask(j))
			}
		}
	}
	CMPQ(base("t.Scale"), I8(0))
	unless(JE, func() {
		scale := pointer(base("t.Scale"), get(s.col))
		for j := range s.vectors {
			x := v.load(Mem{Base: scale, Disp: j * v.bytes()}, s.mask(j))
			for _, row := range sums {
				VMULPS(x, row[j], row[j])
			}
		}
	})
	CMPQ(base("t.Base.Data"), I8(0))
	unless(JE, func() {
		eachSum("t.Base", func(sum vec, place Mem, m mask) { VADDPS(v.operand(place, m), sum, sum) })
	})
	floor := v.splat(arg("t.Floor"))
	eachSum("t.Out", func(sum vec, place Mem, m mask) { v.store(v.atLeast(sum, floor), place, m) })
}

// tableWalk returns a function that runs body for each column k of the Table a, with the address of
// element (i, k) for each row i of a tile, and that of row k of b.
func tableWalk() func(s site, body func(a []Mem, b gp)) {
	stride := spill(inBytes(arg("b.Stride")))
	end := spill(pointer(base("a.Cols"), get(length("a.Cols"))))
	return func(s site, body func(a []Mem, b gp)) {
		b := corner("b", nil, s.col)
		offsets, data := pointer(base("a.Rows"), get(s.row)), get(base("a.Data"))
		rows := collect(s.rows, func(i int) gp {
			row := get32(Mem{Base: offsets, Disp: i * float})
			LEAQ(at(data, row), row)
			return row
		})
		cols, top := get(base("a.Cols")), label("depth")
		place(top)
		col := next32(cols)
		body(collect(s.rows, func(i int) Mem { return at(rows[i], col) }), b)
		ADDQ(stride, b)
		CMPQ(cols, end)
		JB(top)
	}
}

func (v isa) dense() {
	walk := tableWalk()
	v.cover(v.tiles().dense, length("a.Rows"), func(s site, sums [][]vec) {
		v.fetch(s)
		walk(s, func(a []Mem, b gp) {
			row := v.loadRow(s, b)
			for i := range sums {
				x := v.splat(a[i])
				for j, sum := range sums[i] {
					accumulate(sum, x, row[j])
				}
			}
		})
	})
}

func (v isa) pooled() {
	distance := minus(base("choices"), base("b.Data"))
	walk := tableWalk()
	v.cover(v.tiles().pooled, length("a.Rows"), func(s site, sums [][]vec) {
		walk(s, func(a []Mem, b gp) {
			row := v.loadRow(s, b)
			choices := collect(s.vectors, func(j int) vec {
				return v.load(Mem{Base: b, Index: distance, Scale: 1, Disp: j * v.bytes()}, s.mask(j))
			})
			for i := range sums {
				four := v.splatQuad(a[i])
				for j, sum := range sums[i] {
					accumulate(sum, op2(v, VPERMILPS, four, choices[j]), row[j])
				}
			}
		})
	})
}

func (v isa) sparse() {
	stride := inBytes(arg("b.Stride"))
	v.cover(v.tiles().sparse, length("a.Counts"), func(s site, sums [][]vec) {
		n := get32(at(get(base("a.Counts")), get(s.row)))
		TESTQ(n, n)
		unless(JZ, func() {
			// The index runs up to zero from the lists' ends.
			end := times(s.row, arg("a.Stride"))
			ADDQ(n, end)
			NEGQ(n)
			cols, values, b := pointer(base("a.Cols"), end), pointer(base("a.Values"), end), corner("b", nil, s.col)
			top := label("entry")
			place(top)
			row, x := get32(at(cols, n)), v.splat(at(values, n))
			IMULQ(stride, row)
			ADDQ(b, row)
			for j, sum := range sums[0] {
				accumulate(sum, x, v.operand(Mem{Base: row, Disp: j * v.bytes()}, s.mask(j)))
			}
			INCQ(n)
			JNZ(top)
		})
	})
}

// spin keeps enough independent sums to hide the latency of every multiplier.
func (v isa) spin() {
	const sums = 14
	x, all := v.zero(), collect(sums, func(int) vec { return v.zero() })
	repeat(arg("rounds"), func() {
		for _, sum := range all {
			accumulate(sum, x, x)
		}
	})
	Store(times(number(2*sums*v.lanes), arg("rounds")), ReturnIndex(0))
}

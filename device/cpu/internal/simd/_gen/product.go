package main

import (
	"slices"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// tile is the shape of the sums that a product keeps in registers.
type tile struct{ rows, vectors int }

// tiles lists each product's shapes, the widest first.
type tiles struct{ dense, pooled, sparse, banded []tile }

// band is the number of rows that share a list in sparseBands.
const band = 2

// heights lists those of the tiles that cover any number of rows, given the tallest.
func heights(tallest int) []int {
	return slices.Compact([]int{tallest, min(tallest, 4), min(tallest, 2), 1})
}

func (v isa) tiles() tiles {
	high := func(rows int, widths ...int) []tile {
		return collect(len(widths), func(i int) tile { return tile{rows, widths[i]} })
	}
	if v == avx512 {
		return tiles{
			dense:  []tile{{6, 4}, {8, 3}, {8, 2}, {8, 1}},
			pooled: []tile{{8, 2}, {8, 1}},
			sparse: high(1, 16, 12, 10, 8, 6, 5, 4, 3, 2, 1),
			banded: high(band, 10, 8, 6, 4, 2, 1),
		}
	}
	return tiles{
		dense:  []tile{{6, 2}, {8, 1}},
		pooled: []tile{{4, 2}, {8, 1}},
		sparse: high(1, 12, 10, 8, 6, 4, 3, 2, 1),
		banded: high(band, 6, 4, 2, 1),
	}
}

func (v isa) products() {
	v.kernel("dense", "func(t Target, a Table, b Matrix)", v.dense)
	v.kernel("pooled", "func(t Target, a Table, b Matrix, choices []int32)", v.pooled)
	v.kernel("sparse", "func(t Target, a Lists, b Matrix)", func() { v.sparse(v.tiles().sparse) })
	v.kernel("sparseBands", "func(t Target, a Lists, b Matrix)", func() { v.sparse(v.tiles().banded) })
	v.kernel("dots", "func(out, a, b Matrix, rows, cols, depth int)", v.dots)
	v.kernel("spin", "func(rounds int) int", v.spin)
}

// site is a tile at its place in the result.
type site struct {
	tile
	row, col Mem
	last     mask     // for the last vector of each row
	done     LabelRef // past the storing of the sums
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
			for _, s.rows = range heights(shape.rows) {
				strides(row, rows, s.rows, func() {
					Commentf("%d by %d vectors", s.rows, s.vectors)
					sums := collect(s.rows, func(int) []vec { return collect(s.vectors, func(int) vec { return v.zero() }) })
					s.done = label("done")
					multiply(s, sums)
					v.put(s, sums)
					place(s.done)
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
			continue
		}
		panel(shape, shape.vectors*v.lanes, false)
		if shape.vectors <= 2 {
			panel(shape, (shape.vectors-1)*v.lanes+1, true)
		}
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
	CMPL(arg("t.Floor"), I8(0))
	unless(JNE, func() {
		floor := v.zero()
		for _, sum := range slices.Concat(sums...) {
			VMAXPS(sum, floor, sum)
		}
	})
	eachSum("t.Out", func(sum vec, place Mem, m mask) { v.store(sum, place, m) })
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

func (v isa) sparse(shapes []tile) {
	stride := inBytes(arg("b.Stride"))

	// An empty list that only adds to Out leaves its memory alone. Then idle is 0, and else no list's length.
	idle := number(-1)
	CMPQ(get(base("t.Base.Data")), base("t.Out.Data"))
	unless(JNE, func() {
		CMPL(arg("t.Floor"), I8(0))
		unless(JE, func() { MOVQ(I32(0), idle) })
	})

	v.cover(shapes, length("a.Counts"), func(s site, sums [][]vec) {
		n := get32(at(get(base("a.Counts")), get(s.row)))
		CMPQ(n, idle)
		JE(s.done)
		TESTQ(n, n)
		unless(JZ, func() {
			// The index runs up to zero from the lists' ends.
			end := times(s.row, arg("a.Stride"))
			ADDQ(n, end)
			NEGQ(n)
			cols, b := pointer(base("a.Cols"), end), corner("b", nil, s.col)
			values := collect(s.rows, func(int) gp { return pointer(base("a.Values"), advance(end, arg("a.Stride"))) })
			top := label("entry")
			place(top)
			row, x := get32(at(cols, n)), collect(s.rows, func(i int) vec { return v.splat(at(values[i], n)) })
			IMULQ(stride, row)
			ADDQ(b, row)
			for j := range s.vectors {
				place := Mem{Base: row, Disp: j * v.bytes()}
				if s.rows == 1 {
					accumulate(sums[0][j], x[0], v.operand(place, s.mask(j)))
					continue
				}
				y := v.load(place, s.mask(j))
				for i := range x {
					accumulate(sums[i][j], x[i], y)
				}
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

package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// dotCols is the number of rows of b in a tile. Their four sums fold into one short vector.
const dotCols = 4

func (v isa) dots() { v.dotsOf(arg("cols"), arg("depth"), nil) }

// dotsOf emits dots for a b of the given size. Unless source is nil, b is yet to be written: source is given
// a row's place in the tile, its number and its address, and returns how to make and store each of its whole vectors.
func (v isa) dotsOf(cols, depth Mem, source func(j int, i, row gp) func(k gp) vec) {
	tallest := map[isa]int{avx512: 5, avx2: 2}[v]
	row, col, top := spill(number(0)), spill(number(0)), label("cols")
	place(top)
	left := minus(cols, col)
	unless(JLE, func() {
		whole := number(dotCols)
		CMPQ(left, whole)
		CMOVQGT(whole, left)
		t := dotTile{row: row, col: col, depth: depth, kept: v.first(left)}

		// Past the edge, a tile repeats b's last row and drops the results.
		last := minus(cols, I8(1))
		var makers []func(k gp) vec
		for j := range dotCols {
			index := minus(col, I8(-j))
			CMPQ(index, last)
			CMOVQGT(last, index)
			t.b = append(t.b, corner("b", index, nil))
			if source != nil {
				makers = append(makers, source(j, index, t.b[j]))
			}
		}
		MOVQ(I32(0), row)
		if source != nil {
			made := label("made")
			for _, height := range heights(tallest) {
				CMPQ(arg("rows"), I8(height))
				unless(JL, func() {
					v.dotTile(t, height, makers)
					MOVQ(I32(height), row)
					JMP(made)
				})
			}
			place(made)
		}
		for _, height := range heights(tallest) {
			strides(row, arg("rows"), height, func() { v.dotTile(t, height, nil) })
		}
		ADDQ(I32(dotCols), col)
		JMP(top)
	})
}

// dotTile is a place in the result of dots.
type dotTile struct {
	row, col, depth Mem
	b               []gp
	kept            mask
}

func (v isa) dotTile(t dotTile, height int, makers []func(k gp) vec) {
	a := collect(height, func(i int) gp { return corner("a", minus(t.row, I8(-i)), nil) })
	sums := collect(height, func(int) []vec { return collect(dotCols, func(int) vec { return v.zero() }) })
	v.sweep(t.depth, func(k gp, m mask) {
		x := collect(height, func(i int) vec { return v.load(at(a[i], k), m) })
		for j, b := range t.b {
			var y vec
			if makers != nil && m == nil {
				y = makers[j](k)
			} else {
				y = v.load(at(b, k), m)
			}
			for i := range x {
				accumulate(sums[i][j], x[i], y)
			}
		}
	})
	out, stride := corner("out", t.row, t.col), get(arg("out.Stride"))
	for _, s := range sums {
		total := v.fold(s).AsX()
		if v == avx512 {
			VMOVUPS(total, t.kept, Mem{Base: out})
		} else {
			VMASKMOVPS(total, t.kept.(vec).AsX(), Mem{Base: out})
		}
		LEAQ(at(out, stride), out)
	}
}

// fold sums each of four vectors into one of the first four lanes.
func (v isa) fold(s []vec) vec {
	pair := func(low, high func(...Op), a, b vec) vec { return v.add(op2(v, low, a, b), op2(v, high, a, b)) }
	x := pair(VUNPCKLPD, VUNPCKHPD, pair(VUNPCKLPS, VUNPCKHPS, s[0], s[1]), pair(VUNPCKLPS, VUNPCKHPS, s[2], s[3]))
	upper := v.vec()
	if v == avx512 {
		VEXTRACTF32X8(U8(1), x, upper.AsY())
		VADDPS(upper.AsY(), x.AsY(), x.AsY())
		VEXTRACTF32X4(U8(1), x.AsY(), upper.AsX())
	} else {
		VEXTRACTF128(U8(1), x, upper.AsX())
	}
	VADDPS(upper.AsX(), x.AsX(), x.AsX())
	return x
}

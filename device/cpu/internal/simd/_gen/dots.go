package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// dotCols is the number of rows of b in a tile. Their four sums fold into one short vector.
const dotCols = 4

func (v isa) dots() {
	tallest := map[isa]int{avx512: 5, avx2: 2}[v]
	row, col, top := spill(number(0)), spill(number(0)), label("cols")
	place(top)
	left := minus(arg("cols"), col)
	unless(JLE, func() {
		// Past the edge, a tile repeats b's last row and drops the results.
		last := minus(arg("cols"), I8(1))
		b := collect(dotCols, func(j int) gp {
			index := minus(col, I8(-j))
			CMPQ(index, last)
			CMOVQGT(last, index)
			return corner("b", index, nil)
		})
		whole := number(dotCols)
		CMPQ(left, whole)
		CMOVQGT(whole, left)
		kept := v.first(left)
		MOVQ(I32(0), row)
		for _, height := range heights(tallest) {
			strides(row, arg("rows"), height, func() { v.dotTile(height, row, col, b, kept) })
		}
		ADDQ(I32(dotCols), col)
		JMP(top)
	})
}

func (v isa) dotTile(height int, row, col Mem, b []gp, kept mask) {
	a := collect(height, func(i int) gp { return corner("a", minus(row, I8(-i)), nil) })
	sums := collect(height, func(int) []vec { return collect(dotCols, func(int) vec { return v.zero() }) })
	v.sweep(arg("depth"), func(k gp, m mask) {
		x := collect(height, func(i int) vec { return v.load(at(a[i], k), m) })
		for j := range b {
			y := v.load(at(b[j], k), m)
			for i := range x {
				accumulate(sums[i][j], x[i], y)
			}
		}
	})
	out, stride := corner("out", row, col), get(arg("out.Stride"))
	for _, s := range sums {
		total := v.fold(s).AsX()
		if v == avx512 {
			VMOVUPS(total, kept, Mem{Base: out})
		} else {
			VMASKMOVPS(total, kept.(vec).AsX(), Mem{Base: out})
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

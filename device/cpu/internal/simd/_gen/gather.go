package main

import (
	"math/bits"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// element is a type that data sets are held in.
type element struct {
	name, goType string
	size         uint8
	many, one    func(src Mem) vec // read a vector of them, or one alone
}

func (v isa) gathers() {
	floats := element{"Floats", "float32", float, func(src Mem) vec { return v.load(src, nil) }, v.splat}
	bytes := element{"Bytes", "byte", 1, func(src Mem) vec { return v.op1(VCVTDQ2PS, v.op1(VPMOVZXBD, src)) }, func(src Mem) vec {
		b := GP64()
		MOVBQZX(src, b)
		return v.op1(VCVTDQ2PS, v.integer(b))
	}}
	for _, e := range []element{floats, bytes} {
		data := "data []" + e.goType + ", s Selection"
		v.kernel("gather"+e.name, "func(dst Matrix, "+data+")", func() { v.gather(e) })
		v.kernel("gatherDots"+e.name, "func(out, a, b Matrix, rows int, "+data+")", func() { v.gatherDots(e) })
	}
}

// row is the address of row i of one of the Selection's lists.
func (e element) row(list string, i gp) gp {
	p := get(base("data"))
	LEAQ(e.at(p, times(get32(at(get(base(list)), i)), arg("s.Stride"))), p)
	return p
}

func (e element) at(row, col gp) Mem { return Mem{Base: row, Index: col, Scale: e.size} }

// gather takes a cache line at a time. AVX2 cannot mask bytes, so the end of a row goes one by one.
func (v isa) gather(e element) {
	scale, shift, cols := v.splat(arg("s.Scale")), v.splat(arg("s.Shift")), get(arg("s.Cols"))
	count(length("s.Rows"), func(i gp) {
		j := number(0)
		dst, src, soon := corner("dst", i, nil), e.at(e.row("s.Rows", i), j), e.at(e.row("s.Soon", i), j)
		perLine := cacheLine / int(e.size)
		strides(j, cols, perLine, func() {
			PREFETCHT1(soon)
			for n := 0; n < perLine; n += v.lanes {
				v.store(v.fma(e.many(src.Offset(n*int(e.size))), scale, shift), at(dst, j).Offset(n*float), nil)
			}
		})
		PREFETCHT1(soon)
		strides(j, cols, v.lanes, func() { v.store(v.fma(e.many(src), scale, shift), at(dst, j), nil) })
		strides(j, cols, 1, func() { VMOVSS(v.fma(e.one(src), scale, shift).AsX(), at(dst, j)) })
		PREFETCHT1(soon.Offset(-1))
	})
}

// gatherDots converts each few rows in the first tile that needs them. A ragged end goes ahead as
// a whole vector, which leaves nothing to convert under a mask.
func (v isa) gatherDots(e element) {
	scale, shift := v.splat(arg("s.Scale")), v.splat(arg("s.Shift"))
	soon := AllocLocal(8 * dotCols)
	v.dotsOf(length("s.Rows"), arg("s.Cols"), func(j int, i, dst gp) func(k gp) vec {
		src, later := spill(e.row("s.Rows", i)), e.row("s.Soon", i)
		MOVQ(later, soon.Offset(8*j))
		PREFETCHT1(Mem{Base: later})
		PREFETCHT1(e.at(later, get(arg("s.Cols"))).Offset(-1))
		convert := func(k gp) vec {
			x := v.fma(e.many(e.at(get(src), k)), scale, shift)
			v.store(x, at(dst, k), nil)
			return x
		}
		TESTQ(I32(v.lanes-1), arg("s.Cols"))
		unless(JZ, func() { convert(minus(arg("s.Cols"), I8(v.lanes))) })
		return func(k gp) vec {
			if e.size == float {
				PREFETCHT1(e.at(get(soon.Offset(8*j)), k))
			} else if j == 0 { // a line of bytes lasts for several vectors, so the rows take turns
				turn := get(k)
				SHRQ(U8(bits.TrailingZeros(uint(v.lanes))), turn)
				ANDQ(I8(dotCols-1), turn)
				PREFETCHT1(e.at(get(soon.Idx(turn, 8)), k))
			}
			return convert(k)
		}
	})
}

package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

func (v isa) gathers() {
	v.kernel("gatherFloats", "func(dst Matrix, data []float32, s Selection)", func() {
		v.gather(float, func(src Mem) vec { return v.load(src, nil) }, v.splat)
	})
	v.kernel("gatherBytes", "func(dst Matrix, data []byte, s Selection)", func() {
		v.gather(1, func(src Mem) vec { return v.op1(VCVTDQ2PS, v.op1(VPMOVZXBD, src)) }, func(src Mem) vec {
			b := GP64()
			MOVBQZX(src, b)
			return v.op1(VCVTDQ2PS, v.integer(b))
		})
	})
}

// gather is given the size of an element, and how to read a vector of them and one alone. AVX2 cannot
// mask bytes, so the end of a row goes one by one.
func (v isa) gather(size uint8, many, one func(src Mem) vec) {
	scale, shift, cols := v.splat(arg("s.Scale")), v.splat(arg("s.Shift")), get(arg("s.Cols"))
	count(length("s.Rows"), func(i gp) {
		j := number(0)
		element := func(list string) Mem {
			p := get(base("data"))
			LEAQ(Mem{Base: p, Index: times(get32(at(get(base(list)), i)), arg("s.Stride")), Scale: size}, p)
			return Mem{Base: p, Index: j, Scale: size}
		}
		dst, src, soon := corner("dst", i, nil), element("s.Rows"), element("s.Soon")
		perLine := cacheLine / int(size)
		strides(j, cols, perLine, func() {
			PREFETCHT1(soon)
			for e := 0; e < perLine; e += v.lanes {
				v.store(v.fma(many(src.Offset(e*int(size))), scale, shift), at(dst, j).Offset(e*float), nil)
			}
		})
		PREFETCHT1(soon)
		strides(j, cols, v.lanes, func() { v.store(v.fma(many(src), scale, shift), at(dst, j), nil) })
		strides(j, cols, 1, func() { VMOVSS(v.fma(one(src), scale, shift).AsX(), at(dst, j)) })
		PREFETCHT1(soon.Offset(-1))
	})
}

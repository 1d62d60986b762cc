package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

func (v isa) widening() {
	integers := func(extend func(...Op)) func(from Op, x vec) {
		return func(from Op, x vec) {
			extend(from, x)
			VCVTDQ2PS(x, x)
		}
	}
	v.widen("Uint8", 1, integers(VPMOVZXBD))
	v.widen("Int8", 1, integers(VPMOVSXBD))
	v.widen("Uint16", 2, integers(VPMOVZXWD))
	v.widen("Int16", 2, integers(VPMOVSXWD))
	v.widen("Float16", 2, func(from Op, x vec) { VCVTPH2PS(from, x) })

	v.kernel("doubles", "func(dst []float64, x []float32)", func() {
		dst, x := get(base("dst")), get(base("x"))
		v.eachDouble(get(length("dst")), func(d doubles, i gp) {
			wide := d.vec()
			d.widen(at(x, i), wide)
			d.move(wide, atDouble(dst, i))
		})
	})
}

// widen emits the kernel for a type whose values take size bytes.
func (v isa) widen(name string, size uint8, convert func(from Op, x vec)) {
	v.kernel("widen"+name, "func(dst []float32, raw []byte)", func() {
		dst, n, i := get(base("dst")), get(length("dst")), number(0)
		from := Mem{Base: get(base("raw")), Index: i, Scale: size}
		strides(i, n, v.lanes, func() {
			x := v.vec()
			PREFETCHT0(from.Offset(64 * cacheLine)) // callers take short runs, and this fetches the next
			convert(from, x)
			VMOVUPS(x, at(dst, i))
		})
		strides(i, n, 1, func() {
			bits, x := GP32(), XMM()
			if size == 1 {
				MOVBLZX(from, bits)
			} else {
				MOVWLZX(from, bits)
			}
			VMOVD(bits, x)
			convert(x, x)
			VMOVSS(x, at(dst, i))
		})
	})
}

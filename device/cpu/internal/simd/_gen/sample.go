package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// sample fetches each pixel's four neighbours with one short load, which is quicker than four gathers.
func (v isa) sample() {
	v.kernel("sample", "func(dst, quads, xs, ys []float32, m Mapping)", func() {
		m := func(name string) vec { return v.splat(arg("m." + name)) }
		// split parts a coordinate into the offset of its pixel and a fraction. A NaN becomes 0.
		split := func(x vec, limit, stride string) (offset, fraction vec) {
			x = op2(v, VMINPS, op2(v, VMAXPS, x, v.zero()), m(limit))
			whole := v.op1(VCVTTPS2DQ, x)
			return op2(v, VPMULLD, whole, m(stride)), v.sub(x, v.op1(VCVTDQ2PS, whole))
		}
		between := func(a, b, share vec) vec { return v.fma(v.sub(b, a), share, a) }

		offsets, i := AllocLocal(v.bytes()), number(0)
		dst, quads, xs, ys := get(base("dst")), get(base("quads")), get(base("xs")), get(base("ys"))
		strides(i, length("dst"), v.lanes, func() {
			x, y := v.load(at(xs, i), nil), v.load(at(ys, i), nil)
			col, right := split(v.sub(accumulate(m("X"), x, m("Cos")), v.mul(y, m("Sin"))), "MaxX", "Right")
			row, down := split(accumulate(accumulate(m("Y"), x, m("Sin")), y, m("Cos")), "MaxY", "Down")
			v.store(op2(v, VPADDD, col, row), offsets, nil)
			q := v.transposeQuads(collect(4, func(n int) vec {
				quad := func(place int) Mem { return at(quads, get32(offsets.Offset((4*place+n)*float))) }
				four := v.splatQuad(quad(0))
				for place := 1; place < v.lanes/4; place++ {
					if v == avx512 {
						VINSERTF32X4(U8(place), quad(place), four, four)
					} else {
						VINSERTF128(U8(place), quad(place), four, four)
					}
				}
				return four
			}))
			v.store(between(between(q[0], q[1], right), between(q[2], q[3], right), down), at(dst, i), nil)
		})
	})
}

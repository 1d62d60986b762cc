package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// doubles is the float64 instructions for a whole vector, or for one value.
type doubles struct {
	vec                func() vec
	move, widen        func(from, to Op)
	narrow             func(x vec, to Mem)
	add, sub, mul, div func(b, a, to Op)
}

// eachDouble runs body on whole vectors of n values, and then on those that are left: four, two and one at a time.
func (v isa) eachDouble(n Op, body func(d doubles, i gp)) {
	two := func(f func(...Op)) func(a, b Op) { return func(a, b Op) { f(a, b) } }
	three := func(f func(...Op)) func(a, b, c Op) { return func(a, b, c Op) { f(a, b, c) } }
	packed := func(register func() vec, narrow func(x vec, to Mem)) doubles {
		return doubles{
			vec: register, move: two(VMOVUPD), widen: two(VCVTPS2PD), narrow: narrow,
			add: three(VADDPD), sub: three(VSUBPD), mul: three(VMULPD), div: three(VDIVPD),
		}
	}
	eight := packed(ZMM, func(x vec, to Mem) {
		VCVTPD2PS(x, x.AsY())
		VMOVUPS(x.AsY(), to)
	})
	four := packed(YMM, func(x vec, to Mem) {
		VCVTPD2PSY(x, x.AsX())
		VMOVUPS(x.AsX(), to)
	})
	pair := packed(XMM, func(x vec, to Mem) {
		VCVTPD2PSX(x, x)
		VMOVSD(x, to)
	})
	one := doubles{
		vec: XMM, move: two(VMOVSD),
		add: three(VADDSD), sub: three(VSUBSD), mul: three(VMULSD), div: three(VDIVSD),
		widen: func(from, to Op) {
			VMOVSS(from, to)
			VCVTSS2SD(to, to, to)
		},
		narrow: func(x vec, to Mem) {
			VCVTSD2SS(x, x, x)
			VMOVSS(x, to)
		},
	}
	i := number(0)
	if v == avx512 {
		strides(i, n, 8, func() { body(eight, i) })
	}
	strides(i, n, 4, func() { body(four, i) })
	strides(i, n, 2, func() { body(pair, i) })
	strides(i, n, 1, func() { body(one, i) })
}

func atDouble(p, index reg.Register) Mem { return Mem{Base: p, Index: index, Scale: 2 * float} }

// mapRows fills dst, in rows of n, with what value makes of each column i. The source at from has values of
// size bytes, and moves on a row at a time.
func (v isa) mapRows(n, from gp, size uint8, value func(d doubles, i gp, x vec)) {
	dst := get(base("dst"))
	end, top, test := pointer(dst, get(length("dst"))), label("row"), label("test")
	JMP(test)
	place(top)
	v.eachDouble(n, func(d doubles, i gp) {
		x := d.vec()
		value(d, i, x)
		d.narrow(x, at(dst, i))
	})
	LEAQ(Mem{Base: from, Index: n, Scale: size}, from)
	LEAQ(at(dst, n), dst)
	place(test)
	CMPQ(dst, end)
	JCS(top)
}

func (v isa) scaling() {
	v.kernel("addFourRows", "func(sums, squares, origin []float64, rows []float32)", func() {
		sums, squares, origin, n := get(base("sums")), get(base("squares")), get(base("origin")), get(length("origin"))
		rows := []gp{get(base("rows"))}
		for range 3 {
			rows = append(rows, pointer(rows[len(rows)-1], n))
		}
		v.eachDouble(n, func(d doubles, i gp) {
			x := collect(4, func(int) vec { return d.vec() })
			addTo := func(total Mem) {
				left, right := d.vec(), d.vec()
				d.add(x[0], x[1], left)
				d.add(x[2], x[3], right)
				d.add(left, right, left)
				d.add(total, left, left)
				d.move(left, total)
			}
			for r, row := range rows {
				d.widen(at(row, i), x[r])
				d.sub(atDouble(origin, i), x[r], x[r])
			}
			addTo(atDouble(sums, i))
			for _, distance := range x {
				d.mul(distance, distance, distance)
			}
			addTo(atDouble(squares, i))
		})
	})

	v.kernel("rescale", "func(dst, rows []float32, shift, scale []float64)", func() {
		row, shift, scale := get(base("rows")), get(base("shift")), get(base("scale"))
		v.mapRows(get(length("shift")), row, float, func(d doubles, i gp, x vec) {
			d.widen(at(row, i), x)
			d.sub(atDouble(shift, i), x, x)
			d.mul(atDouble(scale, i), x, x)
		})
	})

	v.kernel("standardise", "func(dst []float32, values, mean, deviation []float64)", func() {
		values, mean, deviation := get(base("values")), get(base("mean")), get(base("deviation"))
		v.mapRows(get(length("mean")), values, 2*float, func(d doubles, i gp, x vec) {
			d.move(atDouble(values, i), x)
			d.sub(atDouble(mean, i), x, x)
			d.div(atDouble(deviation, i), x, x)
		})
	})
}

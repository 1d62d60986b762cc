package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// tileSide is simd.TileSide.
const tileSide = 6

// transform takes two vectors of channels at a time in AVX-512, so that each weight serves twice.
func (v isa) transform() {
	v.kernel("transform", "func(dst, src Squares, t, bias []float32)", func() {
		end := spill(pointer(base("t"), get(length("t"))))
		srcDown, dstDown := spill(inBytes(arg("src.Down"))), spill(inBytes(arg("dst.Down")))
		srcRight, dstRight := inBytes(arg("src.Right")), spill(inBytes(arg("dst.Right")))
		eachRow := func(body func(weights gp)) {
			weights, top := get(base("t")), label("row")
			place(top)
			body(weights)
			ADDQ(I8(tileSide*float), weights)
			CMPQ(weights, end)
			JB(top)
		}
		count(length("dst.Corners"), func(n gp) {
			channels := func(vectors int, c gp, m mask) {
				square := func(name string) gp {
					return pointer(pointer(base(name+".Data"), get32(at(get(base(name+".Corners")), n))), c)
				}
				each := func(p gp, f func(e int, place Mem) vec) []vec {
					return collect(vectors, func(e int) vec { return f(e, Mem{Base: p, Disp: e * v.bytes()}) })
				}
				src, dst := square("src"), square("dst")
				bias := each(pointer(base("bias"), c), func(_ int, b Mem) vec { return v.load(b, m) })
				eachRow(func(weights gp) {
					x := collect(tileSide, func(int) []vec { return collect(vectors, func(int) vec { return v.zero() }) })
					row := get(src)
					for k := range tileSide {
						weight := Mem{Base: weights, Disp: k * float}
						TESTL(U32(1<<31-1), weight)
						unless(JZ, func() {
							w, p := v.splat(weight), get(row)
							for j := range x {
								each(advance(p, srcRight), func(e int, in Mem) vec { return accumulate(x[j][e], w, v.operand(in, m)) })
							}
						})
						ADDQ(srcDown, row)
					}
					out := advance(dst, dstDown)
					eachRow(func(weights gp) {
						sums := collect(vectors, func(e int) vec { return v.clone(bias[e]) })
						for j := range x {
							w := v.splat(Mem{Base: weights, Disp: j * float})
							for e, sum := range sums {
								accumulate(sum, w, x[j][e])
							}
						}
						for e, sum := range sums {
							v.store(sum, Mem{Base: out, Disp: e * v.bytes()}, m)
						}
						ADDQ(dstRight, out)
					})
				})
			}
			c := number(0)
			if v == avx512 {
				strides(c, length("bias"), 2*v.lanes, func() { channels(2, c, nil) })
			}
			v.sweepFrom(c, length("bias"), func(c gp, m mask) { channels(1, c, m) })
		})
	})
}

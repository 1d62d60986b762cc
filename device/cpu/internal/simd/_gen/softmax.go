package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

func (v isa) softmax() {
	const faintest = -64
	v.kernel("softmax", "func(z Matrix, classes int, c Columns)", func() {
		stride := inBytes(arg("z.Stride"))
		v.sweep(length("c.Scale"), func(j gp, m mask) {
			eachClass := func(body func(z Mem)) {
				p := corner("z", nil, j)
				repeat(arg("classes"), func() {
					body(Mem{Base: p})
					ADDQ(stride, p)
				})
			}
			column := func(name string) Mem { return at(get(base(name)), j) }

			largest, sum := v.load(column("z.Data"), m), v.zero()
			eachClass(func(z Mem) { VMAXPS(v.operand(z, m), largest, largest) })
			eachClass(func(z Mem) {
				x, floor := v.sub(v.load(z, m), largest), v.constant(faintest)
				e := v.when(v.compare(x, notLess, floor), v.boundedExp(v.atLeast(x, floor)))
				VADDPS(e, sum, sum)
				v.store(e, z, m)
			})
			scale := v.load(column("c.Scale"), m)
			gain, shift := v.div(scale, sum), v.mul(scale, v.sub(v.zero(), v.splat(arg("c.Offset"))))
			eachClass(func(z Mem) { v.store(v.fma(v.load(z, m), gain, shift), z, m) })
			v.store(largest, column("c.Largest"), m)
			v.store(v.log(sum), column("c.LogSum"), m)
		})
	})
}

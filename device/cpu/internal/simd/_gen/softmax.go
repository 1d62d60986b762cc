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

			// eachTarget is eachClass with each column's choice between two values.
			eachTarget := func(on, off vec, body func(z Mem, target vec)) {
				left := v.load(column("c.Class"), m)
				eachClass(func(z Mem) {
					body(z, v.replace(v.clone(off), v.compare(left, equal, v.zero()), on))
					VSUBPS(v.constant(1), left, left)
				})
			}

			largest, sum, expected := v.load(column("z.Data"), m), v.zero(), v.zero()
			on, off := v.splat(arg("c.On")), v.splat(arg("c.Off"))
			eachClass(func(z Mem) { VMAXPS(v.operand(z, m), largest, largest) })
			eachTarget(on, off, func(z Mem, target vec) {
				x, floor := v.sub(v.load(z, m), largest), v.constant(faintest)
				accumulate(expected, target, v.when(v.compare(target, notEqual, v.zero()), x))
				e := v.when(v.compare(x, notLess, floor), v.boundedExp(v.atLeast(x, floor)))
				VADDPS(e, sum, sum)
				v.store(e, z, m)
			})
			scale := v.load(column("c.Scale"), m)
			gain, negative := v.div(scale, sum), v.sub(v.zero(), scale)
			eachTarget(v.mul(on, negative), v.mul(off, negative), func(z Mem, shift vec) {
				v.store(v.fma(v.load(z, m), gain, shift), z, m)
			})
			logSum := v.log(sum)
			v.store(largest, column("c.Largest"), m)
			v.store(logSum, column("c.LogSum"), m)
			v.store(v.sub(logSum, expected), column("c.Loss"), m)
		})
	})
}

package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

func (v isa) elementwise() {
	one := func() vec { return v.constant(1) }

	v.unary("relu", func(x vec) vec { return v.atLeast(x, v.zero()) })
	v.unary("sigmoid", v.sigmoid)
	v.unary("tanh", v.tanh)
	v.unary("exp", v.exp)
	v.unary("log", v.log)
	v.unary("sqrt", func(x vec) vec { return v.op1(VSQRTPS, x) })
	v.unary("softplus", v.softplus)

	v.binary("add", v.add)
	v.binary("sub", v.sub)
	v.binary("mul", v.mul)
	v.binary("div", v.div)
	v.binary("max", func(a, b vec) vec { return v.replace(v.atLeast(a, b), v.compare(b, unordered, b), b) })
	v.binary("equal", func(a, b vec) vec { return v.when(v.compare(a, equal, b), one()) })
	v.binary("greater", func(a, b vec) vec { return v.when(v.compare(a, greater, b), one()) })
	v.binary("reluGrad", func(a, b vec) vec { return v.when(v.compare(b, greater, v.zero()), a) })
	v.binary("sigmoidGrad", func(a, b vec) vec { return v.mul(v.mul(a, b), v.sub(one(), b)) })
	v.binary("tanhGrad", func(a, b vec) vec { return v.mul(a, v.fma(v.sub(v.zero(), b), b, one())) })

	v.kernel("affine", "func(dst, x []float32, scale, shift float32)", func() {
		scale, shift := v.splat(arg("scale")), v.splat(arg("shift"))
		v.mapping(func(x ...vec) vec { return v.fma(x[0], scale, shift) }, "x")
	})
	v.kernel("addScaled", "func(dst, x []float32, scale float32)", func() {
		scale := v.splat(arg("scale"))
		v.mapping(func(x ...vec) vec { return v.fma(x[0], scale, x[1]) }, "x", "dst")
	})
	v.kernel("dropout", "func(dst, x []float32, d Drop)", v.dropout)
	v.kernel("finite", "func(x []float32) bool", v.finite)
}

// finite gathers the bits of x − x, which is zero or NaN.
func (v isa) finite() {
	x, all := get(base("x")), v.zero()
	v.sweep(get(length("x")), func(i gp, m mask) {
		values := v.load(at(x, i), m)
		VORPS(v.sub(values, values), all, all)
	})
	nans := v.lanesOf(v.compare(all, unordered, all)).As32()
	TESTL(nans, nans)
	SETEQ(address(ReturnIndex(0)))
}

// mapping fills dst with a function of the named slices.
func (v isa) mapping(f func(x ...vec) vec, names ...string) {
	dst, inputs := get(base("dst")), collect(len(names), func(n int) gp { return get(base(names[n])) })
	v.sweep(get(length("dst")), func(i gp, m mask) {
		x := collect(len(inputs), func(n int) vec { return v.load(at(inputs[n], i), m) })
		v.store(f(x...), at(dst, i), m)
	})
}

func (v isa) unary(name string, f func(x vec) vec) {
	v.kernel(name, "func(dst, x []float32)", func() { v.mapping(func(x ...vec) vec { return f(x[0]) }, "x") })
}

func (v isa) binary(name string, f func(a, b vec) vec) {
	v.kernel(name, "func(dst, a, b []float32)", func() {
		v.mapping(func(x ...vec) vec { return f(x[0], x[1]) }, "a", "b")
	})
}

func (v isa) dropout() {
	key := get(arg("d.Key"))
	index := op2(v, VPADDD, op2(v, VPADDD, v.iota(), v.splat(arg("d.First"))), v.integer(key))
	SHRQ(U8(32), key)
	high, scale := v.integer(key), v.splat(arg("d.Scale"))
	sign := v.bits(1 << 31) // flipping it makes a signed comparison unsigned
	threshold := v.xor(v.splat(arg("d.Threshold")), sign)
	v.mapping(func(x ...vec) vec {
		drawn := v.xor(v.mix(v.xor(v.mix(index), high)), sign)
		VPADDD(v.bits(uint32(v.lanes)), index, index)
		return v.replace(v.mul(x[0], scale), v.compareIntegers(threshold, VPCMPGTD, drawn), v.zero())
	}, "x")
}

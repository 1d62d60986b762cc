package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// The functions of this file are within a few units in the last place.

const mantissaBits = 23

// polynomial is Σ coefficient(i)·xⁱ, for i below terms.
func (v isa) polynomial(x vec, terms int, coefficient func(i float64) float64) vec {
	sum := v.constant(coefficient(float64(terms - 1)))
	for i := terms - 2; i >= 0; i-- {
		sum = v.fma(sum, x, v.constant(coefficient(float64(i))))
	}
	return sum
}

// reduce splits eˣ into 2ⁿ·(1 + p), with n whole, by Taylor's series on what is left of x.
func (v isa) reduce(x vec) (n, p vec) {
	const rounder = 3 << (mantissaBits - 1) // adding it drops the fraction
	high := float64(float32(math.Ln2))
	n = v.sub(v.fma(v.constant(math.Log2E), x, v.constant(rounder)), v.constant(rounder))
	r := accumulate(v.fma(v.constant(-high), n, x), n, v.constant(high-math.Ln2))
	return n, v.mul(r, v.polynomial(r, 7, func(i float64) float64 { return 1 / math.Gamma(i+2) }))
}

// scale is x·2ⁿ.
func (v isa) scale(x, n vec) vec {
	if v == avx512 {
		return op2(v, VSCALEFPS, x, n)
	}
	// In two halves, since 2ⁿ itself may be out of range.
	whole := v.op1(VCVTPS2DQ, n)
	half := op2(v, VPSRAD, whole, U8(1))
	for _, e := range []vec{half, op2(v, VPSUBD, whole, half)} {
		x = v.mul(x, op2(v, VPSLLD, op2(v, VPADDD, e, v.bits(127)), U8(mantissaBits)))
	}
	return x
}

func (v isa) clamp(x vec, low, high float64) vec {
	return v.atMost(v.atLeast(x, v.constant(low)), v.constant(high))
}

// boundedExp is eˣ for x between −104 and 89, which give 0 and +Inf.
func (v isa) boundedExp(x vec) vec {
	n, p := v.reduce(x)
	return v.scale(v.add(p, v.constant(1)), n)
}

func (v isa) exp(x vec) vec { return v.boundedExp(v.clamp(x, -104, 89)) }

func (v isa) sigmoid(x vec) vec {
	return v.div(v.constant(1), v.add(v.constant(1), v.exp(v.sub(v.zero(), x))))
}

// tanh is e/(e + 2), where e = e²ˣ − 1 is found without cancellation.
func (v isa) tanh(x vec) vec {
	n, p := v.reduce(v.clamp(v.add(x, x), -20, 20))
	power := v.scale(v.constant(1), n)
	e := v.fma(p, power, v.sub(power, v.constant(1)))
	return v.div(e, v.add(e, v.constant(2)))
}

// log1p is log(1 + x) for x from −0.5 to 1, as 2·atanh(x/(x + 2)).
func (v isa) log1p(x vec) vec {
	s := v.div(x, v.add(x, v.constant(2)))
	return v.mul(s, v.polynomial(v.mul(s, s), 7, func(i float64) float64 { return 2 / (2*i + 1) }))
}

// normalLog is log x for a positive, finite and normal x, as log(m·2ⁿ) with m between √½ and √2.
func (v isa) normalLog(x vec) vec {
	n := op2(v, VPSRAD, op2(v, VPSUBD, x, v.constant(math.Sqrt2/2)), U8(mantissaBits))
	m := op2(v, VPSUBD, x, op2(v, VPSLLD, n, U8(mantissaBits)))
	return v.fma(v.op1(VCVTDQ2PS, n), v.constant(math.Ln2), v.log1p(v.sub(m, v.constant(1))))
}

func (v isa) log(x vec) vec {
	const lift = 1 << mantissaBits
	subnormal := v.compare(x, less, v.constant(0x1p-126))
	y := v.normalLog(v.replace(v.clone(x), subnormal, v.mul(x, v.constant(lift))))
	y = v.sub(y, v.when(subnormal, v.constant(math.Log(lift))))
	y = v.replace(y, v.compare(x, notLess, v.constant(math.Inf(1))), x)
	y = v.replace(y, v.compare(x, less, v.zero()), v.constant(math.NaN()))
	return v.replace(y, v.compare(x, equal, v.zero()), v.constant(math.Inf(-1)))
}

func (v isa) softplus(x vec) vec {
	return v.add(v.atLeast(x, v.zero()), v.log1p(v.exp(v.sub(v.zero(), v.abs(x)))))
}

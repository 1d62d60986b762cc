package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// This file follows package random, bit for bit.

const (
	mulA = 0x85ebca6b
	mulB = 0xc2b2ae35
)

func (v isa) foldBits(x vec, shift int) vec { return v.xor(x, op2(v, VPSRLD, x, U8(shift))) }

// mix is the 32-bit finalizer.
func (v isa) mix(x vec) vec {
	x = op2(v, VPMULLD, v.foldBits(x, 16), v.bits(mulA))
	x = op2(v, VPMULLD, v.foldBits(x, 13), v.bits(mulB))
	return v.foldBits(x, 16)
}

// shuffle makes each pass over all of dst, so that the vectors' long chains overlap.
func (v isa) shuffle() {
	v.kernel("shuffle", "func(f Feistel, dst []int32, first uint32)", func() {
		dst, n, lowBits := get(base("dst")), get(length("dst")), v.splat(arg("f.LowBits"))
		lowDrop, highDrop := op2(v, VPSUBD, v.bits(32), lowBits), op2(v, VPSUBD, v.bits(32), v.splat(arg("f.HighBits")))
		round := func(half, other vec, combine func(...Op), key string, drop vec) vec {
			x := op2(v, VPMULLD, op2(v, combine, other, v.splat(arg(key))), v.bits(mulA))
			return v.xor(half, op2(v, VPSRLVD, op2(v, VPMULLD, v.foldBits(x, 15), v.bits(mulB)), drop))
		}
		network := func(x vec) vec {
			high := op2(v, VPSRLVD, x, lowBits)
			low := v.xor(x, op2(v, VPSLLVD, high, lowBits))
			high = round(high, low, VPADDD, "f.A", highDrop)
			low = round(low, high, VPADDD, "f.B", lowDrop)
			high = round(high, low, VPSUBD, "f.B", highDrop)
			low = round(low, high, VPSUBD, "f.A", lowDrop)
			return v.xor(op2(v, VPSLLVD, high, lowBits), low)
		}
		last, outside := op2(v, VPSUBD, v.splat(arg("f.N")), v.bits(1)), v.zero()
		pass := func(next func(i gp, m mask) vec) {
			VXORPS(outside, outside, outside)
			v.sweep(n, func(i gp, m mask) {
				x := next(i, m)
				v.store(x, at(dst, i), m)
				if m != nil {
					x = v.when(m, x)
				}
				VORPS(op2(v, VPSUBD, last, x), outside, outside) // negative if x is out of range
			})
		}
		start, again := op2(v, VPADDD, v.iota(), v.splat(arg("first"))), label("again")
		pass(func(i gp, _ mask) vec { return network(op2(v, VPADDD, start, v.integer(i))) })
		place(again)
		lanes := v.lanesOf(v.compareIntegers(v.zero(), VPCMPGTD, outside))
		TESTL(lanes.As32(), lanes.As32())
		unless(JZ, func() {
			pass(func(i gp, m mask) vec {
				x := v.load(at(dst, i), m)
				return v.replace(x, v.compareIntegers(x, VPCMPGTD, last), network(x))
			})
			JMP(again)
		})
	})
}

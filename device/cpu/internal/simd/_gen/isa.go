package main

import (
	"fmt"
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// isa hides the differences between the instruction sets. Unless they say otherwise, its methods leave
// their operands alone and return a new register.
type isa struct {
	name  string
	lanes int
}

var (
	avx512 = isa{"AVX512", 16}
	avx2   = isa{"AVX2", 8}
)

type vec = reg.VecVirtual

// mask selects lanes: it is a K register in AVX-512 and a vector in AVX2. A nil mask selects them all.
type mask = reg.Register

func (v isa) bytes() int { return v.lanes * float }

func (v isa) vec() vec {
	if v == avx512 {
		return ZMM()
	}
	return YMM()
}

func (v isa) zero() vec {
	r := v.vec()
	VXORPS(r, r, r)
	return r
}

func (v isa) clone(x vec) vec {
	r := v.vec()
	VMOVAPS(x, r)
	return r
}

func (v isa) splat(x Mem) vec {
	r := v.vec()
	VBROADCASTSS(x, r)
	return r
}

// splatQuad fills a vector with copies of four floats.
func (v isa) splatQuad(x Mem) vec {
	r := v.vec()
	if v == avx512 {
		VBROADCASTF32X4(x, r)
	} else {
		VBROADCASTF128(x, r)
	}
	return r
}

var tables = map[string]Mem{}

// table is read-only data, emitted once.
func table(name string, words ...uint32) Mem {
	if _, ok := tables[name]; !ok {
		tables[name] = GLOBL(name, RODATA|NOPTR)
		for i, w := range words {
			DATA(i*float, U32(w))
		}
	}
	return tables[name]
}

func (v isa) bits(b uint32) vec      { return v.splat(table(fmt.Sprintf("x%08x", b), b)) }
func (v isa) constant(x float64) vec { return v.bits(math.Float32bits(float32(x))) }

// indexes is a vector of integers, given lane by lane.
func (v isa) indexes(name string, f func(lane int) int) vec {
	return v.load(table(name+v.name, collect(v.lanes, func(i int) uint32 { return uint32(f(i)) })...), nil)
}

func (v isa) iota() vec { return v.indexes("iota", func(lane int) int { return lane }) }

// first selects the first n lanes, for n from 0 to 255.
func (v isa) first(n gp) mask {
	if v == avx512 {
		ones, k := number(-1), K()
		BZHIQ(n, ones, ones)
		KMOVW(ones.As32(), k)
		return k
	}
	return op2(v, VPCMPGTD, v.integer(n), v.iota())
}

// integer fills a vector with a register's lower half.
func (v isa) integer(n gp) vec {
	r := v.vec()
	VMOVD(n.As32(), r.AsX())
	VPBROADCASTD(r.AsX(), r)
	return r
}

// load reads the selected lanes, and zeroes the others.
func (v isa) load(from Mem, m mask) vec {
	r := v.vec()
	switch {
	case m == nil:
		VMOVUPS(from, r)
	case v == avx512:
		VMOVUPS_Z(from, m, r)
	default:
		VMASKMOVPS(from, m, r)
	}
	return r
}

// operand is load for a value that is used once, which an instruction can read for itself.
func (v isa) operand(from Mem, m mask) Op {
	if m == nil {
		return from
	}
	return v.load(from, m)
}

func (v isa) store(x vec, to Mem, m mask) {
	switch {
	case m == nil:
		VMOVUPS(x, to)
	case v == avx512:
		VMOVUPS(x, m, to)
	default:
		VMASKMOVPS(x, m, to)
	}
}

// sweep runs body on each vector of n floats, the last one masked; i counts floats.
func (v isa) sweep(n Op, body func(i gp, m mask)) { v.sweepFrom(number(0), n, body) }

func (v isa) sweepFrom(i gp, n Op, body func(i gp, m mask)) {
	strides(i, n, v.lanes, func() { body(i, nil) })
	left := minus(n, i)
	unless(JZ, func() { body(i, v.first(left)) })
}

// op2 applies an instruction to operands in Intel's order. It takes either of avo's two signatures.
func op2[F func(...Op) | func(a, b, c Op)](v isa, instruction F, a, b Op) vec {
	r := v.vec()
	switch emit := any(instruction).(type) {
	case func(...Op):
		emit(b, a, r)
	case func(a, b, c Op):
		emit(b, a, r)
	}
	return r
}

func (v isa) op1(instruction func(...Op), x Op) vec {
	r := v.vec()
	instruction(x, r)
	return r
}

func (v isa) add(a, b vec) vec { return op2(v, VADDPS, a, b) }
func (v isa) sub(a, b vec) vec { return op2(v, VSUBPS, a, b) }
func (v isa) mul(a, b vec) vec { return op2(v, VMULPS, a, b) }
func (v isa) div(a, b vec) vec { return op2(v, VDIVPS, a, b) }
func (v isa) xor(a, b vec) vec { return op2(v, VXORPS, a, b) }
func (v isa) abs(x vec) vec    { return op2(v, VANDPS, x, v.bits(math.MaxInt32)) }

// atLeast and atMost keep a NaN in x.
func (v isa) atLeast(x, limit vec) vec { return op2(v, VMAXPS, limit, x) }
func (v isa) atMost(x, limit vec) vec  { return op2(v, VMINPS, limit, x) }

// fma is a·b + c. It uses up a, whose register it returns.
func (v isa) fma(a, b, c vec) vec {
	VFMADD213PS(c, b, a)
	return a
}

// accumulate adds a·b to sum, in place.
func accumulate(sum, a vec, b Op) vec {
	VFMADD231PS(b, a, sum)
	return sum
}

// The predicates of VCMPPS. Those that start with "not" hold for NaN.
const (
	equal     = 0x00
	less      = 0x11
	unordered = 0x03
	notEqual  = 0x04
	notLess   = 0x15
	greater   = 0x1e
)

func (v isa) compare(a vec, predicate int, b vec) mask {
	var m mask = YMM()
	if v == avx512 {
		m = K()
	}
	VCMPPS(U8(predicate), b, a, m)
	return m
}

// compareIntegers applies VPCMPEQD or VPCMPGTD.
func (v isa) compareIntegers(a vec, instruction func(...Op), b vec) mask {
	var m mask = YMM()
	if v == avx512 {
		m = K()
	}
	instruction(b, a, m)
	return m
}

// lanesOf has a bit for each selected lane.
func (v isa) lanesOf(m mask) gp {
	r := GP64()
	if v == avx512 {
		KMOVW(m, r.As32())
	} else {
		VMOVMSKPS(m, r.As32())
	}
	return r
}

// when is x in the selected lanes, and 0 in the others.
func (v isa) when(m mask, x vec) vec {
	if v == avx2 {
		return op2(v, VANDPS, x, m)
	}
	r := v.vec()
	VMOVAPS_Z(x, m, r)
	return r
}

// replace puts x into the selected lanes of old, in place.
func (v isa) replace(old vec, m mask, x vec) vec {
	if v == avx512 {
		VBLENDMPS(x, old, m, old)
	} else {
		VBLENDVPS(m, x, old, old)
	}
	return old
}

package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// tinyState is device.TinyState.
const tinyState = 1e-30

// weights is one vector of weights on its way through an update.
type weights struct {
	isa
	at func(slice string) Mem
	m  mask

	move  vec // first the gradient, and in the end how far the weights move at a rate of 1
	other vec
}

// phase is a part of an update.
type phase func(*weights)

// decay is Decay·w.
func (w *weights) decay() vec {
	return op2(w.isa, VMULPS, w.load(w.at("s.Weights"), w.m), w.operand(w.at("s.Decay"), w.m))
}

// invariant gives a value that a loop needs. It is kept in a register where there are enough of them, and
// elsewhere loaded once for each phase.
func (v isa) invariant(load func() vec) func() vec {
	if v == avx512 {
		x := load()
		return func() vec { return x }
	}
	var x vec
	loaded := -1
	return func() vec {
		if loaded != phasesBegun {
			x, loaded = load(), phasesBegun
		}
		return x
	}
}

// phasesBegun counts the phases emitted so far, which tells an invariant when its register has been given up.
var phasesBegun int

func (v isa) step(name string) func() vec {
	return v.invariant(func() vec { return v.splat(arg("step." + name)) })
}

// averager gives a function that sets a state to β·state + x, or to zero if that is tiny, and returns it.
func (v isa) averager(state, beta string, signed bool) func(w *weights, x vec) vec {
	keep, tiny := v.step(beta), v.invariant(func() vec { return v.constant(tinyState) })
	size := func(x vec) vec { return x }
	if signed {
		magnitude := v.invariant(func() vec { return v.bits(math.MaxInt32) })
		size = func(x vec) vec { return op2(v, VANDPS, x, magnitude()) }
	}
	return func(w *weights, x vec) vec {
		x = accumulate(x, keep(), v.operand(w.at(state), w.m))
		x = v.when(v.compare(size(x), notLess, tiny()), x)
		v.store(x, w.at(state), w.m)
		return x
	}
}

func (v isa) updates() {
	const signature = "func(s State, grad []float32, step Step)"
	v.kernel("sgd", signature, func() {
		factor := v.step("Factor")
		v.update(func(w *weights) { w.move = v.mul(v.add(w.move, w.decay()), factor()) })
	})
	v.kernel("momentum", signature, func() {
		factor, first := v.step("Factor"), v.averager("s.First", "Beta1", true)
		v.update(func(w *weights) { w.move = v.mul(first(w, v.add(w.move, w.decay())), factor()) })
	})
	v.kernel("adam", signature, func() {
		first, second := v.averager("s.First", "Beta1", true), v.averager("s.Second", "Beta2", false)
		factor, gain1, gain2, epsilon := v.step("Factor"), v.step("Gain1"), v.step("Gain2"), v.step("Epsilon")
		rule := []phase{
			func(w *weights) { w.other = second(w, v.mul(v.mul(gain2(), w.move), w.move)) },
			func(w *weights) { w.other, w.move = v.op1(VSQRTPS, w.other), first(w, v.mul(gain1(), w.move)) },
			func(w *weights) { w.move = v.div(v.mul(w.move, factor()), v.add(w.other, epsilon())) },
		}
		done := label("done")
		CMPB(arg("step.Decays"), I8(0))
		unless(JNE, func() {
			v.update(rule...)
			JMP(done)
		})
		decay := func(share func() vec) phase { return func(w *weights) { accumulate(w.move, share(), w.decay()) } }
		v.update(append(append([]phase{decay(v.step("Coupled"))}, rule...), decay(v.step("Decoupled")))...)
		place(done)
	})
}

// update emits a rule. It takes several vectors abreast through each phase, since a processor cannot
// look far enough ahead to overlap such long chains by itself.
func (v isa) update(phases ...phase) {
	abreast := 1
	if len(phases) > 1 {
		abreast = 4 // no more than SameLen weights
	}
	slices := map[string]gp{}
	for _, name := range []string{"grad", "s.Weights", "s.First", "s.Second", "s.Rate", "s.Decay"} {
		slices[name] = get(base(name))
	}
	vectors := func(n int, i gp, m mask) {
		own := get(i)
		ANDQ(arg("s.Mask"), own)
		all := collect(n, func(j int) *weights {
			w := &weights{isa: v, m: m, at: func(name string) Mem {
				if name == "s.Rate" || name == "s.Decay" {
					return at(slices[name], own).Offset(j * v.bytes())
				}
				return at(slices[name], i).Offset(j * v.bytes())
			}}
			w.move = v.load(w.at("grad"), m)
			return w
		})
		for _, phase := range phases {
			phasesBegun++
			for _, w := range all {
				phase(w)
			}
		}
		for _, w := range all {
			next := v.load(w.at("s.Weights"), m)
			VFNMADD231PS(v.operand(w.at("s.Rate"), m), w.move, next)
			v.store(next, w.at("s.Weights"), m)
		}
	}
	i, n := number(0), get(length("grad"))
	if abreast > 1 {
		strides(i, n, abreast*v.lanes, func() { vectors(abreast, i, nil) })
	}
	v.sweepFrom(i, n, func(i gp, m mask) { vectors(1, i, m) })
}

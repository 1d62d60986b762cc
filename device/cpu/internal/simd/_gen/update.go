package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// tinyState is device.TinyState.
const tinyState = 1e-30

// weights is one vector of weights with what an update needs.
type weights struct {
	w, g, rate    vec
	decay         vec // Decay·w
	first, second Mem
	m             mask
}

func (v isa) updates() {
	step := func(name string) vec { return v.splat(arg("step." + name)) }
	// average sets the state to β·state + x, and returns it.
	average := func(state Mem, m mask, beta string, x vec) vec {
		x = accumulate(x, step(beta), v.operand(state, m))
		x = v.when(v.compare(v.abs(x), notLess, v.constant(tinyState)), x)
		v.store(x, state, m)
		return x
	}

	v.update("sgd", func(s weights) vec { return v.mul(step("Factor"), v.add(s.g, s.decay)) })
	v.update("momentum", func(s weights) vec {
		return v.mul(step("Factor"), average(s.first, s.m, "Beta1", v.add(s.g, s.decay)))
	})
	v.update("adam", func(s weights) vec {
		g := accumulate(s.g, step("Coupled"), s.decay)
		mean := average(s.first, s.m, "Beta1", v.mul(step("Gain1"), g))
		square := average(s.second, s.m, "Beta2", v.mul(v.mul(step("Gain2"), g), g))
		move := v.div(v.mul(step("Factor"), mean), v.add(v.root(square), step("Epsilon")))
		return accumulate(move, step("Decoupled"), s.decay)
	})
}

// update emits a rule, given how far it moves a weight at a rate of 1.
func (v isa) update(name string, move func(weights) vec) {
	v.kernel(name, "func(s State, grad []float32, step Step)", func() {
		w, first, second := get(base("s.Weights")), get(base("s.First")), get(base("s.Second"))
		grad, rate, decay := get(base("grad")), get(base("s.Rate")), get(base("s.Decay"))
		v.sweep(get(length("grad")), func(i gp, m mask) {
			s := weights{
				w: v.load(at(w, i), m), g: v.load(at(grad, i), m), rate: v.load(at(rate, i), m),
				first: at(first, i), second: at(second, i), m: m,
			}
			s.decay = op2(v, VMULPS, s.w, v.operand(at(decay, i), m))
			VFNMADD231PS(move(s), s.rate, s.w)
			v.store(s.w, at(w, i), m)
		})
	})
}

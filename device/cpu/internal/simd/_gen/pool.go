package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
)

func (v isa) pooling() {
	v.kernel("pool", "func(out []float32, choices []int32, x []float32, w Windows)", func() {
		out, choices := get(base("out")), get(base("choices"))
		v.eachWindow(func(c gp, m mask, eachPixel pixelLoop) {
			// The comparison drops a NaN, so it is kept aside and added at the end.
			best, choice, poison, zero := v.constant(math.Inf(-1)), v.zero(), v.zero(), v.zero()
			eachPixel(func(pixel gp, e vec) {
				x := v.load(at(pixel, c), m)
				v.replace(choice, v.compare(x, greater, best), e)
				VMAXPS(best, x, best)
				v.replace(poison, v.compare(x, unordered, zero), x)
			})
			v.store(v.add(best, poison), at(out, c), m)
			v.store(choice, at(choices, c), m)
		}, out, choices)
	})
	v.kernel("unpool", "func(x, grad []float32, choices []int32, w Windows)", func() {
		grad, choices := get(base("grad")), get(base("choices"))
		v.eachWindow(func(c gp, m mask, eachPixel pixelLoop) {
			g, choice := v.load(at(grad, c), m), v.load(at(choices, c), m)
			eachPixel(func(pixel gp, e vec) {
				v.store(v.when(v.compareIntegers(choice, VPCMPEQD, e), g), at(pixel, c), m)
			})
		}, grad, choices)
	})
}

// pixelLoop runs body on each pixel of a window, with the pixel's number in every lane of e.
type pixelLoop func(body func(pixel gp, e vec))

// eachWindow runs body on each vector of channels in each window of x, and moves the pooled pointers
// on after each window.
func (v isa) eachWindow(body func(c gp, m mask, eachPixel pixelLoop), pooled ...gp) {
	channels, one := get(arg("w.Channels")), v.bits(1)
	count(length("w.Corners"), func(i gp) {
		window := pointer(base("x"), get32(at(get(base("w.Corners")), i)))
		v.sweep(channels, func(c gp, m mask) {
			body(c, m, func(visit func(pixel gp, e vec)) {
				pixels, e := get(base("w.Pixels")), v.zero()
				repeat(length("w.Pixels"), func() {
					visit(pointer(window, next32(pixels)), e)
					VPADDD(one, e, e)
				})
			})
		})
		for _, p := range pooled {
			LEAQ(at(p, channels), p)
		}
	})
}

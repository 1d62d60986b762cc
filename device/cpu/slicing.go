package cpu

import (
	"math/bits"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/cpu/internal/simd"
)

// slicing cuts a dense layer's inputs into slices. A core then keeps the same rows of the weights through
// the forward pass, the gradient and the update, and the cores exchange only the layer's outputs. Each
// slice is a sum of its own, so the slices never depend on the threads.
type slicing struct {
	batch  int
	slices []slice
}

// slice is a range of a layer's inputs, with their values in the batch.
type slice struct {
	first, inputs int
	x             simd.Matrix
}

// newSlicing makes slices of about equal work. If the work on each input is not given, it is the same.
func newSlicing(batch, inputs, outputs int, work []float32) *slicing {
	count := floorPowerOfTwo(max(2, min(8, inputs/max(384, 3*batch))))
	if batch*inputs*outputs < farCache/2 {
		count = 1 // too little work to share
	}
	l := &slicing{batch, make([]slice, count)}
	total, done, end := sum(work, 1), 0.0, 0
	for i := range l.slices {
		first := end
		_, end = piece{i, len(l.slices)}.of(inputs, cacheLine)
		if after := len(l.slices) - 1 - i; work != nil && after > 0 {
			goal := total * float64(i+1) / float64(len(l.slices))
			for end = first; end == first || end < inputs-after && done < goal; end++ {
				done += float64(work[end])
			}
		}
		l.slices[i] = slice{first: first, inputs: end - first}
	}
	return l
}

func floorPowerOfTwo(n int) int { return 1 << (bits.Len(uint(n)) - 1) }

// within finds the slices in a matrix.
func (l *slicing) within(x simd.Matrix) *slicing {
	for i := range l.slices {
		l.slices[i].x = x.From(0, l.slices[i].first)
	}
	return l
}

// apart gives each slice memory of its own. In one matrix, a core's prefetcher runs on from the end of
// each row into the next core's part, and takes it from that core's cache.
func (l *slicing) apart() *slicing {
	for i := range l.slices {
		l.slices[i].x = staggered(l.batch, l.slices[i].inputs)
	}
	return l
}

// overRows completes a stage that visits each slice. Given more threads than slices, it cuts the batch too.
func (l *slicing) overRows(s stage, visit func(slice, from, to int, s scratch)) stage {
	s.axis = bySlices
	return l.over(s, func(slice) int { return l.batch }, visit)
}

// overInputs is overRows for cutting the slice's inputs instead, which it counts from its first.
func (l *slicing) overInputs(s stage, visit func(slice, from, to int, s scratch)) stage {
	return l.over(s, func(part slice) int { return part.inputs }, visit)
}

func (l *slicing) over(s stage, size func(slice) int, visit func(slice, from, to int, s scratch)) stage {
	s.most, s.ample = len(l.slices)*divUp(size(l.slices[0]), 2*cacheLine), len(l.slices)
	s.run = func(p piece, s scratch) {
		for i, end, minor := p.split(len(l.slices)); i < end; i++ {
			if from, to := minor.of(size(l.slices[i]), cacheLine); from < to {
				visit(i, from, to, s)
			}
		}
	}
	return s
}

// multipliers prepares a product for each slice, and a stage with room for them all.
func (c *compiler) multipliers(l *slicing, each func(i int, part slice) product) (s stage, all []*multiplier) {
	for i, part := range l.slices {
		var one stage
		all = append(all, c.multiplier(&one, each(i, part)))
		s.name, s.cost, s.scratch = one.name, s.cost+one.cost, max(s.scratch, one.scratch)
	}
	return s, all
}

// slicedForward adds the stages of a product whose a is the slices: one for theirs, and one that sums them.
func (c *compiler) slicedForward(l *slicing, p product) {
	stride := roundUp(p.n, cacheLine)
	sums := matrix(floats(len(l.slices)*p.m*stride), p.m*stride)
	s, parts := c.multipliers(l, func(i int, part slice) product {
		return product{
			name: p.name + "-sliced", m: p.m, n: p.n, k: part.inputs, sparse: p.sparse,
			a: part.x, b: p.b.From(part.first, 0), out: matrix(sums.From(i, 0).Data, stride),
		}
	})
	c.add(l.overRows(s, func(i, from, to int, s scratch) { parts[i].cover(from, to, 0, p.n, s) }))

	s = stage{name: "sum-slices", axis: byRows, cost: traffic(len(sums.Data))}
	c.add(s.over(p.m, 1, func(from, to int, _ scratch) {
		for i := range l.slices {
			c.fetch(sums.From(i, 0).Data[from*stride : to*stride])
		}
		for row := from; row < to; row++ {
			out, sum := p.out.Row(row, p.n), p.bias
			for i := range l.slices {
				c.Binary[device.Add](out, sum, sums.From(i, row*stride).Data)
				sum = out
			}
			if p.relu {
				c.Unary[device.ReLU](out, out)
			}
		}
		p.finish(block{p.out.From(from, 0), from, 0, to - from, p.n})
	}))
}

// slicedUpdate makes the stage of a product whose a is the slices transposed, and which updates weights.
func (c *compiler) slicedUpdate(l *slicing, p product) stage {
	s, parts := c.multipliers(l, func(_ int, part slice) product {
		one := p
		one.m, one.a, one.descend = part.inputs, part.x, p.descend.from(part.first*p.n)
		return one
	})
	return l.overInputs(s, func(i, from, to int, s scratch) { parts[i].cover(from, to, 0, p.n, s) })
}

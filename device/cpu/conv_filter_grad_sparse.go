package cpu

import "github.com/kiln/kiln/device/cpu/internal/simd"

// framePixels counts the output's pixels as if its rows were as long as the frame's. Each then has the
// number of the frame's pixel at the corner of its patch.
func (v convolution) framePixels() int { return v.out.Height * v.line() / v.in.Channels }

// worthListing reports whether the filters' gradient is behind pooling, with rows of the filters that are
// long enough to pay for a list, and images small enough to stay in cache.
func (v convolution) worthListing() bool {
	return v.pool > 1 && v.kernelW*v.in.Channels >= 96 && v.framePixels() <= longestSum && v.framePixels()*v.out.Channels <= farCache
}

// sparseFilterGrad is filterGrad that lists, for each filter, the pixels that have a gradient, and adds up
// their patches a row of the filter at a time. So it skips the activation's zeros as well as the pooling's.
func (c *compiler) sparseFilterGrad(v convolution, g convGrad) partials {
	pooled, channels, filters, taps := v.pooled(), v.in.Channels, v.out.Channels, v.tapCount()
	run, pixels, count := v.kernelW*channels, v.framePixels(), pooled.Height*pooled.Width
	inFrame := windows(v.pooling(), v.line()/channels*filters, filters)
	sums := newPartials(v.in.Batch, (taps+1)*filters)

	s := stage{name: "conv-filter-grad-sparse", cost: c.convCost(v) / 2, ample: sums.groups, most: sums.groups * divUp(filters, cacheLine)}
	frameAt, gradAt, turnedAt := s.reserve(v.frameLen()), s.reserve(pixels*filters), s.reserve(filters*stagger(pixels))
	sumAt, listsAt := s.reserve(filters*stagger(taps)), s.reserveLists(filters, pixels)
	sumGroup := func(group, from, n int, s scratch) { // for n filters, from one on
		frame, grad, lists := s.floats(frameAt), s.floats(gradAt), s.lists(listsAt, n)
		turned, sum := s.matrix(turnedAt, stagger(pixels)), s.matrix(sumAt, stagger(taps))
		clear(grad)
		clear(sum.Data[:n*sum.Stride])
		first, last := piece{group, sums.groups}.of(v.in.Batch, 1)
		for i := first; i < last; i++ {
			c.Unpool(grad, g.grad[i*count*filters:], g.choices[i*count*filters:], inFrame)
			c.Transpose(turned, matrix(grad[from:], filters), pixels, n)
			c.Compress(lists, turned, pixels)
			c.frame(frame, &v, g.x.From(i, 0).Data)
			for row := range v.kernelH {
				part := sum.From(0, row*run)
				c.Sparse(simd.Target{Out: part, Base: part, Width: run, Floor: simd.NoFloor}, lists, matrix(frame[row*v.line():], channels))
			}
		}
		out := matrix(sums.From(group, from).Data, filters)
		c.Transpose(out, sum, n, taps)
		c.sumRows(out.Row(taps, n), nil, matrix(g.grad, filters).From(first*count, from), (last-first)*count)
	}
	s.run = func(p piece, s scratch) {
		for group, end, minor := p.split(sums.groups); group < end; group++ {
			if from, to := minor.of(filters, cacheLine); from < to {
				sumGroup(group, from, to-from, s)
			}
		}
	}
	c.add(s)
	return sums
}

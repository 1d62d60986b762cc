package cpu

import (
	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/cpu/internal/simd"
)

func (c *compiler) convFilterGrad(op device.ConvFilterGrad) {
	v, out := newConvolution(op.ConvShape, 1), c.values.Floats(op.Out)
	sums := c.filterGrad(v, convGrad{x: c.images(op.X, v.in), grad: c.values.Floats(op.Grad)})
	c.add(c.total("sum-groups", sums, 0, len(out), func(at int, sum []float32) { copy(out[at:], sum) }))
}

// filterGradient is a product with a row for each tap of the filters, and a term for each output pixel.
// Behind 2×2 pooling there is a term only for each window, whose winner chooses among four pixels.
type filterGradient struct {
	*compiler
	convolution
	convGrad
	sums partials

	// Small images are framed a bunch at a time, to make the sums long enough.
	bunch, frameStride int
	windows            int     // in an image
	rows, cols         []int32 // the taps, and the windows of a bunch
	framesAt, quadsAt  span
}

// filterGrad adds the stages that sum the gradients of the filters, followed by those of the bias.
func (c *compiler) filterGrad(v convolution, g convGrad) partials {
	if v.worthListing() {
		return c.sparseFilterGrad(v, g)
	}
	if v.pool > 2 {
		g.grad, v.pool = c.unpool(v.pooling(), g.grad, g.choices), 1
	}
	corners := v.windows().Corners
	f := &filterGradient{
		compiler: c, convolution: v, convGrad: g, sums: newPartials(v.in.Batch, (v.tapCount()+1)*v.out.Channels),
		frameStride: roundUp(v.frameLen(), cacheLine), windows: len(corners), rows: v.taps(),
	}
	f.bunch = max(1, min(128/len(corners), farCache/4/f.frameStride))
	f.cols = cross(offsets(f.bunch, f.frameStride), corners)

	s := stage{name: "conv-filter-grad", cost: c.convCost(v), ample: f.sums.groups}
	f.framesAt = s.reserve(f.bunch*f.frameStride + v.line() + v.in.Channels)
	if v.pool == 2 {
		s.name, s.cost, f.quadsAt = s.name+"-pooled", s.cost/2, s.reserve(4*f.bunch*f.frameStride)
		for _, list := range [][]int32{f.rows, f.cols} {
			for i := range list {
				list[i] *= 4
			}
		}
	}
	s.most = f.sums.groups * divUp(len(f.rows), tileRows)
	s.run = func(p piece, s scratch) {
		for group, end, minor := p.split(f.sums.groups); group < end; group++ {
			f.sum(group, minor, s)
		}
	}
	c.add(s)
	return f.sums
}

// sum finds a piece of the taps' gradients, over one group of the images.
func (f *filterGradient) sum(group int, taps piece, s scratch) {
	filters := f.out.Channels
	sum, grad := matrix(f.sums.From(group, 0).Data, filters), matrix(f.grad, filters)
	first, last := piece{group, f.sums.groups}.of(f.in.Batch, 1)
	if taps.index == 0 {
		f.sumRows(sum.Row(len(f.rows), filters), nil, grad.From(first*f.windows, 0), (last-first)*f.windows)
	}
	from, to := taps.of(len(f.rows), tileRows)
	target := simd.Target{Out: sum.From(from, 0), Width: filters, Floor: simd.NoFloor}
	for n := first; n < last; n += f.bunch {
		images := min(f.bunch, last-n)
		patches := simd.Table{Data: f.frames(n, images, s), Rows: f.rows[from:to]}
		for k := 0; k < images*f.windows; k += longestSum {
			patches.Cols = f.cols[k:min(k+longestSum, images*f.windows)]
			if row := n*f.windows + k; f.pool == 2 {
				f.Pooled(target, patches, grad.From(row, 0), f.choices[row*filters:])
			} else {
				f.Dense(target, patches, grad.From(row, 0))
			}
			target.Base = target.Out
		}
	}
}

// frames lays out some images for the product.
func (f *filterGradient) frames(first, images int, s scratch) []float32 {
	frames := s.floats(f.framesAt)
	for i := range images {
		f.frame(frames[i*f.frameStride:], &f.convolution, f.x.From(first+i, 0).Data)
	}
	if f.pool == 1 {
		return frames
	}
	quads := s.floats(f.quadsAt)[:4*images*f.frameStride]
	f.Interleave(quads, frames, f.in.Channels, f.line())
	return quads
}

package cpu

import (
	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/cpu/internal/simd"
)

// convGrad holds the operands of a convolution's backward pass. Its matrices have an image in each row.
type convGrad struct {
	x       simd.Matrix
	filter  []float32
	grad    []float32 // of the pooled output
	choices []int32
}

func (c *compiler) convInputGrad(op device.ConvInputGrad) {
	v := newConvolution(op.ConvShape, 1)
	g := convGrad{filter: c.values.Floats(op.Filter), grad: c.values.Floats(op.Grad)}
	c.inputGrad(v, g, c.images(op.Out, v.in), nil)
}

func (c *compiler) convFilterGrad(op device.ConvFilterGrad) {
	v, out := newConvolution(op.ConvShape, 1), c.values.Floats(op.Out)
	s, sums := c.filterGrad(v, convGrad{x: c.images(op.X, v.in), grad: c.values.Floats(op.Grad)})
	c.add(s, c.total("sum", sums, 0, len(out), func(at int, sum []float32) { copy(out[at:], sum) }))
}

// inputGrad adds the stages that write the gradient of the input to out, and show it to finish.
func (c *compiler) inputGrad(v convolution, g convGrad, out simd.Matrix, finish func(block)) {
	turned, channels, filters := floats(len(g.filter)), v.in.Channels, v.out.Channels
	if v.pool > 1 {
		taps := v.tapCount()
		c.add(stage{name: "transpose", cost: traffic(len(turned))}.over(taps, cacheLine, func(from, to int, _ scratch) {
			c.Transpose(matrix(turned[from:], taps), matrix(g.filter[from*filters:], filters), to-from, filters)
		}))
		c.add(c.scatterGrad(v, g, matrix(turned, taps), out, finish))
		return
	}

	// This is a convolution of the gradient, with the filters flipped and their channels swapped.
	area, size := v.kernelH*v.kernelW, channels*filters
	c.eachRow("flip", area, size, func(i int) {
		c.Transpose(matrix(turned[(area-1-i)*size:], channels), matrix(g.filter[i*size:], filters), channels, filters)
	})
	back := convolution{v.out, v.in, v.kernelH, v.kernelW, v.kernelH - 1 - v.top, v.kernelW - 1 - v.left, 1}
	c.add(c.convolve(back, convPass{
		name: "conv-input-grad", x: matrix(g.grad, imageLen(v.out)), out: out, filter: turned, finish: finish,
	}))
}

// scatterGrad finds the gradient of the input behind pooling, where each output pixel has a gradient in
// few of its channels. For each of those it adds a row of the filter, given as [filters, taps], to the
// image. It goes down the columns, so that one sum does not wait for the overlapping one before it.
func (c *compiler) scatterGrad(v convolution, g convGrad, filter, out simd.Matrix, finish func(block)) stage {
	pooled, filters := v.pooled(), v.out.Channels
	height, width, size := pooled.Height*v.pool, pooled.Width*v.pool, imageLen(pooled)
	byColumn, run := windows(v.pooling(), filters, height*filters), v.kernelW*v.in.Channels

	s := stage{name: "conv-input-grad-sparse", cost: c.convCost(v) / 3}
	frameAt, gradAt := s.reserve(v.frameLen()), s.reserve(width*height*filters)
	listsAt := s.reserveLists(width*height, filters)
	return s.each(v.in.Batch, func(n int, s scratch) {
		frame, lists := s.floats(frameAt), s.lists(listsAt, width*height)
		c.Unpool(s.floats(gradAt), g.grad[n*size:], g.choices[n*size:], byColumn)
		c.Compress(lists, s.matrix(gradAt, filters), filters)
		clear(frame)
		for i := range v.kernelH {
			for x := range width {
				column := matrix(frame, v.line()).From(i, x*v.in.Channels)
				target := simd.Target{Out: column, Base: column, Width: run, Floor: simd.NoFloor}
				c.Sparse(target, lists.Slice(x*height, (x+1)*height), filter.From(0, i*run))
			}
		}
		done, line := block{out.From(n, 0), n, 0, 1, imageLen(v.in)}, v.in.Width*v.in.Channels
		c.Copy(matrix(done.Data, line), v.inside(frame), v.in.Height, line)
		if finish != nil {
			finish(done)
		}
	})
}

// partials is a sum over a batch, in parts that are summed separately: a row for each group of the
// batch's rows. The groups depend on the sizes alone, never on the threads.
type partials struct {
	simd.Matrix
	groups int
}

// newPartials makes a power of two of groups, each of at least a number of rows.
func newPartials(batch, least, size int) partials {
	const mostGroups, mostFloats = 32, 4 << 20
	groups := floorPowerOfTwo(max(1, min(batch/least, mostGroups, mostFloats/size)))
	stride := roundUp(size, cacheLine)
	return partials{matrix(floats(groups*stride), stride), groups}
}

// total makes a stage that adds up n columns of the partial sums from first on, and hands them to use
// piece by piece.
func (c *compiler) total(name string, p partials, first, n int, use func(at int, sum []float32)) stage {
	const most = 512
	s := stage{name: name, cost: traffic(n * (p.groups + 2))}
	sumAt := s.reserve(most)
	return s.over(n, cacheLine, func(from, to int, s scratch) {
		for ; from < to; from += most {
			sum := s.floats(sumAt)[:min(most, to-from)]
			c.sumRows(sum, nil, p.From(0, first+from), p.groups)
			use(from, sum)
		}
	})
}

// filterGrad makes a stage that sums the gradients of the filters, followed by those of the bias. The
// pooling window's side is 1 or 2.
func (c *compiler) filterGrad(v convolution, g convGrad) (stage, partials) {
	filters, taps, corners := v.out.Channels, v.taps(), v.windows().Corners
	sums := newPartials(v.in.Batch, 4, (len(taps)+1)*filters)
	s := stage{name: "conv-filter-grad", cost: c.convCost(v)}

	// Small images are taken several at a time, to make the sums long enough.
	frameLen := roundUp(v.frameLen(), cacheLine)
	bunch := max(1, min(128/len(corners), farCache/4/frameLen))
	pixels := cross(offsets(bunch, frameLen), corners)
	framesAt, quadsAt := s.reserve(bunch*frameLen+v.line()+v.in.Channels), span{}
	if v.pool == 2 {
		s.name, s.cost, quadsAt = s.name+"-pooled", s.cost/3, s.reserve(4*bunch*frameLen)
		for _, list := range [][]int32{taps, pixels} {
			for i := range list {
				list[i] *= 4
			}
		}
	}

	group := func(group int, minor piece, s scratch) {
		from, to := minor.of(len(taps), tileRows)
		sum := matrix(sums.From(group, 0).Data, filters)
		target := simd.Target{Out: sum.From(from, 0), Width: filters, Floor: simd.NoFloor}
		first, last := piece{group, sums.groups}.of(v.in.Batch, 1)
		for n := first; n < last; n += bunch {
			images, frames := min(bunch, last-n), s.floats(framesAt)
			for i := range images {
				c.frame(frames[i*frameLen:], &v, g.x.From(n+i, 0).Data)
			}
			patches := simd.Table{Data: frames, Rows: taps[from:to]}
			if v.pool == 2 {
				patches.Data = s.floats(quadsAt)[:4*images*frameLen]
				c.Interleave(patches.Data, frames, v.in.Channels, v.line())
			}
			for k := 0; k < images*len(corners); k += longestSum {
				patches.Cols = pixels[k:min(k+longestSum, images*len(corners))]
				at := (n*len(corners) + k) * filters
				if v.pool == 2 {
					c.Pooled(target, patches, matrix(g.grad[at:], filters), g.choices[at:])
				} else {
					c.Dense(target, patches, matrix(g.grad[at:], filters))
				}
				target.Base = target.Out
			}
		}
		if minor.index == 0 {
			grad := matrix(g.grad, filters).From(first*len(corners), 0)
			c.sumRows(sum.Row(len(taps), filters), nil, grad, (last-first)*len(corners))
		}
	}
	s.most = sums.groups * max(1, min(len(taps)/tileRows, c.threads/sums.groups))
	s.run = func(p piece, s scratch) {
		for first, last, minor := p.split(sums.groups); first < last; first++ {
			group(first, minor, s)
		}
	}
	return s, sums
}

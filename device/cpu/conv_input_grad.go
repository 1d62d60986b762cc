package cpu

import (
	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/cpu/internal/simd"
)

// convGrad holds the operands of a convolution's backward pass.
type convGrad struct {
	x       simd.Matrix // an image in each row
	filter  []float32
	grad    []float32 // of the pooled output
	choices []int32
}

func (c *compiler) convInputGrad(op device.ConvInputGrad) {
	v := newConvolution(op.ConvShape, 1)
	g := convGrad{filter: c.values.Floats(op.Filter), grad: c.values.Floats(op.Grad)}
	c.inputGrad(v, g, c.images(op.Out, v.in), nil)
}

// inputGrad adds the stages that write the gradient of the input to out, and show it to finish.
func (c *compiler) inputGrad(v convolution, g convGrad, out simd.Matrix, finish func(block)) {
	if v.pool > 1 {
		c.scatterGrad(v, g, out, finish)
		return
	}
	// It is a convolution of the gradient, with the filters flipped and their channels swapped.
	channels, filters := v.in.Channels, v.out.Channels
	flipped, area, size := floats(len(g.filter)), v.kernelH*v.kernelW, channels*filters
	c.eachRow("flip-filters", area, size, func(i int) {
		c.Transpose(matrix(flipped[(area-1-i)*size:], channels), matrix(g.filter[i*size:], filters), channels, filters)
	})
	back := convolution{v.out, v.in, v.kernelH, v.kernelW, v.kernelH - 1 - v.top, v.kernelW - 1 - v.left, 1}
	c.convolve(back, convPass{
		name: "conv-input-grad", x: matrix(g.grad, imageLen(v.out)), filter: flipped, result: out, finish: finish,
	})
}

// scatterGrad finds the gradient of the input behind pooling, where each output pixel has a gradient in
// few of its channels. For each of those it adds the filter to the image, a row of the filter at a time.
// It goes down the columns, so that one sum does not wait for the overlapping one before it.
//
// Starting a list costs as much as several entries. So where the filters are small, the pixels across a
// window share a list, and each has a copy of the filters, moved along by its place.
func (c *compiler) scatterGrad(v convolution, g convGrad, out simd.Matrix, finish func(block)) {
	pooled, channels, filters := v.pooled(), v.in.Channels, v.out.Channels
	abreast := v.pool
	if abreast*filters*(v.kernelW+abreast-1)*channels > 2*nearCache {
		abreast = 1
	}
	run, depth := (v.kernelW+abreast-1)*channels, abreast*filters
	height, columns, size := pooled.Height*v.pool, pooled.Width*v.pool/abreast, imageLen(pooled)

	stride := roundUp(run, cacheLine)
	turned := matrix(floats(v.kernelH*depth*stride), stride) // [row of the filter, place, filter] by run
	c.eachRow("turn-filters", v.kernelH*abreast, run*filters, func(i int) {
		row, place, length := i/abreast, i%abreast, v.kernelW*channels
		c.Transpose(turned.From(i*filters, place*channels), matrix(g.filter, filters).From(row*length, 0), length, filters)
	})

	right := filters
	if abreast == 1 {
		right = height * filters
	}
	byColumn := simd.Windows{
		Corners:  cross(offsets(pooled.Height, v.pool*depth), offsets(pooled.Width, v.pool*height*filters)),
		Pixels:   cross(offsets(v.pool, depth), offsets(v.pool, right)),
		Channels: filters,
	}
	s := stage{name: "conv-input-grad-sparse", cost: c.convCost(v) / 2}
	frameAt, gradAt := s.reserve(v.frameLen()), s.reserve(columns*height*depth)
	listsAt := s.reserveLists(columns*height, depth)
	c.add(s.each(v.in.Batch, func(n int, s scratch) {
		frame, lists := s.floats(frameAt), s.lists(listsAt, columns*height)
		c.Unpool(s.floats(gradAt), g.grad[n*size:], g.choices[n*size:], byColumn)
		c.Compress(lists, s.matrix(gradAt, depth), depth)
		clear(frame)
		for row := range v.kernelH {
			for x := range columns {
				column := matrix(frame, v.line()).From(row, x*abreast*channels)
				target := simd.Target{Out: column, Base: column, Width: run, Floor: simd.NoFloor}
				c.Sparse(target, lists.Slice(x*height, (x+1)*height), turned.From(row*depth, 0))
			}
		}
		done, line := block{out.From(n, 0), n, 0, 1, imageLen(v.in)}, v.in.Width*channels
		c.Copy(matrix(done.Data, line), v.inside(frame), v.in.Height, line)
		if finish != nil {
			finish(done)
		}
	}))
}

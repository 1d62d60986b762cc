package cpu

import (
	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/cpu/internal/simd"
)

// convolution is a convolution with the max pooling after it. As a product, its first operand has a row
// for each output pixel and a column for each tap of a filter. That matrix is never formed: a simd.Table
// finds its elements in the image, which is first set in a frame of zeros if it needs padding.
type convolution struct {
	in, out          device.Images // out is before pooling
	kernelH, kernelW int
	top, left        int
	pool             int // the window's side; 1 for none
}

func newConvolution(s device.ConvShape, pool int) convolution {
	top, left := s.Padding()
	return convolution{s.In, s.Result(), s.KernelH, s.KernelW, top, left, pool}
}

func (v convolution) pooling() device.PoolShape { return device.PoolShape{In: v.out, Size: v.pool} }
func (v convolution) pooled() device.Images     { return v.pooling().Result() }
func (v convolution) tapCount() int             { return v.kernelH * v.kernelW * v.in.Channels }

// line is the length of one row of the framed image.
func (v convolution) line() int     { return (v.out.Width + v.kernelW - 1) * v.in.Channels }
func (v convolution) frameLen() int { return (v.out.Height + v.kernelH - 1) * v.line() }

// taps locates a filter's weights in a framed image, from the pixel at the filter's corner.
func (v convolution) taps() []int32 {
	return cross(offsets(v.kernelH, v.line()), offsets(v.kernelW*v.in.Channels, 1))
}

// windows locates the output pixels in a framed image.
func (v convolution) windows() simd.Windows { return windows(v.pooling(), v.line(), v.in.Channels) }

// inside is the part of a frame that holds the image.
func (v convolution) inside(frame []float32) simd.Matrix {
	return matrix(frame, v.line()).From(v.top, v.left*v.in.Channels)
}

// frame copies an image into dst, with its padding.
func (c *compiler) frame(dst []float32, v *convolution, image []float32) {
	width := v.in.Width * v.in.Channels
	if width*v.in.Height < v.frameLen() {
		clear(dst[:v.frameLen()])
	}
	c.Copy(v.inside(dst), matrix(image, width), v.in.Height, width)
}

func (c *compiler) convCost(v convolution) int {
	pixels := v.out.Len() / v.out.Channels
	return c.arithmetic(pixels*v.tapCount()*roundUp(v.out.Channels, c.Lanes)) + traffic(v.in.Len()+v.out.Len())
}

// convPass holds the operands of a convolution's forward pass. Its matrices have an image in each row.
type convPass struct {
	name         string
	x, result    simd.Matrix
	filter, bias []float32
	relu         bool
	choices      []int32     // where pooling notes its winners, or nil
	finish       func(block) // may be nil
}

// winners is where to note the winners of the windows from an index on: the choices, or else a spare place.
func (p *convPass) winners(at int, spare []int32) []int32 {
	if p.choices == nil {
		return spare
	}
	return p.choices[at:]
}

func (c *compiler) conv(op device.Conv) {
	v := newConvolution(op.ConvShape, 1)
	c.convolve(v, convPass{
		name: "conv", x: c.images(op.X, v.in), filter: c.values.Floats(op.Filter), result: c.images(op.Out, v.out),
	})
}

// convolve adds the stages of a convolution by the quicker method.
func (c *compiler) convolve(v convolution, p convPass) {
	t, pays := c.tile(v)
	if !pays {
		c.add(c.directly(v, p, v.in.Batch >= 4*c.threads))
		return
	}
	evaluate, tiled := c.winograd(t, p)
	if p.relu {
		// While the biases are all zero, as they start, a blank patch gives exactly zero. Only the direct
		// sum keeps it so, and stops the gradient at the ReLU there.
		direct, byTiles := c.directly(v, p, true), tiled.run
		tiled.scratch = max(tiled.scratch, direct.scratch)
		tiled.run = func(piece piece, s scratch) {
			if allZero(p.bias) {
				direct.run(piece, s)
			} else {
				byTiles(piece, s)
			}
		}
	}
	c.add(evaluate, tiled)
}

// directly computes a few pooling windows at a time, so the pixels that lose never leave the L1 cache.
// Unless it is told to keep images whole, threads may share one.
func (c *compiler) directly(v convolution, p convPass, wholeImages bool) stage {
	filters, area, taps, w := v.out.Channels, v.pool*v.pool, v.taps(), v.windows()
	pixels, count := cross(w.Corners, w.Pixels), len(w.Corners)
	chunk := min(count, nearRows(2*area*filters))
	chunks := divUp(count, chunk)
	inChunk := simd.Windows{Corners: offsets(chunk, area*filters), Pixels: offsets(area, filters), Channels: filters}
	target := simd.Target{Base: matrix(p.bias, 0), Width: filters, Floor: simd.NoFloor}
	if p.relu {
		target.Floor = 0
	}

	s, unit := stage{name: p.name, cost: c.convCost(v)}, 1
	if wholeImages {
		s.axis, unit = byRows, chunks
	}
	frameAt, pixelsAt, choicesAt := s.reserve(v.frameLen()), s.reserve(chunk*area*filters), s.reserve(chunk*filters)
	return s.over(v.in.Batch*chunks, unit, func(from, to int, s scratch) {
		target, inChunk, image := target, inChunk, s.floats(frameAt)
		for i := from; i < to; i++ {
			n, first := i/chunks, i%chunks*chunk
			if v.frameLen() == imageLen(v.in) {
				image = p.x.Row(n, len(image))
			} else if i == from || first == 0 {
				c.frame(image, &v, p.x.From(n, 0).Data)
			}
			size := min(chunk, count-first)
			done := block{p.result.From(n, first*filters), n, first * filters, 1, size * filters}
			if target.Out = matrix(done.Data, filters); area > 1 {
				target.Out.Data = s.floats(pixelsAt)
			}
			c.Dense(target, simd.Table{Data: image, Rows: pixels[first*area:][:size*area], Cols: taps}, matrix(p.filter, filters))
			if area > 1 {
				inChunk.Corners = inChunk.Corners[:size]
				c.Pool(done.Data, p.winners((n*count+first)*filters, s.ints(choicesAt)), target.Out.Data, inChunk)
			}
			if p.finish != nil {
				p.finish(done)
			}
		}
	})
}

package cpu

import (
	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/cpu/internal/simd"
)

// windows locates the pooling windows of an image whose pixels are the given strides apart.
func windows(p device.PoolShape, down, right int) simd.Windows {
	out := p.Result()
	return simd.Windows{
		Corners:  cross(offsets(out.Height, p.Size*down), offsets(out.Width, p.Size*right)),
		Pixels:   cross(offsets(p.Size, down), offsets(p.Size, right)),
		Channels: p.In.Channels,
	}
}

// imageLen is the number of elements in one image.
func imageLen(s device.Images) int { return s.Height * s.Width * s.Channels }

// images views a value as a matrix with an image in each row.
func (c *compiler) images(v device.Value, s device.Images) simd.Matrix {
	return matrix(c.values.Floats(v), imageLen(s))
}

func (c *compiler) maxPool(op device.MaxPool) {
	out, x := c.images(op.Out, op.Result()), c.images(op.X, op.In)
	w := windows(op.PoolShape, op.In.Width*op.In.Channels, op.In.Channels)
	s := stage{name: "max-pool", cost: traffic(op.In.Len())}
	choicesAt := s.reserve(out.Stride)
	c.add(s.each(op.In.Batch, func(n int, s scratch) {
		c.Pool(out.Row(n, out.Stride), s.ints(choicesAt), x.Row(n, x.Stride), w)
	}))
}

func (c *compiler) maxPoolGrad(op device.MaxPoolGrad) {
	out, x, grad := c.images(op.Out, op.In), c.images(op.X, op.In), c.images(op.Grad, op.Result())
	w := windows(op.PoolShape, op.In.Width*op.In.Channels, op.In.Channels)
	s := stage{name: "max-pool-grad", cost: traffic(2 * op.In.Len())}
	pooledAt, choicesAt := s.reserve(grad.Stride), s.reserve(grad.Stride)
	c.add(s.each(op.In.Batch, func(n int, s scratch) {
		c.Pool(s.floats(pooledAt), s.ints(choicesAt), x.Row(n, x.Stride), w)
		clear(out.Row(n, out.Stride)) // for the edges that no window covers
		c.Unpool(out.Row(n, out.Stride), grad.Row(n, grad.Stride), s.ints(choicesAt), w)
	}))
}

// unpool adds a stage that spreads a pooled gradient back over the whole images, and returns those.
func (c *compiler) unpool(p device.PoolShape, grad []float32, choices []int32) []float32 {
	out, size := floats(p.In.Len()), imageLen(p.Result())
	w := windows(p, p.In.Width*p.In.Channels, p.In.Channels)
	c.eachRow("unpool", p.In.Batch, imageLen(p.In), func(n int) {
		c.Unpool(out[n*imageLen(p.In):], grad[n*size:], choices[n*size:], w)
	})
	return out
}

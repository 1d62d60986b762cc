package cpu

import (
	"math"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/internal/host"
)

func (c *compiler) warp(op device.Warp) {
	out, x, step := c.values.Floats(op.Out), c.values.Floats(op.X), c.values.Counter(op.Step)
	size := op.Len() / op.Batch
	c.eachRow("warp", op.Batch, 40*size, func(n int) {
		t := host.DrawTransform(op, *step, n)
		in := x[n*size:][:size]
		at := func(row, col, ch int) float32 {
			if row < 0 || col < 0 || row >= op.Height || col >= op.Width {
				return op.Fill
			}
			return in[(row*op.Width+col)*op.Channels+ch]
		}
		for y := range op.Height {
			for x := range op.Width {
				u, v := t.X+float64(x)*t.Cos-float64(y)*t.Sin, t.Y+float64(x)*t.Sin+float64(y)*t.Cos
				col, row := int(math.Floor(u)), int(math.Floor(v))
				a, b := float32(u-float64(col)), float32(v-float64(row))
				for ch := range op.Channels {
					out[n*size+(y*op.Width+x)*op.Channels+ch] = (1-b)*((1-a)*at(row, col, ch)+a*at(row, col+1, ch)) + b*((1-a)*at(row+1, col, ch)+a*at(row+1, col+1, ch))
				}
			}
		}
	})
}

package cpu

import (
	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/cpu/internal/simd"
	"github.com/kiln/kiln/device/internal/host"
)

// warp sets each image in a frame of Fill, and samples it a channel at a time.
func (c *compiler) warp(op device.Warp) {
	out, x, step := c.images(op.Out, op.Images), c.images(op.X, op.Images), c.values.Counter(op.Step)
	pixels, width, line := op.Height*op.Width, op.Width*op.Channels, (op.Width+2)*op.Channels
	frameLen, planeLen := roundUp((op.Height+2)*line, cacheLine), roundUp(pixels, cacheLine)
	xs, ys := floats(planeLen), floats(planeLen)
	for i := range pixels {
		xs[i], ys[i] = float32(i%op.Width), float32(i/op.Width)
	}

	s := stage{name: "warp", axis: byRows, cost: 4 * op.Len()}
	frameAt, quadsAt := s.reserve(frameLen+line+op.Channels), s.reserve(4*frameLen)
	planesAt := s.reserve(op.Channels * planeLen)
	c.add(s.over(op.Batch, 1, func(from, to int, s scratch) {
		frame, quads, planes := s.floats(frameAt), s.floats(quadsAt), s.matrix(planesAt, planeLen)
		fill(frame, op.Fill)
		for n := from; n < to; n++ {
			c.Copy(matrix(frame, line).From(1, op.Channels), matrix(x.Row(n, x.Stride), width), op.Height, width)
			c.Interleave(quads, frame, op.Channels, line)
			t := host.DrawTransform(op, *step, n)
			m := simd.Mapping{
				Cos: float32(t.Cos), Sin: float32(t.Sin), X: float32(t.X + 1), Y: float32(t.Y + 1),
				MaxX: float32(op.Width + 1), MaxY: float32(op.Height + 1), Right: int32(4 * op.Channels), Down: int32(4 * line),
			}
			for channel := range op.Channels {
				c.Sample(planes.Row(channel, planeLen), quads[4*channel:], xs, ys, m)
			}
			if op.Channels == 1 {
				copy(out.Row(n, pixels), planes.Data)
			} else {
				c.Transpose(matrix(out.Row(n, out.Stride), op.Channels), planes, op.Channels, pixels)
			}
		}
	}))
}

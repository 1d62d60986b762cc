package reference

import (
	"math"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/internal/host"
	"github.com/kiln/kiln/device/random"
)

func gather(m *host.Values, op device.Gather) {
	out, rows := m.Floats(op.Out), make([]int32, op.Batch)
	host.Rows(rows, op.Order, *m.Counter(op.Step), 0, random.Feistel.Fill)
	bytes, floats := m.Bytes(op.Data), m.Floats(op.Data)
	at := func(i int) float64 { return float64(bytes[i]) }
	if m.Plan.At(op.Data).Type == device.Float32 {
		at = func(i int) float64 { return float64(floats[i]) }
	}
	for i, row := range rows {
		for j := range op.Width {
			out[i*op.Width+j] = float32(at(int(row)*op.Width+j)*float64(op.Scale) + float64(op.Shift))
		}
	}
}

func warp(m *host.Values, op device.Warp) {
	out, in := m.Floats(op.Out), m.Floats(op.X)
	eachPixel(op.Images, func(n, y, x, index int) {
		t := host.DrawTransform(op, *m.Counter(op.Step), n)
		col, row := t.X+float64(x)*t.Cos-float64(y)*t.Sin, t.Y+float64(x)*t.Sin+float64(y)*t.Cos
		for c := range op.Channels {
			sum := 0.0
			for corner := range 4 {
				i, j := int(math.Floor(row))+corner/2, int(math.Floor(col))+corner%2
				v := op.Fill
				if inside(op.Images, i, j) {
					v = in[pixel(op.Images, n, i, j)+c]
				}
				sum += float64(v) * (1 - math.Abs(row-float64(i))) * (1 - math.Abs(col-float64(j)))
			}
			out[index+c] = float32(sum)
		}
	})
}

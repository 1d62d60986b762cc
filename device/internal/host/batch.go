package host

import (
	"math"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/random"
)

// Rows fills dst with the data set's rows for a step's batch, from the batch's row first on.
// It shuffles by some form of [random.Feistel.Fill].
func Rows(dst []int32, o device.Order, step int64, first int, fill func(random.Feistel, []int32, uint32)) {
	from := step*int64(o.Batch) + int64(first)
	if o.Shuffle {
		random.RowsBy(fill, dst, from, o.Rows, o.Seed)
		return
	}
	row := int32(from % int64(o.Rows))
	for i := range dst {
		dst[i] = row
		if row++; int(row) == o.Rows {
			row = 0
		}
	}
}

// Transform is the map that a [device.Warp] draws for one image. The output pixel in column x and
// row y comes from column X + x·Cos − y·Sin and row Y + x·Sin + y·Cos of the input.
type Transform struct{ Cos, Sin, X, Y float64 }

// DrawTransform gives the map for one image of a step's batch.
func DrawTransform(o device.Warp, step int64, image int) Transform {
	key := random.Draw(o.Seed, step)
	u := func(j int, limit float32) float64 { return float64(key.Signed(uint32(4*image+j))) * float64(limit) }
	sin, cos := math.Sincos(u(0, o.Rotate))
	scale := 1 + u(1, o.Zoom)
	sin, cos = sin/scale, cos/scale
	midX, midY := float64(o.Width-1)/2, float64(o.Height-1)/2
	return Transform{cos, sin, midX - midX*cos + midY*sin + u(2, o.Shift), midY - midX*sin - midY*cos + u(3, o.Shift)}
}

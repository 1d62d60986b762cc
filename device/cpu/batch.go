package cpu

import (
	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/cpu/internal/simd"
	"github.com/kiln/kiln/device/internal/host"
)

// source is a data set, as a Gather reads it.
type source struct {
	device.Gather
	kernels *simd.Set
	data    []byte
	rowSize int // in bytes
	step    *int64
}

func (c *compiler) source(op device.Gather) *source {
	size := op.Width * c.values.Plan.At(op.Data).Type.Size()
	return &source{op, c.Set, c.values.Bytes(op.Data), size, c.values.Counter(op.Step)}
}

// choose fills rows with those of this step's batch, from its row first on.
func (d *source) choose(rows []int32, first int) { host.Rows(rows, d.Order, *d.step, first) }

func (d *source) stored(row int32) []byte { return d.data[int(row)*d.rowSize:][:d.rowSize] }

// read converts some rows of the data set into dst. Shuffled rows come from main memory, so it asks
// for each a few kilobytes before it is needed.
func (d *source) read(dst simd.Matrix, rows []int32) {
	const distance = 4 << 10
	lead := min(divUp(distance, d.rowSize), 32)
	for i := -lead; i < len(rows); i++ {
		if i+lead < len(rows) {
			d.kernels.Prefetch(d.stored(rows[i+lead])[:min(d.rowSize, distance)])
		}
		switch {
		case i < 0:
		case d.rowSize == d.Width:
			d.kernels.Widen(dst.Row(i, d.Width), d.stored(rows[i]), d.Scale, d.Shift)
		default:
			d.kernels.Affine(dst.Row(i, d.Width), device.View[float32](d.stored(rows[i])), d.Scale, d.Shift)
		}
	}
}

// density estimates the share of the values, as they are read, that are not zero.
func (d *source) density() float64 {
	samples, row, count := min(d.Rows, 128), floats(d.Width), 0
	for i := range samples {
		d.read(matrix(row, 0), []int32{int32(i * d.Rows / samples)})
		for _, v := range row {
			if v != 0 {
				count++
			}
		}
	}
	return float64(count) / float64(samples*d.Width)
}

// labels is a data set's labels, and those of the batch.
type labels struct{ all, batch []float32 }

func (c *compiler) labels(op device.Gather) *labels {
	return &labels{c.values.Floats(op.Data), c.values.Floats(op.Out)}
}

// read fills the batch's labels from its row first on.
func (l *labels) read(first int, rows []int32) {
	for i, row := range rows {
		l.batch[first+i] = l.all[row]
	}
}

// gather makes a stage that reads the batch into out, and its labels unless they are nil.
func (c *compiler) gather(op device.Gather, out simd.Matrix, labels *labels) stage {
	data := c.source(op)
	s := stage{name: "gather", cost: op.Batch * (50 + traffic(op.Width))}
	rowsAt := s.reserve(op.Batch)
	return c.over(s, op.Batch, 1, func(from, to int, s scratch) {
		rows := s.ints(rowsAt)[:to-from]
		data.choose(rows, from)
		data.read(out.From(from, 0), rows)
		if labels != nil {
			labels.read(from, rows)
		}
	})
}

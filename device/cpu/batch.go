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

// read converts some columns of rows[from:to] into dst. Shuffled rows come from main memory, so it asks
// for each a few kilobytes before it is needed, which may be in the next call.
func (d *source) read(dst simd.Matrix, rows []int32, from, to, col, cols int) {
	const distance = 6 << 10
	size := d.rowSize / d.Width
	stored := func(i int) []byte { return d.data[int(rows[i])*d.rowSize+col*size:][:cols*size] }
	lead := min(divUp(distance, cols*size), 32)
	fetch := func(i int) {
		if i < len(rows) {
			d.kernels.Prefetch(stored(i)[:min(cols*size, distance)])
		}
	}
	for i := 0; from == 0 && i < lead; i++ {
		fetch(i)
	}
	for i := from; i < to; i++ {
		fetch(i + lead)
		if size == 1 {
			d.kernels.Widen(dst.Row(i-from, cols), stored(i), d.Scale, d.Shift)
		} else {
			d.kernels.Affine(dst.Row(i-from, cols), device.View[float32](stored(i)), d.Scale, d.Shift)
		}
	}
}

// density estimates the share of the values, as they are read, that are not zero.
func (d *source) density() float64 {
	samples, row, count := min(d.Rows, 128), floats(d.Width), 0
	for i := range samples {
		d.read(matrix(row, 0), []int32{int32(i * d.Rows / samples)}, 0, 1, 0, d.Width)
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

// gatherer returns a stage that has yet to be cut, and the function for it that reads a block of the
// batch into out. It reads the labels too, unless they are nil.
func (c *compiler) gatherer(op device.Gather, out simd.Matrix, labels *labels) (stage, func(block, scratch)) {
	data := c.source(op)
	s := stage{name: "gather", cost: op.Batch * (50 + traffic(op.Width))}
	rowsAt := s.reserve(op.Batch)
	return s, func(b block, s scratch) {
		rows := s.ints(rowsAt)[:b.rows]
		data.choose(rows, b.row)
		data.read(out.From(b.row, b.col), rows, 0, b.rows, b.col, b.cols)
		if labels != nil && b.col == 0 {
			labels.read(b.row, rows)
		}
	}
}

// gather makes a stage that reads whole rows.
func (c *compiler) gather(op device.Gather, out simd.Matrix, labels *labels, axis axis) stage {
	s, read := c.gatherer(op, out, labels)
	s.axis = axis
	return s.over(op.Batch, 1, func(from, to int, s scratch) { read(block{row: from, rows: to - from, cols: op.Width}, s) })
}

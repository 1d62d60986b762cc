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
	size    int // of an element, in bytes
	step    *int64
}

func (c *compiler) source(op device.Gather) *source {
	return &source{op, c.Set, c.values.Bytes(op.Data), c.values.Plan.At(op.Data).Type.Size(), c.values.Counter(op.Step)}
}

// choose fills rows with those of this step's batch, from its row first on.
func (d *source) choose(rows []int32, first int) { host.Rows(rows, d.Order, *d.step, first) }

// read converts a slice of each of rows[from:to] into dst. Shuffled rows come from main memory, so it
// asks for each a few kilobytes before it is needed, which may be in the next call.
func (d *source) read(dst simd.Matrix, rows []int32, from, to int, part slice) {
	if d.size > 1 && part.inputs <= 8 { // too few to pay for a call
		data := device.View[float32](d.data)
		for i, row := range rows[from:to] {
			for j, x := range data[int(row)*d.Width+part.first:][:part.inputs] {
				dst.Data[i*dst.Stride+j] = x*d.Scale + d.Shift
			}
		}
		return
	}
	const distance, head = 6 << 10, 1 << 10 // the processor finds the rest of a long row by itself
	length := part.inputs * d.size
	stored := func(i int) []byte { return d.data[(int(rows[i])*d.Width+part.first)*d.size:][:length] }
	fetch := func(i int) {
		if i < len(rows) {
			d.kernels.Prefetch(stored(i)[:min(length, head)])
		}
	}
	lead := min(divUp(distance, length), 32)
	for i := 0; from == 0 && i < lead; i++ {
		fetch(i)
	}
	for i := from; i < to; i++ {
		fetch(i + lead)
		if row := dst.Row(i-from, part.inputs); d.size == 1 {
			d.kernels.Widen(row, stored(i), d.Scale, d.Shift)
		} else {
			d.kernels.Affine(row, device.View[float32](stored(i)), d.Scale, d.Shift)
		}
	}
}

// densities estimates, for each column, the share of the rows in which it is read as other than zero.
func (d *source) densities() []float32 {
	samples := min(d.Rows, 128)
	row, shares := floats(d.Width), floats(d.Width)
	for i := range samples {
		d.read(matrix(row, 0), []int32{int32(i * d.Rows / samples)}, 0, 1, slice{inputs: d.Width})
		for j, v := range row {
			if v != 0 {
				shares[j] += 1 / float32(samples)
			}
		}
	}
	return shares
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

// gatherer returns a stage that has yet to be cut, and the function for it that reads a slice of some of
// the batch's rows. It reads the labels too, unless they are nil.
func (c *compiler) gatherer(op device.Gather, labels *labels) (stage, func(part slice, from, to int, s scratch)) {
	data := c.source(op)
	s := stage{name: "gather", cost: op.Batch * (50 + traffic(op.Width))}
	rowsAt := s.reserve(op.Batch)
	return s, func(part slice, from, to int, s scratch) {
		rows := s.ints(rowsAt)[:to-from]
		data.choose(rows, from)
		data.read(part.x.From(from, 0), rows, 0, len(rows), part)
		if labels != nil && part.first == 0 {
			labels.read(from, rows)
		}
	}
}

// gather adds a stage that reads whole rows.
func (c *compiler) gather(op device.Gather, out simd.Matrix, labels *labels) {
	s, read := c.gatherer(op, labels)
	s.axis = byRows
	c.add(s.over(op.Batch, 1, func(from, to int, s scratch) { read(slice{0, op.Width, out}, from, to, s) }))
}

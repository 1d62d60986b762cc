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

// list fills rows with the batch's from one on, and then with those of the next steps.
func (d *source) list(rows []int32, from int) {
	host.Rows(rows, d.Order, *d.step, from, d.kernels.Shuffle)
}

// lookahead is the most rows by which asking for a row runs ahead of reading it.
const lookahead = 32

// reader takes a slice of each of some rows of the batch, in order. Shuffled rows come from main memory,
// so it asks for each a few kilobytes before it is needed.
type reader struct {
	*source
	part       slice
	rows, soon []int32
}

// reader starts on the batch's rows from one up to another. It keeps their list in space, which has room
// for the lookahead too.
func (d *source) reader(part slice, from, to int, space []int32) reader {
	const distance, head = 4 << 10, 1 << 10 // the processor finds the rest of a long row by itself
	rows, length := space[:to-from], part.inputs*d.size
	lead, known := min(divUp(distance, length), lookahead, len(rows)), len(rows)
	if len(rows) == d.Batch {
		known += lead // the first rows of the next step
	}
	d.list(space[:known], from)
	for i := known; i < len(rows)+lead; i++ {
		space[i] = space[known-1]
	}
	for _, row := range rows[:lead] {
		d.kernels.Prefetch(d.data[(int(row)*d.Width+part.first)*d.size:][:min(length, head)])
	}
	return reader{d, part, rows, space[lead:]}
}

func (r *reader) selection() simd.Selection {
	return simd.Selection{Rows: r.rows, Soon: r.soon, Stride: r.Width, Cols: r.part.inputs, Scale: r.Scale, Shift: r.Shift}
}

// read converts the rows into dst.
func (r *reader) read(dst simd.Matrix) {
	if r.size == 1 {
		r.kernels.GatherBytes(dst, r.data[r.part.first:], r.selection())
	} else {
		r.kernels.GatherFloats(dst, device.View[float32](r.data)[r.part.first:], r.selection())
	}
}

// readAndMultiply is read that also sets out to the first n rows of a times the transpose of dst.
func (r *reader) readAndMultiply(dst, out, a simd.Matrix, n int) {
	if r.size == 1 {
		r.kernels.GatherDotsBytes(out, a, dst, n, r.data[r.part.first:], r.selection())
	} else {
		r.kernels.GatherDotsFloats(out, a, dst, n, device.View[float32](r.data)[r.part.first:], r.selection())
	}
}

// densities estimates, for each column, the share of the rows in which it is read as other than zero. It
// gives their mean too.
func (d *source) densities() (shares []float32, mean float64) {
	samples := min(d.Rows, 128)
	row, shares := floats(d.Width), floats(d.Width)
	for i := range samples {
		one := []int32{int32(i * d.Rows / samples)}
		(&reader{d, slice{inputs: d.Width}, one, one}).read(matrix(row, 0))
		for j, v := range row {
			if v != 0 {
				shares[j] += 1 / float32(samples)
			}
		}
	}
	return shares, sum(shares, 1) / float64(d.Width)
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

// sort puts rows in order of class, since neighbours then have more of their zeros in the same places. The
// space has room for the rows, and for two more numbers than there are logits.
func (l *labels) sort(rows, space []int32) {
	drawn, starts := space[:copy(space, rows)], space[len(rows):]
	class := func(row int32) int { return max(int(l.all[row]), 0) }
	clear(starts)
	for _, row := range drawn {
		starts[class(row)+1]++
	}
	for i := 1; i < len(starts); i++ {
		starts[i] += starts[i-1]
	}
	for _, row := range drawn {
		rows[starts[class(row)]] = row
		starts[class(row)]++
	}
}

// gatherer returns a stage that has yet to be cut, and the function for it that reads a slice of some of
// the batch's rows. It reads the labels too, unless they are nil.
func (c *compiler) gatherer(op device.Gather, labels *labels) (stage, func(part slice, from, to int, s scratch)) {
	data := c.source(op)
	s := stage{name: "gather", cost: op.Batch * (50 + traffic(op.Width))}
	rowsAt := s.reserve(op.Batch + lookahead)
	return s, func(part slice, from, to int, s scratch) {
		r := data.reader(part, from, to, s.ints(rowsAt))
		r.read(part.x.From(from, 0))
		if labels != nil && part.first == 0 {
			labels.read(from, r.rows)
		}
	}
}

// gather adds a stage that reads whole rows.
func (c *compiler) gather(op device.Gather, out simd.Matrix, labels *labels) {
	s, read := c.gatherer(op, labels)
	s.axis = byRows
	c.add(s.over(op.Batch, 1, func(from, to int, s scratch) { read(slice{0, op.Width, out}, from, to, s) }))
}

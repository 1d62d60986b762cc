package data

import (
	"gorgonia.org/tensor"

	"github.com/kiln/kiln/device/random"
)

// Batches deals a data set's rows out as tensors, for feeding a graph session by hand.
type Batches struct {
	data     *Dataset
	seed     uint64
	position int64
}

// Batches starts to deal the rows, shuffled anew in each epoch.
func (d *Dataset) Batches(seed uint64) *Batches { return &Batches{data: d, seed: seed} }

// Next gives the next rows, as [Dataset.Tensors] does. An epoch's tail is filled from the next.
func (b *Batches) Next(size int) (inputs, oneHot *tensor.Dense) {
	rows := make([]int32, size)
	random.Rows(rows, b.position, b.data.Len(), b.seed)
	b.position += int64(size)
	return b.data.tensors(size, func(i int) int { return int(rows[i]) })
}

// Tensors gives every row as the model sees it, [rows, width], and its label as a one-hot row.
func (d *Dataset) Tensors() (inputs, oneHot *tensor.Dense) {
	return d.tensors(d.Len(), func(i int) int { return i })
}

func (d *Dataset) tensors(n int, row func(i int) int) (inputs, oneHot *tensor.Dense) {
	width, classes := d.Encoding.Width(), len(d.Classes)
	x, y := make([]float32, n*width), make([]float32, n*classes)
	for i := range n {
		d.Row(x[i*width:][:width], row(i))
		if label := d.Labels[row(i)]; label != Unseen {
			y[i*classes+int(label)] = 1
		}
	}
	return tensor.New(tensor.WithShape(n, width), tensor.WithBacking(x)), tensor.New(tensor.WithShape(n, classes), tensor.WithBacking(y))
}

// Row fills dst with row i as the model sees it.
func (d *Dataset) Row(dst []float32, i int) {
	width := d.Encoding.Width()
	if d.Pixels == nil {
		copy(dst, d.Features[i*width:][:width])
		return
	}
	scale, shift := d.Encoding.PixelScale()
	pixels, dst := d.Pixels[i*width:][:width], dst[:width]
	for j, v := range pixels {
		dst[j] = byteValues[v]*scale + shift
	}
}

// byteValues spares a conversion, which is the slowest part of that loop.
var byteValues = func() (values [256]float32) {
	for i := range values {
		values[i] = float32(i)
	}
	return values
}()

package data

import (
	"gorgonia.org/tensor"

	"github.com/kiln/kiln/device/cpu/vector"
	"github.com/kiln/kiln/train/internal/parallel"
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
	vector.Rows(rows, b.position, b.data.Len(), b.seed)
	b.position += int64(size)
	return b.data.tensors(rows)
}

// Tensors gives every row as the model sees it, [rows, width], and its label as a one-hot row.
func (d *Dataset) Tensors() (inputs, oneHot *tensor.Dense) {
	rows := make([]int32, d.Len())
	for i := range rows {
		rows[i] = int32(i)
	}
	return d.tensors(rows)
}

func (d *Dataset) tensors(rows []int32) (inputs, oneHot *tensor.Dense) {
	n, width, classes := len(rows), d.Encoding.Width(), len(d.Classes)
	x, y := make([]float32, n*width), make([]float32, n*classes)
	parallel.Ranges(n, 4*width, func(from, to int) { d.gather(x[from*width:], rows[from:to]) })
	for i, row := range rows {
		if label := d.Labels[row]; label != Unseen {
			y[i*classes+int(label)] = 1
		}
	}
	return tensor.New(tensor.WithShape(n, width), tensor.WithBacking(x)), tensor.New(tensor.WithShape(n, classes), tensor.WithBacking(y))
}

// Row fills dst with row i as the model sees it.
func (d *Dataset) Row(dst []float32, i int) { d.gather(dst, []int32{int32(i)}) }

func (d *Dataset) gather(dst []float32, rows []int32) {
	if d.Pixels == nil {
		vector.Gather(dst, d.Features, rows, d.Encoding.Width(), 1, 0)
		return
	}
	scale, shift := d.Encoding.PixelScale()
	vector.Gather(dst, d.Pixels, rows, d.Encoding.Width(), scale, shift)
}

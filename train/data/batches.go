package data

import (
	"slices"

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
	var pixels []byte // gathered first, since a plain copy waits for many cache misses at once
	for i := range n {
		if d.Pixels != nil {
			pixels = append(slices.Grow(pixels, (n-i)*width), d.Pixels[row(i)*width:][:width]...)
		} else {
			d.Row(x[i*width:], row(i))
		}
		if label := d.Labels[row(i)]; label != Unseen {
			y[i*classes+int(label)] = 1
		}
	}
	d.Encoding.scalePixels(x, pixels)
	return tensor.New(tensor.WithShape(n, width), tensor.WithBacking(x)), tensor.New(tensor.WithShape(n, classes), tensor.WithBacking(y))
}

// Row fills dst with row i as the model sees it.
func (d *Dataset) Row(dst []float32, i int) {
	if width := d.Encoding.Width(); d.Pixels == nil {
		copy(dst, d.Features[i*width:][:width])
	} else {
		d.Encoding.scalePixels(dst, d.Pixels[i*width:][:width])
	}
}

func (e *Encoding) scalePixels(dst []float32, pixels []byte) {
	var seen [256]float32
	scale, shift := e.PixelScale()
	for v := range seen {
		seen[v] = float32(v)*scale + shift
	}
	for ; len(pixels) >= 4 && len(dst) >= 4; pixels, dst = pixels[4:], dst[4:] {
		dst[0], dst[1], dst[2], dst[3] = seen[pixels[0]], seen[pixels[1]], seen[pixels[2]], seen[pixels[3]]
	}
	for i, v := range pixels {
		dst[i] = seen[v]
	}
}

// Package standard standardises rows of features in place. Its results depend neither on the number of
// cores nor on the instruction set.
package standard

import (
	"math"
	"slices"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/cpu/vector"
	"github.com/kiln/kiln/train/internal/parallel"
	"github.com/kiln/kiln/train/internal/scratch"
)

// Rows is features, a row after another.
type Rows struct {
	Values []float32
	Width  int

	// Gaps are the features that may be missing, in order. Such a feature then holds 0, and the next one 1.
	Gaps []int
	// Alike gives all the features one scale, which keeps a picture.
	Alike bool
	// Widen, if set, decodes values that are still a byte each, at the start of the memory of Values.
	// They are a quarter of the size to go through until [Rows.Rescale] makes floats of them.
	Widen func(dst []float32, raw []byte)
}

// Moments gives the mean and the standard deviation of n values, or 1 in place of a deviation of 0.
func Moments(sum, square, n float64) (mean, deviation float64) {
	mean, square = sum/max(n, 1), square/max(n, 1)
	if variance := square - float64(mean*mean); variance > 1e-12*square { // converted, so never fused
		return mean, math.Sqrt(variance)
	}
	return mean, 1
}

// Measure gives each feature's [Moments] over the first n rows.
func (r Rows) Measure(n int) (mean, deviation []float64) {
	// Summing from the first row keeps the precision of a feature that varies little for its size.
	// One with gaps is summed from 0, so that they add nothing, and so is its mark, which counts them.
	origin := make([]float64, r.Width)
	if !r.Alike {
		r.each(0, 1, r.Width, func(_, first []float32) { vector.Doubles(origin, first) })
	}
	for _, gap := range r.Gaps {
		origin[gap], origin[gap+1] = 0, 0
	}
	mean, deviation = r.sums(n, origin)
	if r.Alike {
		m, d := Moments(fold(mean, 1)[0], fold(deviation, 1)[0], float64(n*r.Width))
		return slices.Repeat([]float64{m}, r.Width), slices.Repeat([]float64{d}, r.Width)
	}
	gaps := r.Gaps
	for i := range origin {
		present := float64(n)
		if len(gaps) > 0 && gaps[0] == i {
			present, gaps = present-mean[i+1], gaps[1:]
		}
		mean[i], deviation[i] = Moments(mean[i], deviation[i], present)
		mean[i] += origin[i]
	}
	return mean, deviation
}

// sums adds up each feature's distance from its origin, and the square of that.
func (r Rows) sums(n int, origin []float64) (sums, squares []float64) {
	// The number of pieces does not depend on the cores, so neither does the order of the sums.
	pieces := min(16, n/256+1, n*r.Width>>18+1)
	origin = r.acrossLine(origin)
	line := len(origin)
	sums, squares = make([]float64, pieces*line), make([]float64, pieces*line)
	_ = parallel.Each(pieces, func(p int) error {
		sums, squares := sums[p*line:][:line], squares[p*line:][:line]
		clear(sums) // a fresh page that is read before it is written faults twice
		clear(squares)
		r.each(p*n/pieces, (p+1)*n/pieces, r.run(4), func(_, values []float32) { vector.AddSums(sums, squares, origin, values) })
		return nil
	})
	return fold(sums, r.Width), fold(squares, r.Width)
}

// fold adds rows of totals to the first.
func fold(totals []float64, width int) []float64 {
	sum := totals[:width:width]
	for row := range slices.Chunk(totals[width:], width) {
		for i, v := range row {
			sum[i] += v
		}
	}
	return sum
}

// Rescale sets each feature to (value − shift)·scale, and leaves gaps at 0.
func (r Rows) Rescale(shift, scale []float64) {
	shift, scale = r.acrossLine(shift), r.acrossLine(scale)
	for end := len(r.Values) / r.Width; end > 0; {
		// Floats would overwrite bytes that are yet to be read, so they go in waves from the end: each
		// lands past the bytes of the rows that are left.
		start := 0
		if r.Widen != nil && end*r.Width > r.run(1) {
			start = (end + 3) / 4
		}
		parallel.Ranges(end-start, 4*r.Width, func(from, to int) {
			r.each(start+from, start+to, r.run(1), func(place, values []float32) {
				vector.Rescale(place, values, shift, scale)
				r.clearGaps(place)
			})
		})
		end = start
	}
}

func (r Rows) clearGaps(rows []float32) {
	for _, gap := range r.Gaps {
		for i := gap; i < len(rows); i += r.Width {
			bits := math.Float32bits(rows[i]) // an integer is chosen without a branch, which gaps would mislead
			if math.Float32bits(rows[i+1]) != 0 {
				bits = 0
			}
			rows[i] = math.Float32frombits(bits)
		}
	}
}

// lineRows is how many rows the kernels take as one line, so that narrow rows fill their vectors.
func (r Rows) lineRows() int { return 255/r.Width + 1 }

func (r Rows) acrossLine(row []float64) []float64 {
	if r.lineRows() == 1 {
		return row
	}
	return slices.Repeat(row, r.lineRows())
}

// run is how many values are taken at a time: a multiple of some lines, that stays in the nearest cache.
func (r Rows) run(lines int) int {
	least := lines * r.lineRows() * r.Width
	return max(1<<11/least, 1) * least
}

// each gives rows from to to-1 in runs: where they belong, and their values.
func (r Rows) each(from, to, run int, use func(place, values []float32)) {
	at, end := from*r.Width, to*r.Width
	var widened *scratch.Buffer
	if r.Widen != nil {
		widened = scratch.Borrow(4 * min(run, end-at))
		defer widened.Return()
	}
	for place := range slices.Chunk(r.Values[at:end], run) {
		values := place
		if r.Widen != nil {
			values = device.View[float32](widened.Bytes)[:len(place)]
			r.Widen(values, device.Bytes(r.Values)[at:])
		}
		use(place, values)
		at += len(place)
	}
}

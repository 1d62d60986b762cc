package data

import (
	"math"
	"slices"

	"github.com/kiln/kiln/device/cpu/vector"
	"github.com/kiln/kiln/train/internal/parallel"
	"github.com/kiln/kiln/train/internal/picture"
)

// Centre measures the pixels for [Encoding.Centre]. It is nil unless the rows are pixels.
func (d *Dataset) Centre() *Centre {
	if len(d.Pixels) == 0 {
		return nil
	}
	var sums, squares [pieces]uint64
	inPieces(d.Len(), d.Encoding.Width(), func(piece, from, to int) {
		var sum, square uint64
		for _, v := range d.Slice(from, to).Pixels {
			sum, square = sum+uint64(v), square+uint64(v)*uint64(v)
		}
		sums[piece], squares[piece] = sum, square
	})
	var sum, square float64
	for piece := range pieces {
		sum, square = sum+float64(sums[piece]), square+float64(squares[piece])
	}
	mean, deviation := moments(sum/255, square/(255*255), float64(len(d.Pixels)))
	return &Centre{Mean: mean, Deviation: deviation}
}

// moments gives the mean and the standard deviation, or 1 in place of a deviation of 0.
func moments(sum, square, n float64) (mean, deviation float64) {
	mean, square = sum/max(n, 1), square/max(n, 1)
	if variance := square - mean*mean; variance > 1e-12*square {
		return mean, math.Sqrt(variance)
	}
	return mean, 1
}

// fitEncoding completes the encoding from what these rows hold. They may have been scaled already,
// by the Mean and Deviation that it has so far. Images that have none are not standardised.
func (d *Dataset) fitEncoding() Encoding {
	e := d.Encoding
	if e.Image() && e.Mean == nil {
		if !e.Pixels {
			e.White = white(d.Features)
		}
		e.FitDigits = d.drawnDigits(e.White)
		return e
	}

	// Summing from the first row keeps the precision of a feature that varies little for its size.
	// A marked number is summed from 0, so that its gaps, which hold 0, add nothing.
	width := e.Width()
	origin := make([]float64, width)
	for i := range origin {
		origin[i] = float64(d.Features[i])
	}
	marked, indicator := e.featureKinds()
	for i := range origin {
		if marked[i] || indicator[i] || e.Image() {
			origin[i] = 0
		}
	}
	sums, squares := d.sums(origin)

	e.Mean, e.Deviation = make([]float64, width), make([]float64, width)
	n := float64(d.Len())
	if e.Image() { // one scale for all pixels keeps the picture
		for i := 1; i < width; i++ {
			sums[0], squares[0] = sums[0]+sums[i], squares[0]+squares[i]
		}
		sums, squares, n = slices.Repeat(sums[:1], width), slices.Repeat(squares[:1], width), n*float64(width)
	}
	for i := range width {
		present := n
		if marked[i] {
			present -= sums[i+1]
		}
		mean, deviation := moments(sums[i], squares[i], present)
		if indicator[i] {
			mean, deviation = 0, 1
		}
		oldMean, oldDeviation := d.Encoding.scale(i)
		e.Mean[i], e.Deviation[i] = oldMean+(origin[i]+mean)*oldDeviation, deviation*oldDeviation
	}
	return e
}

func (e *Encoding) scale(feature int) (mean, deviation float64) {
	if e.Mean == nil {
		return 0, 1
	}
	return e.Mean[feature], e.Deviation[feature]
}

// featureKinds tells which features are numbers with a mark after them, and which are only ever 0
// or 1: the marks and the categories.
func (e *Encoding) featureKinds() (marked, indicator []bool) {
	marked, indicator = make([]bool, e.Width()), make([]bool, e.Width())
	feature := 0
	for _, c := range e.Columns {
		for j := range c.Width() {
			marked[feature] = c.Role == Number && c.Marked && j == 0
			indicator[feature] = c.Role == Category || c.Role == Number && j == 1
			feature++
		}
	}
	return marked, indicator
}

// sums adds up each feature's distance from origin, and its square.
func (d *Dataset) sums(origin []float64) (sums, squares []float64) {
	width := len(origin)
	var partSums, partSquares [pieces][]float64
	inPieces(d.Len(), width, func(piece, from, to int) {
		partSums[piece], partSquares[piece] = vector.Sums(d.Features[from*width:to*width], origin)
	})
	sums, squares = make([]float64, width), make([]float64, width)
	for piece := range pieces {
		for i := range partSums[piece] {
			sums[i], squares[i] = sums[i]+partSums[piece][i], squares[i]+partSquares[piece][i]
		}
	}
	return sums, squares
}

// rescale brings the features from the scale of their own encoding to that of e.
func (d *Dataset) rescale(e Encoding) {
	old := d.Encoding
	if d.Encoding = e; e.Mean == nil {
		return
	}
	width := e.Width()
	shift, scale := make([]float64, width), make([]float64, width)
	var gaps []int
	marked, _ := e.featureKinds()
	for i := range width {
		mean, deviation := old.scale(i)
		shift[i], scale[i] = (e.Mean[i]-mean)/deviation, deviation/e.Deviation[i]
		if marked[i] {
			gaps = append(gaps, i)
		}
	}
	inPieces(d.Len(), width, func(_, from, to int) {
		for rows := range slices.Chunk(d.Features[from*width:to*width], (1<<12/width+1)*width) { // which stay in the cache
			vector.Rescale(rows, shift, scale)
			for _, gap := range gaps {
				for i := gap; i < len(rows); i += width {
					bits := math.Float32bits(rows[i]) // an integer is chosen without a branch, which gaps would mislead
					if math.Float32bits(rows[i+1]) != 0 {
						bits = 0
					}
					rows[i] = math.Float32frombits(bits)
				}
			}
		}
	})
}

// pieces is the most parts that work on rows is cut into. It does not depend on the number of
// cores, so neither do the sums.
const pieces = 16

func inPieces(rows, width int, work func(piece, from, to int)) {
	n := min(pieces, rows/256+1, rows*width>>18+1)
	_ = parallel.Each(n, func(piece int) error {
		work(piece, piece*rows/n, (piece+1)*rows/n)
		return nil
	})
}

// white tells from the first few million values how images of floats are scaled.
func white(values []float32) float64 {
	low, high := values[0], values[0]
	for _, v := range values[:min(len(values), 1<<22)] {
		if v < low { // branches are far quicker than min and max, which must look for NaN
			low = v
		} else if v > high {
			high = v
		}
	}
	switch {
	case low >= 0 && high <= 1:
		return 1
	case low >= 0 && high > 127 && high <= 255:
		return 255
	}
	return 0
}

// drawnDigits reports whether nearly all of a sample of the images are in MNIST's form.
func (d *Dataset) drawnDigits(white float64) bool {
	shape := d.Encoding.Shape
	grey := make([]byte, shape[0]*shape[1])
	sample, misses := min(d.Len(), 200), 0
	for i := 0; i < sample && misses*10 <= sample; i++ {
		first := i * d.Len() / sample * d.Encoding.Width()
		for j := range grey {
			if place := first + j*shape[2]; d.Encoding.Pixels {
				grey[j] = d.Pixels[place]
			} else if white > 0 {
				grey[j] = byte(min(max(float64(d.Features[place])/white, 0), 1) * 255)
			}
		}
		if !picture.InDigitForm(grey, shape[1], shape[0]) {
			misses++
		}
	}
	return misses*10 <= sample
}

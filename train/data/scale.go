package data

import (
	"sync/atomic"

	"github.com/kiln/kiln/train/internal/parallel"
	"github.com/kiln/kiln/train/internal/picture"
	"github.com/kiln/kiln/train/internal/standard"
)

// Centre measures the pixels for [Encoding.Centre]. It is nil unless the rows are pixels.
func (d *Dataset) Centre() *Centre {
	if len(d.Pixels) == 0 {
		return nil
	}
	var sums, squares atomic.Uint64
	parallel.Ranges(len(d.Pixels), 4, func(from, to int) {
		var sum, square uint64
		for _, v := range d.Pixels[from:to] {
			sum, square = sum+uint64(v), square+uint64(v)*uint64(v)
		}
		sums.Add(sum)
		squares.Add(square)
	})
	mean, deviation := standard.Moments(float64(sums.Load())/255, float64(squares.Load())/(255*255), float64(len(d.Pixels)))
	return &Centre{Mean: mean, Deviation: deviation}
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
	rows, indicators := d.features()
	e.Mean, e.Deviation = rows.Measure(d.Len())
	for _, i := range indicators {
		e.Mean[i], e.Deviation[i] = 0, 1
	}
	for i := range e.Mean {
		mean, deviation := d.Encoding.scale(i)
		e.Mean[i], e.Deviation[i] = mean+float64(e.Mean[i]*deviation), e.Deviation[i]*deviation
	}
	return e
}

func (e *Encoding) scale(feature int) (mean, deviation float64) {
	if e.Mean == nil {
		return 0, 1
	}
	return e.Mean[feature], e.Deviation[feature]
}

// features gives the rows to standardise, and lists the features that are only ever 0 or 1: the marks and the
// categories.
func (d *Dataset) features() (rows standard.Rows, indicators []int) {
	e, feature := &d.Encoding, 0
	rows = standard.Rows{Values: d.Features, Width: e.Width(), Alike: e.Image()}
	for _, c := range e.Columns {
		if c.Role == Number && c.Marked {
			rows.Gaps, indicators = append(rows.Gaps, feature), append(indicators, feature+1)
		}
		for i := 0; c.Role == Category && i < c.Width(); i++ {
			indicators = append(indicators, feature+i)
		}
		feature += c.Width()
	}
	return rows, indicators
}

// rescale brings the features from the scale of their own encoding to that of e.
func (d *Dataset) rescale(e Encoding) {
	old := d.Encoding
	if d.Encoding = e; e.Mean == nil {
		return
	}
	shift, scale := make([]float64, len(e.Mean)), make([]float64, len(e.Mean))
	for i := range shift {
		mean, deviation := old.scale(i)
		shift[i], scale[i] = (e.Mean[i]-mean)/deviation, deviation/e.Deviation[i]
	}
	rows, _ := d.features()
	rows.Rescale(shift, scale)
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

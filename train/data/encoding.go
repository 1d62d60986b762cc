package data

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
)

// MaxWidth is the most values that a row may have.
const MaxWidth = 1 << 24

// Encoding says how a user's input becomes a row that the model reads. It is stored in the model's
// file, so that prediction treats input exactly as training did. Its methods may be called from
// many goroutines at once.
type Encoding struct {
	// Shape is {features}, or {height, width, channels} for images.
	Shape []int `json:"shape"`

	// Pixels is set for images of values from 0 to 255, which the model sees as value/255.
	Pixels bool `json:"pixels,omitempty"`
	// Centre, if set, further standardises those pixels. A data set's bytes stay as they are.
	Centre *Centre `json:"centre,omitempty"`

	// Mean and Deviation, if set, standardise each feature as (x − Mean)/Deviation. A data set's
	// Features have been through this already.
	Mean      []float64 `json:"mean,omitempty"`
	Deviation []float64 `json:"deviation,omitempty"`

	// White is the value of a white pixel in images that were given as numbers other than bytes:
	// 1, 255, or 0 where the training rows do not tell, and image files therefore can't be used.
	White float64 `json:"white,omitempty"`
	// FitDigits makes [Encoding.EncodeImage] look for a drawn digit and put it in MNIST's form.
	// Otherwise images are only resized.
	FitDigits bool `json:"fit_digits,omitempty"`

	// Columns are all those of the table that the rows came from, if they did.
	Columns []Column `json:"columns,omitempty"`
	// Headerless is set if that table had no header. Its columns are then named "1", "2", ….
	Headerless bool `json:"headerless,omitempty"`
}

// Centre is the mean and standard deviation of pixels that were divided by 255.
type Centre struct {
	Mean      float64 `json:"mean"`
	Deviation float64 `json:"deviation"`
}

// Width is the number of values in a row.
func (e *Encoding) Width() int {
	width := 1
	for _, n := range e.Shape {
		width *= n
	}
	return width
}

// Image reports whether rows are images.
func (e *Encoding) Image() bool { return len(e.Shape) == 3 }

// PixelScale gives the map from a pixel's value v to what the model sees: v·scale + shift.
func (e *Encoding) PixelScale() (scale, shift float32) {
	if e.Centre == nil {
		return 1.0 / 255, 0
	}
	return float32(1 / (255 * e.Centre.Deviation)), float32(-e.Centre.Mean / e.Centre.Deviation)
}

// String describes a row, such as "28×28 grey images" or "13 features".
func (e *Encoding) String() string {
	if !e.Image() {
		return fmt.Sprintf("%d features", e.Width())
	}
	kind := map[int]string{1: "grey", 3: "colour"}[e.Shape[2]]
	text := fmt.Sprintf("%d×%d %s images", e.Shape[0], e.Shape[1], cmp.Or(kind, fmt.Sprintf("%d-channel", e.Shape[2])))
	if !e.Pixels {
		text += " of floats"
	}
	return text
}

// Validate checks an encoding from an untrusted source. Its other methods are safe once it passes.
func (e *Encoding) Validate() error {
	width := 1
	for _, n := range e.Shape {
		if n < 1 || n > MaxWidth/width {
			return fmt.Errorf("a row of shape %v is empty or has more than %d values", e.Shape, MaxWidth)
		}
		width *= n
	}
	unusable := func(v float64) bool { return !(math.Abs(v) <= math.MaxFloat32) }
	unusableScale := func(v float64) bool { return v <= 0 || unusable(v) }
	switch {
	case len(e.Shape) != 1 && !e.Image():
		return fmt.Errorf("a row of shape %v is neither {features} nor {height, width, channels}", e.Shape)
	case e.Centre != nil && (!e.Pixels || unusable(e.Centre.Mean/e.Centre.Deviation) || unusableScale(1/e.Centre.Deviation)):
		return fmt.Errorf("the encoding can't centre pixels by %v", *e.Centre)
	case len(e.Mean) != len(e.Deviation) || e.Mean != nil && (e.Pixels || len(e.Mean) != width):
		return fmt.Errorf("the encoding has %d means and %d deviations for %d values", len(e.Mean), len(e.Deviation), width)
	case slices.ContainsFunc(e.Mean, unusable) || slices.ContainsFunc(e.Deviation, unusableScale) || unusable(e.White):
		return errors.New("the encoding has a mean or a deviation that is out of range")
	}
	return e.validateColumns()
}

// Names gives a name for each value in a row, such as "age", "age missing" and "port=Cork". It is
// nil unless the rows are a table's features.
func (e *Encoding) Names() []string {
	if e.Image() {
		return nil
	}
	var names []string
	for _, c := range e.Columns {
		switch c.Role {
		case Number:
			names = append(names, c.Name)
			if c.Marked {
				names = append(names, c.Name+" missing")
			}
		case Category:
			for _, category := range c.Categories {
				names = append(names, c.Name+"="+category)
			}
		case List:
			for i := range c.Length {
				names = append(names, c.Name+"["+strconv.Itoa(i)+"]")
			}
		}
	}
	return names
}

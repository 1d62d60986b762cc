package data

// Encoding says how a user's input becomes a row that the model reads. It is stored in the model's
// file, so that prediction treats input exactly as training did.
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

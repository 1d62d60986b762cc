package read

import (
	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/train/data"
	"github.com/kiln/kiln/train/internal/standard"
)

// prepareBytes is [data.Prepare] for features of a byte each, which were loaded as if they were pixels, with room
// to grow. They are split and measured as bytes, so their floats are written only once.
func prepareBytes(rows *data.Dataset, widen func([]float32, []byte), holdout data.Holdout) (data.Splits, error) {
	train, validation, err := rows.Split(holdout)
	if err != nil {
		return data.Splits{}, err
	}
	e := data.Encoding{Shape: rows.Encoding.Shape}
	floats := device.View[float32](rows.Pixels[:4*len(rows.Pixels)])
	features := standard.Rows{Values: floats, Width: e.Width(), Alike: e.Image(), Widen: widen}
	e.Mean, e.Deviation = features.Measure(train.Len())
	scale := make([]float64, e.Width())
	for i, deviation := range e.Deviation {
		scale[i] = 1 / deviation
	}
	features.Rescale(e.Mean, scale)

	rows.Encoding, rows.Pixels, rows.Features = e, nil, floats
	if validation != nil {
		validation = rows.Slice(train.Len(), rows.Len())
	}
	return data.Splits{Train: rows.Slice(0, train.Len()), Validation: validation, DefaultValidation: holdout == data.Holdout{}}, nil
}

// Package layout holds the rules by which an array's dimensions become rows and labels, for arrays
// in files and in memory alike.
package layout

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// Row gives the shape, {features} or {height, width, channels}, of a row with the given dimensions.
// planar is set when they put the channels first.
func Row(dims []int) (shape []int, planar bool, err error) {
	switch len(dims) {
	case 0:
		return []int{1}, false, nil
	case 1:
		return []int{dims[0]}, false, nil
	case 2:
		shape = []int{dims[0], dims[1], 1}
	case 3:
		shape = slices.Clone(dims)
		if planar = dims[2] > 4 && dims[0] < dims[2]; planar {
			shape = []int{dims[1], dims[2], dims[0]}
		}
	default:
		return nil, false, fmt.Errorf("a row of shape %v is neither features nor an image", dims)
	}
	if shape[2] == 1 && min(shape[0], shape[1]) == 1 {
		return []int{shape[0] * shape[1]}, false, nil
	}
	return shape, planar && shape[2] > 1, nil
}

// Square is the shape of the grey image that a flat row of bytes is taken for, or nil if it is too
// short or not square.
func Square(width int) []int {
	side := int(math.Sqrt(float64(width)))
	if side < 28 || side*side != width {
		return nil
	}
	return []int{side, side, 1}
}

// Label reads a row of a labels array: a single number, or a one-hot row, which gives its index.
func Label(row []float64) (float64, error) {
	if len(row) == 1 {
		if math.IsNaN(row[0]) || math.IsInf(row[0], 0) {
			return 0, fmt.Errorf("the label is %v", row[0])
		}
		return row[0], nil
	}
	hot := slices.Index(row, 1)
	for i, v := range row {
		if v != 0 && i != hot {
			hot = -1
			break
		}
	}
	if hot < 0 {
		return 0, errors.New("the labels are not one-hot: a row needs a single 1 among zeros")
	}
	return float64(hot), nil
}

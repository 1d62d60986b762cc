// Package layout holds the rules by which an array's dimensions become rows, for arrays
// in files and in memory alike.
package layout

import (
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

package cpu

import (
	"math"

	"github.com/kiln/kiln/device/cpu/internal/simd"
)

// points are those along one axis, with infinity as the sixth. They are exact in binary, and near enough
// to ±1 that the rounding error is only a few times that of the direct sum.
var points = [...]float64{0, 0.625, -0.625, 1.5, -1.5}

const (
	side       = simd.TileSide
	tilePoints = side * side
)

// powers is the matrix [points, n] that evaluates a polynomial of n terms at each point.
func powers(n int) [side][]float64 {
	var m [side][]float64
	for i := range m {
		m[i] = make([]float64, n)
		for j := 0; j < n && i < len(points); j++ {
			m[i][j] = math.Pow(points[i], float64(j))
		}
	}
	m[side-1][n-1] = 1
	return m
}

// winogradMatrices gives the matrices for an image's tile [6, 6], for the products [step, 6], and for a filter
// along both axes at once [36, taps].
func winogradMatrices(kernel int) (input, output, filter []float32) {
	step := side + 1 - kernel
	taps, outputs := powers(kernel), powers(step)
	input, output = make([]float32, tilePoints), make([]float32, step*side)
	for i := range side {
		// Row i of the input's matrix is the polynomial that is zero at every other finite point.
		poly := [side]float64{1}
		for j, root := range points {
			if j == i {
				continue
			}
			for k := side - 1; k > 0; k-- {
				poly[k] = poly[k-1] - root*poly[k]
			}
			poly[0] *= -root
			for k := 0; k < kernel && i < len(points); k++ {
				taps[i][k] /= points[i] - root
			}
		}
		for k, coefficient := range poly {
			input[i*side+k] = float32(coefficient)
		}
		for k, power := range outputs[i] {
			output[k*side+i] = float32(power)
		}
	}
	for point := range tilePoints {
		for _, a := range taps[point/side] {
			for _, b := range taps[point%side] {
				filter = append(filter, float32(a*b))
			}
		}
	}
	return input, output, filter
}

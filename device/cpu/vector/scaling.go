package vector

// Sums adds up, over rows as wide as origin, each value's distance from its origin, and the square of that.
// Like the other functions in this file, it gives the same bits in every instruction set.
func Sums(rows []float32, origin []float64) (sums, squares []float64) {
	width := len(origin)
	sums, squares = make([]float64, width), make([]float64, width)
	for ; len(rows) >= 4*width; rows = rows[4*width:] { // four rows for each load and store of the totals
		kernels.AddFourRows(sums, squares, origin, rows)
	}
	for i, v := range rows {
		distance := float64(v) - origin[i%width]
		sums[i%width] += distance
		squares[i%width] += float64(distance * distance)
	}
	return sums, squares
}

// Rescale sets each row, as wide as shift, to (row − shift)·scale.
func Rescale(rows []float32, shift, scale []float64) {
	kernels.Rescale(wholeRows(rows, len(shift)), shift, scale[:len(shift):len(scale)])
}

// Standardise sets each row of dst, as wide as mean, to (values − mean)/deviation.
func Standardise(dst []float32, values, mean, deviation []float64) {
	kernels.Standardise(wholeRows(dst, len(mean)), values[:len(dst):len(values)], mean, deviation[:len(mean):len(deviation)])
}

// wholeRows panics if the last row is cut short.
func wholeRows(rows []float32, width int) []float32 {
	return rows[: (len(rows)+width-1)/width*width : len(rows)]
}

// Halves fills dst from the bits of float16 numbers.
func Halves(dst []float32, bits []uint16) { kernels.Halves(dst, bits[:len(dst):len(bits)]) }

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

// Rescale sets row to (row − shift)·scale.
func Rescale(row []float32, shift, scale []float64) {
	kernels.Rescale(row, shift[:len(row):len(shift)], scale[:len(row):len(scale)])
}

// Standardise sets dst to (values − mean)/deviation.
func Standardise(dst []float32, values, mean, deviation []float64) {
	n := len(dst)
	kernels.Standardise(dst, values[:n:len(values)], mean[:n:len(mean)], deviation[:n:len(deviation)])
}

// Halves fills dst from the bits of float16 numbers, which may be in its second half.
func Halves(dst []float32, bits []uint16) { kernels.Halves(dst, bits[:len(dst):len(bits)]) }

package simd

// These kernels ready a data set's features. Every set gives the same bits, so the data does not depend on it.

// addFourRows adds to each column's totals its four values' distances from its origin, and their squares.
func addFourRows(sums, squares, origin []float64, rows []float32) {
	n := len(origin)
	first, second, third, fourth := rows[:n], rows[n:][:n], rows[2*n:][:n], rows[3*n:][:n]
	for i, o := range origin {
		a, b, c, d := float64(first[i])-o, float64(second[i])-o, float64(third[i])-o, float64(fourth[i])-o
		sums[i] += (a + b) + (c + d)
		squares[i] += (float64(a*a) + float64(b*b)) + (float64(c*c) + float64(d*d)) // converted, so never fused
	}
}

func rescale(dst, rows []float32, shift, scale []float64) {
	for n := len(shift); len(dst) > 0; dst, rows = dst[n:], rows[n:] {
		for i, v := range rows[:n] {
			dst[i] = float32((float64(v) - shift[i]) * scale[i])
		}
	}
}

func standardise(dst []float32, values, mean, deviation []float64) {
	for n := len(mean); len(dst) > 0; dst, values = dst[n:], values[n:] {
		for i := range mean {
			dst[i] = float32((values[i] - mean[i]) / deviation[i])
		}
	}
}

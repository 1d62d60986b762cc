package simd

import "math"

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

func rescale(rows []float32, shift, scale []float64) {
	for ; len(rows) > 0; rows = rows[len(shift):] {
		for i, v := range rows[:len(shift)] {
			rows[i] = float32((float64(v) - shift[i]) * scale[i])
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

// halves widens float16 numbers.
func halves(dst []float32, bits []uint16) {
	for i := range dst {
		sign, size := uint32(bits[i])>>15<<31, uint32(bits[i])&0x7fff
		switch {
		case size < 0x400:
			size = math.Float32bits(float32(size) * 0x1p-24)
		case size < 0x7c00:
			size = (size + (127-15)<<10) << 13
		default:
			size = size<<13 | 0x7f800000
		}
		dst[i] = math.Float32frombits(sign | size)
	}
}

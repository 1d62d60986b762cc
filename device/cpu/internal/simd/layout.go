package simd

// copyMatrix copies src [rows, cols] to dst.
func copyMatrix(dst, src Matrix, rows, cols int) {
	for i := range rows {
		copy(dst.Row(i, cols), src.Row(i, cols))
	}
}

// transpose copies src [rows, cols] to dst [cols, rows].
func transpose(dst, src Matrix, rows, cols int) {
	const strip = 16 // rows, so that each cache line of dst is filled in one visit
	for top := 0; top < rows; top += strip {
		for j := range cols {
			for i := top; i < min(top+strip, rows); i++ {
				dst.Data[j*dst.Stride+i] = src.Data[i*src.Stride+j]
			}
		}
	}
}

// compress lists what is not zero in each row of src.
func compress(dst Lists, src Matrix, cols int) {
	for i := range dst.Counts {
		n := i * dst.Stride
		for j, v := range src.Row(i, cols) {
			dst.Cols[n], dst.Values[n] = int32(j), v
			if v != 0 {
				n++
			}
		}
		dst.Counts[i] = int32(n - i*dst.Stride)
	}
}

// interleave sets each element of x beside its three neighbours in a 2×2 window, as pooled wants them.
// The length of dst is a multiple of 64.
func interleave(dst, x []float32, right, down int) {
	for i := range len(dst) / 4 {
		*(*[4]float32)(dst[4*i:]) = [4]float32{x[i], x[i+right], x[i+down], x[i+down+right]}
	}
}

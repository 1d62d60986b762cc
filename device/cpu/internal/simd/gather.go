package simd

// Selection is some rows of a data set, and how to read them.
type Selection struct {
	Rows         []int32
	Soon         []int32 // as many rows again, which the assembly asks the cache for as it goes
	Stride, Cols int
	Scale, Shift float32
}

// gather converts the first columns of the selected rows into the rows of dst.
func gather[T float32 | byte](dst Matrix, data []T, s Selection) {
	for i, row := range s.Rows {
		affine(dst.Row(i, s.Cols), data[int(row)*s.Stride:], s.Scale, s.Shift)
	}
}

package simd

// Mapping takes the pixel (x, y) to column X + x·Cos − y·Sin and row Y + x·Sin + y·Cos of an image.
type Mapping struct {
	Cos, Sin, X, Y float32
	MaxX, MaxY     float32 // the column and the row are kept between 0 and these
	Right, Down    int32   // from one pixel's four numbers to the next's
}

// sample interpolates an image, as interleave leaves it, at the places that a mapping takes some pixels
// to. The length of dst is a multiple of 16.
func sample(dst, quads, xs, ys []float32, m Mapping) {
	for i := range dst {
		x := min(max(m.X+xs[i]*m.Cos-ys[i]*m.Sin, 0), m.MaxX)
		y := min(max(m.Y+xs[i]*m.Sin+ys[i]*m.Cos, 0), m.MaxY)
		if x != x || y != y {
			x, y = 0, 0
		}
		col, row := int32(x), int32(y)
		q, right, down := quads[row*m.Down+col*m.Right:][:4], x-float32(col), y-float32(row)
		upper, lower := q[0]+right*(q[1]-q[0]), q[2]+right*(q[3]-q[2])
		dst[i] = upper + down*(lower-upper)
	}
}

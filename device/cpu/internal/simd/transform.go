package simd

// TileSide is the side of the squares of pixels that transform reads.
const TileSide = 6

// Squares locates squares of pixels: channel c of pixel (i, j) of square n is at
// Data[Corners[n] + i·Down + j·Right + c].
type Squares struct {
	Data        []float32
	Corners     []int32
	Down, Right int
}

// transform sets each channel of each square of dst to t·x·tᵀ + bias, where x is that of src, and t has
// TileSide columns. The bias has an element for each channel, and dst sets the number of squares.
func transform(dst, src Squares, t, bias []float32) {
	rows := len(t) / TileSide
	for n, corner := range dst.Corners {
		for c, b := range bias {
			out, in := dst.Data[int(corner)+c:], src.Data[int(src.Corners[n])+c:]
			for i := range rows {
				var x0, x1, x2, x3, x4, x5 float32
				for k, w := range t[i*TileSide:][:TileSide] {
					if row, step := in[k*src.Down:], src.Right; w != 0 {
						x0, x1, x2 = x0+w*row[0], x1+w*row[step], x2+w*row[2*step]
						x3, x4, x5 = x3+w*row[3*step], x4+w*row[4*step], x5+w*row[5*step]
					}
				}
				for j := range rows {
					w := t[j*TileSide:][:TileSide]
					out[i*dst.Down+j*dst.Right] = b + w[0]*x0 + w[1]*x1 + w[2]*x2 + w[3]*x3 + w[4]*x4 + w[5]*x5
				}
			}
		}
	}
}

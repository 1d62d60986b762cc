package tensors

// Finite reports whether no value is NaN or infinite.
func Finite(values []float32) bool {
	var a, b, c, d float32 // zero times anything but NaN or infinity is zero
	for ; len(values) >= 4; values = values[4:] {
		a, b, c, d = a+0*values[0], b+0*values[1], c+0*values[2], d+0*values[3]
	}
	for _, v := range values {
		a += 0 * v
	}
	return a+b+c+d == 0
}

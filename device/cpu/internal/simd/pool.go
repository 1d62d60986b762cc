package simd

// Windows locates pooling windows: channel c of pixel e of window i is at Corners[i] + Pixels[e] + c.
type Windows struct {
	Corners, Pixels []int32
	Channels        int
}

// pool writes the largest of each window to out [windows, channels], and the number of the first
// pixel that holds it to choices. A NaN counts as the largest.
func pool(out []float32, choices []int32, x []float32, w Windows) {
	for i, corner := range w.Corners {
		for c := range w.Channels {
			window := x[int(corner)+c:]
			best, choice := window[w.Pixels[0]], 0
			for e, pixel := range w.Pixels {
				if window[pixel] > best {
					choice = e
				}
				best = max(best, window[pixel])
			}
			out[i*w.Channels+c], choices[i*w.Channels+c] = best, int32(choice)
		}
	}
}

// unpool gives each gradient to the chosen pixel of its window in x, and zero to the others.
func unpool(x, grad []float32, choices []int32, w Windows) {
	for i, corner := range w.Corners {
		for e, pixel := range w.Pixels {
			for c := range w.Channels {
				at := i*w.Channels + c
				x[int(corner+pixel)+c] = when(int(choices[at]) == e, grad[at])
			}
		}
	}
}

// Package picture makes images of any size into the few bytes that a model reads.
package picture

import (
	"image"
	"image/color"
	"image/draw"
)

// Turned is an image that is stored rotated or mirrored. It shows it upright without a copy.
type Turned struct {
	Stored      image.Image
	Orientation int // as in EXIF, from 1 (upright) to 8
}

// ColorModel is that of the stored image.
func (t Turned) ColorModel() color.Model { return t.Stored.ColorModel() }

// Bounds is the upright rectangle.
func (t Turned) Bounds() image.Rectangle {
	return image.Rectangle{Max: t.Swap(t.Stored.Bounds().Size())}
}

// At is the colour at a point of the upright image.
func (t Turned) At(x, y int) color.Color {
	bounds := t.Stored.Bounds()
	p := t.locate(x, y, bounds.Size()).Add(bounds.Min)
	return t.Stored.At(p.X, p.Y)
}

// Swap turns a stored size into the upright size, and the reverse.
func (t Turned) Swap(size image.Point) image.Point {
	if t.Orientation >= 5 {
		return image.Pt(size.Y, size.X)
	}
	return size
}

// locate finds an upright point in a stored image of the given size.
func (t Turned) locate(x, y int, size image.Point) image.Point {
	p := t.Swap(image.Pt(x, y))
	if o := t.Orientation; o == 2 || o == 3 || o == 7 || o == 8 {
		p.X = size.X - 1 - p.X
	}
	if o := t.Orientation; o == 3 || o == 4 || o == 6 || o == 7 {
		p.Y = size.Y - 1 - p.Y
	}
	return p
}

// Render gives img as width × height pixels of 1 or 3 channels. With fit, it finds a drawn digit and
// gives that in MNIST's form. Otherwise it crops the middle to the right proportions and averages it
// down, or spreads it out; transparency shows white.
func Render(img image.Image, width, height, channels int, fit bool) ([]byte, error) {
	if !fit {
		pixels := resize(img, width, height, true, 255)
		if channels == 1 {
			pixels, _ = Grey(pixels)
		}
		return pixels, nil
	}
	grey, err := fitDigit(img, width, height)
	pixels := make([]byte, len(grey)*channels)
	for i := range pixels {
		pixels[i] = grey[i/channels]
	}
	return pixels, err
}

// Grey reduces three bytes a pixel to their luminance, in place, and reports whether the pixels
// were grey already.
func Grey(rgb []byte) (grey []byte, lossless bool) {
	grey, lossless = rgb[:len(rgb)/3], true
	for i := range grey {
		r, g, b := uint32(rgb[3*i]), uint32(rgb[3*i+1]), uint32(rgb[3*i+2])
		grey[i] = byte((19595*r + 38470*g + 7471*b + 1<<15) >> 16)
		lossless = lossless && r == g && g == b
	}
	return grey, lossless
}

// resize takes img a line at a time, so that its own memory follows the small size.
func resize(img image.Image, width, height int, crop bool, backdrop uint32) []byte {
	turned, ok := img.(Turned)
	if !ok {
		turned = Turned{Stored: img}
	}
	bounds, size := turned.Stored.Bounds(), turned.Swap(image.Pt(width, height))
	spanX, spanY := float64(bounds.Dx()), float64(bounds.Dy())
	if crop {
		step := min(spanX/float64(size.X), spanY/float64(size.Y))
		spanX, spanY = step*float64(size.X), step*float64(size.Y)
	}
	across, down := shares(bounds.Dx(), spanX, size.X), shares(bounds.Dy(), spanY, size.Y)

	line := image.NewRGBA(image.Rect(0, 0, bounds.Dx(), 1))
	sums := make([][3]float32, size.X*size.Y)
	for _, y := range down {
		draw.Draw(line, line.Rect, turned.Stored, bounds.Min.Add(image.Pt(0, y.from)), draw.Src)
		row := sums[y.to*size.X:][:size.X]
		for _, x := range across {
			pixel, sum, weight := line.Pix[4*x.from:][:4], &row[x.to], x.weight*y.weight
			behind := backdrop & uint32(255-pixel[3])
			sum[0] += weight * float32(uint32(pixel[0])+behind)
			sum[1] += weight * float32(uint32(pixel[1])+behind)
			sum[2] += weight * float32(uint32(pixel[2])+behind)
		}
	}

	rgb := make([]byte, 0, 3*width*height)
	for y := range height {
		for x := range width {
			p := turned.locate(x, y, size)
			for _, sum := range sums[p.Y*size.X+p.X] {
				rgb = append(rgb, byte(min(sum+0.5, 255)))
			}
		}
	}
	return rgb
}

// A share is the part of a target pixel that one source pixel covers.
type share struct {
	from, to int
	weight   float32
}

// shares lays the middle span of length source pixels over n target pixels.
func shares(length int, span float64, n int) []share {
	list := make([]share, 0, length+n)
	start, step := (float64(length)-span)/2, span/float64(n)
	for to := range n {
		low, high := start+float64(to)*step, start+float64(to+1)*step
		for from := max(int(low), 0); from < length && float64(from) < high; from++ {
			overlap := min(high, float64(from+1)) - max(low, float64(from))
			list = append(list, share{from, to, float32(overlap / step)})
		}
	}
	return list
}

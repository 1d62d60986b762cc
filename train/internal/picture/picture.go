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
		return resize(img, image.Pt(width, height), channels, true, 255), nil
	}
	grey, err := fitDigit(img, width, height)
	pixels := make([]byte, len(grey)*channels)
	for i := range pixels {
		pixels[i] = grey[i/channels]
	}
	return pixels, err
}

// resize takes img a line at a time, so that its own memory follows the small size.
func resize(img image.Image, upright image.Point, channels int, crop bool, backdrop byte) []byte {
	turned, ok := img.(Turned)
	if !ok {
		turned = Turned{Stored: img}
	}
	bounds, size := turned.Stored.Bounds(), turned.Swap(upright)
	line, stored := lines(turned.Stored, channels, backdrop), make([]byte, 0, size.X*size.Y*channels)
	if size == bounds.Size() {
		for y := range size.Y {
			stored = append(stored, line(y)...)
		}
	} else {
		stored = average(stored, line, bounds.Size(), size, channels, crop)
	}
	if turned.Orientation <= 1 {
		return stored
	}
	pixels := make([]byte, 0, len(stored))
	for y := range upright.Y {
		for x := range upright.X {
			p := turned.locate(x, y, size)
			pixels = append(pixels, stored[(p.Y*size.X+p.X)*channels:][:channels]...)
		}
	}
	return pixels
}

// lines gives a function for img's lines, in grey or as red, green and blue, laid over a backdrop.
// A line is valid until the next call.
func lines(img image.Image, channels int, backdrop byte) func(y int) []byte {
	corner, width := img.Bounds().Min, img.Bounds().Dx()
	if grey, ok := img.(*image.Gray); ok && channels == 1 {
		return func(y int) []byte { return grey.Pix[y*grey.Stride:][:width] }
	}
	if photo, ok := img.(*image.YCbCr); ok && channels == 1 {
		return func(y int) []byte { return photo.Y[y*photo.YStride:][:width] }
	}
	rgba, line := image.NewRGBA(image.Rect(0, 0, width, 1)), make([]byte, width*channels)
	return func(y int) []byte {
		draw.Draw(rgba, rgba.Rect, img, corner.Add(image.Pt(0, y)), draw.Src)
		for x := range width {
			pixel := rgba.Pix[4*x:][:4]
			behind := backdrop & (255 - pixel[3])
			r, g, b := pixel[0]+behind, pixel[1]+behind, pixel[2]+behind
			if channels == 1 {
				line[x] = byte((19595*uint32(r) + 38470*uint32(g) + 7471*uint32(b) + 1<<15) >> 16)
			} else {
				line[3*x], line[3*x+1], line[3*x+2] = r, g, b
			}
		}
		return line
	}
}

// average appends to dst each target pixel's mean over the area that it covers.
func average(dst []byte, line func(y int) []byte, from, to image.Point, channels int, crop bool) []byte {
	spanX, spanY := float64(from.X), float64(from.Y)
	if crop {
		step := min(spanX/float64(to.X), spanY/float64(to.Y))
		spanX, spanY = step*float64(to.X), step*float64(to.Y)
	}
	across, down := shares(from.X, spanX, to.X), shares(from.Y, spanY, to.Y)
	columns, row := make([]float32, from.X*channels), make([]float32, to.X*channels)
	for i, y := range down {
		for x, v := range line(y.from)[:len(columns)] {
			columns[x] += y.weight * float32(v)
		}
		if i+1 < len(down) && down[i+1].to == y.to {
			continue
		}
		for c := range channels {
			for _, x := range across {
				row[x.to*channels+c] += x.weight * columns[x.from*channels+c]
			}
		}
		for _, sum := range row {
			dst = append(dst, byte(int(sum+0.5)))
		}
		clear(columns)
		clear(row)
	}
	return dst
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

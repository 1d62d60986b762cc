package picture

import (
	"encoding/binary"
	"image"
	"slices"
)

// A plane is a grey image.
type plane struct {
	pixels        []byte
	width, height int
}

func newPlane(width, height int) plane { return plane{make([]byte, width*height), width, height} }

// shrunk gives img in grey, with its longer side at most side.
func shrunk(img image.Image, side int, backdrop byte) plane {
	size := img.Bounds().Size()
	if longer := max(size.X, size.Y); longer > side {
		size = scaled(size, side)
	}
	return greyAt(img, size, backdrop)
}

// scaled gives size with its longer side made side.
func scaled(size image.Point, side int) image.Point {
	longer := max(size.X, size.Y)
	return image.Pt(max((size.X*side+longer/2)/longer, 1), max((size.Y*side+longer/2)/longer, 1))
}

func greyAt(img image.Image, size image.Point, backdrop byte) plane {
	return plane{resize(img, size, 1, false, backdrop), size.X, size.Y}
}

func (p plane) image() *image.Gray {
	return &image.Gray{Pix: p.pixels, Stride: p.width, Rect: image.Rect(0, 0, p.width, p.height)}
}

func (p plane) inverted() plane {
	out := newPlane(p.width, p.height)
	for i, v := range p.pixels {
		out.pixels[i] = 255 - v
	}
	return out
}

// dilated gives each pixel the brightest value in a square around it, which reaches before pixels
// up and left, and after pixels down and right. The reach is doubled at each pass.
func (p plane) dilated(before, after int) plane {
	side, stride := before+after+1, p.width+before+after
	padded := make([]byte, stride*(p.height+before+after)+8)
	for y := range p.height {
		copy(padded[(y+before)*stride+before:], p.pixels[y*p.width:][:p.width])
	}
	for _, step := range []int{1, stride} {
		for reach := 1; reach < side; reach += min(reach, side-reach) {
			brighten(padded, padded[min(reach, side-reach)*step:])
		}
	}
	out := newPlane(p.width, p.height)
	for y := range p.height {
		copy(out.pixels[y*p.width:][:p.width], padded[y*stride:])
	}
	return out
}

// brighten raises each byte of dst to that of src, eight at a time, leaving any odd ones at the end.
func brighten(dst, src []byte) {
	const tops = 0x8080808080808080
	for ; len(src) >= 8 && len(dst) >= 8; dst, src = dst[8:], src[8:] {
		a, b := binary.LittleEndian.Uint64(dst), binary.LittleEndian.Uint64(src)
		lowBitsWin := (a | tops) - b&^tops
		keep := (a&^b | ^(a^b)&lowBitsWin) & tops >> 7 * 0xff
		binary.LittleEndian.PutUint64(dst, a&keep|b&^keep)
	}
}

// closed paints over every dark mark that is narrower than 2·radius. The edge of a wider dark
// area, such as a shadow, stays where it is.
func (p plane) closed(radius int) plane {
	return p.dilated(radius, radius).inverted().dilated(radius, radius).inverted()
}

// edges is the summed square of the steps between neighbours, leaving out those as small as grain.
func (p plane) edges() float64 {
	const grain = 10
	total := 0
	for y := range p.height - 1 {
		row, below := p.pixels[y*p.width:][:p.width], p.pixels[(y+1)*p.width:][:p.width]
		for x, v := range row[:p.width-1] {
			down, right := int(v)-int(below[x]), int(v)-int(row[x+1])
			total += max(down*down+right*right-grain*grain, 0)
		}
	}
	return float64(total)
}

// quantile is the value that the given fraction of pixels does not exceed.
func quantile(pixels []byte, fraction float64) int {
	var counts [256]int
	for _, v := range pixels {
		counts[v]++
	}
	left := int(fraction * float64(len(pixels)))
	for v, count := range counts {
		if left -= count; left < 0 {
			return v
		}
	}
	return 255
}

// centre is the centre of mass, where the first pixel is at 0.
func (p plane) centre() (x, y float64) {
	var mass, sumX, sumY int
	for i, v := range p.pixels {
		mass, sumX, sumY = mass+int(v), sumX+int(v)*(i%p.width), sumY+int(v)*(i/p.width)
	}
	return float64(sumX) / float64(mass), float64(sumY) / float64(mass)
}

// A blob is a connected set of pixels.
type blob struct {
	places []int
	bounds image.Rectangle
	mass   int
}

func extent(r image.Rectangle) int { return max(r.Dx(), r.Dy()) }

// blobs finds the sets of pixels above threshold that touch by a side or a corner.
func (p plane) blobs(threshold int) []blob {
	var found []blob
	left := slices.Clone(p.pixels)
	for start := range left {
		if int(left[start]) <= threshold {
			continue
		}
		b := blob{places: []int{start}}
		left[start] = 0
		for next := 0; next < len(b.places); next++ {
			x, y := b.places[next]%p.width, b.places[next]/p.width
			b.bounds = b.bounds.Union(image.Rect(x, y, x+1, y+1))
			b.mass += int(p.pixels[b.places[next]])
			for nearY := max(y-1, 0); nearY < min(y+2, p.height); nearY++ {
				for nearX := max(x-1, 0); nearX < min(x+2, p.width); nearX++ {
					if place := nearY*p.width + nearX; int(left[place]) > threshold {
						left[place], b.places = 0, append(b.places, place)
					}
				}
			}
		}
		found = append(found, b)
	}
	return found
}

package picture

import (
	"cmp"
	"errors"
	"image"
	"image/draw"
	"math"
	"slices"
)

// MNIST's form: light strokes on black, scaled into a box of 20 pixels and centred by mass in 28.
const (
	boxShare    = 20.0 / 28
	strokeShare = 0.115 // a stroke's width as a share of the box
)

const (
	workingSide = 640 // a fine pen in a phone's photo is still a pixel wide at this size
	faintestInk = 20  // of 255, against the paper around it
)

var errBlank = errors.New("the image is blank: there is no digit in it")

// InDigitForm reports whether grey pixels have MNIST's form.
func InDigitForm(pixels []byte, width, height int) bool {
	var ink image.Rectangle
	for i, v := range pixels {
		if v > 32 { // above the ringing of a JPEG
			ink = ink.Union(image.Rect(i%width, i/width, i%width+1, i/width+1))
		}
	}
	side := float64(min(width, height))
	box := float64(extent(ink)) / side
	x, y := plane{pixels, width, height}.centre()
	return box > 0.55 && box < 0.8 && quantile(pixels, 0.999) > 128 &&
		math.Abs(x-float64(width)/2) < side/28 && math.Abs(y-float64(height)/2) < side/28
}

// fitDigit finds the digit in a drawing or a photo and gives it in MNIST's form, a byte a pixel.
// An image that has that form and size already is left as it is.
func fitDigit(img image.Image, width, height int) ([]byte, error) {
	// Ink on a transparent ground is usually dark; if nothing shows on white, it is light.
	for _, backdrop := range []byte{255, 0} {
		page := shrunk(img, max(workingSide, width, height), backdrop)
		if page.width == width && page.height == height && InDigitForm(page.pixels, width, height) {
			return page.pixels, nil
		}
		if strokes, ok := findStrokes(inkOn(page)); ok {
			return centred(thickened(strokes), width, height), nil
		}
	}
	return nil, errBlank
}

// reaches are the radii, as shares of a page's longer side, within which marks are painted over.
var reaches = [...]float64{1.0 / 80, 1.0 / 40, 1.0 / 20, 1.0 / 10, 1.0 / 6}

func radius(page plane, reach float64) int {
	return int(reach*float64(max(page.width, page.height))) + 1
}

// erased tells how much of a page's edges goes when its dark marks are painted over, at each reach.
func erased(page plane) (amounts [len(reaches)]float64) {
	all := page.edges()
	for i, reach := range reaches {
		amounts[i] = max(all-page.closed(radius(page, reach)).edges(), 0)
	}
	return amounts
}

// inkOn measures ink as a share of the light on the paper beside it, which cancels shadows.
func inkOn(page plane) plane {
	// The ink is whichever of dark and light takes more edges with it. In a tight crop the gaps between
	// strokes do as well as the strokes, and what decides is that the rim is mostly paper.
	small := shrunk(page.image(), 160, 0)
	dark, light := erased(small), erased(small.inverted())
	last := len(reaches) - 1
	darkness := 1.4 * rimLight(small)
	for i := range reaches {
		darkness += (dark[i] - light[i]) / (dark[i] + light[i] + (dark[last]+light[last])/10 + 1)
	}
	if darkness < 0 {
		page, dark = page.inverted(), light
	}

	// Reaching only a little further than the strokes need keeps small shadows out of the ink.
	enough := slices.IndexFunc(dark[:], func(amount float64) bool { return amount >= 0.85*dark[last] })
	ink := page.closed(radius(page, reaches[min(enough+1, last)]))
	for i, paper := range ink.pixels {
		// Very dark paper would turn its noise into ink.
		ink.pixels[i] = byte(255 * uint32(paper-page.pixels[i]) / uint32(max(paper, 64)))
	}
	return ink
}

// rimLight runs from −1 to 1 as the page's outermost pixels are darker or lighter than the rest.
func rimLight(page plane) float64 {
	var rim, all, count float64
	for y := range page.height {
		for x, v := range page.pixels[y*page.width:][:page.width] {
			if all += float64(v); x == 0 || y == 0 || x == page.width-1 || y == page.height-1 {
				rim, count = rim+float64(v), count+1
			}
		}
	}
	return max(min((rim/count-all/float64(len(page.pixels)))/32, 1), -1)
}

// findStrokes crops ink to the digit, at full brightness and without specks.
func findStrokes(ink plane) (strokes plane, ok bool) {
	floor := quantile(ink.pixels, 0.4)
	grain := floor - quantile(ink.pixels, 0.1)
	main, ok := mainBlob(ink, ink.blobs(floor+min(max(faintestInk, 4*grain), 96)))
	if !ok {
		return plane{}, false
	}
	values := make([]byte, len(main.places))
	for i, place := range main.places {
		values[i] = ink.pixels[place]
	}
	contrast := quantile(values, 0.99) - floor

	blobs := ink.blobs(floor + max(contrast*7/20, faintestInk/2))
	if main, ok = mainBlob(ink, blobs); !ok {
		return plane{}, false
	}
	strokes = newPlane(ink.width, ink.height)
	bounds := main.bounds
	for _, b := range blobs {
		// A lifted pen leaves a large piece some way off, or a small one very near.
		large := b.mass*8 >= main.mass && extent(b.bounds)*7 >= extent(main.bounds) &&
			b.bounds.Overlaps(main.bounds.Inset(-extent(main.bounds)/2))
		small := b.mass*40 >= main.mass && extent(b.bounds)*6 >= extent(main.bounds) &&
			b.bounds.Overlaps(main.bounds.Inset(-extent(main.bounds)/8-1))
		if !large && !small || atEdge(ink, b) && !atEdge(ink, main) && b.mass > main.mass {
			continue
		}
		bounds = bounds.Union(b.bounds)
		for _, place := range b.places {
			strokes.pixels[place] = byte(min(255*(int(ink.pixels[place])-floor)/contrast, 255))
		}
	}
	return greyAt(strokes.image().SubImage(bounds), bounds.Size(), 0), true
}

// mainBlob picks the digit's largest piece. A digit is long where a speck is round, and it lies
// clear of the edge where the table beside the paper does not.
func mainBlob(ink plane, blobs []blob) (blob, bool) {
	side := min(ink.width, ink.height)
	blobs = slices.DeleteFunc(slices.Clone(blobs), func(b blob) bool { return extent(b.bounds) < max(side/25, 3) })
	if len(blobs) == 0 {
		return blob{}, false
	}
	score := func(b blob) float64 {
		size := math.Sqrt(float64(b.mass)) * float64(extent(b.bounds))
		if !atEdge(ink, b) && extent(b.bounds) > side/6 {
			return 1000 * size
		}
		return size
	}
	return slices.MaxFunc(blobs, func(a, b blob) int { return cmp.Compare(score(a), score(b)) }), true
}

func atEdge(ink plane, b blob) bool {
	return !b.bounds.In(image.Rect(1, 1, ink.width-1, ink.height-1))
}

// thickened widens thin strokes to MNIST's.
func thickened(strokes plane) plane {
	// A stroke's width is its area over half its outline. Counting the outline along rows and
	// columns overstates it by 4/π on average.
	framed := newPlane(strokes.width+2, strokes.height+2)
	draw.Draw(framed.image(), strokes.image().Rect.Add(image.Pt(1, 1)), strokes.image(), image.Point{}, draw.Src)
	var area, outline float64
	for i, v := range framed.pixels[:len(framed.pixels)-framed.width] {
		area += float64(v)
		outline += math.Abs(float64(v)-float64(framed.pixels[i+1])) + math.Abs(float64(v)-float64(framed.pixels[i+framed.width]))
	}
	stroke := 2 * area / (outline * math.Pi / 4)

	// The square that widens a stroke is also 4/π wider across than its side, on average.
	extra := int(math.Round((strokeShare*float64(max(strokes.width, strokes.height)) - stroke) / (4/math.Pi - strokeShare)))
	if extra <= 0 {
		return strokes
	}
	wider := newPlane(strokes.width+extra, strokes.height+extra)
	draw.Draw(wider.image(), strokes.image().Rect, strokes.image(), image.Point{}, draw.Src)
	return wider.dilated(extra, 0)
}

// centred scales strokes into the box and puts their centre of mass in the middle.
func centred(strokes plane, width, height int) []byte {
	side := max(int(math.Round(boxShare*float64(min(width, height)))), 1)
	box := greyAt(strokes.image(), scaled(image.Pt(strokes.width, strokes.height), side), 0)
	x, y := box.centre()
	corner := image.Pt(int(math.Round(float64(width)/2-x)), int(math.Round(float64(height)/2-y)))
	out := newPlane(width, height)
	draw.Draw(out.image(), box.image().Rect.Add(corner), box.image(), image.Point{}, draw.Src)
	return out.pixels
}

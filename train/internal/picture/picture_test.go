package picture

import (
	"image"
	"image/color"
	"image/draw"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func render(t *testing.T, img image.Image, width, height, channels int) []byte {
	t.Helper()
	pixels, err := Render(img, width, height, channels, false)
	require.NoError(t, err)
	return pixels
}

func TestRenderCropsTheMiddleAndAverages(t *testing.T) {
	wide := plane{[]byte{9, 10, 20, 9, 9, 30, 40, 9}, 4, 2}.image()
	assert.Equal(t, []byte{25}, render(t, wide, 1, 1, 1))
	assert.Equal(t, []byte{10, 10, 10, 20, 20, 20, 30, 30, 30, 40, 40, 40}, render(t, wide, 2, 2, 3))
	assert.Equal(t, []byte{20, 40}, render(t, wide.SubImage(image.Rect(2, 0, 3, 2)), 1, 2, 1))

	thirds := plane{[]byte{0, 90, 180, 0, 90, 180, 0, 90, 180}, 3, 3}.image()
	assert.Equal(t, []byte{30, 150, 30, 150}, render(t, thirds, 2, 2, 1))
}

func TestTransparencyShowsWhite(t *testing.T) {
	img := image.NewNRGBA(image.Rect(0, 0, 2, 1))
	img.Set(1, 0, color.NRGBA{R: 255, A: 255})
	assert.Equal(t, []byte{255, 255, 255, 255, 0, 0}, render(t, img, 2, 1, 3))
	assert.Equal(t, []byte{255, 76}, render(t, img, 2, 1, 1))
}

func TestOrientations(t *testing.T) {
	stored := plane{[]byte{1, 2, 3, 4, 5, 6}, 3, 2}.image()
	for orientation, want := range map[int][]byte{
		1: {1, 2, 3, 4, 5, 6}, 2: {3, 2, 1, 6, 5, 4}, 3: {6, 5, 4, 3, 2, 1}, 4: {4, 5, 6, 1, 2, 3},
		5: {1, 4, 2, 5, 3, 6}, 6: {4, 1, 5, 2, 6, 3}, 7: {6, 3, 5, 2, 4, 1}, 8: {3, 6, 2, 5, 1, 4},
	} {
		turned := Turned{stored, orientation}
		assert.Equal(t, want, render(t, turned, turned.Bounds().Dx(), turned.Bounds().Dy(), 1), orientation)
		drawn := image.NewGray(turned.Bounds())
		draw.Draw(drawn, drawn.Rect, turned, image.Point{}, draw.Src)
		assert.Equal(t, want, drawn.Pix, orientation)
	}
}

func TestDilatedIsTheBrightestNearby(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		p, before, after := newPlane(1+random.IntN(20), 1+random.IntN(20)), random.IntN(7), random.IntN(7)
		want := make([]byte, len(p.pixels))
		for i := range p.pixels {
			p.pixels[i] = byte(random.Uint32())
		}
		for i := range want {
			for j, v := range p.pixels {
				if x, y := j%p.width-i%p.width, j/p.width-i/p.width; min(x, y) >= -before && max(x, y) <= after {
					want[i] = max(want[i], v)
				}
			}
		}
		require.Equal(t, want, p.dilated(before, after).pixels)
	}
}

func TestBlankPagesHaveNoDigit(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	shaded := newPlane(300, 200)
	for i := range shaded.pixels {
		shaded.pixels[i] = byte(110 + i%300/3 + random.IntN(9))
	}
	shaded.pixels[100*300+150] = 0
	for name, img := range map[string]image.Image{
		"black": newPlane(28, 28).image(), "white": newPlane(90, 60).inverted().image(), "one pixel": newPlane(1, 1).image(),
		"transparent": image.NewNRGBA(image.Rect(0, 0, 50, 50)), "shaded, with a speck": shaded.image(),
	} {
		_, err := Render(img, 28, 28, 1, true)
		assert.ErrorIs(t, err, errBlank, name)
	}
}

func FuzzFitDigit(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\xff\xff\xff\x00\x00\x00\xff\x00\x00"), uint8(3), uint8(28))
	f.Add([]byte("\xff\xff\x00\x00\x00\xff\xff"), uint8(0), uint8(0))
	f.Fuzz(func(t *testing.T, pixels []byte, width, side uint8) {
		w, s := int(width)+1, int(side%40)+1
		if len(pixels) < w {
			return
		}
		if fitted, err := Render(plane{pixels, w, len(pixels) / w}.image(), s, s, 1, true); err == nil {
			assert.Len(t, fitted, s*s)
		}
	})
}

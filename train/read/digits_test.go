package read

import (
	"fmt"
	"image"
	"image/color"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/image/draw"

	"github.com/kiln/kiln/train"
	"github.com/kiln/kiln/train/data"
	"github.com/kiln/kiln/train/internal/picture"
	"github.com/kiln/kiln/train/model"
)

// A sketch says how a test digit is drawn again.
type sketch struct {
	page        image.Point
	size, count int
	thin        bool
	shadow      float64
	specks      int
	form        string
}

// ink enlarges a digit and puts it anywhere on the page. A thin pen keeps only the ridges of its strokes.
func (s sketch) ink(random *rand.Rand, digit []byte) *image.Gray {
	large := image.NewGray(image.Rect(0, 0, 112, 112))
	draw.CatmullRom.Scale(large, large.Rect, grey(28, digit...), image.Rect(0, 0, 28, 28), draw.Src, nil)
	if s.thin {
		skeleton(large)
	}
	page := image.NewGray(image.Rectangle{Max: s.page})
	corner := image.Pt(random.IntN(s.page.X-s.size+1), random.IntN(s.page.Y-s.size+1))
	draw.ApproxBiLinear.Scale(page, image.Rect(0, 0, s.size, s.size).Add(corner), large, large.Rect, draw.Src, nil)
	for range s.specks {
		speck := image.Rect(0, 0, 1+random.IntN(s.page.X/70), 1+random.IntN(s.page.X/70))
		draw.Draw(page, speck.Add(image.Pt(random.IntN(s.page.X), random.IntN(s.page.Y))), image.White, image.Point{}, draw.Src)
	}
	return page
}

// skeleton peels strokes from each side in turn, sparing the pixels that end or join them.
func skeleton(img *image.Gray) {
	w := img.Stride
	ring := []int{-w, -w + 1, 1, w + 1, w, w - 1, -1, -w - 1}
	for i, v := range img.Pix {
		img.Pix[i] = 255 * (v >> 7)
	}
	for pass := range 40 {
		before := slices.Clone(img.Pix)
		for i := w + 1; i < len(before)-w-1; i++ {
			if before[i] == 0 || before[i+ring[pass%4*2]] != 0 {
				continue
			}
			neighbours, runs := 0, 0
			for k, step := range ring {
				if before[i+step] != 0 {
					neighbours++
				} else if before[i+ring[(k+1)%8]] != 0 {
					runs++
				}
			}
			if runs == 1 && neighbours > 2 {
				img.Pix[i] = 0
			}
		}
	}
}

func (s sketch) file(random *rand.Rand, digit []byte) string {
	page := s.ink(random, digit)
	if s.form == "transparent" {
		img := image.NewNRGBA(page.Rect)
		draw.DrawMask(img, img.Rect, image.NewUniform(color.NRGBA{B: 120, A: 255}), image.Point{}, (*image.Alpha)(page), image.Point{}, draw.Src)
		return pngFile(img)
	}
	dx, dy := math.Sincos(random.Float64() * 2 * math.Pi)
	sharpness := 4 + 60*random.Float64()
	for i, ink := range page.Pix {
		across := sharpness * (dx*(float64(i%s.page.X)/float64(s.page.X)-0.5) + dy*(float64(i/s.page.X)/float64(s.page.Y)-0.5))
		light := 225 * (1 - s.shadow*(1+across/(1+math.Abs(across)))/2)
		page.Pix[i] = byte(light*(1-float64(ink)/300) + s.shadow*16*random.Float64())
	}
	if s.form == "png" {
		return pngFile(page)
	}
	// Turning by 6 and by 8 undo each other, and each other orientation undoes itself.
	orientation := 1 + random.IntN(8)
	turned := picture.Turned{Stored: page, Orientation: []int{1, 2, 3, 4, 5, 8, 7, 6}[orientation-1]}
	size := turned.Bounds().Size()
	return jpegFile(grey(size.X, must(picture.Render(turned, size.X, size.Y, 1, false))...), uint16(orientation))
}

func TestAConvNetReadsDigitsAsPeopleBringThem(t *testing.T) {
	if testing.Short() {
		t.Skip("training is slow under the race detector")
	}
	fitted, err := train.Fit(t.Context(), data.Splits{Train: digits().Train}, train.Recipe{
		Layers: model.Layers{model.ValidConv(16, 5), model.Pool(2), model.ReLU(), model.ValidConv(16, 3), model.Pool(2), model.ReLU(), model.Dense(64), model.ReLU()},
		Steps:  800, Batch: 64, Optimizer: train.Adam, Rate: 0.01, Schedule: train.OneCycle,
	}, train.Options{EvalEvery: train.FinalOnly})
	require.NoError(t, err)
	predictor, err := train.NewPredictor(fitted.Model, train.Options{})
	require.NoError(t, err)
	defer predictor.Close()

	small := image.Pt(200, 150)
	for name, s := range map[string]sketch{
		"dark on white": {page: image.Pt(100, 100), size: 100, count: 100, form: "png"},
		"transparent":   {page: small, size: 120, count: 100, form: "transparent"},
		"off centre":    {page: small, size: 50, count: 100, form: "png"},
		"thin":          {page: small, size: 140, count: 100, thin: true, form: "png"},
		"shadow":        {page: small, size: 100, count: 100, shadow: 0.6, form: "png"},
		"specks":        {page: small, size: 120, count: 100, specks: 20, form: "png"},
		"turned JPEG":   {page: small, size: 120, count: 100, shadow: 0.3, specks: 5, form: "jpeg"},
		"phone":         {page: image.Pt(4032, 3024), size: 1200, count: 2, thin: true, shadow: 0.5, specks: 10, form: "jpeg"},
	} {
		random, set, test := rand.New(rand.NewPCG(1, 2)), files{}, digits().Test
		for i := range s.count {
			set[fmt.Sprintf("d/%03d", i)] = s.file(random, test.Slice(i, i+1).Pixels)
		}
		set.write(t)
		got, err := classify(t, Options{Encoding: &fitted.Model.Encoding}, "d")
		require.NoError(t, err, name)
		probabilities, right := make([]float32, 10*s.count), 0
		require.NoError(t, predictor.PredictEncoded(probabilities, got.Rows))
		for i, label := range test.Labels[:s.count] {
			if row := probabilities[10*i:][:10]; row[label] == slices.Max(row) {
				right++
			}
		}
		t.Logf("%s: %d of %d", name, right, s.count)
		assert.GreaterOrEqual(t, 100*right, 95*s.count, name)
	}
}

func TestADigitInTheTrainingFormPassesUnchanged(t *testing.T) {
	for _, d := range []*data.Dataset{digits().Test, digits().Validation} {
		for digit := range slices.Chunk(d.Pixels, 784) {
			require.Equal(t, digit, must(picture.Render(grey(28, digit...), 28, 28, 1, true)))
		}
	}
}

func TestOnlyDigitsAreFitted(t *testing.T) {
	d := digits().Test.Slice(0, 200)
	inverted, enlarged := slices.Clone(d.Pixels), []byte(nil)
	for i := range inverted {
		inverted[i] = 255 - inverted[i]
	}
	for digit := range slices.Chunk(d.Pixels, 784) { // filling the frame, as clothes do in Fashion-MNIST
		enlarged = append(enlarged, must(picture.Render(grey(28, digit...).SubImage(image.Rect(4, 4, 24, 24)), 28, 28, 1, false))...)
	}
	for _, pixels := range [][]byte{inverted, enlarged} {
		splits, err := data.Prepare(must(data.FromPixels(pixels, d.Labels, 28, 28, 1)), nil, data.Holdout{})
		require.NoError(t, err)
		assert.False(t, splits.Train.Encoding.FitDigits)
	}
}

package data

import (
	"encoding/json"
	"image"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func voyage() *Encoding {
	return &Encoding{
		Shape: []int{6},
		Columns: []Column{
			{Name: "id", Role: ID},
			{Name: "age", Role: Number, Marked: true},
			{Name: "port", Role: Category, Categories: []string{"", "1", "Cork"}},
			{Name: "fare", Role: Number},
			{Name: "survived", Role: Label},
		},
		Mean:      []float64{30, 0, 0, 0, 0, 100},
		Deviation: []float64{10, 1, 1, 1, 1, 50},
	}
}

func TestEncodeCells(t *testing.T) {
	e, row := voyage(), make([]float32, 6)
	require.NoError(t, e.Validate())
	assert.Equal(t, []string{"age", "age missing", "port=", "port=1", "port=Cork", "fare"}, e.Names())
	for cells, want := range map[[3]string][]float32{
		{"40", "Cork", "200"}:  {1, 0, 0, 0, 1, 2},
		{"NA", " 1.0", "$50"}:  {0, 1, 0, 1, 0, -1},
		{"20", "?", ""}:        {-1, 0, 1, 0, 0, 0},
		{"30", "Paris", "100"}: {0, 0, 0, 0, 0, 0},
	} {
		require.NoError(t, e.EncodeCells(row, cells[:]))
		assert.Equal(t, want, row, cells)
	}
	require.EqualError(t, e.EncodeCells(row, []string{"old", "Cork", "1"}), `column "age": "old" is not a number`)
	require.EqualError(t, e.EncodeCells(row, []string{"1", "Cork", "inf"}), `column "fare" is infinite`)
	require.EqualError(t, e.EncodeCells(row, []string{"1"}), "the row has 1 values, but the model takes 3")
}

func TestEncodeRawRows(t *testing.T) {
	nan, row := float32(math.NaN()), make([]float32, 6)
	require.NoError(t, voyage().Encode(row, []float32{nan, 0, 0, 0, 1, 200}))
	assert.Equal(t, []float32{0, 1, 0, 0, 1, 2}, row)
	require.ErrorContains(t, voyage().Encode(row, []float32{1, 2, 3}), "has 3 values, but the model takes 6")

	numbers := &Encoding{Shape: []int{3}, Columns: []Column{{Role: Number, Marked: true}, {Role: Number}}}
	require.NoError(t, numbers.Encode(row[:3], []float32{nan, 5}))
	assert.Equal(t, []float32{0, 1, 5}, row[:3])

	pixels := &Encoding{Shape: []int{1, 2, 1}, Pixels: true, Centre: &Centre{Mean: 0.5, Deviation: 0.25}}
	require.NoError(t, pixels.Encode(row[:2], []float32{0, 255}))
	assert.InDeltaSlice(t, []float32{-2, 2}, row[:2], 1e-6)
	require.EqualError(t, pixels.Encode(row[:2], []float32{0, nan}), "value 2 is NaN")
	require.ErrorContains(t, pixels.Encode(row, []float32{0, 1}), "destination")
}

func TestManyRowsAreEncodedAsEachIsAlone(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	plain := voyage()
	plain.Columns = nil
	for _, e := range []*Encoding{voyage(), plain, {Shape: []int{1, 3, 1}, Pixels: true}} {
		const rows = 50
		values, want, got := make([]float64, rows*e.Inputs()), make([]float32, rows*e.Width()), make([]float32, rows*e.Width())
		for i := range values {
			if values[i] = float64(rng.IntN(5) - 1); e.tabular() && rng.IntN(5) == 0 {
				values[i] = math.NaN()
			}
		}
		for row := range rows {
			require.NoError(t, e.EncodeValues(want[row*e.Width():][:e.Width()], values[row*e.Inputs():][:e.Inputs()]))
		}
		require.NoError(t, e.EncodeValues(got, values))
		assert.Equal(t, want, got)
		require.ErrorContains(t, e.EncodeValues(got, values[1:]), "the model takes")
		require.ErrorContains(t, e.EncodeValues(got[1:], values), "destination")
	}
}

func TestEncodingARowAllocatesNothing(t *testing.T) {
	e, pixels := voyage(), &Encoding{Shape: []int{2, 3, 1}, Pixels: true}
	row, raw, cells := make([]float32, 6), []float32{1, 0, 0, 0, 1, 2}, []string{"NA", "Paris", "12.5"}
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		if e.Encode(row, raw) != nil || pixels.Encode(row, raw) != nil || e.EncodeCells(row, cells) != nil {
			t.Fail()
		}
	}))
}

func TestEncodeImageUsesTheTrainingScale(t *testing.T) {
	white, row := &image.Gray{Pix: []byte{255}, Stride: 1, Rect: image.Rect(0, 0, 1, 1)}, make([]float32, 1)
	for _, scale := range []float64{1, 255} {
		require.NoError(t, (&Encoding{Shape: []int{1, 1, 1}, White: scale}).EncodeImage(row, white))
		assert.InDelta(t, scale, row[0], 1e-6)
	}
	require.ErrorContains(t, (&Encoding{Shape: []int{1, 1, 1}}).EncodeImage(row, white), "scaled in an unknown way")
	require.ErrorContains(t, voyage().EncodeImage(row, white), "not an image")
}

func TestValidateRefusesDamagedEncodings(t *testing.T) {
	for name, damage := range map[string]func(*Encoding){
		"no shape":       func(e *Encoding) { e.Shape = nil },
		"huge shape":     func(e *Encoding) { e.Shape = []int{1 << 32, 1 << 32, 6} },
		"short mean":     func(e *Encoding) { e.Mean = e.Mean[:5] },
		"zero deviation": func(e *Encoding) { e.Deviation[0] = 0 },
		"NaN mean":       func(e *Encoding) { e.Mean[0] = math.NaN() },
		"lost column":    func(e *Encoding) { e.Columns = e.Columns[:3] },
		"unsorted":       func(e *Encoding) { e.Columns[2].Categories[0] = "z" },
		"unknown role":   func(e *Encoding) { e.Columns[0].Role = "date" },
		"stray centre":   func(e *Encoding) { e.Centre = &Centre{Deviation: 1} },
	} {
		e := voyage()
		damage(e)
		assert.Error(t, e.Validate(), name)
	}
}

func FuzzEncoding(f *testing.F) {
	for _, e := range []*Encoding{voyage(), {Shape: []int{2, 2, 3}, Pixels: true, FitDigits: true, Centre: &Centre{0.1, 0.3}}} {
		text, err := json.Marshal(e)
		require.NoError(f, err)
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var e Encoding
		if json.Unmarshal(text, &e) != nil || e.Validate() != nil || e.Width() > 1000 {
			return
		}
		row := make([]float32, e.Width())
		for _, err := range []error{
			e.EncodeCells(row, make([]string, e.Inputs())),
			e.EncodeImage(row, image.NewGray(image.Rect(0, 0, 3, 3))),
			e.EncodeValues(row, make([]float64, e.Inputs())),
		} {
			if err != nil {
				assert.NotEmpty(t, err.Error())
			}
		}
		if e.Encode(row, make([]float32, e.Width())) == nil {
			assert.Equal(t, -1, firstNotFinite(row))
		}
	})
}

func BenchmarkEncodePixels(b *testing.B) {
	e, raw, row := &Encoding{Shape: []int{28, 28, 1}, Pixels: true}, make([]float32, 784), make([]float32, 784)
	for b.Loop() {
		if err := e.Encode(row, raw); err != nil {
			b.Fatal(err)
		}
	}
}

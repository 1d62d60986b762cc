package read

import (
	"archive/zip"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/x448/float16"

	"github.com/kiln/kiln/train/data"
)

var (
	threeRows   = npy("<f4", little([]float32{1, 2, 3, 4, 5, 0}), 3, 2)
	threeLabels = npy("<i8", little([]int64{7, 1, 7}), 3)
)

func TestEveryTypeAndOrderGivesTheSameRows(t *testing.T) {
	var halves []uint16
	for _, v := range []float32{1, 2, 3, 4, 5, 0} {
		halves = append(halves, float16.Fromfloat32(v).Bits())
	}
	for name, x := range map[string]string{
		"float32":    threeRows,
		"float16":    npy("<f2", little(halves), 3, 2),
		"big-endian": npy(">f8", big([]float64{1, 2, 3, 4, 5, 0}), 3, 2),
		"int16":      npy("<i2", little([]int16{1, 2, 3, 4, 5, 0}), 3, 2),
		"bytes":      npy("|u1", "\x01\x02\x03\x04\x05\x00", 3, 2, 1),
		"Fortran":    npy("<f4F", little([]float32{1, 3, 5, 2, 4, 0}), 3, 2),
	} {
		arrays := files{"arr_0": threeLabels, "arr_1": x}
		files{"stored": npz(zip.Store, arrays), "deflated": npz(zip.Deflate, arrays), "x": x, "y": threeLabels}.write(t)
		for path, labels := range map[string]string{"stored": "", "deflated": "", "x": "y"} {
			splits, _ := load(t, path, Options{Labels: labels})
			assert.InDeltaSlice(t, []float64{1, 2, 3, 4, 5, 0}, raw(splits.Train), 1e-6, name)
			assert.Equal(t, []string{"1", "7"}, splits.Train.Classes, name)
		}
	}
}

// Long arrays are read in blocks, pieces and runs of rows, whose ends fall anywhere.
func TestLongArraysKeepEveryRowWithItsLabel(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 6 {
		width := 1 + rng.IntN(1+rng.IntN(200))
		rows := (100_000 + rng.IntN(500_000)) / (width + 4)
		values, columns, labels := make([]float64, rows*width), make([]float64, rows*width), make([]float64, rows)
		for i := range values {
			values[i] = float64(rng.IntN(256))
			columns[i%width*rows+i/width], labels[i/width] = values[i], 50*(values[i]-10)
		}
		halves := make([]uint16, len(values))
		for i, v := range values {
			halves[i] = float16.Fromfloat32(float32(v)).Bits()
		}
		for kind, content := range map[string]string{
			"<f8": little(values), ">f8": big(values), "<f8F": little(columns), "<f4": little(as[float32](values)),
			"<f2": little(halves), "<i4": little(as[int32](values)), "|u1": little(as[uint8](values)),
		} {
			method := []uint16{zip.Store, zip.Deflate}[rng.IntN(2)]
			files{"a": npz(method, files{"x": npy(kind, content, rows, width), "y": npy("<i2", little(as[int16](labels)), rows)})}.write(t)
			splits, _ := load(t, "a", Options{})
			d := splits.Train
			require.True(t, slices.EqualFunc(values, raw(d), func(a, b float64) bool { return math.Abs(a-b) < 1e-3 }), "%d×%d of %s", rows, width, kind)
			require.True(t, slices.EqualFunc(labels, d.Labels, func(a float64, b int32) bool { return fmt.Sprint(a) == d.Classes[b] }), kind)

			inputs := must(classify(t, modelOf(splits), "a"))
			require.True(t, slices.EqualFunc(d.Features, inputs.Rows, func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-5 }), kind)
		}
	}
}

// Bytes are split and measured before they become floats, and test rows are encoded as they are read.
func TestNarrowTypesGiveTheBitsOfFloat32(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for _, shape := range [][]int{{2, 1}, {7, 3}, {30_001, 5}, {9000, 67}, {40, 5001}, {300, 784}, {500, 6, 5}, {500, 3, 6, 5}} {
		values, labels := make([]float64, 1), make([]int64, shape[0])
		for _, n := range shape {
			values = make([]float64, len(values)*n)
		}
		for i := range values {
			values[i] = float64(rng.IntN(128))
		}
		for i := range labels {
			labels[i] = int64(i % 2)
		}
		splitsOf := func(kind, content string) data.Splits {
			x, y := npy(kind, content, shape...), npy("<i8", little(labels), shape[0])
			files{"a": npz(zip.Store, files{"x_train": x, "y_train": y, "x_test": x, "y_test": y})}.write(t)
			return must(Splits(t.Context(), "a", Options{}))
		}
		same := func(want, got data.Splits) {
			require.True(t, reflect.DeepEqual(want, got), "%v: %v", shape, got.Train.Encoding)
		}
		same(splitsOf("<u2", little(as[uint16](values))), splitsOf("|u1", little(as[uint8](values))))

		values[len(values)-1] = -128 // so late that it spoils the guess of pixels
		want := splitsOf("<i4", little(as[int32](values)))
		same(want, splitsOf("|i1", little(as[int8](values))))
		same(want, splitsOf(">i2", big(as[int16](values))))
		if len(shape) == 2 {
			same(want, splitsOf("<f4", little(as[float32](values))))
		}
	}
}

func TestUnlabelledRowsOfBytesAreSkipped(t *testing.T) {
	files{"x": npy("|i1", "\x01\xfe\x7f\x7f\x03\x04\x05\x80", 4, 2), "y": npy("|S1", "a\x00ba", 4)}.write(t)
	splits, _ := load(t, "x", Options{Labels: "y"})
	assert.InDeltaSlice(t, []float64{1, -2, 3, 4, 5, -128}, raw(splits.Train), 1e-5)
	assert.Equal(t, []int32{0, 1, 0}, splits.Train.Labels)
	require.ErrorContains(t, failure(t, "x", Options{Labels: "y", MemoryLimit: 47}), "needs 48 bytes", "they are counted as floats")
}

func as[T float32 | int32 | int16 | uint16 | int8 | uint8](values []float64) []T {
	converted := make([]T, len(values))
	for i, v := range values {
		converted[i] = T(v)
	}
	return converted
}

func TestAFaultDeepInAnArrayIsGivenItsRow(t *testing.T) {
	const rows, width = 200_000, 3
	for _, row := range []int{1, 683, 70_001, rows} {
		x, y := make([]float64, rows*width), slices.Repeat([]float64{0, 1}, rows/2)
		sound := files{"x": npy("<f4", little(as[float32](x)), rows, width), "y": npy("<f8", little(y), rows)}
		x[row*width-2], y[row-1] = math.Inf(1), math.NaN()
		files{
			"f4": npz(zip.Store, files{"x": npy("<f4", little(as[float32](x)), rows, width), "y": sound["y"]}),
			"f8": npz(zip.Store, files{"x": npy("<f8", little(x), rows, width), "y": sound["y"]}),
			"y":  npz(zip.Store, files{"x": sound["x"], "y": npy("<f8", little(y), rows)}),
		}.write(t)
		for path, want := range map[string]string{"f4": "value 2 is infinite", "f8": "value 2 is infinite", "y": "the label is NaN"} {
			assert.ErrorContains(t, failure(t, path, Options{}), fmt.Sprintf("row %d: %s", row, want))
		}
	}
}

func TestEveryKindOfLabel(t *testing.T) {
	for want, y := range map[[2]string]string{
		{"1", "7"}:        npy("<f8", little([]float64{7, 1, 7}), 3, 1),
		{"0", "2"}:        npy("|u1", "\x00\x00\x01\x01\x00\x00\x00\x00\x01", 3, 3),
		{"a", "né"}:       npy("<U2", little([]rune("néa\x00né")), 3),
		{"a", "no"}:       npy("|S2", "noa\x00no", 3),
		{"False", "True"}: npy("|b1", "\x01\x00\x01", 3),
		{"cat", "dog"}:    "animal\r\ndog\r\ncat\r\ndog\r\n",
		{"3", "4"}:        npz(zip.Deflate, files{"arr_0": npy("|u1", "\x04\x03\x04", 3)}),
	} {
		files{"x": threeRows, "y": y}.write(t)
		splits, _ := load(t, "x", Options{Labels: "y"})
		assert.Equal(t, want[:], splits.Train.Classes)
		assert.Equal(t, []int32{1, 0, 1}, splits.Train.Labels)
	}
}

func TestImageLayouts(t *testing.T) {
	const n, h, w, c = 2, 5, 6, 3
	last, first, fortran, wide := make([]byte, n*h*w*c), make([]byte, n*h*w*c), make([]byte, n*h*w*c), make([]int64, n*h*w*c)
	for i := range last {
		row, y, x, channel := i/(h*w*c), i/(w*c)%h, i/c%w, i%c
		last[i], wide[i] = byte(i), int64(i)
		first[((row*c+channel)*h+y)*w+x], fortran[((channel*w+x)*h+y)*n+row] = byte(i), byte(i)
	}
	for name, x := range map[string]string{
		"channels last":  npy("|u1", string(last), n, h, w, c),
		"channels first": npy("|u1", string(first), n, c, h, w),
		"Fortran":        npy("|u1F", string(fortran), n, h, w, c),
		"int64":          npy("<i8", little(wide), n, h, w, c),
	} {
		files{"x": x, "y": "a\nb\n"}.write(t)
		splits, _ := load(t, "x", Options{Labels: "y"})
		assert.Equal(t, []int{h, w, c}, splits.Train.Encoding.Shape, name)
		assert.Equal(t, last, splits.Train.Pixels, name)
	}
}

func TestALateLargeValueMeansNoPixels(t *testing.T) {
	values := make([]int16, 100*784)
	values[len(values)-1] = 256
	files{"flat": npy("<i2", little(values), 100, 784), "images": npy("<i2", little(values), 100, 28, 28), "y": strings.Repeat("a\nb\n", 50)}.write(t)
	for _, path := range []string{"flat", "images"} {
		splits, _ := load(t, path, Options{Labels: "y"})
		assert.InDelta(t, 256, raw(splits.Train)[len(values)-1], 1e-3)
	}
}

func TestKerasArchive(t *testing.T) {
	images := func(values ...float32) string { return npy("<f4", little(values), len(values)/4, 2, 2) }
	files{
		"k.npz":   npz(zip.Store, files{"x_train": images(0, 0.5, 1, 0, 1, 1, 0, 0, 1, 0, 0, 0), "y_train": threeLabels, "X_test": images(1, 1, 1, 0.5), "y_test": npy("|u1", "\x07", 1)}),
		"one.npy": npy("|u1", "\x00\x33\xff\x00", 2, 2),
	}.write(t)
	splits, _ := load(t, "k.npz", Options{})
	assert.Equal(t, []float32{0, 0.5, 1, 0}, splits.Train.Features[:4], "float images are left as they are")
	assert.Equal(t, []float32{1, 1, 1, 0.5}, splits.Test.Features)

	test, err := Labelled(t.Context(), "k.npz", modelOf(splits))
	require.NoError(t, err)
	assert.Equal(t, splits.Test, test)
	one, err := classify(t, modelOf(splits), "one.npy")
	require.NoError(t, err)
	assert.InDeltaSlice(t, []float32{0, 0.2, 1, 0}, one.Rows, 1e-6)
}

func TestBrokenArraysNameTheCause(t *testing.T) {
	pair := func(x, y string) string { return npz(zip.Store, files{"x": x, "y": y}) }
	sound := pair(threeRows, threeLabels)
	for want, content := range map[string]string{
		"a[x], row 2: value 1 is NaN":        pair(npy("<f4", little([]float32{1, float32(math.NaN()), 3}), 3), threeLabels),
		"a[x], row 3: value 1 is infinite":   pair(npy("<f8", little([]float64{1, 2, math.Inf(1)}), 3), threeLabels),
		"a[x], row 2: value 2 is infinite":   pair(npy("<f2", little([]uint16{1, 2, 3, 0x7c00, 5, 6}), 3, 2), threeLabels),
		"a[y], row 1: the label is NaN":      pair(threeRows, npy("<f8", little([]float64{math.NaN(), 1, 2}), 3)),
		"a[y], row 1: the labels are not":    pair(threeRows, threeRows),
		"has 3 rows, but a[y] has 2 labels":  pair(threeRows, npy("|u1", "ab", 2)),
		"pickled Python objects":             pair(threeRows, npy("|O", "", 3)),
		"neither real numbers nor strings":   pair(npy("<c8", "", 3), threeLabels),
		"neither features nor an image":      pair(npy("|u1", "abc", 3, 1, 1, 1, 1), threeLabels),
		"it is empty":                        pair(npy("<f4", "", 0, 2), threeLabels),
		"takes 16.0 TB, but the file has":    pair(npy("<f4", "", 4e9, 1000), threeLabels),
		"more than the 2 rows":               pair(npy("|u1", "abc", 2), npy("|u1", "ab", 2)),
		"a is cut off or damaged":            sound[:len(sound)-30],
		"its checksum is wrong":              strings.Replace(sound, little(float32(5)), little(float32(6)), 1),
		"has no valid NumPy header":          threeRows[:30],
		"give their file with --labels":      threeRows,
		"name the array of labels with --la": npz(zip.Store, files{"p": threeLabels, "q": threeLabels}),
	} {
		files{"a": content}.write(t)
		assert.ErrorContains(t, failure(t, "a", Options{}), want)
	}
}

func TestAChecksumSpansAllTheBlocks(t *testing.T) {
	const rows = 40_000
	values := make([]float32, 3*rows)
	for i := range values {
		values[i] = float32(i)
	}
	for _, order := range []string{"<f4", "<f4F"} {
		arrays := files{"x": npy(order, little(values), rows, 3), "y": npy("|u1", strings.Repeat("ab", rows/2), rows)}
		stored := npz(zip.Store, arrays)
		files{"stored": stored, "deflated": npz(zip.Deflate, arrays), "damaged": strings.Replace(stored, little(float32(60_001)), little(float32(1)), 1)}.write(t)
		want, _ := load(t, "stored", Options{})
		got, _ := load(t, "deflated", Options{})
		assert.Equal(t, want.Train.Fingerprint(), got.Train.Fingerprint())
		require.EqualError(t, failure(t, "damaged", Options{}), "damaged[x] is damaged: its checksum is wrong")
	}
}

func TestDamageIsNotBlamedOnARow(t *testing.T) {
	const rows = 100_000
	x, y := slices.Repeat([]float32{1, 2}, rows), slices.Repeat([]float32{3, 4}, rows/2)
	x[10], y[10] = 123, 456
	sound := npz(zip.Store, files{"x": npy("<f4", little(x), rows, 2), "y": npy("<f4", little(y), rows)})
	for name, value := range map[string]float32{"x": 123, "y": 456} {
		files{"a": strings.Replace(sound, little(value), "\xff\xff\xff\xff", 1)}.write(t)
		assert.EqualError(t, failure(t, "a", Options{}), "a["+name+"] is damaged: its checksum is wrong")
	}
}

func TestAMeasurementAsTheLabelIsRefusedInLittleMemory(t *testing.T) {
	y := make([]float32, 2_000_000)
	for i := range y {
		y[i] = float32(i) / 4
	}
	files{"x": npy("|u1", string(make([]byte, len(y))), len(y)), "y": npy("<f4", little(y), len(y))}.write(t)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(16))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	require.ErrorContains(t, failure(t, "x", Options{Labels: "y"}), "more than the limit of 100000 classes")
	runtime.ReadMemStats(&after)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(80<<20))
}

func TestIDXFolders(t *testing.T) {
	images, labels := idxFile("abcdefghijkl", 2, 2, 3), idxFile("\x01\x05", 2)
	files{
		"odd/train-images.idx3-ubyte":                            gzipped(images),
		"odd/train-labels-idx1-ubyte.gz":                         labels,
		"odd/t10k-images-idx3-ubyte/t10k-images-idx3-ubyte":      images,
		"odd/t10k-labels-idx1-ubyte/t10k-labels.idx1-ubyte":      idxFile("\x05\x05", 2),
		"emnist/gzip/emnist-letters-train-images-idx3-ubyte.gz":  gzipped(idxFile("abcdefgh", 2, 2, 2)),
		"emnist/gzip/emnist-letters-train-labels-idx1-ubyte.gz":  gzipped(labels),
		"emnist/gzip/emnist-balanced-train-images-idx3-ubyte.gz": images,
		"cut/train-images-idx3-ubyte.gz":                         gzipped(images[:20]),
		"cut/train-labels-idx1-ubyte":                            labels,
		"half/train-images-idx3-ubyte":                           images,
	}.write(t)
	splits, _ := load(t, "odd", Options{})
	assert.Equal(t, []int{2, 3, 1}, splits.Train.Encoding.Shape)
	assert.Equal(t, "abcdefghijkl", string(splits.Train.Pixels))
	assert.Equal(t, []string{"1", "5"}, splits.Test.Classes)
	assert.Equal(t, []int32{1, 1}, splits.Test.Labels)

	splits, _ = load(t, "emnist/gzip/emnist-letters-train-images-idx3-ubyte.gz", Options{})
	assert.Equal(t, "acbdegfh", string(splits.Train.Pixels))
	for path, want := range map[string]string{"emnist": "holds several sets", "cut": "is cut off", "half": "without its partner"} {
		assert.ErrorContains(t, failure(t, path, Options{}), want)
	}
}

func TestTooLargeIsRefusedWithBothSizes(t *testing.T) {
	files{"a": npz(zip.Store, files{"x": threeRows, "y": threeLabels})}.write(t)
	require.EqualError(t, failure(t, "a", Options{MemoryLimit: 35}), "the data set a[x] needs 36 bytes, but the card has 35 bytes free")
	require.ErrorContains(t, failure(t, "a", Options{MemoryLimit: 40, Test: "a"}), "needs 72 bytes")

	r := &reader{ctx: t.Context()}
	assert.Regexp(t, `needs 4\.0 PB of memory, but .* is available`, r.reserve(&images{}, heldSize(1e12, 999, false)).Error())
}

func TestFloat16IsExact(t *testing.T) {
	var bits []uint16
	var want []float32
	for b := range 1 << 16 {
		if half := float16.Frombits(uint16(b)); half.IsFinite() {
			bits, want = append(bits, uint16(b)), append(want, half.Float32())
		}
	}
	files{"x": npy("<f2", little(bits), 2, 2, len(bits)/4), "y": "a\nb"}.write(t)
	splits, _ := load(t, "x", Options{Labels: "y"})
	assert.True(t, slices.Equal(want, splits.Train.Features))
}

func TestFloatArraysFeedAModelWithMarks(t *testing.T) {
	files{
		"train": "a,b,label\n1,,x\n2,3,y\n,5,x\n", "text": "a,b\n1,2\n4,1\n2,2\n",
		"f4": npy("<f4", little([]float32{1, 2, 4, 1, 2, 2}), 3, 2), "f2": npy("<f2", little([]uint16{0x3c00, 0x4000, 0x4400, 0x3c00, 0x4000, 0x4000}), 3, 2),
	}.write(t)
	splits, _ := load(t, "train", Options{})
	want := must(classify(t, modelOf(splits), "text"))
	for _, path := range []string{"f4", "f2"} {
		assert.Equal(t, want.Rows, must(classify(t, modelOf(splits), path)).Rows, path)
	}
}

func TestAnUnlabelledTestPartIsLeftOut(t *testing.T) {
	files{"a": npz(zip.Store, files{"x_train": threeRows, "y_train": threeLabels, "x_test": threeRows})}.write(t)
	splits, notes := load(t, "a", Options{})
	assert.Nil(t, splits.Test)
	assert.Contains(t, notes, "a[x_test] has no labels")
	for _, options := range []Options{{Test: "a"}, {Label: "z"}, {TestLabels: "a"}, {ImageSize: "8"}} {
		require.ErrorAs(t, failure(t, "a", options), new(*UsageError), "%+v", options)
	}
}

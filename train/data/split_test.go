package data

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// numbered has one feature, which is the row's number.
func numbered(t *testing.T, labels []int) *Dataset {
	t.Helper()
	values := make([]float32, len(labels))
	for i := range values {
		values[i] = float32(i)
	}
	d, err := FromFeatures(values, labels)
	require.NoError(t, err)
	return d
}

func TestSplitIsStratifiedAndLosesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		labels := []int{0, 1, 1}
		for range random.IntN(300) {
			labels = append(labels, int(random.ExpFloat64()*3))
		}
		d := numbered(t, labels)
		classes, counts := d.Classes, d.Counts()
		want := 1 + random.IntN(len(labels)-len(classes))
		train, validation, err := d.Split(Holdout{Rows: want})
		require.NoError(t, err)

		require.Equal(t, want, validation.Len())
		require.NotContains(t, train.Counts(), 0)
		require.Len(t, slices.Compact(slices.Sorted(slices.Values(d.Features))), len(labels))
		for row, number := range d.Features {
			require.Equal(t, spell(labels[int(number)]), classes[d.Labels[row]])
		}
		for class, held := range validation.Counts() {
			if 4*want < len(labels) {
				require.InDelta(t, float64(want*counts[class])/float64(len(labels)), held, 1)
			}
		}
	}
}

// Files are often in the order of time, so no stretch of a class may be favoured.
func TestValidationRowsComeFromAllOverTheFile(t *testing.T) {
	const rows, stretches = 100_000, 10
	labels := make([]int, rows)
	for row := range labels {
		labels[row] = row % 7 / 3
	}
	_, validation, err := numbered(t, labels).Split(Holdout{})
	require.NoError(t, err)
	var counts [3][stretches]float64
	for row, number := range validation.Features {
		counts[validation.Labels[row]][int(number)*stretches/rows]++
	}
	for class, n := range validation.Counts() {
		assert.InEpsilonSlice(t, slices.Repeat([]float64{float64(n) / stretches}, stretches), counts[class][:], 0.25)
	}
}

// Rows from the end of the file take the drawn places, so a shuffle like the draw's would start with them.
func TestShufflesOfASortedFileAreMixedAfterTheSplit(t *testing.T) {
	train, _, err := numbered(t, slices.Concat(make([]int, 5000), slices.Repeat([]int{1}, 5000))).Split(Holdout{})
	require.NoError(t, err)
	for seed := range uint64(4) {
		_, oneHot := train.Batches(seed).Next(400)
		first := 0.0
		for row := range slices.Chunk(oneHot.Float32s(), 2) {
			first += float64(row[0])
		}
		assert.InDelta(t, 200, first, 40, "seed %d", seed)
	}
}

func TestLargeRowsMoveWhole(t *testing.T) {
	const rows, side = 6000, 48 // enough to be shared among cores
	pixels, labels := make([]byte, 0, rows*side*side), make([]int, rows)
	for row := range rows {
		pixels, labels[row] = append(pixels, bytes.Repeat([]byte{byte(row % 251)}, side*side)...), row%251
	}
	d, err := FromPixels(pixels, labels, side, side, 1)
	require.NoError(t, err)
	_, _, err = d.Split(Holdout{Fraction: 0.3})
	require.NoError(t, err)
	for row, label := range d.Labels {
		require.Equal(t, side*side, bytes.Count(d.Slice(row, row+1).Pixels, []byte{byte(label)}), "row %d", row)
	}
}

func TestHoldoutSizes(t *testing.T) {
	sorted := slices.Concat(make([]int, 100), slices.Repeat([]int{1}, 50))
	for holdout, want := range map[Holdout]int{{}: 15, {Fraction: 0.2}: 30, {Fraction: 0.999}: 148, {Fraction: 1e-9}: 1, {Rows: 7}: 7, {None: true}: 0} {
		_, validation, err := numbered(t, sorted).Split(holdout)
		require.NoError(t, err)
		assert.Equal(t, want, validation.Len(), "%+v", holdout)
	}
	for _, holdout := range []Holdout{{Rows: 149}, {Rows: -1}, {Fraction: 1}, {Fraction: math.NaN()}} {
		_, _, err := numbered(t, sorted).Split(holdout)
		require.Error(t, err, "%+v", holdout)
	}

	_, validation, err := numbered(t, []int{4, 9}).Split(Holdout{})
	require.NoError(t, err)
	assert.Nil(t, validation)
	_, _, err = numbered(t, []int{4, 4}).Split(Holdout{})
	assert.ErrorContains(t, err, "at least two classes")
}

func TestPrepareStandardisesByTheTrainingRowsAlone(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	const rows = 100_003
	var values []float32
	var labels []bool
	for row := range rows {
		values = append(values, float32(random.NormFloat64()*3+7), 0.1, 1e7+float32(row%2))
		labels = append(labels, row%3 == 0)
	}
	d, err := FromFeatures(values, labels)
	require.NoError(t, err)
	test, err := FromFeatures([]float32{1e6, 2.1, 1e7, 7, 0.1, 1e7}, []string{"true", "perhaps"})
	require.NoError(t, err)
	splits, err := Prepare(d, test, Holdout{})
	require.NoError(t, err)

	for feature, wantSquare := range []float64{1, 0, 1} {
		var sum, square float64
		for row := range slices.Chunk(splits.Train.Features, 3) {
			sum, square = sum+float64(row[feature]), square+float64(row[feature])*float64(row[feature])
		}
		assert.InDelta(t, 0, sum/float64(splits.Train.Len()), 1e-7)
		assert.InDelta(t, wantSquare, square/float64(splits.Train.Len()), 1e-6)
	}
	e := splits.Train.Encoding
	assert.Equal(t, 1.0, e.Deviation[1], "a constant feature is divided by 1")
	assert.Equal(t, e, splits.Validation.Encoding)

	want := make([]float32, 3)
	require.NoError(t, e.Encode(want, []float32{1e6, 2.1, 1e7}))
	assert.InEpsilonSlice(t, want, splits.Test.Features[:3], 1e-6)
	assert.Equal(t, []int32{1, Unseen}, splits.Test.Labels)
}

func TestPrepareLeavesFloatImagesAndRefusesOtherShapes(t *testing.T) {
	values := []float32{0, 0.5, 1, 0, 1, 1, 0.25, 0}
	d, err := FromFeatures(values, []int{0, 1}, 2, 2, 1)
	require.NoError(t, err)
	_, err = Prepare(d, numbered(t, []int{0, 1}), Holdout{})
	require.ErrorContains(t, err, "the training rows are 2×2 grey images of floats, but the test rows are 1 features")

	splits, err := Prepare(d, nil, Holdout{})
	require.NoError(t, err)
	assert.Equal(t, values, splits.Train.Features)
	assert.Equal(t, Encoding{Shape: []int{2, 2, 1}, White: 1}, splits.Train.Encoding)
}

func TestCentre(t *testing.T) {
	d, err := FromPixels([]byte{0, 0, 255, 255}, []int{0, 1}, 1, 2, 1)
	require.NoError(t, err)
	assert.Equal(t, &Centre{Mean: 0.5, Deviation: 0.5}, d.Centre())
	assert.Nil(t, numbered(t, []int{0, 1}).Centre())
}

func TestFingerprintSeesEveryChange(t *testing.T) {
	seen := map[string]bool{}
	for _, change := range []func(*Dataset){
		func(*Dataset) {},
		func(d *Dataset) { d.Features[2] += 1e-6 },
		func(d *Dataset) { d.Labels[0] = 1 },
		func(d *Dataset) { d.Classes[0] = "zero" },
		func(d *Dataset) { d.Encoding.Mean, d.Encoding.Deviation = []float64{0}, []float64{2} },
		func(d *Dataset) { *d = *d.Slice(0, 2) },
	} {
		d := numbered(t, []int{0, 1, 1})
		change(d)
		assert.False(t, seen[d.Fingerprint()])
		seen[d.Fingerprint()] = true
	}
	assert.True(t, seen[numbered(t, []int{0, 1, 1}).Fingerprint()])
}

// A checkpoint holds these fingerprints, so a change to the draw or to the order of the sums would strand it.
func TestPreparedRowsKeepTheirBits(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	values, labels := make([]float32, 7*90_001), make([]int, 90_001)
	for i := range values {
		values[i], labels[i/7] = random.Float32(), random.IntN(5)
	}
	d, err := FromFeatures(values, labels)
	require.NoError(t, err)
	splits, err := Prepare(d, nil, Holdout{})
	require.NoError(t, err)
	assert.Equal(t, "9356f0645293d670/8dc064dc1a3a0749", splits.Train.Fingerprint()+"/"+splits.Validation.Fingerprint())
}

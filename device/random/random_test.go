package random_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kiln/kiln/device/random"
)

func TestEveryEpochHoldsEveryRowOnce(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, n := range []int{1, 2, 3, 4, 5, 64, 65, 55000, 1 + r.IntN(5000), 1 + r.IntN(5000)} {
		rows := make([]int32, n)
		random.Rows(rows, r.Int64N(1000)*int64(n), n, r.Uint64())
		slices.Sort(rows)
		for i, row := range rows {
			require.EqualValues(t, i, row, "of %d rows", n)
		}
	}
}

func TestTheStreamCanBeEnteredAnywhere(t *testing.T) {
	whole, part := make([]int32, 500), make([]int32, 200)
	random.Rows(whole, 0, 97, 7)
	random.Rows(part, 150, 97, 7)
	assert.Equal(t, whole[150:350], part)
	assert.NotEqual(t, whole[:97], whole[97:2*97], "each epoch has its own order")
}

// Data is often sorted by class, so a batch must draw evenly from the whole set.
func TestBatchesMixSortedClasses(t *testing.T) {
	const n, classes, batch, batches = 55000, 10, 100, 2000
	rows, chiSquare := make([]int32, batch), 0.0
	for step := range int64(batches) {
		random.Rows(rows, step*batch, n, 1)
		var counts [classes]float64
		for _, row := range rows {
			counts[row/(n/classes)]++
		}
		for _, count := range counts {
			chiSquare += (count - batch/classes) * (count - batch/classes) / (batch / classes)
		}
	}
	assert.InDelta(t, classes-1, chiSquare/batches, 0.4)
}

func TestBitsAreEvenAndIndependentBetweenSteps(t *testing.T) {
	const n = 200_000
	now, next := random.Draw(1, 0), random.Draw(1, 1)
	var below, mean, across, along float64
	for i := range uint32(n) {
		if now.Bits(i) < random.Threshold(0.3) {
			below++
		}
		u := float64(now.Signed(i))
		require.True(t, u >= -1 && u < 1)
		mean, across, along = mean+u, across+u*float64(next.Signed(i)), along+u*float64(now.Signed(i+1))
	}
	assert.InDelta(t, 0.3, below/n, 0.004)
	assert.InDeltaSlice(t, []float64{0, 0, 0}, []float64{mean / n, across / n, along / n}, 0.004)
}

func BenchmarkRows(b *testing.B) {
	rows := make([]int32, 100)
	for from := int64(0); b.Loop(); from += 100 {
		random.Rows(rows, from, 55000, 1)
	}
}

package classes

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kiln/kiln/train/internal/cell"
)

func TestNumbersAreTheClassesThatTheySpell(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	kinds := []float64{0, math.Copysign(0, -1), 1, 1.5, -1, 1023, 1024, 1025, -1023, 1 << 32, 1 << 63, -1e300, 1e-300}
	values, got := make([]float64, 500), make([]int32, 500)
	for i := range values {
		values[i] = kinds[rng.IntN(len(kinds))]
	}
	var index Index
	_, err := index.Numbers(got, values, cell.Format)
	require.NoError(t, err)
	for row, v := range values {
		require.Equal(t, index.Name(cell.Format(v)), got[row], v)
	}
	assert.Len(t, index.Names, len(kinds)-1, "the two zeros are one class")
	assert.EqualValues(t, None, index.Name(""))
}

func TestKnownTakesOnlyLabelsThatHaveCome(t *testing.T) {
	var index Index
	got := make([]int32, 3)
	_, err := index.Numbers(got, []float64{5, 0, 1023}, cell.Format)
	require.NoError(t, err)
	require.True(t, Known(&index, got, []int64{1023, 5, 0}))
	assert.Equal(t, []int32{2, 0, 1}, got)
	for _, label := range []int64{1, -1, 1024, 1029, 1<<32 + 5, math.MinInt64} {
		assert.False(t, Known(&index, got, []int64{0, 5, label}), label)
	}
	for _, label := range []float64{5.5, 1024, math.NaN(), math.Inf(1), math.Inf(-1)} {
		assert.False(t, Known(&index, got, []float64{0, 5, label}), label)
	}
}

func TestOneHotRowsNeedASingleOne(t *testing.T) {
	var index Index
	got := make([]int32, 2)
	_, err := index.Numbers(got, []float64{math.Copysign(0, -1), 0, 1, 1, 0, 0}, cell.Format)
	require.NoError(t, err)
	assert.Equal(t, []string{"2", "0"}, index.Names)
	for _, row := range [][]float64{{0, 0, 0}, {0, 1, 1}, {0, 2, 0}, {1, 0.1, 0}, {1, math.NaN(), 0}} {
		bad, err := index.Numbers(got, append([]float64{1, 0, 0}, row...), cell.Format)
		require.ErrorContains(t, err, "not one-hot", row)
		assert.Equal(t, 1, bad)
	}
}

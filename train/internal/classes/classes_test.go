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

package data_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kiln/kiln/train/data"
)

func TestBatchesDealEachRowOnceAnEpochWithItsLabel(t *testing.T) {
	pixels, err := data.FromPixels([]byte{0, 0, 255, 51, 51, 255, 102, 102, 255}, []int{0, 1, 2}, 1, 3, 1)
	require.NoError(t, err)
	features, err := data.FromFeatures([]float32{0, 0, 1, 0.2, 0.2, 1, 0.4, 0.4, 1}, []int{0, 1, 2})
	require.NoError(t, err)
	for _, d := range []*data.Dataset{pixels, features} {
		batches, dealt := d.Batches(1), make([]int, 3)
		for range 3 {
			x, y := batches.Next(2)
			for i, hot := range y.Float32s() {
				if row, class := i/3, i%3; hot == 1 {
					dealt[class]++
					assert.InDeltaSlice(t, []float64{0.2 * float64(class), 0.2 * float64(class), 1}, x.Float32s()[3*row:][:3], 1e-6)
				}
			}
		}
		assert.Equal(t, []int{2, 2, 2}, dealt)
	}
}

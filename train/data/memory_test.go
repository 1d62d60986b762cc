package data

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorgonia.org/tensor"
)

func dense(backing any, shape ...int) *tensor.Dense {
	return tensor.New(tensor.WithShape(shape...), tensor.WithBacking(backing))
}

func TestFromTensorsTakesEveryKindOfLabel(t *testing.T) {
	x := dense([]int{1, 2, 3, 4, 5, 6}, 2, 3)
	require.NoError(t, x.T())
	for want, y := range map[[2]string]tensor.Tensor{
		{"9", "10"}:    dense([]float64{10, 9, 10}, 3),
		{"-1", "1"}:    dense([]int8{1, -1, 1}, 3, 1),
		{"Zoo", "ant"}: dense([]string{"ant", "Zoo", " ant"}, 3),
		{"0", "2"}:     dense([]float32{0, 0, 1, 1, 0, 0, 0, 0, 1}, 3, 3),
	} {
		d, err := FromTensors(x, y)
		require.NoError(t, err)
		assert.Equal(t, want[:], d.Classes)
		assert.Equal(t, []int32{1, 0, 1}, d.Labels)
		assert.Equal(t, []float32{1, 4, 2, 5, 3, 6}, d.Features)
	}
}

func TestFromTensorsPutsChannelsLast(t *testing.T) {
	d, err := FromTensors(dense(tensor.Range(tensor.Uint8, 0, 60), 2, 3, 2, 5), dense([]int{0, 1}, 2))
	require.NoError(t, err)
	assert.Equal(t, Encoding{Shape: []int{2, 5, 3}, Pixels: true}, d.Encoding)
	assert.Equal(t, []byte{30, 40, 50, 31, 41, 51}, d.Pixels[30:36])
}

func TestDataSetsFromMemoryRefuseBadInput(t *testing.T) {
	two := dense([]int{0, 1}, 2)
	errorOf := func(_ *Dataset, err error) error { return err }
	for want, err := range map[string]error{
		"row 2: value 1 is NaN":         errorOf(FromFeatures([]float32{1, float32(math.NaN())}, []int{0, 1})),
		"row 1: value 1 is infinite":    errorOf(FromTensors(dense([]float64{math.Inf(1), 0}, 2), two)),
		"need 2 values":                 errorOf(FromFeatures([]float32{1, 2, 3}, []int{0, 1})),
		"need 8 values":                 errorOf(FromPixels([]byte{1}, []int{0, 1}, 2, 2, 1)),
		"no rows":                       errorOf(FromFeatures(nil, []int{})),
		"row 2 has no label":            errorOf(FromFeatures([]float32{1, 2}, []string{"a", " "})),
		"there are 3 rows but 2 labels": errorOf(FromTensors(dense([]int{1, 2, 3}, 3), two)),
		"not one-hot":                   errorOf(FromTensors(two, dense([]int{1, 1, 0, 1}, 2, 2))),
		"needs a tensor":                errorOf(FromTensors(nil, two)),
	} {
		assert.ErrorContains(t, err, want)
	}
}

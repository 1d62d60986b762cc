package tensors_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorgonia.org/tensor"

	"github.com/kiln/kiln/train/internal/tensors"
)

func counting(shape ...int) *tensor.Dense {
	return tensor.New(tensor.WithShape(shape...), tensor.WithBacking(tensor.Range(tensor.Float64, 0, tensor.Shape(shape).TotalSize())))
}

func TestViewsAreHonoured(t *testing.T) {
	slice := func(d *tensor.Dense, s ...tensor.Slice) tensor.Tensor {
		view, err := d.Slice(s...)
		require.NoError(t, err)
		return view
	}
	transposed := func(d *tensor.Dense, axes ...int) *tensor.Dense {
		require.NoError(t, d.T(axes...))
		return d
	}
	for name, c := range map[string]struct {
		tensor tensor.Tensor
		shape  []int
		values []float32
	}{
		"plain":              {counting(2, 2), []int{2, 2}, []float32{0, 1, 2, 3}},
		"scalar":             {tensor.New(tensor.FromScalar(int16(7))), nil, []float32{7}},
		"one element":        {counting(1, 1), []int{1, 1}, []float32{0}},
		"row":                {counting(1, 3), []int{1, 3}, []float32{0, 1, 2}},
		"transposed row":     {transposed(counting(1, 3)), []int{3, 1}, []float32{0, 1, 2}},
		"transpose":          {transposed(counting(2, 3)), []int{3, 2}, []float32{0, 3, 1, 4, 2, 5}},
		"permutation":        {transposed(counting(2, 2, 2), 2, 0, 1), []int{2, 2, 2}, []float32{0, 2, 4, 6, 1, 3, 5, 7}},
		"rows":               {slice(counting(4, 2), tensor.S(1, 3)), []int{2, 2}, []float32{2, 3, 4, 5}},
		"columns":            {slice(counting(2, 4), nil, tensor.S(1, 3)), []int{2, 2}, []float32{1, 2, 5, 6}},
		"one column":         {slice(counting(3, 4), nil, tensor.S(2)), []int{3}, []float32{2, 6, 10}},
		"every other row":    {slice(counting(4, 2), tensor.S(0, 4, 2)), []int{2, 2}, []float32{0, 1, 4, 5}},
		"slice of transpose": {slice(transposed(counting(2, 3)), tensor.S(1, 3)), []int{2, 2}, []float32{1, 4, 2, 5}},
		"column-major": {
			tensor.New(tensor.WithShape(2, 3), tensor.AsFortran([]float32{0, 1, 2, 3, 4, 5})), []int{2, 3}, []float32{0, 1, 2, 3, 4, 5},
		},
		"booleans": {tensor.New(tensor.WithBacking([]bool{true, false})), []int{2}, []float32{1, 0}},
	} {
		values, shape, err := tensors.Floats(c.tensor)
		require.NoError(t, err, name)
		assert.Equal(t, c.shape, shape, name)
		assert.Equal(t, c.values, values, name)
	}
}

func TestWhatIsNotNumbersIsRefused(t *testing.T) {
	for _, bad := range []tensor.Tensor{nil, (*tensor.Dense)(nil), tensor.New(tensor.WithBacking([]string{"a", "b"}))} {
		_, _, err := tensors.Floats(bad)
		assert.Error(t, err)
	}
}

package tensors

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorgonia.org/tensor"
)

func counting(shape ...int) *tensor.Dense {
	return tensor.New(tensor.WithShape(shape...), tensor.WithBacking(tensor.Range(tensor.Int16, 0, tensor.Shape(shape).TotalSize())))
}

func TestFloatsHonoursLayout(t *testing.T) {
	view := func(d *tensor.Dense, slices ...tensor.Slice) tensor.Tensor {
		v, err := d.Slice(slices...)
		require.NoError(t, err)
		return v
	}
	turned := func(d *tensor.Dense, axes ...int) *tensor.Dense {
		require.NoError(t, d.T(axes...))
		return d
	}
	for name, c := range map[string]struct {
		tensor tensor.Tensor
		want   []float32
	}{
		"plain":           {counting(2, 2), []float32{0, 1, 2, 3}},
		"transposed":      {turned(counting(2, 3)), []float32{0, 3, 1, 4, 2, 5}},
		"axes permuted":   {turned(counting(2, 2, 2), 2, 0, 1), []float32{0, 2, 4, 6, 1, 3, 5, 7}},
		"turned vector":   {turned(counting(1, 3)), []float32{0, 1, 2}},
		"rows":            {view(counting(4, 2), tensor.S(1, 3)), []float32{2, 3, 4, 5}},
		"columns":         {view(counting(2, 4), nil, tensor.S(1, 3)), []float32{1, 2, 5, 6}},
		"one column":      {view(counting(3, 4), nil, tensor.S(2)), []float32{2, 6, 10}},
		"every other":     {view(counting(6), tensor.S(0, 6, 2)), []float32{0, 2, 4}},
		"view of turned":  {view(turned(counting(2, 3)), tensor.S(1, 3)), []float32{1, 4, 2, 5}},
		"one cell":        {view(counting(2, 2), tensor.S(1), tensor.S(1)), []float32{3}},
		"column vector":   {counting(3, 1), []float32{0, 1, 2}},
		"scalar":          {tensor.New(tensor.FromScalar(2.5)), []float32{2.5}},
		"booleans":        {tensor.New(tensor.WithBacking([]bool{true, false})), []float32{1, 0}},
		"in column order": {tensor.New(tensor.WithShape(2, 3), tensor.AsFortran([]float64{0, 1, 2, 3, 4, 5})), []float32{0, 1, 2, 3, 4, 5}},
	} {
		got, err := Floats(c.tensor)
		require.NoError(t, err, name)
		assert.Equal(t, c.want, got, name)
	}
}

func TestFloatsRefusesOtherValues(t *testing.T) {
	for _, bad := range []tensor.Tensor{nil, (*tensor.Dense)(nil), tensor.New(tensor.WithBacking([]string{"a", "b"}))} {
		_, err := Floats(bad)
		assert.Error(t, err)
	}
}

package tensors_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorgonia.org/tensor"

	"github.com/kiln/kiln/train/internal/tensors"
)

func TestViewSharesOnlyWhatIsAlreadyInOrder(t *testing.T) {
	backing := []float32{0, 1, 2, 3, 4, 5}
	plain, turned := tensor.New(tensor.WithShape(2, 3), tensor.WithBacking(backing)), tensor.New(tensor.WithShape(2, 3), tensor.WithBacking(backing))
	require.NoError(t, turned.T())
	columns, err := plain.Slice(nil, tensor.S(1, 3))
	require.NoError(t, err)
	fortran := tensor.New(tensor.WithShape(2, 3), tensor.AsFortran([]float32{0, 1, 2, 3, 4, 5}))
	for i, each := range []tensor.Tensor{plain, turned, columns, fortran, tensor.Ones(tensor.Float64, 3)} {
		want, err := tensors.Floats(each)
		require.NoError(t, err)
		got, err := tensors.View(each)
		require.NoError(t, err)
		assert.Equal(t, want, got)
		assert.Equal(t, i == 0, &got[0] == &backing[0])
	}
}

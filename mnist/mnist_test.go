package mnist

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEmbeddedFilesAreCanonical(t *testing.T) {
	for name, want := range map[string]string{
		"train-images-idx3-ubyte.gz": "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
		"train-labels-idx1-ubyte.gz": "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
		"t10k-images-idx3-ubyte.gz":  "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
		"t10k-labels-idx1-ubyte.gz":  "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
	} {
		content, err := embedded.ReadFile("files/" + name)
		require.NoError(t, err)
		assert.Equal(t, want, fmt.Sprintf("%x", sha256.Sum256(content)), name)
	}
}

func TestLoadSplitsAsTensorFlowDoes(t *testing.T) {
	splits, err := Load()
	require.NoError(t, err)
	assert.Equal(t, []int{55000, 5000, 10000}, []int{splits.Train.Len(), splits.Validation.Len(), splits.Test.Len()})
	assert.Equal(t, []int32{5, 0, 4, 1, 9}, splits.Validation.Labels[:5])
	assert.Equal(t, []int32{7, 3, 4, 6, 1}, splits.Train.Labels[:5])
	assert.Equal(t, []int32{7, 2, 1, 0, 4}, splits.Test.Labels[:5])
	assert.Equal(t, []int{28, 28, 1}, splits.Train.Encoding.Shape)

	ink := 0
	for _, pixels := range [][]byte{splits.Validation.Pixels, splits.Train.Pixels} {
		for _, v := range pixels {
			ink += int(v)
		}
	}
	assert.Equal(t, 1567298545, ink)
}

func BenchmarkLoad(b *testing.B) {
	for b.Loop() {
		_, err := Load()
		require.NoError(b, err)
	}
}

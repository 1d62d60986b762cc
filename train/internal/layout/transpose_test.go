package layout

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTransposeMovesEveryElement(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	rng := rand.New(source)
	for range 300 {
		rows, columns, size := 1+rng.IntN(1+rng.IntN(300)), 1+rng.IntN(40), []int{1, 1, 2, 3, 4, 8}[rng.IntN(6)]
		src, got, want := make([]byte, rows*columns*size), make([]byte, rows*columns*size), []byte(nil)
		_, _ = source.Read(src)
		for column := range columns {
			for row := range rows {
				want = append(want, src[(row*columns+column)*size:][:size]...)
			}
		}
		Transpose(got, src, rows, columns)
		require.Equal(t, want, got, "%d×%d of %d bytes", rows, columns, size)
	}
}

package table

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/stretchr/testify/require"
)

func TestUnpackReadsWhatTheLibraryWrites(t *testing.T) {
	random, table := rand.New(rand.NewPCG(1, 2)), make([]int32, 1<<17)
	for i := range table {
		table[i] = int32(i)
	}
	for range 400 {
		width, want := random.IntN(18), []int32{}
		for range 1 + random.IntN(40) {
			want = append(want, slices.Repeat([]int32{random.Int32N(1 << width)}, 1+random.IntN(2)*random.IntN(2)*random.IntN(30))...)
		}
		runs, err := (&rle.Encoding{BitWidth: width}).EncodeInt32(nil, want)
		require.NoError(t, err)
		runs = slices.Grow(runs, slack)
		require.Equal(t, want, unpack(nil, len(want), runs, width, table), "width %d", width)
		require.Panics(t, func() { unpack(nil, len(want), runs[:len(runs)-1], width, table) }, "width %d, cut off", width)
	}
}

package vector

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/kiln/kiln/device/cpu/internal/simd"
)

func eachSet(t *testing.T, test func(r *rand.Rand)) {
	t.Helper()
	defer func(chosen *simd.Set) { kernels = chosen }(kernels)
	for _, kernels = range simd.Available() {
		t.Log(kernels.Name)
		test(rand.New(rand.NewPCG(1, 2)))
	}
}

func TestFiniteFindsABadValueAnywhere(t *testing.T) {
	eachSet(t, func(r *rand.Rand) {
		sound := []float32{0, -1, math.MaxFloat32, -math.MaxFloat32, math.SmallestNonzeroFloat32}
		for n := range 40 {
			x := make([]float32, n+1)
			for i := range x {
				x[i] = sound[r.IntN(len(sound))]
			}
			for _, bad := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
				at := r.IntN(n + 1)
				x[at] = float32(bad)
				require.False(t, Finite(x))
				require.True(t, Finite(x[:at]) && Finite(x[at+1:]))
				x[at] = 0
			}
		}
	})
}

func TestGatherScalesTheChosenRows(t *testing.T) {
	eachSet(t, func(r *rand.Rand) {
		for count := range 12 {
			width := 1 + r.IntN(100)
			data, rows, want := make([]byte, 5*width), make([]int32, count), []float32{}
			for i := range data {
				data[i] = byte(r.Uint32())
			}
			for i := range rows {
				rows[i] = r.Int32N(5)
				for _, v := range data[int(rows[i])*width:][:width] {
					want = append(want, float32(v)/2-3)
				}
			}
			got := make([]float32, len(want))
			Gather(got, data, rows, width, 0.5, -3)
			require.Equal(t, want, got)
			Scale(got, got, 2, 6)
			for i, v := range got {
				require.Equal(t, float32(data[int(rows[i/width])*width+i%width]), v)
			}
		}
	})
}

func TestWidenKeepsTheSignOfEachType(t *testing.T) {
	eachSet(t, func(*rand.Rand) {
		for from, want := range map[Narrow]float32{Uint8: 0xc4, Int8: 0xc4 - 0x100, Uint16: 0xc4c4, Int16: 0xc4c4 - 0x10000, Float16: -4.765625} {
			doubles := make([]float64, 37)
			floats := unsafe.Slice((*float32)(unsafe.Pointer(&doubles[0])), 74)[37:]
			Widen(floats, slices.Repeat([]byte{0xc4}, 74), from)
			Doubles(doubles, floats)
			require.Equal(t, slices.Repeat([]float64{float64(want)}, 37), doubles)
		}
	})
}

func TestShortSlicesPanicBeforeTheAssemblyRuns(t *testing.T) {
	six := make([]float32, 6)
	require.Panics(t, func() { Scale(six[:5], six, 1, 0) })
	four := make([]float64, 4)
	require.Panics(t, func() { Rescale(six[:5], six, four, four) })
	require.Panics(t, func() { Rescale(six, six, four, four[:3]) })
	require.Panics(t, func() { AddSums(four[:3], four, four, make([]float32, 16)) })
	require.Panics(t, func() { Widen(six, make([]byte, 11), Int16) })
	require.Panics(t, func() { Doubles(four, six[:3]) })
	require.Panics(t, func() { Standardise(six, make([]float64, 5), make([]float64, 3), make([]float64, 3)) })
	require.Panics(t, func() { Gather(six, six, []int32{2}, 3, 1, 0) })
	require.Panics(t, func() { Gather(six, six, []int32{-1}, 3, 1, 0) })
	require.Panics(t, func() { Transpose(Matrix{six[:5], 2}, Matrix{six, 3}, 2, 3) })
	require.Panics(t, func() { Transpose(Matrix{six, 2}, Matrix{six, 4}, 2, 3) })
}

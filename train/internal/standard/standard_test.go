package standard

import (
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/cpu/vector"
)

func TestBytesAndFloatsMatchThePlainSums(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(5))
	rng := rand.New(rand.NewPCG(1, 2))
	for trial := range 60 {
		width := 1 + rng.IntN(1<<rng.IntN(14))
		count := 1 + rng.IntN(1<<(trial%23))/width
		measured := 1 + rng.IntN(count)
		floats := Rows{Values: make([]float32, count*width), Width: width}
		bytes := Rows{Values: make([]float32, count*width), Width: width, Widen: func(dst []float32, raw []byte) { vector.Widen(dst, raw, vector.Int8) }}
		sums, squares := make([]float64, width), make([]float64, width)
		for i := range floats.Values {
			v := int8(rng.Uint32())
			floats.Values[i], device.Bytes(bytes.Values)[i] = float32(v), byte(v)
			if i < measured*width {
				sums[i%width] += float64(v)
				squares[i%width] += float64(v) * float64(v)
			}
		}

		mean, deviation := floats.Measure(measured)
		for i := range width {
			wantMean, wantDeviation := Moments(sums[i], squares[i], float64(measured))
			require.Less(t, math.Abs(wantMean-mean[i])+math.Abs(wantDeviation-deviation[i]), 1e-9)
		}
		byteMean, byteDeviation := bytes.Measure(measured)
		require.True(t, slices.Equal(mean, byteMean) && slices.Equal(deviation, byteDeviation))

		want := make([]float32, count*width)
		for i, v := range floats.Values {
			want[i] = float32((float64(v) - mean[i%width]) * deviation[i%width])
		}
		for _, rows := range []Rows{floats, bytes} {
			rows.Rescale(mean, deviation)
			require.True(t, slices.Equal(want, rows.Values), "%d×%d", count, width)
		}
	}
}

func TestGapsAreLeftOutAndStayZero(t *testing.T) {
	rows := Rows{Values: slices.Repeat([]float32{0, 1, 9, 2, 0, 9, 6, 0, 9}, 1000), Width: 3, Gaps: []int{0}}
	mean, deviation := rows.Measure(3000)
	assert.Equal(t, []float64{4, 9, 2, 1}, []float64{mean[0], mean[2], deviation[0], deviation[2]})
	rows.Rescale([]float64{4, 0, 9}, []float64{0.5, 1, 1})
	assert.Equal(t, slices.Repeat([]float32{0, 1, 0, -1, 0, 0, 1, 0, 0}, 1000), rows.Values)
}

func TestAPictureHasOneScale(t *testing.T) {
	mean, deviation := Rows{Values: []float32{1, 5, 1, 5, 9, 9}, Width: 2, Alike: true}.Measure(2)
	assert.Equal(t, []float64{3, 3}, mean)
	assert.Equal(t, []float64{2, 2}, deviation)
}

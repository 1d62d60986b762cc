package simd

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/x448/float16"
)

func TestScalingHasTheSameBitsInEverySet(t *testing.T) {
	for n := range 40 {
		results := func(s *Set) []any {
			r := &trial{Rand: rand.New(rand.NewPCG(1, uint64(n)))}
			var doubles [5][]float64
			for i := range doubles {
				for range 3*n + 1 {
					doubles[i] = append(doubles[i], r.NormFloat64())
				}
			}
			s.AddFourRows(doubles[0], doubles[1], doubles[2][:n], r.floats(4*n))
			s.Rescale(r.floats(n%4*n), r.floats(n%4*n), doubles[2][:n], doubles[3])
			s.Standardise(r.floats(n%4*n), doubles[2], doubles[3][:n], doubles[4])
			s.Doubles(doubles[4][:n], r.floats(n))
			for _, widen := range s.Widen {
				widen(r.floats(n), slices.Repeat([]byte{0x01, 0x3c, 0x83, 0x80, 0xff, 0xc4}, n))
			}
			return []any{r.drawn, doubles}
		}
		for _, s := range assembly() {
			assert.Equal(t, results(&portable), results(s), "%s, %d values", s.Name, n)
		}
	}
}

func TestFloat16IsExact(t *testing.T) {
	bits, got := make([]uint16, 1<<16), make([]float32, 1<<16)
	for i := range bits {
		bits[i] = uint16(i)
	}
	for _, s := range Available() {
		s.Widen[Float16](got, unsafe.Slice((*byte)(unsafe.Pointer(&bits[0])), 2*len(bits)))
		assert.True(t, slices.EqualFunc(got, bits, func(v float32, b uint16) bool {
			want := float16.Frombits(b)
			return math.Float32bits(v) == math.Float32bits(want.Float32()) || want.IsNaN() && math.IsNaN(float64(v))
		}), s.Name)
	}
}

// Package random is Kiln's randomness: pure functions of a seed and a counter. Every back end
// computes the same bits from them, and a run resumes from its step number alone.
package random

// Key selects one of 2⁶⁴ sequences of random numbers.
type Key uint64

// Draw gives the key for a seed and a counter, such as a step or an epoch. A key also serves as the
// seed of a further, independent stream.
func Draw(seed uint64, counter int64) Key {
	return Key(mix64(mix64(seed) + uint64(counter)))
}

// Bits is element i of the key's sequence. It takes only 32-bit arithmetic, to suit vector units.
func (k Key) Bits(i uint32) uint32 {
	return mix32(mix32(i+uint32(k)) ^ uint32(k>>32))
}

// Signed is element i as a number spread evenly over [−1, 1).
func (k Key) Signed(i uint32) float32 {
	return float32(int32(k.Bits(i))>>8) / (1 << 23)
}

// Threshold is the number that [Key.Bits] falls below with probability p, for p in [0, 1).
func Threshold(p float32) uint32 { return uint32(float64(p) * (1 << 32)) }

// mix64 is one round of SplitMix64.
func mix64(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// The multipliers of MurmurHash3's 32-bit finalizer.
const (
	mulA = 0x85ebca6b
	mulB = 0xc2b2ae35
)

func mix32(x uint32) uint32 {
	x = (x ^ x>>16) * mulA
	x = (x ^ x>>13) * mulB
	return x ^ x>>16
}

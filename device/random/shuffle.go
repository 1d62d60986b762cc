package random

import "math/bits"

// Rows fills dst with the rows at positions from, from+1, … of an endless stream of epochs over n
// rows. Each epoch holds every row once, in an order of its own. Nothing is stored: position p is
// what the [Feistel] network with the key Draw(seed, p/n) makes of p mod n.
func Rows(dst []int32, from int64, n int, seed uint64) { RowsBy(Feistel.Fill, dst, from, n, seed) }

// RowsBy is [Rows] with a back end's own form of [Feistel.Fill].
func RowsBy(fill func(Feistel, []int32, uint32), dst []int32, from int64, n int, seed uint64) {
	for len(dst) > 0 {
		place := int(from % int64(n))
		part := dst[:min(len(dst), n-place, batchOfRows)]
		fill(NewFeistel(Draw(seed, from/int64(n)), uint32(n)), part, uint32(place))
		dst, from = dst[len(part):], from+int64(len(part))
	}
}

// batchOfRows is the most that Fill takes.
const batchOfRows = 128

// Feistel is a bijection of [0, N), for N below 2³¹. A four-round network permutes the smallest power of two
// that holds N, and is applied again until the result is in range, which takes under two passes on average.
type Feistel struct{ N, A, B, LowBits, HighBits uint32 }

// NewFeistel gives the key's bijection of [0, n).
func NewFeistel(k Key, n uint32) Feistel {
	width := uint32(max(bits.Len32(n-1), 2))
	return Feistel{n, uint32(k), uint32(k >> 32), width / 2, width - width/2}
}

// Fill permutes up to 128 numbers: first, first+1, …. It makes a pass over all that are still out of range, so
// that no branch depends on one of them: that would be mispredicted too often.
func (f Feistel) Fill(dst []int32, first uint32) {
	var places [batchOfRows]uint8
	for i := range dst {
		dst[i], places[i] = int32(first)+int32(i), uint8(i)
	}
	lowBits, lowDrop, highDrop := f.LowBits&31, (32-f.LowBits)&31, (32-f.HighBits)&31
	for left := places[:len(dst)]; len(left) > 0; {
		again := uint32(0)
		for _, place := range left {
			high, low := uint32(dst[place])>>lowBits, uint32(dst[place])&(1<<lowBits-1)
			high ^= round(low+f.A) >> highDrop
			low ^= round(high+f.B) >> lowDrop
			high ^= round(low-f.B) >> highDrop
			low ^= round(high-f.A) >> lowDrop
			row := high<<lowBits | low
			dst[place], left[again] = int32(row), place
			again += (f.N - 1 - row) >> 31 // 1 if it is out of range
		}
		left = left[:again]
	}
}

// round mixes x into the upper bits of the result.
func round(x uint32) uint32 {
	x *= mulA
	return (x ^ x>>15) * mulB
}

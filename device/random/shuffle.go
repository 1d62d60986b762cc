package random

import "math/bits"

// Rows fills dst with the rows at positions from, from+1, … of an endless stream of epochs over n
// rows. Each epoch holds every row once, in an order of its own. Nothing is stored: position p is
// what the Feistel network with the key Draw(seed, p/n) makes of p mod n.
func Rows(dst []int32, from int64, n int, seed uint64) {
	for len(dst) > 0 {
		place := int(from % int64(n))
		part := dst[:min(len(dst), n-place, batchOfRows)]
		newFeistel(Draw(seed, from/int64(n)), uint32(n)).fill(part, uint32(place))
		dst, from = dst[len(part):], from+int64(len(part))
	}
}

// batchOfRows is the most that feistel.fill takes.
const batchOfRows = 128

// A feistel is a bijection of [0, n), for n below 2³¹. A four-round Feistel network permutes the
// smallest power of two that holds n, and is applied again until the result is in range, which
// takes under two passes on average.
type feistel struct{ n, a, b, lowBits, highBits uint32 }

func newFeistel(k Key, n uint32) feistel {
	width := uint32(max(bits.Len32(n-1), 2))
	return feistel{n, uint32(k), uint32(k >> 32), width / 2, width - width/2}
}

// fill permutes first, first+1, …. It makes a pass over all that are still out of range, so that no branch
// depends on one of them: that would be mispredicted too often.
func (f feistel) fill(dst []int32, first uint32) {
	var places [batchOfRows]uint8
	for i := range dst {
		dst[i], places[i] = int32(first)+int32(i), uint8(i)
	}
	lowBits, lowDrop, highDrop := f.lowBits&31, (32-f.lowBits)&31, (32-f.highBits)&31
	for left := places[:len(dst)]; len(left) > 0; {
		again := uint32(0)
		for _, place := range left {
			high, low := uint32(dst[place])>>lowBits, uint32(dst[place])&(1<<lowBits-1)
			high ^= round(low+f.a) >> highDrop
			low ^= round(high+f.b) >> lowDrop
			high ^= round(low-f.b) >> highDrop
			low ^= round(high-f.a) >> lowDrop
			row := high<<lowBits | low
			dst[place], left[again] = int32(row), place
			again += (f.n - 1 - row) >> 31 // 1 if it is out of range
		}
		left = left[:again]
	}
}

// round mixes x into the upper bits of the result.
func round(x uint32) uint32 {
	x *= mulA
	return (x ^ x>>15) * mulB
}

package random

import "math/bits"

// Rows fills dst with the rows at positions from, from+1, … of an endless stream of epochs over n
// rows. Each epoch holds every row once, in an order of its own. Nothing is stored: position p is
// row Draw(seed, p/n).Permute(p mod n, n).
func Rows(dst []int32, from int64, n int, seed uint64) {
	epoch, place := from/int64(n), uint32(from%int64(n))
	key := Draw(seed, epoch)
	for i := range dst {
		if place == uint32(n) {
			epoch, place = epoch+1, 0
			key = Draw(seed, epoch)
		}
		dst[i] = int32(key.Permute(place, uint32(n)))
		place++
	}
}

// Permute is a bijection of [0, n), for n below 2³¹. A four-round Feistel network permutes the
// smallest power of two that holds n, and is applied again until the result is in range, which
// takes under two passes on average.
func (k Key) Permute(i, n uint32) uint32 {
	width := max(bits.Len32(n-1), 2)
	lowBits, highBits := width/2, width-width/2
	a, b := uint32(k), uint32(k>>32)
	for {
		high, low := i>>lowBits, i&(1<<lowBits-1)
		high ^= round(low+a) >> (32 - highBits)
		low ^= round(high+b) >> (32 - lowBits)
		high ^= round(low-b) >> (32 - highBits)
		low ^= round(high-a) >> (32 - lowBits)
		i = high<<lowBits | low
		if i < n {
			return i
		}
	}
}

// round mixes x into the upper bits of the result.
func round(x uint32) uint32 {
	x *= mulA
	return (x ^ x>>15) * mulB
}

package array

import (
	"errors"
	"hash/crc32"
	"math/bits"
	"sync"
)

// A checksum checks a CRC-32 from pieces that come in any order, so that each can be summed by the core
// that has just read it. A CRC is the sum of its pieces' CRCs, each times x to the number of bits after it.
type checksum struct {
	mutex      sync.Mutex
	size, seen int64
	difference uint32 // the CRC that all should have, plus the pieces so far
}

// add takes in the piece at an offset. With the last piece, it reports whether all is intact.
func (c *checksum) add(piece []byte, at int64) error {
	part := followedBy(crc32.ChecksumIEEE(piece), c.size-at-int64(len(piece)))
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.difference ^= part
	if c.seen += int64(len(piece)); c.seen == c.size && c.difference != 0 {
		return errors.New("its checksum is wrong")
	}
	return nil
}

// followedBy is what a piece's CRC adds to that of a whole with some bytes after it.
func followedBy(crc uint32, bytes int64) uint32 {
	for left := uint64(bytes); left > 0; left &= left - 1 {
		crc = times(crc, powers[bits.TrailingZeros64(left)])
	}
	return crc
}

// powers has x to the number of bits in 1, 2, 4, … bytes.
var powers = func() (all [64]uint32) {
	all[0] = 1 << 31 >> 8
	for i := range all[1:] {
		all[i+1] = times(all[i], all[i])
	}
	return all
}()

// times multiplies polynomials modulo CRC-32's. The highest bit is x⁰.
func times(a, b uint32) (product uint32) {
	for ; a != 0; a <<= 1 {
		product ^= b * (a >> 31)
		b = b>>1 ^ crc32.IEEE*(b&1)
	}
	return product
}

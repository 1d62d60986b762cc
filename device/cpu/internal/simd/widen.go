package simd

import (
	"math"

	"github.com/kiln/kiln/device"
)

// Narrow is a type of number whose values are all exact in float32.
type Narrow int

// The narrow types, in the processor's byte order.
const (
	Uint8 Narrow = iota
	Int8
	Uint16
	Int16
	Float16
)

// Size is the number of bytes in a value.
func (n Narrow) Size() int {
	if n <= Int8 {
		return 1
	}
	return 2
}

func widen[T uint8 | int8 | uint16 | int16](dst []float32, raw []byte) {
	for i, v := range device.View[T](raw)[:len(dst)] {
		dst[i] = float32(v)
	}
}

func widenFloat16(dst []float32, raw []byte) {
	for i, bits := range device.View[uint16](raw)[:len(dst)] {
		sign, size := uint32(bits)>>15<<31, uint32(bits)&0x7fff
		switch {
		case size < 0x400:
			size = math.Float32bits(float32(size) * 0x1p-24)
		case size < 0x7c00:
			size = (size + (127-15)<<10) << 13
		default:
			size = size<<13 | 0x7f800000
		}
		dst[i] = math.Float32frombits(sign | size)
	}
}

// doubles goes forward, so x may be the second half of dst's memory.
func doubles(dst []float64, x []float32) {
	for i := range dst {
		dst[i] = float64(x[i])
	}
}

package layout

import (
	"encoding/binary"
	"slices"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/cpu/vector"
)

// Interleave reorders rows in place, from channel, row, column to the order of shape.
func Interleave(raw []byte, shape []int, rows int) {
	if len(raw) == 0 {
		return
	}
	area, channels := shape[0]*shape[1], shape[2]
	planes := make([]byte, len(raw)/rows)
	for row := range slices.Chunk(raw, len(planes)) {
		copy(planes, row)
		Transpose(row, planes, channels, area)
	}
}

// Transpose writes to dst the transpose of src, a matrix whose elements may have any size.
func Transpose(dst, src []byte, rows, columns int) {
	switch size := len(src) / (rows * columns); size {
	case 1:
		FromColumns(dst, rows, func(i int) []byte { return src[i*columns:][:columns] })
	case 2:
		transpose(device.View[[2]byte](dst), device.View[[2]byte](src), rows, columns)
	case 4:
		to, from := vector.Matrix{Data: device.View[float32](dst), Stride: rows}, vector.Matrix{Data: device.View[float32](src), Stride: columns}
		vector.Transpose(to, from, rows, columns)
	case 8:
		transpose(device.View[[8]byte](dst), device.View[[8]byte](src), rows, columns)
	default:
		for i := range rows * columns {
			copy(dst[(i%columns*rows+i/columns)*size:][:size], src[i*size:])
		}
	}
}

// transpose goes in bands of columns, so that the lines that it writes stay in the cache.
func transpose[T any](dst, src []T, rows, columns int) {
	band := max(16, 4096/rows)
	for first := 0; first < columns; first += band {
		for row := range rows {
			scatter(dst[first*rows+row:], rows, src[row*columns:][first:min(first+band, columns)])
		}
	}
}

func scatter[T any](dst []T, stride int, values []T) {
	for i, v := range values {
		dst[i*stride] = v
	}
}

// FromColumns fills rows of some width from their columns, eight by eight bytes at a time.
func FromColumns(rows []byte, width int, column func(i int) []byte) {
	if width == 3 { // the planes of a colour image
		red := column(0)
		green, blue := column(1)[:len(red)], column(2)[:len(red)]
		for i, r := range red {
			pixel := rows[3*i : 3*i+3 : 3*i+3]
			pixel[0], pixel[1], pixel[2] = r, green[i], blue[i]
		}
		return
	}
	x, order := 0, binary.LittleEndian
	for ; x+8 <= width; x += 8 {
		var from [8][]byte
		for i := range from {
			from[i] = column(x + i)
		}
		y := 0
		for ; y+8 <= len(from[0]); y += 8 {
			load := func(i int) uint64 { return order.Uint64(from[i][y : y+8 : y+8]) }
			a, b, c, d := transposePairs(load(0), load(1), load(2), load(3))
			e, f, g, h := transposePairs(load(4), load(5), load(6), load(7))
			store := func(i int, left, right uint64) {
				left, right = swapCorners(left, right, 32, 0x00000000_ffffffff)
				upper, lower := (y+i)*width+x, (y+i+4)*width+x
				order.PutUint64(rows[upper:upper+8:upper+8], left)
				order.PutUint64(rows[lower:lower+8:lower+8], right)
			}
			store(0, a, e)
			store(1, b, f)
			store(2, c, g)
			store(3, d, h)
		}
		for i := 0; i < 8 && y < len(from[0]); i++ {
			scatter(rows[y*width+x+i:], width, from[i][y:])
		}
	}
	for ; x < width; x++ {
		scatter(rows[x:], width, column(x))
	}
}

// transposePairs transposes the two squares of four by four bytes that four words hold.
func transposePairs(a, b, c, d uint64) (_, _, _, _ uint64) {
	a, b = swapCorners(a, b, 8, 0x00ff00ff_00ff00ff)
	c, d = swapCorners(c, d, 8, 0x00ff00ff_00ff00ff)
	a, c = swapCorners(a, c, 16, 0x0000ffff_0000ffff)
	b, d = swapCorners(b, d, 16, 0x0000ffff_0000ffff)
	return a, b, c, d
}

// swapCorners exchanges the bits of b under a mask with those of a just above it.
func swapCorners(a, b uint64, shift int, mask uint64) (_, _ uint64) {
	differing := (a>>shift ^ b) & mask
	return a ^ differing<<shift, b ^ differing
}

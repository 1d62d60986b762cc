package table

import "encoding/binary"

// slack is the spare capacity that unpack needs after its runs, since it reads them a word at a time.
const slack = 8

// unpack reads n indexes of some width in bits from Parquet's mix of repeated and bit-packed runs, and gives
// what a table holds for each. Doing both at once is three times as quick as the library's two steps.
// It panics on damage.
func unpack[T any](dst []T, n int, runs []byte, width int, table []T) []T {
	if len(table) == 0 {
		return dst[:0]
	}
	dst = resized(dst, n+7)
	word := func(at int) uint64 { return binary.LittleEndian.Uint64(runs[at : at+8]) }
	mask, shift := uint64(1)<<width-1, uint(width)&63
	for at := 0; at < n; {
		header, size := binary.Uvarint(runs)
		if size <= 0 || width > 32 {
			panic(errCount)
		}
		count := int(min(header>>1, uint64(n)))
		if runs = runs[size:]; header&1 == 0 {
			size = (width + 7) / 8
			v, end := table[word(0)&(1<<(8*uint(size)&63)-1)], min(at+count, n)
			for eight := [8]T{v, v, v, v, v, v, v, v}; at < end; at += 8 {
				*(*[8]T)(dst[at:]) = eight
			}
			at, runs = end, runs[size:]
			continue
		}
		end := min(at+8*count, n)
		for ; width <= 8 && at+8 <= end; at, runs = at+8, runs[width:] {
			bits, eight := word(0), (*[8]T)(dst[at:])
			next := func() T {
				index := bits & mask
				bits >>= shift
				return table[index]
			}
			eight[0], eight[1], eight[2], eight[3] = next(), next(), next(), next()
			eight[4], eight[5], eight[6], eight[7] = next(), next(), next(), next()
		}
		bit := uint(0)
		for ; at < end; at, bit = at+1, bit+shift {
			dst[at] = table[word(int(bit/8))>>(bit%8)&mask]
		}
		runs = runs[(bit+7)/8:]
	}
	return dst[:n]
}

// allAre reports whether the first run repeats a level n times or more.
func allAre(level byte, n int, runs []byte) bool {
	header, size := binary.Uvarint(runs)
	return size > 0 && header&1 == 0 && header>>1 >= uint64(n) && runs[size] == level
}

// deltasFit reports whether each of the first few delta-coded lists in a page has no more values than it may.
func deltasFit(body []byte, lists, most int) bool {
	next := func() int {
		value, size := binary.Uvarint(body)
		if size <= 0 {
			panic(errCount)
		}
		body = body[size:]
		return int(min(value, 1<<30))
	}
	for ; lists > 0; lists-- {
		block, parts, count, _ := next(), next(), next(), next()
		if count > most {
			return false
		}
		for left := count - 1; left > 0 && lists > 1; { // to where the next list starts
			next()
			widths := first(body, parts)
			body = body[parts:]
			for i := 0; i < parts && left > 0; i, left = i+1, left-block/parts {
				body = body[block/parts*int(widths[i])/8:]
			}
		}
	}
	return true
}

var everyLevel = counting[byte]()

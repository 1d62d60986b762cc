package cpu

import (
	"slices"
	"unsafe"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/cpu/internal/simd"
	"github.com/kiln/kiln/device/internal/host"
)

// scratch is one thread's memory, for use within a piece of a stage.
type scratch []float32

// span is a place in every thread's scratch.
type span struct{ from, to int }

// reserve sets aside scratch for n floats or int32s, starting on a cache line.
func (s *stage) reserve(n int) span {
	from := s.scratch
	s.scratch += roundUp(n, cacheLine)
	return span{from, from + n}
}

func (s scratch) floats(at span) []float32 { return s[at.from:at.to:at.to] }

func (s scratch) ints(at span) []int32 {
	return unsafe.Slice((*int32)(unsafe.Pointer(unsafe.SliceData(s.floats(at)))), at.to-at.from)
}

func (s scratch) matrix(at span, stride int) simd.Matrix { return matrix(s.floats(at), stride) }

// listSpan is a place for the rows of a matrix without their zeros.
type listSpan struct {
	counts, cols, values span
	stride               int
}

func (s *stage) reserveLists(rows, cols int) listSpan {
	stride := cols + simd.ListSlack
	return listSpan{s.reserve(rows), s.reserve(rows * stride), s.reserve(rows * stride), stride}
}

func (s scratch) lists(at listSpan, rows int) simd.Lists {
	return simd.Lists{Counts: s.ints(at.counts)[:rows], Cols: s.ints(at.cols), Values: s.floats(at.values), Stride: at.stride}
}

func newLists(rows, cols int) simd.Lists {
	var s stage
	at := s.reserveLists(rows, cols)
	return scratch(floats(s.scratch)).lists(at, rows)
}

// cacheLine is in floats.
const cacheLine = 16

func floats(n int) []float32 { return host.Aligned[float32](n) }

// secluded is floats with an empty page on each side, for memory that one core writes. Prefetchers run
// on past the end of an array, and would take it from that core's cache for the reader of its neighbour.
func secluded(n int) []float32 {
	const page = 1 << 10
	return floats(n + 2*page)[page:][:n:n]
}

func matrix(data []float32, stride int) simd.Matrix { return simd.Matrix{Data: data, Stride: stride} }

// stagger gives a stride at which rows start on cache lines, and do not all fall in the same few sets of
// the cache, as they would if they were a large power of two apart.
func stagger(cols int) int {
	if cols <= cacheLine {
		return cols
	}
	return roundUp(cols, cacheLine) | cacheLine
}

func staggered(rows, cols int) simd.Matrix {
	return matrix(secluded(rows*stagger(cols)), stagger(cols))
}

func like(m simd.Matrix) simd.Matrix { return matrix(secluded(len(m.Data)), m.Stride) }

func fill(dst []float32, v float32) {
	for i := range dst {
		dst[i] = v
	}
}

func allZero(x []float32) bool {
	return !slices.ContainsFunc(x, func(v float32) bool { return v != 0 })
}

// offsets lists the first n multiples of a stride.
func offsets(n, stride int) []int32 {
	list := make([]int32, n)
	for i := range list {
		list[i] = int32(i * stride)
	}
	return list
}

// cross lists the sums of one offset from each list, with the last list varying fastest.
func cross(lists ...[]int32) []int32 {
	sums := []int32{0}
	for _, list := range lists {
		next := make([]int32, 0, len(sums)*len(list))
		for _, sum := range sums {
			for _, offset := range list {
				next = append(next, sum+offset)
			}
		}
		sums = next
	}
	return sums
}

// fetch asks for data that another core has probably written, unless it is too large to stay. Asked for
// all at once it comes many times faster than a kernel would draw it.
func (c *compiler) fetch(data []float32) {
	if c.threads > 1 && len(data) <= farCache {
		c.Prefetch(device.Bytes(data))
	}
}

// fetching makes each piece of a stage fetch some data first.
func (c *compiler) fetching(s stage, data []float32) stage {
	run := s.run
	s.run = func(p piece, s scratch) {
		if p.count > 1 {
			c.fetch(data)
		}
		run(p, s)
	}
	return s
}

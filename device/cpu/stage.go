package cpu

import (
	"unsafe"

	"github.com/kiln/kiln/device/cpu/internal/simd"
	"github.com/kiln/kiln/device/internal/host"
)

// stage is a set of tasks that may run in any order, or at once. Each stage ends before the next starts.
//
// How a stage is cut into tasks may depend on the number of threads only where that leaves the order
// of every sum as it is.
type stage struct {
	name    string
	tasks   int
	cost    int // a rough count of the cycles that one core would take
	scratch int // floats that a task needs
	run     func(task int, s scratch)
}

// Costs, in cycles, from which threads pay.
const (
	worthSharing = 4_000   // for each thread of a stage
	worthWaking  = 200_000 // for a Run, which may find the helpers asleep
)

// share is the number of threads that a cost deserves.
func (c *compiler) share(cost int) int { return max(1, min(c.threads, cost/worthSharing)) }

// arithmetic is the cost of a number of multiplications, each with its addition.
func (c *compiler) arithmetic(n int) int { return n / (2 * c.Lanes) }

// traffic is the cost of reading and writing a number of floats that are in some cache.
func traffic(n int) int { return n / 4 }

// serial makes a stage of one task.
func serial(name string, run func()) stage {
	return stage{name: name, tasks: 1, run: func(int, scratch) { run() }}
}

// over completes a stage that visits n items in ranges, which start at multiples of unit.
func (c *compiler) over(s stage, n, unit int, visit func(from, to int, s scratch)) stage {
	units := divUp(n, unit)
	tasks := min(units, c.pieces(s.cost))
	s.tasks = tasks
	s.run = func(task int, s scratch) {
		from, to := part(task, tasks, units)
		visit(from*unit, min(to*unit, n), s)
	}
	return s
}

// pieces is a good number of tasks for a cost: one for each thread, or a few where the job is long
// enough that a slow thread would hold up the others.
func (c *compiler) pieces(cost int) int {
	threads := c.share(cost)
	if threads == 1 {
		return 1
	}
	return threads * max(1, min(8, cost/threads/(8*worthSharing)))
}

// beside merges a small stage into a main one, which saves waiting between them.
func beside(main, small stage) stage {
	return stage{
		name: main.name, tasks: main.tasks + small.tasks,
		cost: main.cost + small.cost, scratch: max(main.scratch, small.scratch),
		run: func(task int, s scratch) {
			if task < main.tasks {
				main.run(task, s)
			} else {
				small.run(task-main.tasks, s)
			}
		},
	}
}

// scratch is one thread's memory, for use within a task.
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

// cacheLine is in floats.
const cacheLine = 16

func floats(n int) []float32 { return host.Aligned[float32](n) }

func matrix(data []float32, stride int) simd.Matrix { return simd.Matrix{Data: data, Stride: stride} }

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

// part is the range of n items that falls to one of several nearly equal parts.
func part(i, parts, n int) (from, to int) { return i * n / parts, (i + 1) * n / parts }

func divUp(n, unit int) int   { return (n + unit - 1) / unit }
func roundUp(n, unit int) int { return divUp(n, unit) * unit }

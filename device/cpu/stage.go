package cpu

import "cmp"

// stage is work that can be cut into pieces, which may run in any order or at once. Each stage ends
// before the next starts. However it is cut, every sum keeps its order, so the bits stay the same.
//
// Handing data from one core to another costs as much as a thousand multiplications of vectors. So
// stages cut the same data in the same way where they can: piece i then finds it in its own cache.
type stage struct {
	name    string
	axis    axis
	cost    int // a rough count of the cycles that one core would take
	most    int // the largest useful number of pieces
	ample   int // if not 0, the number past which pieces repeat some of each other's work
	scratch int // floats that a piece needs
	run     func(p piece, s scratch)
}

// piece is one of count nearly equal parts.
type piece struct{ index, count int }

// of gives the piece's range of n items, which starts at a multiple of unit. It may be empty.
func (p piece) of(n, unit int) (from, to int) {
	units := divUp(n, unit)
	return min(n, p.index*units/p.count*unit), min(n, (p.index+1)*units/p.count*unit)
}

// split cuts along a major axis of n items, and only when those run out along a minor axis too.
// It returns the piece's range of the one and its piece of the other.
func (p piece) split(n int) (from, to int, minor piece) {
	if p.count <= n {
		from, to = p.of(n, 1)
		return from, to, piece{0, 1}
	}
	item := ((p.index+1)*n - 1) / p.count
	first, end := piece{item, n}.of(p.count, 1)
	return item, item + 1, piece{p.index - first, end - first}
}

// axis says how a stage is cut. Neighbouring stages with the same axis, other than alone, need only
// each other's matching pieces, so they run as one.
type axis int

const (
	alone     axis = iota
	byRows         // of the batch, one by one
	bySlices       // of a layer's inputs: see slicing
	byWeights      // the updates that end a step, which do not depend on each other at all
)

// add appends stages to the program.
func (c *compiler) add(stages ...stage) {
	for _, next := range stages {
		n := len(c.stages)
		if c.merging && n > 0 && next.axis != alone && next.axis == c.stages[n-1].axis {
			c.stages[n-1] = c.stages[n-1].then(next)
		} else {
			c.stages = append(c.stages, next)
		}
	}
}

// then merges two stages into one, which is cut as suits the costlier.
func (s stage) then(next stage) stage {
	both := next
	if s.cost > next.cost {
		both = s
	}
	both.name, both.cost, both.scratch = s.name+"+"+next.name, s.cost+next.cost, max(s.scratch, next.scratch)
	both.run = func(p piece, space scratch) {
		s.run(p, space)
		next.run(p, space)
	}
	return both
}

// serial makes a stage of one piece.
func serial(name string, run func()) stage {
	return stage{name: name, most: 1, run: func(piece, scratch) { run() }}
}

// over completes a stage that visits n items in ranges, which start at multiples of unit.
func (s stage) over(n, unit int, visit func(from, to int, s scratch)) stage {
	s.most = divUp(n, unit)
	s.run = func(p piece, s scratch) {
		if from, to := p.of(n, unit); from < to {
			visit(from, to, s)
		}
	}
	return s
}

// each completes a stage that visits n items one by one.
func (s stage) each(n int, visit func(i int, s scratch)) stage {
	return s.over(n, 1, func(from, to int, s scratch) {
		for i := from; i < to; i++ {
			visit(i, s)
		}
	})
}

// Costs, in cycles, from which it pays to use threads.
const (
	worthSharing  = 5_000   // for each thread of a stage
	worthStealing = 400_000 // for each piece past a thread's first, which another may take if it falls behind
	worthWaking   = 200_000 // for a Run, which may find the helpers asleep
)

// Past fewThreads, a stage has only as many as keep their scratch within mostScratch floats, so that a
// machine's cores do not set a run's memory.
const (
	fewThreads  = 8
	mostScratch = 4 << 20
)

// cut chooses the numbers of threads and pieces.
func (s stage) cut(limit int) (threads, pieces int) {
	threads = max(1, min(limit, s.most, s.cost/worthSharing, max(fewThreads, mostScratch/(s.scratch+1))))
	return threads, threads * max(1, min(8, cmp.Or(s.ample, s.most)/threads, s.cost/threads/worthStealing))
}

// arithmetic is the cost of a number of multiplications, each with its addition.
func (c *compiler) arithmetic(n int) int { return n / (2 * c.Lanes) }

// traffic is the cost of reading and writing a number of floats that are in some cache.
func traffic(n int) int { return n / 4 }

func divUp(n, unit int) int   { return (n + unit - 1) / unit }
func roundUp(n, unit int) int { return divUp(n, unit) * unit }

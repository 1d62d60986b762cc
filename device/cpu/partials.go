package cpu

import "github.com/kiln/kiln/device/cpu/internal/simd"

// partials is a sum over a batch, in parts that are summed separately: a row for each group of the
// batch's rows. The groups depend on the sizes alone, never on the threads.
type partials struct {
	simd.Matrix
	groups int
}

// newPartials makes room for sums of a size, in a number of groups that threads can share evenly.
func newPartials(batch, size int) partials {
	const leastRows, mostGroups, mostFloats = 4, 32, 4 << 20
	groups := floorPowerOfTwo(max(min(batch, 2), min(batch/leastRows, mostGroups, mostFloats/size)))
	return partials{staggered(groups, size), groups}
}

// total makes a stage that adds up n columns of the partial sums from first on, and hands them to use
// bit by bit.
func (c *compiler) total(name string, p partials, first, n int, use func(at int, sum []float32)) stage {
	const most = 1024
	s := stage{name: name, cost: traffic(n * (p.groups + 2))}
	sumAt := s.reserve(most)
	return s.over(n, cacheLine, func(from, to int, s scratch) {
		for ; from < to; from += most {
			sum := s.floats(sumAt)[:min(most, to-from)]
			c.sumRows(sum, nil, p.From(0, first+from), p.groups)
			use(from, sum)
		}
	})
}

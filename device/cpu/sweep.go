package cpu

import (
	"github.com/kiln/kiln/device/chain"
	"github.com/kiln/kiln/device/cpu/internal/simd"
)

// sideBySide reports whether a net is enough linear models, on data with enough zeros, to deal them out to
// the threads. Each thread lists the batch for itself, and the weights are held twice, so neither may be large.
func (c *compiler) sideBySide(net *chain.Net) bool {
	l := net.Layers[0]
	if net.Warp != nil || net.Training.Objective.Models == 1 || l.Outputs < 4*leastGroup ||
		net.Batch < cacheLine || net.Batch*l.Inputs > 4*farCache || l.Inputs*l.Outputs > 64*farCache {
		return false
	}
	_, density := c.source(*net.Gather).densities()
	return density < sparseForward
}

const (
	leastGroup = 64      // the fewest columns of weights that pay for listing the batch
	mostListed = 2 << 20 // values in all the groups' lists of the batch, which take about ten bytes for each
)

// trainSideBySide gives each thread a group of the models, which it takes through the whole step in
// memory of its own. The cores exchange nothing. How the models are grouped changes no sum's order.
func (c *compiler) trainSideBySide(net *chain.Net) {
	models, step := net.Training.Objective.Models, c.values.Counter(net.Training.Step)
	l := net.Layers[0]
	groups := make([]stage, min(c.threads, models, l.Outputs/leastGroup, mostListed/(net.Batch*l.Inputs)))
	var all stage
	for i := range groups {
		from, to := piece{i, len(groups)}.of(models, 1)
		groups[i] = c.group(net, from, to)
		all.name, all.cost, all.scratch = groups[i].name, all.cost+groups[i].cost, max(all.scratch, groups[i].scratch)
	}
	c.add(all.each(len(groups), func(i int, s scratch) { groups[i].run(piece{0, 1}, s) }), serial("count", func() { *step++ }))
}

// group is some of the models, with its own copy of their weights. It takes the batch in cells that stay in
// the L1 cache while they are read, listed both ways round and multiplied.
type group struct {
	*compiler
	batch, inputs, outputs int
	height, width          int // of a cell
	weights, bias          *parameter
	labels                 *labels
	z                      simd.Matrix  // the logits, and then their gradients
	turned                 []simd.Lists // each cell's transpose, by rows of cells
}

// group makes the stage that trains the models from one up to another.
func (c *compiler) group(net *chain.Net, from, to int) stage {
	l, t, batch := net.Layers[0], net.Training, net.Batch
	objective, tallyOp := t.Objective, t.Tally
	objective.Models, tallyOp.Models = to-from, to-from
	first, n := from*objective.Outputs, (to-from)*objective.Outputs
	o := c.optimizerOf(l.UpdateWeights, from, to, n)
	g := &group{
		compiler: c, batch: batch, inputs: l.Inputs, outputs: n,
		height: evenly(batch, patchDepth), width: roundUp(evenly(l.Inputs, patchDepth), cacheLine),
		weights: c.borrow(c.parameter(l.UpdateWeights, o), l.Inputs, first, n),
		bias:    c.borrow(c.parameter(l.UpdateBias, o), 1, first, n),
		labels:  &labels{all: c.values.Floats(t.Labels.Data), batch: floats(batch)},
		z:       matrix(floats(batch*n), n),
	}

	loss, losses := stage{name: "loss"}, floats(batch*(to-from))
	sc, tally := c.scorer(&loss, objective, g.labels.batch), c.tally(tallyOp, from, losses)
	sc.losses, sc.grad = losses, t.Scale
	loss = loss.each(1, func(_ int, s scratch) {
		sc.score(g.z.Data, g.z.Data, 0, len(losses), s)
		tally()
		o.prepare()
	})
	return g.forward(c.source(*net.Gather), objective.Outputs).then(loss).then(g.descend()).
		then(c.total("bias-update", partials{g.z, batch}, 0, n, g.bias.apply))
}

func (g *group) forward(data *source, classes int) stage {
	s := stage{name: "group-layer", cost: g.arithmetic(g.batch * g.inputs * g.outputs)}
	rowsAt, spareAt := s.reserve(2*g.batch), s.reserve(g.batch+classes+2)
	cellAt, turnedAt := s.reserve(g.height*stagger(g.width)), s.reserve(g.width*stagger(g.height))
	listsAt := s.reserveLists(g.height, g.width)
	for range divUp(g.batch, g.height) {
		for k := 0; k < g.inputs; k += g.width {
			g.turned = append(g.turned, newLists(min(g.width, g.inputs-k), g.height))
		}
	}
	p := product{k: g.inputs, b: matrix(g.weights.weights(), g.outputs), bias: g.bias.weights()}
	return s.each(1, func(_ int, s scratch) {
		order := s.ints(rowsAt) // the next step's rows follow, for the cache
		data.list(order, 0)
		g.labels.sort(order[:g.batch], s.ints(spareAt))
		g.labels.read(0, order[:g.batch])
		cell, turned, kept := s.matrix(cellAt, stagger(g.width)), s.matrix(turnedAt, stagger(g.height)), g.turned
		for top := 0; top < g.batch; top += g.height {
			rows := min(g.height, g.batch-top)
			for k := 0; k < g.inputs; k, kept = k+g.width, kept[1:] {
				cols, lists := min(g.width, g.inputs-k), s.lists(listsAt, rows)
				(&reader{data, slice{first: k, inputs: cols}, order[top:][:rows], order[g.batch+top:]}).read(cell)
				g.Transpose(turned, cell, rows, cols)
				g.CompressBands(lists, cell, cols)
				g.CompressBands(kept[0], turned, rows)
				g.SparseBands(p.target(block{g.z.From(top, 0), top, 0, rows, g.outputs}, k, k+cols), lists, p.b.From(k, 0))
			}
		}
	})
}

func (g *group) descend() stage {
	s, p := stage{name: "group-update"}, &product{m: g.inputs, n: g.outputs, k: g.batch, descend: g.weights}
	across := divUp(g.inputs, g.width)
	m := multiplier{p, method{rows: g.width, cols: g.outputs, compute: func(b block, _ scratch) {
		for k := 0; k < g.batch; k += g.height {
			g.SparseBands(p.target(b, k, k+g.height), g.turned[k/g.height*across+b.row/g.width], g.z.From(k, 0))
		}
	}}, s.reserve(g.width * g.outputs)}
	return s.each(1, func(_ int, s scratch) { m.cover(0, p.m, 0, p.n, s) })
}

// borrow copies n columns of a parameter, from first on, for the length of each Run. Left in place, their
// rows would end where another core's begin, and each core's prefetcher would take from the other's cache.
func (c *compiler) borrow(p *parameter, rows, first, n int) *parameter {
	own := &parameter{optimizer: p.optimizer}
	for _, array := range p.arrays {
		stored, kept := matrix(array[first:], len(array)/rows), matrix(floats(rows*n), n)
		own.arrays = append(own.arrays, kept.Data)
		c.prologue = append(c.prologue, func() { c.Copy(kept, stored, rows, n) })
		c.epilogue = append(c.epilogue, func() { c.Copy(stored, kept, rows, n) })
	}
	return own
}

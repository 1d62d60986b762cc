//go:build cuda

package cuda

import (
	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/chain"
)

// team is blocks of the persistent kernel that train some models together. kernels/linear.cu says how.
type team struct {
	kernel        kernel[linearArgs]
	size          int // in blocks
	barrierCycles int
	readCycles    int // for what another block has posted
}

func (t team) isGrid() bool { return t.kernel == linearGridKernel }

// teamPlan is a net cut up among teams.
type teamPlan struct {
	team
	count, models                      int // of teams, and to each
	featureQuads, rowQuads, ownedQuads int // the first and last to each block
	columnTiles                        int
	lanes                              int // that score one model on one row
	layout                             linearLayout
	cycles                             int // a step
}

// bestTeam finds the quickest way to train a net in the persistent kernel. There is none unless the net
// is one dense layer that fits on the chip, and the fused kernels would be slower.
func (g *gpu) bestTeam(net *chain.Net) (best teamPlan, ok bool) {
	if len(net.Layers) > 1 || net.Warp != nil {
		return best, false
	}
	l := net.Layers[0]
	forward := g.bestTiling(matmulNN.tiles, shape{m: net.Batch, n: l.Outputs, k: l.Inputs}, secondLaunch)
	update := g.bestTiling(matmulTN.tiles, shape{m: l.Inputs, n: l.Outputs, k: net.Batch}, secondLaunch)
	best.cycles = 3*launchCycles + headCycles + int(forward.cycles+update.cycles)

	for _, t := range teams {
		for models := 1; models <= min(net.Training.Objective.Models, maxTeamModels); models++ {
			p := planTeam(net, t, models)
			if p.cycles >= best.cycles || p.shared() > g.maxShared {
				continue
			}
			atOnce := g.teamsAtOnce(p)
			if atOnce == 0 || t.isGrid() && p.count > atOnce {
				continue
			}
			if p.cycles *= ceilDiv(p.count, atOnce); p.cycles < best.cycles {
				best, ok = p, true
			}
		}
	}
	return best, ok
}

// teamsAtOnce is the number of teams that the card has room for. A block fills a multiprocessor's
// registers. Whatever goes wrong in asking about a cluster, such as a build with no code for one, means
// that there is no room.
func (g *gpu) teamsAtOnce(p teamPlan) int {
	switch {
	case p.size == 1 || p.isGrid() && g.cooperative:
		return g.multiprocessors / p.size
	case p.isGrid() || p.size > g.largestCluster:
		return 0
	}
	f, err := g.functionWith(p.kernel.entry, p.shared())
	if err != nil {
		return 0
	}
	clusters, _ := clustersAtOnce(f, p.size, p.kernel.threads, p.shared())
	return clusters
}

func planTeam(net *chain.Net, t team, models int) teamPlan {
	o := net.Training.Objective
	p := teamPlan{
		team: t, count: ceilDiv(o.Models, models), models: models,
		featureQuads: ceilDiv(quads(net.Layers[0].Inputs+1), t.size), rowQuads: quads(net.Batch),
		columnTiles: ceilDiv(models*o.Outputs, linearColumnTile),
	}
	p.ownedQuads = ceilDiv(p.rowQuads, t.size)
	p.lanes = min(lanesFor(o.Outputs), powerBelow(linearWorkers/p.scores()))
	p.layOut(net.Batch, net.Layers[0].UpdateWeights.Rule)
	p.estimate(o.Outputs)
	return p
}

// scores is the number of rows and models that a block scores.
func (p teamPlan) scores() int { return 4 * p.ownedQuads * p.models }

func (p teamPlan) columns() int { return linearColumnTile * p.columnTiles }

// cells is the size in floats of the partial logits, and of the gradients, of some quads of rows.
func (p teamPlan) cells(rowQuads int) int { return 4 * rowQuads * (p.columns() + p.models) }

// shared is in bytes.
func (p teamPlan) shared() int { return 4 * int(p.layout.end) }

func (p *teamPlan) layOut(batch int, rule device.Rule) {
	const paceFloats, tooLarge = 3, 1 << 28
	end := 0
	place := func(floats int) u32 {
		start := end
		end = min(end+4*quads(floats), tooLarge)
		return u32(start)
	}
	slice, at := 4*p.featureQuads, &p.layout
	weights := p.columns() * (slice | 4)
	at.inputs = place(2 * p.rowQuads * (4*slice + 4))
	at.weights = place(weights)
	at.first = place(weights * int(flag(rule.States() > 0)))
	at.second = place(weights * int(flag(rule.States() > 1)))
	at.rates, at.decays = place(p.columns()), place(p.columns())
	at.rows, at.labels = place(batch), place(2*batch)
	at.pace, at.totals = place(paceFloats), place(p.models*device.Running.Size()/4)
	at.partials, at.gradients = place(p.cells(p.rowQuads)), place(p.cells(p.rowQuads))
	at.end = u32(end)
}

// estimate follows the chain of a step's three phases, beside which the next batch loads.
func (p *teamPlan) estimate(outputs int) {
	const tilesPerWarp, schedulers = 8, 4
	product := func(lines, terms int) int {
		return ceilDiv(lines*p.columnTiles, tilesPerWarp*schedulers) * (ceilDiv(terms, 4)*termCycles + tileCycles)
	}
	meeting := p.barrierCycles + int(flag(p.size > 1))*p.cells(p.rowQuads)/postsPerCycle
	score := ceilDiv(p.scores()*p.lanes, linearWorkers) *
		(scoreCycles + ceilDiv(outputs, p.lanes)*(p.readCycles+p.size*partialCycles))
	load := ceilDiv(4*p.rowQuads*p.featureQuads, quadsPerLoad) * loadCycles
	update := meeting + p.readCycles + product(p.featureQuads, p.rowQuads)
	p.cycles = product(p.rowQuads, p.featureQuads) + meeting + score + max(update, load)
}

// persistent is a program that takes many steps in one launch. Teams read the counter whenever they
// start, so a second launch advances it.
type persistent struct {
	*resources
	train, advance *launch
	trainArgs      *linearArgs
	advanceArgs    *advanceArgs
	stint          int // the most steps to a launch
}

func (b *builder) persistent(net *chain.Net, plan teamPlan) device.Program {
	l, t := net.Layers[0], net.Training
	trainArgs := linearArgs{
		order: b.order(net.Gather.Order), inputs: b.dataset(*net.Gather), labels: b.at(t.Labels.Data),
		objective: b.objective(t.Objective, plan.lanes), scale: f32(t.Scale), totals: b.at(t.Tally.Totals),
		optimizer: b.optimizer(l.UpdateWeights, b.at(t.Step)), weights: b.parameter(l.UpdateWeights), bias: b.parameter(l.UpdateBias),
		team_size: u32(plan.size), team_models: divisor(plan.models), column_tiles: u32(plan.columnTiles), layout: plan.layout,
		feature_quads: divisor(plan.featureQuads), row_quads: divisor(plan.rowQuads),
		owned_rows: u32(4 * plan.ownedQuads), owned_cells: divisor(plan.cells(plan.ownedQuads) / 4),
	}
	blocks := plan.count * plan.size
	if plan.isGrid() {
		trainArgs.mail = b.floats(blocks * int(plan.layout.end-plan.layout.partials))
	}
	p := &persistent{resources: b.resources, stint: max(1, cyclesPerStint/plan.cycles)}
	p.trainArgs, p.advanceArgs = &trainArgs, &advanceArgs{counter: b.at(t.Step)}
	p.train = plan.kernel.add(b, blocks, plan.shared(), p.trainArgs)
	p.train.cooperative = plan.isGrid()
	p.advance = advanceKernel.add(b, 1, 0, p.advanceArgs)
	return p
}

func (p *persistent) Run(steps int) error {
	return p.run(func() (err error) {
		for ; steps > 0 && err == nil; steps -= p.stint {
			p.trainArgs.steps = i32(min(steps, p.stint))
			p.advanceArgs.steps = i64(p.trainArgs.steps)
			if err = p.train.start(p.stream); err == nil {
				err = p.advance.start(p.stream)
			}
		}
		return err
	})
}

func (p *persistent) Kernels() []string { return []string{p.train.name} }

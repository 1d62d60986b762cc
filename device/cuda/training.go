//go:build cuda

package cuda

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/chain"
)

// feed is what a training step starts from. There are two, so that a step can fill the next one's.
type feed struct{ inputs, labels, step address }

// training builds a net that trains. Each run opens by filling the first feed from the counter.
func (b *builder) training(net *chain.Net) device.Program {
	var feeds [2]feed
	for i := range feeds {
		feeds[i] = feed{b.floats(net.Batch * net.Gather.Width), b.floats(net.Batch), b.allocate(device.Counter.Size(), nil)}
	}
	b.gather(b.fill(net, feeds[0]))
	opening := b.take()
	return b.replayed(opening, b.trainingStep(net, feeds[0], feeds[1]), b.trainingStep(net, feeds[1], feeds[0]))
}

func (b *builder) fill(net *chain.Net, f feed) batchArgs {
	args := b.batch(*net.Gather, net.Warp, f.inputs)
	args.labels, args.labels_out, args.step_out = b.at(net.Training.Labels.Data), f.labels, f.step
	return args
}

// stepBuilder builds one training step.
type stepBuilder struct {
	*builder
	net   *chain.Net
	now   feed
	parts []layerPart

	bands  banding
	direct bool // whether the first layer is taken in those bands

	products, sums []job // for the step's last two launches
}

// trainingStep is: a product for each layer below the head; the head; a product to carry the gradient
// back through each of those layers; and then, as far as they can wait, all the updates at once.
func (b *builder) trainingStep(net *chain.Net, now, next feed) []*launch {
	s := &stepBuilder{builder: b, net: net, now: now}
	s.bands, s.direct = b.gpu.banding(net)
	for i := range net.Layers {
		s.parts = append(s.parts, s.trainingLayer(i))
	}
	head := headStart(net)
	for i := range head {
		b.layer(net, i, s.input(i), s.parts[i])
	}
	s.head(head, next)
	for i := range slices.Backward(net.Layers) {
		if i > 0 && i < head { // before the update, which changes the weights that this reads
			b.backward(s.inputGradient(i), s.below(i))
		}
		s.update(i)
	}
	s.finish()
	return b.take()
}

// trainingLayer adds what the way back needs. An edge of the gradient that pooling drops is never
// written, and so stays zero.
func (s *stepBuilder) trainingLayer(index int) layerPart {
	l := s.net.Layers[index]
	part, outputs := s.layerOf(l), s.plan.At(l.Out).Len
	if l.Pool > 1 {
		part.winners = s.workspace(outputs)
	}
	if l.Pool > 1 && (index > 0 || !s.direct) {
		outputs = l.Conv.Result().Len()
	}
	part.gradient = s.workspace(outputs)
	if l.Dropout != nil {
		part.dropout = dropoutOf(*l.Dropout, s.now.step)
	}
	return part
}

// below is the layer that takes the gradient of a layer's input, if there is one. A direct layer takes it
// still pooled.
func (s *stepBuilder) below(layer int) (part layerPart) {
	if layer > 0 {
		part = s.parts[layer-1]
	}
	if layer == 1 && s.direct {
		part.winners = 0
	}
	return part
}

func (s *stepBuilder) input(layer int) address {
	if layer == 0 {
		return s.now.inputs
	}
	return s.parts[layer-1].out
}

// headStart is the first of the layers that the head kernel takes. It may take none.
func headStart(net *chain.Net) int {
	start, weights, widths := len(net.Layers), 0, 0
	for ; start > max(0, len(net.Layers)-maxHeadLayers) && net.Training.Objective.Models == 1; start-- {
		l := net.Layers[start-1]
		weights, widths = weights+l.Inputs*l.Outputs, widths+quads(l.Outputs)
		if l.Conv != nil || quads(l.Outputs) > blockThreads || 16*(widths+quads(l.Inputs)+blockThreads) > usualShared ||
			weights > headWeights || weights*net.Batch > headBatchWeights {
			break
		}
	}
	return start
}

// head appends the launch that goes from the input of the layer at start to that input's gradient, and
// fills the next feed. It is also what advances the counter, which no kernel of a step reads.
func (s *stepBuilder) head(start int, next feed) {
	t, last := s.net.Training, s.parts[len(s.parts)-1]
	lanes := lanesFor(t.Objective.Outputs)
	args := headArgs{next: s.fill(s.net, next), score: scoreArgs{
		objective: s.objective(t.Objective, lanes), logits: last.out, labels: s.now.labels, rows: u32(s.net.Batch),
		scale: f32(t.Scale), loss: s.at(t.Tally.Loss), gradient: last.gradient,
	}}
	args.next.order.step, args.next.ahead, args.next.counter = s.now.step, 1, s.at(t.Step)
	if start == len(s.parts) {
		args.score_blocks = u32(ceilDiv(s.net.Batch*t.Objective.Models*lanes, blockThreads))
		lossAndGradientKernel.add(s.builder, int(args.score_blocks)+batchBlocks(args.next), 0, &args)
		return
	}

	place := 4 * quads(s.net.Layers[start].Inputs)
	for i, l := range s.net.Layers[start:] {
		args.layers[i] = headLayerPart{
			weights: s.at(l.Weights), inputs: u32(l.Inputs), outputs: u32(l.Outputs), place: u32(place), layer: s.parts[start+i],
		}
		place += 4 * quads(l.Outputs)
	}
	args.below = s.below(start)
	args.in, args.count, args.sums, args.score_blocks = s.input(start), i32(len(s.parts)-start), u32(place), u32(s.net.Batch)
	headKernel.add(s.builder, s.net.Batch+batchBlocks(args.next), 4*(place+4*blockThreads), &args)
}

func (s *stepBuilder) inputGradient(layer int) product[layerArgs] {
	l, gradient := s.net.Layers[layer], s.parts[layer].gradient
	if l.Conv != nil {
		return convInput(*l.Conv, gradient, s.at(l.Weights))
	}
	return matmulNT.of(shape{a: gradient, b: s.at(l.Weights), m: s.net.Batch, n: l.Inputs, k: l.Outputs})
}

// job is one layer's share of a launch of update_layers.
type job struct {
	kind                  i32
	args                  gradientArgs
	blocks, slabs, shared int
}

// update deals with the product that is the gradient of a layer's weights. In small tiles it can wait to
// share a launch. If it is split, its sum always does.
func (s *stepBuilder) update(layer int) {
	l, gradient := s.net.Layers[layer], s.parts[layer].gradient
	args := gradientArgs{
		optimizer: s.optimizer(l.UpdateWeights, s.now.step), weights: s.parameter(l.UpdateWeights), bias: s.parameter(l.UpdateBias),
	}
	p, kind := matmulTN.of(shape{a: s.input(layer), b: gradient, m: l.Inputs, n: l.Outputs, k: s.net.Batch}), i32(denseJob)
	if l.Conv != nil {
		p, kind = convFilter(*l.Conv, s.input(layer), gradient), convJob
	}

	if layer == 0 && s.direct {
		args.product = s.directGradient(s.bands, s.input(0), s.parts[0])
	} else {
		t, shared := s.gpu.bestTiling(p.tiles, p.shape, s.furtherLaunches), 0
		args.product, shared = s.tiled(p.shape, t)
		if t.tile == small {
			s.products = append(s.products, job{kind, args, t.blocks(), t.slabs, shared})
		} else {
			p.kernels[t.tile].add(s.builder, t.blocks(), shared, &args)
		}
	}
	if args.product.partials != 0 {
		s.sums = append(s.sums, job{kind: sumJob, args: args, blocks: ceilDiv(sumThreads(args.product), small.threads)})
	}
}

// furtherLaunches is the cost of those that a weight gradient's tiling adds to the step. A convolution's
// is nearly always split, so in a net that has one a launch for the sums is there anyway.
func (s *stepBuilder) furtherLaunches(t tiling) float64 {
	cycles := launchCycles * float64(flag(t.tile != small))
	if s.net.Layers[0].Conv == nil {
		cycles += secondLaunch(t)
	}
	return cycles
}

// finish appends the launches of the jobs that have waited, and the tally. Blocks start in order, so the
// longest go first. A deep net needs more than one launch for each kind.
func (s *stepBuilder) finish() {
	slices.SortStableFunc(s.products, func(a, b job) int { return cmp.Compare(b.slabs, a.slabs) })
	groups := slices.Collect(slices.Chunk(s.products, updateJobs))
	groups = slices.AppendSeq(groups, slices.Chunk(s.sums, updateJobs))
	if len(groups) == 0 {
		groups = [][]job{nil}
	}
	for number, jobs := range groups {
		var args updateLayersArgs
		blocks, shared := 0, 0
		for i := range updateJobs {
			if i < len(jobs) {
				args.kinds[i], args.layers[i] = jobs[i].kind, jobs[i].args
				blocks, shared = blocks+jobs[i].blocks, max(shared, jobs[i].shared)
			}
			args.ends[i] = u32(blocks)
		}
		if number == 0 {
			args.tally = s.tally(s.net.Training.Tally, s.now.step)
			blocks += ceilDiv(int(args.tally.models)*warpSize, small.threads)
		}
		updateLayersKernel.add(s.builder, blocks, shared, &args)
	}
}

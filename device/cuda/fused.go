//go:build cuda

package cuda

import (
	"slices"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/chain"
)

// canFuse reports whether the fused kernels can run a net. They need each pooling window to fit in a
// tile, and a warp to follow the gather's counter.
func canFuse(net *chain.Net) bool {
	return !slices.ContainsFunc(net.Layers, func(l chain.Layer) bool { return l.Pool*l.Pool > medium.rows }) &&
		(net.Warp == nil || net.Warp.Step == net.Gather.Step)
}

// layerOf describes all that follows a layer's product, but for dropout.
func (b *builder) layerOf(l chain.Layer) layerPart {
	part := plainLayer(b.at(l.Out), 0)
	part.bias, part.activation = b.at(l.Bias), i32(l.Activation)
	if l.Pool > 1 {
		part.pooling = poolingOf(device.PoolShape{In: l.Conv.Result(), Size: l.Pool})
	}
	return part
}

func (b *builder) outputOf(l chain.Layer, batch int, in address) product[layerArgs] {
	if l.Conv != nil {
		return convOutput(*l.Conv, l.Pool, in, b.at(l.Weights))
	}
	return matmulNN.of(shape{a: in, b: b.at(l.Weights), m: batch, n: l.Outputs, k: l.Inputs})
}

// inference builds a net that does not train: a launch for the batch, one for each layer, and the rest.
func (b *builder) inference(net *chain.Net) device.Program {
	if net.Gather != nil {
		b.gather(b.batch(*net.Gather, net.Warp, b.at(net.Layers[0].In)))
	}
	for _, l := range net.Layers {
		part := b.layerOf(l)
		if l.Dropout != nil {
			part.dropout = dropoutOf(*l.Dropout, b.at(l.Dropout.Step))
		}
		b.forward(b.outputOf(l, net.Batch, b.at(l.In)), part)
	}
	for rest := net.Rest; len(rest) > 0; rest = rest[1:] {
		if len(rest) > 1 && b.pair(rest[0], rest[1]) {
			rest = rest[1:]
		} else {
			b.operation(rest[0])
		}
	}
	return b.replayed(nil, b.take())
}

// pair appends one launch for two operations of an evaluation, if there is such a kernel.
func (b *builder) pair(first, second device.Op) bool {
	loss, isLoss := first.(device.CrossEntropy)
	if hits, ok := second.(device.Accuracy); ok && isLoss && hits.Scores == loss.Scores {
		b.score(lossAndAccuracyKernel, loss.Objective, scoreArgs{loss: b.at(loss.Out), hits: b.at(hits.Out)})
		return true
	}
	tally, isTally := first.(device.Tally)
	if isTally && second == (device.Advance{Step: tally.Step}) && tally.Models*warpSize <= blockThreads {
		args := b.tally(tally, b.at(tally.Step))
		args.advance = 1
		tallyKernel.spread(b, blockThreads, args)
		return true
	}
	return false
}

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
}

// trainingStep is: a product for each layer below the head; the head; a product to carry the gradient
// back through each of those layers; and then, as far as they can wait, all the updates at once.
func (b *builder) trainingStep(net *chain.Net, now, next feed) []*launch {
	s := stepBuilder{builder: b, net: net, now: now}
	for _, l := range net.Layers {
		s.parts = append(s.parts, s.trainingLayer(l))
	}
	head := headStart(net)
	for i, l := range net.Layers[:head] {
		b.forward(b.outputOf(l, net.Batch, s.input(i)), s.parts[i])
	}
	s.head(head, next)

	var waiting []pendingUpdate
	for i := len(net.Layers) - 1; i >= 0; i-- {
		if i > 0 && i < head { // before the update, which changes the weights that this reads
			b.backward(s.inputGradient(i), s.parts[i-1])
		}
		waiting = append(waiting, s.update(i)...)
	}
	s.finish(waiting)
	return b.take()
}

// trainingLayer adds what the way back needs. An edge of the gradient that pooling drops is never
// written, and so stays zero.
func (s stepBuilder) trainingLayer(l chain.Layer) layerPart {
	part, products := s.layerOf(l), s.net.Batch*l.Outputs
	if l.Conv != nil {
		products = l.Conv.Result().Len()
	}
	part.gradient = s.workspace(products)
	if l.Pool > 1 {
		part.winners = s.workspace(s.plan.At(l.Out).Len)
	}
	if l.Dropout != nil {
		part.dropout = dropoutOf(*l.Dropout, s.now.step)
	}
	return part
}

func (s stepBuilder) input(layer int) address {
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
func (s stepBuilder) head(start int, next feed) {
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
	if start > 0 {
		args.below = s.parts[start-1]
	}
	args.in, args.count, args.sums, args.score_blocks = s.input(start), i32(len(s.parts)-start), u32(place), u32(s.net.Batch)
	headKernel.add(s.builder, s.net.Batch+batchBlocks(args.next), 4*(place+4*blockThreads), &args)
}

func (s stepBuilder) inputGradient(layer int) product[layerArgs] {
	l, gradient := s.net.Layers[layer], s.parts[layer].gradient
	if l.Conv != nil {
		return convInput(*l.Conv, gradient, s.at(l.Weights))
	}
	return matmulNT.of(shape{a: gradient, b: s.at(l.Weights), m: s.net.Batch, n: l.Inputs, k: l.Outputs})
}

// pendingUpdate is a layer's share of the step's last launch.
type pendingUpdate struct {
	args           gradientArgs
	blocks, shared int
}

// update deals with the product that is the gradient of a layer's weights. It returns what is left for
// the last launch: the whole of a dense product in small tiles, the sum of a split one, or nothing.
func (s stepBuilder) update(layer int) []pendingUpdate {
	l, gradient := s.net.Layers[layer], s.parts[layer].gradient
	p := matmulTN.of(shape{a: s.input(layer), b: gradient, m: l.Inputs, n: l.Outputs, k: s.net.Batch})
	if l.Conv != nil {
		p = convFilter(*l.Conv, s.input(layer), gradient)
	}
	waits := func(t tiling) bool { return l.Conv == nil && t.tile == small && t.splits == 1 }
	t := s.gpu.bestTiling(p.tiles, p.shape, func(t tiling) float64 { return launchCycles * float64(flag(!waits(t))) })
	part, shared := s.describe(p.shape, t)
	args := gradientArgs{
		product: part, optimizer: s.optimizer(l.UpdateWeights, s.now.step),
		weights: s.parameter(l.UpdateWeights), bias: s.parameter(l.UpdateBias),
	}
	if waits(t) {
		return []pendingUpdate{{args, t.blocks(), shared}}
	}
	p.kernels[t.tile].add(s.builder, t.blocks(), shared, &args)
	if t.splits == 1 {
		return nil
	}
	return []pendingUpdate{{args, ceilDiv(sumThreads(part), updateLayersKernel.threads), 0}}
}

// finish appends the last launch, which also takes the tally. A deep net needs more than one.
func (s stepBuilder) finish(waiting []pendingUpdate) {
	for last := false; !last; {
		var args updateLayersArgs
		blocks, shared := 0, 0
		for i := range args.layers {
			if len(waiting) > 0 {
				args.layers[i], blocks, shared = waiting[0].args, blocks+waiting[0].blocks, max(shared, waiting[0].shared)
				waiting = waiting[1:]
			}
			args.ends[i] = u32(blocks)
		}
		if last = len(waiting) == 0; last {
			args.tally = s.tally(s.net.Training.Tally, s.now.step)
			blocks += ceilDiv(int(args.tally.models)*warpSize, updateLayersKernel.threads)
		}
		updateLayersKernel.add(s.builder, blocks, shared, &args)
	}
}

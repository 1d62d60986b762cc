//go:build cuda

package cuda

import (
	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/chain"
)

// inference builds a net that does not train: a launch for the batch, one for each layer, and the rest.
func (b *builder) inference(net *chain.Net) device.Program {
	rest := net.Rest
	if net.Gather != nil {
		args := b.batch(*net.Gather, net.Warp, b.at(net.Layers[0].In))
		if labels, ok := b.labelsFirst(rest, net.Gather.Order); ok {
			args.labels, args.labels_out, rest = b.at(labels.Data), b.at(labels.Out), rest[1:]
		}
		b.gather(args)
	}
	for i, l := range net.Layers {
		part := b.layerOf(l)
		if l.Dropout != nil {
			part.dropout = dropoutOf(*l.Dropout, b.at(l.Dropout.Step))
		}
		b.layer(net, i, b.at(l.In), part)
	}
	for ; len(rest) > 0; rest = rest[1:] {
		if len(rest) > 1 && b.pair(rest[0], rest[1]) {
			rest = rest[1:]
		} else {
			b.operation(rest[0])
		}
	}
	return b.replayed(nil, b.take())
}

// labelsFirst returns the first of some operations if it gathers labels in an order.
func (b *builder) labelsFirst(ops []device.Op, order device.Order) (op device.Gather, ok bool) {
	if len(ops) > 0 {
		op, ok = ops[0].(device.Gather)
	}
	return op, ok && op == device.Gather{Out: op.Out, Data: op.Data, Order: order, Width: 1, Scale: 1} &&
		b.plan.At(op.Data).Type == device.Float32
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

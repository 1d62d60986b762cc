package graph

import (
	"errors"
	"slices"

	"github.com/kiln/kiln/device"
)

// Data is a data set that stays on the device, so that steps need no feeding: see [Batches]. Its
// first dimension counts the rows. The values are not copied on the CPU, and must not change.
func Data[T byte | float32](values []T, shape ...int) *Node {
	return shared("data", dataSet, values, shape)
}

// Labels is [Data] that holds a class number for each row.
func Labels(labels []int32) *Node {
	values := make([]float32, len(labels))
	for i, label := range labels {
		values[i] = float32(label)
	}
	n := Data(values, len(values))
	if n.err == nil {
		n.classes = max(int(slices.Max(labels))+1, 1)
	}
	return n
}

// Batches takes a different batch of rows in each step. An epoch's tail is filled from the next, so
// no batch is short.
type Batches struct {
	Step    *Node // a Counter
	Size    int
	Shuffle bool // anew in each epoch; otherwise rows come in order, wrapping round
	Seed    uint64
}

// Of is the step's rows of [Data]. Data sets of one length give the same rows.
func (b Batches) Of(data *Node) *Node {
	n := b.Scaled(data, 1, 0)
	if n.err == nil {
		n.classes = data.classes
	}
	return n
}

// Scaled is the step's rows of [Data], as x·scale + shift.
func (b Batches) Scaled(data *Node, scale, shift float32) *Node {
	return apply(operation{
		name: "batch", takes: map[int]kind{0: dataSet, 1: counter},
		infer: func(in []Shape) (Shape, error) {
			if b.Size < 1 || in[0][0] > device.MaxLen {
				return nil, errors.New("it takes under 2³¹ rows and a size of at least 1")
			}
			return append(Shape{b.Size}, in[0][1:]...), nil
		},
		lower: func(l *lowering, n *Node) operand {
			order := device.Order{Step: l.counter(b.Step), Rows: data.shape[0], Batch: b.Size, Shuffle: b.Shuffle, Seed: b.Seed}
			return l.emit(device.Gather{
				Data: l.value(data), Out: l.result(n), Order: order, Width: data.shape[1:].size(), Scale: scale, Shift: shift,
			})
		},
	}, data, b.Step)
}

// Warp augments images by moving each at random, up to these limits either way.
type Warp struct {
	Shift  float32 // in pixels
	Rotate float32 // in radians
	Zoom   float32 // as a share of the size
	Fill   float32 // the value beyond an image's edges
}

// Apply warps a batch of images. The seed and the step, a [Counter], decide how.
func (w Warp) Apply(images, step *Node, seed uint64) *Node {
	return apply(operation{
		name: "warp", takes: map[int]kind{1: counter},
		infer: func(in []Shape) (Shape, error) {
			if !isImages(in[0]) || !(w.Zoom >= 0 && w.Zoom < 1) {
				return nil, errors.New("it takes images [batch, height, width, channels] and a zoom of at least 0 and below 1")
			}
			return in[0], nil
		},
		lower: func(l *lowering, n *Node) operand {
			return l.emit(device.Warp{
				X: l.value(images), Step: l.counter(step), Out: l.result(n), Images: asImages(l.shape(n)),
				Shift: w.Shift, Rotate: w.Rotate, Zoom: w.Zoom, Fill: w.Fill, Seed: seed,
			})
		},
	}, images, step)
}

// Totals is a [device.Totals] for each of some models, which a [Tally] adds to on the device.
func Totals(models int) *Node {
	return stateful("totals", totals, Shape{models}, state{element: device.Running})
}

// Tally keeps a run's metrics on the device.
type Tally struct {
	Totals *Node
	Step   *Node // a Counter
	Limit  int   // if not 0, the number of rows after which no more are counted
}

// Add is a node that, when run, adds a batch's losses to the totals, and its hits unless they are nil.
// Both are [batch] or [batch, models].
func (t Tally) Add(losses, hits *Node) *Node {
	inputs := []*Node{losses, t.Totals, t.Step}
	if hits != nil {
		inputs = append(inputs, matching(losses, hits))
	}
	return apply(operation{
		name: "tally", kind: action, takes: map[int]kind{1: totals, 2: counter},
		infer: func(in []Shape) (Shape, error) {
			if len(in[0]) == 0 || !fits(in[0][1:].size(), in[1].size()) {
				return nil, errors.New("it takes a loss for each row and model")
			}
			return nil, nil
		},
		lower: func(l *lowering, _ *Node) operand {
			op := device.Tally{
				Loss: l.value(losses), Totals: l.value(t.Totals), Step: l.counter(t.Step),
				Rows: l.shape(losses)[0], Models: l.size(t.Totals), Limit: t.Limit,
			}
			if hits != nil {
				op.Hits = l.value(inputs[3])
			}
			return l.emit(op)
		},
	}, inputs...)
}

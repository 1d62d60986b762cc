package graph

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kiln/kiln/device"
)

const softmaxName = "softmax"

// Softmax turns each row of x, along its last axis, into probabilities.
func Softmax(x *Node) *Node {
	return softmax(softmaxName, x, false, func(y, dy *Node) *Node { return Mul(y, Sub(dy, rowSums(Mul(dy, y)))) })
}

// LogSoftmax is the logarithm of [Softmax]. It is finite wherever x is.
func LogSoftmax(x *Node) *Node {
	return softmax("log-softmax", x, true, func(y, dy *Node) *Node { return Sub(dy, Mul(Exp(y), rowSums(dy))) })
}

func softmax(name string, x *Node, log bool, gradient func(y, dy *Node) *Node) *Node {
	return apply(operation{
		name: name, infer: likeInput(0), gradient: onlyFirst(gradient),
		lower: func(l *lowering, n *Node) operand {
			cols := l.shape(n).last()
			return l.emit(device.Softmax{X: l.value(x), Out: l.result(n), Rows: l.size(n) / cols, Cols: cols, Log: log})
		},
	}, x)
}

// rowSums sums along the last axis, and keeps it.
func rowSums(x *Node) *Node {
	return fold(device.Sum, x, []int{-1}, func(_, dy *Node) *Node { return broadcastLike(dy, x) })
}

// SoftmaxCrossEntropy is each row's −Σ target · log softmax(logit), for targets such as one-hot rows.
func SoftmaxCrossEntropy(logits, targets *Node) *Node {
	return Neg(Sum(Mul(matching(logits, targets), LogSoftmax(logits)), -1))
}

// SigmoidCrossEntropy is each row's sum of binary cross-entropies between sigmoid(logit) and target.
func SigmoidCrossEntropy(logits, targets *Node) *Node {
	return Sum(Sub(Softplus(logits), Mul(matching(logits, targets), logits)), -1)
}

// SquaredError is each row's Σ (output − target)².
func SquaredError(outputs, targets *Node) *Node {
	return Sum(Square(Sub(outputs, matching(outputs, targets))), -1)
}

// matching is targets, if they have the shape of outputs. To broadcast [n] against [n, 1] in a loss
// is never what was meant.
func matching(outputs, targets *Node) *Node {
	return reshape("loss", func(in []Shape) (Shape, error) {
		if !in[0].admits(in[1]) {
			return nil, errors.New("the targets and the outputs differ in shape")
		}
		return in[0], nil
	}, targets, outputs)
}

// Objective is a cross-entropy against class numbers. It needs no one-hot rows, and devices can fuse it.
type Objective struct {
	// Sigmoid scores each output on its own, in place of a softmax. It allows one output for two classes.
	Sigmoid bool
	// Smoothing is the share of each target that is spread evenly over the classes.
	Smoothing float32
	// ClassWeights, if not nil, scales each row's loss by the weight of its class, which is at least 0.
	ClassWeights []float32
}

// Loss gives each row's loss, for logits [batch, outputs] and labels [batch] that count from 0. A row
// whose label is no class has no loss. Logits [batch, models, outputs] score several models at once.
func (o Objective) Loss(logits, labels *Node) *Node {
	inputs := []*Node{logits, labels}
	if o.ClassWeights != nil {
		inputs = append(inputs, Vector(o.ClassWeights...))
	}
	objective := func(l *lowering) device.Objective {
		lowered := device.Objective{Scores: l.scores(logits, labels), Sigmoid: o.Sigmoid, Smoothing: o.Smoothing}
		if o.ClassWeights != nil {
			lowered.Weights = l.value(inputs[2])
		}
		return lowered
	}
	return apply(operation{
		name: "cross-entropy",
		infer: func(in []Shape) (Shape, error) {
			bad := slices.IndexFunc(o.ClassWeights, func(w float32) bool { return !(w >= 0) })
			switch outputs := in[0].last(); {
			case outputs == 1 && !o.Sigmoid:
				return nil, errors.New("a softmax needs at least two outputs")
			case o.ClassWeights != nil && !fits(in[2][0], max(outputs, 2)):
				return nil, errors.New("each class needs one weight")
			case bad >= 0:
				return nil, fmt.Errorf("a class's weight is %v, and must be at least 0", o.ClassWeights[bad])
			case !(o.Smoothing >= 0 && o.Smoothing < 1):
				return nil, fmt.Errorf("the smoothing %v is not at least 0 and below 1", o.Smoothing)
			}
			return scoresShape(in)
		},
		lower: func(l *lowering, n *Node) operand {
			return l.emit(device.CrossEntropy{Objective: objective(l), Out: l.result(n)})
		},
		gradient: onlyFirst(func(y, dy *Node) *Node {
			return backward(y, dy, 0, func(l *lowering, n *Node) device.Op {
				return device.CrossEntropyGrad{Objective: objective(l), Grad: l.value(dy), Out: l.result(n)}
			})
		}),
	}, inputs...)
}

// Correct is 1 for each row whose largest logit is its label's, and else 0. It takes what
// [Objective.Loss] takes.
func Correct(logits, labels *Node) *Node {
	return apply(operation{
		name: "correct", infer: scoresShape, gradient: flat,
		lower: func(l *lowering, n *Node) operand {
			return l.emit(device.Accuracy{Scores: l.scores(logits, labels), Out: l.result(n)})
		},
	}, logits, labels)
}

func scoresShape(in []Shape) (Shape, error) {
	logits, labels := in[0], in[1]
	if len(logits) != 2 && len(logits) != 3 || len(labels) != 1 || !fits(logits[0], labels[0]) {
		return nil, errors.New("it takes logits [batch, outputs] and labels [batch]")
	}
	return logits[:len(logits)-1], nil
}

func (l *lowering) scores(logits, labels *Node) device.Scores {
	shape := l.shape(logits)
	return device.Scores{
		Logits: l.value(logits), Labels: l.labels(labels, max(shape.last(), 2)),
		Rows: shape[0], Models: shape[1 : len(shape)-1].size(), Outputs: shape.last(),
	}
}

// labels lowers class numbers. Kernels index by them, so unless they are all known to be classes, any
// that is not one is first made −1.
func (l *lowering) labels(labels *Node, classes int) device.Value {
	if labels.classes > 0 && labels.classes <= classes {
		return l.value(labels)
	}
	noFractions := Scalar(1 << 23) // a float32 this large has no bits for them
	whole := Sub(Add(ReLU(labels), noFractions), noFractions)
	known := Mul(Equal(whole, labels), Greater(Scalar(float32(classes)), labels))
	return l.value(Sub(binary(device.ReLUGrad, Add(labels, Scalar(1)), known, nil), Scalar(1)))
}

// Package graph describes a computation as nodes, differentiates it, and runs it on a device.
//
// Start from a [Placeholder] for each input and a [Variable] for each weight, and combine them with
// operations such as [MatMul] and [Softmax]. Nothing is computed until a [Session] runs a node.
// [Optimizer.Minimize] gives a node that, each time it is run, takes one step down the gradient of a loss.
//
// Building a node never panics. A mistake, such as shapes that do not fit, is carried by the node and
// all that are made from it, and comes back from [Node.Err] or [Session.Run].
//
// All arithmetic is float32. Images are [batch, height, width, channels].
package graph

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"gorgonia.org/tensor"

	"github.com/kiln/kiln/device"
)

// Node is a value in a computation. It never changes, and any number of sessions may share it.
type Node struct {
	operation
	id      uint64
	inputs  []*Node
	shape   Shape
	classes int // if not 0, the node is class numbers, all below this
	err     error
}

// operation is all that the package knows about one kind of node.
type operation struct {
	name string

	// infer gives the result's shape. It is called when the node is built, where a dimension may be
	// Open, and again with the shapes that were really fed.
	infer func(in []Shape) (Shape, error)

	// lower adds the device operations that compute n to a plan.
	lower func(l *lowering, n *Node) operand

	// gradient gives the gradient for input i from dy, the gradient for n, or nil if none flows that
	// way. An operation without it cannot be differentiated.
	gradient func(n, dy *Node, i int) *Node

	kind  kind
	takes map[int]kind // the inputs that are not numbers

	fetchAs     tensor.Dtype // float32 unless set
	state       *state       // of a node that a session keeps on the device
	placeholder bool
	logOf       *Node // of a logarithm whose gradient goes round its argument
}

// kind tells the nodes that arithmetic can use from those with a special part to play.
type kind int

const (
	numbers kind = iota
	counter
	totals
	dataSet
	action // changes state, and has no value
)

func (k kind) String() string {
	return [...]string{"numbers", "a Counter", "Totals", "Data", "an action with no value"}[k]
}

var lastID atomic.Uint64

// apply makes a node.
func apply(op operation, inputs ...*Node) *Node {
	n := &Node{operation: op, id: lastID.Add(1), inputs: inputs}
	shapes := make([]Shape, len(inputs))
	for i, in := range inputs {
		if err := in.Err(); err != nil {
			return failed(err)
		}
		if in.kind != op.takes[i] {
			return failed(fmt.Errorf("%s needs %v as input %d, and was given %v", op.name, op.takes[i], i+1, in.kind))
		}
		shapes[i] = in.shape
	}
	n.shape, n.err = n.checked(shapes)
	return n
}

// checked infers a shape, and says in an error which operation failed on what.
func (op *operation) checked(in []Shape) (Shape, error) {
	shape, err := op.infer(in)
	if err == nil && op.kind != dataSet && shape.exceeds(device.MaxLen) {
		err = fmt.Errorf("the result %v has more than %d elements", shape, device.MaxLen)
	}
	if err == nil {
		return shape, nil
	}
	if len(in) == 0 {
		return nil, fmt.Errorf("%s: %w", op.name, err)
	}
	return nil, fmt.Errorf("%s of %s: %w", op.name, listShapes(in), err)
}

func failed(err error) *Node { return &Node{err: err} }

// Err is the first mistake made in building the node or its inputs, or nil.
func (n *Node) Err() error {
	if n == nil {
		return errors.New("a node is nil")
	}
	return n.err
}

// Shape is the node's shape, with [Open] for a dimension that feeding decides.
func (n *Node) Shape() Shape { return slices.Clone(n.shape) }

// Name is the name of a variable, and otherwise that of the node's operation.
func (n *Node) Name() string { return n.name }

func (n *Node) String() string { return fmt.Sprintf("%s %v", n.name, n.shape) }

// ancestors lists the given nodes and all that they are made from, each after its inputs.
func ancestors(nodes ...*Node) (order []*Node) {
	seen := map[*Node]bool{}
	var visit func(n *Node)
	visit = func(n *Node) {
		if n == nil || seen[n] {
			return
		}
		seen[n] = true
		for _, in := range n.inputs {
			visit(in)
		}
		order = append(order, n)
	}
	for _, n := range nodes {
		visit(n)
	}
	return order
}

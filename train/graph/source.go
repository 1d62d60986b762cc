package graph

import (
	"errors"
	"fmt"
	"slices"

	"gorgonia.org/tensor"

	"github.com/kiln/kiln/device"
)

// state describes memory that a session keeps on its device from one run to the next.
type state struct {
	element   device.Type
	initial   []byte // nil for zeros
	trainable bool
	shared    bool // it is initial itself, and never changes
}

func stateful(name string, k kind, shape Shape, s state) *Node {
	return apply(operation{
		name: name, infer: given(shape), kind: k, state: &s,
		lower: func(l *lowering, n *Node) operand { return operand{value: l.bindState(n)} },
	})
}

// Placeholder is an input, given anew to each run. Any of its dimensions may be [Open].
func Placeholder(name string, shape ...int) *Node {
	return apply(operation{
		name: name, infer: given(shape), placeholder: true,
		lower: func(l *lowering, n *Node) operand { return operand{value: l.bindFeed(n)} },
	})
}

// Variable is a weight that training changes. Each session has its own copy, which starts as initial.
func Variable(name string, initial tensor.Tensor) *Node {
	values, shape, err := flatten(initial)
	if err != nil {
		return failed(fmt.Errorf("%s: %w", name, err))
	}
	return stateful(name, numbers, shape, state{initial: device.Bytes(slices.Clone(values)), trainable: true})
}

// Zeros is a [Variable] that starts as zeros.
func Zeros(name string, shape ...int) *Node {
	if slices.Contains(shape, Open) {
		return failed(errors.New(name + ": a variable cannot have an open dimension"))
	}
	return stateful(name, numbers, shape, state{trainable: true})
}

// Assign is a node that, when run, gives a variable a new value at the end of the step.
func Assign(variable, value *Node) *Node {
	return apply(operation{
		name: "assign", kind: action,
		infer: func(in []Shape) (Shape, error) {
			if variable.state == nil || variable.state.shared || !in[0].admits(in[1]) {
				return nil, errors.New("it takes a variable and a value of its shape")
			}
			return nil, nil
		},
		lower: func(l *lowering, _ *Node) operand {
			// Through a copy if need be, so that two variables can swap.
			next := device.Unary{X: l.private(value), Out: l.value(variable), Len: l.size(variable), Fn: device.Identity}
			l.assignments = append(l.assignments, next)
			return operand{}
		},
	}, variable, value)
}

// Constant is a fixed value.
func Constant(t tensor.Tensor) *Node {
	values, shape, err := flatten(t)
	if err != nil {
		return failed(fmt.Errorf("constant: %w", err))
	}
	return constant(slices.Clone(values), shape)
}

// Frozen is a [Constant] for weights. It stays on the device for all of a session's programs, and layers
// fuse with it as with a [Variable]. The values are not copied on the CPU, and must not change.
func Frozen(values []float32, shape ...int) *Node { return shared("frozen", numbers, values, shape) }

func shared[T byte | float32](name string, k kind, values []T, shape Shape) *Node {
	if len(shape) == 0 || len(values) != shape.size() {
		return failed(fmt.Errorf("%s: the values do not fill the shape %v", name, shape))
	}
	element := device.Float32
	if _, ok := any(values).([]byte); ok {
		element = device.Byte
	}
	return stateful(name, k, shape, state{element: element, initial: device.Bytes(values), shared: true})
}

// Vector is a [Constant] of one dimension.
func Vector(values ...float32) *Node { return constant(slices.Clone(values), Shape{len(values)}) }

func constant(values []float32, shape Shape) *Node {
	return apply(operation{
		name: "constant", infer: given(shape),
		lower: func(l *lowering, _ *Node) operand {
			return operand{value: l.plan.Add(device.Storage{Len: len(values), Constant: values})}
		},
	})
}

// Scalar is a [Constant] of no dimensions.
func Scalar(value float32) *Node {
	return apply(operation{
		name: "scalar", infer: given(nil),
		lower: func(*lowering, *Node) operand { return operand{fill: value} },
	})
}

// Counter counts steps, for the operations that vary from one to the next: batches, dropout and
// optimizers. It starts at 0, and each step that reads it adds one at its end.
func Counter() *Node { return stateful("step", counter, nil, state{element: device.Counter}) }

// State lists what a session must keep in order to run the given nodes, in a fixed order: variables,
// optimizer state, counters and totals, but not what is [Data] or [Frozen]. It is what a checkpoint saves.
func State(nodes ...*Node) []*Node {
	return slices.DeleteFunc(ancestors(nodes...), func(n *Node) bool { return n.state == nil || n.state.shared })
}

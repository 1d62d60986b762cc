package graph

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kiln/kiln/device"
)

// lowering turns the nodes of one run into a plan. It works from the fetches back, so a node that is
// needed only for its shape is never computed. After a mistake it carries on harmlessly, with err set.
type lowering struct {
	program     *Program
	plan        *device.Plan
	shapes      map[*Node]Shape
	operands    map[*Node]operand
	updates     []device.Op // held back until everything has read the weights
	assignments []device.Op // later still, since an update may read its rate from a variable
	counters    []device.Value
	err         error
}

// operand is what a node has become: a value of the plan, or a number known without running it.
type operand struct {
	value device.Value
	fill  float32 // every element, where value is None
}

func (o operand) uniform() bool { return o.value == device.None }

// lower fills in a program's plan.
func lower(p *Program, fed map[*Node]Shape, fetches []*Node) error {
	l := &lowering{program: p, plan: &p.plan, shapes: p.shapes, operands: map[*Node]operand{}}
	for _, n := range ancestors(fetches...) {
		if err := l.resolve(n, fed); err != nil {
			return err
		}
	}
	for _, n := range fetches {
		if n.kind == action {
			l.operand(n)
		} else if p.fetches[n] == nil {
			p.fetches[n] = l.own(l.private(n))
		}
	}
	l.plan.Ops = slices.Concat(l.plan.Ops, l.updates, l.assignments)
	for _, step := range l.counters {
		l.emit(device.Advance{Step: step})
	}
	return l.err
}

// resolve finds the shape that a node has in this run.
func (l *lowering) resolve(n *Node, fed map[*Node]Shape) (err error) {
	if shape, ok := fed[n]; ok {
		if _, err := given(shape)(nil); err != nil || !n.shape.admits(shape) || shape.size() == Open || shape.exceeds(device.MaxLen) {
			return fmt.Errorf("the placeholder %v cannot take %v", n, shape)
		}
		l.shapes[n] = shape
		return nil
	}
	if n.placeholder {
		return fmt.Errorf("the placeholder %v was not fed", n)
	}
	l.shapes[n], err = n.checked(l.inputShapes(n))
	return err
}

func (l *lowering) inputShapes(n *Node) []Shape {
	in := make([]Shape, len(n.inputs))
	for i, input := range n.inputs {
		in[i] = l.shape(input)
	}
	return in
}

func (l *lowering) shape(n *Node) Shape {
	if _, ok := l.shapes[n]; !ok { // made while lowering, from nodes that are resolved
		l.fail(l.resolve(n, nil))
	}
	return l.shapes[n]
}

func (l *lowering) size(n *Node) int { return l.shape(n).size() }

func (l *lowering) fail(err error) { l.err = cmp.Or(l.err, err) }

func (l *lowering) operand(n *Node) operand {
	o, done := l.operands[n]
	if !done {
		o = n.lower(l, n)
		l.operands[n] = o
	}
	return o
}

// value lowers a node to a value of the plan.
func (l *lowering) value(n *Node) device.Value {
	o := l.operand(n)
	o.value = l.stored(o, l.size(n))
	l.operands[n] = o
	return o.value
}

// stored gives an operand's value, writing a uniform one out as a constant.
func (l *lowering) stored(o operand, size int) device.Value {
	if o.uniform() {
		return l.plan.Add(device.Storage{Len: size, Constant: slices.Repeat([]float32{o.fill}, size)})
	}
	return o.value
}

func (l *lowering) scratch(size int) device.Value { return l.plan.Add(device.Storage{Len: size}) }

// result makes room for a node's own value.
func (l *lowering) result(n *Node) device.Value { return l.scratch(l.size(n)) }

// emit appends an operation and returns its output.
func (l *lowering) emit(op device.Op) operand {
	l.plan.Ops = append(l.plan.Ops, op)
	writes, _ := op.Operands()
	return operand{value: writes[0]}
}

func (l *lowering) affine(x operand, size int, scale, shift float32) operand {
	if x.uniform() {
		return operand{fill: x.fill*scale + shift}
	}
	return l.emit(device.Affine{X: x.value, Out: l.scratch(size), Len: size, Scale: scale, Shift: shift})
}

// counter lowers a Counter, which the plan then advances.
func (l *lowering) counter(n *Node) device.Value {
	v := l.operand(n).value
	if !slices.Contains(l.counters, v) {
		l.counters = append(l.counters, v)
	}
	return v
}

func (l *lowering) bindState(n *Node) device.Value {
	buffer, err := l.program.session.buffer(n)
	l.fail(err)
	return l.plan.Add(device.Storage{Type: n.state.element, Len: l.size(n), Buffer: buffer})
}

func (l *lowering) bindFeed(n *Node) device.Value {
	v := l.result(n)
	l.program.feeds[n] = l.own(v)
	return v
}

// private lowers a node to scratch, copying it if it lives elsewhere.
func (l *lowering) private(n *Node) device.Value {
	v := l.value(n)
	if l.plan.At(v).Scratch() {
		return v
	}
	return l.emit(device.Unary{X: v, Out: l.result(n), Len: l.size(n), Fn: device.Identity}).value
}

// own turns scratch into a buffer that lives as long as the program.
func (l *lowering) own(v device.Value) device.Buffer {
	buffer, err := l.program.session.dev.Alloc(l.plan.At(v).Size())
	l.fail(err)
	if err == nil {
		l.plan.At(v).Buffer = buffer
		l.program.owned = append(l.program.owned, buffer)
	}
	return buffer
}

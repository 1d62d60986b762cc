package graph

import (
	"errors"
	"fmt"
	"slices"

	"gorgonia.org/tensor"

	"github.com/kiln/kiln/device"
)

// Sum adds x up along the given axes, which it drops, or along all if none is given. An axis below
// zero counts back from the last, which is −1.
func Sum(x *Node, axes ...int) *Node {
	return drop(fold(device.Sum, x, axes, func(_, dy *Node) *Node { return broadcastLike(dy, x) }), axes)
}

// Mean averages x along axes, taken as by [Sum].
func Mean(x *Node, axes ...int) *Node {
	sum := Sum(x, axes...)
	count := apply(operation{
		name: "count", infer: given(nil), gradient: flat,
		lower: func(l *lowering, _ *Node) operand { return operand{fill: float32(l.size(x) / l.size(sum))} },
	}, x, sum)
	return Div(sum, count)
}

// Max is the largest element of x along axes, taken as by [Sum]. Tied elements share the gradient.
// A NaN counts as the largest, here and in [ArgMax].
func Max(x *Node, axes ...int) *Node {
	return drop(fold(device.Largest, x, axes, func(y, dy *Node) *Node {
		winners := Equal(x, y)
		return Mul(winners, Div(dy, sumLike(winners, y)))
	}), axes)
}

// ArgMax is the first index of the largest element along an axis, which it drops. It is fetched as int.
func ArgMax(x *Node, axis int) *Node {
	axes := []int{axis}
	return fetchedAs(tensor.Int, drop(fold(device.ArgMax, x, axes, func(_, _ *Node) *Node { return nil }), axes))
}

// Reshape gives x's elements another shape, in which one dimension may be [Open] to take what is left.
// After a [Sum], Reshape(sum, Open, 1) puts a dropped axis back.
func Reshape(x *Node, shape ...int) *Node {
	stated := given(shape)
	return reshape(fmt.Sprint("reshape to ", Shape(shape)), func(in []Shape) (Shape, error) {
		out, err := stated(nil)
		if err != nil {
			return nil, err
		}
		out = slices.Clone(out)
		size, open := in[0].size(), slices.Index(out, Open)
		if open >= 0 {
			out[open] = 1
			known := out.size()
			out[open] = Open
			if known == Open {
				return nil, errors.New("only one dimension may be open")
			} else if size != Open {
				out[open] = size / known
			}
		}
		if !fits(size, out.size()) {
			return nil, errors.New("the numbers of elements differ")
		}
		return out, nil
	}, x)
}

// reshape is its first input in another shape. It costs nothing, since a plan's arrays are flat.
func reshape(name string, infer func([]Shape) (Shape, error), inputs ...*Node) *Node {
	x := inputs[0]
	return apply(operation{
		name: name, infer: infer,
		lower:    func(l *lowering, _ *Node) operand { return l.operand(x) },
		gradient: onlyFirst(func(_, dy *Node) *Node { return reshape("reshape", likeInput(1), dy, x) }),
	}, inputs...)
}

// marked returns a shape with the given axes, or all if there are none, set to a mark.
func marked(s Shape, axes []int, mark int) (Shape, error) {
	if len(axes) == 0 {
		return slices.Repeat(Shape{mark}, len(s)), nil
	}
	out := slices.Clone(s)
	for _, axis := range axes {
		i, err := s.axis(axis)
		if err != nil {
			return nil, err
		}
		out[i] = mark
	}
	return out, nil
}

// fold reduces x along axes, leaving each with size 1.
func fold(fn device.ReduceFn, x *Node, axes []int, gradient func(y, dy *Node) *Node) *Node {
	axes = slices.Clone(axes)
	return apply(operation{
		name: fn.String(), gradient: onlyFirst(gradient),
		infer: func(in []Shape) (Shape, error) { return marked(in[0], axes, 1) },
		lower: func(l *lowering, n *Node) operand {
			if fn == device.ArgMax && l.size(x) == l.size(n) {
				return operand{fill: 0}
			}
			return l.reduce(fn, l.operand(x), l.shape(x), l.shape(n))
		},
	}, x)
}

// drop removes the axes that fold has left.
func drop(x *Node, axes []int) *Node {
	axes = slices.Clone(axes)
	return reshape("reduced", func(in []Shape) (Shape, error) {
		out, err := marked(in[0], axes, 0)
		return slices.DeleteFunc(out, func(d int) bool { return d == 0 }), err
	}, x)
}

// broadcastLike stretches x to the shape of like.
func broadcastLike(x, like *Node) *Node {
	return apply(operation{
		name: "broadcast", infer: likeInput(1),
		lower:    func(l *lowering, n *Node) operand { return l.broadcast(l.operand(x), l.shape(x), l.shape(n)) },
		gradient: onlyFirst(func(_, dy *Node) *Node { return sumLike(dy, x) }),
	}, x, like)
}

// sumLike sums x down to the shape of like, which undoes broadcastLike in a gradient.
func sumLike(x, like *Node) *Node {
	return apply(operation{
		name: "sum", infer: likeInput(1),
		lower: func(l *lowering, n *Node) operand {
			return l.reduce(device.Sum, l.operand(x), l.shape(x), l.shape(n))
		},
		gradient: onlyFirst(func(_, dy *Node) *Node { return broadcastLike(dy, x) }),
	}, x, like)
}

// stretches lists the steps that broadcast small to large, one for each run of adjacent dimensions
// that grow. Taken backwards, they reduce large to small.
func stretches(small, large Shape) (steps []device.Axis) {
	small = small.padded(len(large))
	for from := 0; from < len(large); from++ {
		to := from
		for to < len(large) && small[to] == 1 {
			to++
		}
		if count := large[from:to].size(); count > 1 {
			steps = append(steps, device.Axis{Outer: large[:from].size(), Count: count, Inner: small[to:].size()})
		}
		from = to
	}
	return steps
}

func (l *lowering) broadcast(x operand, from, to Shape) operand {
	if x.uniform() {
		return x
	}
	for _, axis := range stretches(from, to) {
		x = l.emit(device.Broadcast{X: x.value, Out: l.scratch(axis.Outer * axis.Count * axis.Inner), Axis: axis})
	}
	return x
}

func (l *lowering) reduce(fn device.ReduceFn, x operand, from, to Shape) operand {
	for _, axis := range slices.Backward(stretches(to, from)) {
		size := axis.Outer * axis.Inner
		x = l.emit(device.Reduce{X: l.stored(x, size*axis.Count), Out: l.scratch(size), Axis: axis, Fn: fn})
	}
	return x
}

package graph

import (
	"gorgonia.org/tensor"

	"github.com/kiln/kiln/device"
)

// Add is a + b. Like every operation on two nodes element by element, it broadcasts as NumPy does.
func Add(a, b *Node) *Node {
	return binary(device.Add, a, b, func(_, dy *Node, _ int) *Node { return dy })
}

// Sub is a − b.
func Sub(a, b *Node) *Node {
	return binary(device.Sub, a, b, func(_, dy *Node, i int) *Node { return [2]*Node{dy, Neg(dy)}[i] })
}

// Mul is a · b, element by element.
func Mul(a, b *Node) *Node {
	return binary(device.Mul, a, b, func(_, dy *Node, i int) *Node { return Mul(dy, [2]*Node{b, a}[i]) })
}

// Div is a / b.
func Div(a, b *Node) *Node {
	return binary(device.Div, a, b, func(y, dy *Node, i int) *Node { return Div([2]*Node{dy, Neg(Mul(dy, y))}[i], b) })
}

// Maximum is the larger of a and b. In a tie the gradient goes to a.
func Maximum(a, b *Node) *Node {
	return binary(device.Max, a, b, func(_, dy *Node, i int) *Node {
		toB := Mul(dy, Greater(b, a))
		return [2]*Node{Sub(dy, toB), toB}[i]
	})
}

// Minimum is the smaller of a and b. In a tie the gradient goes to a.
func Minimum(a, b *Node) *Node { return Neg(Maximum(Neg(a), Neg(b))) }

// Equal is true where a = b. Arithmetic takes true as 1 and false as 0.
func Equal(a, b *Node) *Node { return fetchedAs(tensor.Bool, binary(device.Equal, a, b, flat)) }

// Greater is true where a > b.
func Greater(a, b *Node) *Node { return fetchedAs(tensor.Bool, binary(device.Greater, a, b, flat)) }

// Cast turns the booleans of a comparison, or the integers of [ArgMax], into float32.
func Cast(x *Node) *Node { return alias("cast", x, x, func(_, dy *Node) *Node { return dy }) }

// StopGradient is x, taken as a constant when differentiating.
func StopGradient(x *Node) *Node {
	return alias("stop-gradient", x, x, func(_, _ *Node) *Node { return nil })
}

// Neg is −x.
func Neg(x *Node) *Node { return Mul(x, Scalar(-1)) }

// Square is x².
func Square(x *Node) *Node { return Mul(x, x) }

// Abs is |x|. Its slope at 0 is 0.
func Abs(x *Node) *Node { return Add(ReLU(x), ReLU(Neg(x))) }

// Sqrt is √x.
func Sqrt(x *Node) *Node {
	return unary(device.Sqrt, x, func(y, dy *Node) *Node { return Div(dy, Add(y, y)) })
}

// Exp is eˣ.
func Exp(x *Node) *Node { return unary(device.Exp, x, Mul) }

// Log is the natural logarithm. Of a [Softmax] or a [Sigmoid], it is computed in a stable form, which
// stays finite where the probability would round to zero.
func Log(x *Node) *Node {
	if x.Err() == nil && len(x.inputs) == 1 {
		switch x.name {
		case softmaxName:
			return logThrough(x, LogSoftmax(x.inputs[0]))
		case device.Sigmoid.String():
			return logThrough(x, Neg(Softplus(Neg(x.inputs[0]))))
		}
	}
	return unary(device.Log, x, func(_, dy *Node) *Node { return Div(dy, x) })
}

// logThrough is the logarithm of x, whose value and gradient are those of a stable form that goes round x.
func logThrough(x, stable *Node) *Node {
	return apply(operation{
		name: "log", infer: likeInput(0), logOf: x,
		lower:    func(l *lowering, _ *Node) operand { return l.operand(stable) },
		gradient: onlyFirst(func(_, dy *Node) *Node { return dy }),
	}, stable, x)
}

// ReLU is max(x, 0). Its slope at 0 is 0.
func ReLU(x *Node) *Node { return activation(device.ReLU, device.ReLUGrad, x) }

// Sigmoid is 1 / (1 + e⁻ˣ).
func Sigmoid(x *Node) *Node { return activation(device.Sigmoid, device.SigmoidGrad, x) }

// Tanh is the hyperbolic tangent.
func Tanh(x *Node) *Node { return activation(device.Tanh, device.TanhGrad, x) }

// Softplus is log(1 + eˣ), computed without overflow.
func Softplus(x *Node) *Node {
	small := Exp(Neg(Abs(x)))
	rounded := Add(small, Scalar(1))
	lost := Div(Sub(small, Sub(rounded, Scalar(1))), rounded) // what rounding took from the logarithm
	stable := Add(ReLU(x), Add(Log(rounded), lost))
	return alias("softplus", x, stable, func(_, dy *Node) *Node { return Mul(dy, Sigmoid(x)) })
}

// flat is the gradient of an operation that is constant wherever it is smooth.
func flat(_, _ *Node, _ int) *Node { return nil }

func fetchedAs(t tensor.Dtype, n *Node) *Node {
	n.fetchAs = t
	return n
}

// alias is a function of x that has the value of another node, and a gradient of its own.
func alias(name string, x, value *Node, gradient func(y, dy *Node) *Node) *Node {
	return apply(operation{
		name: name, infer: likeInput(1),
		lower:    func(l *lowering, _ *Node) operand { return l.operand(value) },
		gradient: onlyFirst(gradient),
	}, x, value)
}

// onlyFirst is the gradient of an operation whose other inputs give only a shape or a setting.
func onlyFirst(gradient func(y, dy *Node) *Node) func(y, dy *Node, i int) *Node {
	return func(y, dy *Node, i int) *Node {
		if i > 0 {
			return nil
		}
		return gradient(y, dy)
	}
}

func activation(fn device.UnaryFn, slope device.BinaryFn, x *Node) *Node {
	return unary(fn, x, func(y, dy *Node) *Node { return binary(slope, dy, y, nil) })
}

func unary(fn device.UnaryFn, x *Node, gradient func(y, dy *Node) *Node) *Node {
	return apply(operation{
		name: fn.String(), infer: likeInput(0), gradient: onlyFirst(gradient),
		lower: func(l *lowering, n *Node) operand {
			return l.emit(device.Unary{X: l.value(x), Out: l.result(n), Len: l.size(n), Fn: fn})
		},
	}, x)
}

// binary applies fn with broadcasting. The gradient is given in the result's shape, and is summed
// back to each input's.
func binary(fn device.BinaryFn, a, b *Node, gradient func(y, dy *Node, i int) *Node) *Node {
	op := operation{
		name: fn.String(), infer: broadcastShape,
		lower: func(l *lowering, n *Node) operand { return lowerBinary(l, n, fn) },
	}
	if gradient != nil {
		op.gradient = func(y, dy *Node, i int) *Node {
			if g := gradient(y, dy, i); g != nil {
				return sumLike(g, y.inputs[i])
			}
			return nil
		}
	}
	return apply(op, a, b)
}

func lowerBinary(l *lowering, n *Node, fn device.BinaryFn) operand {
	shape, size := l.shape(n), l.size(n)
	left, right := n.inputs[0], n.inputs[1]
	a := l.broadcast(l.operand(left), l.shape(left), shape)
	if bias := l.shape(right); fn == device.Add && len(shape) > 1 && len(bias) == 1 && bias[0] == shape.last() {
		return l.emit(device.BiasAdd{X: l.stored(a, size), Bias: l.value(right), Out: l.result(n), Rows: size / bias[0], Cols: bias[0]})
	}
	b := l.broadcast(l.operand(right), l.shape(right), shape)
	switch {
	case fn == device.Add && b.uniform():
		return l.affine(a, size, 1, b.fill)
	case fn == device.Sub && b.uniform():
		return l.affine(a, size, 1, -b.fill)
	case fn == device.Mul && b.uniform():
		return l.affine(a, size, b.fill, 0)
	case fn == device.Mul && a.uniform():
		return l.affine(b, size, a.fill, 0)
	case fn == device.Div && a.uniform() && b.uniform():
		return operand{fill: a.fill / b.fill}
	}
	return l.emit(device.Binary{A: l.stored(a, size), B: l.stored(b, size), Out: l.result(n), Len: size, Fn: fn})
}

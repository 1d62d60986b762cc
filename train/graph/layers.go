package graph

import (
	"errors"
	"fmt"

	"github.com/kiln/kiln/device"
)

// MatMul is the product of two matrices.
func MatMul(a, b *Node) *Node { return matMul(a, b, false, false) }

// matMul multiplies a and b, each first transposed if asked.
func matMul(a, b *Node, transA, transB bool) *Node {
	dims := func(s Shape, transposed bool) (rows, cols int) {
		if transposed {
			return s[1], s[0]
		}
		return s[0], s[1]
	}
	return apply(operation{
		name: "matmul",
		infer: func(in []Shape) (Shape, error) {
			if len(in[0]) != 2 || len(in[1]) != 2 {
				return nil, errors.New("both must be matrices")
			}
			m, k := dims(in[0], transA)
			if rows, n := dims(in[1], transB); fits(k, rows) {
				return Shape{m, n}, nil
			}
			return nil, errors.New("the inner dimensions differ")
		},
		lower: func(l *lowering, n *Node) operand {
			m, k := dims(l.shape(a), transA)
			return l.emit(device.MatMul{
				A: l.value(a), B: l.value(b), Out: l.result(n), M: m, N: l.shape(n)[1], K: k, TransA: transA, TransB: transB,
			})
		},
		gradient: func(_, dy *Node, i int) *Node {
			switch {
			case i == 0 && !transA:
				return matMul(dy, b, false, !transB)
			case i == 0:
				return matMul(b, dy, transB, true)
			case !transB:
				return matMul(a, dy, !transA, false)
			}
			return matMul(dy, a, true, transA)
		},
	}, a, b)
}

// Padding says what a convolution does at an image's edges.
type Padding bool

const (
	// Same pads with zeros, to keep the image's size.
	Same Padding = true
	// Valid keeps only the positions where the filter lies within the image.
	Valid Padding = false
)

// Conv convolves images [batch, height, width, channels] with filters [height, width, channels, count],
// at a stride of 1.
func Conv(x, filters *Node, padding Padding) *Node {
	describe := func(x, f Shape) device.ConvShape {
		return device.ConvShape{In: asImages(x), KernelH: f[0], KernelW: f[1], Filters: f[3], Padded: bool(padding)}
	}
	shape := func(l *lowering) device.ConvShape { return describe(l.shape(x), l.shape(filters)) }
	return apply(operation{
		name: "conv",
		infer: func(in []Shape) (Shape, error) {
			switch {
			case !isImages(in[0]) || len(in[1]) != 4 || in[1].size() == Open:
				return nil, errors.New("it takes images [batch, height, width, channels] and filters [height, width, channels, count]")
			case in[0][3] != in[1][2]:
				return nil, errors.New("the numbers of channels differ")
			}
			return imagesShape(describe(in[0], in[1]).Result(), "filter")
		},
		lower: func(l *lowering, n *Node) operand {
			return l.emit(device.Conv{X: l.value(x), Filter: l.value(filters), Out: l.result(n), ConvShape: shape(l)})
		},
		gradient: func(y, dy *Node, i int) *Node {
			return backward(y, dy, i, func(l *lowering, n *Node) device.Op {
				if i == 0 {
					return device.ConvInputGrad{Grad: l.value(dy), Filter: l.value(filters), Out: l.result(n), ConvShape: shape(l)}
				}
				return device.ConvFilterGrad{X: l.value(x), Grad: l.value(dy), Out: l.result(n), ConvShape: shape(l)}
			})
		},
	}, x, filters)
}

// MaxPool keeps the largest value in each size × size window of the images, dropping an edge left over.
func MaxPool(x *Node, size int) *Node {
	shape := func(l *lowering) device.PoolShape { return device.PoolShape{In: asImages(l.shape(x)), Size: size} }
	return apply(operation{
		name: fmt.Sprintf("max-pool %d×%d", size, size),
		infer: func(in []Shape) (Shape, error) {
			if !isImages(in[0]) || size < 1 {
				return nil, errors.New("it takes images [batch, height, width, channels] and a size of at least 1")
			}
			return imagesShape(device.PoolShape{In: asImages(in[0]), Size: size}.Result(), "window")
		},
		lower: func(l *lowering, n *Node) operand {
			return l.emit(device.MaxPool{X: l.value(x), Out: l.result(n), PoolShape: shape(l)})
		},
		gradient: func(y, dy *Node, i int) *Node {
			return backward(y, dy, i, func(l *lowering, n *Node) device.Op {
				return device.MaxPoolGrad{X: l.value(x), Grad: l.value(dy), Out: l.result(n), PoolShape: shape(l)}
			})
		},
	}, x)
}

// Dropout zeroes a share of x's elements at random and scales the rest up to keep the mean. The seed
// and the step, a [Counter], decide which. Leave it out of the nodes that evaluate a model.
func Dropout(x *Node, rate float32, step *Node, seed uint64) *Node {
	return apply(operation{
		name: "dropout", takes: map[int]kind{1: counter},
		infer: func(in []Shape) (Shape, error) {
			if !(rate >= 0 && rate < 1) {
				return nil, fmt.Errorf("the rate %v is not at least 0 and below 1", rate)
			}
			return in[0], nil
		},
		lower: func(l *lowering, n *Node) operand {
			return l.emit(device.Dropout{X: l.value(x), Step: l.counter(step), Out: l.result(n), Len: l.size(n), Rate: rate, Seed: seed})
		},
		gradient: onlyFirst(func(_, dy *Node) *Node { return Dropout(dy, rate, step, seed) }),
	}, x, step)
}

// backward is the gradient for input i of y, where the device has one operation that computes it.
func backward(y, dy *Node, i int, op func(l *lowering, n *Node) device.Op) *Node {
	return apply(operation{
		name: y.name + " gradient", infer: likeInput(i),
		lower: func(l *lowering, n *Node) operand { return l.emit(op(l, n)) },
	}, append(y.inputs[:len(y.inputs):len(y.inputs)], dy)...)
}

func isImages(s Shape) bool { return len(s) == 4 && s[1:].size() != Open }

func asImages(s Shape) device.Images {
	return device.Images{Batch: s[0], Height: s[1], Width: s[2], Channels: s[3]}
}

func imagesShape(s device.Images, window string) (Shape, error) {
	if s.Height < 1 || s.Width < 1 {
		return nil, fmt.Errorf("the %s is larger than the image", window)
	}
	return Shape{s.Batch, s.Height, s.Width, s.Channels}, nil
}

package graph_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorgonia.org/tensor"

	"github.com/kiln/kiln/device/reference"
	. "github.com/kiln/kiln/train/graph" //nolint:revive // so that formulas read as formulas
)

func floats(values []float32, shape ...int) *tensor.Dense {
	return tensor.New(tensor.WithShape(shape...), tensor.WithBacking(values))
}

func valuesOf(t *tensor.Dense) []float32 {
	if one, ok := t.Data().(float32); ok {
		return []float32{one}
	}
	return t.Data().([]float32)
}

func run(t *testing.T, s *Session, feeds Feeds, fetches ...*Node) []*tensor.Dense {
	t.Helper()
	results, err := s.Run(feeds, fetches...)
	require.NoError(t, err)
	return results
}

// spaced draws distinct values in (−1, 1), none near zero or another, so that a small step crosses no kink.
func spaced(r *rand.Rand, n int) []float32 {
	values := make([]float32, n)
	for i, place := range r.Perm(n + n%2)[:n] {
		values[i] = (2*float32(place)+1)/float32(n+n%2) - 1
	}
	return values
}

type formula struct {
	shapes []Shape
	of     func(in ...*Node) *Node
}

func of1(f func(*Node) *Node, shape ...int) formula {
	return formula{[]Shape{shape}, func(in ...*Node) *Node { return f(in[0]) }}
}

func of2(f func(a, b *Node) *Node, a, b Shape) formula {
	return formula{[]Shape{a, b}, func(in ...*Node) *Node { return f(in[0], in[1]) }}
}

func formulas() map[string]formula {
	positive := func(x *Node) *Node { return Add(x, Scalar(2)) }
	labelled := func(o Objective, labels ...float32) func(*Node) *Node {
		return func(x *Node) *Node { return o.Loss(x, Vector(labels...)) }
	}
	// gradientOf makes a function of a first gradient, whose own gradient takes the transposed products.
	gradientOf := func(i int) func(a, b *Node) *Node {
		return func(a, b *Node) *Node { return Gradients(Sum(Square(MatMul(a, b))), a, b)[i] }
	}
	return map[string]formula{
		"add":          of2(Add, Shape{3, 4}, Shape{3, 4}),
		"bias":         of2(Add, Shape{2, 3, 5}, Shape{5}),
		"sub":          of2(Sub, Shape{3, 1, 2}, Shape{4, 1}),
		"mul":          of2(Mul, Shape{2, 1, 3, 1}, Shape{1, 4, 3, 2}),
		"div":          of2(func(a, b *Node) *Node { return Div(a, positive(b)) }, Shape{3, 1}, Shape{3, 4}),
		"maximum":      of2(Maximum, Shape{3, 5}, Shape{5}),
		"minimum":      of2(Minimum, Shape{5}, Shape{3, 5}),
		"scalars":      of1(func(x *Node) *Node { return Div(Sub(Scalar(1), Mul(Scalar(3), Sub(x, Scalar(2)))), Scalar(4)) }, 5),
		"used twice":   of1(func(x *Node) *Node { return Add(Mul(x, Exp(x)), Cast(x)) }, 5),
		"abs":          of1(Abs, 7),
		"square":       of1(Square, 7),
		"sqrt":         of1(func(x *Node) *Node { return Sqrt(positive(x)) }, 7),
		"log":          of1(func(x *Node) *Node { return Log(positive(x)) }, 7),
		"relu":         of1(ReLU, 7),
		"sigmoid":      of1(Sigmoid, 7),
		"log-sigmoid":  of1(func(x *Node) *Node { return Log(Sigmoid(x)) }, 7),
		"tanh":         of1(Tanh, 7),
		"softplus":     of1(Softplus, 7),
		"sum":          of1(func(x *Node) *Node { return Sum(x, 0, -1) }, 2, 3, 4),
		"mean":         of1(func(x *Node) *Node { return Mean(x, 1) }, 2, 3, 4),
		"max":          of1(func(x *Node) *Node { return Max(x, 0, 2) }, 2, 3, 4),
		"reshape":      of1(func(x *Node) *Node { return Softmax(Reshape(x, Open, 4)) }, 2, 6),
		"log-softmax":  of1(LogSoftmax, 2, 3, 4),
		"matmul":       of2(MatMul, Shape{3, 5}, Shape{5, 2}),
		"matmul's a":   of2(gradientOf(0), Shape{3, 5}, Shape{5, 2}),
		"matmul's b":   of2(gradientOf(1), Shape{3, 5}, Shape{5, 2}),
		"same conv":    of2(func(x, f *Node) *Node { return Conv(x, f, Same) }, Shape{2, 3, 4, 2}, Shape{2, 3, 2, 3}),
		"valid conv":   of2(func(x, f *Node) *Node { return Conv(x, f, Valid) }, Shape{1, 4, 5, 2}, Shape{3, 2, 2, 2}),
		"max-pool":     of1(func(x *Node) *Node { return MaxPool(x, 2) }, 1, 5, 4, 2),
		"softmax loss": of2(SoftmaxCrossEntropy, Shape{3, 4}, Shape{3, 4}),
		"sigmoid loss": of2(SigmoidCrossEntropy, Shape{3, 4}, Shape{3, 4}),
		"squared":      of2(SquaredError, Shape{3, 4}, Shape{3, 4}),
		"labels":       of1(labelled(Objective{Smoothing: 0.1, ClassWeights: []float32{1, 2, 3}}, 2, 0, -1, 1), 4, 3),
		"one logit":    of1(labelled(Objective{Sigmoid: true, ClassWeights: []float32{1, 2}}, 1, 0, 1), 3, 1),
		"many models":  of1(labelled(Objective{Sigmoid: true, Smoothing: 0.2}, 1, 2), 2, 2, 3),
	}
}

func TestGradientsMatchFiniteDifferences(t *testing.T) {
	const h = 1.0 / 256
	for name, f := range formulas() {
		t.Run(name, func(t *testing.T) {
			r, s, feeds := rand.New(rand.NewPCG(1, 2)), NewSession(reference.New()), Feeds{}
			var inputs []*Node
			for _, shape := range f.shapes {
				// An open first dimension checks that the rules hold for shapes known only when fed.
				in := Placeholder("in", append(Shape{Open}, shape[1:]...)...)
				if len(shape) == 4 && len(inputs) == 1 {
					in = Placeholder("filters", shape...)
				}
				inputs, feeds[in] = append(inputs, in), floats(spaced(r, tensor.Shape(shape).TotalSize()), shape...)
			}
			y := f.of(inputs...)
			shape := run(t, s, feeds, y)[0].Shape()
			loss := Sum(Mul(y, Constant(floats(spaced(r, shape.TotalSize()), shape...))))

			for i, gradient := range run(t, s, feeds, Gradients(loss, inputs...)...) {
				x := valuesOf(feeds[inputs[i]].(*tensor.Dense))
				at := func(j int, value float32) float64 {
					defer func(old float32) { x[j] = old }(x[j])
					x[j] = value
					return float64(valuesOf(run(t, s, feeds, loss)[0])[0])
				}
				require.Equal(t, []int(f.shapes[i]), []int(gradient.Shape()))
				var largest float64
				for j, got := range valuesOf(gradient) {
					want := (at(j, x[j]+h) - at(j, x[j]-h)) / (2 * h)
					assert.InDelta(t, want, got, 5e-4*(1+math.Abs(want)), "input %d, element %d", i, j)
					largest = max(largest, math.Abs(want))
				}
				assert.Greater(t, largest, 0.01, "a gradient of zeros would prove nothing")
			}
		})
	}
}

func TestDropoutsGradientHasItsMask(t *testing.T) {
	x := Constant(tensor.Ones(tensor.Float32, 1000))
	y := Dropout(x, 0.75, Counter(), 1)
	s := NewSession(reference.New())
	first := run(t, s, nil, y, Gradients(Sum(y), x)[0], Mean(y), Max(y))
	assert.Equal(t, valuesOf(first[0]), valuesOf(first[1]))
	assert.InDelta(t, 1, valuesOf(first[2])[0], 0.15)
	assert.Equal(t, float32(4), valuesOf(first[3])[0])
	assert.NotEqual(t, valuesOf(first[0]), valuesOf(run(t, s, nil, y)[0]), "each step has its own mask")
}

func TestConventionsAtKinks(t *testing.T) {
	x, other := Vector(0, 2, 2, -1), Vector(5)
	gradient := func(y *Node) *Node { return Gradients(Sum(y), x)[0] }
	got := run(t, NewSession(reference.New()), nil,
		gradient(ReLU(x)), gradient(Abs(x)), gradient(Max(x)), gradient(Mul(x, StopGradient(x))), gradient(other))
	for i, want := range [][]float32{{0, 1, 1, 0}, {0, 1, 1, -1}, {0, 0.5, 0.5, 0}, {0, 2, 2, -1}, {0, 0, 0, 0}} {
		assert.InDeltaSlice(t, want, valuesOf(got[i]), 0)
	}
}

func TestANaiveLogSoftmaxStaysFinite(t *testing.T) {
	x := Constant(floats([]float32{0, 500}, 1, 2))
	loss := Neg(Sum(Mul(Vector(1, 0), Log(Softmax(x)))))
	got := run(t, NewSession(reference.New()), nil, loss, Gradients(loss, x)[0])
	assert.Equal(t, []float32{500}, valuesOf(got[0]))
	assert.Equal(t, []float32{-1, 1}, valuesOf(got[1]))

	logits := Vector(0, 0)
	y := Softmax(logits)
	got = run(t, NewSession(reference.New()), nil, Gradients(Sum(Mul(Vector(1, 3), Log(y))), y, logits)...)
	assert.Equal(t, []float32{2, 6}, valuesOf(got[0]), "the probabilities still have their gradient")
	assert.InDeltaSlice(t, []float32{-1, 1}, valuesOf(got[1]), 1e-6)
}

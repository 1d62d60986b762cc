//go:build cuda

package cuda_test

import (
	"math"
	"math/rand/v2"

	"gorgonia.org/tensor"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/parity"
	"github.com/kiln/kiln/train/graph"
)

// net describes a plan to build through package graph, as training does.
type net struct {
	input          []int // a row's shape
	floats         bool  // whether the data set is floats, not bytes
	warp           bool
	hidden         []layer
	outputs, batch int
	models         int // side by side; 0 for just one
	objective      graph.Objective
	rule           device.Rule
	curve          device.Curve
	evaluates      bool // in place of training
	predicts       bool // from a placeholder, in place of training
	steps          int  // to check; 0 for three
}

// layer adds to a graph that is being built.
type layer func(b *netBuilder, x *graph.Node) *graph.Node

type netBuilder struct {
	*rand.Rand
	step *graph.Node
}

func (b *netBuilder) floats(n int, spread float64) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(spread * (2*b.Float64() - 1))
	}
	return values
}

// weights have a fan-in of all their dimensions but the last.
func (b *netBuilder) weights(shape ...int) *graph.Node {
	n := tensor.Shape(shape).TotalSize()
	spread := math.Sqrt(float64(shape[len(shape)-1]) / float64(n))
	return graph.Variable("weights", tensor.New(tensor.WithShape(shape...), tensor.WithBacking(b.floats(n, spread))))
}

func dense(outputs int) layer {
	return func(b *netBuilder, x *graph.Node) *graph.Node {
		x = graph.Reshape(x, x.Shape()[0], graph.Open)
		return graph.Add(graph.MatMul(x, b.weights(x.Shape()[1], outputs)), b.weights(outputs))
	}
}

func conv(filters, height, width int, padding graph.Padding) layer {
	return func(b *netBuilder, x *graph.Node) *graph.Node {
		return graph.Add(graph.Conv(x, b.weights(height, width, x.Shape()[3], filters), padding), b.weights(filters))
	}
}

func pool(size int) layer {
	return func(_ *netBuilder, x *graph.Node) *graph.Node { return graph.MaxPool(x, size) }
}

func relu(_ *netBuilder, x *graph.Node) *graph.Node    { return graph.ReLU(x) }
func sigmoid(_ *netBuilder, x *graph.Node) *graph.Node { return graph.Sigmoid(x) }
func tanh(_ *netBuilder, x *graph.Node) *graph.Node    { return graph.Tanh(x) }

func dropout(b *netBuilder, x *graph.Node) *graph.Node {
	return graph.Dropout(x, 0.3, b.step, b.Uint64())
}

func (n net) named(name string) parity.Case {
	steps := n.steps
	if steps == 0 {
		steps = 3
	}
	return parity.Case{Group: "net", Name: name, Steps: steps, Build: n.build}
}

func (n net) build(dev device.Device, seed uint64) (*device.Plan, error) {
	program, err := n.compile(dev, seed)
	if err != nil {
		return nil, err
	}
	return program.Plan(), nil
}

func (n net) compile(dev device.Device, seed uint64) (*graph.Program, error) {
	b := &netBuilder{rand.New(rand.NewPCG(seed, 7)), graph.Counter()}
	session, models := graph.NewSession(dev), max(n.models, 1)
	x, labels := n.batches(b)
	fed := map[*graph.Node]graph.Shape{}
	if n.predicts {
		x = graph.Placeholder("x", x.Shape()...)
		fed[x] = x.Shape()
	}
	logits := x
	for _, l := range append(n.hidden[:len(n.hidden):len(n.hidden)], dense(models*n.outputs)) {
		logits = l(b, logits)
	}
	if n.predicts {
		program, err := session.Compile(fed, graph.Softmax(logits))
		if err != nil {
			return nil, err
		}
		return program, program.Feed(x, b.floats(tensor.Shape(x.Shape()).TotalSize(), 1))
	}

	if models > 1 {
		logits = graph.Reshape(logits, n.batch, models, n.outputs)
	}
	losses, tally := n.objective.Loss(logits, labels), graph.Tally{Totals: graph.Totals(models), Step: b.step}
	if n.evaluates {
		tally.Limit = 2*n.batch + 1
		return session.Compile(nil, tally.Add(losses, graph.Correct(logits, labels)))
	}
	mean := graph.Mul(graph.Sum(losses), graph.Scalar(1/float32(n.batch)))
	return session.Compile(nil, tally.Add(losses, nil), n.optimizer(b, models).Minimize(mean))
}

// batches come from a data set that is not a whole number of them, so that the second crosses an epoch's end.
func (n net) batches(b *netBuilder) (x, labels *graph.Node) {
	rows := n.batch + n.batch/2 + 1
	shape := append([]int{rows}, n.input...)
	values, classes := b.floats(tensor.Shape(shape).TotalSize(), 1), make([]int32, rows)
	for i := range classes {
		classes[i] = b.Int32N(int32(max(n.outputs, 2)))
	}
	batches := graph.Batches{Step: b.step, Size: n.batch, Shuffle: !n.evaluates, Seed: b.Uint64()}
	if x = batches.Scaled(graph.Data(values, shape...), 0.9, 0.1); !n.floats {
		pixels := make([]byte, len(values))
		for i := range pixels {
			pixels[i] = byte(b.Uint32())
		}
		x = batches.Scaled(graph.Data(pixels, shape...), 1.0/128, -0.9)
	}
	if n.warp {
		x = graph.Warp{Shift: 1.5, Rotate: 0.2, Zoom: 0.1, Fill: -0.9}.Apply(x, b.step, b.Uint64())
	}
	return x, batches.Of(graph.Labels(classes))
}

// optimizer has a large epsilon, since Adam's first steps otherwise magnify the rounding of small gradients.
func (n net) optimizer(b *netBuilder, models int) graph.Optimizer {
	o := graph.NewOptimizer(n.rule, 0.05)
	o.Step, o.Decay, o.Epsilon = b.step, graph.Scalar(0.01), 0.1
	o.Schedule = device.Schedule{Curve: n.curve, Steps: 8, Warmup: 0.3}
	if models > 1 {
		rates, decays := make([]float32, models), make([]float32, models)
		for i := range models {
			rates[i], decays[i] = 0.1/float32(1+i%7), 0.01*float32(i%3)
		}
		o.Rate, o.Decay = graph.Vector(rates...), graph.Vector(decays...)
	}
	return o
}

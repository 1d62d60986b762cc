package cpu_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"

	"gorgonia.org/tensor"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/train/graph"
)

// net describes a plan for the tests and the benchmarks.
type net struct {
	input   []int  // one row's shape
	layers  string // such as "conv:8x3 valid:8x3 pool:2 relu dense:16 tanh dropout:50"
	classes int
	batch   int
	models  int // side by side; 0 is 1
	rule    device.Rule
	rate    float32 // 0 is 0.01
	decay   float32
	loss    graph.Objective
	warp    *graph.Warp
	task    task

	// The data is these pixels and labels, or else random floats of which a share is zero.
	pixels []byte
	labels []int32
	rows   int // 0 is a few batches
	zeros  float64
	blank  bool // the last half of each row is zero, and so is each bias
}

type task int

const (
	training task = iota
	evaluating
	predicting
)

func (n net) String() string {
	return fmt.Sprintf("%v %s to %d, batch %d, %v, task %d", n.input, n.layers, n.classes, n.batch, n.rule, n.task)
}

func size(shape []int) int {
	n := 1
	for _, side := range shape {
		n *= side
	}
	return n
}

// builder adds to a graph.
type builder struct {
	net
	random    *rand.Rand
	step      *graph.Node
	variables int
}

func (b *builder) normal(n int, spread float64) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(b.random.NormFloat64() * spread)
	}
	return values
}

func (b *builder) features(rows int) []float32 {
	values := b.normal(rows*size(b.input), 1)
	for i := range values {
		if b.zeros > 0 && b.random.Float64() < b.zeros || b.blank && 2*i/size(b.input)%2 == 1 {
			values[i] = 0
		}
	}
	return values
}

func (b *builder) variable(spread float64, shape ...int) *graph.Node {
	b.variables++
	values := tensor.New(tensor.WithShape(shape...), tensor.WithBacking(b.normal(size(shape), spread)))
	return graph.Variable(fmt.Sprint("v", b.variables), values)
}

func (b *builder) bias(n int) *graph.Node {
	if b.blank {
		return b.variable(0, n)
	}
	return b.variable(0.05, n)
}

func (b *builder) dense(x *graph.Node, width int) *graph.Node {
	inputs := size(x.Shape()[1:])
	weights := b.variable(1/math.Sqrt(float64(inputs)), inputs, width)
	return graph.Add(graph.MatMul(graph.Reshape(x, b.batch, inputs), weights), b.bias(width))
}

func (b *builder) layer(x *graph.Node, spec string) *graph.Node {
	var count, side int
	kind, sizes, _ := strings.Cut(spec, ":")
	_, _ = fmt.Sscanf(sizes, "%dx%d", &count, &side) // as many as there are
	switch kind {
	case "dense":
		return b.dense(x, count)
	case "conv", "valid":
		channels := x.Shape()[3]
		filters := b.variable(1/math.Sqrt(float64(side*side*channels)), side, side, channels, count)
		return graph.Add(graph.Conv(x, filters, kind == "conv"), b.bias(count))
	case "pool":
		return graph.MaxPool(x, count)
	case "dropout":
		return graph.Dropout(x, float32(count)/100, b.step, b.random.Uint64())
	}
	return map[string]func(*graph.Node) *graph.Node{"relu": graph.ReLU, "sigmoid": graph.Sigmoid, "tanh": graph.Tanh}[kind](x)
}

// batches returns a step's inputs and labels.
func (b *builder) batches() (x, labels *graph.Node) {
	order := graph.Batches{Step: b.step, Size: b.batch, Shuffle: b.task == training, Seed: b.random.Uint64()}
	if b.pixels != nil {
		data := graph.Data(b.pixels, append([]int{len(b.labels)}, b.input...)...)
		return order.Scaled(data, 1.0/255, 0), order.Of(graph.Labels(b.labels))
	}
	classes := make([]int32, cmp.Or(b.rows, 2*b.batch+3))
	for i := range classes {
		classes[i] = b.random.Int32N(int32(max(b.classes, 2)))
	}
	data := graph.Data(b.features(len(classes)), append([]int{len(classes)}, b.input...)...)
	return order.Of(data), order.Of(graph.Labels(classes))
}

// compile loads the net on a device.
func (n net) compile(dev device.Device, seed uint64) (*graph.Program, error) {
	b := &builder{net: n, random: rand.New(rand.NewPCG(seed, 1)), step: graph.Counter()}
	x, labels := b.batches()
	if n.task == predicting {
		shape := tensor.WithShape(append([]int{n.batch}, n.input...)...)
		x = graph.Variable("x", tensor.New(shape, tensor.WithBacking(b.features(n.batch))))
	}
	if n.warp != nil {
		x = n.warp.Apply(x, b.step, seed)
	}
	for spec := range strings.FieldsSeq(n.layers) {
		x = b.layer(x, spec)
	}
	models := max(n.models, 1)
	logits := b.dense(x, models*n.classes)
	optimizer := graph.NewOptimizer(n.rule, cmp.Or(n.rate, 0.01))
	optimizer.Step, optimizer.Decay = b.step, graph.Scalar(n.decay)
	if models > 1 {
		rates, decays := make([]float32, models), make([]float32, models)
		for i := range rates {
			rates[i], decays[i] = float32(i+1)/float32(models), n.decay*float32(i)
		}
		logits = graph.Reshape(logits, n.batch, models, n.classes)
		optimizer.Rate, optimizer.Decay = graph.Vector(rates...), graph.Vector(decays...)
	}

	losses, tally := n.loss.Loss(logits, labels), graph.Tally{Totals: graph.Totals(models), Step: b.step}
	fetches := map[task][]*graph.Node{
		training:   {optimizer.Minimize(graph.Sum(graph.Mean(losses, 0))), tally.Add(losses, nil)},
		evaluating: {tally.Add(losses, graph.Correct(logits, labels))},
		predicting: {graph.Softmax(logits)},
	}
	return graph.NewSession(dev).Compile(nil, fetches[n.task]...)
}

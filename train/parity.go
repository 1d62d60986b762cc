package train

import (
	"fmt"
	"math/rand/v2"
	"strconv"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/parity"
	"github.com/kiln/kiln/train/data"
	"github.com/kiln/kiln/train/graph"
	"github.com/kiln/kiln/train/model"
)

// NetCase describes a parity case on a whole model, with made-up data.
type NetCase struct {
	Recipe  Recipe // its Steps are the case's
	Shape   []int  // of a row: images are bytes, and other rows floats
	Classes int
	Density float64 // the share of the inputs that are not zero; 0 for all
	Models  int     // linear models side by side, at different rates; 0 for one
	Heavy   bool
}

// ParityCases lists whole models, to follow the single operations of [parity.Cases]: every preset as it
// is and at cut widths, and nets of odd sizes under every optimizer, loss and kind of layer.
func ParityCases() (cases []parity.Case) {
	add := func(group string, c NetCase) { cases = append(cases, c.Cases(group)...) }
	digits := func(r Recipe) NetCase { return NetCase{Recipe: r, Shape: []int{28, 28, 1}, Classes: 10, Density: 0.2} }
	for _, name := range Presets() {
		whole := digits(Recipe{Preset: name, Steps: 3})
		preset, _ := whole.Recipe.Resolve(whole.splits(0))
		whole.Heavy = !preset.linear()
		if whole.Heavy {
			add("preset "+name, digits(Recipe{Preset: name, Layers: narrowed(preset.Layers), Steps: 2, Batch: 5}))
			if preset.Layers[0].Kind == model.ConvKind {
				whole.Recipe.Steps, whole.Recipe.Batch = 2, 4 // the reference is slow
			}
		}
		add("preset "+name, whole)
	}

	odd := func(r Recipe, hidden string, shape ...int) NetCase {
		r.Layers, r.Steps = layers(hidden), 3
		return NetCase{Recipe: r.or(Recipe{Batch: 37}), Shape: shape, Classes: 7}
	}
	for _, o := range []Optimizer{SGD, Momentum, Adam, AdamW} {
		r := Recipe{Optimizer: o, WeightDecay: new(0.05), Schedule: OneCycle, Warmup: new(0.5)}
		add("linear net", odd(r, "", 13, 17, 1))
		add("dense net", odd(r, "dense:19,relu,dropout:0.3,dense:11,tanh", 23))
		r.Batch = 3
		add("conv net", odd(r, "conv:5x3,relu,pool:2,conv:6x2:valid,relu,dense:9,relu", 13, 17, 1))
		wide := odd(r, "", 29)
		wide.Models, wide.Recipe.Batch = 5, 37
		add("sweep", wide)
	}
	wide := digits(Recipe{Preset: "softmax", Steps: 2})
	wide.Models, wide.Heavy = 64, true
	add("sweep", wide)

	tuned := Recipe{Optimizer: Momentum, Loss: Sigmoid, Smoothing: new(0.1), Balanced: true, InOrder: true, Schedule: Cosine}
	for _, hidden := range []string{"", "dense:33,sigmoid"} {
		for _, classes := range []int{2, 47} {
			c := odd(tuned, hidden, 5)
			c.Classes = classes
			add("sigmoid loss", c)
		}
	}
	add("linear net", odd(Recipe{Batch: 1, Smoothing: new(0.2), Balanced: true}, "", 1))
	add("linear net", odd(Recipe{Batch: 301, Centre: new(true)}, "", 9, 5, 3))
	add("dense net", odd(Recipe{Batch: 1}, "dense:1,tanh,dense:65,dense:17,relu", 9, 5, 3))
	add("dense net", odd(Recipe{}, "dropout:0.2,dense:8,relu,tanh", 31))
	augmented := Recipe{Batch: 3, Centre: new(true), Shift: new(2.0), Rotate: new(15.0), Zoom: new(0.1)}
	add("linear net", odd(augmented, "", 9, 11, 1))
	add("conv net", odd(augmented, "conv:17x3,tanh,conv:4x4,pool:3,sigmoid,dropout:0.25", 9, 11, 3))
	add("conv net", odd(Recipe{Batch: 1}, "conv:16x1,relu,dropout:0.5,conv:33x3:valid,pool:2", 7, 6, 2))
	return cases
}

// narrowed cuts a net's widths.
func narrowed(wide model.Layers) (narrow model.Layers) {
	for _, l := range wide {
		if l.Kind == model.ConvKind || l.Kind == model.DenseKind {
			l.Size = min(l.Size/8+1, 19)
		}
		narrow = append(narrow, l)
	}
	return narrow
}

// Cases gives the model's three plans as cases: training, evaluation and prediction.
func (c NetCase) Cases(group string) []parity.Case {
	r := c.Recipe
	name := fmt.Sprintf("[%v] on %v, %d classes", r.Layers, model.Dims(c.Shape), c.Classes)
	if r.Optimizer != "" {
		name += ", " + string(r.Optimizer)
	}
	plan := func(use string, steps int, compile func(*trainer) (*graph.Program, error)) parity.Case {
		return parity.Case{
			Group: group, Name: use + " " + name, Heavy: c.Heavy, Steps: steps,
			Build: func(dev device.Device, seed uint64) (*device.Plan, error) { return c.build(dev, seed, compile) },
		}
	}
	return []parity.Case{
		plan("training", r.Steps, func(t *trainer) (*graph.Program, error) { return t.program, t.unsettle() }),
		plan("evaluating", 2, func(t *trainer) (*graph.Program, error) {
			return t.watcher.scorer.program, nil
		}),
		plan("predicting", 1, func(t *trainer) (*graph.Program, error) {
			shape, row := append([]int{1}, c.Shape...), make([]float32, t.blueprint.Encoding.Width())
			t.splits.Train.Row(row, 0)
			x := graph.Placeholder("row", shape...)
			p, err := t.session.Compile(map[*graph.Node]graph.Shape{x: shape}, t.net.probabilities(t.net.logits(x, nil)))
			if err != nil {
				return nil, err
			}
			return p, p.Feed(x, row)
		}),
	}
}

// build sets up a trainer as Fit does, on the reference device, and returns one of its plans.
func (c NetCase) build(dev device.Device, seed uint64, compile func(*trainer) (*graph.Program, error)) (*device.Plan, error) {
	splits := c.splits(seed)
	r, err := c.Recipe.or(Recipe{Seed: &seed}).Resolve(splits)
	if err != nil {
		return nil, err
	}
	r.Preset = "mlp" // which starts from random weights: zeros would hide a fault
	recipes := []Recipe{r}
	for i := 1; i < c.Models; i++ {
		r.Rate, r.WeightDecay = r.Rate*0.97, new(*r.WeightDecay*1.1)
		recipes = append(recipes, r)
	}
	j, err := newJob(Options{Device: dev}, "", 0, splits.Train, splits.Validation)
	if err != nil {
		return nil, err
	}
	t, err := j.newTrainer(splits, recipes, Options{})
	if err != nil {
		return nil, err
	}
	for i, v := range t.net.variables {
		if l := t.net.layouts[i]; len(l.Shape) == 1 {
			if err := t.scatter(v, seed+uint64(i), -0.1, 0.1); err != nil {
				return nil, err
			}
		}
	}
	program, err := compile(t)
	if err != nil {
		return nil, err
	}
	return program.Plan(), nil
}

// unsettle starts Adam's second moments above zero. From zero, it takes a full step along a gradient
// that is nothing but rounding, and no two devices would agree on that.
func (t *trainer) unsettle() error {
	for i, v := range t.moments()[".second"] {
		if err := t.scatter(v, uint64(i), 1e-6, 2e-6); err != nil {
			return err
		}
	}
	return nil
}

// scatter fills a variable with seeded numbers.
func (t *trainer) scatter(variable *graph.Node, seed uint64, low, high float32) error {
	r, values := rand.New(rand.NewPCG(seed, 1)), make([]float32, model.Dims(variable.Shape()).Len())
	for i := range values {
		values[i] = low + (high-low)*r.Float32()
	}
	return t.session.Write(variable, device.Bytes(values))
}

// splits makes up rows whose zeros come in runs, as those of real images do.
func (c NetCase) splits(seed uint64) data.Splits {
	const trainRows, validationRows = 101, 7
	r := rand.New(rand.NewPCG(seed, 2))
	d := &data.Dataset{Encoding: data.Encoding{Shape: c.Shape, Pixels: len(c.Shape) == 3}}
	for class := range c.Classes {
		d.Classes = append(d.Classes, strconv.Itoa(class))
	}
	inked := true
	for range trainRows + validationRows {
		d.Labels = append(d.Labels, r.Int32N(int32(c.Classes)))
		for range d.Encoding.Width() {
			if c.Density > 0 && r.IntN(6) == 0 {
				inked = r.Float64() < c.Density
			}
			var value float64
			if inked {
				value = r.Float64()
			}
			if d.Encoding.Pixels {
				d.Pixels = append(d.Pixels, byte(value*256))
			} else {
				d.Features = append(d.Features, float32(value*(4*r.Float64()-2)))
			}
		}
	}
	return data.Splits{Name: "made up", Train: d.Slice(0, trainRows), Validation: d.Slice(trainRows, d.Len())}
}

// ParityRun is a whole run on real data as a case, compared only at its end. That suits a stable run,
// such as the softmax preset's on MNIST.
func ParityRun(splits data.Splits, recipe Recipe) (parity.Case, error) {
	recipe, err := recipe.Resolve(splits)
	return parity.Case{
		Group: "whole run", Name: fmt.Sprintf("%s, %d steps on %s", recipe.Preset, recipe.Steps, splits.Name),
		Steps: recipe.Steps, Whole: true,
		Build: func(dev device.Device, _ uint64) (*device.Plan, error) {
			j, err := newJob(Options{Device: dev}, "", 0, splits.Train)
			if err != nil {
				return nil, err
			}
			t, err := j.newTrainer(data.Splits{Train: splits.Train}, []Recipe{recipe}, Options{})
			if err != nil {
				return nil, err
			}
			return t.program.Plan(), nil
		},
	}, err
}

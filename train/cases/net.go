package cases

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"

	"gorgonia.org/tensor"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/parity"
	"github.com/kiln/kiln/train"
	"github.com/kiln/kiln/train/data"
	"github.com/kiln/kiln/train/model"
)

// Net describes a whole model, with made-up data.
type Net struct {
	Recipe  train.Recipe // its Steps are the case's
	Shape   []int        // of a row: images are bytes, and other rows floats
	Classes int
	Density float64 // the share of the inputs that are not zero; 0 for all
	Heavy   bool

	Rates, Decays int // how many of each a linear model sweeps, side by side; 0 for one
}

// Cases gives the model's three plans as cases: training, evaluation and prediction.
func (c Net) Cases(group string) []parity.Case {
	name := fmt.Sprintf("[%v] on %v, %d classes", c.Recipe.Layers, model.Dims(c.Shape), c.Classes)
	if c.Recipe.Optimizer != "" {
		name += ", " + string(c.Recipe.Optimizer)
	}
	plan := func(use string, steps, wanted int, work func(context.Context, data.Splits, train.Recipe, train.Options) error) parity.Case {
		build := func(dev device.Device, seed uint64) (*device.Plan, error) {
			splits, r := c.splits(seed), c.Recipe
			r.Seed = &seed
			r, err := r.Resolve(splits)
			if err != nil {
				return nil, err
			}
			r.Preset = "mlp" // which starts from random weights: zeros would hide a fault
			plan, err := catch(dev, wanted, func(ctx context.Context, options train.Options) error { return work(ctx, splits, r, options) })
			if err != nil {
				return nil, err
			}
			return plan, unsettle(dev, plan, seed)
		}
		return parity.Case{Group: group, Name: use + " " + name, Heavy: c.Heavy, Steps: steps, Build: build}
	}
	return []parity.Case{plan("training", c.Recipe.Steps, first, c.sweep), plan("evaluating", 2, second, c.sweep), plan("predicting", 1, first, predict)}
}

func (c Net) sweep(ctx context.Context, splits data.Splits, r train.Recipe, options train.Options) error {
	axis := func(setting string, count int, value, ratio float64) train.Axis {
		values := []float64{value}
		for i := 1; i < count; i++ {
			values = append(values, values[i-1]*ratio)
		}
		return train.Axis{Setting: setting, Values: values}
	}
	axes := []train.Axis{axis("lr", c.Rates, r.Rate, 0.97), axis("weight-decay", c.Decays, *r.WeightDecay, 1.1)}
	_, err := train.Sweep(ctx, splits, r, axes, options)
	return err
}

// predict asks a model of random weights about one row.
func predict(_ context.Context, splits data.Splits, r train.Recipe, options train.Options) error {
	rows, random := splits.Train, rand.New(rand.NewPCG(*r.Seed, 3))
	m := &model.Model{Encoding: rows.Encoding, Classes: rows.Classes, Layers: r.Layers, Sigmoid: r.Loss == train.Sigmoid, Weights: map[string]*tensor.Dense{}}
	stages, err := m.Stages()
	if err != nil {
		return err
	}
	for _, p := range stages.Parameters() {
		limit := float32(math.Sqrt(float64(6*p.Shape[0]) / float64(p.Shape.Len())))
		m.Weights[p.Name] = tensor.New(tensor.WithShape(p.Shape...), tensor.WithBacking(uniform(random, p.Shape.Len(), -limit, limit)))
	}
	p, err := train.NewPredictor(m, options)
	if err != nil {
		return err
	}
	row := make([]float32, rows.Encoding.Width())
	rows.Row(row, 0)
	return errors.Join(p.PredictEncoded(make([]float32, len(m.Classes)), row), p.Close())
}

// unsettle moves a plan's biases from zero, and Adam's second moments too. From zero, Adam takes a full
// step along a gradient that is nothing but rounding, and no two devices would agree on that.
func unsettle(dev device.Device, plan *device.Plan, seed uint64) (err error) {
	random := rand.New(rand.NewPCG(seed, 1))
	fill := func(v device.Value, low, high float32) {
		if v != device.None && plan.At(v).Buffer != nil {
			err = errors.Join(err, dev.Write(plan.At(v).Buffer, device.Bytes(uniform(random, plan.At(v).Len, low, high))))
		}
	}
	for _, op := range plan.Ops {
		switch op := op.(type) {
		case device.BiasAdd:
			fill(op.Bias, -0.1, 0.1)
		case device.Update:
			fill(op.Second, 1e-6, 2e-6)
		}
	}
	return err
}

func uniform(r *rand.Rand, n int, low, high float32) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = low + (high-low)*r.Float32()
	}
	return values
}

// splits makes up rows whose zeros come in runs, as those of real images do.
func (c Net) splits(seed uint64) data.Splits {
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

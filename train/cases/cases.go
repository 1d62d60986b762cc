// Package cases makes parity cases of whole models, for "train parity" and the back ends' tests. Their
// plans are the very ones that package train loads, caught on their way to the device.
package cases

import (
	"cmp"
	"context"
	"fmt"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/parity"
	"github.com/kiln/kiln/train"
	"github.com/kiln/kiln/train/data"
	"github.com/kiln/kiln/train/model"
)

// All lists whole models, to follow the single operations of [parity.Cases]: every preset as it
// is and at cut widths, nets of odd sizes under every optimizer, loss and kind of layer, and a few large ones.
func All() (cases []parity.Case) {
	add := func(group string, c Net) { cases = append(cases, c.Cases(group)...) }
	digits := func(r train.Recipe) Net { return Net{Recipe: r, Shape: []int{28, 28, 1}, Classes: 10, Density: 0.2} }
	for _, name := range train.Presets() {
		whole := digits(train.Recipe{Preset: name, Steps: 3})
		preset, _ := whole.Recipe.Resolve(whole.splits(0))
		whole.Heavy = len(preset.Layers) > 0
		if whole.Heavy {
			add("preset "+name, digits(train.Recipe{Preset: name, Layers: narrowed(preset.Layers), Steps: 2, Batch: 5}))
			if preset.Layers[0].Kind == model.ConvKind {
				whole.Recipe.Steps, whole.Recipe.Batch = 2, 4 // the reference is slow
			}
		}
		add("preset "+name, whole)
	}

	for _, o := range []train.Optimizer{train.SGD, train.Momentum, train.Adam, train.AdamW} {
		r := train.Recipe{Optimizer: o, WeightDecay: new(0.05), Schedule: train.OneCycle, Warmup: new(0.5)}
		add("linear net", odd(r, "", 13, 17, 1))
		add("dense net", odd(r, "dense:19,relu,dropout:0.3,dense:11,tanh", 23))
		r.Batch = 3
		add("conv net", odd(r, "conv:5x3,relu,pool:2,conv:6x2:valid,relu,dense:9,relu", 13, 17, 1))
		wide := odd(r, "", 29)
		wide.Rates, wide.Decays, wide.Recipe.Batch = 3, 3, 37
		add("sweep", wide)
	}
	wide := digits(train.Recipe{Preset: "softmax", Steps: 2})
	wide.Rates, wide.Decays, wide.Heavy = 8, 8, true
	add("sweep", wide)

	tuned := train.Recipe{Optimizer: train.Momentum, Loss: train.Sigmoid, Smoothing: new(0.1), Balanced: true, InOrder: true, Schedule: train.Cosine}
	for _, hidden := range []string{"", "dense:33,sigmoid"} {
		for _, classes := range []int{2, 47} {
			c := odd(tuned, hidden, 5)
			c.Classes = classes
			add("sigmoid loss", c)
		}
	}
	add("linear net", odd(train.Recipe{Batch: 1, Smoothing: new(0.2), Balanced: true}, "", 1))
	add("linear net", odd(train.Recipe{Batch: 301, Centre: new(true)}, "", 9, 5, 3))
	add("dense net", odd(train.Recipe{Batch: 1}, "dense:1,tanh,dense:65,dense:17,relu", 9, 5, 3))
	add("dense net", odd(train.Recipe{}, "dropout:0.2,dense:8,relu,tanh", 31))
	augmented := train.Recipe{Batch: 3, Centre: new(true), Shift: new(2.0), Rotate: new(15.0), Zoom: new(0.1)}
	add("linear net", odd(augmented, "", 9, 11, 1))
	add("conv net", odd(augmented, "conv:17x3,tanh,conv:4x4,pool:3,sigmoid,dropout:0.25", 9, 11, 3))
	add("conv net", odd(train.Recipe{Batch: 1}, "conv:16x1,relu,dropout:0.5,conv:33x3:valid,pool:2", 7, 6, 2))
	return append(cases, large()...)
}

func odd(r train.Recipe, hidden string, shape ...int) Net {
	if err := r.Layers.UnmarshalText([]byte(hidden)); err != nil {
		panic(err)
	}
	r.Steps, r.Batch = 3, cmp.Or(r.Batch, 37)
	return Net{Recipe: r, Shape: shape, Classes: 7}
}

// large trains nets just large enough for the kernels that a big card keeps for big work: its widest tiles,
// and its largest teams of blocks.
func large() (cases []parity.Case) {
	add := func(c Net, steps, batch, classes, models int) {
		c.Recipe.Steps, c.Recipe.Batch, c.Classes, c.Rates, c.Heavy = steps, batch, classes, models, true
		cases = append(cases, c.Cases("large net")[0])
	}
	r := train.Recipe{Optimizer: train.Momentum}
	add(odd(r, "", 4099), 2, 127, 7, 1)
	add(odd(r, "", 500), 2, 42, 6, 11)
	add(odd(r, "", 120), 2, 30, 9, 63)
	add(odd(r, "", 1021), 1, 130, 999, 1)
	add(odd(r, "dense:1001,tanh,dense:130,tanh", 5), 1, 1021, 2, 1)
	add(odd(r, "dense:509,tanh,dense:510,tanh", 5), 1, 509, 2, 1)
	add(odd(r, "conv:62x3,tanh,conv:61x3:valid,pool:3", 16, 16, 12), 1, 70, 2, 1)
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

// Run is a whole run on real data as a case, compared only at its end. That suits a stable run, such as
// the softmax preset's on MNIST.
func Run(splits data.Splits, recipe train.Recipe) (parity.Case, error) {
	recipe, err := recipe.Resolve(splits)
	return parity.Case{
		Group: "whole run", Name: fmt.Sprintf("%s, %d steps on %s", recipe.Preset, recipe.Steps, splits.Name),
		Steps: recipe.Steps, Whole: true,
		Build: func(dev device.Device, _ uint64) (*device.Plan, error) {
			return catch(dev, first, func(ctx context.Context, options train.Options) error {
				_, err := train.Fit(ctx, data.Splits{Name: splits.Name, Train: splits.Train}, recipe, options)
				return err
			})
		},
	}, err
}

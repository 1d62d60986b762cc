package train

import (
	"maps"
	"slices"

	"github.com/kiln/kiln/train/model"
)

// presetRows is the number of training rows that the presets' lengths were chosen for: MNIST's.
const presetRows = 55_000

var presets = map[string]Recipe{
	"softmax": {Layers: layers(""), Steps: 10_000, Batch: 100, Optimizer: SGD, Rate: 0.5},
	"logistic": {
		Layers: layers(""), Loss: Sigmoid,
		Steps: 10_000, Batch: 100, Optimizer: Adam, Rate: 0.01, Schedule: Cosine,
	},
	"mlp": {Layers: layers("dense:256,relu,dense:128,relu"), Epochs: 10, Batch: 100, Optimizer: Adam, Rate: 0.001},
	"cnn": {
		Layers: layers("conv:32x5,relu,pool:2,conv:64x5,relu,pool:2,dense:1024,relu,dropout:0.5"),
		Steps:  20_000, Batch: 50, Optimizer: Adam, Rate: 0.0001,
	},
	// Its layers follow from the size of the images: see smallConvNet.
	"convnet": {
		Epochs: 5, Batch: 64, Optimizer: AdamW, Rate: 0.003, Schedule: OneCycle, WeightDecay: new(0.05),
		Smoothing: new(0.1), Centre: new(true), Shift: new(1.5), Rotate: new(5.0), Zoom: new(0.05),
	},
	"fast": {
		Layers: layers("conv:16x5:valid,pool:2,relu,conv:32x5:valid,pool:2,relu,dense:256,relu"),
		Epochs: 1.4, Batch: 128, Optimizer: Adam, Rate: 0.01, Beta1: new(0.7), Beta2: new(0.9),
		Schedule: OneCycle, Warmup: new(0.1), Smoothing: new(0.1),
	},
	"best": {
		Layers: layers("conv:32x5,relu,pool:2,conv:64x3,relu,conv:64x3,relu,pool:2,conv:128x3,relu,pool:2,dense:256,relu,dropout:0.2"),
		Epochs: 25, Batch: 128, Optimizer: AdamW, Rate: 0.003, Schedule: OneCycle, Warmup: new(0.15), WeightDecay: new(0.05),
		Smoothing: new(0.1), Shift: new(2.0), Rotate: new(12.0), Zoom: new(0.12),
	},
}

// defaults is what no preset need say.
func (o Optimizer) defaults() Recipe {
	r := Recipe{
		Loss: Softmax, Centre: new(false), Beta1: new(0.9), Beta2: new(0.999), WeightDecay: new(0.0),
		Schedule: Constant, Warmup: new(0.3), Patience: new(0), Smoothing: new(0.0),
		Shift: new(0.0), Rotate: new(0.0), Zoom: new(0.0), Seed: new(uint64(1)),
	}
	if o == AdamW {
		r.WeightDecay = new(0.01)
	}
	return r
}

// Presets lists the names that [Recipe].Preset takes.
func Presets() []string { return slices.Sorted(maps.Keys(presets)) }

func layers(text string) model.Layers {
	parsed, err := model.ParseLayers(text)
	if err != nil {
		panic(err)
	}
	return parsed
}

// smallConvNet halves images, doubling the filters each time, until they are under 12 pixels a side.
func smallConvNet(shape []int) model.Layers {
	net := model.Layers{model.Conv(16, 3), model.ReLU()}
	if len(shape) == 3 {
		for side, filters := min(shape[0], shape[1]), 32; side >= 8; filters = min(2*filters, 64) {
			net = append(net, model.Pool(2))
			side /= 2
			if side < 12 {
				break
			}
			net = append(net, model.Conv(filters, 3), model.ReLU())
		}
	}
	return append(net, model.Dense(128), model.ReLU(), model.Dropout(0.25))
}

// startsAtZero reports whether a resolved recipe's weights start as zeros, which only a linear model
// can learn from.
func (r Recipe) startsAtZero() bool {
	return r.linear() && presets[r.Preset].Layers != nil && presets[r.Preset].linear()
}

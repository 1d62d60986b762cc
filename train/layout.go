package train

import (
	"gorgonia.org/tensor"

	"github.com/kiln/kiln/device/cpu/vector"
	"github.com/kiln/kiln/device/pages"
	"github.com/kiln/kiln/train/internal/parallel"
	"github.com/kiln/kiln/train/model"
)

// layout relates a weight's two forms. A model holds it as PyTorch does, [outputs, channels, places],
// where the places are a filter's taps or a flattened image's pixels. A device holds it as
// [places, channels, models, outputs], so that outputs lie along its vectors.
type layout struct {
	model.Parameter
	onDevice                          []int
	places, channels, models, outputs int
}

func layoutsOf(stages model.Stages, models int) (layouts []layout) {
	for _, s := range stages {
		if s.Name == "" {
			continue
		}
		wide, channels := models*s.Size, s.In[len(s.In)-1]
		weight := layout{s.Weight, []int{s.In.Len(), wide}, s.In.Len() / channels, channels, models, s.Size}
		if s.Kind == model.ConvKind {
			weight.onDevice, weight.places = []int{s.Kernel, s.Kernel, channels, wide}, s.Kernel*s.Kernel
		}
		layouts = append(layouts, weight, layout{s.Bias, []int{wide}, 1, 1, models, s.Size})
	}
	return layouts
}

// toDevice gives every model the same values.
func (l layout) toDevice(values []float32) []float32 {
	out := pages.Make[float32](len(values) * l.models)
	for member := range l.models {
		l.eachBlock(values, out, member, func(inModel, onDevice vector.Matrix, outputs, inputs int) {
			vector.Transpose(onDevice, inModel, outputs, inputs)
		})
	}
	return out
}

// fromDevice takes out one model's values.
func (l layout) fromDevice(values []float32, member int) *tensor.Dense {
	out := pages.Make[float32](len(values) / l.models)
	l.eachBlock(out, values, member, func(inModel, onDevice vector.Matrix, outputs, inputs int) {
		vector.Transpose(inModel, onDevice, inputs, outputs)
	})
	return tensorOf(l.Parameter, out)
}

// eachBlock visits one model's weights in blocks, which are [outputs, inputs] in the model and the
// transpose of that on the device.
func (l layout) eachBlock(inModel, onDevice []float32, member int, visit func(inModel, onDevice vector.Matrix, outputs, inputs int)) {
	places, channels, wide := l.places, l.channels, l.models*l.outputs
	if places == 1 { // the same order, in one block
		places, channels = channels, 1
	}
	const band = 64 // outputs, so that a block is a few cache lines wide on the device
	parallel.Ranges(ceilDiv(l.outputs, band), 4*band*channels*places, func(from, to int) {
		for first := from * band; first < min(to*band, l.outputs); first += band {
			for c := range channels {
				visit(vector.Matrix{Data: inModel[(first*channels+c)*places:], Stride: channels * places},
					vector.Matrix{Data: onDevice[c*wide+member*l.outputs+first:], Stride: channels * wide},
					min(band, l.outputs-first), places)
			}
		}
	})
}

func tensorOf(p model.Parameter, values []float32) *tensor.Dense {
	return tensor.New(tensor.WithShape(p.Shape...), tensor.WithBacking(values))
}

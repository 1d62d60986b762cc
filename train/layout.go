package train

import (
	"gorgonia.org/tensor"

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
	out := make([]float32, len(values)*l.models)
	for member := range l.models {
		l.each(member, func(inModel, onDevice int) { out[onDevice] = values[inModel] })
	}
	return out
}

// fromDevice takes out one model's values.
func (l layout) fromDevice(values []float32, member int) *tensor.Dense {
	out := make([]float32, len(values)/l.models)
	l.each(member, func(inModel, onDevice int) { out[inModel] = values[onDevice] })
	return l.tensor(out)
}

func (l layout) tensor(values []float32) *tensor.Dense {
	return tensor.New(tensor.WithShape(l.Shape...), tensor.WithBacking(values))
}

// each visits every element of one model, a cache line of outputs at a time.
func (l layout) each(member int, visit func(inModel, onDevice int)) {
	const line = 16
	for first := 0; first < l.outputs; first += line {
		for c := range l.channels {
			for p := range l.places {
				row := ((p*l.channels+c)*l.models + member) * l.outputs
				for o := first; o < min(first+line, l.outputs); o++ {
					visit((o*l.channels+c)*l.places+p, row+o)
				}
			}
		}
	}
}

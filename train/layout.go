package train

import (
	"gorgonia.org/tensor"

	"github.com/kiln/kiln/train/internal/memory"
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
	out, inputs := memory.Large[float32](len(values)*l.models), l.places*l.channels
	for member := range l.models {
		l.eachRun(out, member, func(run []float32, at int) {
			for i := range run {
				run[i] = values[at+i*inputs]
			}
		})
	}
	return out
}

// fromDevice takes out one model's values.
func (l layout) fromDevice(values []float32, member int) *tensor.Dense {
	out, inputs := memory.Large[float32](len(values)/l.models), l.places*l.channels
	l.eachRun(values, member, func(run []float32, at int) {
		for i, v := range run {
			out[at+i*inputs] = v
		}
	})
	return tensorOf(l.Parameter, out)
}

// eachRun visits one model's weights on the device, a cache line of outputs at a time, with the place of
// the first of them in the model's form.
func (l layout) eachRun(onDevice []float32, member int, visit func(run []float32, at int)) {
	const line = 16
	inputs := l.places * l.channels
	var rows [4 * line]int // a block of inputs at a time, so that both sides stay in the cache
	for from := 0; from < inputs; from += len(rows) {
		block := rows[:min(len(rows), inputs-from)]
		for i := range block {
			c, p := (from+i)/l.places, (from+i)%l.places
			block[i] = ((p*l.channels+c)*l.models + member) * l.outputs
		}
		for first := 0; first < l.outputs; first += line {
			for i, row := range block {
				visit(onDevice[row+first:row+min(first+line, l.outputs)], first*inputs+from+i)
			}
		}
	}
}

func tensorOf(p model.Parameter, values []float32) *tensor.Dense {
	return tensor.New(tensor.WithShape(p.Shape...), tensor.WithBacking(values))
}

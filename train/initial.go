package train

import (
	"fmt"
	"math"
	"reflect"
	"slices"

	"gorgonia.org/tensor"

	"github.com/kiln/kiln/device/random"
	"github.com/kiln/kiln/train/data"
	"github.com/kiln/kiln/train/model"
)

// A run's seed gives one independent stream for each of these purposes.
const (
	weightStream = iota
	shuffleStream
	dropoutStream
	warpStream
)

// stream is the seed for one purpose, and within it for one layer.
func (r Recipe) stream(purpose int64, layer int) uint64 {
	return uint64(random.Draw(uint64(random.Draw(*r.Seed, purpose)), int64(layer)))
}

// blueprint is the model that a resolved recipe defines for some data, without its weights or any
// centre that has yet to be measured.
func (r Recipe) blueprint(train *data.Dataset) (*model.Model, model.Stages, error) {
	m := &model.Model{Encoding: train.Encoding, Classes: train.Classes, Layers: r.Layers, Sigmoid: losses[r.Loss]}
	if from := r.Init; from != nil && from.Classes != nil {
		m.Encoding.Centre = from.Encoding.Centre
		if !slices.Equal(from.Classes, m.Classes) {
			return nil, nil, fmt.Errorf("the model to start from has the classes %.20q, and the data has %.20q", brief(from.Classes), brief(m.Classes))
		}
		if !reflect.DeepEqual(from.Encoding, m.Encoding) {
			return nil, nil, fmt.Errorf("the data (rows of %v) was not read with the encoding of the model to start from (rows of %v)",
				model.Dims(m.Encoding.Shape), model.Dims(from.Encoding.Shape))
		}
	}
	if !*r.Centre {
		m.Encoding.Centre = nil
	}
	stages, err := m.Stages()
	if err != nil {
		return nil, nil, SettingError{err}
	}
	return m, stages, nil
}

func brief(names []string) []string {
	const most = 12
	if len(names) <= most {
		return names
	}
	return append(slices.Clone(names[:most]), fmt.Sprintf("and %d more", len(names)-most))
}

// initialise gives a blueprint its first weights. They stay nil for a start from zero.
func (r Recipe) initialise(m *model.Model, stages model.Stages) error {
	if r.Init != nil {
		if err := m.Adopt(r.Init.Weights); err != nil {
			return fmt.Errorf("the weights to start from do not fit the layers: %w", err)
		}
		return nil
	}
	if r.startsAtZero() {
		return nil
	}
	m.Weights = map[string]*tensor.Dense{}
	for i, s := range stages {
		if s.Name == "" {
			continue
		}
		key, limit := random.Key(r.stream(weightStream, i)), float32(math.Sqrt(3*variance(stages[i:])))
		weights := make([]float32, s.Weight.Shape.Len())
		for j := range weights {
			weights[j] = key.Signed(uint32(j)) * limit
		}
		m.Weights[s.Weight.Name] = tensorOf(s.Weight, weights)
		m.Weights[s.Bias.Name] = tensorOf(s.Bias, make([]float32, s.Size))
	}
	return nil
}

// variance is that of the first stage's weights, chosen to keep the scale of the signal through the
// activation that follows: He's before a ReLU, and otherwise Glorot's, with the activation's gain.
func variance(stages model.Stages) float64 {
	shape := stages[0].Weight.Shape
	fanIn, fanOut := float64(shape.Len()/shape[0]), float64(shape.Len()/shape[1])
	glorot := 2 / (fanIn + fanOut)
	for _, s := range stages[1:] {
		switch s.Kind {
		case model.ReLUKind:
			return 2 / fanIn
		case model.SigmoidKind:
			return 16 * glorot // its slope at zero is a quarter
		case model.TanhKind, model.DenseKind, model.ConvKind:
			return glorot
		}
	}
	return glorot
}

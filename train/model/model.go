// Package model is a classifier as plain data, and its file. Package train makes models and runs them.
package model

import (
	"errors"
	"fmt"
	"slices"

	"gorgonia.org/tensor"

	"github.com/kiln/kiln/device/cpu/vector"
	"github.com/kiln/kiln/train/data"
	"github.com/kiln/kiln/train/internal/parallel"
	"github.com/kiln/kiln/train/internal/tensors"
)

// Model is all that prediction needs.
type Model struct {
	Encoding data.Encoding
	Classes  []string
	Dataset  string // the named set that it was trained on, such as "mnist"; empty for a user's own data

	// Layers are the hidden layers. A dense output layer follows them.
	Layers Layers
	// Sigmoid is set if each output is scored on its own, and the scores then normalised, in place of a
	// softmax. Two classes then take a single output, the logit of the second.
	Sigmoid bool

	// Weights have PyTorch's names and layouts: "conv1.weight" [out, in, height, width], "conv1.bias",
	// and "fc1.weight" [out, in], with an image flattened as channel, row, column. The output layer is
	// the last fc.
	Weights map[string]*tensor.Dense
}

// ErrNotFinite is the error for weights that hold NaN or an infinity.
var ErrNotFinite = errors.New("a weight is not finite")

// Outputs is the width of the output layer.
func (m *Model) Outputs() int {
	if m.Sigmoid && len(m.Classes) == 2 {
		return 1
	}
	return len(m.Classes)
}

// Values returns a weight's elements in row-major order, for reading only, once it has checked their
// shape and that they are finite.
func (m *Model) Values(p Parameter) ([]float32, error) {
	t := m.Weights[p.Name]
	if t == nil {
		return nil, fmt.Errorf("the tensor %s is missing", p.Name)
	}
	values, err := tensors.View(t)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p.Name, err)
	}
	if shape := Dims(t.Shape()); !slices.Equal(shape, p.Shape) {
		return nil, fmt.Errorf("%s has the shape %s, and its layer needs %s", p.Name, shape, p.Shape)
	}
	return values, parallel.Try(len(values), 4, func(from, to int) error {
		if !vector.Finite(values[from:to]) {
			return fmt.Errorf("%s: %w", p.Name, ErrNotFinite)
		}
		return nil
	})
}

// Validate reports the first way in which a model's parts do not fit together.
func (m *Model) Validate() error {
	stages, err := m.Stages()
	if err != nil {
		return err
	}
	for _, p := range stages.Parameters() {
		if _, err := m.Values(p); err != nil {
			return err
		}
	}
	return nil
}

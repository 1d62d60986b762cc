package model

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxElements is the most elements in one weight, or in one row's activations.
const maxElements = math.MaxInt32

// maxLayers is far more than a net without skip connections can train.
const maxLayers = 1000

// Stage is a layer in its place in a model.
type Stage struct {
	Layer
	In, Out Dims   // of one row
	Name    string // such as "conv1" or "fc2"; empty for a layer without weights

	Weight, Bias Parameter // unset for a layer without weights
}

// Parameter describes one of a model's Weights.
type Parameter struct {
	Name  string
	Shape Dims
}

// Dims is {features}, {height, width, channels}, or the shape of a weight.
type Dims []int

// Len is the number of elements.
func (d Dims) Len() int {
	n := min(len(d), 1)
	for _, size := range d {
		n *= size
	}
	return n
}

func (d Dims) String() string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint([]int(d)), "[]"), " ", "×")
}

func (d Dims) tooLarge() bool {
	n := 1.0
	for _, size := range d {
		n *= float64(size)
	}
	return n > maxElements
}

// Stages is a whole model, from the first hidden layer to the output layer.
type Stages []Stage

// Stages works out the shape of every layer. An error names the layer that does not fit.
func (m *Model) Stages() (Stages, error) {
	if err := m.Encoding.Validate(); err != nil {
		return nil, err
	}
	if err := checkClasses(m.Classes); err != nil {
		return nil, err
	}
	if len(m.Layers) > maxLayers {
		return nil, fmt.Errorf("the model has %d layers, and the limit is %d", len(m.Layers), maxLayers)
	}
	var stages Stages
	in, counts := Dims(m.Encoding.Shape), map[string]int{}
	for i, layer := range append(slices.Clone(m.Layers), Dense(m.Outputs())) {
		if err := layer.check(); err != nil {
			return nil, fmt.Errorf("layer %d: %w", i+1, err)
		}
		s := Stage{Layer: layer, In: in}
		if err := s.fit(); err != nil {
			return nil, fmt.Errorf("layer %d (%v) %w", i+1, layer, err)
		}
		if s.Weight.Shape != nil {
			prefix := map[Kind]string{DenseKind: "fc", ConvKind: "conv"}[layer.Kind]
			counts[prefix]++
			s.Name = fmt.Sprint(prefix, counts[prefix])
			s.Weight.Name, s.Bias = s.Name+".weight", Parameter{s.Name + ".bias", Dims{layer.Size}}
		}
		stages, in = append(stages, s), s.Out
	}
	return stages, nil
}

// checkClasses refuses names that a model's file could not give back as they are.
func checkClasses(classes []string) error {
	if len(classes) < 2 {
		return errors.New("a model needs at least two classes")
	}
	seen := make(map[string]bool, len(classes))
	for _, class := range classes {
		if !utf8.ValidString(class) {
			return fmt.Errorf("the class name %q is not UTF-8: rename it", class)
		}
		if seen[class] {
			return fmt.Errorf("two classes are named %q", class)
		}
		seen[class] = true
	}
	return nil
}

// fit finds the shapes of a stage's output and weight from its input.
func (s *Stage) fit() error {
	if (s.Kind == ConvKind || s.Kind == PoolKind) && len(s.In) != 3 {
		return fmt.Errorf("needs images of height×width×channels, and its input is a flat row of %v", s.In)
	}
	window := 1
	s.Out = s.In
	switch s.Kind {
	case DenseKind:
		s.Out, s.Weight.Shape = Dims{s.Size}, Dims{s.Size, s.In.Len()}
	case ConvKind:
		if s.Valid {
			window = s.Kernel
		}
		s.Out = Dims{s.In[0] - window + 1, s.In[1] - window + 1, s.Size}
		s.Weight.Shape = Dims{s.Size, s.In[2], s.Kernel, s.Kernel}
	case PoolKind:
		window = s.Size
		s.Out = Dims{s.In[0] / window, s.In[1] / window, s.In[2]}
	}
	if slices.Min(s.Out) < 1 {
		return fmt.Errorf("needs images of at least %v, and its input is %v", Dims{window, window, s.In[2]}, s.In)
	}
	if s.Out.tooLarge() || s.Weight.Shape.tooLarge() {
		return fmt.Errorf("turns %v into %v, and the limit for its output and its weights is %d numbers", s.In, s.Out, maxElements)
	}
	return nil
}

// Parameters lists the weights and biases in order.
func (stages Stages) Parameters() (parameters []Parameter) {
	for _, s := range stages {
		if s.Name != "" {
			parameters = append(parameters, s.Weight, s.Bias)
		}
	}
	return parameters
}

// Count is the number of weights and biases in some stages.
func (stages Stages) Count() (n int) {
	for _, p := range stages.Parameters() {
		n += p.Shape.Len()
	}
	return n
}

package model

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"gorgonia.org/tensor"
)

// LoadStart reads what a run can start from: a Kiln model, or a PyTorch state_dict saved as
// safetensors. Of a state_dict, the model that it returns has only Weights.
func LoadStart(path string) (*Model, error) {
	return load(path, FileName, func(file []byte) (*Model, error) {
		m, err := decodeModel(file)
		if errors.Is(err, ErrNotKiln) {
			m = &Model{}
			m.Weights, _, err = unpack(file)
		}
		return m, err
	})
}

// Adopt gives a model the tensors of a state_dict, all of which must find a place. Modules that are not
// named as Kiln names them, such as those of an nn.Sequential, are placed by their shapes and numbers.
func (m *Model) Adopt(weights map[string]*tensor.Dense) error {
	stages, err := m.Stages()
	if err != nil {
		return err
	}
	stages = slices.DeleteFunc(stages, func(s Stage) bool { return s.Name == "" })
	named := !slices.ContainsFunc(stages, func(s Stage) bool { return weights[s.Weight.Name] == nil })
	left := map[string]*tensor.Dense{}
	for name, t := range weights {
		if name == "weight" || name == "bias" { // a bare nn.Linear
			name = "linear." + name
		}
		left[name] = t
	}
	m.Weights = map[string]*tensor.Dense{}
	for _, s := range stages {
		module := s.Name
		if !named {
			if module, err = findModule(left, s); err != nil {
				return err
			}
		}
		for _, part := range []string{".weight", ".bias"} {
			m.Weights[s.Name+part] = left[module+part]
			delete(left, module+part)
		}
	}
	if err := m.Validate(); err != nil {
		return err
	}
	if len(left) > 0 {
		return fmt.Errorf("no layer takes %s", strings.Join(slices.Sorted(maps.Keys(left)), ", "))
	}
	return nil
}

var digits = regexp.MustCompile(`\d+`)

// findModule names the first module whose weight has a stage's shape.
func findModule(weights map[string]*tensor.Dense, s Stage) (string, error) {
	var fitting, others []string
	for _, name := range slices.Sorted(maps.Keys(weights)) {
		if module, ok := strings.CutSuffix(name, ".weight"); ok && weights[name] != nil {
			if shape := Dims(weights[name].Shape()); slices.Equal(shape, s.Weight.Shape) {
				fitting = append(fitting, module)
			} else {
				others = append(others, fmt.Sprintf("%s %v", name, shape))
			}
		}
	}
	if len(fitting) == 0 {
		return "", fmt.Errorf("%s (%v) needs weights of shape %v, and what is left is: %s",
			s.Name, s.Layer, s.Weight.Shape, cmp.Or(strings.Join(others, ", "), "nothing"))
	}
	for _, other := range fitting {
		if digits.ReplaceAllString(other, "") != digits.ReplaceAllString(fitting[0], "") {
			return "", fmt.Errorf("both %s and %s fit %s: name the modules conv1, conv2, … and fc1, fc2, …", fitting[0], other, s.Name)
		}
	}
	padded := func(name string) string {
		return digits.ReplaceAllStringFunc(name, func(number string) string { return fmt.Sprintf("%020s", number) })
	}
	return slices.MinFunc(fitting, func(a, b string) int { return cmp.Compare(padded(a), padded(b)) }), nil
}

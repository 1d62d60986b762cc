package graph

import (
	"gorgonia.org/tensor"

	"github.com/kiln/kiln/train/internal/tensors"
)

// flatten gives a tensor's values in row-major order, which may be its own memory.
func flatten(t tensor.Tensor) ([]float32, Shape, error) {
	values, err := tensors.View(t)
	if err != nil {
		return nil, nil, err
	}
	return values, Shape(t.Shape().Clone()), nil
}

func asTensor(flat []float32, shape Shape, as tensor.Dtype) *tensor.Dense {
	switch as {
	case tensor.Bool:
		return converted(flat, shape, func(x float32) bool { return x != 0 })
	case tensor.Int:
		return converted(flat, shape, func(x float32) int { return int(x) })
	}
	return dense(flat, shape)
}

func converted[T any](flat []float32, shape Shape, convert func(float32) T) *tensor.Dense {
	out := make([]T, len(flat))
	for i, x := range flat {
		out[i] = convert(x)
	}
	return dense(out, shape)
}

func dense[T any](values []T, shape Shape) *tensor.Dense {
	if len(shape) == 0 {
		return tensor.New(tensor.FromScalar(values[0]))
	}
	return tensor.New(tensor.WithShape(shape...), tensor.WithBacking(values))
}

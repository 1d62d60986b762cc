// Package tensors reads the tensors that callers pass in.
package tensors

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"gorgonia.org/tensor"
)

// Floats returns a copy of a tensor's elements in row-major order, and its shape. The tensor may be of
// any real or boolean type, and may be a view, a transpose or in column-major order.
func Floats(t tensor.Tensor) (values []float32, shape []int, err error) {
	dense, _ := t.(*tensor.Dense)
	if dense == nil || dense.Shape().TotalSize() == 0 && !dense.IsScalar() {
		return nil, nil, errors.New("the tensor is nil, empty or not dense")
	}
	if len(dense.Shape()) > 0 {
		shape = slices.Clone(dense.Shape())
	}
	backing := dense.Data()
	if one := reflect.ValueOf(backing); one.Kind() != reflect.Slice { // a lone element comes bare
		backing = reflect.Append(reflect.Zero(reflect.SliceOf(one.Type())), one).Interface()
	}
	strides := dense.Strides()
	if len(strides) != len(shape) { // a row or a column has just one stride
		strides = slices.Repeat(append(slices.Clone(strides), 1)[:1], len(shape))
	}
	values, ok := convert(backing, shape, strides)
	if !ok {
		return nil, nil, fmt.Errorf("a tensor of %v is not numbers", dense.Dtype())
	}
	return values, shape, nil
}

func convert(backing any, shape, strides []int) ([]float32, bool) {
	switch from := backing.(type) {
	case []float32:
		return walk(from, shape, strides), true
	case []float64:
		return walk(from, shape, strides), true
	case []int:
		return walk(from, shape, strides), true
	case []int8:
		return walk(from, shape, strides), true
	case []int16:
		return walk(from, shape, strides), true
	case []int32:
		return walk(from, shape, strides), true
	case []int64:
		return walk(from, shape, strides), true
	case []uint:
		return walk(from, shape, strides), true
	case []uint8:
		return walk(from, shape, strides), true
	case []uint16:
		return walk(from, shape, strides), true
	case []uint32:
		return walk(from, shape, strides), true
	case []uint64:
		return walk(from, shape, strides), true
	case []bool:
		ones := make([]uint8, len(from))
		for i, set := range from {
			if set {
				ones[i] = 1
			}
		}
		return walk(ones, shape, strides), true
	}
	return nil, false
}

type number interface {
	float32 | float64 | int | int8 | int16 | int32 | int64 | uint | uint8 | uint16 | uint32 | uint64
}

func walk[T number](from []T, shape, strides []int) []float32 {
	if len(shape) == 0 {
		return []float32{float32(from[0])}
	}
	out := make([]float32, tensor.Shape(shape).TotalSize())
	fill(out, from, shape, strides)
	return out
}

func fill[T number](out []float32, from []T, shape, strides []int) {
	stride, each := strides[0], len(out)/shape[0]
	if len(shape) > 1 {
		for i := range shape[0] {
			fill(out[i*each:][:each], from[i*stride:], shape[1:], strides[1:])
		}
	} else if floats, ok := any(from).([]float32); ok && stride == 1 {
		copy(out, floats)
	} else {
		for i := range out {
			out[i] = float32(from[i*stride])
		}
	}
}

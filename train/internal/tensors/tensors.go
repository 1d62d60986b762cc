// Package tensors copies the values out of gorgonia's tensors.
package tensors

import (
	"errors"
	"fmt"
	"reflect"

	"gorgonia.org/tensor"
)

// Number is any type that a tensor's values can be converted from or to.
type Number interface {
	int | int8 | int16 | int32 | int64 | uint | uint8 | uint16 | uint32 | uint64 | float32 | float64
}

// Floats gives a copy of t's values in row-major order. Views and transposes are honoured, and t
// may hold any real numbers or booleans.
func Floats(t tensor.Tensor) ([]float32, error) { return Append[float32](nil, t) }

// Append is [Floats] for any type of result, which it appends to dst.
func Append[T Number](dst []T, t tensor.Tensor) ([]T, error) {
	dense, ok := t.(*tensor.Dense)
	switch {
	case t == nil || ok && dense == nil:
		return nil, errors.New("the tensor is nil")
	case !ok:
		return nil, fmt.Errorf("a %T is not a dense tensor", t)
	case dense.Shape().TotalSize() == 0 && !dense.IsScalar():
		return dst, nil
	}
	backing := dense.Data()
	if value := reflect.ValueOf(backing); value.Kind() != reflect.Slice {
		backing = reflect.Append(reflect.Zero(reflect.SliceOf(value.Type())), value).Interface()
	}
	switch values := backing.(type) {
	case []float32:
		return gather(dst, values, dense), nil
	case []float64:
		return gather(dst, values, dense), nil
	case []int:
		return gather(dst, values, dense), nil
	case []int8:
		return gather(dst, values, dense), nil
	case []int16:
		return gather(dst, values, dense), nil
	case []int32:
		return gather(dst, values, dense), nil
	case []int64:
		return gather(dst, values, dense), nil
	case []uint:
		return gather(dst, values, dense), nil
	case []uint8:
		return gather(dst, values, dense), nil
	case []uint16:
		return gather(dst, values, dense), nil
	case []uint32:
		return gather(dst, values, dense), nil
	case []uint64:
		return gather(dst, values, dense), nil
	case []bool:
		bits := make([]uint8, len(values))
		for i, set := range values {
			if set {
				bits[i] = 1
			}
		}
		return gather(dst, bits, dense), nil
	}
	return nil, fmt.Errorf("a tensor of %v does not hold real numbers", t.Dtype())
}

func gather[T, S Number](dst []T, values []S, t *tensor.Dense) []T {
	shape, strides := t.Shape(), t.Strides()
	size := max(shape.TotalSize(), 1)
	dst = append(dst, make([]T, size)...)
	out := dst[len(dst)-size:]
	switch {
	case size == 1:
		out[0] = T(values[0])
	case len(strides) < len(shape): // a row or column vector has a single stride
		walk(out, values, []int{size}, strides)
	default:
		walk(out, values, shape, strides)
	}
	return dst
}

func walk[T, S Number](out []T, values []S, shape, strides []int) {
	if len(shape) == 1 {
		for i := range out {
			out[i] = T(values[i*strides[0]])
		}
		return
	}
	size := len(out) / shape[0]
	for i := range shape[0] {
		walk(out[i*size:][:size], values[i*strides[0]:], shape[1:], strides[1:])
	}
}

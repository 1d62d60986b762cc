package array

import (
	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/cpu/vector"
	"github.com/kiln/kiln/train/internal/scratch"
)

// Numbers decodes as many values as dst holds.
func (a *Array) Numbers(dst []float64, raw []byte) {
	from, ok := narrow[a.Type]
	if !ok {
		decoders[a.Type](dst, raw)
		return
	}
	floats := device.View[float32](device.Bytes(dst))[len(dst):]
	vector.Widen(floats, raw, from)
	vector.Doubles(dst, floats)
}

// EachNumbers decodes whole rows, as many at a time as stay in the nearest cache. first counts rows.
// use may alter the values, and raw with them.
func (a *Array) EachNumbers(raw []byte, use func(first int, values []float64) error) error {
	width, size := a.Width(), a.RowSize()
	rows, step := len(raw)/size, 1<<11/width+1
	var decoded []float64
	if a.Type != "f8" {
		buffer := scratch.Borrow(8 * step * width)
		defer buffer.Return()
		decoded = device.View[float64](buffer.Bytes)
	}
	for first := 0; first < rows; first += step {
		n, values := min(step, rows-first), decoded
		if run := raw[first*size:][:n*size]; decoded == nil {
			values = device.View[float64](run)
		} else {
			a.Numbers(values[:n*width], run)
		}
		if err := use(first, values[:n*width]); err != nil {
			return err
		}
	}
	return nil
}

var narrow = map[string]vector.Narrow{
	"b1": vector.Uint8, "u1": vector.Uint8, "i1": vector.Int8, "u2": vector.Uint16, "i2": vector.Int16, "f2": vector.Float16,
}

// decoders has the other types.
var decoders = map[string]func([]float64, []byte){
	"u4": widen[uint32], "u8": widen[uint64], "i4": widen[int32], "i8": widen[int64],
	"f4": func(dst []float64, raw []byte) { vector.Doubles(dst, device.View[float32](raw)) },
	"f8": func(dst []float64, raw []byte) { copy(dst, device.View[float64](raw)) },
}

func widen[T int32 | int64 | uint32 | uint64](dst []float64, raw []byte) {
	for i, v := range device.View[T](raw)[:len(dst)] {
		dst[i] = float64(v)
	}
}

// FitsFloats reports whether [Array.Floats] takes the array's type. Its values are then exact in float32.
func (a *Array) FitsFloats() bool {
	_, ok := narrow[a.Type]
	return ok || a.Type == "f4"
}

// Floats decodes as many values as dst holds. raw may be dst's own memory, if the array is of float32.
func (a *Array) Floats(dst []float32, raw []byte) {
	if from, ok := narrow[a.Type]; ok {
		vector.Widen(dst, raw, from)
	} else {
		copy(dst, device.View[float32](raw))
	}
}

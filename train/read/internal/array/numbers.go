package array

import (
	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/cpu/vector"
	"github.com/kiln/kiln/train/internal/layout"
	"github.com/kiln/kiln/train/read/internal/scratch"
)

// Numbers decodes as many values as dst holds.
func (a *Array) Numbers(dst []float64, raw []byte) { decoders[a.Type](dst, raw) }

// EachNumbers decodes whole rows, as many at a time as stay in the nearest cache. first counts rows.
// use may alter the values, and raw with them.
func (a *Array) EachNumbers(raw []byte, use func(first int, values []float64) error) error {
	width, size := a.Width(), a.RowSize()
	rows, step := len(raw)/size, 1<<11/width+1
	var decoded []float64
	if a.Type != "f8" {
		buffer := scratch.Borrow(8 * step * width)
		defer buffer.Return()
		decoded = layout.View[float64](buffer.Bytes)
	}
	for first := 0; first < rows; first += step {
		n, values := min(step, rows-first), decoded
		if run := raw[first*size:][:n*size]; decoded == nil {
			values = layout.View[float64](run)
		} else {
			a.Numbers(values[:n*width], run)
		}
		if err := use(first, values[:n*width]); err != nil {
			return err
		}
	}
	return nil
}

var decoders = map[string]func([]float64, []byte){
	"b1": widen[uint8], "u1": widen[uint8], "u2": widen[uint16], "u4": widen[uint32], "u8": widen[uint64],
	"i1": widen[int8], "i2": widen[int16], "i4": widen[int32], "i8": widen[int64],
	"f4": widen[float32],
	"f8": func(dst []float64, raw []byte) { copy(dst, layout.View[float64](raw)) },
	"f2": func(dst []float64, raw []byte) {
		half := device.Bytes(dst)[4*len(dst):] // each float there is read before a double lands on it
		vector.Halves(layout.View[float32](half), layout.View[uint16](raw))
		widen[float32](dst, half)
	},
}

func widen[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32](dst []float64, raw []byte) {
	for i, v := range layout.View[T](raw)[:len(dst)] {
		dst[i] = float64(v)
	}
}

// FitsFloats reports whether [Array.Floats] takes the array's type. Its values are then exact in float32.
func (a *Array) FitsFloats() bool { return floatDecoders[a.Type] != nil }

// Floats decodes as many values as dst holds. raw may be dst's own memory, if the array is of float32.
func (a *Array) Floats(dst []float32, raw []byte) { floatDecoders[a.Type](dst, raw) }

var floatDecoders = map[string]func([]float32, []byte){
	"b1": fromBytes, "u1": fromBytes,
	"f2": func(dst []float32, raw []byte) { vector.Halves(dst, layout.View[uint16](raw)) },
	"f4": func(dst []float32, raw []byte) { copy(dst, layout.View[float32](raw)) },
}

func fromBytes(dst []float32, raw []byte) { vector.Scale(dst, raw[:len(dst)], 1, 0) }

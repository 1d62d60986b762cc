package tensors

import "gorgonia.org/tensor"

// View is [Floats] for a caller that only reads: it gives the tensor's own memory where that is
// already float32 in row-major order.
func View(t tensor.Tensor) ([]float32, error) {
	if dense, _ := t.(*tensor.Dense); dense != nil && dense.Dtype() == tensor.Float32 && dense.Size() > 1 &&
		!dense.RequiresIterator() && !dense.IsMaterializable() && dense.DataOrder().IsRowMajor() && dense.DataSize() == dense.Size() {
		return dense.Float32s(), nil
	}
	return Floats(t)
}

package device

// MatMul is Out [M, N] = A [M, K] · B [K, N]. With TransA, A is stored as [K, M]; with TransB,
// B is stored as [N, K].
type MatMul struct {
	Out, A, B      Value
	M, N, K        int
	TransA, TransB bool
}

// BiasAdd adds Bias [Cols] to each row of X [Rows, Cols].
type BiasAdd struct {
	Out, X, Bias Value
	Rows, Cols   int
}

// Images is the shape of a batch of images, stored as [Batch, Height, Width, Channels].
type Images struct{ Batch, Height, Width, Channels int }

// Len is the number of elements in the batch.
func (s Images) Len() int { return s.Batch * s.Height * s.Width * s.Channels }

// ConvShape describes a convolution of stride 1 from In to [ConvShape.Result], with filters stored
// as [KernelH, KernelW, In.Channels, Filters].
type ConvShape struct {
	In               Images
	Filters          int
	KernelH, KernelW int
	Padded           bool // with zeros, to keep the size; an even kernel pads more below and right
}

// Padding is the number of zero rows above and zero columns to the left of each image.
func (s ConvShape) Padding() (top, left int) {
	if !s.Padded {
		return 0, 0
	}
	return (s.KernelH - 1) / 2, (s.KernelW - 1) / 2
}

// Result is the shape of the convolution's output.
func (s ConvShape) Result() Images {
	if s.Padded {
		return Images{s.In.Batch, s.In.Height, s.In.Width, s.Filters}
	}
	return Images{s.In.Batch, s.In.Height - s.KernelH + 1, s.In.Width - s.KernelW + 1, s.Filters}
}

// FilterLen is the number of weights in all the filters.
func (s ConvShape) FilterLen() int { return s.KernelH * s.KernelW * s.In.Channels * s.Filters }

// Conv is Out[n, y, x, f] = Σ X[n, y+i−top, x+j−left, c] · Filter[i, j, c, f].
type Conv struct {
	Out, X, Filter Value
	ConvShape
}

// ConvInputGrad is the gradient of [Conv] with respect to X, given Grad for its output.
type ConvInputGrad struct {
	Out, Grad, Filter Value
	ConvShape
}

// ConvFilterGrad is the gradient of [Conv] with respect to Filter, given Grad for its output.
type ConvFilterGrad struct {
	Out, X, Grad Value
	ConvShape
}

// PoolShape describes Size × Size windows that do not overlap. An edge left over is dropped.
type PoolShape struct {
	In   Images
	Size int
}

// Result is the shape of the pooled images.
func (s PoolShape) Result() Images {
	return Images{s.In.Batch, s.In.Height / s.Size, s.In.Width / s.Size, s.In.Channels}
}

// MaxPool keeps the largest element of each window.
type MaxPool struct {
	Out, X Value
	PoolShape
}

// MaxPoolGrad sends each element of Grad to the first largest element of its window of X, in row
// order, and zeroes the rest of Out.
type MaxPoolGrad struct {
	Out, X, Grad Value
	PoolShape
}

// Operands implements [Op].
func (o MatMul) Operands() (writes, reads []Value) { return operands(o.Out, o.A, o.B) }

// Operands implements [Op].
func (o BiasAdd) Operands() (writes, reads []Value) { return operands(o.Out, o.X, o.Bias) }

// Operands implements [Op].
func (o Conv) Operands() (writes, reads []Value) { return operands(o.Out, o.X, o.Filter) }

// Operands implements [Op].
func (o ConvInputGrad) Operands() (writes, reads []Value) { return operands(o.Out, o.Grad, o.Filter) }

// Operands implements [Op].
func (o ConvFilterGrad) Operands() (writes, reads []Value) { return operands(o.Out, o.X, o.Grad) }

// Operands implements [Op].
func (o MaxPool) Operands() (writes, reads []Value) { return operands(o.Out, o.X) }

// Operands implements [Op].
func (o MaxPoolGrad) Operands() (writes, reads []Value) { return operands(o.Out, o.X, o.Grad) }

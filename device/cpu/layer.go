package cpu

import (
	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/chain"
	"github.com/kiln/kiln/device/cpu/internal/simd"
)

// layer is a chain's layer with its memory. Its matrices have a row for each row of the batch.
type layer struct {
	chain.Layer
	kernels      *simd.Set
	conv         convolution // if Conv is not nil
	batch, width int         // of out

	in      simd.Matrix
	slicing *slicing // if not nil, it holds the input in place of in
	density float64  // the share of the input that is not zero, or 1 if that is not known

	out     simd.Matrix
	active  simd.Matrix // out before its dropout
	drop    func(dst, x []float32, first int)
	grad    simd.Matrix // in training: that of the sums, before the activation but after pooling
	choices []int32     // in training: the winners of the pooling windows
}

// layer makes layer i of a net, still without its input.
func (c *compiler) layer(net *chain.Net, i int) *layer {
	l := &layer{Layer: net.Layers[i], kernels: c.Set, batch: net.Batch, width: net.Layers[i].Outputs, density: 1}
	if l.Conv != nil {
		l.conv = newConvolution(*l.Conv, l.Pool)
		l.width = imageLen(l.conv.pooled())
	}
	switch {
	case i == len(net.Layers)-1:
		l.out = matrix(c.values.Floats(l.Out), l.width)
	case l.Conv != nil:
		l.out = matrix(floats(l.batch*l.width), l.width)
	default:
		l.out = staggered(l.batch, l.width)
	}
	if l.active = l.out; l.Dropout != nil {
		l.active, l.drop = like(l.out), c.dropper(*l.Dropout)
	}
	switch {
	case net.Training == nil:
	case i == len(net.Layers)-1:
		l.grad = l.out // nothing needs the logits once they are scored
	default:
		if l.grad = like(l.out); l.Pool > 1 {
			l.choices = make([]int32, l.batch*l.width)
		}
	}
	return l
}

// read gives the layer its input.
func (l *layer) read(x simd.Matrix) {
	if l.in = x; l.worthSlicing() {
		l.slicing = newSlicing(l.batch, l.Inputs, l.Outputs, nil).within(x)
	}
}

// worthSlicing reports whether the outputs are far fewer than what cores would otherwise exchange: the
// weights, or in training the batch.
func (l *layer) worthSlicing() bool {
	weights := l.Inputs >= 3*l.batch && l.Inputs*l.Outputs > farCache/2
	batch := l.grad.Data != nil && l.Inputs >= 6*l.Outputs && l.Inputs*l.batch > farCache/2
	return l.Conv == nil && l.Inputs >= 128 && (weights || batch)
}

// activate does to a block of the sums what the product did not: any activation but ReLU, and dropout.
func (l *layer) activate(b block) {
	smooth := l.Activation != device.ReLU && l.Activation != device.Identity
	for i := 0; i < b.rows && (smooth || l.drop != nil); i++ {
		x := b.Row(i, b.cols)
		if smooth {
			l.kernels.Unary[l.Activation](x, x)
		}
		if l.drop != nil {
			l.drop(l.out.From(0, b.col).Row(b.row+i, b.cols), x, (b.row+i)*l.width+b.col)
		}
	}
}

var slopes = [...]device.BinaryFn{
	device.ReLU: device.ReLUGrad, device.Sigmoid: device.SigmoidGrad, device.Tanh: device.TanhGrad,
}

// deactivate carries a block of the output's gradient back through the dropout and the activation.
func (l *layer) deactivate(b block) {
	for i := range b.rows {
		grad := b.Row(i, b.cols)
		if l.drop != nil {
			l.drop(grad, grad, (b.row+i)*l.width+b.col)
		}
		if l.Activation != device.Identity {
			l.kernels.Binary[slopes[l.Activation]](grad, grad, l.active.From(0, b.col).Row(b.row+i, b.cols))
		}
	}
}

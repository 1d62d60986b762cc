package cpu

import (
	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/chain"
	"github.com/kiln/kiln/device/cpu/internal/simd"
)

// fuse compiles as much of a plan as is a chain of layers, and returns the operations that are left.
func (c *compiler) fuse(plan *device.Plan) []device.Op {
	net := chain.Match(plan)
	switch {
	case net == nil:
		return plan.Ops
	case net.Training == nil:
		c.forward(net, nil)
	default:
		c.train(net)
	}
	return net.Rest
}

// layer is a chain's layer with its memory. Its matrices have a row for each row of the batch.
type layer struct {
	chain.Layer
	kernels *simd.Set
	conv    convolution // if Conv is not nil
	width   int         // of out
	density float64     // the share of in that is not zero, or 1 if that is not known

	in, out simd.Matrix
	active  simd.Matrix // out before its dropout
	grad    simd.Matrix // in training: that of the sums, before the activation but after pooling
	choices []int32     // in training: the winners of the pooling windows
	drop    func(dst, x []float32, first int)
}

// forward adds the stages from the data set to the last layer's output. If there are labels, it
// gathers them too.
func (c *compiler) forward(net *chain.Net, labels *labels) []*layer {
	x, density := c.input(net, labels)
	layers := make([]*layer, len(net.Layers))
	for i := range layers {
		l := &layer{Layer: net.Layers[i], kernels: c.Set, width: net.Layers[i].Outputs, density: density, in: x}
		if l.Conv != nil {
			l.conv = newConvolution(*l.Conv, l.Pool)
			l.width = imageLen(l.conv.pooled())
		}
		switch last := i == len(layers)-1; {
		case last:
			l.out = matrix(c.values.Floats(l.Out), l.width)
		case l.Conv != nil:
			l.out = matrix(floats(net.Batch*l.width), l.width)
		default:
			l.out = staggered(net.Batch, l.width)
		}
		if l.active = l.out; l.Dropout != nil {
			l.active, l.drop = like(l.out), c.dropper(*l.Dropout)
		}
		if net.Training != nil {
			if l.grad = like(l.out); l.Pool > 1 {
				l.choices = make([]int32, net.Batch*l.width)
			}
		}
		c.layerForward(l, net.Batch)
		layers[i], x, density = l, l.out, 1
	}
	return layers
}

// input adds the stages that make the first layer's input, and returns it with its density.
func (c *compiler) input(net *chain.Net, labels *labels) (x simd.Matrix, density float64) {
	first := net.Layers[0]
	width := c.values.Plan.At(first.In).Len / net.Batch
	if net.Gather == nil {
		return matrix(c.values.Floats(first.In), width), 1
	}
	if net.Warp != nil {
		c.add(c.gather(*net.Gather, matrix(c.values.Floats(net.Warp.X), width), labels, byRows))
		c.warp(*net.Warp, byRows)
		return matrix(c.values.Floats(first.In), width), 1
	}
	x = staggered(net.Batch, width)
	if sliced(first, net.Batch) {
		s, read := c.gatherer(*net.Gather, x, labels)
		c.add(newSlicing(net.Batch, width).over(s, func(_ int, b block, s scratch) { read(b, s) }))
	} else {
		c.add(c.gather(*net.Gather, x, labels, byRows))
	}
	return x, c.source(*net.Gather).density()
}

// sliced reports whether a layer's weights outweigh its outputs by enough to be worth slicing.
func sliced(l chain.Layer, batch int) bool {
	return l.Conv == nil && l.Inputs >= max(256, 3*batch) && l.Inputs*l.Outputs > farCache/2
}

// staggered makes a matrix whose rows start on cache lines, and do not all fall in the same few sets
// of the cache, as they would if they were a large power of two apart.
func staggered(rows, cols int) simd.Matrix {
	stride := cols
	if cols > cacheLine {
		stride = roundUp(cols, cacheLine) | cacheLine
	}
	return matrix(floats(rows*stride), stride)
}

func like(m simd.Matrix) simd.Matrix { return matrix(floats(len(m.Data)), m.Stride) }

func (c *compiler) layerForward(l *layer, batch int) {
	weights, bias, relu := c.values.Floats(l.Weights), c.values.Floats(l.Bias), l.Activation == device.ReLU
	var finish func(block)
	if l.drop != nil || l.Activation != device.Identity && !relu {
		finish = l.activate
	}
	if l.Conv != nil {
		c.add(c.convolve(l.conv, convPass{
			name: "conv-layer", x: l.in, out: l.active, filter: weights, bias: bias, relu: relu,
			fused: true, choices: l.choices, finish: finish,
		}))
		return
	}
	p := product{
		name: "dense-layer", m: batch, n: l.Outputs, k: l.Inputs, a: l.in, b: matrix(weights, l.Outputs),
		out: l.active, bias: bias, relu: relu, finish: finish, batched: true,
		// With a row or two, reading the weights is all the work, so any zero is worth finding.
		sparse: batch < 3 || l.density < 0.36 && l.Outputs >= 4*c.Lanes,
	}
	if sliced(l.Layer, batch) {
		c.multiplySliced(newSlicing(batch, l.Inputs), p)
	} else {
		c.add(c.fetching(c.multiply(p), weights))
	}
}

// activate does to a block of the sums what the product did not: any activation but ReLU, and dropout.
func (l *layer) activate(b block) {
	for i := range b.rows {
		x := b.Row(i, b.cols)
		if l.Activation != device.ReLU && l.Activation != device.Identity {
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

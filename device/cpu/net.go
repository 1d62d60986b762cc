package cpu

import (
	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/chain"
)

// fuse compiles as much of a plan as is a chain of layers, and returns the operations that are left.
func (c *compiler) fuse(plan *device.Plan) []device.Op {
	net := chain.Match(plan)
	if net == nil {
		return plan.Ops
	}
	switch c.merging = true; {
	case net.Training == nil:
		c.forward(net, nil)
	case c.sideBySide(net):
		c.trainSideBySide(net)
	default:
		c.train(net)
	}
	c.merging = false
	return net.Rest
}

// forward adds the stages from the data set to the last layer's output. If there are labels, it
// gathers them too.
func (c *compiler) forward(net *chain.Net, labels *labels) []*layer {
	layers := make([]*layer, len(net.Layers))
	for i := range layers {
		l := c.layer(net, i)
		if i == 0 {
			c.input(net, l, labels)
		} else {
			l.read(layers[i-1].out)
		}
		if l.Conv != nil {
			c.convForward(l)
		} else {
			c.denseForward(l)
		}
		layers[i] = l
	}
	return layers
}

// input adds the stages that make the first layer's input.
func (c *compiler) input(net *chain.Net, l *layer, labels *labels) {
	width := c.values.Plan.At(l.In).Len / net.Batch
	if net.Warp != nil {
		c.gather(*net.Gather, matrix(c.values.Floats(net.Warp.X), width), labels)
		c.warp(*net.Warp)
	}
	if net.Warp != nil || net.Gather == nil {
		l.read(matrix(c.values.Floats(l.In), width))
		return
	}

	var work []float32
	if l.Conv == nil && l.Outputs >= 4*c.Lanes {
		var densities []float32
		if densities, l.density = c.source(*net.Gather).densities(); l.density < sparseForward {
			work = densities
			c.Affine(work, work, 1, 0.03) // an input that is always zero still takes some
		}
	}
	if !l.worthSlicing() {
		l.in = staggered(net.Batch, width)
		c.gather(*net.Gather, l.in, labels)
		return
	}
	l.slicing = newSlicing(net.Batch, width, l.Outputs, work).apart()
	s, read := c.gatherer(*net.Gather, labels)
	c.add(l.slicing.overRows(s, func(i, from, to int, s scratch) { read(l.slicing.slices[i], from, to, s) }))
}

// Densities of a dense layer's input below which it pays to skip the zeros.
const (
	sparseForward = 0.4
	sparseUpdate  = 0.6
)

func (c *compiler) denseForward(l *layer) {
	weights := c.values.Floats(l.Weights)
	p := product{
		name: "dense-layer", m: l.batch, n: l.Outputs, k: l.Inputs, a: l.in, b: matrix(weights, l.Outputs), batched: true,
		out: l.active, bias: c.values.Floats(l.Bias), relu: l.Activation == device.ReLU, finish: l.activate,
		// With a row or two, reading the weights is all the work, so any zero is worth finding.
		sparse: l.density < sparseForward || l.batch <= 2,
	}
	if l.slicing != nil {
		c.slicedForward(l.slicing, p)
	} else {
		c.add(c.fetching(c.multiply(p), weights))
	}
}

func (c *compiler) convForward(l *layer) {
	c.convolve(l.conv, convPass{
		name: "conv-layer", x: l.in, filter: c.values.Floats(l.Weights),
		result: l.active, bias: c.values.Floats(l.Bias), relu: l.Activation == device.ReLU, finish: l.activate, choices: l.choices,
	})
}

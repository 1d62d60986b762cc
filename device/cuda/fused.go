//go:build cuda

package cuda

import (
	"slices"

	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/chain"
)

// canFuse reports whether the fused kernels can run a net. They need each pooling window to fit in a
// tile, and a warp to follow the gather's counter.
func canFuse(net *chain.Net) bool {
	return !slices.ContainsFunc(net.Layers, func(l chain.Layer) bool { return l.Pool*l.Pool > medium.rows }) &&
		(net.Warp == nil || net.Warp.Step == net.Gather.Step)
}

// layerOf describes all that follows a layer's product, but for dropout.
func (b *builder) layerOf(l chain.Layer) layerPart {
	part := plainLayer(b.at(l.Out), 0)
	part.bias, part.activation = b.at(l.Bias), i32(l.Activation)
	if l.Pool > 1 {
		part.pooling = poolingOf(device.PoolShape{In: l.Conv.Result(), Size: l.Pool})
	}
	return part
}

// layer appends the one product that makes a layer's output from in.
func (b *builder) layer(net *chain.Net, index int, in address, part layerPart) {
	l := net.Layers[index]
	if l.Conv == nil {
		b.forward(matmulNN.of(shape{a: in, b: b.at(l.Weights), m: net.Batch, n: l.Outputs, k: l.Inputs}), part)
		return
	}
	product := convOutput(*l.Conv, l.Pool, in, b.at(l.Weights))
	if bands, ok := b.gpu.banding(net); ok && index == 0 {
		b.directForward(bands, product.shape, part)
	} else {
		b.forward(product, part)
	}
}

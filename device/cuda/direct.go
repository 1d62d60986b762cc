//go:build cuda

package cuda

import (
	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/chain"
)

// banding cuts a net's first layer into bands of each image, for the kernels of kernels/direct.cu.
type banding struct {
	layer        chain.Layer
	batch        int
	rows, cols   int // of windows in a band
	bands, pitch int
}

// banding reports whether the direct kernels suit a net's first layer, and how they would take it.
func (l limits) banding(net *chain.Net) (d banding, ok bool) {
	layer := net.Layers[0]
	if layer.Conv == nil || layer.Conv.In.Channels >= 4 || layer.Pool != 2 {
		return d, false
	}
	result, channels := layer.Conv.Result(), layer.Conv.In.Channels
	d = banding{layer: layer, batch: net.Batch, cols: result.Width / 2}
	// The pitch keeps the four patches of a window in different banks.
	d.pitch = (2*d.cols + layer.Conv.KernelW - 1) * channels
	for d.pitch%warpSize <= channels || d.pitch%warpSize >= warpSize-channels {
		d.pitch++
	}
	// Bands are as tall as fit, but short enough to give most multiprocessors two.
	rows := result.Height / 2
	for d.rows = ceilDiv(rows, ceilDiv(3*l.multiprocessors, 2*net.Batch)); d.rows > 0; d.rows-- {
		if d.bands = ceilDiv(rows, d.rows); max(d.forwardShared(), d.gradientShared()) <= usualShared {
			d.rows = ceilDiv(rows, d.bands)
			return d, d.blocks()*(layer.Inputs+1)*4*quads(layer.Outputs) <= device.MaxLen // its partial sums
		}
	}
	return d, false
}

func (d banding) bandSize() int { return 4 * quads((2*d.rows+d.layer.Conv.KernelH-1)*d.pitch) }

func (d banding) forwardJobs() int  { return ceilDiv(d.layer.Outputs, directFilters) }
func (d banding) gradientJobs() int { return ceilDiv(d.layer.Inputs, directTaps) * d.layer.Outputs }

func (d banding) forwardShared() int {
	return 4 * (d.bandSize() + d.layer.Inputs*directFilters*d.forwardJobs())
}

func (d banding) gradientShared() int {
	return 4 * (d.bandSize() + 2*d.rows*d.cols*d.layer.Outputs + (directTaps+1)*max(blockThreads, d.gradientJobs()))
}

func (d banding) blocks() int { return d.batch * d.bands }

func (d banding) args(product productPart, layer layerPart, jobs int) *directArgs {
	return &directArgs{
		product: product, layer: layer, bands: divisor(d.bands), band_rows: u32(d.rows),
		pitch: divisor(d.pitch), band_size: u32(d.bandSize()), jobs: divisor(jobs),
	}
}

// directForward appends the layer's convolution, whose shape is s.
func (b *builder) directForward(d banding, s shape, layer layerPart) {
	directConvKernel.add(b, d.blocks(), d.forwardShared(), d.args(b.split(s, 1), layer, d.forwardJobs()))
}

// directGradient appends the gradient of the layer's filters, given that of its pooled output, and
// returns the product whose splits are left to add up.
func (b *builder) directGradient(d banding, in address, layer layerPart) productPart {
	s := convFilter(*d.layer.Conv, in, layer.gradient).shape
	s.patches = convOutput(*d.layer.Conv, 2, 0, 0).patches
	product := b.split(s, d.blocks())
	if product.partials == 0 {
		product.partials = b.partials(s, 1)
	}
	directFilterGradientKernel.add(b, d.blocks(), d.gradientShared(), d.args(product, layer, d.gradientJobs()))
	return product
}

//go:build cuda

package cuda

import (
	"math"

	"github.com/kiln/kiln/device"
)

// shape is a matrix product [m, n] = a [m, k] · b [k, n], however its operands are stored.
type shape struct {
	a, b    address
	m, n, k int
	patches patchesPart // if a is images under a convolution
}

// window is the number of rows that pooling folds into one, which must share a block.
func (s shape) window() int { return max(int(s.patches.window.value), 1) }

// product is a shape with the kernels that can compute it.
type product[Args any] struct {
	form[Args]
	shape
}

func (f form[Args]) of(s shape) product[Args] { return product[Args]{f, s} }

// patchesOf describes the patches of images in, from which a convolution makes out, pooled.
func patchesOf(s device.ConvShape, in, out device.Images, top, left, pool int) patchesPart {
	return patchesPart{
		channels: divisor(in.Channels), span: divisor(s.KernelW * in.Channels), taps: divisor(s.KernelH * s.KernelW),
		height: u32(in.Height), width: u32(in.Width), top: u32(top), left: u32(left),
		rows: divisor(out.Height / pool), cols: divisor(out.Width / pool), pool: divisor(pool), window: divisor(pool * pool),
	}
}

func convOutput(s device.ConvShape, pool int, x, filter address) product[layerArgs] {
	top, left := s.Padding()
	pooled := device.PoolShape{In: s.Result(), Size: pool}.Result()
	return convForward.of(shape{
		a: x, b: filter, m: pooled.Len() / s.Filters * pool * pool, n: s.Filters, k: s.FilterLen() / s.Filters,
		patches: patchesOf(s, s.In, s.Result(), top, left, pool),
	})
}

// convInput is the convolution of the output's gradient with the filters turned half round.
func convInput(s device.ConvShape, gradient, filter address) product[layerArgs] {
	top, left := s.Padding()
	return convInputGradient.of(shape{
		a: gradient, b: filter, m: s.In.Len() / s.In.Channels, n: s.In.Channels, k: s.FilterLen() / s.In.Channels,
		patches: patchesOf(s, s.Result(), s.In, s.KernelH-1-top, s.KernelW-1-left, 1),
	})
}

func convFilter(s device.ConvShape, x, gradient address) product[gradientArgs] {
	forward := convOutput(s, 1, x, 0)
	return convFilterGradient.of(shape{a: x, b: gradient, m: forward.k, n: forward.n, k: forward.m, patches: forward.patches})
}

// tiling is one way to cut a product into blocks.
type tiling struct {
	tile
	usedRows     int // of the tile's: whole pooling windows
	down, across int
	splits       int
	slabs        int // to a split
	cycles       float64
}

func (t tiling) blocks() int { return t.down * t.across * t.splits }

// secondLaunch is the further cost of a tiling whose splits need a kernel of their own to add them up.
func secondLaunch(t tiling) float64 { return launchCycles * float64(flag(t.splits > 1)) }

// bestTiling finds the quickest by the cost model, with each tiling's further cost.
func (l limits) bestTiling(tiles []tile, s shape, further func(tiling) float64) tiling {
	best := tiling{cycles: math.Inf(1)}
	for _, tile := range tiles {
		t := tiling{tile: tile, usedRows: tile.rows / s.window() * s.window(), across: ceilDiv(s.n, tile.cols)}
		if t.usedRows == 0 {
			continue
		}
		t.down = ceilDiv(s.m, t.usedRows)
		slabs, most := ceilDiv(s.k, tile.depth), 1
		if s.window() == 1 {
			most = max(1, min(slabs, 4*l.multiprocessors, maxSplitSize/(s.m*s.n)))
		}
		for splits := 1; splits <= most; splits++ {
			t.slabs = ceilDiv(slabs, splits)
			t.splits = ceilDiv(slabs, t.slabs)
			if t.cycles = l.cycles(t, s) + further(t); t.cycles < best.cycles {
				best = t
			}
		}
	}
	return best
}

// cycles estimates a tiling's time as that of the multiprocessor with the most blocks.
func (l limits) cycles(t tiling, s shape) float64 {
	turns := ceilDiv(t.blocks(), l.multiprocessors)
	cycles := float64(turns) * float64(t.slabs*t.slabCycles+t.finishCycles)
	if min(turns, t.resident)*t.threads < busyThreads {
		cycles *= 1 + idlePenalty
	}
	if t.splits > 1 { // the partial sums are written and read again
		cycles += latencyCycles + float64(2*4*t.splits*s.m*s.n)/float64(bytesPerCycle*l.multiprocessors)
	}
	return latencyCycles + cycles
}

// stages is the number of slabs that a block keeps in shared memory. More than two help only where copies
// are asynchronous, and only while the blocks still fit side by side.
func (l limits) stages(t tiling) int {
	if l.capability < 80 {
		return 2
	}
	const reserved = 1024 // by the driver for each block, and maxShared allows for one
	return max(2, min(t.stages, t.slabs+1, (l.maxShared-(t.resident-1)*reserved)/(t.resident*t.slabBytes)))
}

// split gives the kernels' view of a product whose terms are cut into splits.
func (b *builder) split(s shape, splits int) productPart {
	const perLane, maxLanes = 8, 16
	part := productPart{
		a: s.a, b: s.b, m: u32(s.m), n: u32(s.n), k: u32(s.k), patches: s.patches, splits: i32(splits),
		lanes: i32(min(powerAbove(ceilDiv(splits, perLane)), maxLanes)), quads: divisor(quads(s.n)),
	}
	if splits > 1 {
		part.partials = b.partials(s, splits)
	}
	return part
}

func (b *builder) partials(s shape, splits int) address {
	return b.workspace(splits * (s.m + 1) * 4 * quads(s.n))
}

// tiled gives the kernels' view of a tiled product, and the shared memory that it needs.
func (b *builder) tiled(s shape, t tiling) (part productPart, shared int) {
	part, stages := b.split(s, t.splits), b.gpu.stages(t)
	part.stages, part.tile_rows, part.split_depth = i32(stages), u32(t.usedRows), u32(t.slabs*t.depth)
	part.down, part.across = divisor(t.down), divisor(t.across)
	return part, stages * t.slabBytes
}

// sumThreads is the number of threads that add up a split product.
func sumThreads(p productPart) int { return int(p.m+1) * int(p.quads.value) * int(p.lanes) }

// multiply appends a product, and the kernel that adds up its splits if it has any.
func multiply[Args any](b *builder, p product[Args], sum kernel[Args], with func(productPart) Args) {
	t := b.gpu.bestTiling(p.tiles, p.shape, secondLaunch)
	part, shared := b.tiled(p.shape, t)
	args := with(part)
	p.kernels[t.tile].add(b, t.blocks(), shared, &args)
	if t.splits > 1 {
		sum.spread(b, sumThreads(part), args)
	}
}

// forward appends a product that becomes a layer's output.
func (b *builder) forward(p product[layerArgs], layer layerPart) {
	multiply(b, p, sumOutputsKernel, func(part productPart) layerArgs { return layerArgs{part, layer} })
}

// backward appends a product that is the gradient of a layer's output.
func (b *builder) backward(p product[layerArgs], layer layerPart) {
	multiply(b, p, sumInputGradientsKernel, func(part productPart) layerArgs { return layerArgs{part, layer} })
}

// weightGradient appends a product that is the gradient of weights, and is stored.
func (b *builder) weightGradient(p product[gradientArgs], out address) {
	multiply(b, p, sumWeightGradientsKernel, func(part productPart) gradientArgs { return gradientArgs{product: part, out: out} })
}

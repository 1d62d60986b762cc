package cpu

import (
	"github.com/kiln/kiln/device"
	"github.com/kiln/kiln/device/cpu/internal/simd"
)

// tiling is a convolution by Winograd's method, which treats a 6×6 tile of the image and a filter as
// polynomials, and multiplies their values at 36 points. That gives 4×4 outputs of a 3×3 filter, or 2×2 of
// a 5×5 one, for 36 multiplications in place of 144 or 100. Across the channels, each point is one
// matrix product.
type tiling struct {
	convolution
	step         int // the side of a tile's outputs
	down, across int // tiles in an image
}

// tile reports whether the method pays for a convolution.
func (c *compiler) tile(v convolution) (t tiling, pays bool) {
	if v.kernelH != v.kernelW || v.kernelH != 3 && v.kernelH != 5 {
		return t, false
	}
	step := side + 1 - v.kernelH
	t = tiling{v, step, divUp(v.out.Height, step), divUp(v.out.Width, step)}
	return t, 5*c.tilingCost(t) < 4*c.convCost(v)
}

func (c *compiler) tilingCost(t tiling) int {
	in, out := divUp(t.in.Channels, c.Lanes), divUp(t.out.Channels, c.Lanes)
	products := c.arithmetic(tilePoints * t.in.Channels * out * c.Lanes)
	transforms, filters := 300*in+60*t.step*out, 3*t.kernelH*t.kernelW*products
	return t.in.Batch*t.down*t.across*(products+transforms) + filters
}

// winograd takes a bunch of images at a time, and their tiles in chunks, so that the values at all the
// points stay in the L2 cache.
type winograd struct {
	*compiler
	convPass
	tiling
	whole        convolution // a larger one, which the tiles cover exactly
	bunch, chunk int

	toPoints, fromPoints []float32
	filters              simd.Matrix // a matrix [channels, filters] in each row, for each point
	zeros                []float32
	channels             []int32
	pools                simd.Windows

	// A chunk goes through these in turn. Their data is in the scratch.
	frames, values, products, pixels         simd.Squares
	framesAt, valuesAt, productsAt, pixelsAt span
	choicesAt                                span
}

// winograd makes the stage that evaluates the filters, and the stage that convolves.
func (c *compiler) winograd(t tiling, p convPass) (evaluate, convolve stage) {
	const mostTiles = 54
	in, out, count, taps := t.in.Channels, t.out.Channels, t.down*t.across, t.kernelH*t.kernelW
	w := &winograd{
		compiler: c, convPass: p, tiling: t, whole: t.convolution, bunch: floorPowerOfTwo(max(1, mostTiles/count)),
		filters: staggered(tilePoints, in*out), zeros: floats(max(in, out)), channels: offsets(in, 1),
	}
	w.whole.out.Height, w.whole.out.Width, w.chunk = t.down*t.step, t.across*t.step, evenly(w.bunch*count, mostTiles)
	if w.bias == nil {
		w.bias = w.zeros[:out]
	}
	var atPoints []float32
	w.toPoints, w.fromPoints, atPoints = winogradMatrices(t.kernelH)
	evaluate = c.multiply(product{
		name: "winograd-filters", m: tilePoints, n: in * out, k: taps,
		a: matrix(atPoints, taps), b: matrix(p.filter, in*out), out: w.filters,
	})

	tiles := func(image, line, pixel int) simd.Squares {
		corners := cross(offsets(w.bunch, image), offsets(t.down, t.step*line), offsets(t.across, t.step*pixel))
		return simd.Squares{Corners: corners, Down: line, Right: pixel}
	}
	tileStride, pointStride := stagger(tilePoints*in), stagger(w.chunk*out)
	w.frames = tiles(w.whole.frameLen(), w.whole.line(), in)
	w.values = simd.Squares{Corners: offsets(w.chunk, tileStride), Down: side * in, Right: in}
	w.products = simd.Squares{Corners: offsets(w.chunk, out), Down: side * pointStride, Right: pointStride}
	w.pixels = tiles(imageLen(w.whole.out), w.whole.out.Width*out, out)
	w.pools = windows(t.pooling(), w.pixels.Down, out)

	s := stage{name: p.name + "-winograd", axis: byRows, cost: c.tilingCost(t), ample: divUp(t.in.Batch, w.bunch)}
	w.framesAt, w.valuesAt = s.reserve(w.bunch*w.whole.frameLen()), s.reserve(w.chunk*tileStride)
	w.productsAt, w.pixelsAt = s.reserve(tilePoints*pointStride), s.reserve(w.bunch*imageLen(w.whole.out))
	w.choicesAt = s.reserve(imageLen(t.pooled()))
	return evaluate, s.over(t.in.Batch, 1, func(from, to int, s scratch) {
		for ; from < to; from += w.bunch {
			w.convolve(from, min(w.bunch, to-from), s)
		}
	})
}

func (w *winograd) convolve(first, images int, s scratch) {
	for i := range images {
		w.frame(s.floats(w.framesAt)[i*w.whole.frameLen():], &w.whole, w.x.From(first+i, 0).Data)
	}
	for from, tiles := 0, images*w.down*w.across; from < tiles; from += w.chunk {
		w.multiply(from, min(w.chunk, tiles-from), s)
	}
	for i := range images {
		pixels, size := s.floats(w.pixelsAt)[i*imageLen(w.whole.out):], imageLen(w.pooled())
		done := block{w.result.From(first+i, 0), first + i, 0, 1, size}
		if line := w.out.Width * w.out.Channels; w.pool == 1 {
			w.Copy(matrix(done.Data, line), matrix(pixels, w.pixels.Down), w.out.Height, line)
		} else {
			w.Pool(done.Data, w.winners(done.row*size, s.ints(w.choicesAt)), pixels, w.pools)
		}
		if w.relu {
			w.Unary[device.ReLU](done.Row(0, size), done.Data)
		}
		if w.finish != nil {
			w.finish(done)
		}
	}
}

// multiply finds the outputs of n of a bunch's tiles, from one on.
func (w *winograd) multiply(from, n int, s scratch) {
	some := func(squares simd.Squares, at span, from int) simd.Squares {
		squares.Data, squares.Corners = s.floats(at), squares.Corners[from:][:n]
		return squares
	}
	in, out := w.in.Channels, w.out.Channels
	values, products := some(w.values, w.valuesAt, 0), some(w.products, w.productsAt, 0)
	w.Transform(values, some(w.frames, w.framesAt, from), w.toPoints, w.zeros[:in])
	for point := range tilePoints {
		target := simd.Target{Out: matrix(products.Data[point*products.Right:], out), Width: out, Floor: simd.NoFloor}
		tiles := simd.Table{Data: values.Data[point*in:], Rows: values.Corners, Cols: w.channels}
		w.Dense(target, tiles, matrix(w.filters.From(point, 0).Data, out))
	}
	w.Transform(some(w.pixels, w.pixelsAt, from), products, w.fromPoints, w.bias)
}

// A convolution's patches as an operand of a product. The matrix is never stored, only addressed.
#pragma once

#include "sinks.cuh"

// The patches of a batch of images: a row for each pixel of the result, and a column for each weight of a filter.
// If Pooled, the pixels of each pooling window are neighbouring rows, and those of a dropped edge have none.
template <bool Pooled>
struct PatchMatrix {
  const float* data;
  const Patches& p;
  unsigned rows, cols;

  DEVICE bool in_quads() const { return p.channels.value % 4 == 0; }

  DEVICE Place outer(unsigned row) const {
    const Division window = Pooled ? divide(row, p.window) : Division{row, 0};
    const Division within = Pooled ? divide(window.remainder, p.pool) : Division{0, 0};
    const Division line = divide(window.quotient, p.cols), image = divide(line.quotient, p.rows);
    const unsigned size = Pooled ? p.pool.value : 1;
    const unsigned y = image.remainder * size + within.quotient - p.top;
    const unsigned x = line.remainder * size + within.remainder - p.left;
    return {((image.quotient * p.height + y) * p.width + x) * p.channels.value, row < rows ? y : kOutside, x};
  }

  DEVICE Place inner(unsigned col) const {
    const Division line = divide(col, p.span);
    const unsigned offset = line.quotient * p.width * p.channels.value + line.remainder;
    return {offset, col < cols ? line.quotient : kOutside, divide(line.remainder, p.channels).quotient};
  }

  DEVICE bool holds(unsigned y, unsigned x) const { return y < p.height && x < p.width; }
};

// [weights, filters] = patchesᵀ · gradient.
template <int Tile>
DEVICE void filter_gradient(const GradientArgs& args, unsigned block) {
  const Product& p = args.product;
  multiply<Tile, kAlongResult, kAlongResult>(p, block, PatchMatrix<false>{p.a, p.patches, p.k, p.m},
                                             Matrix{p.b, p.k, p.n}, UpdateSink(args));
}

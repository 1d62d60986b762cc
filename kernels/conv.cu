// Convolutions as implicit matrix products: the matrix of patches is never stored, only addressed, so they run on the
// tiles of product.cuh. Copies are vectors where the channels come in fours.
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

// Filters [taps, channels, filters] turned half round, with a row for each channel and a column for each tap and
// filter. The patches' channels are the filters here, since they are patches of the output's gradient.
struct TurnedFilters {
  const float* data;
  const Patches& p;
  unsigned channels;

  DEVICE bool in_quads() const { return p.channels.value % 4 == 0; }
  DEVICE Place outer(unsigned channel) const { return {channel * p.channels.value, channel, 0}; }

  DEVICE Place inner(unsigned col) const {
    const Division tap = divide(col, p.channels);
    return {(p.taps.value - 1 - tap.quotient) * channels * p.channels.value + tap.remainder, 0, tap.quotient};
  }

  DEVICE bool holds(unsigned y, unsigned x) const { return y < channels && x < p.taps.value; }
};

// [pixels, filters] = patches · filters.
template <int Tile>
DEVICE void convolve(const LayerArgs& args) {
  const Product& p = args.product;
  multiply<Tile, kAlongTerms, kAlongResult>(p, blockIdx.x, PatchMatrix<true>{p.a, p.patches, p.m, p.k},
                                            Matrix{p.b, p.k, p.n}, OutputSink(args));
}

// [input pixels, channels] = patches of the gradient · turned filters.
template <int Tile>
DEVICE void input_gradient(const LayerArgs& args) {
  const Product& p = args.product;
  multiply<Tile, kAlongTerms, kAlongTerms>(p, blockIdx.x, PatchMatrix<false>{p.a, p.patches, p.m, p.k},
                                           TurnedFilters{p.b, p.patches, p.n}, UnwindSink(args));
}

// [weights, filters] = patchesᵀ · gradient.
template <int Tile>
DEVICE void filter_gradient(const GradientArgs& args) {
  const Product& p = args.product;
  multiply<Tile, kAlongResult, kAlongResult>(p, blockIdx.x, PatchMatrix<false>{p.a, p.patches, p.k, p.m},
                                             Matrix{p.b, p.k, p.n}, UpdateSink(args));
}

TILE_KERNEL(conv_medium, LayerArgs, kMedium) { convolve<kMedium>(args); }
TILE_KERNEL(conv_small, LayerArgs, kSmall) { convolve<kSmall>(args); }

TILE_KERNEL(conv_input_gradient_medium, LayerArgs, kMedium) { input_gradient<kMedium>(args); }

TILE_KERNEL(conv_filter_gradient_medium, GradientArgs, kMedium) { filter_gradient<kMedium>(args); }
TILE_KERNEL(conv_filter_gradient_small, GradientArgs, kSmall) { filter_gradient<kSmall>(args); }

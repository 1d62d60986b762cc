// Convolutions as implicit matrix products, on the tiles of product.cuh. Copies are vectors where the channels come
// in fours.
#include "patches.cuh"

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

TILE_KERNEL(conv_medium, LayerArgs, kMedium) { convolve<kMedium>(args); }
TILE_KERNEL(conv_small, LayerArgs, kSmall) { convolve<kSmall>(args); }

TILE_KERNEL(conv_input_gradient_medium, LayerArgs, kMedium) { input_gradient<kMedium>(args); }
TILE_KERNEL(conv_input_gradient_narrow, LayerArgs, kNarrow) { input_gradient<kNarrow>(args); }

TILE_KERNEL(conv_filter_gradient_medium, GradientArgs, kMedium) { filter_gradient<kMedium>(args, blockIdx.x); }
TILE_KERNEL(conv_filter_gradient_small, GradientArgs, kSmall) { filter_gradient<kSmall>(args, blockIdx.x); }

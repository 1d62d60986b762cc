// The first layer of most convolutional nets: one to three channels, and 2 × 2 max pooling.
//
// As a product it would be mostly addressing, since its sums are short and its patches have no vectors in them. Here a
// block holds a band of one image in shared memory, padded with zeros, and reads patches straight from it.
#include "layer.cuh"
#include "product.cuh"

class Band {
 public:
  // Starts copying the block's band.
  DEVICE explicit Band(const DirectArgs& args) : args_(args), p_(args.product.patches) {
    const Division image = divide(blockIdx.x, args.bands);
    const unsigned first_row = image.remainder * args.band_rows, line_size = p_.width * p_.channels.value;
    first_window = (image.quotient * p_.rows.value + first_row) * p_.cols.value;
    windows = min(args.band_rows, p_.rows.value - first_row) * p_.cols.value;
    for (unsigned i = threadIdx.x; i < args.band_size; i += kBlockThreads) {
      const Division line = divide(i, args.pitch);
      const unsigned y = 2 * first_row + line.quotient - p_.top, x = line.remainder - p_.left * p_.channels.value;
      const float* from = args.product.a + ((image.quotient * p_.height + y) * line_size + x);
      start_copy<1>(shared_memory() + i, from, y < p_.height && x < line_size);
    }
  }

  // Waits for the band, and for whatever else the block has brought to shared memory.
  static DEVICE void await() {
    commit_copies();
    await_copies(0);
    sync_block();
  }

  // The rest of shared memory.
  DEVICE float* beyond() const { return shared_memory() + args_.band_size; }

  // Where the patch of a place of a window starts.
  DEVICE unsigned patch(unsigned window, unsigned place) const {
    const Division row = divide(window, p_.cols);
    return (2 * row.quotient + place / 2) * args_.pitch.value + (2 * row.remainder + place % 2) * p_.channels.value;
  }

  // How far into a patch a filter's weight applies.
  DEVICE unsigned offset(unsigned weight) const {
    const Division line = divide(weight, p_.span);
    return line.quotient * args_.pitch.value + line.remainder;
  }

  unsigned first_window, windows;

 private:
  const DirectArgs& args_;
  const Patches& p_;
};

// A thread takes the four pixels of a window under kDirectFilters filters. Beyond the band are the filters, each row
// padded to a whole number of jobs.
KERNEL(direct_conv, DirectArgs, kBlockThreads, 3) {
  const Product& p = args.product;
  const Band band(args);
  const unsigned row_size = kDirectFilters * args.jobs.value, span = p.patches.span.value;
  for (unsigned i = threadIdx.x; i < p.k * row_size; i += kBlockThreads) {
    const unsigned weight = divide(i / kDirectFilters, args.jobs).quotient, filter = i - weight * row_size;
    start_copy<1>(band.beyond() + i, p.b + weight * p.n + filter, filter < p.n);
  }
  const Key key = dropout_key(args.layer.dropout);
  Band::await();

  for (unsigned item = threadIdx.x; item < band.windows * args.jobs.value; item += kBlockThreads) {
    const Division window = divide(item, args.jobs);
    const unsigned first_filter = kDirectFilters * window.remainder;
    const float *line = shared_memory() + band.patch(window.quotient, 0), *weights = band.beyond() + first_filter;
    Quad sums[kDirectFilters / 4][4] = {};
    for (unsigned done = 0; done < p.k; done += span, line += args.pitch.value) {
      for (unsigned i = 0; i < span; i++, weights += row_size) {
        const Quad x = make_quad([&](int place) { return line[band.patch(0, place) + i]; });
        UNROLL
        for (int quad = 0; quad < kDirectFilters / 4; quad++) {
          const Quad w = load_quad(weights + 4 * quad);
          UNROLL
          for (int place = 0; place < 4; place++) {
            sums[quad][place] = make_quad([&](int f) { return fmaf(x[place], w[f], sums[quad][place][f]); });
          }
        }
      }
    }
    UNROLL
    for (int quad = 0; quad < kDirectFilters / 4; quad++) {
      const unsigned row = band.first_window + window.quotient, col = first_filter + 4 * quad;
      if (col < p.n) finish_layer(args.layer, key, row, col, p.n, 4, [&](unsigned place) { return sums[quad][place]; });
    }
  }
}

// Only a window's winner has a gradient, so this takes the gradient as it is before unpooling, and does a quarter of
// the arithmetic. A job is kDirectTaps weights of one filter, and its bias. Threads that have the same job share the
// windows. Each block is one split of the product.
//
// Beyond the band are each window's gradients, where each one's patch starts, and then the threads' sums.
KERNEL(direct_filter_gradient, DirectArgs, kBlockThreads, 3) {
  constexpr int kSums = kDirectTaps + 1;
  const Product& p = args.product;
  const Band band(args);
  const Divisor& filters = args.layer.pooling.channels;
  const unsigned room = args.band_rows * p.patches.cols.value * p.n, jobs = args.jobs.value;
  float *gradients = band.beyond(), *posted = gradients + 2 * room;
  unsigned* patches = reinterpret_cast<unsigned*>(gradients + room);

  const unsigned first = band.first_window * p.n;
  const auto winner = [&](unsigned i) { return args.layer.winners[first + i]; };
  in_flight<8>(threadIdx.x, band.windows * p.n, kBlockThreads, winner, [&](unsigned i, float place) {
    start_copy<1>(gradients + i, p.b + first + i, true);
    patches[i] = band.patch(divide(i, filters).quotient, unsigned(place));
  });
  Band::await();

  const unsigned parts = max(divide(kBlockThreads, args.jobs).quotient, 1u);
  for (unsigned slot = threadIdx.x; slot < parts * jobs; slot += kBlockThreads) {
    const Division part = divide(slot, args.jobs), job = divide(part.remainder, filters);
    const float* taps[kDirectTaps];
    UNROLL
    for (int i = 0; i < kDirectTaps; i++)
      taps[i] = shared_memory() + band.offset(min(kDirectTaps * job.quotient + i, p.m - 1));
    float sums[kSums] = {};
    for (unsigned window = part.quotient; window < band.windows; window += parts) {
      const float g = gradients[window * p.n + job.remainder];
      const unsigned patch = patches[window * p.n + job.remainder];
      UNROLL
      for (int i = 0; i < kDirectTaps; i++) sums[i] = fmaf(taps[i][patch], g, sums[i]);
      sums[kDirectTaps] += g;
    }
    UNROLL
    for (int i = 0; i < kSums; i++) posted[i * parts * jobs + slot] = sums[i];
  }
  sync_block();

  for (unsigned i = threadIdx.x; i < (p.m + 1) * p.n; i += kBlockThreads) {
    const Division row = divide(i, filters);
    const bool is_bias = row.quotient == p.m;
    const unsigned job = (is_bias ? 0 : row.quotient / kDirectTaps) * p.n + row.remainder;
    const float* sums = posted + (is_bias ? kDirectTaps : row.quotient % kDirectTaps) * parts * jobs + job;
    float sum = 0;
    for (unsigned part = 0; part < parts; part++) sum += sums[part * jobs];
    *partial_at(p, blockIdx.x, row.quotient, row.remainder) = sum;
  }
}

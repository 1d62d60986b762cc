// The tiled matrix product under every matmul and convolution.
//
// A block walks along the inner dimension a slab at a time. Asynchronous copies keep the next slabs coming into a
// ring in shared memory, in the layout that each operand has in global memory, so a transposed form costs nothing
// more. Each thread holds a square of sums in registers and reads shared memory only as vectors. Several slices of
// the block share a slab's terms, which keeps a small tile busy.
//
// At the end the sums meet in shared memory, where a sink (sinks.cuh) takes them a quad at a time. A product with too
// few tiles to fill the card is also split along its inner dimension, and sum_splits adds the parts in a fixed order.
#pragma once

#include "basics.cuh"

// An operand is a matrix whose elements are found by adding two places: that of an outer index, and that of an inner
// one, along which elements are neighbours in memory. Those whose y or x falls outside the operand are zeros.
struct Place {
  unsigned offset, y, x;
};

constexpr unsigned kOutside = 1u << 30;

// A row-major matrix.
struct Matrix {
  const float* data;
  unsigned rows, cols;

  DEVICE bool in_quads() const { return cols % 4 == 0; }
  DEVICE Place outer(unsigned row) const { return {row * cols, row, 0}; }
  DEVICE Place inner(unsigned col) const { return {col, 0, col}; }
  DEVICE bool holds(unsigned y, unsigned x) const { return y < rows && x < cols; }
};

// Which of an operand's indices is inner: the terms of the sums, or the rows (for a) or columns (for b) of the result.
enum Along { kAlongTerms, kAlongResult };

// Panel brings one operand's part of each slab to shared memory, and from there to registers. Extent is the tile's
// rows for a, and its columns for b.
template <int TileIndex, int Extent, Along Inner, class Operand>
class Panel {
  static constexpr int kDepth = tile_at(TileIndex).depth, kSide = tile_at(TileIndex).side;
  static constexpr int kSeats = Extent / kSide;  // threads of a slice along the extent
  static constexpr bool kByTerms = Inner == kAlongTerms;
  static constexpr int kPitch = kByTerms ? kDepth + 4 : Extent;
  static constexpr int kAcross = (kByTerms ? kDepth : Extent) / 4, kDown = tile_threads(tile_at(TileIndex)) / kAcross;
  static constexpr int kPasses = (kByTerms ? Extent : kDepth) / kDown;

 public:
  // The tile starts at `first` along the extent. The thread sums at a seat, from a term of each slab on.
  DEVICE Panel(Operand operand, unsigned first, int seat, int term)
      : operand_(operand),
        first_(first),
        write_place_(kept(line(0) * kPitch + 4 * column())),
        read_place_(kept(kByTerms ? position(seat, 0) * kPitch + term : term * kPitch + position(seat, 0))) {
    UNROLL
    for (int pass = 0; pass < (kByTerms ? kPasses : 1); pass++) {
      fixed_[pass] = kByTerms ? operand.outer(first + line(pass)) : operand.inner(first + 4 * column());
      fixed_[pass].offset = kept(fixed_[pass].offset);
    }
  }

  // Starts copying the slab whose first term is k.
  DEVICE void fetch(float* panel, unsigned k) const {
    Place outer[kPasses];
    UNROLL
    for (int pass = 0; pass < kPasses; pass++) outer[pass] = kByTerms ? fixed_[pass] : operand_.outer(k + line(pass));
    if (operand_.in_quads()) {
      return copy<4>(panel + write_place_, outer, kByTerms ? operand_.inner(k + 4 * column()) : fixed_[0]);
    }
#pragma unroll 1
    for (unsigned i = column(); i < 4 * kAcross; i += kAcross) {
      copy<1>(panel + line(0) * kPitch + i, outer, operand_.inner((kByTerms ? k : first_) + i));
    }
  }

  // Where along the extent the thread at a seat has its i-th sum. Neighbouring seats read neighbouring banks.
  static DEVICE int position(int seat, int i) {
    return kByTerms ? seat + i * kSeats : 4 * (seat + i / 4 * kSeats) + i % 4;
  }

  // Reads four of the thread's terms from k on, for each of its positions.
  DEVICE void read(const float* panel, int k, float (&values)[kSide][4]) const {
    UNROLL
    for (int i = 0; i < kSide; i++) {
      const int group = i / 4 * 4, term = i % 4;
      const int place = kByTerms ? position(0, i) * kPitch + k : (k + term) * kPitch + position(0, group);
      const Quad q = load_quad(panel + read_place_ + place);
      UNROLL
      for (int j = 0; j < 4; j++) (kByTerms ? values[i][j] : values[group + j][term]) = q[j];
    }
  }

 private:
  static DEVICE unsigned column() { return threadIdx.x % kAcross; }
  static DEVICE unsigned line(int pass) { return threadIdx.x / kAcross + pass * kDown; }

  template <int Floats>
  DEVICE void copy(float* to, const Place (&outer)[kPasses], Place inner) const {
    UNROLL
    for (int pass = 0; pass < kPasses; pass++) {
      const bool wanted = operand_.holds(outer[pass].y + inner.y, outer[pass].x + inner.x);
      start_copy<Floats>(to + pass * kDown * kPitch, operand_.data + (outer[pass].offset + inner.offset), wanted);
    }
  }

  Operand operand_;
  unsigned first_, write_place_, read_place_;
  Place fixed_[kByTerms ? kPasses : 1];  // the places that stay the same from slab to slab
};

DEVICE float* partial_at(const Product& p, unsigned split, unsigned row, unsigned col) {
  return p.partials + (split * (p.m + 1) + row) * (4 * p.quads.value) + col;
}

// TileProduct is one block's part of a product.
template <int TileIndex, Along InnerA, Along InnerB, class A, class B, class Sink>
class TileProduct {
  static constexpr Tile kTile = tile_at(TileIndex);
  static constexpr int kRows = kTile.rows, kCols = kTile.cols, kDepth = kTile.depth, kSide = kTile.side;
  static constexpr int kSlices = kTile.slices, kThreads = tile_threads(kTile), kSliceThreads = kThreads / kSlices;
  static constexpr int kTerms = kDepth / kSlices;  // of each slab, to a slice
  static constexpr int kSlab = slab_floats(kTile), kPanelA = panel_floats(kTile, kRows);

  // The slices' sums are laid out in the ring, which holds at least two slabs: side by side as far as they fit.
  static constexpr int kSumPitch = kCols + 4, kSheet = kRows * kSumPitch;
  static constexpr int kSheets = kSlices * kSheet + kThreads <= 2 * kSlab ? kSlices : kSlices / 2;
  static_assert(kSheets * kSheet + kThreads <= 2 * kSlab);

  using PanelA = Panel<TileIndex, kRows, InnerA, A>;
  using PanelB = Panel<TileIndex, kCols, InnerB, B>;

 public:
  DEVICE TileProduct(const Product& p, unsigned block) : p_(p) {
    const Division across = divide(block, p.across), down = divide(across.quotient, p.down);
    top_ = down.remainder * p.tile_rows, left_ = across.remainder * kCols, split_ = down.quotient;

    // Lanes that differ in bit 0 share their rows, and those that differ in bit 1 their columns. Shared memory
    // serves such a vector load in two passes where any other takes four.
    constexpr unsigned kPairs = kCols / kSide / 2;
    const unsigned t = threadIdx.x % kSliceThreads;
    slice_ = threadIdx.x / kSliceThreads;
    col_seat_ = t / 4 % kPairs * 2 + t % 2;
    row_seat_ = t / 4 / kPairs * 2 + t / 2 % 2;
  }

  DEVICE void run(A a, B b, Sink sink) {
    accumulate(PanelA(a, top_, row_seat_, slice_ * kTerms), PanelB(b, left_, col_seat_, slice_ * kTerms));
    post_sums();
    if (p_.splits == 1) sink.prepare();
    hand_over(sink);
  }

 private:
  DEVICE bool sums_columns() const { return Sink::kWantsColumnSums && top_ == 0; }

  DEVICE void accumulate(const PanelA& a, const PanelB& b) {
    // The terms up to `fetched` are on their way, and the sums lag behind by all but one slab of the ring.
    const unsigned first = split_ * p_.split_depth, end = kept(min(p_.k, first + p_.split_depth));
    const unsigned lag = kept((p_.stages - 1) * kDepth), ring = kept(p_.stages * kSlab);
    unsigned filling = 0;
    for (unsigned fetched = first; fetched < end + lag; fetched += kDepth) {
      const bool sums = fetched >= first + lag;
      if (sums) {
        await_copies(lag / kDepth - 1);
        sync_block();  // the oldest slab has come, and all are done with the one before, whose place is filled next
      }
      if (fetched < end) {
        a.fetch(shared_memory() + filling, fetched);
        b.fetch(shared_memory() + filling + kPanelA, fetched);
      }
      commit_copies();
      filling = filling + kSlab == ring ? 0 : filling + kSlab;
      if (sums) add_slab(a, b, shared_memory() + filling);
    }
  }

  DEVICE void add_slab(const PanelA& panel_a, const PanelB& panel_b, const float* slab) {
    UNROLL
    for (int k = 0; k < kTerms; k += 4) {
      float a[kSide][4], b[kSide][4];
      panel_a.read(slab, k, a);
      panel_b.read(slab + kPanelA, k, b);
      UNROLL
      for (int term = 0; term < 4; term++) {
        UNROLL
        for (int i = 0; i < kSide; i++) {
          UNROLL
          for (int j = 0; j < kSide; j++) sums_[i][j] = fmaf(a[i][term], b[j][term], sums_[i][j]);
        }
      }
    }
    if (sums_columns()) {
      static_assert(!Sink::kWantsColumnSums || InnerB == kAlongResult);
      UNROLL
      for (int i = 0; i < kDepth * kCols; i += kThreads) column_sum_ += slab[kPanelA + i + threadIdx.x];
    }
  }

  DEVICE void post_sums() const {
    float* sheet = shared_memory() + slice_ % kSheets * kSheet;
    sync_block();
    if (sums_columns()) shared_memory()[kSheets * kSheet + threadIdx.x] = column_sum_;
    if (slice_ < kSheets) post<false>(sheet);
    sync_block();
    if constexpr (kSheets < kSlices) {
      if (slice_ >= kSheets) post<true>(sheet);
      sync_block();
    }
  }

  template <bool Add>
  DEVICE void post(float* sheet) const {
    UNROLL
    for (int i = 0; i < kSide; i++) {
      UNROLL
      for (int j = 0; j < kSide; j += InnerB == kAlongResult ? 4 : 1) {
        float* to = sheet + PanelA::position(row_seat_, i) * kSumPitch + PanelB::position(col_seat_, j);
        if constexpr (InnerB == kAlongResult) {
          const Quad q = make_quad([&](int e) { return sums_[i][j + e]; });
          store_quad(to, Add ? q + load_quad(to) : q);
        } else {
          *to = Add ? sums_[i][j] + *to : sums_[i][j];
        }
      }
    }
  }

  // The sum of Count quads, Stride floats apart in shared memory.
  template <int Count, int Stride>
  static DEVICE Quad gathered(unsigned start) {
    Quad sum = load_quad(shared_memory() + start);
    UNROLL
    for (int i = 1; i < Count; i++) sum = sum + load_quad(shared_memory() + start + i * Stride);
    return sum;
  }

  DEVICE void hand_over(const Sink& sink) const {
    const unsigned col = threadIdx.x % (kCols / 4) * 4, line = threadIdx.x / (kCols / 4);
    if (left_ + col >= p_.n) return;
    const auto deliver = [&](unsigned row, auto at) {
      if (p_.splits > 1) return store_quad(partial_at(p_, split_, row, left_ + col), at(0));
      sink.take(row, left_ + col, at);
    };

    // The sink takes a pooling window of rows at once.
    const unsigned window = sink.window(), first = top_ / window, count = min(p_.tile_rows, p_.m - top_) / window;
#pragma unroll 1
    for (unsigned row = line; row < count; row += kThreads / (kCols / 4)) {
      deliver(first + row, [&](unsigned i) { return gathered<kSheets, kSheet>((row * window + i) * kSumPitch + col); });
    }
    if (sums_columns() && line == 0) {
      deliver(p_.m, [&](unsigned) { return gathered<kThreads / kCols, kCols>(kSheets * kSheet + col); });
    }
  }

  const Product& p_;
  unsigned top_, left_, split_;
  int slice_, row_seat_, col_seat_;
  float sums_[kSide][kSide] = {};
  float column_sum_ = 0;
};

template <int TileIndex, Along InnerA, Along InnerB, class A, class B, class Sink>
DEVICE void multiply(const Product& p, unsigned block, A a, B b, Sink sink) {
  TileProduct<TileIndex, InnerA, InnerB, A, B, Sink>(p, block).run(a, b, sink);
}

// Multiplies two plain matrices.
template <int TileIndex, Along InnerA, Along InnerB, class Sink>
DEVICE void multiply_matrices(const Product& p, unsigned block, Sink sink) {
  const Matrix a = InnerA == kAlongTerms ? Matrix{p.a, p.m, p.k} : Matrix{p.a, p.k, p.m};
  const Matrix b = InnerB == kAlongTerms ? Matrix{p.b, p.n, p.k} : Matrix{p.b, p.k, p.n};
  multiply<TileIndex, InnerA, InnerB>(p, block, a, b, sink);
}

// Does one thread's share of adding up a split product, and gives the sums to the sink.
template <class Sink>
DEVICE void sum_splits(const Product& p, unsigned thread, Sink sink) {
  const Group group{p.lanes};
  const Division place = divide(group.number(thread), p.quads);
  const unsigned row = place.quotient, col = 4 * place.remainder;
  const bool active = row < p.m + Sink::kWantsColumnSums;
  Quad sum = {};
  const auto load = [&](unsigned split) { return load_quad(partial_at(p, split, row, col)); };
  in_flight<8>(group.lane(), active ? p.splits : 0, group.lanes, load, [&](unsigned, Quad part) { sum = sum + part; });
  group.sum(sum);
  if (!active || group.lane() != 0) return;
  sink.prepare();
  sink.take(row, col, [&](unsigned) { return sum; });
}

#define TILE_KERNEL(name, Args, tile) KERNEL(name, Args, tile_threads(tile_at(tile)), tile_at(tile).resident)

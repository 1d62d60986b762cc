// Sums, maxima and their indices along the middle of three dimensions. A bias's gradient is such a sum.
//
// Neighbouring threads take neighbouring elements: inner_lanes of them across the inner dimension, then count_lanes
// along the one that is folded, and the rest of the block take further chunks. Their results meet in a tree in shared
// memory, two floats for each thread. A long fold is cut into chunks, which a second launch folds again.
#include "basics.cuh"

struct Candidate {
  float value;
  unsigned index;

  DEVICE void fold(int function, Candidate other) {
    if (function == kSum) {
      value += other.value;
    } else if (other.beats(*this) || (!beats(other) && other.index < index)) {
      *this = other;
    }
  }

  // A NaN beats every number.
  DEVICE bool beats(Candidate other) const { return !(value <= other.value) && other.value == other.value; }
};

KERNEL(reduce, ReduceArgs, kBlockThreads, 1) {
  const unsigned across = (args.inner + args.inner_lanes - 1) / args.inner_lanes;
  const unsigned lane = threadIdx.x / args.inner_lanes % args.count_lanes;
  const unsigned team = args.inner_lanes * args.count_lanes;
  const unsigned inner = blockIdx.x % across * args.inner_lanes + threadIdx.x % args.inner_lanes;
  const unsigned job = blockIdx.x / across * (kBlockThreads / team) + threadIdx.x / team;
  const unsigned outer = job / args.chunks, first = job % args.chunks * args.chunk;
  const bool active = inner < args.inner && outer < args.outer;

  Candidate mine = {args.function == kSum ? 0.0f : -INFINITY, first};
  if (active) {
    const float* x = args.x + outer * args.count * args.inner + inner;
    const unsigned end = min(first + args.chunk, args.count);
    if (args.function != kSum) mine.value = x[first * args.inner];
    const auto load = [&](unsigned i) { return x[i * args.inner]; };
    in_flight<8>(first + lane, end, args.count_lanes, load,
                 [&](unsigned i, float v) { mine.fold(args.function, {v, i}); });
  }

  Candidate* posted = reinterpret_cast<Candidate*>(shared_memory()) + threadIdx.x;
  for (unsigned half = args.count_lanes / 2; half > 0; half /= 2) {
    if (lane >= half && lane < 2 * half) *posted = mine;
    sync_block();
    if (lane < half) mine.fold(args.function, posted[half * args.inner_lanes]);
  }
  if (active && lane == 0) args.out[job * args.inner + inner] = args.function == kArgMax ? mine.index : mine.value;
}

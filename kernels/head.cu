// The middle of a fused step: from the last large layer's output to its gradient, in one launch.
//
// The small dense layers at the top of a net would each cost two launches and little else. But no row of a batch needs
// another until the weights' gradients are made, so here a block takes one row forward through those layers, scores
// it, and carries its gradient back. The row stays in shared memory, where each gradient replaces its activation.
// Every block reads all the weights, which is why the host sends only small layers.
//
// Further blocks gather the next step's batch meanwhile, into the other of two buffers.
#include "batch.cuh"
#include "loss.cuh"

constexpr int kWarps = kBlockThreads / kWarpSize;

DEVICE unsigned quads_in(unsigned floats) { return (floats + 3) / 4; }

// The least power of two that is at least n.
DEVICE unsigned power_of_two(unsigned n) { return 1u << (32 - __clz(n - 1)); }

// Reads a quad of a row of weights, repeating the row's last past its end. Neither form has a branch, so many reads
// can be in flight.
template <bool InQuads>
DEVICE Quad read_weights(const HeadLayer& l, unsigned k, unsigned col) {
  if (InQuads) return load_quad(l.weights + (k * l.outputs + col));
  return make_quad([&](int i) { return l.weights[k * l.outputs + min(col + i, l.outputs - 1)]; });
}

// Σ in[k] · weights[k, col…] over every stride-th k from first.
template <bool InQuads>
DEVICE Quad column_sums(const HeadLayer& l, const float* in, unsigned first, unsigned stride, unsigned col) {
  struct Term {
    float x;
    Quad w;
  };
  Quad sum = {};
  const auto load = [&](unsigned k) { return Term{in[k], read_weights<InQuads>(l, k, col)}; };
  in_flight<InQuads ? 16 : 8>(first, l.inputs, stride, load, [&](unsigned, Term t) {
    sum = make_quad([&](int i) { return fmaf(t.x, t.w[i], sum[i]); });
  });
  return sum;
}

// Σ weights[k…, col] · gradient[col] over a lane's share of the columns.
template <bool InQuads>
DEVICE Quad row_sums(const HeadLayer& l, const float* gradient, Group group, unsigned k) {
  Quad sum = {};
  const auto load = [&](unsigned col) {
    const Quad g = load_quad(gradient + col);
    return make_quad([&](int i) {
      const Quad w = read_weights<InQuads>(l, min(k + i, l.inputs - 1), col);
      return fmaf(w[3], g[3], fmaf(w[2], g[2], fmaf(w[1], g[1], w[0] * g[0])));
    });
  };
  in_flight<InQuads ? 4 : 1>(4 * group.lane(), l.outputs, 4 * group.lanes, load,
                             [&](unsigned, Quad q) { sum = sum + q; });
  return sum;
}

// Neighbouring threads take neighbouring quads of outputs, of which there are at most kBlockThreads, and the rest of
// the block shares the inputs.
DEVICE void forward(const HeadLayer& l, const float* in, float* sums) {
  const Key key = dropout_key(l.layer.dropout);
  const unsigned across = power_of_two(quads_in(l.outputs)), col = 4 * (threadIdx.x & (across - 1));
  const unsigned first = col < l.outputs ? threadIdx.x / across : l.inputs, parts = kBlockThreads / across;
  Quad sum =
      l.outputs % 4 == 0 ? column_sums<true>(l, in, first, parts, col) : column_sums<false>(l, in, first, parts, col);
  for (unsigned mask = across; mask < kWarpSize; mask *= 2) {
    sum = make_quad([&](int i) { return sum[i] + exchange(sum[i], mask); });
  }
  store_quad(sums + 4 * threadIdx.x, sum);
  sync_block();

  if (4 * threadIdx.x < l.outputs) {
    const unsigned stride = max(across, unsigned(kWarpSize));
    UNROLL
    for (unsigned part = 1; part < kWarps; part++) {
      if (part * stride < kBlockThreads) sum = sum + load_quad(sums + 4 * part * stride + col);
    }
    const Quad out = finish_layer(l.layer, key, blockIdx.x, col, l.outputs, 1, [&](unsigned) { return sum; });
    store_quad(shared_memory() + l.place + col, make_quad([&](int i) { return col + i < l.outputs ? out[i] : 0.0f; }));
  }
  sync_block();
}

// The first warp replaces the logits with their gradient.
DEVICE void score(const ScoreArgs& args, int label, float* logits) {
  if (threadIdx.x < kWarpSize) {
    const Group group{args.objective.lanes};
    const auto logit = [&](unsigned c) { return logits[c]; };
    with_row(group, args.objective.outputs, group.number(threadIdx.x) == 0, logit, [&](const auto& row) {
      const RowLoss loss(args.objective, label, row);
      float* gradient = args.gradient + blockIdx.x * args.objective.outputs;
      row.each([&](int c, float z) { gradient[c] = logits[c] = loss.gradient(c, z, args.scale); });
      if (threadIdx.x == 0) args.loss[blockIdx.x] = loss.value();
    });
  }
  sync_block();
}

// Up to eight lanes, a cache line's worth, share the weights of each quad of inputs.
DEVICE void backward(const HeadLayer& l, const Layer& below, float* in) {
  const Key key = dropout_key(below.dropout);
  const float* gradient = shared_memory() + l.place;
  const Group group{int(min(power_of_two(quads_in(l.outputs)), 8u))};
  for (unsigned first = 0; first < l.inputs; first += 4 * group.number(kBlockThreads)) {
    const unsigned k = first + 4 * group.number(threadIdx.x);
    Quad sum = l.outputs % 4 == 0 ? row_sums<true>(l, gradient, group, k) : row_sums<false>(l, gradient, group, k);
    group.sum(sum);
    if (k < l.inputs && group.lane() == 0) {
      const Quad g = unwind_layer(below, key, span_at(blockIdx.x, k, l.inputs), sum, load_quad(in + k));
      store_quad(in + k, make_quad([&](int i) { return k + i < l.inputs ? g[i] : 0.0f; }));
    }
  }
}

KERNEL(head, HeadArgs, kBlockThreads, 2) {
  if (blockIdx.x >= args.score_blocks) return gather_batch(args.next, blockIdx.x - args.score_blocks);

  const auto input_of = [&](int layer) { return shared_memory() + (layer > 0 ? args.layers[layer - 1].place : 0); };
  const int label = int(args.score.labels[blockIdx.x]);
  const unsigned inputs = args.layers[0].inputs;
  for (unsigned k = 4 * threadIdx.x; k < inputs; k += 4 * kBlockThreads) {
    store_quad(input_of(0) + k, span_at(blockIdx.x, k, inputs).load(args.in));
  }
  sync_block();

  for (int i = 0; i < args.count; i++) forward(args.layers[i], input_of(i), shared_memory() + args.sums);
  score(args.score, label, input_of(args.count));
  for (int i = args.count - 1; i >= (args.below.gradient ? 0 : 1); i--) {
    backward(args.layers[i], i > 0 ? args.layers[i - 1].layer : args.below, input_of(i));
    if (i > 0) sync_block();
  }
}

// The head of a net whose last layer is large, and so has been run as a product.
KERNEL(loss_and_gradient, HeadArgs, kBlockThreads, 2) {
  if (blockIdx.x >= args.score_blocks) return gather_batch(args.next, blockIdx.x - args.score_blocks);
  score_rows<kLoss | kGradient>(args.score, blockIdx.x);
}

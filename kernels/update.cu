// Kernels that finish what products began: the sums of split products, and the optimizer's updates.
#include "loss.cuh"
#include "sinks.cuh"

KERNEL(sum_outputs, LayerArgs, kBlockThreads, 1) { sum_splits(args.product, thread_number(), OutputSink(args)); }

KERNEL(sum_input_gradients, LayerArgs, kBlockThreads, 1) { sum_splits(args.product, thread_number(), UnwindSink(args)); }

KERNEL(sum_weight_gradients, GradientArgs, kBlockThreads, 1) {
  sum_splits(args.product, thread_number(), UpdateSink(args));
}

// One optimizer step on a stored gradient, a quad for each thread.
KERNEL(update, UpdateArgs, kBlockThreads, 1) {
  const unsigned start = 4 * thread_number();
  if (start >= args.length) return;
  const Span span = span_at(0, start, args.length);
  const Quad gradient = span.load(args.gradient);
  update_span(args.optimizer, Pace(args.optimizer, *args.optimizer.step), args.parameter, span, gradient);
}

// The last kernel of a fused step. Once the gradient has been carried back, the layers' updates wait on nothing, so
// they share a launch. For a layer whose product was split it adds up the parts, and for any other it is the product.
TILE_KERNEL(update_layers, UpdateLayersArgs, kSmall) {
  constexpr int kThreads = tile_threads(tile_at(kSmall));
  int layer = 0;
  while (layer < kLayersPerUpdate && blockIdx.x >= args.ends[layer]) layer++;
  const unsigned block = blockIdx.x - (layer > 0 ? args.ends[layer - 1] : 0), thread = block * kThreads + threadIdx.x;
  if (layer == kLayersPerUpdate) return tally_model(args.tally, thread / kWarpSize);

  const GradientArgs& job = args.layers[layer];
  if (job.product.splits > 1) return sum_splits(job.product, thread, UpdateSink(job));
  multiply_matrices<kSmall, kAlongResult, kAlongResult>(job.product, block, UpdateSink(job));
}

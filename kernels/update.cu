// Kernels that finish what products began: the sums of split products, and the optimizer's updates.
#include "loss.cuh"
#include "patches.cuh"

KERNEL(sum_outputs, LayerArgs, kBlockThreads, 1) { sum_splits(args.product, thread_number(), OutputSink(args)); }

KERNEL(sum_input_gradients, LayerArgs, kBlockThreads, 1) {
  sum_splits(args.product, thread_number(), UnwindSink(args));
}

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

// The end of a fused step. Once the gradient has been carried back, no layer's update waits for another's, so they
// share a launch: short products fill the gaps between long ones, and arithmetic overlaps the optimizer's traffic.
// Products that were split take a second launch of this kernel to add them up.
TILE_KERNEL(update_layers, UpdateLayersArgs, kSmall) {
  constexpr int kThreads = tile_threads(tile_at(kSmall));
  int job = 0;
  while (job < kUpdateJobs && blockIdx.x >= args.ends[job]) job++;
  const unsigned block = blockIdx.x - (job > 0 ? args.ends[job - 1] : 0), thread = block * kThreads + threadIdx.x;
  if (job == kUpdateJobs) return tally_model(args.tally, thread / kWarpSize);

  const GradientArgs& layer = args.layers[job];
  switch (args.kinds[job]) {
    case kDenseJob:
      return multiply_matrices<kSmall, kAlongResult, kAlongResult>(layer.product, block, UpdateSink(layer));
    case kConvJob:
      return filter_gradient<kSmall>(layer, block);
    default:
      return sum_splits(layer.product, thread, UpdateSink(layer));
  }
}

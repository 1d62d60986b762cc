// Kernels for softmax, losses and metrics. Up to a warp shares each row, folding it with shuffles.
#include "loss.cuh"

KERNEL(softmax, SoftmaxArgs, kBlockThreads, 1) {
  const Group group{args.lanes};
  const unsigned row = group.number(thread_number());
  const int count = row < args.rows ? args.cols : 0;
  const float* __restrict__ x = args.x + row * count;
  float* __restrict__ out = args.out + row * count;

  const float largest = largest_logit(group, count, [&](int c) { return x[c]; });
  float total = 0;
  each_column(group, count, [&](int c) { total += expf(x[c] - largest); });
  group.sum(total);
  const float log_total = logf(total), share = quick_divide(1.0f, total);
  each_column(group, count, [&](int c) {
    const float d = x[c] - largest;
    out[c] = args.log ? d - log_total : expf(d) * share;
  });
}

KERNEL(cross_entropy, ScoreArgs, kBlockThreads, 1) { score_rows<kLoss>(args, blockIdx.x); }
KERNEL(cross_entropy_gradient, ScoreArgs, kBlockThreads, 1) { score_rows<kGradient>(args, blockIdx.x); }
KERNEL(accuracy, ScoreArgs, kBlockThreads, 1) { score_rows<kHits>(args, blockIdx.x); }
KERNEL(loss_and_accuracy, ScoreArgs, kBlockThreads, 1) { score_rows<kLoss | kHits>(args, blockIdx.x); }

KERNEL(tally, TallyArgs, kBlockThreads, 1) {
  tally_model(args, thread_number() / kWarpSize);
  if (!args.advance) return;
  sync_block();
  if (threadIdx.x == 0) ++*args.step;
}

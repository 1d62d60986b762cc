// Kernels for softmax, losses and metrics. Up to a warp shares each row, folding it with shuffles.
#include "loss.cuh"

KERNEL(softmax, SoftmaxArgs, kBlockThreads, 1) {
  const Group group{args.lanes};
  const unsigned number = group.number(thread_number()), start = number * args.cols;
  const auto logit = [&](unsigned c) { return args.x[start + c]; };
  with_row(group, args.cols, number < args.rows, logit, [&](const auto& row) {
    const float largest = largest_logit(row);
    float total = 0;
    row.each([&](int, float z) { total += expf(z - largest); });
    group.sum(total);
    const float log_total = logf(total), share = quick_divide(1.0f, total);
    row.each(
        [&](int c, float z) { args.out[start + c] = args.log ? z - largest - log_total : expf(z - largest) * share; });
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

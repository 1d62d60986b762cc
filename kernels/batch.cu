// Kernels that start and end a step.
#include "batch.cuh"

KERNEL(gather, BatchArgs, kBlockThreads, 1) { gather_batch(args, blockIdx.x); }

// A thread for each element.
KERNEL(warp, WarpArgs, kBlockThreads, 1) {
  const unsigned element = thread_number();
  if (element >= args.length) return;
  const Division image = divide(element, args.image);
  const float* original = args.x + (element - image.remainder);
  const Transform transform(args.warp, *args.step, image.quotient);
  args.out[element] = transform.sample(image.remainder, [&](unsigned i) { return original[i]; });
}

KERNEL(advance, AdvanceArgs, 1, 1) { *args.counter += args.steps; }

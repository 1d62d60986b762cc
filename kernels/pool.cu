// Max pooling and its gradient. A thread takes four channels of one window where the channels come in fours, and
// otherwise one.
#include "layer.cuh"

template <class Use>
DEVICE void pool_window(const PoolArgs& args, Use use) {
  const Pooling& p = args.pooling;
  const int count = p.channels.value % 4 == 0 ? 4 : 1;
  const Span span = {thread_number() * count, count};
  if (span.start >= args.length) return;
  const Window window(p, span.start);
  const auto at = [&](unsigned place) { return Span{window.at(p, place), count}.load(args.x); };
  use(span, window, Winners(p.size.value * p.size.value, at));
}

KERNEL(max_pool, PoolArgs, kBlockThreads, 1) {
  pool_window(args, [&](Span span, Window, Winners winners) { span.store(args.out, winners.values); });
}

KERNEL(max_pool_gradient, PoolArgs, kBlockThreads, 1) {
  const Pooling& p = args.pooling;
  pool_window(args, [&](Span span, Window window, Winners winners) {
    unpool(p, args.out, span, span.load(args.gradient), winners.places);

    // The last window of each row and column also clears the edge beyond it.
    const unsigned size = p.size.value;
    const unsigned height = window.row + 1 < p.rows.value ? size : p.height - window.row * size;
    const unsigned width = window.col + 1 < p.cols.value ? size : p.width - window.col * size;
    for (unsigned y = 0; y < height; y++) {
      for (unsigned x = y < size ? size : 0; x < width; x++) {
        Span{window.corner + (y * p.width + x) * p.channels.value, span.count}.store(args.out, {});
      }
    }
  });
}

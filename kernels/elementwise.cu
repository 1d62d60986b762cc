// Kernels that work element by element. Each thread takes one quad, with vector loads and stores.
#include "layer.cuh"

// Stores f(span, a) for this thread's quad of a.
template <class F>
DEVICE void map_quad(const MapArgs& args, F f) {
  const unsigned start = 4 * thread_number();
  if (start >= args.length) return;
  const Span span = span_at(0, start, args.length);
  span.store(args.out, f(span, span.load(args.a)));
}

KERNEL(unary, MapArgs, kBlockThreads, 1) {
  map_quad(args, [&](Span, Quad x) {
    if (args.function < kExp) return activate(args.function, x);
    return make_quad([&](int i) {
      return args.function == kExp ? expf(x[i]) : args.function == kLog ? logf(x[i]) : sqrtf(x[i]);
    });
  });
}

DEVICE float combine(int function, float a, float b) {
  switch (function) {
    case kAdd:
      return a + b;
    case kSub:
      return a - b;
    case kMul:
      return a * b;
    case kDiv:
      return a / b;
    case kMax:
      return a > b || a != a ? a : b;
    case kEqual:
      return a == b;
    default:
      return a > b;
  }
}

KERNEL(binary, MapArgs, kBlockThreads, 1) {
  map_quad(args, [&](Span span, Quad a) {
    const Quad b = span.load(args.b);
    if (args.function >= kReLUGrad) return activation_gradient(kReLU + args.function - kReLUGrad, a, b);
    return make_quad([&](int i) { return combine(args.function, a[i], b[i]); });
  });
}

KERNEL(affine, MapArgs, kBlockThreads, 1) {
  map_quad(args, [&](Span, Quad x) { return make_quad([&](int i) { return fmaf(x[i], args.scale, args.shift); }); });
}

KERNEL(dropout, MapArgs, kBlockThreads, 1) {
  map_quad(args, [&](Span span, Quad x) { return drop(args.dropout, dropout_key(args.dropout), span, x); });
}

KERNEL(bias_add, MapArgs, kBlockThreads, 1) {
  map_quad(args, [&](Span span, Quad x) {
    const auto bias = [&](int i) { return args.b + divide(span.start + i, args.cols).remainder; };
    return x + (args.cols.value % 4 == 0 ? load_quad(bias(0)) : make_quad([&](int i) { return *bias(i); }));
  });
}

KERNEL(broadcast, BroadcastArgs, kBlockThreads, 1) {
  const unsigned start = 4 * thread_number();
  if (start >= args.length) return;
  span_at(0, start, args.length)
      .store(args.out, make_quad([&](int i) {
               const Division line = divide(min(start + i, args.length - 1), args.inner);
               return args.x[divide(line.quotient, args.count).quotient * args.inner.value + line.remainder];
             }));
}

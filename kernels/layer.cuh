// What lies between one layer's product and the next: bias, max pooling, activation and dropout, forward and back.
// The plain kernels apply these one at a time, and the fused ones apply them to a product's sums as they finish.
#pragma once

#include "random.cuh"

DEVICE float sigmoid(float x) { return quick_divide(1.0f, 1.0f + expf(-x)); }

DEVICE Quad activate(int activation, Quad x) {
  switch (activation) {
    case kReLU:
      return make_quad([&](int i) { return x[i] < 0 ? 0.0f : x[i]; });  // not fmaxf, which would hide a NaN
    case kSigmoid:
      return make_quad([&](int i) { return sigmoid(x[i]); });
    case kTanh:
      return make_quad([&](int i) { return tanhf(x[i]); });
    default:
      return x;
  }
}

// Carries the gradient g back through an activation whose output was y.
DEVICE Quad activation_gradient(int activation, Quad g, Quad y) {
  switch (activation) {
    case kReLU:
      return make_quad([&](int i) { return y[i] > 0 ? g[i] : 0.0f; });
    case kSigmoid:
      return make_quad([&](int i) { return g[i] * y[i] * (1 - y[i]); });
    case kTanh:
      return make_quad([&](int i) { return g[i] * (1 - y[i] * y[i]); });
    default:
      return g;
  }
}

DEVICE Key dropout_key(const Dropout& d) { return d.step ? Key(d.seed, *d.step) : Key(); }

DEVICE Quad drop(const Dropout& d, Key key, Span span, Quad x) {
  if (!d.step) return x;
  return make_quad([&](int i) { return key.bits(span.start + i) >= d.threshold ? x[i] * d.scale : 0.0f; });
}

// Window is the pixels that pooling folds into one element.
struct Window {
  unsigned corner, row, col, channel;  // corner is the index of its first element

  DEVICE Window(const Pooling& p, unsigned element) {
    const Division pixel = divide(element, p.channels), line = divide(pixel.quotient, p.cols);
    const Division image = divide(line.quotient, p.rows);
    row = image.remainder, col = line.remainder, channel = pixel.remainder;
    const unsigned top = image.quotient * p.height + row * p.size.value;
    corner = (top * p.width + col * p.size.value) * p.channels.value + channel;
  }

  // The index of the element at a place of the window, counting in row order.
  DEVICE unsigned at(const Pooling& p, unsigned place) const {
    const Division offset = divide(place, p.size);
    return corner + (offset.quotient * p.width + offset.remainder) * p.channels.value;
  }
};

// The first largest of at(0), …, at(places − 1), for four windows at once.
struct Winners {
  Quad values, places = {};

  template <class At>
  DEVICE Winners(unsigned count, At at) : values(at(0)) {
    UNROLL
    for (unsigned place = 1; place < count; place++) {
      const Quad x = at(place);
      UNROLL
      for (int i = 0; i < 4; i++) {
        if (x[i] > values[i]) values[i] = x[i], places[i] = float(place);
      }
    }
  }
};

// Sends each gradient of a span to its window's winner, and zeros to the window's other places. The span lies within
// one pixel. An edge that pooling drops is not written.
DEVICE void unpool(const Pooling& p, float* out, Span span, Quad g, Quad winners) {
  const Window window(p, span.start);
  for (unsigned place = 0; place < p.size.value * p.size.value; place++) {
    const Quad share = make_quad([&](int i) { return winners[i] == float(place) ? g[i] : 0.0f; });
    Span{window.at(p, place), span.count}.store(out, share);
  }
}

// Finishes a quad of a layer's output, and stores and returns it. at(place) gives the product's sums at each of the
// places of its pooling window.
template <class At>
DEVICE Quad finish_layer(const Layer& layer, Key key, unsigned row, unsigned col, unsigned cols, unsigned places,
                         At at) {
  const Span span = span_at(row, col, cols);
  const Quad bias = layer.bias ? span_at(0, col, cols).load(layer.bias) : Quad{};
  const Winners winners(places, [&](unsigned place) { return at(place) + bias; });
  const Quad out = drop(layer.dropout, key, span, activate(layer.activation, winners.values));
  if (layer.winners) span.store(layer.winners, winners.places);
  span.store(layer.out, out);
  return out;
}

// The reverse of finish_layer, given the gradient g of a span of the output, and that output. It stores the gradient
// of the product, and returns it as it was before unpooling.
DEVICE Quad unwind_layer(const Layer& layer, Key key, Span span, Quad g, Quad out) {
  if (layer.dropout.step) out = make_quad([&](int i) { return out[i] * layer.dropout.keep; });
  g = activation_gradient(layer.activation, drop(layer.dropout, key, span, g), out);
  if (!layer.winners) {
    span.store(layer.gradient, g);
    return g;
  }
  // Unless the channels come in fours a span may straddle pixels, so its elements go one by one.
  const int piece = layer.pooling.channels.value % 4 == 0 ? 4 : 1;
  Quad rest = g, winners = span.load(layer.winners);
  for (int i = 0; i < span.count; i += piece) {
    unpool(layer.pooling, layer.gradient, Span{span.start + i, piece}, rest, winners);
    rest = {rest[1], rest[2], rest[3]};
    winners = {winners[1], winners[2], winners[3]};
  }
  return g;
}

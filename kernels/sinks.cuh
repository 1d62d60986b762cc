// Where a product's sums go as they finish. This is most of what fusion means here: a plain product is one whose sink
// has nothing to do but store.
//
// A sink reads the step's number when it is made, and works with it only in prepare, so that the read hides behind
// the product. take(row, col, at) is given a quad's sums as at(0), …, at(window() − 1), the rows of a pooling window.
#pragma once

#include "layer.cuh"
#include "optimizer.cuh"
#include "product.cuh"

class LayerSink {
 public:
  static constexpr bool kWantsColumnSums = false;

  DEVICE explicit LayerSink(const LayerArgs& args)
      : layer_(args.layer), cols_(args.product.n), step_(layer_.dropout.step ? *layer_.dropout.step : 0) {}

  DEVICE void prepare() {
    if (layer_.dropout.step) key_ = Key(layer_.dropout.seed, step_);
  }

 protected:
  const Layer& layer_;
  unsigned cols_;
  int64_t step_;
  Key key_;
};

// The product is a layer's input times its weights.
struct OutputSink : LayerSink {
  using LayerSink::LayerSink;

  DEVICE unsigned window() const { return layer_.pooling.size.value * layer_.pooling.size.value; }

  template <class At>
  DEVICE void take(unsigned row, unsigned col, At at) const {
    finish_layer(layer_, key_, row, col, cols_, window(), at);
  }
};

// The product is the gradient of a layer's output.
struct UnwindSink : LayerSink {
  using LayerSink::LayerSink;

  DEVICE unsigned window() const { return 1; }

  template <class At>
  DEVICE void take(unsigned row, unsigned col, At at) const {
    const Span span = span_at(row, col, cols_);
    unwind_layer(layer_, key_, span, at(0), layer_.out ? span.load(layer_.out) : Quad{});
  }
};

// The product is the gradient of a layer's weights. The row after its last is that of the bias.
class UpdateSink {
 public:
  static constexpr bool kWantsColumnSums = true;

  DEVICE explicit UpdateSink(const GradientArgs& args) : args_(args), step_(args.out ? 0 : *args.optimizer.step) {}

  DEVICE void prepare() {
    if (!args_.out) pace_ = Pace(args_.optimizer, step_);
  }

  DEVICE unsigned window() const { return 1; }

  template <class At>
  DEVICE void take(unsigned row, unsigned col, At at) const {
    const bool is_bias = row == args_.product.m;
    const Span span = span_at(is_bias ? 0 : row, col, args_.product.n);
    if (!args_.out) return update_span(args_.optimizer, pace_, is_bias ? args_.bias : args_.weights, span, at(0));
    if (!is_bias) span.store(args_.out, at(0));
  }

 private:
  const GradientArgs& args_;
  int64_t step_;
  Pace pace_;
};

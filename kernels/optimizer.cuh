// The optimizers and their schedules, as device.Update defines them.
#pragma once

#include "basics.cuh"

// Pace is what an update takes from the step's number.
struct Pace {
  float factor;                 // the schedule's share of the rate
  float first = 1, second = 1;  // Adam's corrections, 1 / (1 − β₁ᵗ) and 1 / √(1 − β₂ᵗ)

  Pace() = default;

  // Nearly all in float32, which is many times quicker on most cards. The forms are those that keep their precision
  // near zero: (1 + cos πx) / 2 as sin²(π(1 − x) / 2), and 1 − βᵗ through expm1.
  DEVICE Pace(const Optimizer& o, int64_t step) {
    const Phase& phase = double(step) < o.rising.end ? o.rising : o.falling;
    const float left = fmaxf(float((phase.end - double(step)) * phase.per_step), 0.0f), sine = sinpif(0.5f * left);
    factor = fmaf(phase.from - phase.to, sine * sine, phase.to);
    if (o.rule < kAdam) return;
    const float t = float(step + 1);
    first = -1 / expm1f(t * o.log_beta1);
    second = 1 / sqrtf(-expm1f(t * o.log_beta2));
  }
};

// Updates the weight w and its state m and v, given its gradient g. The rule is an argument of its own, so that a
// caller can choose it once for many weights.
DEVICE void update_weight(const Optimizer& o, int rule, Pace pace, float rate, float decay, float g, float& w, float& m,
                          float& v) {
  const auto flushed = [&](float x) { return fabsf(x) < o.tiny ? 0.0f : x; };
  rate *= pace.factor;
  if (rule == kAdamW) {
    w = fmaf(-rate * decay, w, w);
  } else {
    g = fmaf(decay, w, g);
  }
  if (rule == kMomentum) g = m = flushed(fmaf(o.beta1, m, g));
  if (rule >= kAdam) {
    m = flushed(fmaf(o.beta1, m, o.rest1 * g));
    v = flushed(fmaf(o.beta2, v, o.rest2 * g * g));
    g = quick_divide(m * pace.first, fmaf(quick_sqrt(v), pace.second, o.epsilon));
  }
  w = fmaf(-rate, g, w);
}

// Updates a span of a parameter in global memory.
DEVICE void update_span(const Optimizer& o, Pace pace, const Parameter& p, Span span, Quad g) {
  Quad w = span.load(p.values), m = {}, v = {};
  if (p.first) m = span.load(p.first);
  if (p.second) v = span.load(p.second);
  UNROLL
  for (int i = 0; i < 4; i++) {
    const unsigned model =
        o.models.value == 1 ? 0 : divide(divide(span.start + i, o.cols).quotient, o.models).remainder;
    update_weight(o, o.rule, pace, o.rates[model], o.decays[model], g[i], w[i], m[i], v[i]);
  }
  span.store(p.values, w);
  if (p.first) span.store(p.first, m);
  if (p.second) span.store(p.second, v);
}

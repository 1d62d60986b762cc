// Softmax, cross-entropy and its gradient, accuracy, and the running totals.
//
// A group of lanes shares one row of logits. Each function that takes a group is called by the whole warp, and a
// group with no row passes a count of 0.
#pragma once

#include "layer.cuh"

// Calls visit(c) for this lane's share of a row's columns.
template <class Visit>
DEVICE void each_column(Group group, int count, Visit visit) {
#pragma unroll 4
  for (int c = group.lane(); c < count; c += group.lanes) visit(c);
}

template <class Logit>
DEVICE float largest_logit(Group group, int count, Logit logit) {
  float largest = -INFINITY;
  each_column(group, count, [&](int c) { largest = fmaxf(largest, logit(c)); });
  return group.largest(largest);
}

// The cross-entropy of one row.
class RowLoss {
 public:
  template <class Logit>
  DEVICE RowLoss(const Objective& objective, int count, int label, Logit logit)
      : objective_(objective), labelled_(label >= 0), own_(objective.outputs == 1 ? label - 1 : label) {
    const Group group{objective.lanes};
    weight_ = objective.weights && labelled_ ? objective.weights[label] : 1.0f;
    loss_ = 0;
    if (objective.sigmoid) {
      each_column(group, count, [&](int c) {
        const float z = logit(c);
        loss_ += fmaf(-target(c), z, fmaxf(z, 0.0f)) + log1pf(expf(-fabsf(z)));
      });
      group.sum(loss_);
      return;
    }
    // The targets add up to 1, so the loss is log Σ exp(d) − Σ t·d, where d is each logit less the largest.
    largest_ = largest_logit(group, count, logit);
    float total = 0;
    each_column(group, count, [&](int c) {
      const float d = logit(c) - largest_, t = target(c);
      total += expf(d);
      if (t > 0) loss_ = fmaf(-t, d, loss_);
    });
    group.sum(total, loss_);
    loss_ += logf(total);
    share_ = quick_divide(1.0f, total);
  }

  DEVICE float value() const { return labelled_ ? loss_ * weight_ : 0.0f; }

  // The gradient for column c, whose logit is z, given that of the loss.
  DEVICE float gradient(int c, float z, float upstream) const {
    const float p = objective_.sigmoid ? sigmoid(z) : expf(z - largest_) * share_;
    return labelled_ ? (p - target(c)) * (weight_ * upstream) : 0.0f;
  }

 private:
  DEVICE float target(int c) const { return c == own_ ? objective_.on : objective_.off; }

  const Objective& objective_;
  bool labelled_;
  int own_;  // the label's column
  float weight_, loss_, largest_ = 0, share_ = 0;
};

// Whether the first largest logit is the label's. A row with a NaN is never right.
template <class Logit>
DEVICE bool is_hit(const Objective& objective, int count, int label, Logit logit) {
  const Group group{objective.lanes};
  const float largest = largest_logit(group, count, logit);
  int choice = objective.outputs;
  each_column(group, count, [&](int c) {
    const float z = logit(c);
    if (z == largest) choice = min(choice, objective.outputs == 1 ? int(z > 0) : c);
    if (z != z) choice = -1;
  });
  group.rounds([&](int mask) { choice = min(choice, exchange(choice, mask)); });
  return label >= 0 && choice == label;
}

enum { kLoss = 1, kGradient = 2, kHits = 4 };

// Does one block's share of the Results, a group for each model on each row.
template <int Results>
DEVICE void score_rows(const ScoreArgs& args, unsigned block) {
  const Objective& objective = args.objective;
  const Group group{objective.lanes};
  const unsigned item = group.number(thread_number(block));
  const bool active = item < args.rows * objective.models, leader = active && group.lane() == 0;
  const int count = active ? objective.outputs : 0, label = active ? int(args.labels[item / objective.models]) : -1;
  const unsigned start = item * objective.outputs;
  const auto logit = [&](int c) { return args.logits[start + c]; };

  if constexpr (Results & kHits) {
    const bool hit = is_hit(objective, count, label, logit);
    if (leader) args.hits[item] = hit;
  }
  if constexpr (Results & (kLoss | kGradient)) {
    const RowLoss loss(objective, count, label, logit);
    if (Results & kLoss && leader) args.loss[item] = loss.value();
    if constexpr (Results & kGradient) {
      const float upstream = active && args.upstream ? args.upstream[item] : args.scale;
      const float* __restrict__ logits = args.logits + start;
      float* __restrict__ out = args.gradient + start;
      each_column(group, count, [&](int c) { out[c] = loss.gradient(c, logits[c], upstream); });
    }
  }
}

// A warp adds one model's share of a step, `rows` of them `stride` apart, to its totals. The hits are optional.
DEVICE void add_to_totals(Totals& totals, const float* losses, const float* hits, int rows, int stride, int64_t step) {
  const Group warp{kWarpSize};
  double loss = 0;
  int right = 0;
  each_column(warp, rows, [&](int row) {
    loss += losses[row * stride];
    if (hits) right += int(hits[row * stride]);
  });
  warp.sum(loss, right);
  if (warp.lane() != 0) return;
  totals.loss += loss;
  totals.hits += right;
  totals.rows += rows;
  if (totals.diverged == 0 && !isfinite(loss)) totals.diverged = step + 1;
}

// A warp tallies one model, if there is one of that number.
DEVICE void tally_model(const TallyArgs& args, int model) {
  if (model >= args.models) return;
  const int64_t step = *args.step, left = args.limit - step * args.rows;
  const int rows = args.limit == 0 || left >= args.rows ? args.rows : left > 0 ? int(left) : 0;
  add_to_totals(args.totals[model], args.loss + model, args.hits ? args.hits + model : nullptr, rows, args.models, step);
}

// Softmax, cross-entropy and its gradient, accuracy, and the running totals.
//
// A group of lanes shares one row of logits. Whatever takes a row is called by the whole warp, and a group with no row
// has one of no columns.
#pragma once

#include "layer.cuh"

// A lane's share of a row: each(visit) calls visit(c, z) for each of its columns and their logits.
template <class Logit>
struct RowShare {
  Group group;
  unsigned count;
  Logit logit;

  template <class Visit>
  DEVICE void each(Visit visit) const {
    in_flight<4>(group.lane(), count, group.lanes, logit, visit);
  }
};

// The same for a row with no more columns than lanes, which is read once and takes no loops.
struct ShortRowShare {
  Group group;
  unsigned count;
  float logit;

  template <class Visit>
  DEVICE void each(Visit visit) const {
    if (unsigned(group.lane()) < count) visit(group.lane(), logit);
  }
};

// Calls use with this lane's share of a row, of which logit(c) gives each column.
template <class Logit, class Use>
DEVICE void with_row(Group group, int cols, bool active, Logit logit, Use use) {
  const unsigned count = active ? cols : 0;
  if (cols > group.lanes) return use(RowShare<Logit>{group, count, logit});
  use(ShortRowShare{group, count, unsigned(group.lane()) < count ? logit(group.lane()) : 0.0f});
}

template <class Row>
DEVICE float largest_logit(const Row& row) {
  float largest = -INFINITY;
  row.each([&](int, float z) { largest = fmaxf(largest, z); });
  return row.group.largest(largest);
}

// The cross-entropy of one row.
class RowLoss {
 public:
  template <class Row>
  DEVICE RowLoss(const Objective& objective, int label, const Row& row)
      : objective_(objective),
        labelled_(label >= 0 && label < max(objective.outputs, 2)),
        own_(objective.outputs == 1 ? label - 1 : label) {
    weight_ = objective.weights && labelled_ ? objective.weights[label] : 1.0f;
    loss_ = 0;
    if (objective.sigmoid) {
      row.each([&](int c, float z) { loss_ += fmaf(-target(c), z, fmaxf(z, 0.0f)) + log1pf(expf(-fabsf(z))); });
      row.group.sum(loss_);
      return;
    }
    // The targets add up to 1, so the loss is log Σ exp(d) − Σ t·d, where d is each logit less the largest.
    largest_ = largest_logit(row);
    float total = 0;
    row.each([&](int c, float z) {
      const float d = z - largest_, t = target(c);
      total += expf(d);
      if (t > 0) loss_ = fmaf(-t, d, loss_);
    });
    row.group.sum(total, loss_);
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
template <class Row>
DEVICE bool is_hit(int outputs, int label, const Row& row) {
  const float largest = largest_logit(row);
  int choice = INT32_MAX;
  row.each([&](int c, float z) {
    if (z == largest) choice = min(choice, outputs == 1 ? int(z > 0) : c);
    if (z != z) choice = -1;
  });
  row.group.rounds([&](int mask) { choice = min(choice, exchange(choice, mask)); });
  return label >= 0 && choice == label;
}

enum { kLoss = 1, kGradient = 2, kHits = 4 };

// Does one block's share of the Results, a group for each model on each row.
template <int Results>
DEVICE void score_rows(const ScoreArgs& args, unsigned block) {
  const Objective& objective = args.objective;
  const Group group{objective.lanes};
  const unsigned item = group.number(thread_number(block)), start = item * objective.outputs;
  const bool active = item < args.rows * objective.models, leader = active && group.lane() == 0;
  const int label = active ? int(args.labels[item / objective.models]) : -1;
  const float upstream = active && args.upstream ? args.upstream[item] : args.scale;
  const auto logit = [&](unsigned c) { return args.logits[start + c]; };

  with_row(group, objective.outputs, active, logit, [&](const auto& row) {
    if constexpr (Results & kHits) {
      const bool hit = is_hit(objective.outputs, label, row);
      if (leader) args.hits[item] = hit;
    }
    if constexpr (Results & (kLoss | kGradient)) {
      const RowLoss loss(objective, label, row);
      if (Results & kLoss && leader) args.loss[item] = loss.value();
      if (Results & kGradient)
        row.each([&](int c, float z) { args.gradient[start + c] = loss.gradient(c, z, upstream); });
    }
  });
}

struct Outcome {
  float loss, hit;
};

// A warp adds one model's share of a step to its totals, where outcome(row) gives that of each row.
template <class Outcomes>
DEVICE void add_to_totals(Totals& totals, int rows, int64_t step, Outcomes outcome) {
  const Group warp{kWarpSize};
  double loss = 0;
  int right = 0;
  in_flight<4>(warp.lane(), rows, kWarpSize, outcome,
               [&](unsigned, Outcome o) { loss += o.loss, right += int(o.hit); });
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
  add_to_totals(args.totals[model], rows, step, [&](unsigned row) {
    const unsigned i = row * args.models + model;
    return Outcome{args.loss[i], args.hits ? args.hits[i] : 0.0f};
  });
}

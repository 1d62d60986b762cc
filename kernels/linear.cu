// The persistent kernel: many training steps of linear models in one launch, with the weights never leaving the chip.
//
// A team of blocks trains a few models, and teams do not meet. Each block of a team holds a slice of the features:
// those columns of the batch, and their weights and optimizer state. The bias is the weight of one more feature that
// is always 1. Each block also owns a few rows of the batch. A step is:
//
//   1. Each block multiplies its slice, and posts these partial logits.                         Team barrier.
//   2. Each block adds up the team's partial logits for its rows, and posts their gradients.    Team barrier.
//   3. Each block collects all the gradients, multiplies its slice by them, and updates.        Block barrier.
//
// A block posts only to its own memory and reads that of the others, so a cluster's barrier needs no costly fence.
// Half the threads do that work. The other half choose the next batch's rows during 1, and load it during 2 and 3, when
// the workers mostly wait and leave them room to issue instructions.
//
// Shared memory, where a column is one output of one model:
//
//   inputs                  [2][row quads][4 rows × slice + 4]   this batch and the next
//   weights, first, second  [columns][pitch]
//   rates, decays           [columns]
//   rows                    [batch]                              of the data set, for the next batch
//   labels                  [2][batch]
//   pace                    [1]
//   totals                  [models]
//   partials                [row quads][columns + models][4]     posted in 1
//   gradients               [row quads][columns + models][4]     posted in 2, with each model's losses after them
#include "batch.cuh"
#include "loss.cuh"
#include "optimizer.cuh"

constexpr int kWorkers = kLinearWorkers, kLoaders = kLinearWorkers, kThreads = kWorkers + kLoaders;
constexpr int kColumnTile = kLinearColumnTile;

// A team's blocks post to their outboxes, and read each other's after a barrier. That comes in two halves, so that a
// thread can work between them. This team is one block.
struct BlockTeam {
  static constexpr bool kPostsInPlace = true;  // whether an outbox is the block's shared memory

  DEVICE explicit BlockTeam(const LinearArgs&) {}
  DEVICE unsigned size() const { return 1; }
  DEVICE float* outbox() const { return shared_memory(); }
  DEVICE const float* outbox_of(unsigned) const { return shared_memory(); }
  DEVICE void arrive() const { sync_block(); }
  DEVICE void await() const {}
};

// Blocks of a cooperative grid, which post through global memory. All the grid's teams share its barrier.
class GridTeam {
 public:
  static constexpr bool kPostsInPlace = false;

  DEVICE explicit GridTeam(const LinearArgs& args)
      : size_(args.team_size),
        pitch_(args.layout.end - args.layout.partials),
        first_(args.mail + blockIdx.x / size_ * size_ * pitch_ - args.layout.partials),
        own_(outbox_of(blockIdx.x % size_)) {}

  DEVICE unsigned size() const { return size_; }
  DEVICE float* outbox() const { return own_; }
  DEVICE float* outbox_of(unsigned rank) const { return first_ + rank * pitch_; }
  DEVICE void arrive() const { sync_grid(); }
  DEVICE void await() const {}

 private:
  unsigned size_, pitch_;
  float *first_, *own_;
};

#if HAS_CLUSTERS
// A cluster, whose blocks read each other's shared memory.
template <int Size>
struct ClusterTeam : BlockTeam {
  using BlockTeam::BlockTeam;
  DEVICE unsigned size() const { return Size; }
  DEVICE const float* outbox_of(unsigned rank) const { return remote_memory(rank); }
  DEVICE void arrive() const { arrive_cluster(); }
  DEVICE void await() const { await_cluster(); }
};
#endif

template <class Team>
class Trainer {
 public:
  DEVICE explicit Trainer(const LinearArgs& args)
      : args_(args),
        at_(args.layout),
        team_(args),
        rank_(blockIdx.x % team_.size()),
        first_model_(blockIdx.x / team_.size() * args.team_models.value),
        models_(min(args.team_models.value, args.objective.models - first_model_)) {}

  DEVICE void run() {
    const int64_t first_step = *args_.order.step;
    const bool worker = threadIdx.x < kWorkers;
    for (unsigned i = 4 * threadIdx.x; i < at_.end; i += 4 * kThreads) store_quad(shared(i), {});
    sync_block();
    move_state<true>();

    // Round −1 only loads the first batch, and the last only tallies the step before. The barriers of those two rounds
    // also see that the whole team is running whenever one block reads another's memory.
    for (int round = -1; round <= args_.steps; round++) {
      const int64_t step = first_step + round;
      const bool works = worker && round >= 0 && round < args_.steps, loads = !worker && round + 1 < args_.steps;
      if (works) post_partial_logits(round % 2);
      if (!worker) prepare(step, round > 0 && rank_ == 0);
      team_.arrive();
      const Item item = works ? item_at(0, round % 2) : Item{};  // found while the barrier is crossed
      team_.await();
      if (works) post_gradients(item, round % 2);
      team_.arrive();
      if (loads) load_batch((round + 1) % 2);
      team_.await();
      if (works) collect_gradients();
      if (works) update_weights(round % 2);
      sync_block();
    }
    move_state<false>();
  }

 private:
  static DEVICE float* shared(unsigned place) { return shared_memory() + place; }
  static DEVICE unsigned loader() { return threadIdx.x - kWorkers; }

  DEVICE unsigned batch() const { return args_.order.batch; }
  DEVICE unsigned slice() const { return 4 * args_.feature_quads.value; }
  DEVICE unsigned columns() const { return kColumnTile * args_.column_tiles; }
  DEVICE unsigned used_columns() const { return models_ * args_.objective.outputs; }

  // Both pitches are an odd number of quads, which keeps neighbouring lanes off each other's banks.
  DEVICE unsigned weight_pitch() const { return slice() | 4; }
  DEVICE unsigned input_pitch() const { return 4 * slice() + 4; }
  DEVICE float* inputs(int buffer) const { return shared(at_.inputs + buffer * args_.row_quads.value * input_pitch()); }

  DEVICE unsigned* rows() const { return reinterpret_cast<unsigned*>(shared(at_.rows)); }
  DEVICE Pace& pace() const { return *reinterpret_cast<Pace*>(shared(at_.pace)); }
  DEVICE Totals* totals() const { return reinterpret_cast<Totals*>(shared(at_.totals)); }

  // The place of a row and a column among the partials or the gradients.
  DEVICE unsigned cells_across() const { return columns() + args_.team_models.value; }
  DEVICE unsigned cell(unsigned row, unsigned column) const {
    return (row / 4 * cells_across() + column) * 4 + row % 4;
  }

  // Copies the weights, their state and the totals to shared memory, or back.
  template <bool In>
  DEVICE void move_state() const {
    const auto move = [](auto& global, auto& local) { (In ? local : global) = In ? global : local; };
    const unsigned width = args_.inputs.width, outputs = args_.objective.outputs;
    for (unsigned i = threadIdx.x; i < slice() * used_columns(); i += kThreads) {
      const unsigned column = i % used_columns(), k = i / used_columns(), feature = rank_ * slice() + k;
      if (feature > width) break;
      const Parameter& p = feature < width ? args_.weights : args_.bias;
      const unsigned from =
          ((feature < width ? feature : 0) * args_.objective.models + first_model_) * outputs + column;
      float* local = shared(column * weight_pitch() + k);
      move(p.values[from], local[at_.weights]);
      if (p.first) move(p.first[from], local[at_.first]);
      if (p.second) move(p.second[from], local[at_.second]);
    }
    for (unsigned i = threadIdx.x; rank_ == 0 && i < models_; i += kThreads) {
      move(args_.totals[first_model_ + i], totals()[i]);
    }
    for (unsigned i = threadIdx.x; In && i < used_columns(); i += kThreads) {
      *shared(at_.rates + i) = args_.optimizer.rates[first_model_ + i / outputs];
      *shared(at_.decays + i) = args_.optimizer.decays[first_model_ + i / outputs];
    }
  }

  // The loaders find a step's pace and the next one's rows, and tally the one before. Their last warps are the
  // likeliest to have no rows to choose.
  DEVICE void prepare(int64_t step, bool tallies) const {
    constexpr int kWarps = kLoaders / kWarpSize;
    for (unsigned i = loader(); i < batch(); i += kLoaders) rows()[i] = source_row(args_.order, step + 1, i);
    if (loader() == kLoaders / 2) pace() = Pace(args_.optimizer, step);
    for (unsigned model = kWarps - 1 - loader() / kWarpSize; tallies && model < models_; model += kWarps) {
      add_to_totals(totals()[model], batch(), step - 1,
                    [&](unsigned row) { return Outcome{*shared(at_.gradients + cell(row, columns() + model)), 0}; });
    }
  }

  // A loader keeps to one quad of features and goes down the rows. Past the last feature its scale is 0, and its shift
  // is 1 for the bias.
  DEVICE void load_batch(int buffer) const {
    const Dataset& set = args_.inputs;
    const Division seat = divide(loader(), args_.feature_quads);
    const unsigned down = max(divide(kLoaders, args_.feature_quads).quotient, 1u);
    float* labels = shared(at_.labels + buffer * batch());
    const float first_label = args_.labels[rows()[min(loader(), batch() - 1)]];  // used last, so as not to wait for it

    for (unsigned k = 4 * seat.remainder; k < slice() && seat.quotient < down; k += 4 * kLoaders) {
      const unsigned feature = rank_ * slice() + k;
      const Quad scale = make_quad([&](int i) { return feature + i < set.width ? set.scale : 0.0f; });
      const Quad shift =
          make_quad([&](int i) { return feature + i < set.width ? set.shift : float(feature + i == set.width); });
      with_reader(set, feature, [&](auto read) {
        in_flight<7>(
            seat.quotient, batch(), down, [&](unsigned row) { return read(rows()[row]); },
            [&](unsigned row, Quad raw) {
              const Quad x = make_quad([&](int i) { return fmaf(raw[i], scale[i], shift[i]); });
              store_quad(inputs(buffer) + row * slice() + row / 4 * 4 + k, x);
            });
      });
    }
    if (loader() < batch()) labels[loader()] = first_label;
    for (unsigned i = loader() + kLoaders; i < batch(); i += kLoaders) labels[i] = args_.labels[rows()[i]];
  }

  // The product under both 1 and 3. Forward it gives rows × columns, summing over features with the weights.
  // Otherwise it gives features × columns, summing over rows with the gradients.
  //
  // Four lanes, eight apart, share a tile of 4 lines × kColumnTile columns, and take its quads of terms in turn. They
  // then trade sums until each holds one line, and call use(line, first column, sums). A tile's columns are
  // column_tiles apart.
  template <bool Forward, class Use>
  DEVICE void multiply(int buffer, Use use) const {
    const Divisor& lines = Forward ? args_.row_quads : args_.feature_quads;
    const unsigned terms = (Forward ? args_.feature_quads : args_.row_quads).value;
    const unsigned across = args_.column_tiles, tiles = lines.value * across;
    const unsigned lane = threadIdx.x % kWarpSize, part = lane / 8;
    const unsigned x_step = Forward ? 4 : input_pitch(), y_step = Forward ? 4 : 4 * cells_across();
    const unsigned y_pitch = Forward ? weight_pitch() : 4;

    for (unsigned first = threadIdx.x / kWarpSize * 8; first < tiles; first += kWorkers / 4) {
      // Where the tiles pair up, lanes that differ in bit 0 share their lines and those that differ in bit 1 their
      // columns, which halves the passes that shared memory needs.
      const unsigned tile = min(first + lane % 8, tiles - 1), paired = across % 2 == 0;
      const Division place = divide(tile >> paired, lines);
      const unsigned line = place.remainder, column = (place.quotient << paired) + (tile & paired);
      const float* x = inputs(buffer) + line * (Forward ? input_pitch() : 4) + part * x_step;
      const float* y = shared(Forward ? at_.weights : at_.gradients) + column * y_pitch + part * y_step;

      float sums[4][kColumnTile] = {};
#pragma unroll 2
      for (unsigned term = part; term < terms; term += 4, x += 4 * x_step, y += 4 * y_step) {
        Quad a[4];
        UNROLL
        for (int i = 0; i < 4; i++) a[i] = load_quad(x + i * slice());
        UNROLL
        for (int j = 0; j < kColumnTile; j++) {
          const Quad b = load_quad(y + j * across * y_pitch);
          UNROLL
          for (int e = 0; e < 4; e++) {
            UNROLL
            for (int i = 0; i < 4; i++) sums[i][j] = fmaf(Forward ? a[i][e] : a[e][i], b[e], sums[i][j]);
          }
        }
      }

      const auto trade = [&](float low, float high, unsigned mask) {
        return (lane & mask ? high : low) + exchange(lane & mask ? low : high, mask);
      };
      float mine[kColumnTile];
      UNROLL
      for (int j = 0; j < kColumnTile; j++) {
        const float even = trade(sums[0][j], sums[2][j], 16), odd = trade(sums[1][j], sums[3][j], 16);
        mine[j] = trade(even, odd, 8);
      }
      if (first + lane % 8 < tiles) use(4 * line + part, column, mine);
    }
  }

  DEVICE void post_partial_logits(int buffer) const {
    multiply<true>(buffer, [&](unsigned row, unsigned column, const float (&sums)[kColumnTile]) {
      float* posted = team_.outbox() + at_.partials + cell(row, column);
      UNROLL
      for (int j = 0; j < kColumnTile; j++) posted[4 * j * args_.column_tiles] = sums[j];
    });
  }

  // The team's sum of the partial logits in a cell.
  DEVICE float logit_at(unsigned place) const {
    float sum = 0;
    const auto load = [&](unsigned rank) { return team_.outbox_of(rank)[at_.partials + place]; };
    in_flight<16>(0, team_.size(), 1, load, [&](unsigned, float partial) { sum += partial; });
    return sum;
  }

  // A group of lanes scores each model on each of the block's rows.
  struct Item {
    unsigned logits, loss;  // their cells
    unsigned active;
    int label;
    int left;  // the block's items, from this warp's first on
  };

  // This lane's item, when the block takes those from `first` on.
  DEVICE Item item_at(unsigned first, int buffer) const {
    const Group group{args_.objective.lanes};
    const Division item = divide(first + group.number(threadIdx.x), args_.team_models);
    const unsigned row = rank_ * args_.owned_rows + item.quotient, model = item.remainder;
    const bool active = item.quotient < args_.owned_rows && row < batch() && model < models_;
    const unsigned before = first + group.number(threadIdx.x / kWarpSize * kWarpSize);
    return {kept(cell(row, model * args_.objective.outputs)), kept(cell(row, columns() + model)), kept(active),
            active ? int(*shared(at_.labels + buffer * batch() + row)) : -1,
            int(kept(args_.owned_rows * args_.team_models.value - before))};
  }

  DEVICE void post_gradients(Item item, int buffer) const {
    const Group group{args_.objective.lanes};
    const int at_once = group.number(kWorkers);
    for (unsigned next = at_once; item.left > 0; next += at_once) {
      score(group, item);
      if (item.left <= at_once) break;
      item = item_at(next, buffer);
    }
  }

  DEVICE void score(Group group, Item item) const {
    const Objective& objective = args_.objective;
    const unsigned start = item.logits, count = item.active ? objective.outputs : 0;

    // A lane with several logits keeps them where their gradients will go.
    float* kept_logits = shared(at_.gradients + start);
    const bool several = objective.outputs > group.lanes;
    if (several) {
      const auto load = [&](unsigned c) { return logit_at(start + 4 * c); };
      in_flight<1>(group.lane(), count, group.lanes, load, [&](unsigned c, float z) { kept_logits[4 * c] = z; });
    }
    const auto logit = [&](unsigned c) { return several ? kept_logits[4 * c] : logit_at(start + 4 * c); };
    with_row(group, objective.outputs, item.active, logit, [&](const auto& share) {
      const RowLoss loss(objective, item.label, share);
      float* posted = team_.outbox() + at_.gradients;
      share.each([&](int c, float z) { posted[start + 4 * c] = loss.gradient(c, z, args_.scale); });
      if (item.active && group.lane() == 0) posted[item.loss] = loss.value();
    });
  }

  DEVICE void collect_gradients() const {
    if (team_.size() == 1) return;
    const auto owner = [&](unsigned quad) { return divide(quad, args_.owned_cells).quotient; };
    const auto load = [&](unsigned quad) { return load_quad(team_.outbox_of(owner(quad)) + at_.gradients + 4 * quad); };
    in_flight<2>(threadIdx.x, args_.row_quads.value * cells_across(), kWorkers, load, [&](unsigned quad, Quad g) {
      if (!Team::kPostsInPlace || owner(quad) != rank_) store_quad(shared(at_.gradients + 4 * quad), g);
    });
    sync_first<kWorkers>();
  }

  DEVICE void update_weights(int buffer) const {
    const Optimizer& optimizer = args_.optimizer;
    const Pace pace = this->pace();
    multiply<false>(buffer, [&](unsigned k, unsigned first_column, const float (&gradients)[kColumnTile]) {
      if (rank_ * slice() + k > args_.inputs.width) return;
      // All are read before any is written, so that the five updates overlap. Spare columns are updated to no effect.
      float w[kColumnTile], m[kColumnTile] = {}, v[kColumnTile] = {};
      const auto column = [&](int j) { return first_column + j * args_.column_tiles; };
      const auto state = [&](unsigned place, int j) { return shared(place + column(j) * weight_pitch() + k); };
      UNROLL
      for (int j = 0; j < kColumnTile; j++) {
        w[j] = *state(at_.weights, j);
        if (optimizer.rule >= kMomentum) m[j] = *state(at_.first, j);
        if (optimizer.rule >= kAdam) v[j] = *state(at_.second, j);
      }
      const auto update_all = [&](int rule) {
        UNROLL
        for (int j = 0; j < kColumnTile; j++) {
          const float rate = *shared(at_.rates + column(j)), decay = *shared(at_.decays + column(j));
          update_weight(optimizer, rule, pace, rate, decay, gradients[j], w[j], m[j], v[j]);
        }
      };
      optimizer.rule == kSGD ? update_all(kSGD) : update_all(optimizer.rule);
      UNROLL
      for (int j = 0; j < kColumnTile; j++) {
        *state(at_.weights, j) = w[j];
        if (optimizer.rule >= kMomentum) *state(at_.first, j) = m[j];
        if (optimizer.rule >= kAdam) *state(at_.second, j) = v[j];
      }
    });
  }

  const LinearArgs& args_;
  const LinearLayout& at_;
  const Team team_;
  const unsigned rank_, first_model_, models_;
};

KERNEL(linear_block, LinearArgs, kThreads, 1) { Trainer<BlockTeam>(args).run(); }
KERNEL(linear_grid, LinearArgs, kThreads, 1) { Trainer<GridTeam>(args).run(); }

#if HAS_CLUSTERS
CLUSTER_KERNEL(linear_cluster_4, LinearArgs, kThreads, 4) { Trainer<ClusterTeam<4>>(args).run(); }
CLUSTER_KERNEL(linear_cluster_8, LinearArgs, kThreads, 8) { Trainer<ClusterTeam<8>>(args).run(); }
CLUSTER_KERNEL(linear_cluster_16, LinearArgs, kThreads, 16) { Trainer<ClusterTeam<16>>(args).run(); }
#endif

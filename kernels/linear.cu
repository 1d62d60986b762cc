// The persistent kernel: many training steps of linear models in one launch, with the weights never leaving the chip.
//
// A team of blocks trains a few models, and teams do not meet. Each block of a team holds a slice of the features:
// those columns of the batch, and their weights and optimizer state. The bias is the weight of one more feature that
// is always 1. Each block also owns a few rows of the batch. A step is:
//
//   1. Each block multiplies its slice, and posts these partial logits to the rows' owners.   Team barrier.
//   2. Each owner adds them up, scores its rows, and posts their gradients to the whole team.  Team barrier.
//   3. Each block multiplies its slice by the gradients, and updates its weights.             Block barrier.
//
// Half the threads do that work. The other half load the next batch during 1 and 2, and choose the rows of the batch
// after it during 3.
//
// Shared memory, where a column is one output of one model:
//
//   inputs                  [2][row quads][4 rows × slice + 4]   this batch and the next
//   weights, first, second  [columns][pitch]
//   rates, decays           [columns]
//   logits                  [owned quads][columns][4]
//   rows                    [batch]                              of the data set, for the batch to load next
//   labels                  [2][batch]
//   pace                    [2]
//   totals                  [models]
//   partials                [team][owned quads][columns][4]      posted in 1
//   gradients               [row quads][columns][4]              posted in 2
//   losses                  [batch][models]                      posted in 2, to the first block
#include "batch.cuh"
#include "loss.cuh"
#include "optimizer.cuh"

constexpr int kWorkers = kLinearWorkers, kLoaders = kLinearWorkers, kThreads = kWorkers + kLoaders;
constexpr int kColumnTile = kLinearColumnTile;

// A team posts to places of the layout, and meets at barriers that come in two halves, so that a thread can work
// between them. This team is one block.
struct BlockTeam {
  DEVICE explicit BlockTeam(const LinearArgs&) {}
  DEVICE unsigned size() const { return 1; }
  DEVICE void post(unsigned place, unsigned, float x) const { shared_memory()[place] = x; }
  DEVICE void post_to_all(unsigned place, float x) const { post(place, 0, x); }
  DEVICE const float* mail() const { return shared_memory(); }
  DEVICE void arrive() const {}
  DEVICE void await() const { sync_block(); }
  DEVICE void collect(unsigned, unsigned) const {}
};

// Blocks of a cooperative grid, which post through global memory. All the grid's teams share its barrier.
struct GridTeam {
  const LinearArgs& args;

  DEVICE explicit GridTeam(const LinearArgs& args) : args(args) {}
  DEVICE unsigned size() const { return args.team_size; }
  DEVICE float* mailbox(unsigned rank) const { return args.mail + (blockIdx.x / size() * size() + rank) * args.layout.end; }
  DEVICE void post(unsigned place, unsigned rank, float x) const { mailbox(rank)[place] = x; }
  DEVICE void post_to_all(unsigned place, float x) const { post(place, 0, x); }
  DEVICE const float* mail() const { return args.mail + blockIdx.x * args.layout.end; }
  DEVICE void arrive() const {}
  DEVICE void await() const { sync_grid(); }

  // Brings what was posted to all, between two places, to shared memory.
  DEVICE void collect(unsigned from, unsigned to) const {
    for (unsigned i = from + 4 * threadIdx.x; i < to; i += 4 * kThreads) {
      store_quad(shared_memory() + i, load_quad(mailbox(0) + i));
    }
    sync_block();
  }
};

#if HAS_CLUSTERS
// A cluster, whose blocks post straight to each other's shared memory.
template <int Size>
struct ClusterTeam : BlockTeam {
  using BlockTeam::BlockTeam;
  DEVICE unsigned size() const { return Size; }
  DEVICE void post(unsigned place, unsigned rank, float x) const { store_remote(shared_memory() + place, rank, x); }

  DEVICE void post_to_all(unsigned place, float x) const {
    UNROLL
    for (int rank = 0; rank < Size; rank++) post(place, rank, x);
  }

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
    for (unsigned i = 4 * threadIdx.x; i < at_.partials; i += 4 * kThreads) store_quad(shared(i), {});
    sync_block();
    move_state<true>();
    if (!worker) choose_rows(first_step);

    // Round −1 only loads the first batch. Its barriers also see that the whole team is running before any post.
    team_.arrive();
    team_.await();
    for (int round = -1; round < args_.steps; round++) {
      const int64_t step = first_step + round;
      const bool works = worker && round >= 0, loads = !worker && round + 1 < args_.steps;
      if (works) post_partial_logits(round % 2);
      team_.arrive();
      if (loads) load_batch((round + 1) % 2);
      team_.await();
      if (works) post_gradients(round % 2);
      team_.arrive();
      team_.await();
      team_.collect(at_.gradients, at_.partials);
      if (works) update_weights(round % 2);
      if (loads) prepare_step(step + 1, (round + 1) % 2);
      if (!worker && round >= 0 && rank_ == 0) tally(step);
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
  DEVICE Pace* paces() const { return reinterpret_cast<Pace*>(shared(at_.pace)); }
  DEVICE Totals* totals() const { return reinterpret_cast<Totals*>(shared(at_.totals)); }

  // The place of a row and a column in an array [quads][columns][4].
  DEVICE unsigned cell(unsigned row, unsigned column) const { return (row / 4 * columns() + column) * 4 + row % 4; }

  // Copies the weights, their state and the totals to shared memory, or back.
  template <bool In>
  DEVICE void move_state() const {
    const auto move = [](auto& global, auto& local) { (In ? local : global) = In ? global : local; };
    const unsigned width = args_.inputs.width, outputs = args_.objective.outputs;
    for (unsigned i = threadIdx.x; i < slice() * used_columns(); i += kThreads) {
      const unsigned column = i % used_columns(), k = i / used_columns(), feature = rank_ * slice() + k;
      if (feature > width) break;
      const Parameter& p = feature < width ? args_.weights : args_.bias;
      const unsigned from = ((feature < width ? feature : 0) * args_.objective.models + first_model_) * outputs + column;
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

  DEVICE void choose_rows(int64_t step) const {
    for (unsigned i = loader(); i < batch(); i += kLoaders) rows()[i] = source_row(args_.order, step, i);
  }

  // Makes ready for a step whose batch has been loaded.
  DEVICE void prepare_step(int64_t step, int buffer) const {
    choose_rows(step + 1);
    if (loader() == kLoaders - kWarpSize - 1) paces()[buffer] = Pace(args_.optimizer, step);
  }

  // The loaders' last warps are the likeliest to have no rows to choose.
  DEVICE void tally(int64_t step) const {
    constexpr int kWarps = kLoaders / kWarpSize;
    for (unsigned model = kWarps - 1 - loader() / kWarpSize; model < models_; model += kWarps) {
      add_to_totals(totals()[model], shared(at_.losses + model), nullptr, batch(), args_.team_models.value, step);
    }
  }

  DEVICE void load_batch(int buffer) const {
    constexpr int kInFlight = 6;
    const unsigned quads = batch() * args_.feature_quads.value, width = args_.inputs.width;
    float* labels = shared(at_.labels + buffer * batch());
    const float first_label = args_.labels[rows()[min(loader(), batch() - 1)]];  // used last, so as not to wait for it
    with_reader(args_.inputs, [&](auto read) {
      for (unsigned first = loader(); first < quads; first += kInFlight * kLoaders) {
        Quad x[kInFlight];
        Division place[kInFlight];
        UNROLL
        for (int i = 0; i < kInFlight; i++) {
          place[i] = divide(min(first + i * kLoaders, quads - 1), args_.feature_quads);
          x[i] = read(rows()[place[i].quotient], rank_ * slice() + 4 * place[i].remainder);
        }
        UNROLL
        for (int i = 0; i < kInFlight; i++) {
          const unsigned row = place[i].quotient, k = 4 * place[i].remainder, feature = rank_ * slice() + k;
          const Quad padded = make_quad([&](int e) { return feature + e < width ? x[i][e] : feature + e == width; });
          if (first + i * kLoaders < quads) store_quad(inputs(buffer) + row * slice() + row / 4 * 4 + k, padded);
        }
      }
    });
    if (loader() < batch()) labels[loader()] = first_label;
    for (unsigned i = loader() + kLoaders; i < batch(); i += kLoaders) labels[i] = args_.labels[rows()[i]];
  }

  // The product under both 1 and 3. Forward it gives rows × columns, summing over features with the weights.
  // Otherwise it gives features × columns, summing over rows with the gradients.
  //
  // Four lanes, eight apart, share a tile of 4 lines × kColumnTile columns, and take its quads of terms in turn.
  // They then trade sums until each holds one line, and call use(line, column, sum) for its columns.
  template <bool Forward, class Use>
  DEVICE void multiply(int buffer, Use use) const {
    const Divisor& lines = Forward ? args_.row_quads : args_.feature_quads;
    const unsigned terms = (Forward ? args_.feature_quads : args_.row_quads).value;
    const unsigned across = args_.column_tiles, tiles = lines.value * across;
    const unsigned lane = threadIdx.x % kWarpSize, part = lane / 8;
    const unsigned x_step = Forward ? 4 : input_pitch(), y_step = Forward ? 4 : 4 * columns();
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
    multiply<true>(buffer, [&](unsigned row, unsigned column, const float(&sums)[kColumnTile]) {
      const Division owner = divide(row / 4, args_.owned_quads);
      const unsigned place = at_.partials + cell(4 * (rank_ * args_.owned_quads.value + owner.remainder) + row % 4, column);
      UNROLL
      for (int j = 0; j < kColumnTile; j++) team_.post(place + 4 * j * args_.column_tiles, owner.quotient, sums[j]);
    });
  }

  // A group of lanes takes each model on each of the block's rows. A lane reads only the logits that it wrote.
  DEVICE void post_gradients(int buffer) const {
    const Objective& objective = args_.objective;
    const Group group{objective.lanes};
    const unsigned owned = 4 * args_.owned_quads.value, items = owned * args_.team_models.value;
    const unsigned warp_start = threadIdx.x / kWarpSize * kWarpSize;
    for (unsigned first = 0; first + group.number(warp_start) < items; first += group.number(kWorkers)) {
      const Division item = divide(first + group.number(threadIdx.x), args_.team_models);
      const unsigned row = rank_ * owned + item.quotient, model = item.remainder, column = model * objective.outputs;
      const bool active = item.quotient < owned && row < batch() && model < models_;
      const int count = active ? objective.outputs : 0;
      const int label = active ? int(*shared(at_.labels + buffer * batch() + row)) : -1;

      const unsigned start = cell(item.quotient, column);
      float* logits = shared(at_.logits + start);
#pragma unroll 1
      for (int c = group.lane(); c < count; c += group.lanes) {
        const float* partial = team_.mail() + at_.partials + start + 4 * c;
        float sum = 0;
#pragma unroll 16
        for (unsigned rank = 0; rank < team_.size(); rank++) sum += partial[rank * owned * columns()];
        logits[4 * c] = sum;
      }
      const RowLoss loss(objective, count, label, [&](int c) { return logits[4 * c]; });
#pragma unroll 1
      for (int c = group.lane(); c < count; c += group.lanes) {
        team_.post_to_all(at_.gradients + cell(row, column + c), loss.gradient(c, logits[4 * c], args_.scale));
      }
      if (active && group.lane() == 0) team_.post(at_.losses + row * args_.team_models.value + model, 0, loss.value());
    }
  }

  DEVICE void update_weights(int buffer) const {
    const Optimizer& optimizer = args_.optimizer;
    const Pace pace = paces()[buffer];
    multiply<false>(buffer, [&](unsigned k, unsigned first_column, const float(&gradients)[kColumnTile]) {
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

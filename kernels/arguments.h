// What the host and the kernels must agree on: each kernel's one argument, and the sizes of blocks and tiles.
//
// Package cuda reads this file as C, through cgo, so the two sides cannot disagree about a layout. Most fields are
// those of the operations in package device, which defines them. An optional pointer is null when absent.
#pragma once

#include <stdint.h>

#ifdef __cplusplus
#define POINTER(type) type*
#define SHARED_FUNCTION __host__ __device__ constexpr
#else
#define POINTER(type) uint64_t
#define SHARED_FUNCTION static inline
#endif

// The enumerations of package device, in the same order.
enum { kIdentity, kReLU, kSigmoid, kTanh, kExp, kLog, kSqrt };
enum { kAdd, kSub, kMul, kDiv, kMax, kEqual, kGreater, kReLUGrad, kSigmoidGrad, kTanhGrad };
enum { kSum, kLargest, kArgMax };
enum { kSGD, kMomentum, kAdam, kAdamW };

enum {
  kWarpSize = 32,
  kBlockThreads = 256,    // in every kernel that does not say otherwise
  kHeadLayers = 4,        // the most that the head kernel runs
  kUpdateJobs = 6,        // the most that one launch of update_layers takes, within 4 KB of arguments
  kDirectFilters = 8,     // to a thread of direct_conv
  kDirectTaps = 9,        // weights of a filter to a thread of direct_filter_gradient
  kLinearWorkers = 256,   // threads of the persistent kernel that compute; as many again load
  kLinearColumnTile = 5,  // columns of logits to a worker
};

// Divisor divides numbers below 2³¹ with a multiplication and a shift.
typedef struct Divisor {
  unsigned value, multiplier, shift;
} Divisor;

// ---- Element by element ----

typedef struct Dropout {
  POINTER(const int64_t) step;  // null for no dropout
  uint64_t seed;
  unsigned threshold;
  float keep, scale;  // 1 − rate, and its reciprocal
} Dropout;

typedef struct MapArgs {
  POINTER(float) out;
  POINTER(const float) a;
  POINTER(const float) b;  // binary's second operand, or bias_add's bias
  unsigned length;
  int function;        // unary and binary
  float scale, shift;  // affine
  Divisor cols;        // bias_add
  Dropout dropout;
} MapArgs;

typedef struct BroadcastArgs {
  POINTER(float) out;
  POINTER(const float) x;
  unsigned length;
  Divisor count, inner;
} BroadcastArgs;

// Folds x [outer, count, inner] into out [outer, chunks, inner].
typedef struct ReduceArgs {
  POINTER(float) out;
  POINTER(const float) x;
  int function;
  unsigned outer, count, inner;
  unsigned chunks, chunk;             // chunk is the number of elements that each chunk folds
  unsigned inner_lanes, count_lanes;  // powers of two whose product divides the block
} ReduceArgs;

// ---- Batches ----

typedef struct Order {
  POINTER(const int64_t) step;
  uint64_t seed;
  unsigned rows, batch;
  int shuffle;
} Order;

typedef struct Dataset {
  POINTER(const void) data;
  unsigned width;
  int bytes;  // whether the elements are bytes, not floats
  float scale, shift;
} Dataset;

typedef struct Warp {
  uint64_t seed;
  Divisor channels, width;
  int height;  // 0 for no warp
  float shift, rotate, zoom, fill;
} Warp;

// A batch for the step that lies `ahead` of order.step. Only inputs and out are required.
typedef struct BatchArgs {
  Order order;
  int ahead;
  Divisor quads;  // in a row
  Dataset inputs;
  Warp warp;
  POINTER(float) out;
  POINTER(const float) labels;
  POINTER(float) labels_out;
  POINTER(int64_t) step_out;  // these two receive the batch's step
  POINTER(int64_t) counter;
} BatchArgs;

typedef struct WarpArgs {
  POINTER(float) out;
  POINTER(const float) x;
  POINTER(const int64_t) step;
  unsigned length;
  Divisor image;  // elements in one
  Warp warp;
} WarpArgs;

typedef struct AdvanceArgs {
  POINTER(int64_t) counter;
  int64_t steps;
} AdvanceArgs;

// ---- Layers ----

// Max pooling from images of height × width to images of rows × cols. A size of 1 is no pooling.
typedef struct Pooling {
  Divisor size, channels, rows, cols;
  unsigned height, width;
} Pooling;

typedef struct PoolArgs {
  POINTER(float) out;
  POINTER(const float) x;
  POINTER(const float) gradient;
  unsigned length;  // of the pooled images
  Pooling pooling;
} PoolArgs;

// What follows a layer's product: bias, pooling, activation and dropout. With none of them, a product is stored as
// it is: to out on the way forward, and to gradient on the way back.
typedef struct Layer {
  POINTER(float) out;
  POINTER(const float) bias;
  POINTER(float) winners;   // which place of its pooling window each element of out came from
  POINTER(float) gradient;  // with respect to the product, so before pooling
  int activation;
  Pooling pooling;
  Dropout dropout;
} Layer;

// ---- Losses ----

typedef struct Objective {
  POINTER(const float) weights;  // of the classes; optional
  int models, outputs;
  int sigmoid;
  float on, off;
  int lanes;  // threads that share one model's logits on one row; a power of two within a warp
} Objective;

typedef struct SoftmaxArgs {
  POINTER(float) out;
  POINTER(const float) x;
  unsigned rows;
  int cols, lanes, log;
} SoftmaxArgs;

// Each of the three results is optional.
typedef struct ScoreArgs {
  Objective objective;
  POINTER(const float) logits;
  POINTER(const float) labels;
  unsigned rows;
  float scale;                    // the gradient of each loss,
  POINTER(const float) upstream;  // unless it is given here
  POINTER(float) loss;
  POINTER(float) gradient;
  POINTER(float) hits;
} ScoreArgs;

typedef struct Totals {
  double loss;
  int64_t hits, rows, diverged;
} Totals;

typedef struct TallyArgs {
  POINTER(Totals) totals;
  POINTER(const float) loss;
  POINTER(const float) hits;  // optional
  POINTER(int64_t) step;
  int64_t limit;
  int rows, models;
  int advance;  // whether to advance the step afterwards, in a launch of one block
} TallyArgs;

// ---- Optimizers ----

// Half a cosine between two shares of the full rate, which ends at a step.
typedef struct Phase {
  double end, per_step;
  float from, to;
} Phase;

typedef struct Optimizer {
  POINTER(const int64_t) step;
  POINTER(const float) rates;
  POINTER(const float) decays;
  int rule;
  float beta1, beta2, rest1, rest2;  // rest is 1 − β
  float log_beta1, log_beta2, epsilon, tiny;
  Phase rising, falling;
  Divisor models, cols;
} Optimizer;

typedef struct Parameter {
  POINTER(float) values;
  POINTER(float) first;
  POINTER(float) second;
} Parameter;

typedef struct UpdateArgs {
  Optimizer optimizer;
  Parameter parameter;
  POINTER(const float) gradient;
  unsigned length;
} UpdateArgs;

// ---- Matrix products ----

// A block computes rows × cols of a product, `depth` terms at a time. Each thread holds a square of `side` × `side`
// sums, and `slices` groups of threads share the terms.
typedef struct Tile {
  int rows, cols, depth, side, slices;
  int resident;                    // blocks to a multiprocessor, which caps the registers of each
  int stages;                      // slabs of `depth` terms in shared memory at once, where they fit
  int slab_cycles, finish_cycles;  // a block's cost to its multiprocessor, from which the host chooses
} Tile;

enum { kWide, kMedium, kSmall, kThin, kNarrow, kTiles };

SHARED_FUNCTION Tile tile_at(int index) {
  const Tile tiles[kTiles] = {
      {128, 64, 32, 8, 2, 1, 3, 2400, 2500},  // wide
      {64, 32, 32, 8, 4, 3, 3, 660, 700},     // medium
      {32, 32, 32, 4, 2, 6, 3, 380, 250},     // small
      {16, 16, 128, 4, 16, 2, 4, 520, 400},   // thin
      {64, 16, 32, 8, 8, 3, 3, 410, 700},     // narrow
  };
  return tiles[index];
}

SHARED_FUNCTION int tile_threads(Tile t) { return t.rows / t.side * (t.cols / t.side) * t.slices; }

// Floats in the part of a slab that one operand takes. Rows of terms are padded to stay off each other's banks.
SHARED_FUNCTION int panel_floats(Tile t, int extent) { return extent * (t.depth + 4); }
SHARED_FUNCTION int slab_floats(Tile t) { return panel_floats(t, t.rows) + panel_floats(t, t.cols); }

// The images under a convolution, seen as a matrix with a row for each pixel of the result and a column for each
// weight of a filter.
typedef struct Patches {
  Divisor channels, span;  // span is the number of weights in one row of a filter
  Divisor taps;            // pixels in a filter
  unsigned height, width, top, left;
  Divisor rows, cols, pool, window;  // pixels come a window at a time, in an image of rows × cols windows
} Patches;

// [m, n] = a [m, k] · b [k, n], a block for each tile and split.
typedef struct Product {
  POINTER(const float) a;
  POINTER(const float) b;
  unsigned m, n, k;
  Patches patches;
  int stages;
  unsigned tile_rows;  // those in use: whole pooling windows
  Divisor down, across;
  // With several splits each takes `split_depth` terms and leaves its sums in partials [splits, m + 1, quads, 4], for
  // a second kernel to add up with `lanes` threads to a quad. The last row is for the sums of b's columns.
  int splits, lanes;
  unsigned split_depth;
  Divisor quads;
  POINTER(float) partials;
} Product;

typedef struct LayerArgs {
  Product product;
  Layer layer;
} LayerArgs;

// The product is the gradient of weights, and the sums of b's columns are that of bias. It goes to out if there is
// one, and otherwise straight to the optimizer.
typedef struct GradientArgs {
  Product product;
  POINTER(float) out;
  Optimizer optimizer;
  Parameter weights, bias;
} GradientArgs;

// ---- Fused steps ----

// A convolution of few channels with 2 × 2 pooling, a block for each band of an image.
typedef struct DirectArgs {
  Product product;
  Layer layer;
  Divisor bands;       // to an image
  unsigned band_rows;  // of windows
  Divisor pitch;       // floats in a line of the band in shared memory
  unsigned band_size;  // floats in all its lines
  Divisor jobs;        // into which a window's work is cut
} DirectArgs;

typedef struct HeadLayer {
  POINTER(const float) weights;
  unsigned inputs, outputs;
  unsigned place;  // of the outputs in shared memory
  Layer layer;
} HeadLayer;

typedef struct HeadArgs {
  POINTER(const float) in;
  Layer below;  // the layer that made `in`, with a null gradient if there is none
  int count;
  HeadLayer layers[kHeadLayers];
  unsigned sums;  // the place in shared memory of a quad for each thread
  ScoreArgs score;
  unsigned score_blocks;  // the blocks after these gather the next batch
  BatchArgs next;
} HeadArgs;

enum { kDenseJob, kConvJob, kSumJob };

typedef struct UpdateLayersArgs {
  unsigned ends[kUpdateJobs];  // the block after each job's last; those after them all take the tally
  int kinds[kUpdateJobs];
  GradientArgs layers[kUpdateJobs];
  TallyArgs tally;
} UpdateLayersArgs;

// Places in the shared memory of a block of the persistent kernel, in floats. linear.cu describes each.
typedef struct LinearLayout {
  unsigned inputs, weights, first, second, rates, decays, rows, labels, pace, totals, partials, gradients, end;
} LinearLayout;

typedef struct LinearArgs {
  Order order;
  Dataset inputs;
  POINTER(const float) labels;
  Objective objective;
  float scale;
  Optimizer optimizer;
  Parameter weights, bias;
  POINTER(Totals) totals;
  int steps;
  unsigned team_size;
  Divisor team_models;    // models to a team
  Divisor feature_quads;  // to a block
  Divisor row_quads;
  unsigned owned_rows;  // to a block, in whole quads
  Divisor owned_cells;  // quads of the gradients that those rows have
  unsigned column_tiles;
  LinearLayout layout;
  POINTER(float) mail;  // a cooperative grid's: layout.end − layout.partials floats for each block
} LinearArgs;

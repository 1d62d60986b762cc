// Matrix products, a kernel for each form and tile. The letters say whether a and b are stored transposed. In a dense
// layer nn makes the output, nt the gradient of the input, and tn that of the weights, so each has that sink.
#include "sinks.cuh"

#define MATMUL(name, Args, tile, inner_a, inner_b, Sink) \
  TILE_KERNEL(name, Args, tile) { multiply_matrices<tile, inner_a, inner_b>(args.product, blockIdx.x, Sink(args)); }

MATMUL(matmul_nn_wide, LayerArgs, kWide, kAlongTerms, kAlongResult, OutputSink)
MATMUL(matmul_nn_medium, LayerArgs, kMedium, kAlongTerms, kAlongResult, OutputSink)
MATMUL(matmul_nn_thin, LayerArgs, kThin, kAlongTerms, kAlongResult, OutputSink)

MATMUL(matmul_nt_wide, LayerArgs, kWide, kAlongTerms, kAlongTerms, UnwindSink)
MATMUL(matmul_nt_medium, LayerArgs, kMedium, kAlongTerms, kAlongTerms, UnwindSink)
MATMUL(matmul_nt_thin, LayerArgs, kThin, kAlongTerms, kAlongTerms, UnwindSink)

MATMUL(matmul_tn_wide, GradientArgs, kWide, kAlongResult, kAlongResult, UpdateSink)
MATMUL(matmul_tn_small, GradientArgs, kSmall, kAlongResult, kAlongResult, UpdateSink)

MATMUL(matmul_tt_medium, LayerArgs, kMedium, kAlongResult, kAlongTerms, OutputSink)

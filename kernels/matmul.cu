// Matrix products, a kernel for each form and tile. The letters say whether a and b are stored transposed. In a dense
// layer nn makes the output, nt the gradient of the input, and tn that of the weights, so each has that sink.
#include "sinks.cuh"

#define MATMUL(name, tile, Args, inner_a, inner_b, Sink) \
  TILE_KERNEL(name, Args, tile) { multiply_matrices<tile, inner_a, inner_b>(args.product, blockIdx.x, Sink(args)); }

MATMUL(matmul_nn_wide, kWide, LayerArgs, kAlongTerms, kAlongResult, OutputSink)
MATMUL(matmul_nn_medium, kMedium, LayerArgs, kAlongTerms, kAlongResult, OutputSink)
MATMUL(matmul_nn_thin, kThin, LayerArgs, kAlongTerms, kAlongResult, OutputSink)

MATMUL(matmul_nt_wide, kWide, LayerArgs, kAlongTerms, kAlongTerms, UnwindSink)
MATMUL(matmul_nt_medium, kMedium, LayerArgs, kAlongTerms, kAlongTerms, UnwindSink)
MATMUL(matmul_nt_thin, kThin, LayerArgs, kAlongTerms, kAlongTerms, UnwindSink)

MATMUL(matmul_tn_wide, kWide, GradientArgs, kAlongResult, kAlongResult, UpdateSink)
MATMUL(matmul_tn_small, kSmall, GradientArgs, kAlongResult, kAlongResult, UpdateSink)

MATMUL(matmul_tt_medium, kMedium, LayerArgs, kAlongResult, kAlongTerms, OutputSink)

//go:build cuda

package cuda

// Go's names for what kernels/arguments.h defines.

// #cgo CFLAGS: -I${SRCDIR}/../../kernels
// #include "arguments.h"
import "C"

import "math/bits"

type (
	i32     = C.int
	u32     = C.uint
	i64     = C.int64_t
	u64     = C.uint64_t
	f32     = C.float
	f64     = C.double
	address = C.uint64_t // in the card's memory; 0 for none
)

// The parts of arguments.
type (
	dropoutPart   = C.Dropout
	orderPart     = C.Order
	datasetPart   = C.Dataset
	warpPart      = C.Warp
	poolingPart   = C.Pooling
	layerPart     = C.Layer
	objectivePart = C.Objective
	phasePart     = C.Phase
	optimizerPart = C.Optimizer
	parameterPart = C.Parameter
	patchesPart   = C.Patches
	productPart   = C.Product
	headLayerPart = C.HeadLayer
	linearLayout  = C.LinearLayout
)

// The kernels' arguments.
type (
	mapArgs          = C.MapArgs
	broadcastArgs    = C.BroadcastArgs
	reduceArgs       = C.ReduceArgs
	batchArgs        = C.BatchArgs
	warpArgs         = C.WarpArgs
	advanceArgs      = C.AdvanceArgs
	poolArgs         = C.PoolArgs
	softmaxArgs      = C.SoftmaxArgs
	scoreArgs        = C.ScoreArgs
	tallyArgs        = C.TallyArgs
	updateArgs       = C.UpdateArgs
	layerArgs        = C.LayerArgs
	gradientArgs     = C.GradientArgs
	directArgs       = C.DirectArgs
	headArgs         = C.HeadArgs
	updateLayersArgs = C.UpdateLayersArgs
	linearArgs       = C.LinearArgs
)

const (
	warpSize         = C.kWarpSize
	blockThreads     = C.kBlockThreads
	maxHeadLayers    = C.kHeadLayers
	updateJobs       = C.kUpdateJobs
	directFilters    = C.kDirectFilters
	directTaps       = C.kDirectTaps
	linearWorkers    = C.kLinearWorkers
	linearColumnTile = C.kLinearColumnTile
)

// The kinds of job that update_layers takes.
const (
	denseJob = C.kDenseJob
	convJob  = C.kConvJob
	sumJob   = C.kSumJob
)

// tile is a row of the table of tiles.
type tile struct {
	name                     string
	rows, cols, depth        int
	threads, resident        int
	stages, slabBytes        int
	slabCycles, finishCycles int
}

var (
	wide   = tileAt(C.kWide, "wide")
	medium = tileAt(C.kMedium, "medium")
	small  = tileAt(C.kSmall, "small")
	thin   = tileAt(C.kThin, "thin")
	narrow = tileAt(C.kNarrow, "narrow")
)

func tileAt(index i32, name string) tile {
	t := C.tile_at(index)
	return tile{
		name: name, rows: int(t.rows), cols: int(t.cols), depth: int(t.depth),
		threads: int(C.tile_threads(t)), resident: int(t.resident),
		stages: int(t.stages), slabBytes: 4 * int(C.slab_floats(t)),
		slabCycles: int(t.slab_cycles), finishCycles: int(t.finish_cycles),
	}
}

// divisor prepares division by n, by Granlund and Montgomery's method.
func divisor(n int) C.Divisor {
	shift := bits.Len(uint(n - 1))
	return C.Divisor{value: u32(n), multiplier: u32((1<<shift-n)<<32/n + 1), shift: u32(shift)}
}

func flag(set bool) i32 {
	if set {
		return 1
	}
	return 0
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// quads is the number of fours that hold n.
func quads(n int) int { return ceilDiv(n, 4) }

// powerAbove is the least power of two that is at least n, and powerBelow the greatest that is at
// most n, or 1.
func powerAbove(n int) int { return 1 << bits.Len(uint(n-1)) }
func powerBelow(n int) int { return 1 << bits.Len(uint(n/2)) }

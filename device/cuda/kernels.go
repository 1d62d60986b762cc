//go:build cuda

package cuda

import "reflect"

// Every kernel, with the type of its argument and the file in package kernels that defines it.
var (
	unaryKernel     = declare[mapArgs]("elementwise", "unary", blockThreads)
	binaryKernel    = declare[mapArgs]("elementwise", "binary", blockThreads)
	affineKernel    = declare[mapArgs]("elementwise", "affine", blockThreads)
	dropoutKernel   = declare[mapArgs]("elementwise", "dropout", blockThreads)
	biasAddKernel   = declare[mapArgs]("elementwise", "bias_add", blockThreads)
	broadcastKernel = declare[broadcastArgs]("elementwise", "broadcast", blockThreads)
	reduceKernel    = declare[reduceArgs]("reduce", "reduce", blockThreads)

	gatherKernel  = declare[batchArgs]("batch", "gather", blockThreads)
	warpKernel    = declare[warpArgs]("batch", "warp", blockThreads)
	advanceKernel = declare[advanceArgs]("batch", "advance", 1)

	maxPoolKernel         = declare[poolArgs]("pool", "max_pool", blockThreads)
	maxPoolGradientKernel = declare[poolArgs]("pool", "max_pool_gradient", blockThreads)

	softmaxKernel              = declare[softmaxArgs]("loss", "softmax", blockThreads)
	crossEntropyKernel         = declare[scoreArgs]("loss", "cross_entropy", blockThreads)
	crossEntropyGradientKernel = declare[scoreArgs]("loss", "cross_entropy_gradient", blockThreads)
	accuracyKernel             = declare[scoreArgs]("loss", "accuracy", blockThreads)
	lossAndAccuracyKernel      = declare[scoreArgs]("loss", "loss_and_accuracy", blockThreads)
	tallyKernel                = declare[tallyArgs]("loss", "tally", blockThreads)

	matmulNN           = declareForm[layerArgs]("matmul", "matmul_nn", wide, medium, thin)
	matmulNT           = declareForm[layerArgs]("matmul", "matmul_nt", wide, medium, thin)
	matmulTN           = declareForm[gradientArgs]("matmul", "matmul_tn", wide, small)
	matmulTT           = declareForm[layerArgs]("matmul", "matmul_tt", medium)
	convForward        = declareForm[layerArgs]("conv", "conv", medium, small)
	convInputGradient  = declareForm[layerArgs]("conv", "conv_input_gradient", medium, narrow)
	convFilterGradient = declareForm[gradientArgs]("conv", "conv_filter_gradient", medium, small)

	sumOutputsKernel         = declare[layerArgs]("update", "sum_outputs", blockThreads)
	sumInputGradientsKernel  = declare[layerArgs]("update", "sum_input_gradients", blockThreads)
	sumWeightGradientsKernel = declare[gradientArgs]("update", "sum_weight_gradients", blockThreads)
	updateKernel             = declare[updateArgs]("update", "update", blockThreads)
	updateLayersKernel       = declare[updateLayersArgs]("update", "update_layers", small.threads)

	directConvKernel           = declare[directArgs]("direct", "direct_conv", blockThreads)
	directFilterGradientKernel = declare[directArgs]("direct", "direct_filter_gradient", blockThreads)

	headKernel            = declare[headArgs]("head", "head", blockThreads)
	lossAndGradientKernel = declare[headArgs]("head", "loss_and_gradient", blockThreads)

	linearBlockKernel     = declare[linearArgs]("linear", "linear_block", 2*linearWorkers)
	linearGridKernel      = declare[linearArgs]("linear", "linear_grid", 2*linearWorkers)
	linearCluster4Kernel  = declare[linearArgs]("linear", "linear_cluster_4", 2*linearWorkers)
	linearCluster8Kernel  = declare[linearArgs]("linear", "linear_cluster_8", 2*linearWorkers)
	linearCluster16Kernel = declare[linearArgs]("linear", "linear_cluster_16", 2*linearWorkers)
)

// entry names a kernel.
type entry struct {
	family, name string
	threads      int // to a block
}

// kernel is an entry whose argument is an Args.
type kernel[Args any] struct{ entry }

// form is the kernels of one kind of product, one for each of its tiles.
type form[Args any] struct {
	tiles   []tile
	kernels map[tile]kernel[Args]
}

// signatures holds each kernel's argument. The driver never checks it, so a test does.
var signatures = map[entry]reflect.Type{}

func declare[Args any](family, name string, threads int) kernel[Args] {
	e := entry{family, name, threads}
	signatures[e] = reflect.TypeFor[Args]()
	return kernel[Args]{e}
}

func declareForm[Args any](family, name string, tiles ...tile) form[Args] {
	f := form[Args]{tiles, map[tile]kernel[Args]{}}
	for _, t := range tiles {
		f.kernels[t] = declare[Args](family, name+"_"+t.name, t.threads)
	}
	return f
}

//go:build cuda

package cuda

import (
	"fmt"
	"reflect"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/kiln/kiln/kernels"
)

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
	convInputGradient  = declareForm[layerArgs]("conv", "conv_input_gradient", medium)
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

// function finds a kernel on the card. A family is loaded when it is first wanted, for a quick start.
func (g *gpu) function(e entry) (cu.Function, error) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	module, loaded := g.modules[e.family]
	if !loaded {
		image, err := kernels.Image(e.family)
		if err != nil {
			return cu.Function{}, err
		}
		if module, err = cu.LoadData(string(image)); err != nil {
			return cu.Function{}, failed("cuModuleLoadData", err)
		}
		g.modules[e.family] = module
	}
	f, err := module.Function(e.name)
	if err != nil {
		return f, fmt.Errorf("kernel %s: %w", e.name, failed("cuModuleGetFunction", err))
	}
	return f, nil
}

// launch is a kernel with all that it needs to run.
type launch struct {
	entry
	function       cu.Function
	blocks, shared int // shared is in bytes
	cooperative    bool

	// cu copies 64 bits from each slot, side by side, and points the driver at the first. So the slots
	// are the words of the one argument, which arrives whole.
	slots []unsafe.Pointer
}

func slotsOf[Args any](args *Args) []unsafe.Pointer {
	slots := make([]unsafe.Pointer, unsafe.Sizeof(*args)/8) // each holds an address, so is whole words
	for i := range slots {
		slots[i] = unsafe.Add(unsafe.Pointer(args), 8*i)
	}
	return slots
}

func (l *launch) start(stream cu.Stream) (err error) {
	if l.cooperative {
		err = launchCooperative(l, stream)
	} else {
		err = failed("cuLaunchKernel", l.function.Launch(l.blocks, 1, 1, l.threads, 1, 1, l.shared, stream, l.slots))
	}
	if err != nil {
		return fmt.Errorf("kernel %s: %w", l.name, err)
	}
	return nil
}

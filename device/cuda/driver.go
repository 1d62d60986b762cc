//go:build cuda

package cuda

// The driver's calls that gorgonia.org/cu lacks.

/*
#include <cuda.h>

static const char* error_text(CUresult result) {
	const char* text;
	return cuGetErrorString(result, &text) == CUDA_SUCCESS ? text : NULL;
}

static CUresult begin_capture(CUstream stream) {
	return cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
}

static CUresult launch_cooperative(CUfunction f, unsigned blocks, unsigned threads, unsigned shared, CUstream stream,
                                   void* args) {
	return cuLaunchCooperativeKernel(f, blocks, 1, 1, threads, 1, 1, shared, stream, &args);
}

static CUresult max_active_clusters(int* clusters, CUfunction f, unsigned size, unsigned threads, unsigned shared) {
	CUlaunchAttribute cluster = {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, .value.clusterDim = {size, 1, 1}};
	CUlaunchConfig config = {size, 1, 1, threads, 1, 1, shared, NULL, &cluster, 1};
	return cuOccupancyMaxActiveClusters(clusters, f, &config);
}
*/
import "C"

import (
	"fmt"
	"reflect"
	"unsafe"

	"gorgonia.org/cu"
)

const toolkitVersion = C.CUDA_VERSION

const (
	maxSharedAttribute   = C.CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
	cooperativeAttribute = C.CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH
	clusterAttribute     = C.CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH
)

// Results that cu has no name for. Its type for them has no name here either, hence the sums.
const (
	stubDriver        = cu.Success + C.CUDA_ERROR_STUB_LIBRARY
	deviceUnavailable = cu.Success + C.CUDA_ERROR_DEVICE_UNAVAILABLE
	unsupportedPTX    = cu.Success + C.CUDA_ERROR_UNSUPPORTED_PTX_VERSION
)

// check is [failed] for a call made here.
func check(call string, result C.CUresult) error {
	if result == C.CUDA_SUCCESS {
		return nil
	}
	return failed(call, converted(cu.Success, result))
}

// converted gives a result the type of another.
func converted[T ~int](_ T, result C.CUresult) T { return T(result) }

// describe gives the driver's own words for one of cu's results.
func describe(result error) string {
	code := reflect.ValueOf(result).Int()
	text := result.Error()
	if known := C.error_text(C.CUresult(code)); known != nil {
		text = C.GoString(known)
	}
	return fmt.Sprintf("%s (CUDA error %d)", text, code)
}

// Each of cu's handles is a struct of one pointer.
func rawStream(s cu.Stream) C.CUstream       { return *(*C.CUstream)(unsafe.Pointer(&s)) }
func rawFunction(f cu.Function) C.CUfunction { return *(*C.CUfunction)(unsafe.Pointer(&f)) }

// allowShared lets a function's blocks have more than the usual 48 KB of shared memory.
func allowShared(f cu.Function, bytes int) error {
	const attribute = C.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
	return check("cuFuncSetAttribute", C.cuFuncSetAttribute(rawFunction(f), attribute, C.int(bytes)))
}

// clustersAtOnce gives the number of a function's clusters that the card can run together. It first
// allows a size of over eight blocks, which not every card has room for.
func clustersAtOnce(f cu.Function, size, threads, shared int) (int, error) {
	const attribute = C.CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED
	if err := check("cuFuncSetAttribute", C.cuFuncSetAttribute(rawFunction(f), attribute, 1)); err != nil {
		return 0, err
	}
	var clusters C.int
	result := C.max_active_clusters(&clusters, rawFunction(f), C.uint(size), C.uint(threads), C.uint(shared))
	return int(clusters), check("cuOccupancyMaxActiveClusters", result)
}

func launchCooperative(l *launch, stream cu.Stream) error {
	return check("cuLaunchCooperativeKernel", C.launch_cooperative(rawFunction(l.function),
		C.uint(l.blocks), C.uint(l.threads), C.uint(l.shared), rawStream(stream), l.slots[0]))
}

// graph is launches that have been recorded and are ready to replay.
type graph struct{ instance C.CUgraphExec }

// capture records what launches does to a stream.
//
//nolint:gocritic // it objects to the pointer checks that cgo generates
func capture(stream cu.Stream, launches func() error) (*graph, error) {
	if err := check("cuStreamBeginCapture", C.begin_capture(rawStream(stream))); err != nil {
		return nil, err
	}
	err := launches()
	var recorded C.CUgraph
	ended := check("cuStreamEndCapture", C.cuStreamEndCapture(rawStream(stream), &recorded))
	if ended == nil {
		defer C.cuGraphDestroy(recorded)
	}
	if err == nil {
		err = ended
	}
	if err != nil {
		return nil, err
	}
	var instance C.CUgraphExec
	if err := check("cuGraphInstantiate", C.cuGraphInstantiateWithFlags(&instance, recorded, 0)); err != nil {
		return nil, err
	}
	return &graph{instance}, nil
}

func (g *graph) launch(stream cu.Stream) error {
	return check("cuGraphLaunch", C.cuGraphLaunch(g.instance, rawStream(stream)))
}

func (g *graph) destroy() { C.cuGraphExecDestroy(g.instance) }

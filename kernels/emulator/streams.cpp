// The driver's calls about streams and graphs.
#include <utility>

#include "driver.h"

using namespace emulator;

namespace {

__thread CUstream capturing;  // by this thread

// Kiln never uses the default stream, which would make its programs wait for each other.
CUstream_st& checked(CUstream stream) {
  CUctx_st& context = current_context();
  const std::lock_guard lock(context.mutex);
  require(context.streams.count(stream), CUDA_ERROR_INVALID_HANDLE, "not a stream that this context made");
  return *stream;
}

bool margins_intact(CUctx_st& context) {
  const std::lock_guard lock(context.mutex);
  return std::all_of(context.allocations.begin(), context.allocations.end(),
                     [](const auto& allocation) { return allocation.second.margins_intact(); });
}

CUresult run_all(const std::vector<Work>& queue) {
  for (const Work& work : queue) {
    if (const CUresult result = work(); result != CUDA_SUCCESS) return result;
  }
  return CUDA_SUCCESS;
}

}  // namespace

void emulator::refuse_in_capture() {
  if (capturing) capturing->capture_spoilt = true;
  require(!capturing, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "this call is illegal during stream capture");
}

void emulator::refuse_beside_capture() {
  refuse_in_capture();
  CUctx_st& context = current_context();
  if (context.captures == 0) return;
  // The context is lost, so that a caller that ignores the result is caught too.
  require(false, context.lost = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "another thread is capturing a stream");
}

void emulator::enqueue(CUstream stream, Work work) {
  const std::lock_guard lock(checked(stream).mutex);
  require(!stream->capture_spoilt, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "the capture has already failed");
  (stream->capture ? stream->capture->nodes : stream->queue).push_back(std::move(work));
}

void emulator::drain(CUstream stream) {
  refuse_in_capture();
  const std::lock_guard lock(checked(stream).mutex);
  require(!stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "a capturing stream cannot be waited for");
  const CUresult result = run_all(std::exchange(stream->queue, {}));
  if (result != CUDA_SUCCESS) throw Refusal{stream->context->lost = result};
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  ANSWER({
    CUctx_st& context = current_context();
    require(flags == CU_STREAM_NON_BLOCKING, CUDA_ERROR_INVALID_VALUE, "the stand-in has only non-blocking streams");
    const auto made = std::make_shared<CUstream_st>();
    made->context = &context;
    const std::lock_guard lock(context.mutex);
    context.streams[*stream = made.get()] = made;
  });
}

CUresult cuStreamDestroy(CUstream stream) {
  ANSWER({
    drain(stream);
    CUctx_st& context = current_context();
    const std::lock_guard lock(context.mutex);
    context.streams.erase(stream);
  });
}

CUresult cuStreamSynchronize(CUstream stream) {
  ANSWER({
    drain(stream);
    if (margins_intact(*stream->context)) return;
    require(false, stream->context->lost = CUDA_ERROR_ILLEGAL_ADDRESS, "a kernel wrote just outside an allocation");
  });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  ANSWER({
    require(mode == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, CUDA_ERROR_INVALID_VALUE,
            "the stand-in captures only in the thread-local mode, since the global one restricts other threads");
    require(!checked(stream).capture && !capturing, CUDA_ERROR_ILLEGAL_STATE, "a capture has already begun");
    stream->capture = std::make_unique<CUgraph_st>();
    capturing = stream;
    stream->context->captures++;
  });
}

// A capture ends even where this call fails.
CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  *graph = nullptr;
  if (!stream || capturing != stream) return CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
  capturing = nullptr;
  stream->context->captures--;
  std::unique_ptr<CUgraph_st> captured = std::move(stream->capture);
  const bool spoilt = std::exchange(stream->capture_spoilt, false);
  ANSWER({
    current_context();
    if (spoilt) throw Refusal{CUDA_ERROR_STREAM_CAPTURE_INVALIDATED};
    *graph = captured.release();
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* instance, CUgraph graph, unsigned long long flags) {
  ANSWER({
    current_context();
    require(graph && flags == 0, CUDA_ERROR_INVALID_VALUE, "the stand-in instantiates a graph with no flags");
    *instance = new CUgraphExec_st{std::make_shared<CUgraph_st>(*graph)};
  });
}

CUresult cuGraphLaunch(CUgraphExec instance, CUstream stream) {
  ANSWER({
    require(instance, CUDA_ERROR_INVALID_VALUE, "no graph to launch");
    refuse_in_capture();
    enqueue(stream, [graph = instance->graph] { return run_all(graph->nodes); });
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  ANSWER({ delete graph; });
}

CUresult cuGraphExecDestroy(CUgraphExec instance) {
  ANSWER({ delete instance; });
}

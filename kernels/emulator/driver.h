// A stand-in for NVIDIA's libcuda.so.1, for tests on machines with no GPU. It has the calls that Kiln makes, refuses
// what NVIDIA's documentation forbids, and runs the kernels' own source on the processor (machine.h).
//
// This file has the objects behind the driver's handles, and the checks that every call starts with.
#pragma once

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <algorithm>
#include <atomic>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "guarded.h"
#include "machine.h"

namespace emulator {

// Card is what the stand-in poses as.
struct Card {
  int capability;  // 90 for sm_90
  int multiprocessors, max_shared_bytes;
  std::vector<int> cluster_groups;  // multiprocessors in each group that a cluster must lie within
  size_t memory;
};

constexpr int kDefaultSharedBytes = 48 * 1024, kPortableCluster = 8;

using Work = std::function<CUresult()>;

// Thrown to end a call.
struct Refusal {
  CUresult result;
};

// Refuses the call unless the condition holds, and says why on standard error.
void require(bool condition, CUresult otherwise, const char* rule);

// Applies KILN_EMULATOR_FAIL to a call.
void fail_if_asked(const char* call);

// The calling thread's context. It must have one, and that one must not have been lost to a fault.
CUctx_st& current_context();

// Refuses a call that may not be made while the thread captures a stream.
void refuse_in_capture();

// Refuses a call that may wait for the whole context, while any thread captures one of its streams.
void refuse_beside_capture();

// Adds work to a stream, or to the graph that it is capturing.
void enqueue(CUstream stream, Work work);

// Does a stream's work. Until some call has to wait for it none is done, so a missing wait shows.
void drain(CUstream stream);

template <class Body>
CUresult answer(const char* call, Body body) {
  try {
    fail_if_asked(call);
    body();
    return CUDA_SUCCESS;
  } catch (Refusal refusal) {
    return refusal.result;
  } catch (const std::bad_alloc&) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
}

}  // namespace emulator

// ANSWER({ … }) is the body of a call of the driver.
#define ANSWER(...) return emulator::answer(__func__, [&] __VA_ARGS__)

struct CUfunc_st {
  const emulator::Kernel* kernel;
  CUcontext context;
  std::atomic<int> max_shared_bytes = emulator::kDefaultSharedBytes;
  std::atomic<bool> large_clusters = false;
};

struct CUmod_st {
  std::map<std::string, CUfunc_st> functions;
};

struct CUgraph_st {
  std::vector<emulator::Work> nodes;
};

struct CUgraphExec_st {
  std::shared_ptr<const CUgraph_st> graph;
};

struct CUstream_st {
  CUcontext context;
  std::mutex mutex;  // held while its work is done
  std::vector<emulator::Work> queue;
  std::unique_ptr<CUgraph_st> capture;
  bool capture_spoilt = false;
};

struct CUctx_st {
  emulator::Card card;
  std::atomic<int> retained = 0;
  std::atomic<CUresult> lost = CUDA_SUCCESS;
  std::atomic<int> captures = 0;

  std::mutex mutex;  // for the rest
  std::map<CUdeviceptr, emulator::Guarded> allocations;
  std::list<CUmod_st> modules;
  std::map<CUstream, std::shared_ptr<CUstream_st>> streams;
};

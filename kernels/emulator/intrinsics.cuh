// CUDA's built-ins and the kernels' intrinsics.cuh, for g++.
#pragma once

#include <math.h>

#include <algorithm>
#include <cstring>

#include "machine.h"

#define __host__
#define __device__
#define DEVICE inline __attribute__((always_inline))
#define HAS_CLUSTERS 1

#define EMULATED_KERNEL(name, Args, threads, cluster)                                                          \
  namespace kernel {                                                                                           \
  static void name(const Args& args);                                                                          \
  static const emulator::Kernel name##_entry(                                                                  \
      #name, [](const void* args) { name(*static_cast<const Args*>(args)); }, sizeof(Args), threads, cluster); \
  }                                                                                                            \
  void kernel::name(const Args& args)
#define KERNEL(name, Args, threads, resident) EMULATED_KERNEL(name, Args, threads, 0)
#define CLUSTER_KERNEL(name, Args, threads, blocks) EMULATED_KERNEL(name, Args, threads, blocks)

#define threadIdx emulator::thread_index
#define blockIdx emulator::block_index

struct float4 {
  float x, y, z, w;
};

struct uchar4 {
  unsigned char x, y, z, w;
};

using std::max;
using std::min;

DEVICE unsigned __umulhi(unsigned a, unsigned b) { return uint64_t(a) * b >> 32; }
DEVICE int __ffs(int x) { return __builtin_ffs(x); }
DEVICE int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }

// Newer C libraries have functions of these names.
#define sinpif(x) float(sin(M_PI * (x)))
#define sincospif(x, sine, cosine) (*(sine) = sinpif(x), *(cosine) = float(cos(M_PI * (x))))

DEVICE float* shared_memory() { return emulator::block_memory; }

template <class T>
DEVICE T* aligned(T* address, size_t bytes) {
  if (reinterpret_cast<uintptr_t>(address) % bytes != 0)
    emulator::fail(emulator::Fault::kAlignment, "misaligned vector");
  return address;
}

DEVICE float4 load_vector(const float* from) { return *reinterpret_cast<const float4*>(aligned(from, 16)); }
DEVICE uchar4 load_vector(const unsigned char* from) { return *reinterpret_cast<const uchar4*>(aligned(from, 4)); }
DEVICE void store_vector(float* to, float4 value) { *reinterpret_cast<float4*>(aligned(to, 16)) = value; }

template <int Threads>
DEVICE void sync_first(emulator::Site site = {}) {
  emulator::sync_first(Threads, site);
}

DEVICE unsigned kept(unsigned x) { return x; }
DEVICE void sync_block(emulator::Site site = {}) { emulator::sync_block(site); }
DEVICE void sync_grid(emulator::Site site = {}) { emulator::sync_grid(site); }
DEVICE void await_cluster(emulator::Site site = {}) { emulator::await_cluster(site); }

template <class T>
DEVICE T exchange(T value, int mask, emulator::Site site = {}) {
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = emulator::exchange(bits, mask, site);
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

DEVICE float quick_divide(float a, float b) { return a / b; }
DEVICE float quick_sqrt(float x) { return sqrtf(x); }

template <int Floats>
DEVICE void start_copy(float* to, const float* from, bool wanted) {
  emulator::start_copy(aligned(to, 4 * Floats), aligned(from, 4 * Floats), Floats, wanted);
}

using emulator::arrive_cluster;
using emulator::await_copies;
using emulator::commit_copies;
using emulator::remote_memory;

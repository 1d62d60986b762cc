// Everything that the kernels ask of the hardware beyond arithmetic. The stand-in driver replaces this one file, so
// kernels include it with angle brackets.
#pragma once

#include <cooperative_groups.h>

#define DEVICE __device__ __forceinline__

// KERNEL starts the definition of a kernel. Its argument, args, stays in constant memory.
#define KERNEL(name, Args, threads, resident) \
  extern "C" __global__ void __launch_bounds__(threads, resident) name(const __grid_constant__ Args args)

#define CLUSTER_KERNEL(name, Args, threads, blocks)                                       \
  extern "C" __global__ void __launch_bounds__(threads, 1) __cluster_dims__(blocks, 1, 1) \
      name(const __grid_constant__ Args args)

#define HAS_CLUSTERS (__CUDA_ARCH__ >= 900)

// The block's shared memory, whose size the launch gives.
DEVICE float* shared_memory() {
  extern __shared__ float4 memory[];
  return reinterpret_cast<float*>(memory);
}

// Vector accesses, whose address is a multiple of their size.
DEVICE float4 load_vector(const float* from) { return *reinterpret_cast<const float4*>(from); }
DEVICE uchar4 load_vector(const unsigned char* from) { return *reinterpret_cast<const uchar4*>(from); }
DEVICE void store_vector(float* to, float4 value) { *reinterpret_cast<float4*>(to) = value; }

DEVICE void sync_block() { __syncthreads(); }

// A barrier for the block's first threads alone, in whole warps.
template <int Threads>
DEVICE void sync_first() {
  asm volatile("barrier.sync 1, %0;" ::"n"(Threads) : "memory");
}

// Gives x, in a way that makes the compiler keep it in a register and not work it out again inside a loop.
DEVICE unsigned kept(unsigned x) {
  asm volatile("" : "+r"(x));
  return x;
}

// Gives the value of the lane whose number differs by the bits of mask. The whole warp calls it.
template <class T>
DEVICE T exchange(T value, int mask) {
  return __shfl_xor_sync(0xffffffff, value, mask);
}

// Both are within two units in the last place, and neither has the slow path that the exact forms take for zeros.
DEVICE float quick_divide(float a, float b) { return __fdividef(a, b); }
DEVICE float quick_sqrt(float x) {
  asm("sqrt.approx.f32 %0, %0;" : "+f"(x));
  return x;
}

// Asynchronous copies from global to shared memory, of one float or four. A copy that is not wanted writes zeros,
// and does not read its source, which may be any address.
// commit_copies closes a group, and await_copies waits until at most `pending` of the thread's groups, from 0 to 2,
// are unfinished. Before sm_80 a copy happens at once.
#if __CUDA_ARCH__ >= 800

template <int Floats>
DEVICE void start_copy(float* to, const float* from, bool wanted) {
  const unsigned target = __cvta_generic_to_shared(to);
  const size_t source = __cvta_generic_to_global(from);
  if constexpr (Floats == 4) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(target), "l"(source), "r"(wanted ? 16 : 0)
                 : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(target), "l"(source), "r"(wanted ? 4 : 0)
                 : "memory");
  }
}

DEVICE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

DEVICE void await_copies(int pending) {
  if (pending == 0) asm volatile("cp.async.wait_group 0;" ::: "memory");
  if (pending == 1) asm volatile("cp.async.wait_group 1;" ::: "memory");
  asm volatile("cp.async.wait_group 2;" ::: "memory");
}

#else

template <int Floats>
DEVICE void start_copy(float* to, const float* from, bool wanted) {
  if constexpr (Floats == 4) {
    store_vector(to, wanted ? __ldg(reinterpret_cast<const float4*>(from)) : float4{});
  } else {
    *to = wanted ? __ldg(from) : 0.0f;
  }
}

DEVICE void commit_copies() {}
DEVICE void await_copies(int) {}

#endif

// A barrier for the whole grid of a cooperative launch, which also orders global memory.
DEVICE void sync_grid() { cooperative_groups::this_grid().sync(); }

#if HAS_CLUSTERS

// The two halves of a barrier for the cluster. What a thread wrote to its own block's shared memory before it arrived,
// every thread sees after it waits. The ordinary arrival would order global memory too, with a fence for the whole
// card; the narrow fence came with CUDA 12.8.
DEVICE void arrive_cluster() {
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
  asm volatile("fence.release.sync_restrict::shared::cta.cluster; barrier.cluster.arrive.relaxed;" ::: "memory");
#else
  asm volatile("barrier.cluster.arrive;" ::: "memory");
#endif
}

DEVICE void await_cluster() { asm volatile("barrier.cluster.wait;" ::: "memory"); }

// The shared memory of a block of the cluster, which must still be running when it is read.
DEVICE const float* remote_memory(unsigned rank) {
  return static_cast<const float*>(__cluster_map_shared_rank(shared_memory(), rank));
}

#endif

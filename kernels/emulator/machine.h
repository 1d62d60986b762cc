// The stand-in's processor: it runs a launch on the calling thread, each CUDA thread as a fiber.
//
// A warp runs until it can go no further before the next one starts, and so does a block within its cluster or grid.
// That is as far from lockstep as hardware may go, so a missing barrier changes the result in one order or the other.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace emulator {

// Kernel registers itself when it is constructed.
struct Kernel {
  const char* name;
  void (*body)(const void* args);
  size_t args_size;
  unsigned max_threads, cluster;  // cluster is 0 for a kernel that has none

  Kernel(const char* name, void (*body)(const void*), size_t args_size, unsigned max_threads, unsigned cluster);
  static const Kernel* find(const std::string& name);
};

struct Launch {
  const Kernel* kernel;
  unsigned blocks, threads, shared_bytes;
  bool cooperative;
  bool copies_wait;  // whether asynchronous copies land only when awaited, as they may from sm_80 on
  std::vector<char> args;
};

enum class Fault { kNone, kAddress, kAlignment, kBarrier };

// Runs a launch to its end or its first fault, which it describes on standard error.
Fault run(const Launch& launch);

// ---- For kernels, through intrinsics.cuh ----

struct Index {
  unsigned x;
};

// Site is a line of a kernel's source.
struct Site {
  const char* file;
  int line;

  Site(const char* file = __builtin_FILE(), int line = __builtin_LINE()) : file(file), line(line) {}
};

extern __thread Index thread_index, block_index;
extern __thread float* block_memory;

[[noreturn]] void fail(Fault fault, const char* what);

void sync_block(Site site);
void sync_first(unsigned threads, Site site);
void sync_grid(Site site);
void arrive_cluster();
void await_cluster(Site site);
uint64_t exchange(uint64_t bits, int mask, Site site);
const float* remote_memory(unsigned rank);

void start_copy(float* to, const float* from, int floats, bool wanted);
void commit_copies();
void await_copies(int pending);

}  // namespace emulator

// Switching between stacks. A fiber is its saved stack pointer.
#pragma once

#include <cstdint>

namespace emulator {

// Saves the running fiber in *from, and resumes to.
extern "C" void switch_fiber(void** from, void* to);

// Makes a fiber that calls entry, which must not return, on the stack that ends at top.
inline void* make_fiber(char* top, void (*entry)()) {
  constexpr int kSavedRegisters = 6;
  void** stack = reinterpret_cast<void**>(reinterpret_cast<uintptr_t>(top) & ~uintptr_t(15));
  stack[-1] = nullptr;  // where a caller's return address would be
  stack[-2] = reinterpret_cast<void*>(entry);
  return stack - 2 - kSavedRegisters;
}

}  // namespace emulator

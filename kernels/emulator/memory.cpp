// The driver's calls about memory. A device address is a host address.
#include "driver.h"

using namespace emulator;

namespace {

size_t free_bytes(const CUctx_st& context) {
  size_t used = 0;
  for (const auto& [address, memory] : context.allocations) used += memory.size();
  return context.card.memory - used;
}

// The host's view of a range, which must lie within one allocation.
void* checked(CUdeviceptr address, size_t bytes) {
  CUctx_st& context = current_context();
  const std::lock_guard lock(context.mutex);
  auto after = context.allocations.upper_bound(address);
  const bool inside =
      after != context.allocations.begin() && (--after, address + bytes <= after->first + after->second.size());
  require(inside, CUDA_ERROR_INVALID_VALUE, "a copy must lie within one allocation");
  return reinterpret_cast<void*>(address);
}

}  // namespace

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  ANSWER({
    CUctx_st& context = current_context();
    const std::lock_guard lock(context.mutex);
    *free = free_bytes(context), *total = context.card.memory;
  });
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  ANSWER({
    CUctx_st& context = current_context();
    refuse_in_capture();
    require(bytes > 0, CUDA_ERROR_INVALID_VALUE, "an allocation cannot be empty");
    const std::lock_guard lock(context.mutex);
    if (bytes > free_bytes(context)) throw Refusal{CUDA_ERROR_OUT_OF_MEMORY};
    decltype(context.allocations) fresh;
    auto node = fresh.extract(fresh.try_emplace(0, bytes).first);
    *address = node.key() = reinterpret_cast<CUdeviceptr>(node.mapped().data());
    context.allocations.insert(std::move(node));
  });
}

// The real call may wait for the card's work, but need not, so here work that still uses the memory faults.
CUresult cuMemFree(CUdeviceptr address) {
  ANSWER({
    CUctx_st& context = current_context();
    refuse_beside_capture();
    const std::lock_guard lock(context.mutex);
    require(context.allocations.erase(address) == 1, CUDA_ERROR_INVALID_VALUE, "only an allocation can be freed");
  });
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char value, size_t bytes, CUstream stream) {
  ANSWER({
    void* to = checked(address, bytes);
    enqueue(stream, [=] { return std::memset(to, value, bytes), CUDA_SUCCESS; });
  });
}

// The host's memory is pageable, so both copies are done with it when they return.
CUresult cuMemcpyHtoDAsync(CUdeviceptr address, const void* from, size_t bytes, CUstream stream) {
  ANSWER({
    refuse_in_capture();
    void* to = checked(address, bytes);
    const auto staged = std::make_shared<std::string>(static_cast<const char*>(from), bytes);
    enqueue(stream, [=] { return std::memcpy(to, staged->data(), bytes), CUDA_SUCCESS; });
  });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr address, size_t bytes, CUstream stream) {
  ANSWER({
    const void* from = checked(address, bytes);
    drain(stream);
    std::memcpy(to, from, bytes);
  });
}

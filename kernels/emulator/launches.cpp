// The driver's calls about modules, functions and launches. A fatbin is never run: functions are the kernels that g++
// compiled into this library.
#include "driver.h"

using namespace emulator;

namespace {

struct Shape {
  unsigned x, y, z;
};

// Counts one block to a multiprocessor, which is all that the kernels that ask can have.
int clusters_at_once(const CUfunc_st& function) {
  const int size = function.kernel->cluster;
  int clusters = 0;
  for (const int group : function.context->card.cluster_groups) clusters += group / size;
  return size <= kPortableCluster || function.large_clusters ? clusters : 0;
}

void check(CUfunction function, Shape grid, Shape block, unsigned shared_bytes) {
  require(function && function->context == &current_context(), CUDA_ERROR_INVALID_HANDLE,
          "not this context's function");
  require(grid.y == 1 && grid.z == 1 && block.y == 1 && block.z == 1, CUDA_ERROR_NOT_SUPPORTED,
          "the stand-in has only one dimension");
  require(grid.x >= 1 && grid.x <= INT32_MAX, CUDA_ERROR_INVALID_VALUE, "a grid has 1 to 2^31 - 1 blocks");
  require(block.x >= 1 && block.x <= 1024, CUDA_ERROR_INVALID_VALUE, "a block has 1 to 1024 threads");
  require(block.x <= function->kernel->max_threads, CUDA_ERROR_INVALID_VALUE, "more threads than the launch bounds");
  require(shared_bytes <= unsigned(function->max_shared_bytes), CUDA_ERROR_INVALID_VALUE,
          "more shared memory than the function's limit, which is 48 KB until it is raised");
  require(grid.x % std::max(function->kernel->cluster, 1u) == 0, CUDA_ERROR_INVALID_CLUSTER_SIZE,
          "a grid is a whole number of clusters");
}

void launch(CUfunction function, Shape grid, Shape block, unsigned shared_bytes, CUstream stream, void** params,
            bool cooperative) {
  check(function, grid, block, shared_bytes);
  const Kernel& kernel = *function->kernel;
  const Card& card = function->context->card;
  require(!kernel.cluster || clusters_at_once(*function) > 0, CUDA_ERROR_INVALID_CLUSTER_SIZE,
          "a cluster of over 8 blocks needs the function's leave");
  require(kernel.cluster <= kPortableCluster || card.capability == 90, CUDA_ERROR_INVALID_CLUSTER_SIZE,
          "a cluster of over 8 blocks is not portable to this card");
  require(!cooperative || grid.x <= unsigned(card.multiprocessors), CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE,
          "a cooperative grid must be resident all at once");
  require(params && kernel.args_size <= 4096, CUDA_ERROR_INVALID_VALUE, "a kernel takes up to 4 KB of arguments");

  // As the real driver does, this takes the size of the argument from the kernel.
  const char* args = static_cast<const char*>(params[0]);
  const Launch work = {
      &kernel, grid.x, block.x, shared_bytes, cooperative, card.capability >= 80, {args, args + kernel.args_size}};
  enqueue(stream, [work] {
    constexpr CUresult kResults[] = {CUDA_SUCCESS, CUDA_ERROR_ILLEGAL_ADDRESS, CUDA_ERROR_MISALIGNED_ADDRESS,
                                     CUDA_ERROR_LAUNCH_FAILED};
    return kResults[int(run(work))];
  });
}

}  // namespace

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  ANSWER({
    constexpr uint32_t kFatbinMagic = 0xba55ed50;
    CUctx_st& context = current_context();
    refuse_beside_capture();
    require(std::memcmp(image, &kFatbinMagic, sizeof kFatbinMagic) == 0, CUDA_ERROR_INVALID_IMAGE, "not a fatbin");
    const std::lock_guard lock(context.mutex);
    *module = &context.modules.emplace_back();
  });
}

CUresult cuModuleUnload(CUmodule module) {
  ANSWER({
    CUctx_st& context = current_context();
    refuse_beside_capture();
    const std::lock_guard lock(context.mutex);
    context.modules.remove_if([&](const CUmod_st& loaded) { return &loaded == module; });
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  ANSWER({
    CUctx_st& context = current_context();
    const Kernel* kernel = Kernel::find(name);
    if (!kernel || (kernel->cluster && context.card.cluster_groups.empty())) throw Refusal{CUDA_ERROR_NOT_FOUND};
    const std::lock_guard lock(context.mutex);
    const auto [entry, fresh] = module->functions.try_emplace(name);
    *function = &entry->second;
    if (fresh) entry->second.kernel = kernel, entry->second.context = &context;
  });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  ANSWER({
    const Card& card = current_context().card;
    if (attribute == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED && !card.cluster_groups.empty()) {
      function->large_clusters = value;
      return;
    }
    require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, CUDA_ERROR_INVALID_VALUE,
            "no such attribute");
    require(value <= card.max_shared_bytes, CUDA_ERROR_INVALID_VALUE, "more shared memory than the card has");
    function->max_shared_bytes = value;
  });
}

CUresult cuOccupancyMaxActiveClusters(int* clusters, CUfunction function, const CUlaunchConfig* config) {
  ANSWER({
    check(function, {config->gridDimX, config->gridDimY, config->gridDimZ},
          {config->blockDimX, config->blockDimY, config->blockDimZ}, config->sharedMemBytes);
    const bool agrees = config->numAttrs == 0 || (config->attrs->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION &&
                                                  config->attrs->value.clusterDim.x == function->kernel->cluster);
    require(function->kernel->cluster && agrees, CUDA_ERROR_INVALID_CLUSTER_SIZE, "not the function's cluster size");
    *clusters = clusters_at_once(*function);
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void** params,
                        void**) {
  ANSWER({
    launch(function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, stream, params, false);
  });
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                                   CUstream stream, void** params) {
  ANSWER(
      { launch(function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, stream, params, true); });
}

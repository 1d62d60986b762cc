// The driver's calls about itself, its cards and their contexts.
#include <cstdio>

#include "driver.h"
#include "settings.h"

using namespace emulator;

namespace {

constexpr size_t kMiB = 1 << 20;
constexpr int kMaxCards = 8;

// A V100, which is too old, a T4, an A100, an RTX 3090, an H100 and an RTX 5090.
const Card kCards[] = {
    {70, 80, 96 * 1024, {}, 16384 * kMiB},
    {75, 40, 64 * 1024, {}, 16384 * kMiB},
    {80, 108, 163 * 1024, {}, 40960 * kMiB},
    {86, 82, 99 * 1024, {}, 24576 * kMiB},
    {90, 132, 227 * 1024, {16, 16, 16, 16, 16, 16, 18, 18}, 81920 * kMiB},
    {120, 170, 99 * 1024, {16, 16, 16, 16, 16, 16, 16, 16, 14, 14, 14}, 32768 * kMiB},
};

std::atomic<bool> initialised;
CUctx_st* const contexts = new CUctx_st[kMaxCards];  // never destroyed, since other threads may outlive exit
std::mutex retaining;
__thread CUctx_st* current;

std::vector<std::string> card_names() { return setting("CARDS", "sm_90", ','); }

Card card_at(CUdevice device) {
  require(initialised, CUDA_ERROR_NOT_INITIALIZED, "cuInit comes first");
  const auto names = card_names(), memories = setting("MEMORY", "", ',');
  require(device >= 0 && device < std::min<int>(names.size(), kMaxCards), CUDA_ERROR_INVALID_DEVICE, "no such card");
  for (Card card : kCards) {
    if (names[device] != "sm_" + std::to_string(card.capability)) continue;
    if (!memories.empty())
      card.memory = std::atof(memories[std::min<size_t>(device, memories.size() - 1)].c_str()) * kMiB;
    return card;
  }
  require(false, CUDA_ERROR_INVALID_DEVICE, "KILN_EMULATOR_CARDS takes sm_70, 75, 80, 86, 90 and 120");
  return {};
}

int attribute_of(const Card& card, CUdevice_attribute attribute) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
      return card.capability / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
      return card.capability % 10;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
      return card.multiprocessors;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
      return card.max_shared_bytes;
    case CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH:
      return 1;
    case CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH:
      return !card.cluster_groups.empty();
    default:
      require(false, CUDA_ERROR_INVALID_VALUE, "the stand-in lacks this attribute");
      return 0;
  }
}

const std::map<int, const char*> kDescriptions = {
    {CUDA_ERROR_INVALID_VALUE, "invalid argument"},
    {CUDA_ERROR_OUT_OF_MEMORY, "out of memory"},
    {CUDA_ERROR_DEVICE_UNAVAILABLE, "device busy or unavailable"},
    {CUDA_ERROR_NO_DEVICE, "no CUDA-capable device is detected"},
    {CUDA_ERROR_INVALID_CONTEXT, "invalid device context"},
    {CUDA_ERROR_NO_BINARY_FOR_GPU, "no kernel image is available for execution on the device"},
    {CUDA_ERROR_ILLEGAL_ADDRESS, "an illegal memory access was encountered"},
    {CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned address"},
    {CUDA_ERROR_LAUNCH_FAILED, "unspecified launch failure"},
    {CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, "system has unsupported display driver / cuda driver combination"},
    {CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "operation not permitted when stream is capturing"},
    {CUDA_ERROR_UNKNOWN, "unknown error"},
};

}  // namespace

void emulator::require(bool condition, CUresult otherwise, const char* rule) {
  if (condition) return;
  std::fprintf(stderr, "stand-in driver: refused: %s\n", rule);
  throw Refusal{otherwise};
}

// The setting is CALL:CODE or CALL:CODE:N, where the first N calls still succeed.
void emulator::fail_if_asked(const char* call) {
  static std::mutex mutex;
  static std::vector<std::string> counted;
  static int calls;
  const auto asked = setting("FAIL");
  const std::lock_guard lock(mutex);
  if (asked != counted) counted = asked, calls = 0;
  const std::string name = call;
  if (asked.size() < 2 || name.substr(0, name.find('_')) != asked[0]) return;
  if (asked.size() > 2 && calls++ < std::atoi(asked[2].c_str())) return;
  const auto result = CUresult(std::atoi(asked[1].c_str()));
  if (current && (result == CUDA_ERROR_ILLEGAL_ADDRESS || result == CUDA_ERROR_LAUNCH_FAILED)) current->lost = result;
  throw Refusal{result};
}

CUctx_st& emulator::current_context() {
  require(current && current->retained > 0, CUDA_ERROR_INVALID_CONTEXT, "the calling thread has no context");
  if (current->lost != CUDA_SUCCESS) throw Refusal{current->lost};
  return *current;
}

CUresult cuInit(unsigned flags) {
  ANSWER({
    require(flags == 0, CUDA_ERROR_INVALID_VALUE, "cuInit takes no flags");
    if (card_names().empty()) throw Refusal{CUDA_ERROR_NO_DEVICE};
    initialised = true;
  });
}

CUresult cuDriverGetVersion(int* version) {
  ANSWER({ *version = std::atoi(setting("VERSION", "13000").at(0).c_str()); });
}

CUresult cuGetErrorString(CUresult result, const char** text) {
  *text = kDescriptions.count(result) ? kDescriptions.at(result) : nullptr;
  return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetCount(int* count) {
  ANSWER({ *count = card_names().size(); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  ANSWER({ card_at(*device = ordinal); });
}

CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  ANSWER({ std::snprintf(name, size, "Emulated sm_%d (not a GPU)", card_at(device).capability); });
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  ANSWER({ *bytes = card_at(device).memory; });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  ANSWER({ *value = attribute_of(card_at(device), attribute); });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  ANSWER({
    const Card card = card_at(device);
    const std::lock_guard lock(retaining);
    *context = &contexts[device];
    if (contexts[device].retained++ == 0) contexts[device].card = card;
  });
}

// The last release resets the context, which is the only cure for a lost one.
CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  ANSWER({
    const std::lock_guard lock(retaining);
    require(device >= 0 && device < kMaxCards && contexts[device].retained > 0, CUDA_ERROR_INVALID_CONTEXT,
            "the context was not retained");
    CUctx_st& context = contexts[device];
    if (--context.retained > 0) return;
    context.streams.clear();
    context.allocations.clear();
    context.modules.clear();
    context.lost = CUDA_SUCCESS;
  });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  ANSWER({ current = context; });
}

// The libcuda.a that the program links in place of the driver, so that it starts on a machine that has none.
//
// gorgonia.org/cu calls cuInit as the program starts, and exits if that fails. Here cuInit does nothing. The first
// other call loads the real driver and initialises it, and if that fails every call gives the reason.
#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

static pthread_once_t once = PTHREAD_ONCE_INIT;
static void* driver;
static CUresult started = CUDA_ERROR_FILE_NOT_FOUND;  // with no driver; cuInit itself never gives this

static void start(void) {
  driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  CUresult (*init)(unsigned) = driver ? dlsym(driver, "cuInit") : NULL;
  if (init) started = init(0);
}

// Looks a call up in the driver, once.
static CUresult find(void** call, const char* name) {
  if (__atomic_load_n(call, __ATOMIC_ACQUIRE)) return CUDA_SUCCESS;
  pthread_once(&once, start);
  const int explains_errors = strncmp(name, "cuGetError", strlen("cuGetError")) == 0;
  if (started != CUDA_SUCCESS && !(driver && explains_errors)) return started;
  void* found = dlsym(driver, name);
  __atomic_store_n(call, found, __ATOMIC_RELEASE);
  return found ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

// Hidden, so that the driver's own references to these names never come back here.
#define HIDDEN __attribute__((visibility("hidden")))

HIDDEN CUresult cuInit(unsigned int flags) { return CUDA_SUCCESS; }

#define FORWARD(name, parameters, arguments)                                     \
  HIDDEN CUresult name parameters {                                              \
    static void* call;                                                           \
    const CUresult status = find(&call, #name);                                  \
    return status == CUDA_SUCCESS ? ((__typeof__(&name))call)arguments : status; \
  }

#include "forwards.h"

#include "backends/cuda/runtime/libraries.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

tn_nvidia_functions tn_nvidia;

typedef struct {
  const char *name;
  void **address;
} symbol;

#define QUOTE(name) #name
#define SYMBOL(function) {QUOTE(function), (void **)&tn_nvidia.function},

// A toolkit is often installed where the loader does not look.
static void *open_library(const char *file) {
  void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
  const char *roots[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"), "/usr/local/cuda"};
  for (size_t i = 0; !library && i < sizeof roots / sizeof *roots; i++) {
    char path[PATH_MAX];
    if (!roots[i] || snprintf(path, sizeof path, "%s/lib64/%s", roots[i], file) >= (int)sizeof path) continue;
    // NOLINTNEXTLINE(clang-analyzer-optin.taint.GenericTaint): the user names the toolkit, as with LD_LIBRARY_PATH
    library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  }
  return library;
}

static tensor_status find_symbols(const char *what, const char *file, const symbol *symbols) {
  void *library = open_library(file);
  if (!library) return tn_fail(TENSOR_ERROR_DEVICE, "%s is missing: %s could not be loaded", what, file);
  for (; symbols->name; symbols++) {
    *symbols->address = dlsym(library, symbols->name);
    if (!*symbols->address)
      return tn_fail(TENSOR_ERROR_DEVICE, "%s is too old: %s has no %s", what, file, symbols->name);
  }
  return TENSOR_OK;
}

static tensor_status load(_Atomic(bool) *is_loaded, const char *what, const char *stem, int version,
                          const symbol *symbols) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  if (*is_loaded) return TENSOR_OK;
  char file[64];
  snprintf(file, sizeof file, "%s.so.%d", stem, version);
  pthread_mutex_lock(&lock);
  tensor_status status = *is_loaded ? TENSOR_OK : find_symbols(what, file, symbols);
  *is_loaded = status == TENSOR_OK;
  pthread_mutex_unlock(&lock);
  return status;
}

tensor_status tn_load_driver(void) {
  static const symbol symbols[] = {TN_DRIVER_FUNCTIONS(SYMBOL){0}};
  static _Atomic(bool) is_loaded;
  return load(&is_loaded, "the NVIDIA driver", "libcuda", 1, symbols);
}

tensor_status tn_load_nvrtc(void) {
  static const symbol symbols[] = {TN_NVRTC_FUNCTIONS(SYMBOL){0}};
  static _Atomic(bool) is_loaded;
  if (is_loaded) return TENSOR_OK;
  TN_TRY(load(&is_loaded, "the CUDA Toolkit's NVRTC", "libnvrtc", CUDA_VERSION / 1000, symbols));
  // NVRTC opens this by its bare name, and so finds it outside the loader's path only if it is open already.
  char builtins[64];
  int major = 0, minor = 0;
  tn_nvidia.nvrtcVersion(&major, &minor);
  snprintf(builtins, sizeof builtins, "libnvrtc-builtins.so.%d.%d", major, minor);
  open_library(builtins);
  return TENSOR_OK;
}

tensor_status tn_load_cublas(void) {
  static const symbol symbols[] = {TN_CUBLAS_FUNCTIONS(SYMBOL){0}};
  static _Atomic(bool) is_loaded;
  return load(&is_loaded, "the CUDA Toolkit's cuBLAS", "libcublas", CUBLAS_VER_MAJOR, symbols);
}

tensor_status tn_load_cufft(void) {
  static const symbol symbols[] = {TN_CUFFT_FUNCTIONS(SYMBOL){0}};
  static _Atomic(bool) is_loaded;
  return load(&is_loaded, "the CUDA Toolkit's cuFFT", "libcufft", CUFFT_VER_MAJOR, symbols);
}

tensor_status tn_load_cusolver(void) {
  static const symbol symbols[] = {TN_CUSOLVER_FUNCTIONS(SYMBOL){0}};
  static _Atomic(bool) is_loaded;
  return load(&is_loaded, "the CUDA Toolkit's cuSOLVER", "libcusolver", CUSOLVER_VER_MAJOR, symbols);
}

tensor_status tn_load_cudnn(void) {
  static const symbol symbols[] = {TN_CUDNN_FUNCTIONS(SYMBOL){0}};
  static _Atomic(bool) is_loaded;
  return load(&is_loaded, "cuDNN", "libcudnn", CUDNN_MAJOR, symbols);
}

tensor_status tn_driver_failure(const char *function, CUresult result) {
  const char *cause = NULL;
  tn_nvidia.cuGetErrorString(result, &cause);
  return tn_fail(result == CUDA_ERROR_OUT_OF_MEMORY ? TENSOR_ERROR_MEMORY : TENSOR_ERROR_DEVICE,
                 "%s failed: %s (CUDA error %d)", function, cause ? cause : "unknown", (int)result);
}

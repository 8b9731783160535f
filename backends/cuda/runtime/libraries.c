#include "backends/cuda/runtime/libraries.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>

#include "backends/cuda/runtime/search.h"

// Kernels take more than 4 KB of arguments, which came with CUDA 12.1.
enum { OLDEST_VERSION = 12010, OLDEST_MAJOR = 12, NEWEST_MAJOR = 13 };

tn_nvidia_functions tn_nvidia;

typedef struct {
  const char *name;
  void **address;
} symbol;

#define QUOTE(name) #name
#define SYMBOL(function) {QUOTE(function), (void **)&tn_nvidia.function},

static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(int) cuda_major;  // of all the libraries, once NVRTC has been chosen

static tensor_status find_symbols(void *library, const char *what, const char *file, const symbol *symbols) {
  for (; symbols->name; symbols++) {
    *symbols->address = dlsym(library, symbols->name);
    if (!*symbols->address)
      return tn_fail(TENSOR_ERROR_DEVICE, "%s is too old: %s has no %s", what, file, symbols->name);
  }
  return TENSOR_OK;
}

static tensor_status open_for(int major, const char *what, const char *stem, int version, const symbol *symbols) {
  char file[64];
  snprintf(file, sizeof file, "%s.so.%d", stem, version);
  void *library = tn_open_library(what, file, major);
  return library ? find_symbols(library, what, file, symbols) : tn_failure();
}

static tensor_status load(_Atomic(bool) *is_loaded, const char *what, const char *stem, int version,
                          const symbol *symbols) {
  if (*is_loaded) return TENSOR_OK;
  pthread_mutex_lock(&loading);
  tensor_status status = *is_loaded ? TENSOR_OK : open_for(cuda_major, what, stem, version, symbols);
  *is_loaded = status == TENSOR_OK;
  pthread_mutex_unlock(&loading);
  return status;
}

static tensor_status open_driver(void) {
  static const symbol symbols[] = {TN_DRIVER_FUNCTIONS(SYMBOL){0}};
  static const char file[] = "libcuda.so.1";
  void *driver = dlopen(file, RTLD_NOW | RTLD_LOCAL);
  if (!driver) return tn_fail(TENSOR_ERROR_DEVICE, "the NVIDIA driver is missing: %s", dlerror());
  *(void **)&tn_nvidia.cuCtxRecordEvent = dlsym(driver, "cuCtxRecordEvent");
  return find_symbols(driver, "the NVIDIA driver", file, symbols);
}

tensor_status tn_load_driver(void) {
  static bool is_loaded;
  pthread_mutex_lock(&loading);
  tensor_status status = is_loaded ? TENSOR_OK : open_driver();
  is_loaded = status == TENSOR_OK;
  pthread_mutex_unlock(&loading);
  return status;
}

// ---- The choice of a toolkit ----

static int nvrtc_version(void) {
  int major = 0, minor = 0;
  tn_nvidia.nvrtcVersion(&major, &minor);
  return 1000 * major + 10 * minor;
}

tensor_status tn_find_target(int ordinal, int *target) {
  CUdevice device;
  int major, minor, count = 0, known[128];
  TN_TRY(TN_DRIVER(cuDeviceGet, &device, ordinal));
  TN_TRY(TN_DRIVER(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
  TN_TRY(TN_DRIVER(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device));
  tn_nvidia.nvrtcGetNumSupportedArchs(&count);
  if (count > (int)(sizeof known / sizeof *known) || tn_nvidia.nvrtcGetSupportedArchs(known)) count = 0;
  *target = 0;
  for (int i = 0; i < count && major >= 7; i++) {
    if (known[i] <= 10 * major + minor && known[i] > *target) *target = known[i];
  }
  if (*target) return TENSOR_OK;
  if (major < 7) {
    return tn_fail(TENSOR_ERROR_DEVICE, "the GPU is too old: cuda:%d is sm_%d%d, and Tenuto needs sm_70", ordinal,
                   major, minor);
  }
  return tn_fail(TENSOR_ERROR_DEVICE, "the GPU is too old for CUDA %d: cuda:%d is sm_%d%d", nvrtc_version() / 1000,
                 ordinal, major, minor);
}

// Opens that NVRTC, and returns how many of the GPUs it compiles for. Where that is not all, the error says why.
static int try_nvrtc(int major, int gpus) {
  static const symbol symbols[] = {TN_NVRTC_FUNCTIONS(SYMBOL){0}};
  if (open_for(major, "NVRTC", "libnvrtc", major, symbols) != TENSOR_OK) return 0;
  if (nvrtc_version() < OLDEST_VERSION) return tn_fail(TENSOR_ERROR_DEVICE, "NVRTC is older than CUDA 12.1"), 0;
  int served = 0;
  for (int ordinal = 0, target; ordinal < gpus; ordinal++) served += tn_find_target(ordinal, &target) == TENSOR_OK;
  return served;
}

// The newest that the driver can run and that serves the most GPUs.
static tensor_status choose_nvrtc(void) {
  int driver = 0, gpus = 0, best = 0, most = 0;
  TN_TRY(TN_DRIVER(cuDriverGetVersion, &driver));
  TN_TRY(TN_DRIVER(cuDeviceGetCount, &gpus));
  if (driver < OLDEST_VERSION) {
    return tn_fail(TENSOR_ERROR_DEVICE, "the NVIDIA driver is too old: it runs CUDA %d.%d, and Tenuto needs 12.1",
                   driver / 1000, driver % 1000 / 10);
  }
  char reasons[2][200] = {"the driver is too old for it"};
  for (int major = driver / 1000 < NEWEST_MAJOR ? OLDEST_MAJOR : NEWEST_MAJOR; major >= OLDEST_MAJOR && most < gpus;
       major--) {
    int served = try_nvrtc(major, gpus);
    if (served > most) most = served, best = major;
    if (!served) snprintf(reasons[NEWEST_MAJOR - major], sizeof *reasons, "%s", tn_error_message());
  }
  if (!best) return tn_fail(TENSOR_ERROR_DEVICE, "no kernel can run. CUDA 13: %s. CUDA 12: %s", reasons[0], reasons[1]);
  if (most < gpus && !try_nvrtc(best, gpus)) return tn_failure();
  // NVRTC opens this by its bare name, and so finds it outside the loader's path only if it is open already.
  char builtins[64];
  snprintf(builtins, sizeof builtins, "libnvrtc-builtins.so.%d.%d", best, nvrtc_version() % 1000 / 10);
  tn_open_library("NVRTC", builtins, best);
  cuda_major = best;
  return TENSOR_OK;
}

tensor_status tn_load_nvrtc(void) {
  if (cuda_major) return TENSOR_OK;
  pthread_mutex_lock(&loading);
  tensor_status status = cuda_major ? TENSOR_OK : choose_nvrtc();
  pthread_mutex_unlock(&loading);
  return status;
}

// ---- The libraries of that toolkit. The numbers of cuFFT and cuSOLVER are one behind CUDA's. ----

tensor_status tn_load_cublas(void) {
  static const symbol symbols[] = {TN_CUBLAS_FUNCTIONS(SYMBOL){0}};
  static _Atomic(bool) is_loaded;
  return load(&is_loaded, "cuBLAS", "libcublas", cuda_major, symbols);
}

tensor_status tn_load_cufft(void) {
  static const symbol symbols[] = {TN_CUFFT_FUNCTIONS(SYMBOL){0}};
  static _Atomic(bool) is_loaded;
  return load(&is_loaded, "cuFFT", "libcufft", cuda_major - 1, symbols);
}

tensor_status tn_load_cusolver(void) {
  static const symbol symbols[] = {TN_CUSOLVER_FUNCTIONS(SYMBOL){0}};
  static _Atomic(bool) is_loaded;
  return load(&is_loaded, "cuSOLVER", "libcusolver", cuda_major - 1, symbols);
}

tensor_status tn_load_cudnn(void) {
  static const symbol symbols[] = {TN_CUDNN_FUNCTIONS(SYMBOL){0}};
  static _Atomic(bool) is_loaded;
  return load(&is_loaded, "cuDNN", "libcudnn", CUDNN_MAJOR, symbols);
}

tensor_status tn_load_nccl(void) {
  static const symbol symbols[] = {TN_NCCL_FUNCTIONS(SYMBOL){0}};
  static _Atomic(bool) is_loaded;
  return load(&is_loaded, "NCCL", "libnccl", NCCL_MAJOR, symbols);
}

tensor_status tn_driver_failure(const char *function, CUresult result) {
  const char *cause = NULL;
  tn_nvidia.cuGetErrorString(result, &cause);
  return tn_fail(result == CUDA_ERROR_OUT_OF_MEMORY ? TENSOR_ERROR_MEMORY : TENSOR_ERROR_DEVICE,
                 "%s failed: %s (CUDA error %d)", function, cause ? cause : "unknown", (int)result);
}

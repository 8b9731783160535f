#include "backends/cuda/runtime/device.h"

#include "backends/cuda/runtime/faults.h"
#include "backends/cuda/runtime/recording.h"
#include "core/base/arithmetic.h"

enum { MOST_GPUS = 64 };

static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(int32_t) count;
static _Atomic(bool) has_called_driver, is_forked, is_started[MOST_GPUS];
static tn_gpu gpus[MOST_GPUS];

static void note_fork(void) { is_forked = has_called_driver; }

__attribute__((constructor)) static void guard_against_fork(void) { pthread_atfork(NULL, NULL, note_fork); }

bool tn_is_forked(void) { return is_forked; }

static tensor_status find_devices(void) {
  if (is_forked) {
    return tn_fail(TENSOR_ERROR_DEVICE, "CUDA cannot be used after fork; start a new process, or fork before using it");
  }
  if (count) return TENSOR_OK;
  TN_TRY(tn_load_driver());
  has_called_driver = true;
  int found = 0;
  CUresult result = tn_nvidia.cuInit(0);
  if (result == CUDA_ERROR_STUB_LIBRARY) {
    return tn_fail(TENSOR_ERROR_DEVICE, "the NVIDIA driver is missing: libcuda.so.1 is the toolkit's stub");
  }
  if (result != CUDA_ERROR_NO_DEVICE) {
    TN_TRY(tn_driver_status("cuInit", result));
    TN_TRY(TN_DRIVER(cuDeviceGetCount, &found));
  }
  if (!found) return tn_fail(TENSOR_ERROR_DEVICE, "a GPU is missing: the NVIDIA driver finds no device");
  TN_TRY(tn_load_nvrtc());
  count = (int32_t)tn_smaller(found, MOST_GPUS);
  return TENSOR_OK;
}

int32_t tn_gpu_count(void) { return find_devices() == TENSOR_OK ? count : 0; }

static tensor_status start(tn_gpu *gpu, int ordinal) {
  CUdevice device;
  int major, minor;
  TN_TRY(TN_DRIVER(cuDeviceGet, &device, ordinal));
  TN_TRY(TN_DRIVER(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
  TN_TRY(TN_DRIVER(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device));
  TN_TRY(TN_DRIVER(cuDeviceGetAttribute, &gpu->multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device));
  TN_TRY(TN_DRIVER(cuDeviceGetAttribute, &gpu->shared_bytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
                   device));
  TN_TRY(tn_find_target(ordinal, &gpu->target));
  gpu->ordinal = ordinal;
  gpu->architecture = 10 * major + minor;
  pthread_mutex_init(&gpu->lock, NULL);
  pthread_mutex_init(&gpu->blocks_lock, NULL);
  if (!gpu->context) TN_TRY(TN_DRIVER(cuDevicePrimaryCtxRetain, &gpu->context, device));
  TN_TRY(TN_DRIVER(cuCtxPushCurrent, gpu->context));
  tensor_status status =
      gpu->own_stream ? TENSOR_OK : TN_DRIVER(cuStreamCreate, &gpu->own_stream, CU_STREAM_NON_BLOCKING);
  if (status == TENSOR_OK) status = TN_DRIVER(cuEventCreate, &gpu->reached, CU_EVENT_DISABLE_TIMING);
  tn_pop_context();
  return status;
}

tn_gpu *tn_gpu_of(tensor_device_t device) {
  int ordinal = device - 1;
  if (find_devices() != TENSOR_OK) return NULL;
  if (ordinal >= count) return tn_fail_null(TENSOR_ERROR_DEVICE, "the last GPU is cuda:%d", count - 1);
  if (!is_started[ordinal]) {
    pthread_mutex_lock(&starting);
    if (!is_started[ordinal]) is_started[ordinal] = start(&gpus[ordinal], ordinal) == TENSOR_OK;
    pthread_mutex_unlock(&starting);
  }
  return is_started[ordinal] ? &gpus[ordinal] : NULL;
}

// The GPU that this thread has entered, and how many times.
static _Thread_local struct {
  tn_gpu *gpu;
  int depth;
} entered;

tn_gpu *tn_enter(tensor_device_t device) {
  if (entered.depth && entered.gpu->ordinal == device - 1) return entered.depth++, entered.gpu;
  if (entered.depth) return tn_fail_null(TENSOR_ERROR_DEVICE, "this thread is inside cuda:%d", entered.gpu->ordinal);
  tn_gpu *gpu = tn_gpu_of(device);
  if (!gpu || TN_DRIVER(cuCtxPushCurrent, gpu->context) != TENSOR_OK) return NULL;
  pthread_mutex_lock(&gpu->lock);
  entered.depth = 1;
  return entered.gpu = gpu;
}

// A capture ends with its primitive, so that an epilogue's kernel is recorded as such.
tensor_status tn_leave(tn_gpu *gpu, tensor_status status) {
  if (--entered.depth == 0) {
    pthread_mutex_unlock(&gpu->lock);
    tn_pop_context();
  } else if (entered.depth == 1 && tn_recording) {
    tn_end_capture(tn_recording);
  }
  return status;
}

// These two take no lock, so that other threads can go on giving work.
tensor_status tn_cuda_synchronize(tensor_device_t device) {
  tn_gpu *gpu = tn_gpu_of(device);
  if (!gpu) return tn_failure();
  TN_TRY(TN_DRIVER(cuCtxPushCurrent, gpu->context));
  tensor_status status = tn_wait_and_report(gpu);
  tn_pop_context();
  return status;
}

void tn_cuda_wait(tensor_device_t device) {
  tn_gpu *gpu = tn_gpu_of(device);
  if (!gpu || tn_nvidia.cuCtxPushCurrent(gpu->context) != CUDA_SUCCESS) return;
  tn_nvidia.cuStreamSynchronize(gpu->own_stream);
  tn_pop_context();
}

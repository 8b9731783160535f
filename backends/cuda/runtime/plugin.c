// The plug-in's entry point.
#include "core/kernels/plugin.h"

#include "backends/cuda/conv/conv.h"
#include "backends/cuda/runtime/allocator.h"
#include "backends/cuda/runtime/faults.h"
#include "backends/cuda/runtime/primitives.h"

static tensor_status start(tensor_device_t device) { return tn_gpu_of(device) ? TENSOR_OK : tn_failure(); }

static void *stream(tensor_device_t device) {
  const tn_gpu *gpu = tn_gpu_of(device);
  return gpu ? gpu->own_stream : NULL;
}

static tensor_status make_wait(tensor_device_t device, void *other) {
  tn_gpu *gpu = tn_enter(device);
  if (!gpu) return tn_failure();
  tensor_status status = tn_report_before_export(gpu) ?: TN_DRIVER(cuEventRecord, gpu->reached, gpu->own_stream);
  return tn_leave(gpu, status == TENSOR_OK ? TN_DRIVER(cuStreamWaitEvent, other, gpu->reached, 0) : status);
}

// The consumer's stream may be gone by now, and it may have used others, so the wait is for the whole context.
static void wait_for_others(tensor_device_t device) {
  tn_gpu *gpu = tn_is_forked() ? NULL : tn_enter(device);
  if (!gpu) return;
  if (!tn_nvidia.cuCtxRecordEvent || tn_nvidia.cuCtxRecordEvent(gpu->context, gpu->reached) != CUDA_SUCCESS ||
      tn_nvidia.cuStreamWaitEvent(gpu->own_stream, gpu->reached, 0) != CUDA_SUCCESS) {
    tn_nvidia.cuCtxSynchronize();
  }
  tn_leave(gpu, TENSOR_OK);
}

__attribute__((visibility("default"))) const tn_backend *tenuto_backend(uint64_t interface, tn_error_sink *sink) {
  static const tn_backend backend = {
      .device_count = tn_gpu_count,
      .start = start,
      .synchronize = tn_cuda_synchronize,
      .wait = tn_cuda_wait,
      .stream = stream,
      .make_wait = make_wait,
      .wait_for_others = wait_for_others,
      .allocate = tn_cuda_allocate,
      .trim = tn_cuda_trim,
      .transfer = tn_cuda_transfer,
      .map = tn_cuda_map,
      .reduce = tn_cuda_reduce,
      .reduce_program = tn_cuda_reduce_program,
      .scan = tn_cuda_scan,
      .sort = tn_cuda_sort,
      .search = tn_cuda_search,
      .locate = tn_cuda_locate,
      .gather = tn_cuda_gather,
      .scatter = tn_cuda_scatter,
      .random = tn_cuda_random,
      .contract = tn_cuda_contract,
      .fused_suits = tn_cuda_fused_suits,
      .run_fused = tn_cuda_run_fused,
      .prefers_channels_last = tn_cuda_prefers_channels_last,
      .run_schedule = tn_cuda_run_schedule,
  };
  if (interface != TN_PLUGIN_INTERFACE) return NULL;
  tn_forward_errors(sink);
  return &backend;
}

#include "backends/cuda/runtime/faults.h"

#include <inttypes.h>
#include <stdio.h>

#include "backends/cuda/runtime/launch.h"
#include "backends/cuda/runtime/recording.h"
#include "core/kernels/positions.h"

extern const char tn_inherited_fault_source[];

// It begins like Fault of faults.cuh.
typedef struct tn_fault {
  _Atomic(int64_t) position, size;
  _Atomic(struct tn_fault *) origin;
  bool may_be_raised;  // under the device's lock
} fault;

// The GPUs that may share a fault, by ordinal.
static _Atomic(uint64_t) sharers;

fault *tn_fault_to_read(tn_gpu *gpu) {
  fault *record = gpu->fault;
  if (record) return record;
  // With unified addressing, which every 64-bit process has, a kernel uses the host's own pointer.
  if (TN_DRIVER(cuMemHostAlloc, (void **)&record, sizeof *record, CU_MEMHOSTALLOC_DEVICEMAP) != TENSOR_OK) return NULL;
  *record = (fault){0};
  return gpu->fault = record;
}

fault *tn_fault_to_raise(tn_gpu *gpu) {
  fault *record = tn_fault_to_read(gpu);
  if (record) record->may_be_raised = true;
  if (record && tn_recording) tn_recording->may_fault = true;
  return record;
}

static void write_source(const void *nothing, tn_string *source) {
  (void)nothing;
  tn_print_prelude(source, false);
  tn_print(source, "%s", tn_inherited_fault_source);
}

tensor_status tn_inherit_fault(tn_gpu *gpu, const tn_gpu *source) {
  if (!source->fault) return TENSOR_OK;
  fault *records[] = {tn_fault_to_raise(gpu), source->fault};
  if (!records[0]) return tn_failure();
  sharers |= 1ULL << gpu->ordinal | 1ULL << source->ordinal;
  return tn_launch_shaped(gpu, (tn_kernel){write_source, "", 0}, (tn_launch_shape){{1}, 1, 0}, (const void *)records,
                          sizeof records);
}

// All are waited for first, since one may be about to inherit the fault from another.
static void clear_everywhere(const fault *origin) {
  const uint64_t all = sharers;
  for (uint64_t left = all; left; left &= left - 1) tn_cuda_wait(1 + __builtin_ctzll(left));
  for (uint64_t left = all; left; left &= left - 1) {
    fault *record = tn_gpu_of(1 + __builtin_ctzll(left))->fault, *its_origin = record->origin;
    if ((its_origin ?: record) != origin) continue;
    record->origin = NULL;
    record->size = 0;
  }
}

tensor_status tn_report_before_export(tn_gpu *gpu) {
  fault *record = gpu->fault;
  if (!record || !record->may_be_raised) return TENSOR_OK;
  record->may_be_raised = false;
  return tn_wait_and_report(gpu);
}

bool tn_is_fault_raised(const tn_gpu *gpu) {
  const fault *record = gpu->fault;
  return record && record->size;
}

tensor_status tn_wait_and_report(tn_gpu *gpu) {
  // With the lock free, no launch is under way, so this wait covers every kernel that may raise one.
  if (gpu->fault && pthread_mutex_trylock(&gpu->lock) == 0) {
    gpu->fault->may_be_raised = false;
    pthread_mutex_unlock(&gpu->lock);
  }
  TN_TRY(TN_DRIVER(cuStreamSynchronize, gpu->own_stream));
  fault *record = gpu->fault;
  if (!record || !record->size) return TENSOR_OK;
  int64_t position = record->position, size = atomic_exchange(&record->size, 0);
  if (!size) return TENSOR_OK;  // another thread has taken it
  if (sharers >> gpu->ordinal & 1) {
    const fault *origin = record->origin;
    clear_everywhere(origin ?: record);
  }
  if (tn_meaning_of_position(position)) {
    return tn_fail(TENSOR_ERROR_ARGUMENT,
                   "%s; earlier work on cuda:%d skipped its draw, and any optimizer's steps since",
                   tn_meaning_of_position(position), gpu->ordinal);
  }
  // The core puts the largest position in place of a negative class number, and of one too large for int64.
  char subject[32] = "a position";
  if (position != INT64_MAX) (void)snprintf(subject, sizeof subject, "position %" PRId64, position);
  return tn_fail(TENSOR_ERROR_INDEX,
                 "%s is out of range for an axis of size %" PRId64
                 "; earlier work on cuda:%d skipped it, and any optimizer's steps since",
                 subject, size, gpu->ordinal);
}

// How an operation hands work to a device's fused kernel. Its caller holds the storages' locks.
#ifndef TENUTO_CORE_DISPATCH_FUSED_CALL_H
#define TENUTO_CORE_DISPATCH_FUSED_CALL_H

#include "core/dispatch/devices.h"
#include "core/kernels/fused.h"

static inline bool tn_fused_suits(const tn_fused_call *call) {
  for (int i = 0; i < TN_MAX_FUSED_INPUTS; i++) {
    if (call->inputs[i] && call->inputs[i]->block_type) return false;  // a kernel takes blocks as bytes
  }
  const tn_backend *backend = tn_device_backend(tn_device(tn_first_output(call)));
  return backend->fused_suits && backend->fused_suits(call);
}

// For a call that suits.
static inline tensor_status tn_run_fused(const tn_fused_call *call) {
  return tn_backend_of(tn_device(tn_first_output(call)))->run_fused(call);
}

// Runs such calls, of a kernel that takes batches. Neighbours on one device make a batch.
static inline tensor_status tn_run_in_batches(tn_fused_call *calls, int32_t count) {
  for (tn_fused_call *first = calls, *next; first < calls + count; first = next) {
    const tensor_device_t device = tn_device(tn_first_output(first));
    for (next = first + 1; next < calls + count && tn_device(tn_first_output(next)) == device;) next++;
    first->more = (int32_t)(next - first - 1);
    TN_TRY(tn_run_fused(first));
  }
  return TENSOR_OK;
}

#endif

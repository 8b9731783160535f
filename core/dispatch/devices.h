// Which backend serves a device. The CUDA plug-in is loaded on the first use of a GPU.
#ifndef TENUTO_CORE_DISPATCH_DEVICES_H
#define TENUTO_CORE_DISPATCH_DEVICES_H

#include "core/dispatch/reordering.h"
#include "core/kernels/backend.h"
#include "core/tensor/deferral.h"

// Fails, with the reason, for a device that cannot be used.
tensor_status tn_device_check(tensor_device_t device);

// How many GPUs can be used. If none, the error says why.
int32_t tn_cuda_device_count(void);

// The entry of a plug-in, or NULL with the error set. It is to be given the second function for its errors, and the
// third is the error if it refuses its interface.
void *tn_plugin_symbol(const char *file, const char *name);
void tn_take_plugin_error(tensor_status status, const char *message);
tensor_status tn_refuse_plugin(const char *file);

// NULL until it has been loaded.
extern _Atomic(const tn_backend *) tn_cuda_backend;

// For a device that has passed tn_device_check.
static inline const tn_backend *tn_device_backend(tensor_device_t device) {
  return device == TENSOR_CPU ? &tn_cpu_backend : tn_cuda_backend;
}

// Where its primitives go: to that backend, or to the graph that this thread is building.
static inline const tn_backend *tn_backend_of(tensor_device_t device) {
  const tn_deferral *deferral = tn_deferral_now();
  return deferral ? deferral->backend : device == TENSOR_CPU ? &tn_cpu_backend : &tn_reordering_backend;
}

tn_tensor *tn_tensor_on_device(const tn_layout *layout, tn_dtype dtype, tensor_device_t device);

// A tensor of uninitialised elements. The layout's span begins at offset 0.
static inline tn_tensor *tn_tensor_new(const tn_layout *layout, tn_dtype dtype, tensor_device_t device) {
  const tn_deferral *deferral = tn_deferral_now();
  if (deferral) return deferral->new_tensor(layout, dtype, device);
  return device == TENSOR_CPU ? tn_tensor_on_host(layout, dtype) : tn_tensor_on_device(layout, dtype, device);
}

tn_text tn_device_text(tensor_device_t device);

static inline tensor_status tn_check_same_device(tensor_device_t a, tensor_device_t b) {
  if (a == b) return TENSOR_OK;
  tn_fail(TENSOR_ERROR_DEVICE, "devices differ: %s and %s", tn_device_text(a).text, tn_device_text(b).text);
  return TENSOR_ERROR_DEVICE;
}

#endif

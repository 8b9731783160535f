#include "core/backend.h"

#include <stdio.h>

tensor_status tn_device_check(tensor_device_t device) {
  if (device == TENSOR_CPU) return TENSOR_OK;
  if (device < 0) return tn_fail(TENSOR_ERROR_DEVICE, "%d is not a device", device);
  return tn_fail(TENSOR_ERROR_DEVICE, "%s is not available: this library has no CUDA backend",
                 tn_device_text(device).text);
}

tensor_status tn_check_same_device(tensor_device_t a, tensor_device_t b) {
  if (a == b) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_DEVICE, "devices differ: %s and %s", tn_device_text(a).text, tn_device_text(b).text);
}

tn_text tn_device_text(tensor_device_t device) {
  tn_text result = {"cpu"};
  if (device != TENSOR_CPU) snprintf(result.text, sizeof result.text, "cuda:%d", device - 1);
  return result;
}

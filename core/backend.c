#include "core/backend.h"

#include <stdio.h>

tensor_status tn_device_check(tensor_device_t device) {
  if (device == TENSOR_CPU) return TENSOR_OK;
  if (device < 0) return tn_fail(TENSOR_ERROR_DEVICE, "%d is not a device", device);
  return tn_fail(TENSOR_ERROR_DEVICE, "%s is not available: this library has no CUDA backend",
                 tn_device_text(device).text);
}

tn_text tn_device_text(tensor_device_t device) {
  tn_text result = {"cpu"};
  if (device != TENSOR_CPU) snprintf(result.text, sizeof result.text, "cuda:%d", device - 1);
  return result;
}

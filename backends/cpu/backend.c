#include "backends/cpu/primitives.h"

static tn_tensor *allocate(const tn_layout *layout, tn_dtype dtype, tensor_device_t device) {
  (void)device;
  return tn_tensor_on_host(layout, dtype);
}

const tn_backend tn_cpu_backend = {
    .allocate = allocate,
    .map = tn_cpu_map,
    .reduce = tn_cpu_reduce,
    .random = tn_cpu_random,
    .contract = tn_cpu_contract,
    .softmax = tn_cpu_softmax,
};

// The kernels that a device has been asked for, by their descriptions. All of this is for one that has been entered.
#ifndef TENUTO_BACKENDS_CUDA_RUNTIME_KERNELS_H
#define TENUTO_BACKENDS_CUDA_RUNTIME_KERNELS_H

#include "backends/cuda/runtime/launch.h"

typedef struct tn_listed_kernel {
  struct tn_listed_kernel *next, *next_wanted;
  CUfunction function;  // NULL until it is loaded
  bool is_wanted;
  int shared_bytes;  // that it has been allowed
  void (*write)(const void *description, tn_string *source);
  size_t bytes;
  alignas(16) char description[];
} tn_listed_kernel;

// Lists it if it is new, but does not load it. NULL with the error set.
tn_listed_kernel *tn_find_kernel(tn_gpu *gpu, tn_kernel kernel);

// Has it compiled along with the others that are wanted, when the first of them is needed.
void tn_want_kernel(tn_gpu *gpu, tn_listed_kernel *kernel);

// Loads it if need be, and describes a launch of it but for the arguments.
tensor_status tn_prepare_launch(tn_gpu *gpu, tn_listed_kernel *kernel, const tn_launch_shape *shape,
                                CUDA_KERNEL_NODE_PARAMS *launch);

#endif

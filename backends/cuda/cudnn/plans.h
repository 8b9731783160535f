// Runs cuDNN by plans that are kept. Making one can take half a second.
#ifndef TENUTO_BACKENDS_CUDA_CUDNN_PLANS_H
#define TENUTO_BACKENDS_CUDA_CUDNN_PLANS_H

#include "backends/cuda/cudnn/graph.h"

// The description is all that the graph depends on. Its bytes are compared, so it has no padding left unset.
typedef struct {
  void (*describe)(const void *description, tn_cudnn_graph *graph);
  const void *description;
  size_t bytes;
} tn_cudnn_problem;

// Whether cuDNN is there and has a plan, which this makes. A refusal is kept too. Needs no addresses.
bool tn_cudnn_accepts(tn_gpu *gpu, tn_cudnn_problem problem);

// The same for a device that has not been entered, as in a kernel's `suits`.
bool tn_cudnn_suits(tensor_device_t device, tn_cudnn_problem problem);

// For a problem that was accepted. An operand that is not aligned is copied, so any address will do.
tensor_status tn_cudnn_run(tn_gpu *gpu, tn_cudnn_problem problem, void *const *addresses);

#endif

// The GPU's primitives, each in the file of its name. core/kernels/backend.h has their contracts.
#ifndef TENUTO_BACKENDS_CUDA_RUNTIME_PRIMITIVES_H
#define TENUTO_BACKENDS_CUDA_RUNTIME_PRIMITIVES_H

#include "backends/cuda/runtime/device.h"

tensor_status tn_cuda_transfer(const tn_tensor *to, const tn_tensor *from);
tensor_status tn_cuda_map(const tn_program *program, const tn_tensor *output);
tensor_status tn_cuda_reduce(tn_reduction reduction, const tn_tensor *input, tn_axis_set axes, const tn_tensor *output);
tensor_status tn_cuda_reduce_program(tn_reduction reduction, const tn_program *program, const tn_layout *shape,
                                     tn_axis_set axes, const tn_tensor *output);
tensor_status tn_cuda_scan(tn_reduction reduction, const tn_tensor *input, int axis, const tn_tensor *output);
tensor_status tn_cuda_sort(const tn_tensor *input, int axis, bool descending, const tn_tensor *positions);
tensor_status tn_cuda_search(const tn_tensor *sorted, const tn_tensor *values, bool is_right,
                             const tn_tensor *positions);
tensor_status tn_cuda_locate(const tn_tensor *truths, const tn_tensor *coordinates);
tensor_status tn_cuda_gather(const tn_tensor *table, const tn_tensor *coordinates, const tn_tensor *output);
tensor_status tn_cuda_scatter(const tn_tensor *table, const tn_tensor *coordinates, const tn_tensor *values,
                              bool accumulates);
tensor_status tn_cuda_random(const tn_draw *draw, const tn_tensor *output);
tensor_status tn_cuda_contract(tn_contraction *contraction);
tensor_status tn_cuda_run_schedule(const tn_schedule_call *call);

// The driver of a fused kernel, for a device that has been entered. fused.c lists them.
typedef struct {
  bool (*suits)(const tn_fused_call *call);  // NULL if every call does
  tensor_status (*run)(tn_gpu *gpu, const tn_fused_call *call);
} tn_cuda_kernel;

bool tn_cuda_fused_suits(const tn_fused_call *call);
tensor_status tn_cuda_run_fused(const tn_fused_call *call);

// Their parts, for a device that has been entered.

// The operands of `nest` are the output and then the program's loads, whose tensors are not looked at.
tensor_status tn_map_loops(tn_gpu *gpu, const tn_program *program, tn_loops *nest, char **starts);

// Makes gpu->cublas ready for the next call.
tensor_status tn_start_cublas(tn_gpu *gpu);

#endif

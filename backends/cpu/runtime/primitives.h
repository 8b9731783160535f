// The CPU's primitives, each in the file of its name or its neighbour's. core/kernels/backend.h has their contracts.
#ifndef TENUTO_BACKENDS_CPU_RUNTIME_PRIMITIVES_H
#define TENUTO_BACKENDS_CPU_RUNTIME_PRIMITIVES_H

#include "core/kernels/backend.h"

tensor_status tn_cpu_map(const tn_program *program, const tn_tensor *output);
tensor_status tn_cpu_reduce(tn_reduction reduction, const tn_tensor *input, tn_axis_set axes, const tn_tensor *output);
tensor_status tn_cpu_reduce_program(tn_reduction reduction, const tn_program *program, const tn_layout *shape,
                                    tn_axis_set axes, const tn_tensor *output);
tensor_status tn_cpu_scan(tn_reduction reduction, const tn_tensor *input, int axis, const tn_tensor *output);
tensor_status tn_cpu_sort(const tn_tensor *input, int axis, bool descending, const tn_tensor *positions);
tensor_status tn_cpu_search(const tn_tensor *sorted, const tn_tensor *values, bool is_right,
                            const tn_tensor *positions);
tensor_status tn_cpu_locate(const tn_tensor *truths, const tn_tensor *coordinates);
tensor_status tn_cpu_gather(const tn_tensor *table, const tn_tensor *coordinates, const tn_tensor *output);
tensor_status tn_cpu_scatter(const tn_tensor *table, const tn_tensor *coordinates, const tn_tensor *values,
                             bool accumulates);
tensor_status tn_cpu_random(const tn_draw *draw, const tn_tensor *output);
tensor_status tn_cpu_contract(tn_contraction *contraction);
bool tn_cpu_fused_suits(const tn_fused_call *call);
tensor_status tn_cpu_run_fused(const tn_fused_call *call);
bool tn_cpu_prefers_channels_last(const tn_fused_call *call);

// Whether that many bytes are more than the last cache holds.
bool tn_outgrows_cache(int64_t bytes);

// A map on this thread alone, for a piece of a result that is too large for the caches.
tensor_status tn_cpu_map_past_caches(const tn_program *program, const tn_tensor *output);

#endif

// The host's side of lists.cuh: one launch for the tensors of many calls.
#ifndef TENUTO_BACKENDS_CUDA_OPTIM_LISTS_H
#define TENUTO_BACKENDS_CUDA_OPTIM_LISTS_H

#include "backends/cuda/runtime/launch.h"
#include "core/kernels/fused.h"

enum { TN_SHORT_LIST = 16, TN_LONG_LIST = 256, TN_FORM_COUNT = 16 * TN_DTYPE_COUNT };

// Calls of a batch that one kernel serves.
typedef struct {
  int count;
  const tn_fused_call *calls[TN_LONG_LIST];
} tn_call_list;

// A launch copies its whole argument, so few tensors get a kernel with room for few.
static inline int tn_capacity_for(int count) { return count <= TN_SHORT_LIST ? TN_SHORT_LIST : TN_LONG_LIST; }

// Runs a batch as lists of the calls that have one form, a number below TN_FORM_COUNT.
tensor_status tn_run_lists(tn_gpu *gpu, const tn_fused_call *batch, int (*form_of)(const tn_fused_call *call),
                           tensor_status (*run)(tn_gpu *gpu, const tn_call_list *list));

// A kernel's argument that ends with a List.
typedef struct {
  int count, capacity;
  int64_t blocks;
  size_t item_bytes;
  int32_t *first_blocks;
  char *items;
  int64_t words[3072];
} tn_list_argument;

// Returns the `head_bytes` that come before the list, zeroed. Both sizes are multiples of 8.
void *tn_start_list(tn_list_argument *self, size_t head_bytes, size_t item_bytes, int count);

// Returns the item to fill in, zeroed.
void *tn_add_to_list(tn_list_argument *self, int64_t blocks);

tensor_status tn_launch_list(tn_gpu *gpu, tn_kernel kernel, const tn_list_argument *self);

#endif

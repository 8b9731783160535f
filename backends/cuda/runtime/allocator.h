// Device memory. A freed block is reused at once, which is safe since all work on a device is in one stream's order.
#ifndef TENUTO_BACKENDS_CUDA_RUNTIME_ALLOCATOR_H
#define TENUTO_BACKENDS_CUDA_RUNTIME_ALLOCATOR_H

#include "backends/cuda/runtime/device.h"

// Scratch for one call, on a device that has been entered. A graph that records the call keeps it. NULL with the error
// set.
char *tn_take_block(tn_gpu *gpu, size_t bytes);

// NULL is ignored.
void tn_return_block(tn_gpu *gpu, char *block, size_t bytes);

// The same for memory that outlives the call. Any thread may return it, without entering.
char *tn_take_lasting_block(tn_gpu *gpu, size_t bytes);
void tn_return_lasting_block(tn_gpu *gpu, char *block, size_t bytes);

// Gives the free blocks of a device that has been entered back to the driver.
void tn_empty_cache(tn_gpu *gpu);

// The driver and cuBLAS take device memory of their own. Tries `call` again if there was none.
#define TN_MAKING_ROOM(gpu, call)                          \
  __extension__({                                          \
    tensor_status first = (call);                          \
    if (first == TENSOR_ERROR_MEMORY) tn_empty_cache(gpu); \
    first == TENSOR_ERROR_MEMORY ? (call) : first;         \
  })

tensor_status tn_cuda_allocate(tn_memory *memory);
void tn_cuda_trim(void);

#endif

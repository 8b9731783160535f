// Device memory. A freed block is reused at once, which is safe since all work on a device is in one stream's order.
#ifndef TENUTO_BACKENDS_CUDA_ALLOCATOR_H
#define TENUTO_BACKENDS_CUDA_ALLOCATOR_H

#include "backends/cuda/device.h"

// For a device that has been entered. NULL with the error set.
char *tn_take_block(tn_gpu *gpu, size_t bytes);

// NULL is ignored.
void tn_return_block(tn_gpu *gpu, char *block, size_t bytes);

tensor_status tn_cuda_allocate(tn_memory *memory);
void tn_cuda_trim(void);

#endif

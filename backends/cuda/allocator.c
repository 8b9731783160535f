#include "backends/cuda/allocator.h"

#include "core/base/arithmetic.h"

// The driver hands out nothing smaller.
static int class_for(size_t bytes) { return tn_size_class((size_t)tn_larger((int64_t)bytes, 512)); }

static CUdeviceptr pop_block(tn_gpu *gpu, int class) {
  tn_vector *blocks = &gpu->free_blocks[class];
  pthread_mutex_lock(&gpu->blocks_lock);
  CUdeviceptr block = blocks->count ? ((CUdeviceptr *)blocks->items)[--blocks->count] : 0;
  pthread_mutex_unlock(&gpu->blocks_lock);
  return block;
}

// Work that is still queued may use the blocks.
static void empty_cache(tn_gpu *gpu) {
  tn_nvidia.cuStreamSynchronize(gpu->stream);
  for (int class = 0; class < TN_SIZE_CLASSES; class++) {
    for (CUdeviceptr block; (block = pop_block(gpu, class));) tn_nvidia.cuMemFree(block);
  }
}

char *tn_take_block(tn_gpu *gpu, size_t bytes) {
  CUresult result = CUDA_ERROR_OUT_OF_MEMORY;
  CUdeviceptr block = 0;
  if (bytes <= TN_LARGEST_BLOCK) {
    int class = class_for(bytes);
    block = pop_block(gpu, class);
    result = block ? CUDA_SUCCESS : tn_nvidia.cuMemAlloc(&block, tn_class_bytes(class));
    if (result == CUDA_ERROR_OUT_OF_MEMORY) {
      empty_cache(gpu);
      result = tn_nvidia.cuMemAlloc(&block, tn_class_bytes(class));
    }
  }
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    return tn_fail_null(TENSOR_ERROR_MEMORY, "out of memory for %zu bytes on cuda:%d", bytes, gpu->ordinal);
  }
  return tn_driver_status("cuMemAlloc", result) == TENSOR_OK ? (char *)block
                                                             : NULL;  // NOLINT(performance-no-int-to-ptr)
}

// If the host has no memory to list the block in, the block is lost until the process ends.
void tn_return_block(tn_gpu *gpu, char *block, size_t bytes) {
  if (!block) return;
  pthread_mutex_lock(&gpu->blocks_lock);
  CUdeviceptr *place = tn_vector_push(&gpu->free_blocks[class_for(bytes)], sizeof *place);
  if (place) *place = (CUdeviceptr)block;
  pthread_mutex_unlock(&gpu->blocks_lock);
}

static void release(const tn_memory *memory) {
  if (!tn_is_forked()) tn_return_block(memory->context, memory->data, memory->bytes);
}

static _Atomic(uint64_t) used_devices;

tensor_status tn_cuda_allocate(tn_memory *memory) {
  tn_gpu *gpu = tn_enter(memory->device);
  if (!gpu) return tn_failure();
  if (!(used_devices >> gpu->ordinal & 1)) used_devices |= 1ULL << gpu->ordinal;
  memory->data = tn_take_block(gpu, memory->bytes);
  memory->release = release;
  memory->context = gpu;
  return tn_leave(gpu, memory->data ? TENSOR_OK : tn_failure());
}

void tn_cuda_trim(void) {
  for (uint64_t left = tn_is_forked() ? 0 : used_devices; left; left &= left - 1) {
    tn_gpu *gpu = tn_enter(1 + __builtin_ctzll(left));
    if (!gpu) continue;
    empty_cache(gpu);
    tn_leave(gpu, TENSOR_OK);
  }
}

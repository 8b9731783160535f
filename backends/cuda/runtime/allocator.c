#include "backends/cuda/runtime/allocator.h"

#include <string.h>

#include "backends/cuda/fft/plans.h"
#include "backends/cuda/runtime/recording.h"
#include "backends/cuda/runtime/staging.h"
#include "core/base/arithmetic.h"
#include "core/base/machine.h"

enum { MOST_SORTED = 1024 };

typedef struct {
  CUdeviceptr address;
  size_t bytes;
} free_block;

// A size class may add a quarter, which is too much of a GPU for a very large block. A sanitizer sees an overrun only
// of a block that is not rounded, but to the whole word that an atomic addition of bytes takes.
static size_t capacity_for(size_t bytes) {
  static _Atomic(int) is_exact = -1;
  if (is_exact < 0) is_exact = tn_setting("TENUTO_CUDA_EXACT_BLOCKS", 0) > 0;
  if (is_exact) return (size_t)tn_round_up(tn_larger((int64_t)bytes, 1), 4);
  if (bytes > 1 << 30) return (size_t)tn_round_up((int64_t)bytes, 2 << 20);
  return tn_class_bytes(tn_size_class((size_t)tn_larger((int64_t)bytes, 512)));
}

// The last block of that capacity in a list, or of any for 0.
static CUdeviceptr pop_block(tn_gpu *gpu, int class, size_t capacity) {
  CUdeviceptr address = 0;
  pthread_mutex_lock(&gpu->blocks_lock);
  tn_vector *list = &gpu->free_blocks[class];
  free_block *blocks = list->items;
  for (size_t i = list->count; i-- && !address;) {
    if (capacity && blocks[i].bytes != capacity) continue;
    address = blocks[i].address;
    memmove(blocks + i, blocks + i + 1, (--list->count - i) * sizeof *blocks);
  }
  pthread_mutex_unlock(&gpu->blocks_lock);
  return address;
}

// Work that is still queued may use the blocks.
void tn_empty_cache(tn_gpu *gpu) {
  tn_nvidia.cuStreamSynchronize(gpu->own_stream);
  for (int class = 0; class < TN_SIZE_CLASSES; class++) {
    for (CUdeviceptr block; (block = pop_block(gpu, class, 0));) tn_nvidia.cuMemFree(block);
  }
  tn_free_slots(gpu);
}

static CUdeviceptr cached_block(tn_gpu *gpu, size_t bytes) {
  size_t capacity = bytes <= TN_LARGEST_BLOCK ? capacity_for(bytes) : 0;
  return capacity ? pop_block(gpu, tn_size_class(capacity), capacity) : 0;
}

char *tn_take_lasting_block(tn_gpu *gpu, size_t bytes) {
  CUdeviceptr block = cached_block(gpu, bytes);
  CUresult result = block ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
  if (!block && bytes <= TN_LARGEST_BLOCK &&
      (result = tn_nvidia.cuMemAlloc(&block, capacity_for(bytes))) == CUDA_ERROR_OUT_OF_MEMORY) {
    tn_empty_cache(gpu);
    result = tn_nvidia.cuMemAlloc(&block, capacity_for(bytes));
  }
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    return tn_fail_null(TENSOR_ERROR_MEMORY, "out of memory for %zu bytes on cuda:%d", bytes, gpu->ordinal);
  }
  if (tn_driver_status("cuMemAlloc", result) != TENSOR_OK) return NULL;
  return (char *)block;  // NOLINT(performance-no-int-to-ptr)
}

// A list is kept in the order of its addresses, unless it is very long. What a loop is given then depends on which
// blocks are free, and not on the order in which they came back, so its tensors keep their addresses and its graphs
// stay as they are. If the host has no memory to list the block in, the block is lost until the process ends.
void tn_return_lasting_block(tn_gpu *gpu, char *block, size_t bytes) {
  if (!block) return;
  size_t capacity = capacity_for(bytes);
  pthread_mutex_lock(&gpu->blocks_lock);
  tn_vector *list = &gpu->free_blocks[tn_size_class(capacity)];
  free_block *place = tn_vector_push(list, sizeof *place);
  for (size_t left = place && list->count <= MOST_SORTED ? list->count - 1 : 0; left; left--, place--) {
    if (place[-1].address < (CUdeviceptr)block) break;
    *place = place[-1];
  }
  if (place) *place = (free_block){(CUdeviceptr)block, capacity};
  pthread_mutex_unlock(&gpu->blocks_lock);
}

char *tn_take_block(tn_gpu *gpu, size_t bytes) {
  return tn_recording ? tn_take_scratch(tn_recording, bytes) : tn_take_lasting_block(gpu, bytes);
}

void tn_return_block(tn_gpu *gpu, char *block, size_t bytes) {
  if (!tn_recording || !tn_return_scratch(tn_recording, block)) tn_return_lasting_block(gpu, block, bytes);
}

static void release(const tn_memory *memory) {
  if (!tn_is_forked()) tn_return_lasting_block(memory->context, memory->data, memory->bytes);
}

static _Atomic(uint64_t) used_devices;

// A block from the cache needs neither the context nor the device's lock.
tensor_status tn_cuda_allocate(tn_memory *memory) {
  tn_gpu *gpu = tn_gpu_of(memory->device);
  if (!gpu) return tn_failure();
  memory->release = release;
  memory->context = gpu;
  memory->data = (char *)cached_block(gpu, memory->bytes);  // NOLINT(performance-no-int-to-ptr)
  if (memory->data) return TENSOR_OK;
  if (!tn_enter(memory->device)) return tn_failure();
  used_devices |= 1ULL << gpu->ordinal;
  memory->data = tn_take_lasting_block(gpu, memory->bytes);
  return tn_leave(gpu, memory->data ? TENSOR_OK : tn_failure());
}

void tn_cuda_trim(void) {
  for (uint64_t left = tn_is_forked() ? 0 : used_devices; left; left &= left - 1) {
    tn_gpu *gpu = tn_enter(1 + __builtin_ctzll(left));
    if (!gpu) continue;
    tn_cufft_forget_plans(gpu);
    tn_empty_cache(gpu);
    tn_leave(gpu, TENSOR_OK);
  }
}

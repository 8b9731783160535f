#include "backends/cuda/runtime/launch.h"

#include "backends/cuda/runtime/allocator.h"
#include "backends/cuda/runtime/recording.h"
#include "core/base/arithmetic.h"

enum { BLOCKS_PER_MULTIPROCESSOR = 32, MOST_ARGUMENT_BYTES = 32764 };

int64_t tn_divider_of(int64_t size) {
  if (size < 2 || size > INT32_MAX) return 0;
  uint64_t shift = 64 - (uint64_t)__builtin_clzll((uint64_t)size - 1);
  return (int64_t)(shift << 32 | (((((uint64_t)1 << shift) - (uint64_t)size) << 32) / (uint64_t)size + 1));
}

void tn_add_loops(tn_words *arguments, const tn_loops *nest, int depth) {
  for (int level = 0; level < depth; level++) {
    tn_add_word(arguments, level < nest->depth ? nest->loops[level].size : 1);
    tn_add_word(arguments, level < nest->depth && level < depth - 1 ? tn_divider_of(nest->loops[level].size) : 0);
    for (int operand = 0; operand < nest->operands; operand++) {
      tn_add_word(arguments, level < nest->depth ? nest->loops[level].steps[operand] : 0);
    }
  }
}

int64_t tn_lay_densely(tn_loops *nest, int operand, int64_t item) {
  int64_t step = item;
  for (tn_loop *loop = nest->loops; loop < nest->loops + nest->depth; loop++) {
    loop->steps[operand] = step;
    step *= loop->size;
  }
  return step;
}

bool tn_needs_wide_index(const tn_loops *nest) {
  const int64_t limit = (1 << 30) - (1 << 24);
  for (int operand = 0; operand < nest->operands; operand++) {
    int64_t reach = 0;
    for (int level = 0; level < nest->depth; level++) {
      reach += nest->loops[level].size * tn_magnitude(nest->loops[level].steps[operand]);
    }
    if (reach > limit) return true;
  }
  return tn_loops_count(nest) > limit;
}

static tensor_status launch(tn_gpu *gpu, tn_listed_kernel *kernel, const tn_launch_shape *shape,
                            const void *arguments) {
  CUDA_KERNEL_NODE_PARAMS with;
  TN_TRY(tn_prepare_launch(gpu, kernel, shape, &with));
  return TN_DRIVER(cuLaunchKernel, with.func, with.gridDimX, with.gridDimY, with.gridDimZ, with.blockDimX, 1, 1,
                   with.sharedMemBytes, tn_stream(gpu), (void *[]){(void *)arguments}, NULL);
}

tensor_status tn_launch_shaped(tn_gpu *gpu, tn_kernel kernel, tn_launch_shape shape, const void *arguments,
                               size_t bytes) {
  if (bytes > MOST_ARGUMENT_BYTES) return tn_fail(TENSOR_ERROR_DEVICE, "a kernel cannot take %zu bytes", bytes);
  tn_listed_kernel *listed = tn_find_kernel(gpu, kernel);
  if (!listed) return tn_failure();
  tn_recorder *recorder = tn_recording;
  if (recorder && !recorder->is_capturing) return tn_record_launch(recorder, listed, &shape, arguments, bytes);
  return TN_MAKING_ROOM(gpu, launch(gpu, listed, &shape, arguments));
}

tensor_status tn_launch(tn_gpu *gpu, tn_kernel kernel, int64_t blocks, const tn_words *arguments) {
  tn_launch_shape shape = {
      {tn_smaller(blocks, (int64_t)gpu->multiprocessors * BLOCKS_PER_MULTIPROCESSOR)}, TN_BLOCK_THREADS, 0};
  return tn_launch_shaped(gpu, kernel, shape, arguments->words, (size_t)arguments->count * sizeof *arguments->words);
}

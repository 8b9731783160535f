#include "backends/cuda/runtime/launch.h"

#include <stdlib.h>
#include <string.h>

#include "backends/cuda/runtime/allocator.h"
#include "backends/cuda/runtime/compiler.h"
#include "core/base/arithmetic.h"

enum { BLOCKS_PER_MULTIPROCESSOR = 32, MOST_ARGUMENT_BYTES = 32764 };

typedef struct tn_loaded_kernel {
  struct tn_loaded_kernel *next;
  CUfunction function;
  int shared_bytes;  // that it has been allowed
  void (*write)(const void *description, tn_string *source);
  size_t bytes;
  char description[];
} loaded_kernel;

void tn_add_loops(tn_words *arguments, const tn_loops *nest, int depth) {
  for (int level = 0; level < depth; level++) {
    tn_add_word(arguments, level < nest->depth ? nest->loops[level].size : 1);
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

static loaded_kernel *find_kernel(tn_gpu *gpu, tn_kernel kernel) {
  loaded_kernel **bucket = &gpu->kernels[tn_hash(kernel.description, kernel.bytes) % TN_KERNEL_BUCKETS];
  for (loaded_kernel *each = *bucket; each; each = each->next) {
    if (each->write != kernel.write || each->bytes != kernel.bytes) continue;
    if (memcmp(each->description, kernel.description, kernel.bytes) == 0) return each;
  }
  loaded_kernel *loaded = malloc(sizeof *loaded + kernel.bytes);
  if (!loaded) return tn_fail_null(TENSOR_ERROR_MEMORY, "out of memory to compile a kernel");
  *loaded = (loaded_kernel){.next = *bucket, .write = kernel.write, .bytes = kernel.bytes};
  memcpy(loaded->description, kernel.description, kernel.bytes);
  tn_string source = {0};
  kernel.write(kernel.description, &source);
  tn_prepend_scalar_functions(&source);
  tensor_status status = tn_compile(gpu, &source, &loaded->function);
  free(source.data);
  if (status == TENSOR_OK) return *bucket = loaded;
  free(loaded);
  return NULL;
}

static tensor_status launch(tn_gpu *gpu, tn_kernel kernel, const tn_launch_shape *shape, const void *arguments) {
  loaded_kernel *loaded = find_kernel(gpu, kernel);
  if (!loaded) return tn_failure();
  if (shape->shared_bytes > loaded->shared_bytes) {
    TN_TRY(TN_DRIVER(cuFuncSetAttribute, loaded->function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                     shape->shared_bytes));
    loaded->shared_bytes = shape->shared_bytes;
  }
  unsigned grid[3];
  for (int axis = 0; axis < 3; axis++) {
    // A count that does not fit is one that the driver refuses.
    grid[axis] = (unsigned)tn_smaller(tn_larger(shape->blocks[axis], 1), UINT32_MAX);
  }
  void *parameters[] = {(void *)arguments};
  return TN_DRIVER(cuLaunchKernel, loaded->function, grid[0], grid[1], grid[2], (unsigned)shape->threads, 1, 1,
                   (unsigned)shape->shared_bytes, gpu->stream, parameters, NULL);
}

tensor_status tn_launch_shaped(tn_gpu *gpu, tn_kernel kernel, tn_launch_shape shape, const void *arguments,
                               size_t bytes) {
  if (bytes > MOST_ARGUMENT_BYTES) return tn_fail(TENSOR_ERROR_DEVICE, "a kernel cannot take %zu bytes", bytes);
  return TN_MAKING_ROOM(gpu, launch(gpu, kernel, &shape, arguments));
}

tensor_status tn_launch(tn_gpu *gpu, tn_kernel kernel, int64_t blocks, const tn_words *arguments) {
  tn_launch_shape shape = {
      {tn_smaller(blocks, (int64_t)gpu->multiprocessors * BLOCKS_PER_MULTIPROCESSOR)}, TN_BLOCK_THREADS, 0};
  return tn_launch_shaped(gpu, kernel, shape, arguments->words, (size_t)arguments->count * sizeof *arguments->words);
}

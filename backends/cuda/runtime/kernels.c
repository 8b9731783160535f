#include "backends/cuda/runtime/kernels.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "backends/cuda/runtime/compiler.h"
#include "core/base/arithmetic.h"
#include "core/base/machine.h"

enum { MOST_COMPILERS = 16 };

tn_listed_kernel *tn_find_kernel(tn_gpu *gpu, tn_kernel kernel) {
  tn_listed_kernel **bucket = &gpu->kernels[tn_hash(kernel.description, kernel.bytes) % TN_KERNEL_BUCKETS];
  for (tn_listed_kernel *each = *bucket; each; each = each->next) {
    if (each->write != kernel.write || each->bytes != kernel.bytes) continue;
    if (memcmp(each->description, kernel.description, kernel.bytes) == 0) return each;
  }
  tn_listed_kernel *listed = malloc(sizeof *listed + kernel.bytes);
  if (!listed) return tn_fail_null(TENSOR_ERROR_MEMORY, "out of memory to compile a kernel");
  *listed = (tn_listed_kernel){.next = *bucket, .write = kernel.write, .bytes = kernel.bytes};
  memcpy(listed->description, kernel.description, kernel.bytes);
  return *bucket = listed;
}

void tn_want_kernel(tn_gpu *gpu, tn_listed_kernel *kernel) {
  if (kernel->function || kernel->is_wanted) return;
  kernel->is_wanted = true;
  kernel->next_wanted = gpu->wanted_kernels;
  gpu->wanted_kernels = kernel;
}

static tensor_status load(tn_gpu *gpu, tn_listed_kernel *kernel) {
  if (kernel->function) return TENSOR_OK;
  tn_string source = {0};
  kernel->write(kernel->description, &source);
  tn_prepend_scalar_functions(&source);
  CUfunction function;
  tensor_status status = tn_compile(gpu, &source, &function);
  free(source.data);
  if (status == TENSOR_OK) kernel->function = function;
  return status;
}

// One that fails is tried again by the thread that launches it, which can report why.
static void load_until_none_is_wanted(tn_gpu *gpu) {
  for (tn_listed_kernel *kernel; (kernel = gpu->wanted_kernels);) {
    if (!atomic_compare_exchange_strong(&gpu->wanted_kernels, &kernel, kernel->next_wanted)) continue;
    kernel->is_wanted = false;
    (void)load(gpu, kernel);
  }
}

static void *help_to_load(void *context) {
  tn_gpu *gpu = context;
  if (tn_nvidia.cuCtxPushCurrent(gpu->context) != CUDA_SUCCESS) return NULL;
  load_until_none_is_wanted(gpu);
  tn_pop_context();
  return NULL;
}

// Signals stay with the program's own threads.
static void load_wanted(tn_gpu *gpu) {
  int64_t wanted = 0, started = 0;
  for (const tn_listed_kernel *each = gpu->wanted_kernels; each; each = each->next_wanted) wanted++;
  int64_t helpers = tn_smaller(tn_smaller(wanted, tn_machine_processors()), MOST_COMPILERS) - 1;
  pthread_t threads[MOST_COMPILERS];
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  while (started < helpers && pthread_create(&threads[started], NULL, help_to_load, gpu) == 0) started++;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  load_until_none_is_wanted(gpu);
  while (started--) pthread_join(threads[started], NULL);
}

tensor_status tn_prepare_launch(tn_gpu *gpu, tn_listed_kernel *kernel, const tn_launch_shape *shape,
                                CUDA_KERNEL_NODE_PARAMS *launch) {
  if (kernel->is_wanted) load_wanted(gpu);
  TN_TRY(load(gpu, kernel));
  if (shape->shared_bytes > kernel->shared_bytes) {
    TN_TRY(TN_DRIVER(cuFuncSetAttribute, kernel->function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                     shape->shared_bytes));
    kernel->shared_bytes = shape->shared_bytes;
  }
  unsigned grid[3];
  for (int axis = 0; axis < 3; axis++) {
    // A count that does not fit is one that the driver refuses.
    grid[axis] = (unsigned)tn_smaller(tn_larger(shape->blocks[axis], 1), UINT32_MAX);
  }
  *launch = (CUDA_KERNEL_NODE_PARAMS){.func = kernel->function,
                                      .gridDimX = grid[0],
                                      .gridDimY = grid[1],
                                      .gridDimZ = grid[2],
                                      .blockDimX = (unsigned)shape->threads,
                                      .blockDimY = 1,
                                      .blockDimZ = 1,
                                      .sharedMemBytes = (unsigned)shape->shared_bytes};
  return TENSOR_OK;
}

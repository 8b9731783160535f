// Launches compress.cuh, for the coordinates of a mask's true elements or for a tensor's elements there.
#include "backends/cuda/runtime/allocator.h"
#include "backends/cuda/runtime/launch.h"
#include "backends/cuda/runtime/primitives.h"
#include "core/base/arithmetic.h"
#include "core/kernels/select.h"

enum { TILE = 16 * TN_BLOCK_THREADS, BLOCKS_PER_MULTIPROCESSOR = 8 };
typedef enum __attribute__((packed)) { COUNTS, LOCATES, TAKES } action;

extern const char tn_compress_source[];

typedef struct {
  uint8_t action, dtype, rank, has_wide_index;
} description;

static void write_source(const void *described, tn_string *source) {
  static const char *const actions[] = {"COUNTS", "LOCATES", "TAKES"};
  const description *self = described;
  tn_print_prelude(source, self->has_wide_index);
  tn_print(source, "typedef %s Item;\nconstexpr int RANK = %d;\n#define %s\n%s", tn_type_names[self->dtype], self->rank,
           actions[self->action], tn_compress_source);
}

// With no input, it locates.
static tensor_status compress(tn_gpu *gpu, const tn_tensor *truths, const tn_tensor *input, const tn_tensor *output) {
  const int64_t length = truths->layout.count, most_parts = (int64_t)gpu->multiprocessors * BLOCKS_PER_MULTIPROCESSOR;
  const int64_t part_length = tn_round_up(tn_divide_up(length, most_parts), TILE);
  const int64_t parts = tn_divide_up(length, part_length);
  const size_t bytes = (size_t)parts * sizeof(int64_t);
  char *counts = tn_take_block(gpu, bytes);
  if (!counts) return tn_failure();
  const description counter = {COUNTS, TN_I64, 1, false};
  const description kernel = {input ? TAKES : LOCATES, output->dtype, (uint8_t)(input ? 1 : truths->layout.rank),
                              length > UINT32_MAX};
  tn_words arguments = {
      7,
      {(intptr_t)tn_data(truths), length, part_length, (intptr_t)counts, input ? (intptr_t)tn_data(input) : 0,
       (intptr_t)tn_data(output), output->layout.count / kernel.rank}};
  for (int axis = 0; axis < kernel.rank; axis++)
    tn_add_word(&arguments, input ? length : truths->layout.axes[axis].size);
  tensor_status status = TENSOR_OK;
  if (parts > 1) status = tn_launch(gpu, (tn_kernel){write_source, &counter, sizeof counter}, parts - 1, &arguments);
  if (status == TENSOR_OK)
    status = tn_launch(gpu, (tn_kernel){write_source, &kernel, sizeof kernel}, parts, &arguments);
  tn_return_block(gpu, counts, bytes);
  return status;
}

tensor_status tn_cuda_locate(const tn_tensor *truths, const tn_tensor *coordinates) {
  tn_gpu *gpu = tn_enter(tn_device(truths));
  return gpu ? tn_leave(gpu, compress(gpu, truths, NULL, coordinates)) : tn_failure();
}

static bool suits(const tn_fused_call *call) { return call->inputs[0]->is_row_major && call->inputs[1]->is_row_major; }

static tensor_status run(tn_gpu *gpu, const tn_fused_call *call) {
  return compress(gpu, call->inputs[1], call->inputs[0], call->outputs[0]);
}

const tn_cuda_kernel tn_cuda_compress = {suits, run};

// Launches add_rows.cuh, around a sort of the positions.
#include "backends/cuda/index/sort.h"
#include "backends/cuda/runtime/allocator.h"
#include "backends/cuda/runtime/faults.h"
#include "backends/cuda/runtime/primitives.h"
#include "core/base/arithmetic.h"
#include "core/kernels/select.h"

enum { PACK_BYTES = 16, SHORTEST_CHUNK = 16, ALIGNMENT = 256 };
typedef enum __attribute__((packed)) { KEYS, SUMS, JOINS } action;

extern const char tn_add_rows_source[];

typedef struct {
  uint8_t action, dtype, key, width;
} description;

static void write_source(const void *described, tn_string *source) {
  static const char *const actions[] = {"KEYS", "SUMS", "JOINS"};
  const description *self = described;
  tn_print_prelude(source, true);
  tn_print(source, "#define ELEMENT %s\ntypedef %s Key;\nconstexpr int WIDTH = %d;\n#define %s\n%s",
           tn_suffixes[self->dtype], tn_type_names[self->key], self->width, actions[self->action], tn_add_rows_source);
}

static tensor_status launch(tn_gpu *gpu, description kernel, int64_t threads, const tn_words *arguments) {
  return tn_launch_shaped(gpu, (tn_kernel){write_source, &kernel, sizeof kernel},
                          (tn_launch_shape){{tn_divide_up(threads, TN_BLOCK_THREADS)}, TN_BLOCK_THREADS, 0},
                          arguments->words, (size_t)arguments->count * sizeof *arguments->words);
}

static bool has_packs(const tn_tensor *matrix) {
  const tn_axis *axes = matrix->layout.axes;
  const int64_t item = tn_item_bytes(matrix->dtype);
  return axes[1].stride == 1 &&
         ((intptr_t)tn_data(matrix) | axes[0].stride * item | axes[1].size * item) % PACK_BYTES == 0;
}

static void add_matrix(tn_words *arguments, const tn_tensor *matrix) {
  tn_add_address(arguments, tn_data(matrix));
  for (int axis = 0; axis < 2; axis++) tn_add_word(arguments, matrix->layout.axes[axis].stride);
}

static tensor_status sort_keys(tn_gpu *gpu, tn_dtype dtype, int64_t count, char *keys, char *order) {
  tn_sorting sorting;
  tn_loops_start(&sorting.lines.nest, 2);
  tn_loops_add(&sorting.lines.nest, 1);
  sorting.lines.length = count;
  tn_lay_lines_in(&sorting.lines, TN_INPUT, keys, tn_item_bytes(dtype), count);
  tn_lay_lines_in(&sorting.lines, TN_OUTPUT, order, sizeof(int64_t), count);
  tn_start_sorting(&sorting, dtype, false, count);
  return tn_sort_lines(gpu, &sorting);
}

// One thread joins all the chunks of a run, so many positions get long chunks.
static int64_t chunk_length_for(int64_t count) {
  int64_t length = SHORTEST_CHUNK;
  while (count / length > 32 * length) length *= 2;
  return length;
}

static tensor_status run(tn_gpu *gpu, const tn_fused_call *call) {
  const tn_tensor *positions = call->inputs[0], *values = call->inputs[1], *table = call->outputs[0];
  const int64_t count = positions->layout.count, rows = table->layout.axes[0].size,
                columns = table->layout.axes[1].size;
  const int64_t chunk_length = chunk_length_for(count), chunks = tn_divide_up(count, chunk_length);
  const tn_dtype key = rows <= UINT16_MAX ? TN_U16 : rows <= UINT32_MAX ? TN_U32 : TN_I64;
  const uint8_t width = has_packs(table) && has_packs(values) ? PACK_BYTES / tn_item_bytes(table->dtype) : 1;
  struct tn_fault *fault = tn_fault_to_raise(gpu);
  if (!fault) return tn_failure();
  const int64_t list_bytes = tn_round_up(count * (int64_t)sizeof(int64_t), ALIGNMENT);
  const size_t bytes = (size_t)(2 * list_bytes + 2 * chunks * columns * tn_item_bytes(tn_working_dtype(table->dtype)));
  char *keys = tn_take_block(gpu, bytes);
  if (!keys) return tn_failure();

  tn_words arguments;
  arguments.count = 0;
  add_matrix(&arguments, table);
  add_matrix(&arguments, values);
  tn_add_address(&arguments, tn_data(positions));
  const int64_t sizes[] = {positions->layout.axes[0].stride, count, rows, columns, chunk_length, chunks};
  for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) tn_add_word(&arguments, sizes[i]);
  tn_add_address(&arguments, fault);
  for (int i = 0; i < 3; i++) tn_add_address(&arguments, keys + i * list_bytes);
  tensor_status status = launch(gpu, (description){KEYS, TN_F32, key, 1}, count, &arguments)
                             ?: sort_keys(gpu, key, count, keys, keys + list_bytes);
  for (action each = SUMS; status == TENSOR_OK && each <= (chunks > 1 ? JOINS : SUMS); each++)
    status = launch(gpu, (description){each, table->dtype, key, width}, chunks * (columns / width), &arguments);
  tn_return_block(gpu, keys, bytes);
  return status;
}

const tn_cuda_kernel tn_cuda_add_rows = {NULL, run};

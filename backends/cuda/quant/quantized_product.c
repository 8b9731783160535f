// TN_FUSED_QUANTIZED_PRODUCT. A few rows go to quantized_product.cuh, and more to cuBLAS.
#include "backends/cuda/quant/blocks.h"
#include "backends/cuda/runtime/allocator.h"
#include "core/base/arithmetic.h"

extern const char tn_quantized_product_source[], tn_round_rows_source[];

enum {
  FEW_ROWS = 32,         // which take less time than expanding w does
  SMALL_WORK = 1 << 20,  // the products for each multiprocessor that take less time than further launches do
  GROUP_ROWS = 8,        // the most that a warp takes
  CHUNK_LENGTH = 1024,   // these three are Chunk's, in rounding.cuh
  CHUNK_BYTES = 1280,
  CHUNK_THREADS = 128,
  MOST_OWN_CHUNKS = 16,  // that each block rounds for itself, to save a launch
  MOST_CHUNKS = 256,     // of all the rows, for each multiprocessor
  TALLEST_GRID = 65535,
};

typedef struct {
  tn_block_format format;
  uint8_t rows, columns, depth, warps, blocks, rounds;
} description;

typedef struct {
  struct {
    const char *x;
    int64_t stride, m, runs, is_aligned;
  } rows;
  char *rounded, *out;
  const char *w;
  int64_t w_stride, row_bytes, n;
} arguments;

static void write_product(const void *described, tn_string *source) {
  const description *self = described;
  tn_print_prelude(source, true);
  tn_print_format(source, self->format);
  tn_print(source, "constexpr int THREADS = %d, BLOCKS = %d, ROWS = %d, COLUMNS = %d, DEPTH = %d;\n",
           self->warps * TN_WARP, self->blocks, self->rows, self->columns, self->depth);
  tn_print(source, "#define ROUNDS %d\n%s", self->rounds, tn_quantized_product_source);
}

static void write_rounding(const void *rows, tn_string *source) {
  tn_print_prelude(source, true);
  tn_print(source, "constexpr int ROWS = %d;\n%s", *(const uint8_t *)rows, tn_round_rows_source);
}

// With more rows, more columns share each load of x, as long as there are warps enough to fill the GPU.
static description describe(const tn_gpu *gpu, const arguments *of, tn_block_type type, int64_t row_chunks) {
  description self = {tn_format_at(type, (uintptr_t)of->w | (uintptr_t)of->w_stride),
                      .rows = (uint8_t)tn_power_of_two_for(of->rows.m, GROUP_ROWS)};
  int64_t groups = tn_divide_up(of->rows.m, self.rows);
  self.rounds = self.rows * row_chunks <= MOST_OWN_CHUNKS && groups == 1;
  self.columns = (uint8_t)tn_smaller(self.rows, 4);
  while (self.columns > 1 && groups * of->n < (int64_t)self.columns * 6 * gpu->multiprocessors) self.columns /= 2;
  self.depth = self.rows > 2 ? 1 : 2;
  self.warps = self.rounds ? 16 : 4;
  self.blocks = (uint8_t)((self.rows > 2 ? 16 : 32) / self.warps);
  return self;
}

static tensor_status multiply_rows(tn_gpu *gpu, arguments *of, tn_block_type type, int64_t row_chunks) {
  description self = describe(gpu, of, type, row_chunks);
  tn_kernel product = {write_product, &self, sizeof self};
  int64_t groups = tn_divide_up(of->rows.m, self.rows), chunks = self.rows * row_chunks;
  int64_t blocks = tn_divide_up(of->n, (int64_t)self.warps * self.columns);
  tn_launch_shape shape = {{groups, tn_smaller(blocks, TALLEST_GRID)}, .threads = self.warps * TN_WARP};
  if (self.rounds) {
    shape.blocks[1] = tn_smaller(blocks, (int64_t)self.blocks * gpu->multiprocessors);
    shape.shared_bytes = (int)chunks * CHUNK_BYTES;
    return tn_launch_shaped(gpu, product, shape, of, sizeof *of);
  }
  size_t bytes = (size_t)(groups * chunks * CHUNK_BYTES);
  if (!(of->rounded = tn_take_block(gpu, bytes))) return tn_failure();
  tensor_status status =
      tn_launch_shaped(gpu, (tn_kernel){write_rounding, &self.rows, sizeof self.rows},
                       (tn_launch_shape){{chunks, groups}, .threads = CHUNK_THREADS}, of, offsetof(arguments, out));
  status = status ?: tn_launch_shaped(gpu, product, shape, of, sizeof *of);
  tn_return_block(gpu, of->rounded, bytes);
  return status;
}

tensor_status tn_multiply_blocks(tn_gpu *gpu, const tn_fused_call *call) {
  const tn_tensor *out = call->outputs[0], *w = call->inputs[0], *x = call->inputs[1];
  int64_t m = x->layout.axes[0].size, k = x->layout.axes[1].size, stride = x->layout.axes[0].stride;
  int64_t row_chunks = tn_divide_up(k, CHUNK_LENGTH);
  bool is_small = tn_saturating_multiply(out->layout.count, k) <= (int64_t)SMALL_WORK * gpu->multiprocessors;
  if (tn_sums_over_rows(call) || (m > FEW_ROWS && !is_small) ||
      m * row_chunks > (int64_t)MOST_CHUNKS * gpu->multiprocessors) {
    bool has_bfloat16 = gpu->architecture >= 80;
    return tn_multiply_expanded(gpu, call, has_bfloat16 && !is_small ? TN_BF16 : TN_F32);
  }
  bool is_aligned = (uintptr_t)tn_data(x) % 16 == 0 && (m == 1 || stride % 4 == 0);
  arguments of = {
      {tn_data(x), stride, m, k / TN_RUN_LENGTH, is_aligned},    .out = tn_data(out),    tn_data(w),
      w->layout.axes[0].size > 1 ? w->layout.axes[0].stride : 0, w->layout.axes[1].size, w->layout.axes[0].size};
  return multiply_rows(gpu, &of, tn_block_type_of(call), row_chunks);
}

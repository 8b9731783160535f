// A product with quantized weights through cuBLAS, for a slab of w's rows and a band of x's at a time.
#include <inttypes.h>

#include "backends/cuda/gemm/cublas.h"
#include "backends/cuda/quant/blocks.h"
#include "backends/cuda/runtime/allocator.h"
#include "backends/cuda/runtime/primitives.h"
#include "core/base/arithmetic.h"

enum {
  BYTES_PER_MULTIPROCESSOR = 1 << 19,  // of a slab or a band, which is enough to keep the GPU busy
  ROUND_ROWS = 128,                    // cuBLAS's tiles
};

// Rows of `length` adjacent elements, of which the block holds `step` at a time.
typedef struct {
  int64_t count, length, step;
  char *block;
  size_t bytes;
} staging;

typedef struct {
  tn_gpu *gpu;
  const tn_fused_call *call;
  tn_dtype dtype;
  staging slab, band;
} job;

// The parts are about equal.
static tensor_status stage(const job *self, staging *rows, int64_t count, int64_t length) {
  int64_t row_bytes = length * tn_item_bytes(self->dtype);
  int64_t most = tn_larger((int64_t)self->gpu->multiprocessors * BYTES_PER_MULTIPROCESSOR / row_bytes, 1);
  int64_t unit = most >= ROUND_ROWS ? ROUND_ROWS : 1, parts = tn_divide_up(count, most / unit * unit);
  *rows = (staging){count, length, .step = tn_smaller(tn_round_up(tn_divide_up(count, parts), unit), count)};
  rows->bytes = (size_t)(rows->step * row_bytes);
  return (rows->block = tn_take_block(self->gpu, rows->bytes)) ? TENSOR_OK : tn_failure();
}

// Over `count` rows of `length` items, to a dense block from rows that are `from_step` bytes apart.
static void list_rows(tn_loops *nest, int64_t count, int64_t length, int64_t item, int64_t from_item,
                      int64_t from_step) {
  tn_loops_start(nest, 2);
  nest->loops[nest->depth++] = (tn_loop){length, {item, from_item}};
  nest->loops[nest->depth++] = (tn_loop){count, {length * item, from_step}};
  tn_loops_merge(nest);
  tn_loops_pad(nest, 1);
}

static tensor_status fill_band(const job *self, int64_t first, int64_t count) {
  const tn_tensor *x = self->call->inputs[1];
  int64_t step = x->layout.axes[0].stride * (int64_t)sizeof(float);
  tn_program cast = {.length = 2,
                     .instructions = {{.kind = TN_LOAD, .dtype = TN_F32},
                                      {.kind = TN_CAST, .dtype = self->dtype, .operand_dtype = TN_F32}}};
  tn_loops nest;
  list_rows(&nest, count, self->band.length, tn_item_bytes(self->dtype), sizeof(float), step);
  return tn_map_loops(self->gpu, &cast, &nest, (char *[]){self->band.block, tn_data(x) + first * step});
}

static tensor_status fill_slab(const job *self, int64_t first, int64_t count) {
  const tn_tensor *w = self->call->inputs[0];
  tn_block_type type = tn_block_type_of(self->call);
  int64_t step = w->layout.axes[0].stride, length = tn_block_length(type);
  tn_loops blocks;
  list_rows(&blocks, count, self->slab.length / length, length * tn_item_bytes(self->dtype), tn_block_bytes(type),
            step);
  return tn_expand_blocks(self->gpu, self->slab.block, self->dtype, tn_data(w) + first * step, type, &blocks);
}

// A slab gives some columns of the result or, where the sum is over w's rows, some of the terms.
static tensor_status multiply(const job *self, int64_t row, int rows, int64_t first, int count) {
  static const float one = 1;
  const tn_tensor *out = self->call->outputs[0];
  int n = (int)out->layout.axes[1].size, length = (int)self->slab.length;
  tn_gemm gemm = {rows,
                  count,
                  length,
                  1,
                  self->dtype,
                  TN_F32,
                  .operands = {[TN_C] = {tn_data(out) + row * n * (int64_t)sizeof(float), CUBLAS_OP_N, n},
                               [TN_A] = {self->band.block, CUBLAS_OP_N, (int)self->band.length},
                               [TN_B] = {self->slab.block, CUBLAS_OP_T, length}}};
  if (tn_sums_over_rows(self->call)) {
    gemm.n = length, gemm.k = count, gemm.beta = first ? &one : NULL;
    gemm.operands[TN_A].data += first * tn_item_bytes(self->dtype);
    gemm.operands[TN_B].form = CUBLAS_OP_N;
  } else {
    gemm.operands[TN_C].data += first * (int64_t)sizeof(float);
  }
  return tn_cublas_gemm(self->gpu, &gemm);
}

static tensor_status run(job *self) {
  const tn_axis *w = self->call->inputs[0]->layout.axes, *x = self->call->inputs[1]->layout.axes;
  int64_t length = tn_sums_over_rows(self->call) ? self->call->outputs[0]->layout.axes[1].size : x[1].size;
  if (tn_larger(length, w[0].size) > INT32_MAX) {
    return tn_fail(TENSOR_ERROR_SHAPE, "cuBLAS takes no size above 2^31 - 1, and one is %" PRId64,
                   tn_larger(length, w[0].size));
  }
  TN_TRY(stage(self, &self->slab, w[0].size, length));
  TN_TRY(stage(self, &self->band, x[0].size, x[1].size));
  const staging *slab = &self->slab, *band = &self->band;
  for (int64_t row = 0; row < band->count; row += band->step) {
    int rows = (int)tn_smaller(band->step, band->count - row);
    TN_TRY(fill_band(self, row, rows));
    for (int64_t first = 0; first < slab->count; first += slab->step) {
      int count = (int)tn_smaller(slab->step, slab->count - first);
      if (row == 0 || count < slab->count) TN_TRY(fill_slab(self, first, count));
      TN_TRY(multiply(self, row, rows, first, count));
    }
  }
  return TENSOR_OK;
}

tensor_status tn_multiply_expanded(tn_gpu *gpu, const tn_fused_call *call, tn_dtype dtype) {
  job self = {gpu, call, .dtype = dtype};
  tensor_status status = run(&self);
  tn_return_block(gpu, self.slab.block, self.slab.bytes);
  tn_return_block(gpu, self.band.block, self.band.bytes);
  return status;
}

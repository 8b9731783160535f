// Activations times quantized weights. A slab of the activations is rounded to 8 bits, and then tasks each take a band
// of its rows and some of the weights' rows. No sum is split, so threads do not change the bits.
#include "backends/cpu/quant/matmul_kernel.h"
#include "backends/cpu/runtime/fused.h"
#include "core/base/arithmetic.h"
#include "core/base/memory.h"
#include "core/base/pool.h"
#include "core/kernels/quant.h"

enum {
  SLAB_BYTES = 8 << 20,
  BAND_BYTES = 256 << 10,    // stays in L2
  FEWEST_BAND_ROWS = 64,     // but unpacking a panel costs as much as using it for three rows
  STREAM_BYTES = 256 << 10,  // of weights, in a task for one row: short streams are over before the hardware follows
  ROUNDING_COST = 3,
  PRODUCTS_PER_COST = 8,
};

typedef struct {
  const tn_quantized_kernels *kernels;
  tn_quantized_product slab;
  tn_block input;
  int64_t band_rows, task_columns, band_tasks;
} plan;

static tn_block rows_of(const tn_tensor *matrix) {
  int64_t item = tn_item_bytes(matrix->dtype);
  return (tn_block){tn_data(matrix), matrix->layout.axes[0].stride * item, item};
}

static void round_rows(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const plan *self = context;
  for (int64_t row = begin; row < end; row++) {
    self->kernels->round(tn_block_at(self->slab.activations, row, 0).data,
                         (const float *)tn_block_at(self->input, row, 0).data, self->slab.groups);
  }
}

static void multiply_parts(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const plan *self = context;
  for (int64_t tasks; begin < end; begin += tasks) {
    const int64_t i = begin % self->band_tasks, column = i * self->task_columns;
    const int64_t row = begin / self->band_tasks * self->band_rows;
    tasks = tn_smaller(end - begin, self->band_tasks - i);
    tn_quantized_product part = self->slab;
    part.activations = tn_block_at(part.activations, row, 0);
    part.weights = tn_block_at(part.weights, column, 0);
    part.output = tn_block_at(part.output, row, column);
    part.rows = tn_smaller(part.rows - row, self->band_rows);
    part.columns = tn_smaller(part.columns - column, tasks * self->task_columns);
    self->kernels->multiply(&part);
  }
}

static void multiply_slab(plan *self, const tn_quantized_table *table, int64_t weight_row_bytes) {
  const int64_t rows = self->slab.rows, columns = self->slab.columns;
  const int64_t activations = rows * self->slab.groups * TN_GROUP_LENGTH;
  tn_parallel_for(tn_workers_for(activations * ROUNDING_COST), rows, round_rows, self);

  const int workers =
      tn_workers_for(tn_saturating_multiply(columns, weight_row_bytes + activations / PRODUCTS_PER_COST));
  const int64_t bands = tn_divide_up(rows, tn_larger(BAND_BYTES / self->slab.activations.row_step, FEWEST_BAND_ROWS));
  self->band_rows = tn_round_up(tn_divide_up(rows, bands), table->tile_rows);
  self->task_columns = table->panel_columns;
  if (rows == 1) {
    const int64_t streams = workers * tn_divide_up(columns, workers * tn_divide_up(STREAM_BYTES, weight_row_bytes));
    self->task_columns = tn_round_up(tn_divide_up(columns, streams), table->panel_columns);
  }
  self->band_tasks = tn_divide_up(columns, self->task_columns);
  tn_parallel_for(workers, tn_divide_up(rows, self->band_rows) * self->band_tasks, multiply_parts, self);
}

static bool suits(const tn_fused_call *call) {
  return !tn_sums_over_rows(call) && tn_quantized_products()->by_type[tn_block_type_of(call)].multiply;
}

static tensor_status run(const tn_fused_call *call) {
  const tn_tensor *weights = call->inputs[0], *input = call->inputs[1], *output = call->outputs[0];
  const int64_t rows = input->layout.axes[0].size, groups = input->layout.axes[1].size / TN_GROUP_LENGTH;
  const tn_quantized_table *table = tn_quantized_products();
  plan self = {.kernels = &table->by_type[tn_block_type_of(call)]};
  const int64_t row_bytes = groups * self.kernels->group_bytes;
  const int64_t slab_rows = tn_divide_up(rows, tn_divide_up(rows, tn_divide_up(SLAB_BYTES, row_bytes)));
  const size_t bytes = (size_t)(slab_rows * row_bytes);
  const tn_block rounded = {tn_allocate(bytes), row_bytes, 1};
  if (!rounded.data) return TENSOR_ERROR_MEMORY;

  self.slab =
      (tn_quantized_product){rounded, rows_of(weights), .columns = weights->layout.axes[0].size, .groups = groups};
  for (int64_t first = 0; first < rows; first += slab_rows) {
    self.input = tn_block_at(rows_of(input), first, 0);
    self.slab.output = tn_block_at(rows_of(output), first, 0);
    self.slab.rows = tn_smaller(rows - first, slab_rows);
    multiply_slab(&self, table, weights->layout.axes[1].size);
  }
  tn_free(rounded.data, bytes);
  return TENSOR_OK;
}

const tn_cpu_kernel tn_cpu_quantized_product = {suits, run};

// The contraction engine. Everything irregular about an operand (strides, dtype, conjugation) is dealt with as its
// blocks are staged or packed, so one small microkernel serves all.
#include <string.h>

#include "backends/cpu/contraction_plan.h"
#include "backends/cpu/openblas.h"
#include "backends/cpu/primitives.h"
#include "backends/cpu/staging.h"
#include "core/base/arithmetic.h"
#include "core/base/pool.h"

typedef struct {
  tn_contraction_plan plan;
  const tn_loops *batch;
  char *scratch;
} job;

static tn_block block_of(const tn_matrix *matrix) {
  int64_t item = tn_item_bytes(matrix->dtype);
  return (tn_block){matrix->data, matrix->row_stride * item, matrix->column_stride * item};
}

static tn_matrix moved(tn_matrix matrix, int64_t offset, int64_t row, int64_t column) {
  matrix.data = tn_block_at(block_of(&matrix), row, column).data + offset;
  return matrix;
}

// In the dtype of the sums, and in the order in which it lies unless dot products need another.
static tn_block staged_b(const tn_contraction_plan *plan, char *scratch, tn_block b, int64_t k, int64_t n) {
  bool by_columns = plan->method == TN_BY_DOTS || tn_magnitude(b.row_step) < tn_magnitude(b.column_step);
  tn_block staged = tn_dense_block(scratch + plan->staged_b, by_columns ? k : n, plan->dtype);
  tn_convert(staged, plan->dtype, by_columns ? tn_transposed(b) : b, plan->b.dtype, by_columns ? n : k,
             by_columns ? k : n);
  return by_columns ? tn_transposed(staged) : staged;
}

// Replaces the product's b with panels. From here on, its sizes count real numbers.
static void pack_b(const tn_contraction_plan *plan, char *scratch, tn_product *product) {
  const tn_gemm_kernels *kernels = plan->kernels;
  int64_t item = tn_item_bytes(tn_real_dtype(plan->dtype)), k = product->k, n = product->n;
  tn_block panel = {scratch + plan->panels, kernels->panel_columns * item, item};
  product->panel_step = k * plan->parts * panel.row_step;
  if (plan->parts == 2) {
    kernels->pack_complex(panel.data, &product->b, k, n, plan->a.is_conjugated, plan->b.is_conjugated);
  } else if (product->b.column_step == item) {
    kernels->pack(panel.data, &product->b, k, n);
  } else {
    tn_block next = panel;
    for (int64_t column = 0; column < n; column += kernels->panel_columns, next.data += product->panel_step) {
      int64_t columns = tn_smaller(kernels->panel_columns, n - column);
      if (columns < kernels->panel_columns) memset(next.data, 0, (size_t)product->panel_step);
      tn_convert(next, plan->dtype, tn_block_at(product->b, 0, column), plan->dtype, k, columns);
    }
  }
  product->b = panel;
  product->k *= plan->parts;
  product->n *= plan->parts;
}

// Multiplies every row of the product's a by its b, which is ready for the kernel.
static void sweep_rows(const tn_contraction_plan *plan, char *scratch, const tn_product *product) {
  void (*kernel)(const tn_product *) = plan->method == TN_BY_DOTS ? plan->kernels->by_dots : plan->kernels->by_tiles;
  int64_t item = tn_item_bytes(plan->dtype), k = product->k / plan->parts;
  tn_product part = *product;
  for (int64_t row = 0; row < product->m; row += plan->block_m) {
    part.m = tn_smaller(plan->block_m, product->m - row);
    part.a = tn_block_at(product->a, row, 0);
    part.c = tn_block_at(product->c, row, 0);
    if (plan->stages_a) {
      tn_block staged = {scratch + plan->staged_a, k * item + TN_CACHE_LINE, item};  // padded out of one cache set
      tn_convert(staged, plan->dtype, part.a, plan->a.dtype, part.m, k);
      part.a = staged;
    }
    if (plan->parts == 2) part.a.column_step = item / 2;
    kernel(&part);
  }
}

static void multiply_block(const tn_contraction_plan *plan, char *scratch, tn_product *product) {
  if (plan->stages_b) product->b = staged_b(plan, scratch, product->b, product->k, product->n);
  if (plan->method == TN_IN_PLACE) {
    // The kernel reads whole vectors, so the columns that are left over are packed after all.
    int64_t left_over = product->n & (plan->kernels->lanes - 1);
    product->n -= left_over;
    product->panel_step = plan->kernels->panel_columns * product->b.column_step;
    sweep_rows(plan, scratch, product);
    if (!left_over) return;
    product->b = tn_block_at(product->b, 0, product->n);
    product->c = tn_block_at(product->c, 0, product->n);
    product->n = left_over;
  }
  if (plan->method != TN_BY_DOTS) pack_b(plan, scratch, product);
  sweep_rows(plan, scratch, product);
}

static void multiply(const tn_contraction_plan *plan, char *scratch, int64_t m, int64_t n, tn_block a, tn_block b,
                     tn_block c) {
  for (int64_t column = 0; column < n; column += plan->block_n) {
    int64_t columns = tn_smaller(plan->block_n, n - column);
    tn_block target = tn_block_at(c, 0, column);
    tn_block sums = plan->stages_c ? tn_dense_block(scratch + plan->staged_c, columns, plan->dtype) : target;
    for (int64_t depth = 0; depth < plan->k; depth += plan->block_k) {
      tn_product product = {m,
                            columns,
                            tn_smaller(plan->block_k, plan->k - depth),
                            tn_block_at(a, 0, depth),
                            tn_block_at(b, depth, column),
                            sums,
                            .accumulates = depth > 0};
      multiply_block(plan, scratch, &product);
    }
    if (plan->stages_c) tn_convert(target, plan->c.dtype, sums, plan->dtype, m, columns);
  }
}

static void run_tasks(void *context, int64_t begin, int64_t end, int worker) {
  const job *self = context;
  const tn_contraction_plan *plan = &self->plan;
  char *scratch = self->scratch + worker * plan->scratch_bytes;
  int64_t per_matrix = plan->tasks_across * plan->tasks_down, within = begin % per_matrix;
  tn_cursor cursor;
  tn_cursor_seek(&cursor, self->batch, begin / per_matrix);
  for (int64_t task = begin; task < end; task++) {
    int64_t row = within ? within / plan->tasks_across * plan->task_m : 0;
    int64_t column = within ? within % plan->tasks_across * plan->task_n : 0;
    int64_t m = tn_smaller(plan->task_m, plan->m - row), n = tn_smaller(plan->task_n, plan->n - column);
    tn_matrix a = moved(plan->a, cursor.offsets[plan->a_operand], row, 0);
    tn_matrix b = moved(plan->b, cursor.offsets[plan->b_operand], 0, column);
    tn_matrix c = moved(plan->c, cursor.offsets[0], row, column);
    if (plan->method == TN_BY_OPENBLAS) {
      tn_openblas_multiply(m, n, plan->k, &a, &b, &c, scratch);
    } else {
      multiply(plan, scratch, m, n, block_of(&a), block_of(&b), block_of(&c));
    }
    if (++within < per_matrix) continue;
    within = 0;
    tn_cursor_next(&cursor, self->batch);
  }
}

static tensor_status contract(const tn_contraction *contraction, bool may_use_openblas) {
  job self;
  tn_plan_contraction(contraction, may_use_openblas, &self.plan);
  self.batch = &contraction->batch;
  size_t bytes = (size_t)(self.plan.workers * self.plan.scratch_bytes);
  self.scratch = tn_allocate(bytes);
  if (!self.scratch) {
    return self.plan.method == TN_BY_OPENBLAS ? contract(contraction, false) : TENSOR_ERROR_MEMORY;
  }
  int64_t tasks = tn_loops_count(self.batch) * self.plan.tasks_across * self.plan.tasks_down;
  tn_parallel_for(self.plan.workers, tasks, run_tasks, &self);
  tn_free(self.scratch, bytes);
  return TENSOR_OK;
}

tensor_status tn_cpu_contract(const tn_contraction *contraction) { return contract(contraction, true); }

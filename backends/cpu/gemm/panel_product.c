#include "backends/cpu/gemm/panel_product.h"

#include <string.h>

#include "backends/cpu/gemm/epilogue.h"
#include "backends/cpu/gemm/rounds.h"
#include "backends/cpu/gemm/streaming_kernel.h"
#include "backends/cpu/runtime/packed_weights.h"
#include "backends/cpu/runtime/staging.h"
#include "core/base/arithmetic.h"

typedef struct {
  const tn_panel_plan *plan;
  const char *kept;  // all of b's panels, or NULL
  char *scratch;
  tn_epilogue *epilogue;
} job;

static tn_dtype dtype_of(const tn_panel_plan *plan, int operand) { return plan->contraction->operands[operand].dtype; }

static int64_t steps_in(const tn_panel_plan *plan, int64_t depth) { return tn_divide_up(depth, plan->kernels->group); }

static tn_panels panels_at(const tn_panel_plan *plan, const char *data, int64_t depth) {
  return (tn_panels){(char *)data, plan->row_bytes, tn_round_up(steps_in(plan, depth), 2) * plan->row_bytes};
}

// ---- Kept panels ----

// They lie block of k after block of k, so that those which are used together are one run of memory.
static tn_panels kept_panels(const tn_panel_plan *plan, const char *all, int64_t first_term, int64_t column) {
  const int64_t panel = plan->kernels->panel_columns;
  tn_panels panels = panels_at(plan, all, tn_smaller(plan->k - first_term, plan->depth));
  panels.data += steps_in(plan, first_term) * plan->row_bytes * tn_divide_up(plan->n, panel);
  panels.data += column / panel * panels.panel_step;
  return panels;
}

enum { PANELS_PACKED_AT_ONCE = 4 };

static void pack_some(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const job *self = context;
  const tn_panel_plan *plan = self->plan;
  const int64_t width = PANELS_PACKED_AT_ONCE * plan->kernels->panel_columns,
                blocks = tn_divide_up(plan->k, plan->depth);
  for (int64_t i = begin; i < end; i++) {
    const int64_t term = i % blocks * plan->depth, column = i / blocks * width;
    plan->kernels->pack(kept_panels(plan, self->kept, term, column), tn_block_at(plan->b, term, column),
                        dtype_of(plan, TN_B), tn_smaller(plan->k - term, plan->depth),
                        tn_smaller(plan->n - column, width));
  }
}

static tensor_status pack_all(void *to, const void *context) {
  const tn_panel_plan *plan = context;
  const int64_t width = PANELS_PACKED_AT_ONCE * plan->kernels->panel_columns;
  tn_parallel_for(tn_workers_for(plan->k * plan->n), tn_divide_up(plan->k, plan->depth) * tn_divide_up(plan->n, width),
                  pack_some, &(job){.plan = plan, .kept = to});
  return TENSOR_OK;
}

static const char *take_kept_panels(const tn_panel_plan *plan) {
  if (!plan->weight) return NULL;
  const int64_t settings[] = {(intptr_t)plan->kernels, plan->k, plan->n, plan->depth, plan->b.row_step,
                              plan->b.column_step};
  const int64_t bytes = panels_at(plan, NULL, plan->k).panel_step * tn_divide_up(plan->n, plan->kernels->panel_columns);
  return tn_take_packed(&(tn_packing){plan->weight, (size_t)bytes, pack_all, plan, settings, sizeof settings});
}

// ---- The order of the blocks ----

// A block of a and one of b. Within a task, all of its columns come before the next block of k.
typedef struct {
  int64_t task;
  int64_t offsets[TN_FACTOR_COUNT];  // of the place in the batch
  int64_t row, rows, first_column, end_column, column, columns, term, terms;
} step;

static void measure_step(step *self, const tn_panel_plan *plan) {
  self->columns = tn_smaller(self->end_column - self->column, plan->block_width);
  self->terms = tn_smaller(plan->k - self->term, plan->depth);
}

static void begin_task(step *self, const tn_panel_plan *plan, int64_t task) {
  const int64_t across = tn_divide_up(plan->n, plan->width), down = tn_divide_up(plan->m, plan->height);
  *self = (step){task, .row = task / across % down * plan->height, .first_column = task % across * plan->width};
  self->rows = tn_smaller(plan->m - self->row, plan->height);
  self->end_column = tn_smaller(self->first_column + plan->width, plan->n);
  self->column = self->first_column;
  measure_step(self, plan);
  if (plan->batch == 1) return;
  tn_cursor cursor;
  tn_cursor_seek(&cursor, &plan->contraction->groups[TN_BATCH], task / across / down % plan->batch);
  memcpy(self->offsets, cursor.offsets, sizeof self->offsets);
}

static step step_after(step self, const tn_panel_plan *plan) {
  if ((self.column += self.columns) == self.end_column) self.column = self.first_column, self.term += self.terms;
  self.term < plan->k ? measure_step(&self, plan) : begin_task(&self, plan, self.task + 1);
  return self;
}

static tn_block block_of(tn_block matrix, const step *at, int operand) {
  matrix.data += at->offsets[operand];
  return tn_block_at(matrix, operand == TN_B ? at->term : at->row, operand == TN_A ? at->term : at->column);
}

static tn_runs memory_of_b(const job *self, const step *at) {
  const tn_panel_plan *plan = self->plan;
  if (self->kept) {
    const tn_panels panels = kept_panels(plan, self->kept, at->term, at->column);
    return (tn_runs){panels.data, 1, tn_divide_up(at->columns, plan->kernels->panel_columns) * panels.panel_step, 0};
  }
  const tn_block b = block_of(plan->b, at, TN_B);
  return b.column_step == tn_item_bytes(dtype_of(plan, TN_B))
             ? (tn_runs){b.data, at->terms, at->columns * b.column_step, b.row_step}
             : (tn_runs){b.data, at->columns, at->terms * b.row_step, b.column_step};
}

// ---- One step ----

static void stage_a(const tn_panel_plan *plan, tn_block to, tn_block from, int64_t rows, int64_t terms) {
  const tn_dtype dtype = dtype_of(plan, TN_A), wanted = plan->kernels->a;
  const int64_t item = tn_item_bytes(wanted);
  if (dtype == wanted && tn_is_inexact(dtype) && from.row_step == item && from.column_step != item) {
    // Panels that lie side by side are the rows of a matrix, and packing transposes quickly.
    const tn_panel_kernels *packer = &tn_float_panel_kernels()->f32;
    return packer->pack((tn_panels){to.data, to.row_step, packer->panel_columns * item}, from, dtype, rows, terms);
  }
  for (int64_t row = 0; terms % plan->kernels->group && row < rows; row++) {
    memset(to.data + row * to.row_step + terms / plan->kernels->group * TN_WORD_BYTES, 0, TN_WORD_BYTES);
  }
  tn_convert(to, wanted, from, dtype, rows, terms);
}

static void find_a(const tn_panel_plan *plan, const step *at, char *scratch, tn_panel_product *product) {
  tn_block a = block_of(plan->a, at, TN_A);
  if (plan->stages_a) {
    const tn_block staged = {scratch + plan->staged_a, plan->a_step, tn_item_bytes(plan->kernels->a)};
    stage_a(plan, staged, a, at->rows, at->terms);
    a = staged;
  }
  product->m = at->rows;
  product->steps = steps_in(plan, at->terms);
  product->a = a.data;
  product->a_step = a.row_step;
  if (!plan->b_offset) return;
  int32_t *addends = (int32_t *)(scratch + plan->addends);
  tn_byte_panel_kernels()->sum_rows(addends, a, plan->kernels->a, at->rows, at->terms, plan->b_offset);
  product->row_addends = addends;
}

// The kernel reads whole vectors, so the last columns of a b that is read in place are packed after all.
static void multiply_blocks(const job *self, const step *at, char *scratch, tn_panel_product *product) {
  const tn_panel_plan *plan = self->plan;
  const tn_panel_kernels *kernels = plan->kernels;
  const tn_block b = block_of(plan->b, at, TN_B);
  const int64_t in_place = plan->reads_b_in_place ? at->columns & -kernels->lanes : 0;
  if (in_place) {
    product->n = in_place;
    product->b = (tn_panels){b.data, b.row_step, plan->row_bytes};
    plan->is_streaming ? tn_streaming_kernels()->multiply(product, kernels->b) : kernels->multiply(product);
    product->c += in_place * TN_WORD_BYTES;
  }
  if (!(product->n = at->columns - in_place)) return;
  if (self->kept) {
    product->b = kept_panels(plan, self->kept, at->term, at->column);
  } else {
    product->b = panels_at(plan, scratch + plan->panels, at->terms);
    kernels->pack(product->b, tn_block_at(b, 0, in_place), dtype_of(plan, TN_B), at->terms, product->n);
  }
  kernels->multiply(product);
}

static void run_epilogue(tn_epilogue *epilogue, tn_block c, const step *at) {
  tn_loops tile;
  tn_loops_start(&tile, 1);
  if (at->columns > 1) *tn_loops_add(&tile, at->columns) = c.column_step;
  if (at->rows > 1) *tn_loops_add(&tile, at->rows) = c.row_step;
  tn_run_epilogue(epilogue, &tile, c.data);
}

static void take_step(const job *self, const step *at, char *scratch, tn_panel_product *product) {
  const tn_panel_plan *plan = self->plan;
  const tn_dtype c_dtype = dtype_of(plan, TN_C), sums_dtype = plan->contraction->dtype;
  if (at->column == at->first_column) find_a(plan, at, scratch, product);
  const tn_block c = block_of(plan->c, at, TN_C);
  tn_block sums = c;
  if (plan->stages_c) {
    sums = (tn_block){scratch + plan->staged_c, plan->c_step, TN_WORD_BYTES};
    if (plan->depth < plan->k) sums = tn_block_at(sums, 0, at->column - at->first_column);
    if (plan->accumulates && !at->term) tn_convert(sums, sums_dtype, c, c_dtype, at->rows, at->columns);
  }
  product->c = sums.data;
  product->c_step = sums.row_step;
  product->accumulates = plan->accumulates || at->term;
  const bool is_last = at->term + at->terms == plan->k;
  product->narrow_c = is_last && plan->narrows_c ? c : (tn_block){0};
  multiply_blocks(self, at, scratch, product);
  if (!is_last) return;
  if (plan->stages_c && !plan->narrows_c) tn_convert(c, c_dtype, sums, sums_dtype, at->rows, at->columns);
  if (self->epilogue) run_epilogue(self->epilogue, c, at);
}

static void run_tasks(void *context, int64_t begin, int64_t end, int worker) {
  const job *self = context;
  const tn_panel_plan *plan = self->plan;
  tn_panel_product product = {0};
  step now, next;
  for (begin_task(&now, plan, begin); now.task < end; now = next) {
    next = step_after(now, plan);
    const bool fetches = next.task < plan->tasks && plan->fetches_b;  // a worker's later tasks mostly follow these
    product.ahead = fetches ? memory_of_b(self, &next) : (tn_runs){0};
    take_step(self, &now, self->scratch + worker * plan->scratch_bytes, &product);
  }
}

tensor_status tn_multiply_by_panels(tn_panel_plan *plan) {
  tn_epilogue epilogue;
  job self = {plan, take_kept_panels(plan), .epilogue = tn_take_epilogue(&epilogue, plan->contraction)};
  tn_cut_panel_tasks(plan, self.kept);
  const size_t bytes = (size_t)(plan->workers * plan->scratch_bytes);
  tensor_status status = TENSOR_ERROR_MEMORY;
  if ((self.scratch = tn_allocate(bytes))) {
    status = tn_run_in_rounds(plan->contraction, plan->workers, plan->tasks, run_tasks, &self);
  }
  tn_free(self.scratch, bytes);
  tn_return_packed(self.kept);
  return status ?: tn_end_epilogue(self.epilogue);
}

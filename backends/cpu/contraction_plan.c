#include "backends/cpu/contraction_plan.h"

#include "backends/cpu/openblas.h"
#include "backends/cpu/staging.h"
#include "core/base/arithmetic.h"
#include "core/base/machine.h"
#include "core/base/pool.h"

enum {
  FEW = 4,                    // rows or columns: too few for a tile
  SMALL_BYTES = 32 << 10,     // of a matrix that stays in L1 however it lies
  DEPTH_BYTES = 1024,         // of a row of a within one block
  STREAMED_ROWS = 8,          // of b, read side by side where it is used once
  STREAMED_BYTES = 16 << 10,  // of c, which stays in L1 meanwhile
  STAGED_ROWS = 48,
  STAGED_C_ROWS = 384,
  OPENBLAS_SIDE = 512,  // the shortest side of a product that goes to OpenBLAS
};

// A single row or column has no stride of its own, so it gets the convenient one.
static tn_matrix normalised(tn_matrix matrix, int64_t rows, int64_t columns) {
  if (columns == 1) matrix.column_stride = 1;
  if (rows == 1) matrix.row_stride = matrix.column_stride == 1 ? columns : 1;
  return matrix;
}

static tn_matrix transposed(tn_matrix matrix) {
  return (tn_matrix){matrix.data, matrix.column_stride, matrix.row_stride, matrix.dtype, matrix.is_conjugated};
}

// Vectors run along n, and b is the operand that gets packed.
static bool is_better_transposed(const tn_contraction *product) {
  int64_t m = product->m, n = product->n;
  if (tn_is_complex(product->c.dtype) && tn_smaller(m, n) <= 4 * (int64_t)FEW) return n > m;
  if (tn_smaller(m, n) <= FEW) return n < m && m > 4 * (int64_t)FEW;
  if (product->b.row_stride == 1 && m <= 64 && n >= 4 * m && product->k >= 4 * m) return true;
  return product->c.row_stride == 1 && product->c.column_stride != 1;
}

static void orient(const tn_contraction *product, tn_contraction_plan *plan) {
  bool flips = is_better_transposed(product);
  plan->m = flips ? product->n : product->m;
  plan->n = flips ? product->m : product->n;
  plan->k = product->k;
  plan->a = normalised(flips ? transposed(product->b) : product->a, plan->m, plan->k);
  plan->b = normalised(flips ? transposed(product->a) : product->b, plan->k, plan->n);
  plan->c = normalised(flips ? transposed(product->c) : product->c, plan->m, plan->n);
  plan->a_operand = flips ? 2 : 1;
  plan->b_operand = flips ? 1 : 2;
}

static bool is_small(const tn_matrix *matrix, int64_t rows, int64_t columns) {
  int64_t items = (rows - 1) * tn_magnitude(matrix->row_stride) + (columns - 1) * tn_magnitude(matrix->column_stride);
  return items * tn_item_bytes(matrix->dtype) < SMALL_BYTES;
}

static tn_method choose_method(const tn_contraction_plan *plan, bool may_use_openblas) {
  int64_t m = plan->m, n = plan->n, k = plan->k;
  if (may_use_openblas && tn_smaller(tn_smaller(m, n), k) >= OPENBLAS_SIDE &&
      tn_openblas_takes(m, n, k, &plan->a, &plan->b, &plan->c)) {
    return TN_BY_OPENBLAS;
  }
  if (plan->parts == 2) return TN_BY_PANELS;
  if (m <= FEW && (plan->b.row_stride == 1 || n <= FEW) && k >= 4 * plan->kernels->lanes) return TN_BY_DOTS;
  bool is_ready = plan->b.dtype == plan->dtype && plan->b.column_stride == 1 && n >= plan->kernels->lanes;
  return is_ready && (m <= plan->kernels->tile_rows || is_small(&plan->b, k, n)) ? TN_IN_PLACE : TN_BY_PANELS;
}

// The size of each of `count` nearly equal pieces, as a multiple of `unit`.
static int64_t piece_of(int64_t size, int64_t count, int64_t unit) {
  return count == 1 ? size : tn_smaller(tn_round_up(tn_divide_up(size, count), unit), size);
}

static int64_t at_most(int64_t size, int64_t limit, int64_t unit) {
  return size <= limit ? size : piece_of(size, tn_divide_up(size, limit), unit);
}

// Half of L2 holds the packed block of b.
static int64_t panels_bytes(void) {
  static _Atomic(int64_t) bytes;
  if (!bytes) bytes = tn_smaller(tn_larger(tn_machine_cache(2) / 2, 64 << 10), 1 << 20);
  return bytes;
}

static void choose_blocks(tn_contraction_plan *plan) {
  int64_t item = tn_item_bytes(plan->dtype), panel = plan->kernels->panel_columns / plan->parts;
  bool a_is_adjacent = plan->a.column_stride == 1;
  bool a_may_stride =
      plan->method != TN_BY_DOTS && plan->parts == 1 && (plan->n <= 2 * panel || is_small(&plan->a, plan->m, plan->k));
  plan->stages_a = plan->a.dtype != plan->dtype || !(a_is_adjacent || a_may_stride);
  plan->stages_b = plan->b.dtype != plan->dtype || (plan->method == TN_BY_DOTS && plan->b.row_stride != 1);
  plan->stages_c = plan->c.dtype != plan->dtype || plan->c.column_stride != 1;
  plan->block_m = plan->stages_a ? tn_smaller(plan->m, STAGED_ROWS) : plan->m;

  if (plan->method == TN_BY_DOTS) {
    plan->block_k = at_most(plan->k, (plan->stages_b ? SMALL_BYTES / 8 : SMALL_BYTES) / item, panel);
    plan->block_n = tn_smaller(plan->n, plan->stages_b ? FEW : 1024);
  } else if (plan->method == TN_IN_PLACE) {
    bool streams = !is_small(&plan->b, plan->k, plan->n);
    plan->block_n = streams ? at_most(plan->n, STREAMED_BYTES / item / plan->m, panel) : plan->n;
    plan->block_k = tn_smaller(plan->k, streams ? tn_larger(STREAMED_ROWS, 2048 / plan->n) : SMALL_BYTES / item);
  } else {
    // With few columns, a is read once, and reads best in long runs.
    int64_t depth = tn_larger(DEPTH_BYTES / tn_smaller(item, 4) / plan->parts, plan->n <= 2 * panel ? 1024 : 0);
    plan->block_k = at_most(plan->k, depth, 1);
    int64_t widest = tn_larger(panels_bytes() / (plan->block_k * item * plan->parts), panel);
    plan->block_n = at_most(plan->n, tn_smaller(widest, 4096), panel);
  }
}

// Cutting n gives each thread its own part of b to pack; cutting m has them all pack the same.
static void share_out(tn_contraction_plan *plan, int64_t batch) {
  bool is_ours = plan->method != TN_BY_OPENBLAS;
  int64_t panel = plan->method == TN_BY_DOTS ? FEW : plan->kernels->panel_columns / plan->parts;
  int64_t across =
      is_ours && plan->n > plan->block_n ? tn_divide_up(plan->n, tn_larger(plan->block_n, FEW * panel)) : 1;
  int64_t down = is_ours && plan->stages_c ? tn_divide_up(plan->m, STAGED_C_ROWS) : 1;
  // More tasks, until they are many or come out even.
  while (plan->workers > 1 && batch * across * down < 8 * (int64_t)plan->workers &&
         batch * across * down % plan->workers) {
    int64_t width = plan->n / across, height = plan->m / down;
    if (width >= 2 * panel && 2 * width >= height) {
      across++;
    } else if (height >= 2 * plan->kernels->tile_rows) {
      down++;
    } else {
      break;
    }
  }
  plan->task_n = piece_of(plan->n, across, panel);
  plan->task_m = piece_of(plan->m, down, plan->kernels->tile_rows);
  plan->tasks_across = across == 1 ? 1 : tn_divide_up(plan->n, plan->task_n);
  plan->tasks_down = down == 1 ? 1 : tn_divide_up(plan->m, plan->task_m);
  plan->block_n = tn_smaller(plan->block_n, plan->task_n);
}

static void lay_out_scratch(tn_contraction_plan *plan) {
  int64_t item = tn_item_bytes(plan->dtype), panel = plan->kernels->panel_columns / plan->parts;
  int64_t *total = &plan->scratch_bytes;
  *total = 0;
  if (plan->method == TN_BY_OPENBLAS) {
    tn_reserve(total, TN_OPENBLAS_BUFFER_BYTES);
    return;
  }
  bool has_edge = plan->method == TN_IN_PLACE && (plan->n & (plan->kernels->lanes - 1));
  int64_t packed_columns = plan->method == TN_BY_PANELS ? plan->block_n + panel : has_edge ? panel : 0;
  plan->panels = tn_reserve(total, plan->block_k * packed_columns * item * plan->parts);
  plan->staged_a = tn_reserve(total, plan->stages_a * plan->block_m * (plan->block_k * item + TN_CACHE_LINE));
  plan->staged_b = tn_reserve(total, plan->stages_b * plan->block_k * plan->block_n * item);
  plan->staged_c = tn_reserve(total, plan->stages_c * plan->task_m * plan->block_n * item);
}

void tn_plan_contraction(const tn_contraction *contraction, bool may_use_openblas, tn_contraction_plan *plan) {
  plan->dtype = tn_contraction_dtype(contraction);
  plan->parts = tn_is_complex(plan->dtype) ? 2 : 1;
  plan->kernels = &tn_kernels()->gemm[tn_real_dtype(plan->dtype)];
  orient(contraction, plan);
  plan->method = choose_method(plan, may_use_openblas);
  choose_blocks(plan);

  // A unit of work is worth some four multiply-adds, but reading an operand is never free.
  int64_t batch = tn_loops_count(&contraction->batch), item = tn_item_bytes(plan->dtype);
  int64_t per_step = batch * (plan->m * plan->n * plan->parts + 2 * (plan->m + plan->n));
  plan->workers = tn_workers_for(tn_saturating_multiply(per_step, plan->k) / 16 * item);
  share_out(plan, batch);
  lay_out_scratch(plan);
}

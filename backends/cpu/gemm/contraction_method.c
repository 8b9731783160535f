#include "backends/cpu/gemm/contraction_method.h"

#include "backends/cpu/gemm/openblas.h"
#include "core/base/arithmetic.h"
#include "core/base/pool.h"

enum {
  FEW = TN_DOT_ROWS,            // rows or columns: too few for a microtile
  LONG_RUN_BYTES = 1024,        // which the processor fetches ahead by itself
  TINY_ELEMENTS = 100,          // of a, b and c together, at one place of the batch
  LANES_SIDE = 64,              // above which microtiles repay the gathering of operands whose batch is adjacent
  PARTIAL_SUM_BYTES = 8 << 20,  // of all the ranges of k together
  OPENBLAS_SIDE = 512,          // the shortest side of a product that goes to OpenBLAS
};

// The operand's smallest step within a group, or INT64_MAX if it takes none.
static int64_t least_step(const tn_contraction *contraction, int operand, int group) {
  const tn_loops *axes = &contraction->groups[group];
  int64_t least = INT64_MAX;
  for (const tn_loop *axis = axes->loops; axis < axes->loops + axes->depth; axis++) {
    if (axis->steps[operand]) least = tn_smaller(least, tn_magnitude(axis->steps[operand]));
  }
  return least;
}

bool tn_runs_along(const tn_contraction *contraction, int operand, int group) {
  return least_step(contraction, operand, group) == tn_item_bytes(contraction->operands[operand].dtype);
}

bool tn_is_small(const tn_contraction *contraction, int operand) {
  int64_t reach = 0;
  for (int side = 0; side < 2; side++) {
    const tn_loops *axes = &contraction->groups[side ? tn_column_group(operand) : tn_row_group(operand)];
    for (const tn_loop *axis = axes->loops; axis < axes->loops + axes->depth; axis++) {
      reach += (axis->size - 1) * tn_magnitude(axis->steps[operand]);
    }
  }
  return reach < TN_SMALL_BYTES;
}

static void count_groups(const tn_contraction *contraction, int64_t *counts) {
  for (int group = 0; group < TN_GROUP_COUNT; group++) counts[group] = tn_loops_count(&contraction->groups[group]);
}

static int largest_operand(const int64_t *counts) {
  if (counts[TN_K] <= tn_smaller(counts[TN_M], counts[TN_N])) return TN_C;
  return counts[TN_M] > counts[TN_N] ? TN_A : TN_B;
}

// ---- The order of the axes ----

// Vectors run along n, and b is the operand that gets packed.
static bool is_better_transposed(const tn_contraction *contraction, int64_t m, int64_t n, int64_t k) {
  const bool has_dots =
      tn_smaller(m, n) <= FEW && k >= 16 * (int64_t)FEW && tn_runs_along(contraction, m > n ? TN_A : TN_B, TN_K);
  if (tn_is_complex(contraction->dtype) && tn_smaller(m, n) <= 4 * (int64_t)FEW && !has_dots) return n > m;
  if (tn_smaller(m, n) <= FEW) return n < m && m > 4 * (int64_t)FEW;
  if (m <= 64 && n >= 4 * m && k >= 4 * m && tn_runs_along(contraction, TN_B, TN_K)) return true;
  return least_step(contraction, TN_C, TN_M) < least_step(contraction, TN_C, TN_N);
}

static void order_by(tn_loops *axes, int operand) {
  if (axes->depth < 2) return;
  tn_loops_sort(axes, operand);
  tn_loops_merge(axes);
}

// Whether b is a stack of dense matrices that all meet one small a. To read each in place is quicker than to join them.
static bool is_stack(const tn_contraction *contraction, const tn_gemm_kernels *kernels) {
  const tn_loops *groups = contraction->groups;
  if (groups[TN_N].depth < 2 || groups[TN_K].depth != 1 || groups[TN_M].depth > 1) return false;
  const tn_loop *columns = groups[TN_N].loops;
  int64_t item = tn_item_bytes(contraction->dtype), run = columns->size * item;
  return !tn_is_complex(contraction->dtype) && columns->size >= kernels->panel_columns &&
         columns->steps[TN_B] == item && columns->steps[TN_C] == item && tn_is_small(contraction, TN_A) &&
         (run >= LONG_RUN_BYTES || tn_magnitude(groups[TN_K].loops[0].steps[TN_B]) <= 2 * run);
}

// Each group follows the larger of its operands, except that n follows c, to write it in runs, unless b is far larger.
void tn_order_axes(tn_contraction *contraction, const tn_gemm_kernels *kernels, int64_t *counts) {
  tn_loops *groups = contraction->groups;
  count_groups(contraction, counts);
  if (is_better_transposed(contraction, counts[TN_M], counts[TN_N], counts[TN_K])) {
    tn_transpose_contraction(contraction);
    count_groups(contraction, counts);
  }
  int64_t m = counts[TN_M], n = counts[TN_N], k = counts[TN_K];
  order_by(&groups[TN_M], k > n ? TN_A : TN_C);
  order_by(&groups[TN_N], k / 4 >= m ? TN_B : TN_C);
  order_by(&groups[TN_K], m > n ? TN_A : TN_B);
  if (is_stack(contraction, kernels)) {
    while (groups[TN_N].depth > 1)
      groups[TN_BATCH].loops[groups[TN_BATCH].depth++] = groups[TN_N].loops[--groups[TN_N].depth];
    count_groups(contraction, counts);
  }
  order_by(&groups[TN_BATCH], largest_operand(counts));
}

// ---- The method ----

static bool suits_lanes(const tn_contraction *contraction, const tn_gemm_kernels *kernels, const int64_t *counts) {
  int64_t m = counts[TN_M], n = counts[TN_N], k = counts[TN_K];
  if (counts[TN_BATCH] < kernels->lanes) return false;
  if (tn_runs_along(contraction, largest_operand(counts), TN_BATCH)) return tn_smaller(m, n) <= LANES_SIDE;
  return (m | n | k) < TINY_ELEMENTS && m * k + k * n + m * n <= TINY_ELEMENTS;
}

const tn_mixed_gemm *tn_find_mixed_gemm(const tn_contraction *contraction, tn_method method, const int64_t *counts) {
  const tn_dtype a = contraction->operands[TN_A].dtype, b = contraction->operands[TN_B].dtype,
                 sums = contraction->dtype;
  const tn_mixed_gemm_list *list = tn_mixed_gemm_kernels();
  for (int i = 0; i < list->count; i++) {
    const tn_mixed_gemm *entry = &list->entries[i];
    if (entry->sums != sums || (entry->a != a && entry->a != sums) || (entry->b != b && entry->b != sums)) continue;
    if (method == TN_BY_DOTS && entry->kernels.by_dots && counts[TN_N] > FEW) return entry;
    if (method == TN_BY_PANELS && entry->kernels.by_microtiles) return entry;
  }
  return NULL;
}

tn_method tn_choose_method(const tn_contraction *contraction, const tn_gemm_kernels *kernels, const int64_t *counts,
                           bool may_use_openblas) {
  const tn_loops *groups = contraction->groups;
  int64_t m = counts[TN_M], n = counts[TN_N], k = counts[TN_K];
  if (may_use_openblas && tn_smaller(tn_smaller(m, n), k) >= OPENBLAS_SIDE && tn_openblas_takes(contraction) &&
      !tn_find_mixed_gemm(contraction, TN_BY_PANELS, counts)) {
    return TN_BY_OPENBLAS;
  }
  if (suits_lanes(contraction, kernels, counts)) return TN_BY_LANES;
  if (m <= FEW && k >= 4 * kernels->lanes && (n <= FEW || tn_runs_along(contraction, TN_B, TN_K))) return TN_BY_DOTS;
  tn_dtype dtype = contraction->dtype;
  bool is_ready = !tn_is_complex(dtype) && contraction->operands[TN_B].dtype == dtype && n >= kernels->lanes &&
                  groups[TN_K].depth <= 1 && groups[TN_N].depth == 1 &&
                  groups[TN_N].loops[0].steps[TN_B] == tn_item_bytes(dtype);
  return is_ready && (m <= kernels->microtile_rows || tn_is_small(contraction, TN_B)) ? TN_IN_PLACE : TN_BY_PANELS;
}

bool tn_suits_complex_parts(tn_contraction *contraction) {
  enum { LEAST_SIDE = 32 };
  const tn_loops *groups = contraction->groups;
  if (!tn_is_complex(contraction->dtype) || groups[TN_BATCH].depth) return false;
  for (int operand = TN_A; operand <= TN_B; operand++) {
    if (contraction->operands[operand].dtype != contraction->dtype) return false;
  }
  if (groups[TN_M].depth > 1 || groups[TN_N].depth > 1 || groups[TN_K].depth != 1) return false;
  const int64_t m = tn_loops_count(&groups[TN_M]), n = tn_loops_count(&groups[TN_N]);
  if (tn_smaller(m, n) > FEW || tn_smaller(tn_larger(m, n), groups[TN_K].loops->size) < LEAST_SIDE) return false;
  const int64_t step = m > n ? groups[TN_M].loops->steps[TN_A] : groups[TN_N].loops->steps[TN_B];
  if (step != tn_item_bytes(contraction->dtype)) return false;
  if (m > n) tn_transpose_contraction(contraction);
  return true;
}

// ---- Threads ----

// A unit of work is worth some four multiply-adds, but reading an operand is never free.
int tn_contraction_workers(tn_dtype dtype, const int64_t *counts) {
  int64_t m = counts[TN_M], n = counts[TN_N];
  int64_t per_step = counts[TN_BATCH] * (m * n * (tn_is_complex(dtype) ? 2 : 1) + 2 * (m + n));
  return tn_workers_for(tn_saturating_multiply(per_step, counts[TN_K]) / 16 * tn_item_bytes(dtype));
}

int64_t tn_ranges_of_k(const tn_contraction *contraction) {
  int64_t counts[TN_GROUP_COUNT];
  count_groups(contraction, counts);
  if (counts[TN_K] / 16 < tn_larger(tn_larger(counts[TN_M], counts[TN_N]), 256)) return 1;
  int64_t workers = tn_contraction_workers(contraction->dtype, counts);
  int64_t bytes = counts[TN_BATCH] * counts[TN_M] * counts[TN_N] * tn_item_bytes(contraction->dtype);
  return counts[TN_BATCH] >= 32 * workers ? 1 : tn_larger(tn_smaller(workers, PARTIAL_SUM_BYTES / bytes), 1);
}

#include "backends/cpu/gemm/contraction_plan.h"

#include "backends/cpu/gemm/block_product.h"
#include "backends/cpu/gemm/openblas.h"
#include "backends/cpu/gemm/rounds.h"
#include "backends/cpu/runtime/staging.h"
#include "core/base/arithmetic.h"
#include "core/base/machine.h"

enum {
  DEPTH_BYTES = 1024,         // of a row of a within one tile
  THIN_ROWS = 64,             // or fewer, and it is memory that limits the speed
  THIN_DEPTH = 64,            // which leaves a tile of b room for long runs along two axes of n
  STREAMED_ROWS = 8,          // of b, read side by side where it is used once
  STREAMED_BYTES = 16 << 10,  // of c, which stays in L1 meanwhile
  LONGEST_STREAM = 32 << 10,  // of columns of b that follow each other, or of the elements of one
  STAGED_C_ROWS = 384,
  MOST_ROWS = 2048,  // of a tile whose a is staged, or whose c has a table
  MOST_COLUMNS = 4096,
  LONG_TASK_SIDE = 2048,  // of a tile of c, where the product takes several rounds
};

#define COUNT(group) (plan->counts[group])
#define DEPTH(group) (plan->tilings[group].axes->depth)
#define VOLUME(group) (plan->tilings[group].volume)

// Half of L2, for the tile of b.
static int64_t panels_bytes(void) {
  static _Atomic(int64_t) bytes;
  if (!bytes) bytes = tn_smaller(tn_larger(tn_machine_cache(2) / 2, 64 << 10), 1 << 20);
  return bytes;
}

static int64_t panel_of(const tn_contraction_plan *plan) {
  return plan->method == TN_BY_DOTS ? 4 : plan->kernels->panel_columns / plan->parts;
}

static int64_t item_of(const tn_contraction_plan *plan, int operand) { return tn_item_bytes(plan->dtypes[operand]); }

static bool has_kernel_dtype(const tn_contraction_plan *plan, int operand) {
  return plan->contraction->operands[operand].dtype == plan->dtypes[operand];
}

static bool is_mixed(const tn_contraction_plan *plan) {
  return plan->dtypes[TN_A] != plan->dtypes[TN_C] || plan->dtypes[TN_B] != plan->dtypes[TN_C];
}

// Whether a kernel could read the operand in vectors along the group's first axis.
static bool is_adjacent(const tn_contraction_plan *plan, int operand, int group) {
  return has_kernel_dtype(plan, operand) &&
         (!DEPTH(group) || plan->tilings[group].axes->loops[0].steps[operand] == item_of(plan, operand));
}

// Whether a or b comes from beyond L2.
static bool is_distant(const tn_contraction_plan *plan, int operand) {
  int64_t lines = COUNT(TN_BATCH) * COUNT(operand == TN_A ? TN_M : TN_N);
  return tn_saturating_multiply(lines, COUNT(TN_K)) > 8 * panels_bytes() / plan->item;
}

// ---- The tiles ----

static void cut(tn_contraction_plan *plan, int group, int64_t limit, int64_t unit) {
  // Each operand's size is in proportion to the reciprocal of the group that it lacks.
  const int64_t lacking[] = {[TN_C] = COUNT(TN_K), [TN_A] = COUNT(TN_N), [TN_B] = COUNT(TN_M)};
  tn_choose_tiles(&plan->tilings[group], tn_larger(limit, 1), unit, lacking);
}

// Cuts k, and returns the most columns that a tile should have.
static int64_t cut_depth(tn_contraction_plan *plan) {
  int64_t m = COUNT(TN_M), n = COUNT(TN_N), item = plan->item, panel = panel_of(plan);
  if (plan->method == TN_BY_OPENBLAS) {
    cut(plan, TN_K, INT64_MAX, 1);
    return n;
  }
  if (plan->method == TN_BY_DOTS) {
    bool stages_b = !is_adjacent(plan, TN_B, TN_K) || DEPTH(TN_K) > 1 || DEPTH(TN_N) > 1;
    if (is_mixed(plan) && !stages_b) {
      cut(plan, TN_K, LONGEST_STREAM, 16);
      return LONGEST_STREAM;
    }
    cut(plan, TN_K, TN_SMALL_BYTES / item / (stages_b ? 2 : 1), 16);
    return stages_b ? 2 * TN_SMALL_BYTES / item / VOLUME(TN_K) : 1024;
  }
  if (plan->method == TN_IN_PLACE) {
    bool streams = !tn_is_small(plan->contraction, TN_B);
    cut(plan, TN_K, streams ? tn_larger(STREAMED_ROWS, 2048 / n) : TN_SMALL_BYTES / item, 1);
    return streams ? STREAMED_BYTES / item / m : n;
  }
  int64_t depth = DEPTH_BYTES / tn_smaller(item, 4) / plan->parts, room = panels_bytes();
  // A tile that is staged from memory shares L2 with the next, which is being fetched.
  if ((DEPTH(TN_K) > 1 || DEPTH(TN_N) > 1) && is_distant(plan, TN_B) && m <= STAGED_C_ROWS) {
    room /= 2;
    depth = m <= THIN_ROWS && DEPTH(TN_K) == 1 ? THIN_DEPTH : DEPTH_BYTES / item;
  }
  // With few columns, a is read once, and reads best in long runs.
  cut(plan, TN_K, n <= 2 * panel ? 1024 : depth, 1);
  return tn_smaller(tn_larger(room / (VOLUME(TN_K) * item * plan->parts), panel), MOST_COLUMNS);
}

static int64_t piece_of(int64_t size, int64_t count, int64_t unit) {
  return count == 1 ? size : tn_round_up(tn_divide_up(size, count), unit);
}

// Cutting n gives each thread its own part of b to pack; cutting m has them all pack the same. With `shares_a`, a task
// has a range of tiles of n, for which it stages a once.
static void cut_into_tasks(tn_contraction_plan *plan, int64_t most_rows, int64_t most_columns, bool shares_a) {
  int64_t m = COUNT(TN_M), n = COUNT(TN_N), panel = panel_of(plan), microtile_rows = plan->kernels->microtile_rows;
  int64_t across = n <= most_columns || shares_a ? 1 : tn_divide_up(n, most_columns);
  int64_t down = m <= most_rows ? 1 : tn_divide_up(m, most_rows);
  // More tasks, until they are many or come out even.
  for (int64_t others = COUNT(TN_BATCH) * plan->k_ranges; plan->workers > 1;) {
    int64_t tasks = others * across * down, width = n / across, height = m / down;
    if (tasks >= 8 * (int64_t)plan->workers || tasks % plan->workers == 0) break;
    if (width >= 2 * panel && (shares_a ? width > height : 2 * width >= height)) {
      across++;
    } else if (height >= 2 * microtile_rows) {
      down++;
    } else {
      break;
    }
  }
  int64_t width = piece_of(n, across, panel), vector = tn_larger(plan->kernels->lanes / plan->parts, 2);
  cut(plan, TN_M, piece_of(m, down, microtile_rows), DEPTH(TN_M) > 1 ? 1 : microtile_rows);
  cut(plan, TN_N, shares_a ? tn_even_piece(width, most_columns, panel) : width, DEPTH(TN_N) > 1 ? vector : panel);
  plan->n_ranges = shares_a ? tn_smaller(across, plan->tilings[TN_N].tiles) : plan->tilings[TN_N].tiles;
}

// ---- Where each tile lies ----

// Whether the operand's tiles are matrices of the kernels' dtype. If so, it gives the plan their steps.
static bool lies_as_matrix(tn_contraction_plan *plan, int operand) {
  tn_matrix_plan *matrix = &plan->matrices[operand];
  return has_kernel_dtype(plan, operand) &&
         tn_tiles_step_evenly(&plan->tilings[tn_row_group(operand)], operand, &matrix->row_step) &&
         tn_tiles_step_evenly(&plan->tilings[tn_column_group(operand)], operand, &matrix->column_step);
}

// An odd number of cache lines, so that the rows of a staged tile do not share a few cache sets.
static int64_t padded(int64_t bytes) {
  return bytes < 4 * TN_CACHE_LINE ? bytes : tn_round_up(bytes, TN_CACHE_LINE) | TN_CACHE_LINE;
}

static void stage(tn_contraction_plan *plan, int operand, bool by_columns) {
  int64_t rows = VOLUME(tn_row_group(operand)), columns = VOLUME(tn_column_group(operand));
  int64_t step = padded(VOLUME(TN_BATCH) * item_of(plan, operand));
  int64_t line = padded(step * (by_columns ? rows : columns));
  plan->matrices[operand] =
      (tn_matrix_plan){.is_staged = true,
                       .row_step = by_columns ? step : line,
                       .column_step = by_columns ? line : step,
                       .scratch_offset = tn_reserve(&plan->scratch_bytes, line * (by_columns ? columns : rows))};
}

static int64_t reserve_table(tn_contraction_plan *plan, int64_t entries) {
  return tn_reserve(&plan->scratch_bytes, entries * (int64_t)sizeof(int64_t));
}

// Whether a kernel should read a where it lies, as far as k decides.
static bool reads_a_directly(const tn_contraction_plan *plan) {
  int64_t step = item_of(plan, TN_A);
  if (!has_kernel_dtype(plan, TN_A) || !tn_tiles_step_evenly(&plan->tilings[TN_K], TN_A, &step)) return false;
  if (step == item_of(plan, TN_A) || plan->method == TN_BY_OPENBLAS) return true;
  return plan->method != TN_BY_DOTS && plan->parts == 1 && !is_mixed(plan) &&
         (COUNT(TN_N) <= 2 * panel_of(plan) || tn_is_small(plan->contraction, TN_A));
}

// A column-major a that meets few tiles of b is not worth transposing, and a staged tile of it would leave L2.
static bool packs_slivers(const tn_contraction_plan *plan, int64_t most_columns) {
  return plan->method == TN_BY_PANELS && plan->parts == 1 && !is_mixed(plan) && DEPTH(TN_M) == 1 && DEPTH(TN_K) == 1 &&
         is_adjacent(plan, TN_A, TN_M) && VOLUME(TN_K) <= TN_SLIVER_DEPTH && COUNT(TN_N) <= 2 * most_columns;
}

// Whether a kernel should write c where it lies. Through a table it needs offsets that increase, in runs.
static bool writes_c_directly(const tn_contraction_plan *plan) {
  if (!is_adjacent(plan, TN_C, TN_N)) return false;
  const tn_loop *axes = plan->tilings[TN_N].axes->loops;
  int64_t run = plan->item;
  for (int level = 0; level < DEPTH(TN_N); level++) {
    if (level && axes[level].steps[TN_C] < axes[level - 1].steps[TN_C]) return false;
    if (axes[level].steps[TN_C] == run) run *= axes[level].size;
  }
  return DEPTH(TN_N) <= 1 || run * plan->parts >= plan->kernels->lanes * plan->item;
}

static void place_b(tn_contraction_plan *plan) {
  if (!lies_as_matrix(plan, TN_B) ||
      (plan->method == TN_BY_DOTS && plan->matrices[TN_B].row_step != item_of(plan, TN_B))) {
    // A cast is quickest along the operand's own runs, and packing can transpose afterwards.
    bool by_columns =
        plan->method == TN_BY_DOTS || (!has_kernel_dtype(plan, TN_B) && tn_runs_along(plan->contraction, TN_B, TN_K));
    stage(plan, TN_B, by_columns);
    if (!by_columns && plan->parts == 1 && !is_mixed(plan) && VOLUME(TN_M) <= THIN_ROWS) plan->method = TN_IN_PLACE;
  }
  bool has_edge = DEPTH(TN_N) > 1 || (COUNT(TN_N) | VOLUME(TN_N)) & (plan->kernels->lanes - 1);
  int64_t columns = plan->method == TN_BY_PANELS ? VOLUME(TN_N) + panel_of(plan)
                                                 : (plan->method == TN_IN_PLACE && has_edge) * panel_of(plan);
  int64_t bytes =
      plan->method == TN_BY_OPENBLAS ? TN_OPENBLAS_BUFFER_BYTES : VOLUME(TN_K) * columns * plan->item * plan->parts;
  plan->panels = tn_reserve(&plan->scratch_bytes, bytes);
}

static void place_c_directly(tn_contraction_plan *plan) {
  plan->lists_rows = !tn_tiles_step_evenly(&plan->tilings[TN_M], TN_C, &plan->matrices[TN_C].row_step);
  plan->lists_columns = !tn_tiles_step_evenly(&plan->tilings[TN_N], TN_C, &plan->matrices[TN_C].column_step);
  if (plan->lists_rows) plan->row_table = reserve_table(plan, VOLUME(TN_M));
  if (plan->lists_columns) plan->column_table = reserve_table(plan, VOLUME(TN_N) * plan->parts);
}

// Microtiles have time to fetch what will be copied from memory next.
static void plan_prefetches(tn_contraction_plan *plan) {
  if (plan->method != TN_BY_PANELS && plan->method != TN_IN_PLACE) return;
  tn_matrix_plan *a = &plan->matrices[TN_A], *b = &plan->matrices[TN_B];
  a->is_fetched_ahead = a->is_staged && is_distant(plan, TN_A);
  b->is_fetched_ahead = b->is_staged && is_distant(plan, TN_B);
  if (a->is_fetched_ahead || b->is_fetched_ahead) plan->line_table = reserve_table(plan, TN_MOST_LINES_AHEAD);
}

static void plan_matrices(tn_contraction_plan *plan) {
  cut(plan, TN_BATCH, 1, 1);
  int64_t most_columns = cut_depth(plan), most_rows = INT64_MAX;
  bool a_is_direct = reads_a_directly(plan), c_is_direct = writes_c_directly(plan);
  if (!a_is_direct && packs_slivers(plan, most_columns)) {
    plan->slivers = tn_reserve(&plan->scratch_bytes,
                               TN_SLIVER_MICROTILES * plan->kernels->microtile_rows * VOLUME(TN_K) * plan->item);
    a_is_direct = true;
  }
  bool may_stage_a = !a_is_direct || DEPTH(TN_M) > 1;
  if (may_stage_a) {
    // Few enough rows for a to stay in L2, unless that would have b packed too often.
    int64_t rows = panels_bytes() / 2 / (VOLUME(TN_K) * plan->item);
    most_rows = tn_smaller(tn_larger(rows, 8 * tn_smaller(COUNT(TN_N), most_columns)), MOST_ROWS);
  }
  if (!c_is_direct) most_rows = tn_smaller(most_rows, STAGED_C_ROWS);
  if (tn_rounds_of(plan->contraction, plan->workers) > 4) {
    most_rows = tn_smaller(most_rows, LONG_TASK_SIDE);
    most_columns = tn_smaller(most_columns, LONG_TASK_SIDE);
  }
  cut_into_tasks(plan, most_rows, most_columns, may_stage_a && c_is_direct && COUNT(TN_M) > THIN_ROWS);
  if (!a_is_direct || !lies_as_matrix(plan, TN_A)) stage(plan, TN_A, false);
  place_b(plan);
  if (c_is_direct) {
    place_c_directly(plan);
  } else {
    stage(plan, TN_C, false);
  }
  plan_prefetches(plan);
}

static void plan_lanes(tn_contraction_plan *plan) {
  enum { SIDE = 16, LEAST_DEPTH = 16 };
  int64_t room = panels_bytes() / 4 / plan->item, line = TN_CACHE_LINE / plan->item;
  cut(plan, TN_M, SIDE, 1);
  cut(plan, TN_N, SIDE, 1);
  int64_t m = VOLUME(TN_M), n = VOLUME(TN_N);
  cut(plan, TN_K, tn_larger(LEAST_DEPTH, room / (m + n) / COUNT(TN_BATCH)), 1);
  int64_t places = tn_larger(room / ((m + n) * VOLUME(TN_K) + m * n), 2 * line);
  cut(plan, TN_BATCH, tn_smaller(places, tn_divide_up(COUNT(TN_BATCH), plan->workers)), line);
  plan->n_ranges = plan->tilings[TN_N].tiles;
  for (int operand = 0; operand < TN_FACTOR_COUNT; operand++) {
    int64_t step = plan->item;
    bool is_ready = tn_tiles_step_evenly(&plan->tilings[TN_BATCH], operand, &step) && step == plan->item;
    // What is read many times is worth copying out of strides that may share cache sets.
    if (!is_ready || !lies_as_matrix(plan, operand) || tn_smaller(m, n) >= SIDE / 2) stage(plan, operand, false);
  }
}

static void choose_dtypes(tn_contraction_plan *plan) {
  const tn_mixed_gemm *mixed = tn_find_mixed_gemm(plan->contraction, plan->method, plan->counts);
  if (mixed) plan->kernels = &mixed->kernels;
  plan->dtypes[TN_C] = plan->contraction->dtype;
  plan->dtypes[TN_A] = mixed ? mixed->a : plan->dtypes[TN_C];
  plan->dtypes[TN_B] = mixed ? mixed->b : plan->dtypes[TN_C];
  for (int operand = 0; operand < TN_FACTOR_COUNT; operand++) {
    const int64_t item = item_of(plan, operand);
    plan->matrices[operand] = (tn_matrix_plan){.row_step = item, .column_step = item};
  }
}

void tn_plan_contraction(tn_contraction *contraction, int64_t k_ranges, bool may_use_openblas,
                         tn_contraction_plan *plan) {
  plan->contraction = contraction;
  plan->item = tn_item_bytes(contraction->dtype);
  plan->parts = tn_is_complex(contraction->dtype) ? 2 : 1;
  plan->kernels = &tn_kernels()->gemm[tn_real_dtype(contraction->dtype)];
  plan->k_ranges = k_ranges;
  plan->panels = plan->scratch_bytes = 0;
  plan->slivers = -1;
  plan->lists_rows = plan->lists_columns = false;
  for (int group = 0; group < TN_GROUP_COUNT; group++) plan->tilings[group].axes = &contraction->groups[group];
  tn_order_axes(contraction, plan->kernels, plan->counts);
  plan->workers = tn_contraction_workers(contraction->dtype, plan->counts);
  plan->method = tn_choose_method(contraction, plan->kernels, plan->counts, may_use_openblas);
  choose_dtypes(plan);
  (plan->method == TN_BY_LANES ? plan_lanes : plan_matrices)(plan);
  plan->k_ranges = tn_smaller(k_ranges, plan->tilings[TN_K].tiles);
}

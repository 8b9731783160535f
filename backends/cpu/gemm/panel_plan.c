#include "backends/cpu/gemm/panel_plan.h"

#include "backends/cpu/gemm/contraction_method.h"
#include "backends/cpu/gemm/streaming_kernel.h"
#include "backends/cpu/gemm/tiles.h"
#include "backends/cpu/runtime/primitives.h"
#include "backends/cpu/runtime/staging.h"
#include "core/base/arithmetic.h"
#include "core/base/machine.h"

enum {
  STREAMED_ROWS = 16,         // of b, read side by side where it is used once
  STREAMED_BYTES = 16 << 10,  // of c, which stays in L1 meanwhile
  LEAST_KEPT_BYTES = 16 << 10,
  MOST_STEPS = 512,  // of a block of k
  MOST_ROWS = 768,   // of a task
  MOST_COLUMNS = 1024,
  TINY_TERMS = 64 << 10,  // of a float32 product whose setting up matters
};

// A block of b shares L2 with the next, which is being fetched, and with rows of a and c.
static int64_t block_bytes(void) {
  static _Atomic(int64_t) bytes;
  if (!bytes) bytes = tn_smaller(tn_larger(tn_machine_cache(2) / 4, 64 << 10), 512 << 10);
  return bytes;
}

// ---- Which products ----

static bool is_byte(tn_dtype dtype) { return dtype == TN_I8 || dtype == TN_U8; }

static bool is_narrow_float(tn_dtype dtype) { return dtype == TN_F32 || tn_is_half(dtype); }

static const tn_panel_kernels *kernels_for(const tn_contraction *contraction) {
  const tn_dtype a = contraction->operands[TN_A].dtype, b = contraction->operands[TN_B].dtype;
  if (contraction->dtype == TN_I32 && is_byte(a) && is_byte(b)) {
    return a == TN_I8 ? &tn_byte_panel_kernels()->i8 : &tn_byte_panel_kernels()->u8;
  }
  if (contraction->dtype != TN_F32 || !is_narrow_float(a) || !is_narrow_float(b)) return NULL;
  const tn_float_panel_table *floats = tn_float_panel_kernels();
  return b == TN_F32 ? &floats->f32 : b == TN_F16 ? &floats->f16 : &floats->bf16;
}

static bool is_one(const void *coefficient, tn_dtype dtype) {
  return dtype == TN_F32 ? *(const float *)coefficient == 1 : *(const int32_t *)coefficient == 1;
}

// Whether each group but the batch is one loop at most, once they are merged.
static bool has_matrices(tn_contraction *contraction) {
  for (int group = TN_M; group <= TN_K; group++) {
    tn_loops *axes = &contraction->groups[group];
    if (axes->depth < 2) continue;
    tn_loops_sort(axes, group == TN_K ? TN_A : TN_C);
    tn_loops_merge(axes);
    if (axes->depth > 1) return false;
  }
  return true;
}

static tn_block matrix_of(const tn_contraction *contraction, int operand) {
  const tn_loops *rows = &contraction->groups[tn_row_group(operand)];
  const tn_loops *columns = &contraction->groups[tn_column_group(operand)];
  const int64_t item = tn_item_bytes(contraction->operands[operand].dtype);
  return (tn_block){contraction->operands[operand].data, rows->depth ? rows->loops->steps[operand] : 0,
                    columns->depth ? columns->loops->steps[operand] : item};
}

// The tensor that b lies in. Transposing a contraction does not exchange its tensors.
static const tn_tensor *tensor_of_b(const tn_contraction *contraction) {
  const tn_factor *b = &contraction->operands[TN_B];
  for (int operand = TN_B; operand >= TN_A; operand--) {
    const tn_tensor *tensor = contraction->tensors[operand];
    if (tensor && tensor->dtype == b->dtype && tn_data(tensor) == b->data) return tensor;
  }
  return NULL;
}

// Vectors run along n, where c should have adjacent elements, unless n is too short for them.
static bool is_better_transposed(const tn_contraction *contraction, int64_t m, int64_t n, int64_t lanes) {
  if (tn_smaller(m, n) < lanes) return n < m;
  return tn_runs_along(contraction, TN_C, TN_M);
}

// Whether the general engine is as quick, with its kernels for dots and for tiny matrices.
static bool is_for_engine(const tn_panel_plan *plan) {
  const tn_dtype b = plan->contraction->operands[TN_B].dtype;
  const int64_t lanes = plan->kernels->lanes;
  if (plan->n < lanes / 2 || plan->k < 4) return true;
  if (plan->m <= TN_DOT_ROWS && plan->b.column_step != tn_item_bytes(b)) return !is_byte(b) || !plan->weight;
  const bool is_tiny = tn_saturating_multiply(plan->m * plan->n, plan->k) <= TINY_TERMS;
  return b == TN_F32 && (is_tiny || plan->n < lanes || plan->stages_c || tn_ranges_of_k(plan->contraction) > 1);
}

static bool may_read_b_in_place(const tn_panel_plan *plan) {
  const tn_dtype b = plan->contraction->operands[TN_B].dtype;
  return !is_byte(b) && plan->b.column_step == tn_item_bytes(b);
}

static void choose_method(tn_panel_plan *plan) {
  const tn_factor *operands = plan->contraction->operands;
  const bool streams_b = may_read_b_in_place(plan) && plan->m <= TN_MICROTILE_ROWS;
  const bool has_pairs = operands[TN_A].dtype == TN_BF16 && operands[TN_B].dtype == TN_BF16;
  if (has_pairs && !streams_b && tn_bfloat16_panel_kernels()->multiply) plan->kernels = tn_bfloat16_panel_kernels();
  const tn_panel_kernels *kernels = plan->kernels;
  const bool is_small = tn_is_small(plan->contraction, TN_B);
  plan->reads_b_in_place = streams_b || (is_small && kernels->group == 1 && may_read_b_in_place(plan));
  if (plan->reads_b_in_place) plan->weight = NULL;
  const int64_t b_bytes = tn_saturating_multiply(plan->batch * plan->n * tn_item_bytes(operands[TN_B].dtype), plan->k);
  const bool is_distant = !is_small && tn_outgrows_cache(tn_saturating_multiply(b_bytes, 2));
  plan->is_streaming = streams_b && !is_small && plan->m <= TN_STREAMING_ROWS;
  plan->fetches_b = !plan->reads_b_in_place || (is_distant && !plan->is_streaming);
  plan->row_bytes = kernels->panel_columns * kernels->group * tn_item_bytes(kernels->b);
  const bool moves_b = is_byte(kernels->b) && kernels->b != operands[TN_B].dtype;
  plan->b_offset = !moves_b ? 0 : kernels->b == TN_I8 ? 128 : -128;
  plan->stages_a = operands[TN_A].dtype != kernels->a || plan->a.column_step != tn_item_bytes(kernels->a) ||
                   plan->k % kernels->group;
  plan->narrows_c = kernels->a == TN_BF16 && operands[TN_C].dtype == TN_BF16 &&
                    plan->c.column_step == tn_item_bytes(TN_BF16) && plan->n % kernels->lanes == 0;
  const int64_t unit = kernels->group * kernels->lanes;
  plan->depth = streams_b && !is_small ? tn_smaller(tn_larger(STREAMED_ROWS, 2048 / plan->n), plan->k)
                                       : tn_even_piece(plan->k, MOST_STEPS * kernels->group, unit);
}

bool tn_start_panel_plan(tn_panel_plan *plan, tn_contraction *contraction) {
  const tn_panel_kernels *kernels = kernels_for(contraction);
  if (!kernels || contraction->alpha || (contraction->beta && !is_one(contraction->beta, contraction->dtype)) ||
      !has_matrices(contraction)) {
    return false;
  }
  const tn_loops *groups = contraction->groups;
  const bool transposes =
      is_better_transposed(contraction, tn_loops_count(&groups[TN_M]), tn_loops_count(&groups[TN_N]), kernels->lanes);
  if (transposes) tn_transpose_contraction(contraction);
  *plan = (tn_panel_plan){.contraction = contraction,
                          .kernels = kernels_for(contraction),
                          .a = matrix_of(contraction, TN_A),
                          .b = matrix_of(contraction, TN_B),
                          .c = matrix_of(contraction, TN_C),
                          .batch = tn_loops_count(&groups[TN_BATCH]),
                          .m = tn_loops_count(&groups[TN_M]),
                          .n = tn_loops_count(&groups[TN_N]),
                          .k = tn_loops_count(&groups[TN_K]),
                          .accumulates = contraction->beta};
  const int64_t item = tn_item_bytes(contraction->operands[TN_B].dtype);
  if (plan->batch == 1 && plan->k * plan->n >= LEAST_KEPT_BYTES / item) plan->weight = tensor_of_b(contraction);
  plan->stages_c = contraction->operands[TN_C].dtype != contraction->dtype || plan->c.column_step != TN_WORD_BYTES;
  const bool suits =
      plan->kernels->multiply && (plan->b.row_step == item || plan->b.column_step == item) && !is_for_engine(plan);
  if (suits) choose_method(plan);
  if (!suits && transposes) tn_transpose_contraction(contraction);
  return suits;
}

// ---- The tasks ----

// What a tile of c costs, in rows of microtiles and with its packing and staging.
static int64_t cost_of_tile(const tn_panel_plan *plan, int64_t height, int64_t width, bool packs) {
  return (height + (packs ? 16 : 4)) * (width + (plan->stages_a ? 16 : 4));
}

// Into more tiles, as long as that lets the last worker finish sooner.
static void share_tiles(tn_panel_plan *plan, bool packs) {
  const int64_t panel = plan->kernels->panel_columns, workers = plan->workers;
  const int64_t least_down = tn_divide_up(plan->m, plan->height), least_across = tn_divide_up(plan->n, plan->width);
  int64_t best = INT64_MAX;
  for (int64_t down = least_down; down < least_down + workers; down++) {
    const int64_t height = tn_round_up(tn_divide_up(plan->m, down), 2), rows = tn_divide_up(plan->m, height);
    for (int64_t across = least_across; across < least_across + workers; across++) {
      const int64_t width = tn_round_up(tn_divide_up(plan->n, across), panel);
      const int64_t turns = tn_divide_up(plan->batch * rows * tn_divide_up(plan->n, width), workers);
      const int64_t cost = tn_saturating_multiply(turns, cost_of_tile(plan, height, width, packs));
      if (cost < best) best = cost, plan->height = height, plan->width = width;
      if (down * across * plan->batch >= 8 * workers || width == panel) break;
    }
  }
}

// An odd number of cache lines, so that the rows of a staged tile do not share a few cache sets.
static int64_t padded(int64_t bytes) { return tn_round_up(bytes, TN_CACHE_LINE) | TN_CACHE_LINE; }

void tn_cut_panel_tasks(tn_panel_plan *plan, bool has_kept_panels) {
  const tn_panel_kernels *kernels = plan->kernels;
  const int64_t panel = kernels->panel_columns, steps = tn_round_up(tn_divide_up(plan->depth, kernels->group), 2);
  const bool packs = !has_kept_panels && !plan->reads_b_in_place;
  const int64_t counts[] = {[TN_BATCH] = plan->batch, [TN_M] = plan->m, [TN_N] = plan->n, [TN_K] = plan->k};
  plan->workers = tn_contraction_workers(plan->contraction->dtype, counts);

  const int64_t most_columns = plan->reads_b_in_place ? tn_larger(STREAMED_BYTES / TN_WORD_BYTES / plan->m, 4 * panel)
                                                      : block_bytes() / (steps * plan->row_bytes) * panel;
  // The rows of a stay in L2, unless that would have b packed too often.
  plan->height = packs ? MOST_ROWS : tn_smaller(tn_larger(block_bytes() / (steps * TN_WORD_BYTES), 128), MOST_ROWS);
  plan->width = plan->reads_b_in_place ? most_columns : MOST_COLUMNS;
  share_tiles(plan, packs);
  plan->tasks = plan->batch * tn_divide_up(plan->m, plan->height) * tn_divide_up(plan->n, plan->width);
  plan->block_width = tn_even_piece(plan->width, tn_larger(most_columns, panel), panel);

  const int64_t panels = packs ? plan->block_width / panel : plan->reads_b_in_place;
  plan->panels = tn_reserve(&plan->scratch_bytes, panels * steps * plan->row_bytes);
  plan->a_step = padded(tn_round_up(steps, kernels->lanes) * TN_WORD_BYTES);
  plan->staged_a = tn_reserve(&plan->scratch_bytes, plan->stages_a * plan->height * plan->a_step);
  plan->c_step = padded((plan->depth < plan->k ? plan->width : plan->block_width) * TN_WORD_BYTES);
  plan->staged_c = tn_reserve(&plan->scratch_bytes, plan->stages_c * plan->height * plan->c_step);
  plan->addends = tn_reserve(&plan->scratch_bytes, plan->b_offset ? plan->height * (int64_t)sizeof(int32_t) : 0);
}

// The contraction engine. Everything irregular about an operand (rank, strides, dtype, conjugation) is dealt with as
// its tiles are staged or packed, so one small microkernel serves all.
#include "backends/cpu/gemm/contraction_steps.h"
#include "backends/cpu/gemm/epilogue.h"
#include "backends/cpu/gemm/panel_product.h"
#include "backends/cpu/gemm/rounds.h"
#include "backends/cpu/gemm/tile_copy.h"
#include "backends/cpu/runtime/primitives.h"
#include "backends/cpu/runtime/staging.h"
#include "core/base/arithmetic.h"

typedef struct {
  tn_contraction_plan plan;
  int64_t range_step;  // from the sums of one range of k to those of the next
  char *scratch;
  tn_epilogue *epilogue;  // for each finished tile of c, or NULL
} job;

// ---- Operands ----

typedef struct {
  const job *shared;
  const tn_contraction_plan *plan;
  char *scratch;
} worker;

static inline char *start_of_tile(const worker *self, const tn_tile_step *at, int operand) {
  return self->plan->contraction->operands[operand].data +
         (operand == TN_C) * at->range_of_k * self->shared->range_step + at->tiles[TN_BATCH].offsets[operand] +
         at->tiles[tn_row_group(operand)].offsets[operand] + at->tiles[tn_column_group(operand)].offsets[operand];
}

// The loops over the operand's tile. It is operand `tensor` of the nest, and the other is its staged copy.
static void list_tile(const tn_contraction_plan *plan, const tn_tile_step *at, int operand, int tensor,
                      tn_loops *nest) {
  const int groups[] = {TN_BATCH, tn_column_group(operand), tn_row_group(operand)};
  int64_t staged_steps[] = {plan->item, plan->matrices[operand].column_step, plan->matrices[operand].row_step};
  tn_loops_start(nest, 2);
  for (int side = 0; side < 3; side++) {
    const tn_loops *axes = plan->tilings[groups[side]].axes;
    for (int level = 0; level < axes->depth; level++) {
      int64_t size = at->tiles[groups[side]].sizes[level];
      if (size == 1) continue;
      int64_t *steps = tn_loops_add(nest, size);
      steps[tensor] = axes->loops[level].steps[operand];
      steps[!tensor] = staged_steps[side];
      staged_steps[side] *= size;
    }
  }
}

// Moves the operand's tile to or from the scratch. `tensor` is the side of the copy that the operand is on.
static void move_tile(const worker *self, const tn_tile_step *at, int operand, int tensor) {
  const tn_contraction_plan *plan = self->plan;
  tn_loops nest;
  list_tile(plan, at, operand, tensor, &nest);
  char *starts[2];
  tn_dtype dtypes[2];
  starts[tensor] = start_of_tile(self, at, operand);
  dtypes[tensor] = plan->contraction->operands[operand].dtype;
  starts[!tensor] = self->scratch + plan->matrices[operand].scratch_offset;
  dtypes[!tensor] = plan->dtypes[operand];
  tn_copy_tile(&nest, starts, dtypes, tensor);
}

// The operand's tile as a matrix. If it is one that gets staged, `is_due` says whether to do that now.
static inline tn_block matrix_of(const worker *self, const tn_tile_step *at, int operand, bool is_due) {
  const tn_matrix_plan *matrix = &self->plan->matrices[operand];
  if (matrix->is_staged && is_due) move_tile(self, at, operand, TN_FROM);
  char *data = matrix->is_staged ? self->scratch + matrix->scratch_offset : start_of_tile(self, at, operand);
  return (tn_block){data, matrix->row_step, matrix->column_step};
}

static const int64_t *offsets_in_c(const worker *self, const tn_tile_step *at, int group, int64_t parts,
                                   int64_t index) {
  int64_t *offsets = (int64_t *)(self->scratch + index);
  tn_list_offsets(&at->tiles[group], &self->plan->tilings[group], parts, self->plan->item / parts, offsets);
  return offsets;
}

// What the product at `now` can fetch for the one at `next`.
static tn_prefetch prefetch_for(const worker *self, const tn_tile_step *now, const tn_tile_step *next) {
  const tn_contraction_plan *plan = self->plan;
  int64_t *lines = (int64_t *)(self->scratch + plan->line_table), count = 0;
  for (int operand = tn_has_new_a(next) ? TN_A : TN_B; operand <= TN_B; operand++) {
    if (!plan->matrices[operand].is_fetched_ahead) continue;
    tn_loops nest;
    list_tile(plan, next, operand, 0, &nest);
    count += tn_list_lines(&nest, start_of_tile(self, next, operand), lines + count, TN_MOST_LINES_AHEAD - count);
  }
  int64_t microtiles = tn_divide_up(now->tiles[TN_M].count, plan->kernels->microtile_rows) *
                       tn_divide_up(now->tiles[TN_N].count * plan->parts, plan->kernels->panel_columns);
  return (tn_prefetch){lines, lines + count, tn_divide_up(count, microtiles)};
}

// ---- Tasks ----

static inline tn_product product_of(const tn_contraction *contraction) {
  return (tn_product){.alpha = contraction->alpha,
                      .beta = contraction->beta,
                      .accumulates = contraction->beta,
                      .is_complex = tn_is_complex(contraction->dtype),
                      .conjugates_a = contraction->operands[TN_A].is_conjugated,
                      .conjugates_b = contraction->operands[TN_B].is_conjugated};
}

static void finish_tile(const worker *self, const tn_tile_step *at) {
  tn_loops nest;
  list_tile(self->plan, at, TN_C, 0, &nest);
  tn_run_epilogue(self->shared->epilogue, &nest, start_of_tile(self, at, TN_C));
}

// A task whose c is staged has only one tile of n.
static inline void take_step(const worker *self, const tn_tile_step *at, tn_product *product) {
  const tn_contraction_plan *plan = self->plan;
  const bool is_first = at->tiles[TN_K].index == at->deep.begin, is_last = at->tiles[TN_K].index + 1 == at->deep.end;
  product->m = at->tiles[TN_M].count;
  product->n = at->tiles[TN_N].count;
  product->k = at->tiles[TN_K].count;
  product->batch = at->tiles[TN_BATCH].count * plan->parts;
  product->beta = is_first ? plan->contraction->beta : NULL;
  product->accumulates = product->beta || !is_first;
  product->a = matrix_of(self, at, TN_A, tn_has_new_a(at));
  product->b = matrix_of(self, at, TN_B, true);
  product->c = matrix_of(self, at, TN_C, product->beta);
  if (plan->lists_rows && tn_has_new_a(at)) product->c_rows = offsets_in_c(self, at, TN_M, 1, plan->row_table);
  if (plan->lists_columns) product->c_columns = offsets_in_c(self, at, TN_N, plan->parts, plan->column_table);
  tn_multiply_blocks(plan->method, plan->kernels, plan->contraction->dtype, self->scratch + plan->panels,
                     plan->slivers < 0 ? NULL : self->scratch + plan->slivers, product);
  if (is_last && plan->matrices[TN_C].is_staged) move_tile(self, at, TN_C, TN_TO);
  if (is_last && self->shared->epilogue) finish_tile(self, at);
}

static void run_tasks(void *context, int64_t begin, int64_t end, int index) {
  const job *shared = context;
  const tn_contraction_plan *plan = &shared->plan;
  const worker self = {shared, plan, shared->scratch + index * plan->scratch_bytes};
  const bool looks_ahead = plan->matrices[TN_A].is_fetched_ahead || plan->matrices[TN_B].is_fetched_ahead;
  tn_product product = product_of(plan->contraction);
  tn_tile_step now;
  tn_prefetch prefetch;
  for (tn_first_tile_step(&now, plan, begin); now.task < end; tn_next_tile_step(&now, plan)) {
    if (looks_ahead) {
      tn_tile_step next = now;
      tn_next_tile_step(&next, plan);
      prefetch = next.task < end ? prefetch_for(&self, &now, &next) : (tn_prefetch){0};
      product.prefetch = prefetch.share ? &prefetch : NULL;
    }
    take_step(&self, &now, &product);
  }
}

// ---- Contractions ----

// Each range of k has a c of its own. Sets `k_ranges` to the number that it has used, and the epilogue to NULL if it
// has run that tile by tile.
static tensor_status contract(tn_contraction *contraction, int64_t *k_ranges, int64_t range_step,
                              bool may_use_openblas) {
  job self;
  const tn_contraction_plan *plan = &self.plan;
  tn_plan_contraction(contraction, *k_ranges, may_use_openblas, &self.plan);
  *k_ranges = plan->k_ranges;
  self.range_step = range_step;
  size_t bytes = (size_t)(plan->workers * plan->scratch_bytes);
  self.scratch = tn_allocate(bytes);
  if (!self.scratch) {
    return plan->method == TN_BY_OPENBLAS ? contract(contraction, k_ranges, range_step, false) : TENSOR_ERROR_MEMORY;
  }
  int64_t tasks = plan->tilings[TN_BATCH].tiles * plan->k_ranges * plan->tilings[TN_M].tiles * plan->n_ranges;
  tn_epilogue epilogue;
  self.epilogue = tn_take_epilogue(&epilogue, contraction);
  tensor_status status = tn_run_in_rounds(contraction, plan->workers, tasks, run_tasks, &self);
  tn_free(self.scratch, bytes);
  return status ?: tn_end_epilogue(self.epilogue);
}

// The ranges' sums go to dense blocks. Adding those up is another contraction, with a row of ones.
static tensor_status contract_in_ranges(tn_contraction *contraction, int64_t ranges) {
  alignas(TN_LARGEST_ITEM) char one[TN_LARGEST_ITEM];
  tn_kernels()->casts[TN_I32][contraction->dtype](1, one, &(int32_t){1}, NULL, NULL);
  tn_contraction total = *contraction;
  for (int group = 0; group < TN_GROUP_COUNT; group++) total.groups[group].depth = 0;
  int64_t block_bytes = tn_item_bytes(contraction->dtype);
  for (int group = TN_N; group >= TN_BATCH; group--) {
    tn_loops *axes = &contraction->groups[group];
    tn_loops_sort(axes, TN_C);
    for (tn_loop *axis = axes->loops; axis < axes->loops + axes->depth; block_bytes *= axis++->size) {
      tn_loops *columns = &total.groups[TN_N];
      columns->loops[columns->depth++] = (tn_loop){axis->size, {[TN_C] = axis->steps[TN_C], [TN_B] = block_bytes}};
      axis->steps[TN_C] = block_bytes;
    }
  }
  size_t bytes = (size_t)(ranges * block_bytes);
  tn_factor sums = {tn_allocate(bytes), contraction->dtype, false};
  if (!sums.data) return TENSOR_ERROR_MEMORY;
  contraction->operands[TN_C] = total.operands[TN_B] = sums;
  contraction->alpha = contraction->beta = NULL;
  contraction->epilogue = NULL;
  total.operands[TN_A] = (tn_factor){one, contraction->dtype, false};
  tensor_status status = contract(contraction, &ranges, block_bytes, false);
  if (ranges > 1) total.groups[TN_K].loops[total.groups[TN_K].depth++] = (tn_loop){ranges, {[TN_B] = block_bytes}};
  if (status == TENSOR_OK) status = contract(&total, &(int64_t){1}, 0, false);
  tn_free(sums.data, bytes);
  contraction->epilogue = total.epilogue;
  return status;
}

static tensor_status multiply(tn_contraction *contraction);

// The real and the imaginary parts of a's few rows each meet b as it lies, as a real matrix of twice the columns.
// Another contraction, with 1 and i, joins their sums.
static tensor_status contract_by_parts(tn_contraction *contraction) {
  const tn_dtype dtype = contraction->dtype, real = tn_real_dtype(dtype);
  const int64_t item = tn_item_bytes(dtype), part = item / 2, n = contraction->groups[TN_N].loops->size;
  const int64_t part_bytes = tn_loops_count(&contraction->groups[TN_M]) * n * item;
  char *sums = tn_allocate(2 * (size_t)part_bytes);
  if (!sums) return TENSOR_ERROR_MEMORY;
  tn_contraction parts = *contraction, total = *contraction;
  parts.dtype = real;
  parts.alpha = parts.beta = NULL;
  parts.epilogue = total.epilogue = NULL;
  for (int operand = 0; operand < TN_FACTOR_COUNT; operand++) {
    parts.operands[operand] = (tn_factor){operand == TN_C ? sums : parts.operands[operand].data, real, false};
  }
  parts.groups[TN_N].loops[0] = (tn_loop){2 * n, {[TN_C] = part, [TN_B] = part}};
  tn_loops *rows = &parts.groups[TN_M], *columns = &total.groups[TN_N];
  columns->loops->steps[TN_B] = item;
  if (rows->depth) {
    columns->loops[columns->depth++] =
        (tn_loop){rows->loops->size, {[TN_C] = rows->loops->steps[TN_C], [TN_B] = n * item}};
    rows->loops->steps[TN_C] = n * item;
  }
  rows->loops[rows->depth++] = (tn_loop){2, {[TN_C] = part_bytes, [TN_A] = part}};

  alignas(TN_LARGEST_ITEM) char units[2 * TN_LARGEST_ITEM];
  tn_kernels()->casts[TN_I32][real](4, units, (int32_t[]){1, 0, 0, 1}, NULL, NULL);
  total.operands[TN_A].data = units;
  total.operands[TN_B].data = sums;
  total.groups[TN_M].depth = 0;
  total.groups[TN_K].loops[0] = (tn_loop){2, {[TN_A] = item, [TN_B] = part_bytes}};
  tensor_status status = multiply(&parts) ?: multiply(&total);
  tn_free(sums, 2 * (size_t)part_bytes);
  return status;
}

// Plain matrices that are too small for tiles and threads need no plan, which would cost more than their product.
static bool multiply_if_small(const tn_contraction *contraction) {
  enum { PANEL_BYTES = 16 << 10, LONGEST = 128, MOST_WORK = 512 << 10 };
  const tn_factor *operands = contraction->operands;
  const tn_dtype dtype = contraction->dtype;
  if (operands[TN_A].dtype != dtype || operands[TN_B].dtype != dtype || operands[TN_C].dtype != dtype) return false;
  const int64_t item = tn_item_bytes(dtype), parts = tn_is_complex(dtype) ? 2 : 1;
  const tn_loop lone = {1, {item, item, item}}, *axes[TN_GROUP_COUNT];
  for (int group = 0; group < TN_GROUP_COUNT; group++) {
    const tn_loops *loops = &contraction->groups[group];
    axes[group] = loops->depth ? loops->loops : &lone;
    if (loops->depth > (group != TN_BATCH) || axes[group]->size > LONGEST) return false;
  }
  const tn_loop *m = axes[TN_M], *n = axes[TN_N], *k = axes[TN_K];
  const tn_gemm_kernels *kernels = &tn_kernels()->gemm[tn_real_dtype(dtype)];
  bool is_in_place = parts == 1 && n->steps[TN_B] == item && n->size >= kernels->lanes;
  bool needs_staging = n->steps[TN_C] != item || (parts == 2 && k->steps[TN_A] != item);
  bool suits_dots = !is_in_place && tn_smaller(m->size, n->size) <= TN_DOT_ROWS && k->size >= 4 * kernels->lanes;
  int64_t panel_bytes = ((is_in_place ? 0 : n->size * parts) + kernels->panel_columns) * k->size * item;
  int64_t work = m->size * n->size * k->size * item * parts;
  if (needs_staging || suits_dots || panel_bytes > PANEL_BYTES || work > MOST_WORK) return false;

  tn_product product = product_of(contraction);
  product.m = m->size;
  product.n = n->size;
  product.k = k->size;
  product.a = (tn_block){operands[TN_A].data, m->steps[TN_A], k->steps[TN_A]};
  product.b = (tn_block){operands[TN_B].data, k->steps[TN_B], n->steps[TN_B]};
  product.c = (tn_block){operands[TN_C].data, m->steps[TN_C], item};
  alignas(TN_CACHE_LINE) char panels[PANEL_BYTES];
  tn_multiply_blocks(is_in_place ? TN_IN_PLACE : TN_BY_PANELS, kernels, dtype, panels, NULL, &product);
  return true;
}

static tensor_status multiply(tn_contraction *contraction) {
  if (multiply_if_small(contraction)) return TENSOR_OK;
  tn_panel_plan plan;
  if (tn_start_panel_plan(&plan, contraction)) return tn_multiply_by_panels(&plan);
  if (tn_suits_complex_parts(contraction)) return contract_by_parts(contraction);
  int64_t ranges = tn_ranges_of_k(contraction);
  return ranges > 1 ? contract_in_ranges(contraction, ranges) : contract(contraction, &ranges, 0, true);
}

tensor_status tn_cpu_contract(tn_contraction *contraction) {
  TN_TRY(multiply(contraction));
  return contraction->epilogue ? tn_cpu_map(contraction->epilogue, contraction->tensors[TN_C]) : TENSOR_OK;
}

#include "backends/cpu/conv/conv_job.h"

#include "backends/cpu/conv/winograd.h"
#include "backends/cpu/runtime/staging.h"
#include "core/base/pool.h"

enum {
  PRODUCTS_FOR_EACH_UNIT = 4,  // of tn_workers_for
  MOVING_COST = 4,             // of one element, in those units
  MOST_TERMS_AT_ONCE = 256,
  MOST_WINDOWS_AT_ONCE = 72,
};

// A weight of one tap, with no padding, makes plain matrix products. The engine runs its vectors along the positions,
// which spares a transposition if those are adjacent. But a graph has yet to choose its layouts, and pairs of channels
// have to be gathered anyway.
bool tn_is_plain_product(const tn_conv_plan *plan) {
  const tn_axis *channels = &plan->x->layout.axes[TN_FILTER];
  const bool fills_pairs = plan->method == TN_PAIRS && tn_conv_size(plan->y, TN_FILTER) >= plan->kernel->lanes;
  bool is_plain = !tn_columns_are_groups(plan) && (channels->size == 1 || channels->stride != 1) &&
                  !plan->x->storage->deferred_by && !fills_pairs;
  for (int axis = TN_DEPTH; axis <= TN_WIDTH; axis++) {
    const tn_sliding *sliding = &plan->axes[axis - TN_DEPTH];
    is_plain &= tn_conv_size(plan->w, axis) == 1 && sliding->stride == 1 && sliding->before == 0 &&
                tn_conv_size(plan->x, axis) == tn_conv_size(plan->y, axis);
  }
  return is_plain;
}

int tn_workers_to_move(int64_t count) { return tn_workers_for(tn_saturating_multiply(count, MOVING_COST)); }

void tn_plan_conv_job(tn_conv_job *self) {
  tn_conv_plan *plan = &self->plan;
  const int64_t terms = plan->w->layout.count / tn_conv_size(plan->y, TN_GROUP) / tn_conv_size(plan->y, TN_FILTER);
  plan->workers =
      tn_workers_for(tn_saturating_multiply(plan->y->layout.count, terms / PRODUCTS_FOR_EACH_UNIT + MOVING_COST));
  tn_plan_conv(plan);
  self->panel_bytes = tn_capped_product(plan->terms, plan->panel_row_bytes);
}

static void lay_out_scratch(tn_conv_job *self) {
  const tn_conv_plan *plan = &self->plan;
  // The depthwise kernel keeps no sums, and has its table of the padding there.
  const int64_t row_bytes = plan->method == TN_DEPTHWISE ? (int64_t)sizeof(uint64_t) : plan->panel_row_bytes;
  int64_t *total = &self->scratch_bytes;
  *total = 0;
  tn_reserve(total, sizeof(tn_conv_worker));
  self->staged_at = tn_reserve(total, plan->staged_bytes);
  self->sums_at = tn_reserve(total, plan->windows * row_bytes);
  self->residual_at = tn_reserve(total, plan->residual ? plan->windows * row_bytes : 0);
  if (plan->method == TN_WINOGRAD) tn_lay_out_winograd(self);
}

tensor_status tn_start_conv_job(tn_conv_job *self, int64_t own_bytes) {
  const tn_conv_plan *plan = &self->plan;
  lay_out_scratch(self);
  self->bytes = 0;
  tn_reserve(&self->bytes, tn_capped_product(plan->windows + plan->terms, sizeof(int64_t)));
  const int64_t scratch_at = tn_reserve(&self->bytes, tn_capped_product(plan->workers, self->scratch_bytes));
  const int64_t own_at = tn_reserve(&self->bytes, own_bytes);
  if (!(self->memory = tn_allocate((size_t)self->bytes))) return TENSOR_ERROR_MEMORY;
  self->windows = (int64_t *)self->memory;
  self->terms = self->windows + plan->windows;
  self->scratch = self->memory + scratch_at;
  self->own = self->memory + own_at;
  for (int i = 0; i < plan->workers; i++) ((tn_conv_worker *)(self->scratch + i * self->scratch_bytes))->held = -1;
  if (plan->method == TN_WINOGRAD) {
    tn_list_winograd(self);
  } else {
    tn_list_windows(plan, self->windows);
    tn_list_terms(plan, self->terms);
  }
  return TENSOR_OK;
}

void tn_end_conv_job(tn_conv_job *self) { tn_free(self->memory, (size_t)self->bytes); }

char *tn_ready_scratch(const tn_conv_job *self, int worker, const tn_part *y, int64_t block, int64_t slab) {
  char *scratch = self->scratch + worker * self->scratch_bytes;
  tn_conv_worker *own = (tn_conv_worker *)scratch;
  if (own->held == block * self->plan.slabs + slab) return scratch;
  own->held = block * self->plan.slabs + slab;
  own->x = tn_reach_x(&self->plan, y, scratch + self->staged_at);
  if (self->plan.method == TN_WINOGRAD) tn_winograd_x(self, scratch, y);
  return scratch;
}

void tn_multiply_block(const tn_conv_job *self, const char *scratch, const tn_part *y, tn_table_product product) {
  const tn_conv_plan *plan = &self->plan;
  const tn_conv_epilogue *epilogue = product.epilogue;
  const char *const end = product.ahead ? product.ahead + product.ahead_bytes : NULL;
  product.x = ((const tn_conv_worker *)scratch)->x;
  product.rows = plan->finds_w ? self->terms : self->windows;
  product.terms = plan->finds_w ? self->windows : self->terms;
  product.row_count = plan->finds_w ? plan->terms : tn_windows_in(y);
  product.columns = tn_columns_in(y);
  product.step = plan->panel_row_bytes;
  int64_t left = plan->finds_w ? tn_windows_in(y) : plan->terms;
  for (int64_t steps = tn_divide_up(left, plan->finds_w ? MOST_WINDOWS_AT_ONCE : MOST_TERMS_AT_ONCE); steps; steps--) {
    left -= product.term_count = left / steps;
    const int64_t bytes = product.term_count * product.step;
    product.epilogue = left ? NULL : epilogue;
    product.ahead_bytes = end ? tn_smaller(bytes, end - product.panel - bytes) : 0;
    product.ahead = product.ahead_bytes ? product.panel + bytes : NULL;
    plan->multiply(&product);
    product.terms += product.term_count;
    product.panel += bytes;
    product.accumulates = true;
  }
}

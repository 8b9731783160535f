// The output of a convolution, alone or as a layer, with no copy of its windows.
#include <math.h>
#include <string.h>

#include "backends/cpu/conv/winograd.h"
#include "backends/cpu/runtime/fused.h"
#include "backends/cpu/runtime/packed_weights.h"
#include "backends/cpu/runtime/primitives.h"
#include "backends/cpu/runtime/staging.h"
#include "core/base/pool.h"

// The vectors that have a value for each column, in the order of the layer's inputs, and one for the padding.
enum { OFFSETS, MEANS, VARIANCES, SCALES, SHIFTS, ZEROS, VECTORS };
// The tables of a block's windows.
enum { IN_Y, IN_RESIDUAL, IN_PANEL, TABLES };

typedef struct {
  tn_conv_job job;
  const tn_tensor *const *inputs;
  const tn_conv_layer_settings *settings;
  const char *packed, *packed_end;
  char *vectors[VECTORS];
  int64_t group_step, filter_step;  // in those
  int64_t *tables[TABLES];
  bool scales;
} layer;

// ---- Preparing ----

typedef struct {
  const tn_conv_job *job;
  char *to;
} packing;

static void pack_panels(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const packing *self = context;
  const tn_conv_plan *plan = &self->job->plan;
  for (int64_t task = begin; task < end; task++) {
    const tn_part y = tn_part_of_y(plan, task / plan->panels, task % plan->panels, 0);
    tn_move_w(plan, &y, self->to + task * self->job->panel_bytes, true);
  }
}

static tensor_status pack(void *to, const void *job) {
  packing self = {job, to};
  const tn_conv_plan *plan = &self.job->plan;
  tn_parallel_for(tn_workers_to_move(plan->w->layout.count), plan->slabs * plan->panels, pack_panels, &self);
  return TENSOR_OK;
}

static const char *take_kept_panels(const tn_conv_job *job, int64_t bytes) {
  const tn_conv_plan *plan = &job->plan;
  const int64_t form[] = {plan->extents[TN_GROUP], plan->extents[TN_FILTER], plan->method == TN_PAIRS};
  return tn_take_packed(&(tn_packing){plan->w, (size_t)bytes, pack, job, form, sizeof form});
}

// An absent vector is `otherwise` throughout.
static void read_vector(const layer *self, int which, double otherwise) {
  const tn_conv_plan *plan = &self->job.plan;
  const tn_tensor *given = self->inputs[TN_LAYER_BIAS + which];
  const int64_t groups = tn_conv_size(plan->y, TN_GROUP), filters = tn_conv_size(plan->y, TN_FILTER);
  const float narrow = (float)otherwise;
  tn_block to = {self->vectors[which], self->group_step, self->filter_step};
  tn_block from = {plan->dtype == TN_F32 ? (char *)&narrow : (char *)&otherwise, 0, 0};
  if (given) {
    const int64_t item = tn_item_bytes(given->dtype);
    from = (tn_block){tn_data(given), given->layout.axes[0].stride * item, given->layout.axes[1].stride * item};
  }
  if (tn_columns_are_groups(plan)) {
    tn_convert(tn_transposed(to), plan->dtype, tn_transposed(from), given ? given->dtype : plan->dtype, filters,
               groups);
  } else {
    tn_convert(to, plan->dtype, from, given ? given->dtype : plan->dtype, groups, filters);
  }
}

// They begin as zeros.
static void fill_vectors(layer *self, int64_t count) {
  const tn_conv_plan *plan = &self->job.plan;
  const tn_tensor *const *inputs = self->inputs;
  const bool by_groups = tn_columns_are_groups(plan);
  self->group_step = plan->item * (by_groups ? 1 : tn_conv_size(plan->y, TN_FILTER));
  self->filter_step = plan->item * (by_groups ? tn_conv_size(plan->y, TN_GROUP) : 1);
  self->scales = inputs[TN_LAYER_VARIANCE] || inputs[TN_LAYER_SCALE] || inputs[TN_LAYER_SHIFT];
  for (int i = OFFSETS; i <= SHIFTS; i++) {
    if (inputs[TN_LAYER_BIAS + i] || (i == SCALES && self->scales)) read_vector(self, i, 1);
  }
  if (!inputs[TN_LAYER_VARIANCE]) return;
  plan->kernel->fold_moments(self->vectors[OFFSETS], self->vectors[SCALES], self->vectors[MEANS],
                             self->vectors[VARIANCES], self->settings->eps, count);
}

// Packs the weight too, unless that is kept.
static tensor_status prepare(layer *self, int64_t packed_bytes) {
  const tn_conv_plan *plan = &self->job.plan;
  const int64_t count = tn_conv_size(plan->y, TN_GROUP) * tn_conv_size(plan->y, TN_FILTER);
  const int64_t vector_bytes = tn_round_up(tn_capped_product(count + plan->kernel->lanes, plan->item), TN_CACHE_LINE);
  int64_t bytes = VECTORS * vector_bytes;
  const int64_t tables_at = tn_reserve(&bytes, TABLES * plan->windows * (int64_t)sizeof(int64_t));
  const int64_t packed_at = tn_reserve(&bytes, self->packed ? 0 : packed_bytes);
  TN_TRY(tn_start_conv_job(&self->job, bytes));
  char *own = memset(self->job.own, 0, (size_t)tables_at);
  for (int i = 0; i < VECTORS; i++) self->vectors[i] = own + i * vector_bytes;
  fill_vectors(self, count);
  for (int i = 0; i < TABLES; i++) self->tables[i] = (int64_t *)(own + tables_at) + i * plan->windows;
  tn_list_results(plan, plan->y, self->tables[IN_Y]);
  if (plan->residual) tn_list_results(plan, plan->residual, self->tables[IN_RESIDUAL]);
  tn_list_results(plan, NULL, self->tables[IN_PANEL]);
  if (!self->packed) TN_TRY(pack((char *)(self->packed = own + packed_at), &self->job));
  self->packed_end = self->packed + packed_bytes;
  return TENSOR_OK;
}

// ---- Running ----

// Whatever cannot be used in place goes through a panel in the scratch.
static tn_conv_epilogue epilogue_for(const layer *self, const tn_part *y, char *scratch) {
  const tn_conv_plan *plan = &self->job.plan;
  const int64_t at = y->first[TN_GROUP] * self->group_step + y->first[TN_FILTER] * self->filter_step;
  const double lowest = self->settings->lowest, highest = self->settings->highest;
  tn_conv_epilogue with = {self->vectors[OFFSETS] + at,
                           self->scales ? self->vectors[SCALES] + at : NULL,
                           self->vectors[SHIFTS] + at,
                           .y = {tn_part_in_place(plan, plan->y, y), self->tables[IN_Y]},
                           .clips = lowest > -INFINITY || highest < INFINITY,
                           lowest,
                           highest};
  if (!with.y.data) with.y = (tn_listed_rows){scratch + self->job.sums_at, self->tables[IN_PANEL]};
  if (!plan->residual) return with;
  with.residual = (tn_listed_rows){tn_part_in_place(plan, plan->residual, y), self->tables[IN_RESIDUAL]};
  if (with.residual.data) return with;
  with.residual = (tn_listed_rows){scratch + self->job.residual_at, self->tables[IN_PANEL]};
  tn_move_y(plan, plan->residual, y, with.residual.data, true);
  return with;
}

static void multiply_depthwise(const layer *self, char *scratch, const tn_part *y, tn_table_product product,
                               bool is_new_block) {
  const tn_conv_job *job = &self->job;
  uint64_t *is_outside = (uint64_t *)(scratch + job->sums_at);
  const tn_sliding *across = &job->plan.axes[TN_SPATIAL_AXES - 1];
  const int64_t taps = across->dilation == 1 ? tn_conv_size(job->plan.w, TN_WIDTH) : 1;
  if (is_new_block) tn_list_padding(&job->plan, y, is_outside);
  job->plan.kernel->multiply_depthwise(
      &(tn_table_product){((tn_conv_worker *)scratch)->x, job->windows, job->terms, tn_windows_in(y), job->plan.terms,
                          tn_columns_in(y), job->plan.panel_row_bytes, product.panel, .epilogue = product.epilogue},
      &(tn_depthwise_block){is_outside, self->vectors[ZEROS], y->sizes[TN_WIDTH], across->stride, taps});
}

static void find_output(void *context, int64_t begin, int64_t end, int worker) {
  layer *self = context;
  tn_conv_job *job = &self->job;
  const tn_conv_plan *plan = &job->plan;
  const int64_t panels = plan->slabs * plan->panels;
  for (int64_t task = begin; task < end && !job->has_overflowed; task++) {
    const int64_t block = task / panels, slab = task % panels / plan->panels;
    const tn_part y = tn_part_of_y(plan, slab, task % plan->panels, block);
    char *scratch = tn_ready_scratch(job, worker, &y, block, slab), *sums = scratch + job->sums_at;
    const tn_conv_epilogue epilogue = epilogue_for(self, &y, scratch);
    const char *panel = self->packed + task % panels * job->panel_bytes;
    const tn_table_product product = {.panel = panel, sums, false, &epilogue, panel, self->packed_end - panel};
    switch (plan->method) {
      case TN_DEPTHWISE: multiply_depthwise(self, scratch, &y, product, task == begin || slab == 0); break;
      case TN_WINOGRAD: tn_winograd_y(job, scratch, &y, product); break;
      default: tn_multiply_block(job, scratch, &y, product);
    }
    if (epilogue.y.data == sums) tn_move_y(plan, plan->y, &y, sums, false);
  }
}

static tn_conv_plan request_of(const tn_fused_call *call) {
  return (tn_conv_plan){call->inputs[TN_LAYER_X],
                        call->inputs[TN_LAYER_W],
                        call->outputs[0],
                        call->inputs[TN_LAYER_RESIDUAL],
                        ((const tn_conv_settings *)call->settings)->axes,
                        .workers = 1};
}

static tensor_status run_with(const tn_fused_call *call, const tn_conv_layer_settings *settings, bool shuns_winograd) {
  layer self = {{.plan = request_of(call)}, call->inputs, .settings = settings};
  tn_conv_plan *plan = &self.job.plan;
  plan->shuns_winograd = shuns_winograd;
  tn_plan_conv_job(&self.job);
  const int64_t panels = plan->slabs * plan->panels, packed_bytes = tn_capped_product(panels, self.job.panel_bytes);
  const char *kept = self.packed = take_kept_panels(&self.job, packed_bytes);
  const tensor_status status = prepare(&self, packed_bytes);
  if (status == TENSOR_OK) tn_parallel_for(plan->workers, plan->blocks * panels, find_output, &self);
  tn_end_conv_job(&self.job);
  tn_return_packed(kept);
  return self.job.has_overflowed ? run_with(call, settings, true) : status;
}

static tensor_status run(const tn_fused_call *call) {
  return run_with(call, &(tn_conv_layer_settings){.lowest = -INFINITY, INFINITY}, false);
}

static tensor_status run_layer(const tn_fused_call *call) { return run_with(call, call->settings, false); }

static bool suits(const tn_fused_call *call) {
  tn_conv_plan plan = request_of(call);
  tn_plan_conv(&plan);
  return !tn_is_plain_product(&plan);
}

static bool suits_any(const tn_fused_call *call) { return (void)call, true; }

const tn_cpu_kernel tn_cpu_conv = {suits, run};
const tn_cpu_kernel tn_cpu_conv_layer = {suits_any, run_layer};

// Vectors run along the channels, so with a few of them there is nothing to gain.
bool tn_cpu_prefers_channels_last(const tn_fused_call *call) {
  enum { FEWEST_CHANNELS = 8 };
  const tn_tensor *y = call->outputs[0];
  return call->id == TN_FUSED_CONV && tn_conv_size(y, TN_GROUP) * tn_conv_size(y, TN_FILTER) >= FEWEST_CHANNELS;
}

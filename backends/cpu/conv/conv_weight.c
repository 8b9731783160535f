// The gradient of a convolution's weight. The blocks are cut into shares, each with sums of its own, which are added in
// order. The shape alone decides those, so threads do not change the bits.
#include "backends/cpu/conv/winograd.h"
#include "backends/cpu/runtime/fused.h"
#include "core/base/pool.h"

enum {
  MOST_SHARES = 16,
  FEWEST_WINDOWS = 512,  // that are worth sums of their own
  SUMS_BYTES = 2 << 20,  // of all the shares, if there are several
};

typedef struct {
  tn_conv_job job;
  int64_t shares;
  int64_t ranges;  // into which the panels of a slab are cut for the workers
} gradient;

static char *sums_of(const gradient *self, int64_t share, int64_t slab, int64_t panel) {
  const tn_conv_plan *plan = &self->job.plan;
  return self->job.own + ((share * plan->slabs + slab) * plan->panels + panel) * self->job.panel_bytes;
}

static void add_block(gradient *self, int worker, int64_t share, int64_t slab, int64_t panel, int64_t block) {
  tn_conv_job *job = &self->job;
  const tn_conv_plan *plan = &job->plan;
  const tn_part y = tn_part_of_y(plan, slab, panel, block);
  char *scratch = tn_ready_scratch(job, worker, &y, block, slab), *dy = scratch + job->sums_at;
  tn_move_y(plan, plan->y, &y, dy, true);
  const tn_table_product product = {
      .panel = dy, sums_of(self, share, slab, panel), block > tn_first_of_piece(plan->blocks, self->shares, share)};
  plan->method == TN_WINOGRAD ? tn_winograd_w(job, scratch, &y, product) : tn_multiply_block(job, scratch, &y, product);
}

static void find_sums(void *context, int64_t begin, int64_t end, int worker) {
  gradient *self = context;
  const tn_conv_plan *plan = &self->job.plan;
  for (int64_t task = begin; task < end; task++) {
    const int64_t range = task % self->ranges, slab = task / self->ranges % plan->slabs;
    const int64_t share = task / self->ranges / plan->slabs;
    const int64_t first_panel = tn_first_of_piece(plan->panels, self->ranges, range);
    const int64_t panels_end = tn_first_of_piece(plan->panels, self->ranges, range + 1);
    int64_t block = tn_first_of_piece(plan->blocks, self->shares, share);
    for (; block < tn_first_of_piece(plan->blocks, self->shares, share + 1) && !self->job.has_overflowed; block++) {
      for (int64_t panel = first_panel; panel < panels_end; panel++) add_block(self, worker, share, slab, panel, block);
    }
  }
}

static void unpack(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const gradient *self = context;
  const tn_conv_plan *plan = &self->job.plan;
  tn_map_kernel *add = tn_kernels()->ops[TN_OP_ID_ADD][plan->dtype];
  for (int64_t task = begin; task < end; task++) {
    const int64_t slab = task / plan->panels, panel = task % plan->panels;
    char *sums = sums_of(self, 0, slab, panel);
    for (int64_t share = 1; share < self->shares; share++) {
      add(self->job.panel_bytes / plan->item, sums, sums, sums_of(self, share, slab, panel), NULL);
    }
    const tn_part y = tn_part_of_y(plan, slab, panel, 0);
    tn_move_w(plan, &y, sums, false);
  }
}

// A power of two, which the usual numbers of workers divide.
static int64_t count_shares(const tn_conv_plan *plan, int64_t bytes) {
  const int64_t worthwhile = tn_smaller(plan->blocks, plan->blocks * plan->windows / FEWEST_WINDOWS);
  const int64_t most = tn_smaller(tn_smaller(worthwhile, SUMS_BYTES / bytes), MOST_SHARES);
  return most > 1 ? (int64_t)1 << (63 - __builtin_clzll((uint64_t)most)) : 1;
}

static tn_conv_plan request_of(const tn_fused_call *call) {
  return (tn_conv_plan){call->inputs[0], call->outputs[0], call->inputs[1],
                        .axes = ((const tn_conv_settings *)call->settings)->axes, .finds_w = true};
}

static tensor_status run_with(const tn_fused_call *call, bool shuns_winograd) {
  gradient self = {.job.plan = request_of(call)};
  tn_conv_plan *plan = &self.job.plan;
  plan->shuns_winograd = shuns_winograd;
  tn_plan_conv_job(&self.job);
  const int64_t panels = plan->slabs * plan->panels, bytes = tn_capped_product(panels, self.job.panel_bytes);
  self.shares = count_shares(plan, bytes);
  self.ranges = tn_smaller(tn_divide_up(plan->workers, self.shares * plan->slabs), plan->panels);
  TN_TRY(tn_start_conv_job(&self.job, self.shares * bytes));
  tn_parallel_for(plan->workers, self.shares * plan->slabs * self.ranges, find_sums, &self);
  const bool has_overflowed = self.job.has_overflowed;
  if (!has_overflowed) tn_parallel_for(tn_workers_to_move(self.shares * plan->w->layout.count), panels, unpack, &self);
  tn_end_conv_job(&self.job);
  return has_overflowed ? run_with(call, true) : TENSOR_OK;
}

static tensor_status run(const tn_fused_call *call) { return run_with(call, false); }

static bool suits(const tn_fused_call *call) {
  tn_conv_plan plan = request_of(call);
  tn_plan_conv(&plan);
  return !tn_is_plain_product(&plan);
}

const tn_cpu_kernel tn_cpu_conv_weight_gradient = {suits, run};

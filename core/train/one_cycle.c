// Smith's 1cycle policy: the rate rises to a peak and then falls far below where it began, while the momentum does the
// opposite.
#include <inttypes.h>
#include <math.h>

#include "core/train/optimizer.h"

// Goes through the values at the start, at the peak and at the end, and then stays at that. A third phase comes back to
// the first value before it goes on to the last.
static double along(const tn_rate_schedule *schedule, double start, double peak, double end) {
  const tn_cycle *cycle = &schedule->cycle;
  const double rise = cycle->pct_start * (double)schedule->period - 1, last = (double)schedule->period - 1;
  const double epochs[] = {0, rise, cycle->has_three_phases ? 2 * rise : last, last};
  const double values[] = {start, peak, cycle->has_three_phases ? start : end, end};
  const double epoch = fmin((double)(schedule->epoch - schedule->first), last);
  int i = 0;
  while (i < 2 && epoch > epochs[i + 1]) i++;
  const double part = epochs[i + 1] > epochs[i] ? (epoch - epochs[i]) / (epochs[i + 1] - epochs[i]) : 1;
  return values[i + 1] + (values[i] - values[i + 1]) * (cycle->is_linear ? 1 - part : (1 + cos(M_PI * part)) / 2);
}

double tn_cycle_factor(const tn_rate_schedule *schedule) {
  return along(schedule, 1, schedule->cycle.div_factor, 1 / schedule->cycle.final_div_factor);
}

void tn_cycle_momentum(const tn_optimizer *self, const tn_rate_schedule *schedule, double *settings) {
  const tn_cycle *cycle = &schedule->cycle;
  if (cycle->max_momentum == 0) return;
  const bool has_betas =
      tn_is_adam(self->kind) || (self->kind == TN_CUSTOM && settings[TN_BETA1] + settings[TN_BETA2] > 0);
  settings[has_betas ? TN_BETA1 : TN_MOMENTUM] =
      along(schedule, cycle->max_momentum, cycle->base_momentum, cycle->max_momentum);
}

static tensor_status check_momentum(const tn_optimizer *self, const tn_cycle *cycle) {
  const double base = cycle->base_momentum, most = cycle->max_momentum;
  if (base == 0 && most == 0) return TENSOR_OK;
  if (self->kind == TN_LBFGS) return tn_fail(TENSOR_ERROR_ARGUMENT, "lbfgs has no momentum to cycle");
  if (!(base > 0 && base < 1 && most > 0 && most < 1)) {
    return tn_fail(TENSOR_ERROR_ARGUMENT, "the momentums are %g and %g, not between 0 and 1", base, most);
  }
  for (size_t group = 0; self->is_in_a_graph && !tn_is_adam(self->kind) && group < self->groups.count; group++) {
    if (tn_settings_of(self, group)[TN_MOMENTUM] != 0) continue;
    return tn_fail(TENSOR_ERROR_GRAPH, "a graph holds this optimizer's step, so momentum cannot change from 0");
  }
  return TENSOR_OK;
}

tensor_status tn_add_one_cycle(tn_optimizer *self, tn_tensor *peaks, int64_t total_steps, tn_cycle cycle) {
  if (total_steps < 1) return tn_fail(TENSOR_ERROR_ARGUMENT, "total_steps is %" PRId64 ", not 1 or more", total_steps);
  if (!(cycle.pct_start >= 0 && cycle.pct_start <= 1)) {
    return tn_fail(TENSOR_ERROR_ARGUMENT, "pct_start is %g, not from 0 to 1", cycle.pct_start);
  }
  if (!(cycle.div_factor > 0 && isnormal(cycle.div_factor) && cycle.final_div_factor >= 0x1p-1000)) {
    return tn_fail(TENSOR_ERROR_ARGUMENT, "div_factor and final_div_factor are %g and %g, not above 0",
                   cycle.div_factor, cycle.final_div_factor);
  }
  TN_TRY(check_momentum(self, &cycle));
  if (!(peaks = tn_rates_for_groups(self, peaks, "max_lr"))) return tn_failure();
  tn_locks locks;
  TN_TRY(tn_begin_change(self, &locks));
  const tensor_status status =
      tn_add_schedule(self, (tn_rate_schedule){TN_ONE_CYCLE_SCHEDULE, total_steps, .cycle = cycle});
  if (status != TENSOR_OK) return tn_locks_return(&locks), status;
  for (size_t group = 0; group < self->groups.count; group++) {
    tn_settings_of(self, group)[TN_INITIAL_LR] = tn_rate_for(peaks, group) / cycle.div_factor;
  }
  return tn_end_change(self, &locks);
}

// The schedule that lowers the rates once a metric has stopped getting better.
#include <math.h>

#include "core/ops/random/distributions.h"
#include "core/train/optimizer.h"

enum { BEST, BAD_EPOCHS, COOLDOWN_LEFT, MEMORY_COUNT };

tensor_status tn_add_plateau(tn_optimizer *self, tn_tensor *floors, tn_plateau plateau) {
  if (!(plateau.factor >= 0 && plateau.factor < 1)) {
    return tn_fail(TENSOR_ERROR_ARGUMENT, "factor is %g, not from 0 up to but excluding 1", plateau.factor);
  }
  TN_TRY(tn_check_magnitude("patience", (double)plateau.patience)
             ?: tn_check_magnitude("cooldown", (double)plateau.cooldown));
  TN_TRY(tn_check_magnitude("threshold", plateau.threshold) ?: tn_check_magnitude("eps", plateau.eps));
  floors = tn_rates_for_groups(self, floors, "min_lr");
  tn_tensor *memory = floors ? tn_zeros(TN_LIST(MEMORY_COUNT), TN_F64, TENSOR_CPU) : NULL;
  if (!memory) return tn_failure();
  ((double *)tn_data(memory))[BEST] = plateau.maximizes ? -INFINITY : INFINITY;
  return tn_add_schedule(
      self, (tn_rate_schedule){TN_PLATEAU_SCHEDULE, 1, .memory = memory, .floors = floors, .plateau = plateau});
}

static bool is_better(const tn_plateau *plateau, double metric, double best) {
  const double margin = plateau->maximizes ? plateau->threshold : -plateau->threshold;
  const double needed = isinf(best) ? best : plateau->is_absolute ? best + margin : best * (1 + margin);
  return plateau->maximizes ? metric > needed : metric < needed;
}

// Returns whether the rates are to fall.
static bool note(const tn_plateau *plateau, double *memory, double metric) {
  const bool has_improved = is_better(plateau, metric, memory[BEST]), is_cooling = memory[COOLDOWN_LEFT] > 0;
  if (has_improved) memory[BEST] = metric;
  memory[BAD_EPOCHS] = has_improved || is_cooling ? 0 : memory[BAD_EPOCHS] + 1;
  memory[COOLDOWN_LEFT] -= is_cooling;
  if (memory[BAD_EPOCHS] <= (double)plateau->patience) return false;
  memory[BAD_EPOCHS] = 0;
  memory[COOLDOWN_LEFT] = (double)plateau->cooldown;
  return true;
}

tensor_status tn_report_metric(tn_optimizer *self, int32_t number, double metric) {
  tn_rate_schedule *schedule = tn_find_schedule(self, number);
  if (!schedule) return tn_failure();
  if (schedule->kind != TN_PLATEAU_SCHEDULE)
    return tn_fail(TENSOR_ERROR_ARGUMENT, "schedule %d takes no metric", number);
  tn_locks locks;
  TN_TRY(tn_begin_change(self, &locks));
  const bool falls = tn_applies(schedule) && note(&schedule->plateau, (double *)tn_data(schedule->memory), metric);
  schedule->epoch += schedule->epoch < INT64_MAX - 1;
  for (size_t group = 0; falls && group < self->groups.count; group++) {
    double *settings = tn_settings_of(self, group);
    const double rate = fmax(settings[TN_LR] * schedule->plateau.factor, tn_rate_for(schedule->floors, group));
    if (settings[TN_LR] - rate > schedule->plateau.eps) tn_change_rate(self, settings, rate);
  }
  tn_locks_return(&locks);
  return TENSOR_OK;
}

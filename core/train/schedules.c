// Learning rates are worked out afresh from the initial ones, so no rounding builds up.
#include <inttypes.h>
#include <math.h>

#include "core/base/arithmetic.h"
#include "core/dispatch/operands.h"
#include "core/ops/random/distributions.h"
#include "core/train/optimizer.h"

bool tn_applies(const tn_rate_schedule *schedule) {
  return !schedule->is_retired && schedule->epoch >= schedule->first && schedule->epoch < schedule->end;
}

static double applied(const tn_rate_schedule *schedule, size_t group, double rate) {
  if (!tn_applies(schedule)) return rate;
  const tn_tensor *factors = schedule->memory;
  int64_t epoch = schedule->epoch - schedule->first, periods = epoch / schedule->period;
  double progress = (double)epoch / (double)schedule->period;
  switch (schedule->kind) {
    case TN_STEP_SCHEDULE: return rate * pow(schedule->to, (double)periods);
    case TN_COSINE_SCHEDULE: return schedule->to + (rate - schedule->to) * (1 + cos(M_PI * progress)) / 2;
    case TN_CUSTOM_SCHEDULE:
      return factors && (int64_t)group < factors->layout.count ? rate * ((double *)tn_data(factors))[group] : rate;
    case TN_ONE_CYCLE_SCHEDULE: return rate * tn_cycle_factor(schedule);
    case TN_PLATEAU_SCHEDULE: return rate;  // it sets the rates, as a caller would
    default: return rate * (periods ? schedule->to : schedule->from + (schedule->to - schedule->from) * progress);
  }
}

double tn_scheduled_rate(const tn_optimizer *self, size_t group, double rate) {
  for (size_t i = 0; i < self->schedules.count; i++) rate = applied(tn_schedule_at(self, i), group, rate);
  return rate;
}

tensor_status tn_begin_change(const tn_optimizer *self, tn_locks *locks) {
  *locks = (tn_locks){.written = {self->groups.items, (int32_t)self->groups.count}};
  return tn_locks_take(locks);
}

// A rate that is already within `slack` of the scheduled one, in proportion, stays.
static tensor_status end_change(const tn_optimizer *self, const tn_locks *locks, double slack) {
  for (size_t group = 0; group < self->groups.count; group++) {
    double *settings = tn_settings_of(self, group);
    const double rate = tn_scheduled_rate(self, group, settings[TN_INITIAL_LR]);
    if (!(fabs(rate - settings[TN_LR]) < slack * rate)) settings[TN_LR] = rate;
    for (size_t i = 0; i < self->schedules.count; i++) {
      const tn_rate_schedule *schedule = tn_schedule_at(self, i);
      if (schedule->kind == TN_ONE_CYCLE_SCHEDULE && tn_applies(schedule)) tn_cycle_momentum(self, schedule, settings);
    }
  }
  tn_locks_return(locks);
  return TENSOR_OK;
}

tensor_status tn_end_change(const tn_optimizer *self, const tn_locks *locks) { return end_change(self, locks, 0); }

static tensor_status check_schedule(const tn_rate_schedule *schedule) {
  static const char *const names[][2] = {[TN_STEP_SCHEDULE] = {"step_size", "gamma"},
                                         [TN_COSINE_SCHEDULE] = {"t_max", "eta_min"},
                                         [TN_LINEAR_SCHEDULE] = {"total_iters", "a factor"}};
  const char *const *name = names[schedule->kind];
  if (schedule->period < 1) {
    return tn_fail(TENSOR_ERROR_ARGUMENT, "%s is %" PRId64 ", not 1 or more", name[0], schedule->period);
  }
  return tn_check_magnitude(name[1], schedule->from) ?: tn_check_magnitude(name[1], schedule->to);
}

// A cosine or a cycle at its end is done with the rate that it was given, and so is any that has come down to 0.
static bool has_run_its_course(const tn_optimizer *self, const tn_rate_schedule *schedule) {
  if (!tn_applies(schedule) || schedule->epoch == schedule->first) return false;
  bool is_over = (schedule->kind == TN_COSINE_SCHEDULE || schedule->kind == TN_ONE_CYCLE_SCHEDULE) &&
                 schedule->epoch - schedule->first >= schedule->period;
  for (size_t group = 0; group < self->groups.count; group++) is_over |= applied(schedule, group, 1) == 0;
  return is_over;
}

// What follows those starts from the present rate or, if they left that at 0, from the initial one.
static void retire_finished(tn_optimizer *self) {
  bool has_retired = false;
  for (size_t i = 0; i < self->schedules.count; i++) {
    if (has_run_its_course(self, tn_schedule_at(self, i))) tn_schedule_at(self, i)->is_retired = has_retired = true;
  }
  for (size_t group = 0; has_retired && group < self->groups.count; group++) {
    double *settings = tn_settings_of(self, group);
    double initial = settings[TN_LR] / tn_scheduled_rate(self, group, 1);
    if (initial > 0 && isfinite(initial)) settings[TN_INITIAL_LR] = initial;
  }
}

tensor_status tn_add_schedule(tn_optimizer *self, tn_rate_schedule schedule) {
  tn_locks locks;
  if (schedule.kind < TN_CUSTOM_SCHEDULE) TN_TRY(check_schedule(&schedule));
  TN_TRY(tn_begin_change(self, &locks));
  tn_rate_schedule *added = tn_vector_push(&self->schedules, sizeof *added);
  if (!added) return tn_locks_return(&locks), TENSOR_ERROR_MEMORY;
  *added = schedule;  // which applies in no epoch as yet
  tn_retain(added->memory), tn_retain(added->floors);
  retire_finished(self);
  added->end = INT64_MAX;
  return tn_end_change(self, &locks);
}

tn_rate_schedule *tn_find_schedule(const tn_optimizer *self, int32_t number) {
  if (number >= 0 && (size_t)number < self->schedules.count) return tn_schedule_at(self, (size_t)number);
  return tn_fail_null(TENSOR_ERROR_INDEX, "schedule %d is out of range for %zu schedules", number,
                      self->schedules.count);
}

tensor_status tn_limit_schedule(tn_optimizer *self, int32_t number, int64_t first, int64_t end) {
  tn_rate_schedule *schedule = tn_find_schedule(self, number);
  if (!schedule) return TENSOR_ERROR_INDEX;
  if (first < 0 || end < first) {
    return tn_fail(TENSOR_ERROR_ARGUMENT, "there are no epochs from %" PRId64 " up to %" PRId64, first, end);
  }
  tn_locks locks;
  TN_TRY(tn_begin_change(self, &locks));
  schedule->first = first;
  schedule->end = end;
  return tn_end_change(self, &locks);
}

tensor_status tn_advance_schedule(tn_optimizer *self, int32_t number) {
  if (number != TENSOR_ALL_SCHEDULES && !tn_find_schedule(self, number)) return TENSOR_ERROR_INDEX;
  tn_locks locks;
  TN_TRY(tn_begin_change(self, &locks));
  for (size_t i = 0; i < self->schedules.count; i++) {
    tn_rate_schedule *schedule = tn_schedule_at(self, i);
    bool is_meant = number < 0 ? schedule->kind != TN_PLATEAU_SCHEDULE : i == (size_t)number;
    if (is_meant) schedule->epoch = tn_smaller(schedule->epoch, INT64_MAX - 2) + 1;
  }
  return tn_end_change(self, &locks);
}

tn_tensor *tn_rates_for_groups(const tn_optimizer *self, tn_tensor *given, const char *what) {
  tn_tensor *rates = tn_as_numbers(given, what, given->layout.count == 1 ? 1 : (int64_t)self->groups.count);
  for (int64_t i = 0; rates && i < rates->layout.count; i++) {
    if (tn_check_magnitude(what, tn_rate_for(rates, (size_t)i)) != TENSOR_OK) return NULL;
  }
  return rates;
}

// ---- Their state ----

enum { KIND, EPOCH, IS_RETIRED, FIXED_COUNT };

const char *tn_name_of_memory(const tn_rate_schedule *schedule) {
  return schedule->kind == TN_CUSTOM_SCHEDULE ? "factors" : schedule->kind == TN_PLATEAU_SCHEDULE ? "plateau" : NULL;
}

// How many numbers a schedule's state has, or -1 with the error set.
static int64_t state_count(const tn_optimizer *self, tn_rate_schedule *schedule) {
  if (!schedule || !tn_name_of_memory(schedule)) return schedule ? FIXED_COUNT : -1;
  return tn_memory_of(self, schedule) ? FIXED_COUNT + schedule->memory->layout.count : -1;
}

tn_tensor *tn_get_schedule_state(const tn_optimizer *self, int32_t number) {
  tn_rate_schedule *schedule = tn_find_schedule(self, number);
  const int64_t count = state_count(self, schedule);
  tn_tensor *state = count < 0 ? NULL : tn_empty(TN_LIST(count), TN_F64, TENSOR_CPU);
  if (!state) return NULL;
  double *values = (double *)tn_data(state);
  values[KIND] = schedule->kind;
  values[EPOCH] = (double)schedule->epoch;
  values[IS_RETIRED] = (double)schedule->is_retired;
  for (int64_t i = FIXED_COUNT; i < count; i++) values[i] = ((double *)tn_data(schedule->memory))[i - FIXED_COUNT];
  return state;
}

tensor_status tn_set_schedule_state(tn_optimizer *self, int32_t number, tn_tensor *state) {
  tn_rate_schedule *schedule = tn_find_schedule(self, number);
  const int64_t count = state_count(self, schedule);
  if (count < 0 || !(state = tn_as_numbers(state, "the state", count))) return tn_failure();
  const double *values = (const double *)tn_data(state);
  if (values[KIND] != schedule->kind) return tn_fail(TENSOR_ERROR_ARGUMENT, "the state is of another kind of schedule");
  if (!(values[EPOCH] >= 0 && values[EPOCH] <= 0x1p53))
    return tn_fail(TENSOR_ERROR_ARGUMENT, "%g is no epoch", values[EPOCH]);
  for (int64_t i = FIXED_COUNT; i < count && schedule->kind == TN_CUSTOM_SCHEDULE; i++) {
    TN_TRY(tn_check_magnitude("a factor", values[i]));
  }
  tn_locks locks;
  TN_TRY(tn_begin_change(self, &locks));
  schedule->epoch = (int64_t)values[EPOCH];
  schedule->is_retired = values[IS_RETIRED] != 0;
  for (int64_t i = FIXED_COUNT; i < count; i++) ((double *)tn_data(schedule->memory))[i - FIXED_COUNT] = values[i];
  return end_change(self, &locks, 1e-14);  // the optimizer's own state has a custom rate to the last bit
}

// ---- Custom schedules ----

tn_tensor *tn_memory_of(const tn_optimizer *self, tn_rate_schedule *schedule) {
  if (schedule->kind != TN_CUSTOM_SCHEDULE) return schedule->memory;
  int64_t known = schedule->memory ? schedule->memory->layout.count : 0, count = (int64_t)self->groups.count;
  if (schedule->memory && known == count) return schedule->memory;
  tn_tensor *factors = tn_retain(tn_empty(TN_LIST(count), TN_F64, TENSOR_CPU));
  if (!factors) return NULL;
  for (int64_t i = 0; i < count; i++) {
    ((double *)tn_data(factors))[i] = i < known ? ((double *)tn_data(schedule->memory))[i] : 1;
  }
  tn_release(schedule->memory);
  return schedule->memory = factors;
}

// Checks a value that a custom schedule is to be given, and returns that schedule with its factors made, or NULL.
static tn_rate_schedule *custom_for(tn_optimizer *self, int32_t number, int32_t group, const char *what, double value) {
  tn_rate_schedule *schedule = tn_find_schedule(self, number);
  if (!schedule) return NULL;
  if (schedule->kind != TN_CUSTOM_SCHEDULE)
    return tn_fail_null(TENSOR_ERROR_ARGUMENT, "schedule %d is not custom", number);
  bool is_sound = tn_check_group(self, group) == TENSOR_OK && tn_check_magnitude(what, value) == TENSOR_OK;
  return is_sound && tn_memory_of(self, schedule) ? schedule : NULL;
}

tensor_status tn_schedule_factor(tn_optimizer *self, int32_t number, int32_t group, double factor) {
  const tn_rate_schedule *schedule = custom_for(self, number, group, "the factor", factor);
  tn_locks locks;
  TN_TRY(schedule ? tn_begin_change(self, &locks) : tn_failure());
  for (size_t i = 0; i < self->groups.count; i++) {
    if (group < 0 || i == (size_t)group) ((double *)tn_data(schedule->memory))[i] = factor;
  }
  return tn_end_change(self, &locks);
}

tensor_status tn_schedule_rate(tn_optimizer *self, int32_t number, int32_t group, double rate) {
  const tn_rate_schedule *schedule = custom_for(self, number, group, "lr", rate);
  if (!schedule) return tn_failure();
  if (group < 0) return tn_fail(TENSOR_ERROR_INDEX, "a rate is for one group");
  if (!tn_applies(schedule)) return TENSOR_OK;
  tn_locks locks;
  TN_TRY(tn_begin_change(self, &locks));
  double *factor = (double *)tn_data(schedule->memory) + group, *settings = tn_settings_of(self, (size_t)group);
  *factor = 1;
  double needed = rate / tn_scheduled_rate(self, (size_t)group, settings[TN_INITIAL_LR]);
  if (isfinite(needed)) *factor = needed;
  settings[TN_LR] = rate;
  tn_locks_return(&locks);
  return TENSOR_OK;
}

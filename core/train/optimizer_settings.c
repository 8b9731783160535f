// The names, defaults and ranges of the optimizers' settings.
#include <math.h>
#include <string.h>

#include "core/table/table.h"
#include "core/train/optimizer.h"

enum {
  CUSTOM = 1 << TN_CUSTOM,  // which has the settings of all the fused steps, to use as it likes
  SGD = 1 << TN_SGD | CUSTOM,
  ADAMS = 1 << TN_ADAM | 1 << TN_ADAMW | CUSTOM,
  RMSPROP = 1 << TN_RMSPROP | CUSTOM,
  LBFGS = 1 << TN_LBFGS,
  ALL = SGD | ADAMS | RMSPROP
};

typedef enum { FINITE, BELOW_ONE, SWITCH, COUNT, SIZE } range;

static const struct {
  const char *name;
  int kinds;
  range range;
  double usual;
} table[TN_MOST_SETTINGS] = {
    [TN_LR] = {"lr", ALL | LBFGS, FINITE, 1e-3},
    [TN_INITIAL_LR] = {"initial_lr", 0, FINITE, 0},  // follows lr
    [TN_MOMENTUM] = {"momentum", SGD | RMSPROP, FINITE, 0},
    [TN_DAMPENING] = {"dampening", SGD, FINITE, 0},
    [TN_BETA1] = {"beta1", ADAMS, BELOW_ONE, 0.9},
    [TN_BETA2] = {"beta2", ADAMS, BELOW_ONE, 0.999},
    [TN_ALPHA] = {"alpha", RMSPROP, FINITE, 0.99},
    [TN_EPS] = {"eps", ADAMS | RMSPROP, FINITE, 1e-8},
    [TN_WEIGHT_DECAY] = {"weight_decay", ALL, FINITE, 0},
    [TN_NESTEROV] = {"nesterov", SGD, SWITCH, 0},
    [TN_AMSGRAD] = {"amsgrad", ADAMS, SWITCH, 0},
    [TN_CENTERED] = {"centered", RMSPROP, SWITCH, 0},
    [TN_MAXIMIZE] = {"maximize", ALL, SWITCH, 0},
    [TN_MAX_ITER] = {"max_iter", LBFGS, COUNT, 20},
    [TN_MAX_EVAL] = {"max_eval", LBFGS, COUNT, 0},  // which stands for 5/4 of max_iter
    [TN_TOLERANCE_GRAD] = {"tolerance_grad", LBFGS, FINITE, 1e-7},
    [TN_TOLERANCE_CHANGE] = {"tolerance_change", LBFGS, FINITE, 1e-9},
    [TN_HISTORY_SIZE] = {"history_size", LBFGS, SIZE, 100},
    [TN_STRONG_WOLFE] = {"strong_wolfe", LBFGS, SWITCH, 0},
};

static bool has(const tn_optimizer *self, int setting) { return table[setting].kinds >> self->kind & 1; }

void tn_start_settings(tn_optimizer *self) {
  for (int each = 0; each < tn_setting_count(self); each++) {
    self->defaults[each] = has(self, each) && (self->kind != TN_CUSTOM || each == TN_LR) ? table[each].usual : 0;
  }
  if (self->kind == TN_ADAMW) self->defaults[TN_WEIGHT_DECAY] = 1e-2;
  if (self->kind == TN_RMSPROP) self->defaults[TN_LR] = 1e-2;
  if (self->kind == TN_LBFGS) self->defaults[TN_LR] = 1;
  self->defaults[TN_INITIAL_LR] = self->defaults[TN_LR];
}

const char *tn_setting_name(const tn_optimizer *self, int32_t number) {
  for (int each = 0; number >= 0 && each < TN_MOST_SETTINGS; each++) {
    if (has(self, each) && number-- == 0) return table[each].name;
  }
  return "";
}

static tensor_status find(const tn_optimizer *self, int32_t group, const char *name, int *setting) {
  TN_TRY(tn_check_group(self, group));
  for (*setting = 0; *setting < TN_MOST_SETTINGS; ++*setting) {
    if ((has(self, *setting) || *setting == TN_INITIAL_LR) && strcmp(name, table[*setting].name) == 0) return TENSOR_OK;
  }
  return tn_fail(TENSOR_ERROR_ARGUMENT, "%s has no setting \"%.40s\"", tn_optimizer_names[self->kind], name);
}

tensor_status tn_get_setting(const tn_optimizer *self, int32_t group, const char *name, double *value) {
  int setting = TN_LR;
  TN_TRY(find(self, group, name, &setting));
  *value = (group < 0 ? self->defaults : tn_settings_of(self, (size_t)group))[setting];
  return TENSOR_OK;
}

tn_tensor *tn_setting_as_number(const tn_optimizer *self, int32_t group, const char *name) {
  int setting = TN_LR;
  if (find(self, group, name, &setting) != TENSOR_OK) return NULL;
  if (group < 0) return tn_real_number(self->defaults[setting]);
  if (!tn_deferral_now()) return tn_real_number(tn_settings_of(self, (size_t)group)[setting]);
  return tn_as_runtime_scalar(tn_copy(tn_select(tn_group_at(self, (size_t)group), 0, setting)));
}

// ---- Changing them ----

static tensor_status check_range(int setting, double value) {
  static const char *const texts[] = {"a finite number of 0 or more", "from 0 up to but excluding 1", "0 or 1",
                                      "a whole number from 0 to 1e9", "a whole number from 1 to 1e9"};
  range wanted = table[setting].range;
  bool fits = wanted == SWITCH ? value == 0 || value == 1 : value >= 0 && value < (wanted == FINITE ? INFINITY : 1);
  if (wanted >= COUNT) fits = value == floor(value) && value >= (wanted == SIZE) && value <= 1e9;
  return fits ? TENSOR_OK
              : tn_fail(TENSOR_ERROR_ARGUMENT, "%s is %g, not %s", table[setting].name, value, texts[wanted]);
}

static tensor_status check_change(const tn_optimizer *self, const double *settings, int setting, double value) {
  bool decides_state = setting == TN_MOMENTUM || setting == TN_AMSGRAD || setting == TN_CENTERED;
  if (!self->is_in_a_graph || !decides_state || (settings[setting] == 0) == (value == 0)) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_GRAPH, "a graph holds this optimizer's step, so %s cannot change to or from 0",
                 table[setting].name);
}

tensor_status tn_check_settings(const tn_optimizer *self, size_t group, const double *settings) {
  for (int each = 0; each < tn_setting_count(self); each++) {
    TN_TRY(check_range(each, settings[each]));
    TN_TRY(check_change(self, tn_settings_of(self, group), each, settings[each]));
    if (has(self, each) || each == TN_INITIAL_LR || settings[each] == 0) continue;
    return tn_fail(TENSOR_ERROR_ARGUMENT, "%s has no setting \"%s\"", tn_optimizer_names[self->kind], table[each].name);
  }
  return TENSOR_OK;
}

static tensor_status check(const tn_optimizer *self, const double *settings, int setting, double value) {
  if (setting == TN_NESTEROV && self->kind == TN_SGD && value != 0 &&
      (settings[TN_MOMENTUM] == 0 || settings[TN_DAMPENING] != 0)) {
    return tn_fail(TENSOR_ERROR_ARGUMENT, "nesterov needs a momentum, and no dampening");
  }
  return check_change(self, settings, setting, value);
}

void tn_change_rate(const tn_optimizer *self, double *settings, double rate) {
  bool is_scheduled = settings != self->defaults && self->schedules.count;
  double factor = is_scheduled ? settings[TN_LR] / settings[TN_INITIAL_LR] : 1;
  if (rate != settings[TN_LR]) settings[TN_INITIAL_LR] = isfinite(rate / factor) ? rate / factor : rate;
  settings[TN_LR] = rate;
}

static void set(const tn_optimizer *self, double *settings, int setting, double value) {
  if (setting == TN_LR) tn_change_rate(self, settings, value);
  settings[setting] = value;
}

tensor_status tn_set_setting(tn_optimizer *self, int32_t group, const char *name, double value) {
  int setting = TN_LR;
  TN_TRY(find(self, group, name, &setting));
  TN_TRY(check_range(setting, value));
  size_t first = group < 0 ? 0 : (size_t)group, end = group < 0 ? self->groups.count : first + 1;
  if (group < 0 && end == 0) TN_TRY(check(self, self->defaults, setting, value));
  for (size_t each = first; each < end; each++) TN_TRY(check(self, tn_settings_of(self, each), setting, value));
  tn_locks locks;
  TN_TRY(tn_begin_change(self, &locks));
  if (group < 0) set(self, self->defaults, setting, value);
  for (size_t each = first; each < end; each++) set(self, tn_settings_of(self, each), setting, value);
  tn_locks_return(&locks);
  return TENSOR_OK;
}

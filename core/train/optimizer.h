// An optimizer: its parameters, their state, its settings and its schedules. One thread uses it at a time.
#ifndef TENUTO_CORE_TRAIN_OPTIMIZER_H
#define TENUTO_CORE_TRAIN_OPTIMIZER_H

#include "core/dispatch/op.h"
#include "core/kernels/optim.h"

// State is made when it is first needed, as zeros. A graph may hold it, so from then on it is only written in place.
typedef struct {
  tn_tensor *slots[TN_SLOT_COUNT];
  tn_tensor *steps;  // an int64 on the parameter's device, which alone knows whether a step was skipped
  int32_t group;
  uint8_t replacements;  // that the tensor had when it was added
} tn_parameter;

typedef enum { TN_STEP_SCHEDULE, TN_COSINE_SCHEDULE, TN_LINEAR_SCHEDULE, TN_CUSTOM_SCHEDULE } tn_schedule_kind;

// A change to the learning rates that depends only on the epoch.
typedef struct {
  tn_schedule_kind kind;
  int64_t period;
  double from, to;     // a linear one's factors. The others have gamma or eta_min as `to`.
  int64_t first, end;  // of the epochs in which it applies
  int64_t epoch;
  int64_t is_retired;  // it had run its course when another was added
  tn_tensor *factors;  // a custom one's latest, as float64 for each group, or NULL. One that is missing is 1.
} tn_rate_schedule;

typedef struct {
  tn_optimizer_kind kind;
  tn_spin_lock is_in_use;
  bool is_in_a_graph;  // which has fixed its parameters, and which state they have
  double defaults[TN_SETTING_COUNT];
  tn_vector parameters;  // of tn_parameter
  tn_vector groups;      // of the float64 tensors that hold their settings
  tn_vector schedules;   // of tn_rate_schedule
} tn_optimizer;

static inline tn_parameter *tn_parameter_at(const tn_optimizer *self, size_t index) {
  return (tn_parameter *)self->parameters.items + index;
}

static inline tn_tensor *tn_group_at(const tn_optimizer *self, size_t group) {
  return ((tn_tensor **)self->groups.items)[group];
}

static inline double *tn_settings_of(const tn_optimizer *self, size_t group) {
  return (double *)tn_data(tn_group_at(self, group));
}

static inline tn_rate_schedule *tn_schedule_at(const tn_optimizer *self, size_t index) {
  return (tn_rate_schedule *)self->schedules.items + index;
}

// ---- optimizer.c ----

extern const char *const tn_optimizer_names[TN_OPTIMIZER_KIND_COUNT];

// NULL with the error set.
tn_optimizer *tn_optimizer_new(const char *kind);
void tn_optimizer_free(tn_optimizer *self);

tensor_status tn_add_group(tn_optimizer *self, tn_tensors parameters);

// These make state that the parameter still lacks, even while a graph is built. A slot is laid out like a dense
// parameter, and otherwise row-major.
tensor_status tn_make_slot(tn_parameter *parameter, tn_slot_id slot);
tensor_status tn_make_steps(tn_parameter *parameter);

// ---- optimizer_settings.c: a group may be TENSOR_ALL_GROUPS ----

void tn_start_settings(tn_optimizer *self);
const char *tn_setting_name(const tn_optimizer *self, int32_t number);
tensor_status tn_get_setting(const tn_optimizer *self, int32_t group, const char *name, double *value);
tensor_status tn_set_setting(tn_optimizer *self, int32_t group, const char *name, double value);

// Whether a group could be given all of these.
tensor_status tn_check_settings(const tn_optimizer *self, size_t group, const double *settings);

// ---- optimizer_step.c ----

tensor_status tn_optimizer_step(tn_optimizer *self);
tensor_status tn_optimizer_zero_grad(tn_optimizer *self);

// ---- schedules.c: these set the learning rates too ----

tensor_status tn_add_schedule(tn_optimizer *self, tn_rate_schedule schedule);
tensor_status tn_limit_schedule(tn_optimizer *self, int32_t number, int64_t first, int64_t end);
tensor_status tn_advance_schedule(tn_optimizer *self, int32_t number);  // or TENSOR_ALL_SCHEDULES

// NULL with the error set.
tn_rate_schedule *tn_find_schedule(const tn_optimizer *self, int32_t number);

// Makes a custom schedule give a group this rate, if it applies in its epoch.
tensor_status tn_schedule_rate(tn_optimizer *self, int32_t number, int32_t group, double rate);

// Gives a custom schedule a factor for every group, and returns them. NULL with the error set.
tn_tensor *tn_factors_of(const tn_optimizer *self, tn_rate_schedule *schedule);

// What the schedules make of a group's initial learning rate now.
double tn_scheduled_rate(const tn_optimizer *self, size_t group, double rate);

#endif

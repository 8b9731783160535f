// An optimizer: its parameters, their state, its settings and its schedules. One thread uses it at a time.
#ifndef TENUTO_CORE_TRAIN_OPTIMIZER_H
#define TENUTO_CORE_TRAIN_OPTIMIZER_H

#include "core/dispatch/op.h"
#include "core/files/dictionary.h"
#include "core/kernels/optim.h"
#include "core/tape/locks.h"
#include "core/train/constants.h"

// L-BFGS has these settings after those of every kind.
enum {
  TN_MAX_ITER = TN_SETTING_COUNT,
  TN_MAX_EVAL,
  TN_TOLERANCE_GRAD,
  TN_TOLERANCE_CHANGE,
  TN_HISTORY_SIZE,
  TN_STRONG_WOLFE,
  TN_MOST_SETTINGS
};

typedef struct tn_scaler tn_scaler;
typedef struct tn_lbfgs_step tn_lbfgs_step;

// State is made when it is first needed, as zeros. A graph may hold it, so from then on it is only written in place.
typedef struct {
  tn_tensor *slots[TN_SLOT_COUNT];
  tn_tensor *steps;      // an int64 on the parameter's device, which alone knows whether a step was skipped
  tn_dictionary *named;  // or NULL
  int32_t group;
  int32_t keeper;        // the rank that has its state, in a sharded optimizer
  uint8_t replacements;  // that the tensor had when it was added
} tn_parameter;

typedef enum {
  TN_STEP_SCHEDULE,
  TN_COSINE_SCHEDULE,
  TN_LINEAR_SCHEDULE,
  TN_CUSTOM_SCHEDULE,
  TN_ONE_CYCLE_SCHEDULE,
  TN_PLATEAU_SCHEDULE
} tn_schedule_kind;

typedef struct {
  double pct_start, div_factor, final_div_factor;
  double base_momentum, max_momentum;  // both 0 to leave the momentum alone
  bool is_linear, has_three_phases;
} tn_cycle;

typedef struct {
  double factor, threshold, eps;
  int64_t patience, cooldown;
  bool maximizes, is_absolute;
} tn_plateau;

// A change to the learning rates. It depends only on the epoch, or else on what its caller tells it.
typedef struct {
  tn_schedule_kind kind;
  int64_t period;
  double from, to;     // a linear one's factors. A step or a cosine has gamma or eta_min as `to`.
  int64_t first, end;  // of the epochs in which it applies
  int64_t epoch;
  int64_t is_retired;  // it had run its course when another was added
  // Float64 vectors on the CPU, or NULL. A custom one remembers its latest factor for each group, of which a missing
  // one is 1. A plateau remembers its best metric, the bad epochs since, and those that are left of its cooldown.
  tn_tensor *memory;
  tn_tensor *floors;  // a plateau's least rate for each group. The last serves later groups too.
  union {
    tn_cycle cycle;
    tn_plateau plateau;
  };
} tn_rate_schedule;

// An optimizer's dealings with its gradient scaler. All zeros is none.
typedef struct {
  tn_scaler *scaler;
  tn_tensor *round;  // the scaler's, while the gradients are unscaled, and otherwise 0
  tn_tensor *has_overflowed;
  uint32_t graph;  // that was being built when they were unscaled, or 0
  uint64_t calls;  // the scaler's, at that time
} tn_scaling;

typedef struct {
  tn_optimizer_kind kind;
  tn_spin_lock is_in_use;
  bool is_in_a_graph;   // which has fixed its parameters, and which state they have
  int32_t rank, ranks;  // among which it is sharded, or both 0
  double defaults[TN_MOST_SETTINGS];
  tn_vector parameters;  // of tn_parameter
  tn_vector groups;      // of the float64 tensors that hold their settings
  tn_vector schedules;   // of tn_rate_schedule
  tn_dictionary *named;  // state that belongs to no one parameter, or NULL
  tn_scaling scaling;
  tn_lbfgs_step *lbfgs_step;  // that is under way, or NULL
} tn_optimizer;

static inline bool tn_has_fused_step(tn_optimizer_kind kind) { return kind < TN_LBFGS; }

static inline int tn_setting_count(const tn_optimizer *self) {
  return self->kind == TN_LBFGS ? TN_MOST_SETTINGS : TN_SETTING_COUNT;
}

// For a place that holds a reference. Either may be NULL.
static inline void tn_replace(tn_tensor **place, tn_tensor *value) {
  tn_tensor *old = *place;
  *place = tn_retain(value);
  tn_release(old);
}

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

// These two take TENSOR_ALL_GROUPS too. While a graph is built, the second lists stand-ins.
tensor_status tn_check_group(const tn_optimizer *self, int32_t group);
tensor_status tn_list_parameters(const tn_optimizer *self, int32_t group, tn_vector *tensors);

tensor_status tn_check_not_replaced(const tn_optimizer *self, size_t index);

// These read a caller's real numbers, and wait for its device. The first gives a new float64 vector on the CPU, as a
// temporary. A `count` of 0 allows any but 0.
tn_tensor *tn_as_numbers(tn_tensor *given, const char *what, int64_t count);
tensor_status tn_single_number(tn_tensor *given, const char *what, double *value);

// Makes a plain number of a new tensor of rank 0 on the CPU, which a graph then reads in each run.
tn_tensor *tn_as_runtime_scalar(tn_tensor *tensor);

// These make state that the parameter still lacks, even while a graph is built. A slot is laid out like a dense
// parameter, and otherwise row-major.
tensor_status tn_make_slot(tn_parameter *parameter, tn_slot_id slot);
tensor_status tn_make_steps(tn_parameter *parameter);

// ---- named_state.c: an owner is the number of a parameter, or TENSOR_ALL_PARAMETERS ----

// PyTorch's name for a slot, or NULL for one that the kind lacks. The parameter's own stands for its count of steps.
const char *tn_public_slot_name(tn_optimizer_kind kind, tn_slot_id slot);

// "" after the last, or NULL with the error set.
const char *tn_state_name(const tn_optimizer *self, int32_t owner, int64_t number);

// The value is NULL where there is none. What the library's own step keeps comes as a temporary copy.
tensor_status tn_get_state(const tn_optimizer *self, int32_t owner, const char *name, tn_tensor **value);
tensor_status tn_set_state(tn_optimizer *self, int32_t owner, const char *name, tn_tensor *value);

// What was set, or NULL with no error. The owner has to exist.
tn_tensor *tn_named_state(const tn_optimizer *self, int32_t owner, const char *name);

// Where that is held, for as long as the optimizer lives. NULL with the error set.
tn_tensor **tn_place_for_state(tn_optimizer *self, int32_t owner, const char *name);

void tn_free_named_state(tn_dictionary *named);

// ---- sharding.c ----

static inline bool tn_is_kept_here(const tn_optimizer *self, const tn_parameter *parameter) {
  return parameter->keeper == self->rank;
}

tensor_status tn_shard_optimizer(tn_optimizer *self);

// Chooses the keepers of the parameters from `first` on.
void tn_choose_keepers(tn_optimizer *self, size_t first);

// Before any rank writes, all have to be ready to update the same parameters.
tensor_status tn_agree_on_step(const tn_optimizer *self, int32_t count, uint64_t digest);

// Every rank calls it. It gives a likeness of the optimizer, made of temporaries, in which each parameter has its state
// if `keeps`. That of one that is not sharded is itself. NULL, with the error set, on all ranks if on any.
const tn_optimizer *tn_with_all_state(const tn_optimizer *self, bool keeps);

// ---- scaler.c ----

tensor_status tn_forget_unscaling(tn_scaling *scaling);
void tn_free_scaling(const tn_scaling *scaling);

// ---- optimizer_settings.c: a group may be TENSOR_ALL_GROUPS ----

void tn_start_settings(tn_optimizer *self);
const char *tn_setting_name(const tn_optimizer *self, int32_t number);
tensor_status tn_get_setting(const tn_optimizer *self, int32_t group, const char *name, double *value);
tensor_status tn_set_setting(tn_optimizer *self, int32_t group, const char *name, double value);

// The same as a temporary plain number, which a graph reads in each run.
tn_tensor *tn_setting_as_number(const tn_optimizer *self, int32_t group, const char *name);

// Whether a group could be given all of these.
tensor_status tn_check_settings(const tn_optimizer *self, size_t group, const double *settings);

// ---- optimizer_step.c ----

tensor_status tn_check_has_step(const tn_optimizer *self);

// It changes nothing if `skips`, a bool of rank 0 that may be NULL, is true.
tensor_status tn_optimizer_step(tn_optimizer *self, tn_tensor *skips);

tensor_status tn_optimizer_zero_grad(tn_optimizer *self, bool sets_to_none);

// ---- schedules.c: these set the learning rates too ----

tensor_status tn_add_schedule(tn_optimizer *self, tn_rate_schedule schedule);
tensor_status tn_limit_schedule(tn_optimizer *self, int32_t number, int64_t first, int64_t end);
tensor_status tn_advance_schedule(tn_optimizer *self, int32_t number);  // or TENSOR_ALL_SCHEDULES

// NULL with the error set.
tn_rate_schedule *tn_find_schedule(const tn_optimizer *self, int32_t number);

// Makes a custom schedule give a group this rate, if it applies in its epoch.
tensor_status tn_schedule_rate(tn_optimizer *self, int32_t number, int32_t group, double rate);

// The same with a factor, which applies in turn with the other schedules. The group may be TENSOR_ALL_GROUPS.
tensor_status tn_schedule_factor(tn_optimizer *self, int32_t number, int32_t group, double factor);

// What checkpoints call a schedule's memory, or NULL if it has none.
const char *tn_name_of_memory(const tn_rate_schedule *schedule);

// That memory, with a custom schedule's factor for every group. NULL with the error set.
tn_tensor *tn_memory_of(const tn_optimizer *self, tn_rate_schedule *schedule);

// A temporary float64 vector of its kind, its epoch, whether it has retired, and its memory; and back.
tn_tensor *tn_get_schedule_state(const tn_optimizer *self, int32_t number);
tensor_status tn_set_schedule_state(tn_optimizer *self, int32_t number, tn_tensor *state);

bool tn_applies(const tn_rate_schedule *schedule);

// What the schedules make of a group's initial learning rate now.
double tn_scheduled_rate(const tn_optimizer *self, size_t group, double rate);

// ---- one_cycle.c ----

// `peaks` has one rate for all the groups, or one for each.
tensor_status tn_add_one_cycle(tn_optimizer *self, tn_tensor *peaks, int64_t total_steps, tn_cycle cycle);

// What it multiplies an initial rate by, and what it makes of a group's momentum, in its present epoch.
double tn_cycle_factor(const tn_rate_schedule *schedule);
void tn_cycle_momentum(const tn_optimizer *self, const tn_rate_schedule *schedule, double *settings);

// ---- plateau.c ----

tensor_status tn_add_plateau(tn_optimizer *self, tn_tensor *floors, tn_plateau plateau);

// Ends an epoch, in which the metric was this.
tensor_status tn_report_metric(tn_optimizer *self, int32_t number, double metric);

// ---- For those two, from schedules.c ----

// One finite rate of 0 or more for all the groups, or one for each, as tn_as_numbers gives them.
tn_tensor *tn_rates_for_groups(const tn_optimizer *self, tn_tensor *given, const char *what);

static inline double tn_rate_for(const tn_tensor *rates, size_t group) {
  return (
      (const double *)tn_data(rates))[(int64_t)group < rates->layout.count ? (int64_t)group : rates->layout.count - 1];
}

// These go around a change of the settings, which a graph on another thread may be reading. The second works out the
// scheduled ones again.
tensor_status tn_begin_change(const tn_optimizer *self, tn_locks *locks);
tensor_status tn_end_change(const tn_optimizer *self, const tn_locks *locks);

// From optimizer_settings.c. Schedules go on from the new rate, as if the initial one had been in proportion.
void tn_change_rate(const tn_optimizer *self, double *settings, double rate);

#endif

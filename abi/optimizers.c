// Entry points for optimizers and their schedules.
#include "abi/optimizers.h"

#include "abi/lists.h"
#include "abi/objects.h"

static void free_optimizer(const tn_memory *memory) { tn_optimizer_free(memory->context); }

tn_optimizer *tn_take_optimizer(const char *operation, const tensor_optimizer_t *handle) {
  tn_optimizer *optimizer = tn_object_of(operation, handle, free_optimizer);
  if (!optimizer || tn_try_lock(&optimizer->is_in_use)) return optimizer;
  return tn_fail_null(TENSOR_ERROR_BUSY, "%s: the optimizer is in use", operation);
}

tensor_status tn_check_not_building(const char *operation) {
  if (!tn_trace_now()) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_GRAPH, "%s: a graph cannot hold this; call it outside the compiled function", operation);
}

// One call's use of an optimizer. If that is NULL, the call has failed.
typedef struct {
  tn_lists lists;
  tn_optimizer *optimizer;
} use;

static use begin_in_any_graph(const char *operation, const tensor_optimizer_t *handle) {
  tn_lists lists = tn_lists_open(operation);
  return (use){lists, tn_take_optimizer(operation, handle)};
}

static use begin(const char *operation, const tensor_optimizer_t *handle) {
  if (handle && tn_check_not_building(operation) != TENSOR_OK) return (use){tn_lists_open(operation), NULL};
  return begin_in_any_graph(operation, handle);
}

// Takes the status of the work, if there was any.
static tensor_status finish(use *self, tensor_status status) {
  if (self->optimizer) tn_return_optimizer(self->optimizer);
  status = self->optimizer ? tn_finish(self->lists.operation, status) : tn_failure();
  tn_lists_close(&self->lists);
  return status;
}

// Finishes a use, after some work on its optimizer if it has one.
#define FINISH(self, work) finish(&(self), (self).optimizer ? (work) : TENSOR_OK)

// ---- Optimizers ----

tensor_optimizer_t *tensor_optimizer_create(const char *kind) {
  return tn_hand_out_object("optimizer_create", tn_take_text("kind", kind) ? tn_optimizer_new(kind) : NULL,
                            free_optimizer);
}

tensor_status tensor_optimizer_release(tensor_optimizer_t *optimizer) {
  return tn_release_object("optimizer_release", optimizer, free_optimizer);
}

int32_t tensor_optimizer_add_group(tensor_optimizer_t *optimizer, const tensor_t *const *tensors,
                                   int32_t tensor_count) {
  use self = begin("optimizer_add_group", optimizer);
  tn_tensors listed;
  if (!self.optimizer || tn_hold_tensors(&self.lists, "tensors", tensors, tensor_count, false, &listed) != TENSOR_OK) {
    return finish(&self, TENSOR_OK), -1;
  }
  int32_t group = (int32_t)self.optimizer->groups.count;
  return finish(&self, tn_add_group(self.optimizer, listed)) == TENSOR_OK ? group : -1;
}

tensor_status tensor_optimizer_set(tensor_optimizer_t *optimizer, int32_t group, const char *name, double value) {
  use self = begin("optimizer_set", optimizer);
  return FINISH(self, tn_take_text("name", name) ? tn_set_setting(self.optimizer, group, name, value) : tn_failure());
}

double tensor_optimizer_get(const tensor_optimizer_t *optimizer, int32_t group, const char *name) {
  use self = begin("optimizer_get", optimizer);
  double value = -1;
  FINISH(self, tn_take_text("name", name) ? tn_get_setting(self.optimizer, group, name, &value) : tn_failure());
  return value;
}

const char *tensor_optimizer_setting_name(const tensor_optimizer_t *optimizer, int32_t number) {
  use self = begin_in_any_graph("optimizer_setting_name", optimizer);
  const char *name = self.optimizer ? tn_setting_name(self.optimizer, number) : NULL;
  return finish(&self, TENSOR_OK), name;
}

static tensor_status timed_step(tn_optimizer *optimizer) {
  tn_timing timing;
  tn_begin_timed(&timing);
  tensor_status status = tn_optimizer_step(optimizer);
  for (size_t i = 0; timing.is_timed && i < optimizer->parameters.count; i++) {
    for (int slot = 0; slot < TN_SLOT_COUNT; slot++) tn_count_in_profile(tn_parameter_at(optimizer, i)->slots[slot]);
  }
  tn_end_timed(&timing, "optimizer_step", false);
  return status;
}

tensor_status tensor_optimizer_step(tensor_optimizer_t *optimizer) {
  use self = begin_in_any_graph("optimizer_step", optimizer);
  return FINISH(self, timed_step(self.optimizer));
}

tensor_status tensor_optimizer_zero_grad(tensor_optimizer_t *optimizer) {
  use self = begin_in_any_graph("optimizer_zero_grad", optimizer);
  return FINISH(self, tn_optimizer_zero_grad(self.optimizer));
}

// ---- Schedules ----

static int32_t add_schedule(const char *operation, tensor_optimizer_t *optimizer, tn_rate_schedule schedule) {
  use self = begin(operation, optimizer);
  int32_t number = self.optimizer ? (int32_t)self.optimizer->schedules.count : -1;
  return FINISH(self, tn_add_schedule(self.optimizer, schedule)) == TENSOR_OK ? number : -1;
}

int32_t tensor_schedule_step(tensor_optimizer_t *optimizer, int64_t step_size, double gamma) {
  return add_schedule("schedule_step", optimizer, (tn_rate_schedule){TN_STEP_SCHEDULE, step_size, .to = gamma});
}

int32_t tensor_schedule_cosine(tensor_optimizer_t *optimizer, int64_t t_max, double eta_min) {
  return add_schedule("schedule_cosine", optimizer, (tn_rate_schedule){TN_COSINE_SCHEDULE, t_max, .to = eta_min});
}

int32_t tensor_schedule_linear(tensor_optimizer_t *optimizer, double start_factor, double end_factor,
                               int64_t total_iters) {
  return add_schedule("schedule_linear", optimizer,
                      (tn_rate_schedule){TN_LINEAR_SCHEDULE, total_iters, .from = start_factor, .to = end_factor});
}

int32_t tensor_schedule_custom(tensor_optimizer_t *optimizer) {
  return add_schedule("schedule_custom", optimizer, (tn_rate_schedule){TN_CUSTOM_SCHEDULE, .period = 1});
}

tensor_status tensor_schedule_set_rate(tensor_optimizer_t *optimizer, int32_t schedule, int32_t group, double lr) {
  use self = begin("schedule_set_rate", optimizer);
  return FINISH(self, tn_schedule_rate(self.optimizer, schedule, group, lr));
}

tensor_status tensor_schedule_limit(tensor_optimizer_t *optimizer, int32_t schedule, int64_t first, int64_t end) {
  use self = begin("schedule_limit", optimizer);
  return FINISH(self, tn_limit_schedule(self.optimizer, schedule, first, end));
}

tensor_status tensor_schedule_advance(tensor_optimizer_t *optimizer, int32_t schedule) {
  use self = begin("schedule_advance", optimizer);
  return FINISH(self, tn_advance_schedule(self.optimizer, schedule));
}

int64_t tensor_schedule_epoch(const tensor_optimizer_t *optimizer, int32_t schedule) {
  use self = begin("schedule_epoch", optimizer);
  const tn_rate_schedule *found = self.optimizer ? tn_find_schedule(self.optimizer, schedule) : NULL;
  int64_t epoch = found ? found->epoch : -1;
  return finish(&self, found ? TENSOR_OK : TENSOR_ERROR_INDEX), epoch;
}

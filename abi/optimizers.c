// Entry points for optimizers.
#include "abi/optimizers.h"

#include "abi/objects.h"
#include "core/dispatch/temporaries.h"
#include "core/train/lbfgs.h"
#include "core/train/scaler.h"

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

tn_optimizer_use tn_use_in_any_graph(const char *operation, const tensor_optimizer_t *handle) {
  tn_lists lists = tn_lists_open(operation);
  return (tn_optimizer_use){lists, tn_take_optimizer(operation, handle), NULL};
}

tn_optimizer_use tn_use_optimizer(const char *operation, const tensor_optimizer_t *handle) {
  if (handle && tn_check_not_building(operation) != TENSOR_OK)
    return (tn_optimizer_use){.lists = tn_lists_open(operation)};
  return tn_use_in_any_graph(operation, handle);
}

tn_optimizer_use tn_use_with_tensor(const char *operation, const tensor_optimizer_t *handle, const tensor_t *tensor) {
  tn_optimizer_use self = tn_use_optimizer(operation, handle);
  if (self.optimizer && !(self.tensor = tn_operand(operation, tensor))) {
    tn_return_optimizer(self.optimizer);
    self.optimizer = NULL;
  }
  return self;
}

tensor_status tn_end_optimizer_use(tn_optimizer_use *self, tensor_status status) {
  if (self->optimizer) tn_return_optimizer(self->optimizer);
  status = self->optimizer ? tn_finish(self->lists.operation, status) : tn_failure();
  tn_lists_close(&self->lists);
  return status;
}

tensor_t *tn_end_with_tensor(tn_optimizer_use *self, tn_tensor *result) {
  if (self->optimizer) tn_return_optimizer(self->optimizer);
  tensor_t *handle = NULL;
  if (self->optimizer) handle = result == &tn_absent ? TN_NONE : tn_hand_out(self->lists.operation, tn_retain(result));
  tn_lists_close(&self->lists);
  return handle;
}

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
  tn_optimizer_use self = tn_use_optimizer("optimizer_add_group", optimizer);
  tn_tensors listed;
  if (!self.optimizer || tn_hold_tensors(&self.lists, "tensors", tensors, tensor_count, false, &listed) != TENSOR_OK) {
    return tn_end_optimizer_use(&self, TENSOR_OK), -1;
  }
  int32_t group = (int32_t)self.optimizer->groups.count;
  return tn_end_optimizer_use(&self, tn_add_group(self.optimizer, listed)) == TENSOR_OK ? group : -1;
}

tensor_status tensor_optimizer_set(tensor_optimizer_t *optimizer, int32_t group, const char *name, double value) {
  tn_optimizer_use self = tn_use_optimizer("optimizer_set", optimizer);
  return TN_FINISH(self,
                   tn_take_text("name", name) ? tn_set_setting(self.optimizer, group, name, value) : tn_failure());
}

double tensor_optimizer_get(const tensor_optimizer_t *optimizer, int32_t group, const char *name) {
  tn_optimizer_use self = tn_use_optimizer("optimizer_get", optimizer);
  double value = -1;
  TN_FINISH(self, tn_take_text("name", name) ? tn_get_setting(self.optimizer, group, name, &value) : tn_failure());
  return value;
}

const char *tensor_optimizer_setting_name(const tensor_optimizer_t *optimizer, int32_t number) {
  tn_optimizer_use self = tn_use_in_any_graph("optimizer_setting_name", optimizer);
  const char *name = self.optimizer ? tn_setting_name(self.optimizer, number) : NULL;
  return tn_end_optimizer_use(&self, TENSOR_OK), name;
}

tensor_status tn_timed_step(tn_optimizer *optimizer, tn_scaler *scaler) {
  tn_timing timing;
  tn_begin_timed(&timing);
  tensor_status status = scaler ? tn_scaled_step(scaler, optimizer) : tn_optimizer_step(optimizer, NULL);
  for (size_t i = 0; timing.is_timed && i < optimizer->parameters.count; i++) {
    for (int slot = 0; slot < TN_SLOT_COUNT; slot++) tn_count_in_profile(tn_parameter_at(optimizer, i)->slots[slot]);
  }
  tn_end_timed(&timing, "optimizer_step", false);
  return status;
}

tensor_status tensor_optimizer_step(tensor_optimizer_t *optimizer) {
  tn_optimizer_use self = tn_use_in_any_graph("optimizer_step", optimizer);
  return TN_FINISH(self, tn_timed_step(self.optimizer, NULL));
}

tensor_status tensor_optimizer_zero_grad(tensor_optimizer_t *optimizer) {
  tn_optimizer_use self = tn_use_in_any_graph("optimizer_zero_grad", optimizer);
  return TN_FINISH(self, tn_optimizer_zero_grad(self.optimizer, true));
}

tensor_status tensor_optimizer_set_grads_to_zeros(tensor_optimizer_t *optimizer) {
  tn_optimizer_use self = tn_use_in_any_graph("optimizer_zero_grad", optimizer);
  return TN_FINISH(self, tn_optimizer_zero_grad(self.optimizer, false));
}

// ---- For a step of the caller's own ----

int32_t tensor_optimizer_group_count(const tensor_optimizer_t *optimizer) {
  tn_optimizer_use self = tn_use_in_any_graph("optimizer_group_count", optimizer);
  int32_t count = self.optimizer ? (int32_t)self.optimizer->groups.count : -1;
  return tn_end_optimizer_use(&self, TENSOR_OK), count;
}

static tensor_status list_present_parameters(const tn_optimizer *optimizer, int32_t group, tn_vector *listed) {
  for (size_t i = 0; i < optimizer->parameters.count; i++) TN_TRY(tn_check_not_replaced(optimizer, i));
  return tn_list_parameters(optimizer, group, listed);
}

int64_t tensor_optimizer_parameters(const tensor_optimizer_t *optimizer, int32_t group, tensor_t **results,
                                    int64_t capacity) {
  tn_lists lists = tn_lists_open("optimizer_parameters");
  tn_optimizer *found = tn_take_optimizer(lists.operation, optimizer);
  tn_vector listed = {0};
  int64_t count = -1;
  if (found && tn_finish(lists.operation, list_present_parameters(found, group, &listed)) == TENSOR_OK) {
    count = tn_hand_out_if_room(lists.operation, (tn_tensors){listed.items, (int32_t)listed.count}, results, capacity);
  }
  if (found) tn_return_optimizer(found);
  tn_vector_free(&listed, sizeof(tn_tensor *));
  tn_lists_close(&lists);
  return count;
}

tensor_t *tensor_optimizer_number(const tensor_optimizer_t *optimizer, int32_t group, const char *name) {
  tn_optimizer_use self = tn_use_in_any_graph("optimizer_number", optimizer);
  return TN_GIVE(self, tn_take_text("name", name) ? tn_setting_as_number(self.optimizer, group, name) : NULL);
}

static tn_tensor *state_or_absent(const tn_optimizer *optimizer, int32_t parameter, const char *name) {
  tn_tensor *value = NULL;
  if (!tn_take_text("name", name) || tn_get_state(optimizer, parameter, name, &value) != TENSOR_OK) return NULL;
  if (value && value->is_number && tn_trace_now()) {
    return tn_fail_null(TENSOR_ERROR_GRAPH, "\"%s\" is a plain number, which a graph would keep; use a tensor", name);
  }
  return value ? tn_temporary(tn_retain(value)) : &tn_absent;
}

tensor_t *tensor_optimizer_state(const tensor_optimizer_t *optimizer, int32_t parameter, const char *name) {
  tn_optimizer_use self = tn_use_in_any_graph("optimizer_state", optimizer);
  return TN_GIVE(self, state_or_absent(self.optimizer, parameter, name));
}

tensor_status tensor_optimizer_set_state(tensor_optimizer_t *optimizer, int32_t parameter, const char *name,
                                         const tensor_t *kept) {
  const char *operation = "optimizer_set_state";
  tn_optimizer_use self =
      kept == TN_NONE ? tn_use_optimizer(operation, optimizer) : tn_use_with_tensor(operation, optimizer, kept);
  return TN_FINISH(
      self, tn_take_text("name", name) ? tn_set_state(self.optimizer, parameter, name, self.tensor) : tn_failure());
}

const char *tensor_optimizer_state_name(const tensor_optimizer_t *optimizer, int32_t parameter, int32_t number) {
  tn_optimizer_use self = tn_use_in_any_graph("optimizer_state_name", optimizer);
  const char *name = self.optimizer ? tn_state_name(self.optimizer, parameter, number) : NULL;
  return tn_end_optimizer_use(&self, name ? TENSOR_OK : tn_failure()), name;
}

// ---- L-BFGS ----

int32_t tensor_lbfgs_continue(tensor_optimizer_t *optimizer, const tensor_t *loss) {
  tn_optimizer_use self = tn_use_with_tensor("lbfgs_step", optimizer, loss);
  bool wants_more = false;
  return TN_FINISH(self, tn_lbfgs_continue(self.optimizer, self.tensor, &wants_more)) == TENSOR_OK ? wants_more : -1;
}

tensor_status tensor_lbfgs_cancel(tensor_optimizer_t *optimizer) {
  tn_optimizer_use self = tn_use_optimizer("lbfgs_step", optimizer);
  return TN_FINISH(self, tn_lbfgs_cancel(self.optimizer));
}

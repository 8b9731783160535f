// What an optimizer holds.
#include "core/train/optimizer.h"

#include <string.h>

#include "core/dispatch/operands.h"
#include "core/dispatch/program.h"
#include "core/graph/trace.h"
#include "core/tape/leaf.h"
#include "core/train/lbfgs.h"

const char *const tn_optimizer_names[] = {[TN_SGD] = "sgd",         [TN_ADAM] = "adam",   [TN_ADAMW] = "adamw",
                                          [TN_RMSPROP] = "rmsprop", [TN_LBFGS] = "lbfgs", [TN_CUSTOM] = "custom"};

tn_optimizer *tn_optimizer_new(const char *kind) {
  for (tn_optimizer_kind each = 0; each < TN_OPTIMIZER_KIND_COUNT; each++) {
    if (strcmp(kind, tn_optimizer_names[each]) != 0) continue;
    tn_optimizer *self = tn_allocate(sizeof *self);
    if (!self) return NULL;
    *self = (tn_optimizer){.kind = each};
    tn_start_settings(self);
    return self;
  }
  return tn_fail_null(TENSOR_ERROR_ARGUMENT,
                      "the kind is \"%.40s\", not one of sgd, adam, adamw, rmsprop, lbfgs, custom", kind);
}

static void keep_parameters(tn_optimizer *self, size_t count) {
  while (self->parameters.count > count) {
    tn_parameter *last = tn_parameter_at(self, --self->parameters.count);
    for (int slot = 0; slot < TN_SLOT_COUNT; slot++) tn_release(last->slots[slot]);
    tn_release(last->steps);
    tn_free_named_state(last->named);
  }
}

void tn_optimizer_free(tn_optimizer *self) {
  keep_parameters(self, 0);
  for (size_t group = 0; group < self->groups.count; group++) tn_release(tn_group_at(self, group));
  for (size_t i = 0; i < self->schedules.count; i++) {
    tn_release(tn_schedule_at(self, i)->memory);
    tn_release(tn_schedule_at(self, i)->floors);
  }
  tn_free_named_state(self->named);
  tn_free_scaling(&self->scaling);
  tn_lbfgs_step_free(self->lbfgs_step);
  tn_vector_free(&self->parameters, sizeof(tn_parameter));
  tn_vector_free(&self->groups, sizeof(tn_tensor *));
  tn_vector_free(&self->schedules, sizeof(tn_rate_schedule));
  tn_free(self, sizeof *self);
}

// ---- Groups ----

static tensor_status check_parameter(const tn_optimizer *self, tn_tensor *tensor) {
  TN_TRY(tn_check_has_values(tensor));
  if (tensor->is_number || tn_dtype_level(tensor->dtype) != 2) {
    return tn_fail(TENSOR_ERROR_DTYPE, "a parameter is a tensor of reals, not %s",
                   tensor->is_number ? "a plain number" : tn_dtype_name(tensor->dtype));
  }
  if (!tensor->block_type) TN_TRY(tn_check_writable(tensor));  // blocks never have a gradient, so no step writes them
  bool is_leaf;
  TN_TRY(tn_is_leaf(tensor, &is_leaf));
  if (!is_leaf) return tn_fail(TENSOR_ERROR_TAPE, "the parameter %s is not a leaf", tn_describe(tensor).text);
  for (size_t i = 0; i < self->parameters.count; i++) {
    const tn_tensor *earlier = tn_parameter_at(self, i)->slots[TN_SLOT_PARAMETER];
    if (earlier != tensor && !tn_may_overlap(earlier, tensor)) continue;
    return tn_fail(TENSOR_ERROR_ARGUMENT, "%s is parameter %zu already, or shares memory with it",
                   tn_describe(tensor).text, i);
  }
  return TENSOR_OK;
}

static tensor_status add_group(tn_optimizer *self, tn_tensors tensors) {
  for (int32_t i = 0; i < tensors.length; i++) {
    TN_TRY(check_parameter(self, tensors.items[i]));
    tn_parameter *parameter = tn_vector_push(&self->parameters, sizeof *parameter);
    if (!parameter) return TENSOR_ERROR_MEMORY;
    *parameter = (tn_parameter){{tn_retain(tensors.items[i])},
                                .group = (int32_t)self->groups.count,
                                .replacements = tn_replacements(tensors.items[i])};
  }
  tn_tensor *settings = tn_empty(TN_LIST(tn_setting_count(self)), TN_F64, TENSOR_CPU);
  TN_TRY(tn_give(&self->groups, settings));
  double *values =
      memcpy(tn_data(tn_retain(settings)), self->defaults, (size_t)tn_setting_count(self) * sizeof(double));
  values[TN_LR] = tn_scheduled_rate(self, self->groups.count - 1, values[TN_INITIAL_LR]);
  return TENSOR_OK;
}

tensor_status tn_add_group(tn_optimizer *self, tn_tensors parameters) {
  if (self->is_in_a_graph) {
    return tn_fail(TENSOR_ERROR_GRAPH, "a graph holds this optimizer's step, which would leave out a new group");
  }
  if (self->kind == TN_LBFGS && self->groups.count) return tn_fail(TENSOR_ERROR_ARGUMENT, "lbfgs takes only one group");
  size_t count = self->parameters.count;
  tensor_status status = add_group(self, parameters);
  if (status != TENSOR_OK) keep_parameters(self, count);
  tn_choose_keepers(self, count);
  return status;
}

tensor_status tn_check_group(const tn_optimizer *self, int32_t group) {
  if (group == TENSOR_ALL_GROUPS || (group >= 0 && (size_t)group < self->groups.count)) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_INDEX, "group %d is out of range for %zu groups", group, self->groups.count);
}

tensor_status tn_list_parameters(const tn_optimizer *self, int32_t group, tn_vector *tensors) {
  TN_TRY(tn_check_group(self, group));
  tn_tracer *trace = tn_trace_now();
  for (size_t i = 0; i < self->parameters.count; i++) {
    if (group >= 0 && tn_parameter_at(self, i)->group != group) continue;
    tn_tensor *tensor = tn_parameter_at(self, i)->slots[TN_SLOT_PARAMETER];
    TN_TRY(tn_give(tensors, trace ? tn_stand_in_for(trace, tensor) : tensor));
  }
  return TENSOR_OK;
}

tensor_status tn_check_not_replaced(const tn_optimizer *self, size_t index) {
  const tn_parameter *parameter = tn_parameter_at(self, index);
  if (tn_replacements(parameter->slots[TN_SLOT_PARAMETER]) == parameter->replacements) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_ARGUMENT, "a module's to() replaced parameter %zu; make the optimizer after it", index);
}

// ---- Numbers ----

tn_tensor *tn_as_numbers(tn_tensor *given, const char *what, int64_t count) {
  if (!given) return NULL;
  if (tn_is_complex(given->dtype)) return tn_fail_null(TENSOR_ERROR_DTYPE, "%s is complex", what);
  if (count ? given->layout.count != count : !given->layout.count) {
    return tn_fail_null(TENSOR_ERROR_SHAPE, "%s %s has %lld numbers, not %lld", what, tn_describe(given).text,
                        (long long)given->layout.count, (long long)(count ?: 1));
  }
  tn_tensor *numbers = tn_empty(TN_LIST(given->layout.count), TN_F64, TENSOR_CPU);
  given = given->is_number ? given : tn_flattened(tn_temporary(tn_tensor_detach(given)));
  return numbers && tn_copy_into(numbers, given) == TENSOR_OK ? numbers : NULL;
}

tensor_status tn_single_number(tn_tensor *given, const char *what, double *value) {
  const tn_tensor *numbers = tn_as_numbers(given, what, 1);
  if (numbers) *value = *(const double *)tn_data(numbers);
  return numbers ? TENSOR_OK : tn_failure();
}

tn_tensor *tn_as_runtime_scalar(tn_tensor *tensor) {
  if (tensor) tensor->is_number = tensor->storage->memory.read_only = true;
  return tensor;
}

// ---- State ----

static tensor_status make_zeros(tn_tensor **state, const tn_layout *layout, tn_dtype dtype, tensor_device_t device) {
  tn_deferral *deferral = tn_exchange_deferral(NULL);
  tn_tensor *zeros = tn_temporary(tn_tensor_new(layout, dtype, device));
  if (zeros && tn_fill_with(zeros, 0) == TENSOR_OK) *state = tn_retain(zeros);
  tn_exchange_deferral(deferral);
  return *state ? TENSOR_OK : tn_failure();
}

tensor_status tn_make_slot(tn_parameter *parameter, tn_slot_id slot) {
  if (parameter->slots[slot]) return TENSOR_OK;
  const tn_tensor *tensor = parameter->slots[TN_SLOT_PARAMETER];
  tn_layout layout;
  tn_layout_row_major_like(&layout, &tensor->layout);
  if (tn_is_dense(tensor)) tn_layout_order_like(&layout, &tensor->layout);
  return make_zeros(&parameter->slots[slot], &layout, tn_working_dtype(tensor->dtype), tn_device(tensor));
}

tensor_status tn_make_steps(tn_parameter *parameter) {
  if (parameter->steps) return TENSOR_OK;
  return make_zeros(&parameter->steps, &(tn_layout){.count = 1}, TN_I64,
                    tn_device(parameter->slots[TN_SLOT_PARAMETER]));
}

// An optimizer's part of a checkpoint, or its state dict. That may leave out the settings, the schedules and the
// scaler.
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/dispatch/operands.h"
#include "core/train/loading.h"
#include "core/train/scaler.h"

static bool is_left_out(const tn_loading *self, const char *name) {
  return !self->run && !tn_file_find(self->file, name);
}

static tn_tensor *found_table(tn_loading *self, const char *name, tn_dtype dtype, int64_t rows, int64_t columns) {
  return tn_copy(tn_to_device(tn_found_as(self, name, dtype, TN_LIST(rows, columns)), TENSOR_CPU));
}

// Each row of the tables of parameters and schedules begins with something that has to match, and a count of steps.
static tensor_status check_row(const int64_t *row, int64_t own, const char *what, size_t index, const char *aspect) {
  if (row[0] != own) return tn_fail(TENSOR_ERROR_FILE, "its %s %zu is of another %s", what, index, aspect);
  if (row[1] < 0) return tn_fail(TENSOR_ERROR_FILE, "its %s %zu has taken %" PRId64 " steps", what, index, row[1]);
  return TENSOR_OK;
}

// ---- Named state ----

// A tensor is written in place where it can be, since a graph or the caller may hold it.
static tensor_status plan_named(tn_loading *self, tn_tensor **place, const char *name, bool is_number,
                                tensor_device_t device) {
  tn_tensor *source = tn_found(self, name), *old = *place;
  if (!source) return tn_failure();
  if (!is_number && old && !old->is_number && old->dtype == source->dtype &&
      tn_same_shape(&old->layout, &source->layout) && !old->storage->memory.read_only &&
      !tn_layout_repeats(&old->layout)) {
    return tn_plan_tensor(self, old, name) ?: tn_plan_replacement(self, place, tn_temporary(tn_retain(old)));
  }
  const tn_dtype widest =
      (tn_dtype[]){TN_BOOL, source->dtype == TN_U64 ? TN_U64 : TN_I64, TN_F64, TN_C128}[tn_dtype_level(source->dtype)];
  if (is_number) source = tn_found_as(self, name, widest, (tn_list){0});
  tn_tensor *value = tn_copy(tn_to_device(source, is_number ? TENSOR_CPU : device));
  if (value && is_number) value = tn_temporary(tn_tensor_number(widest, tn_data(value)));
  return value ? tn_plan_replacement(self, place, value) : tn_failure();
}

// What the file lacks is dropped.
static tensor_status plan_named_state(tn_loading *self, tn_optimizer *optimizer, int32_t number, int32_t owner,
                                      int64_t position) {
  const tn_parameter *nearest = optimizer->parameters.count ? tn_parameter_at(optimizer, owner < 0 ? 0 : owner) : NULL;
  const tensor_device_t device = nearest ? tn_device(nearest->slots[TN_SLOT_PARAMETER]) : TENSOR_CPU;
  const tn_dictionary *named = owner >= 0 && nearest ? nearest->named : optimizer->named;
  for (int64_t i = 0; named && i < (int64_t)named->order.count; i++) {
    TN_TRY(tn_plan_replacement(self, &tn_dictionary_at(named, i)->tensor, NULL));
  }
  for (int is_number = 0; is_number < 2 && !self->is_format_1; is_number++) {
    const tn_entry_name prefix = tn_name_of_state(number, position, is_number, "");
    const size_t bytes = strlen(prefix.text);
    for (int64_t i = 0; i < tn_file_count(self->file); i++) {
      const char *name = tn_file_name(self->file, i);
      if (strncmp(name, prefix.text, bytes) != 0) continue;
      tn_tensor **place = tn_place_for_state(optimizer, owner, name + bytes);
      TN_TRY(place ? plan_named(self, place, name, is_number, device) : tn_failure());
    }
  }
  return TENSOR_OK;
}

// ---- Parameters ----

// Format 1 has what rounding took from the parameter, in place of its master.
static tn_tensor *master_from_residual(tn_loading *self, tn_tensor *parameter, const char *name) {
  tn_shape shape = tn_shape_of(&parameter->layout);
  tn_tensor *residual = tn_found_as(self, name, TN_F32, tn_sizes(&shape)), *rounded = NULL;
  for (int32_t i = 0; !rounded && i < self->run->tensors.length; i++) {
    if (tn_is_alias(self->run->tensors.items[i], parameter)) rounded = tn_file_find(self->file, self->run->names[i]);
  }
  if (!residual || (rounded && !tn_same_shape(&rounded->layout, &parameter->layout))) return residual;
  return tn_add(residual, rounded ?: tn_to_device(tn_temporary(tn_tensor_detach(parameter)), TENSOR_CPU));
}

// State that the file lacks had not been needed yet, and so is zeros.
static tensor_status plan_slots(tn_loading *self, tn_optimizer_kind kind, tn_parameter *parameter, int32_t number,
                                int64_t position, int64_t steps) {
  tn_tensor *tensor = parameter->slots[TN_SLOT_PARAMETER];
  for (tn_slot_id slot = TN_SLOT_PARAMETER + 1; slot < TN_SLOT_COUNT; slot++) {
    bool is_residual = self->is_format_1 && slot == TN_SLOT_MASTER && tn_is_half(tensor->dtype);
    tn_entry_name name = is_residual ? tn_name_of_part(number, (size_t)position, "residual")
                                     : tn_name_of_slot(number, (size_t)position, kind, slot);
    if (position >= 0 && tn_file_find(self->file, name.text)) {
      TN_TRY(tn_make_slot(parameter, slot));
      TN_TRY(is_residual ? tn_plan_copy(self, parameter->slots[slot], master_from_residual(self, tensor, name.text))
                         : tn_plan_tensor(self, parameter->slots[slot], name.text));
    } else if (parameter->slots[slot]) {
      TN_TRY(tn_plan_copy(self, parameter->slots[slot], tn_integer(0)));
    }
  }
  if (!parameter->steps && !steps) return TENSOR_OK;
  TN_TRY(tn_make_steps(parameter));
  return tn_plan_copy(self, parameter->steps, tn_integer(steps));
}

// Another rank loads it.
static tensor_status pass_over_slots(tn_loading *self, tn_optimizer_kind kind, int32_t number, int64_t position) {
  for (tn_slot_id slot = TN_SLOT_PARAMETER + 1; position >= 0 && slot < TN_SLOT_COUNT; slot++) {
    const tn_entry_name name = tn_name_of_slot(number, (size_t)position, kind, slot);
    if (tn_file_find(self->file, name.text) && !tn_found(self, name.text)) return tn_failure();
  }
  return TENSOR_OK;
}

static tensor_status plan_parameters(tn_loading *self, tn_optimizer *optimizer, int32_t number) {
  tn_entry_name name = tn_name_in_optimizer(number, "parameters");
  tn_tensor *table = tn_found(self, name.text);
  if (table) table = found_table(self, name.text, TN_I64, table->layout.count / 2, 2);
  tn_tensor *positions = table ? tn_empty(TN_LIST((int64_t)optimizer->parameters.count), TN_I64, TENSOR_CPU) : NULL;
  if (!positions) return tn_failure();
  // The parameters of a state dict have no keys.
  const tn_checkpoint alone = {.optimizers = &optimizer, .optimizer_count = 1};
  tn_matching match = {self->run ?: &alone,    self->file,        self->run ? number : 0,
                       (void *)tn_data(table), tn_size(table, 0), (int64_t *)tn_data(positions)};
  TN_TRY((self->is_format_1 || !self->run ? tn_match_by_position : tn_match_by_name)(&match));
  for (size_t i = 0; i < optimizer->parameters.count; i++) {
    tn_parameter *parameter = tn_parameter_at(optimizer, i);
    int64_t position = match.positions[i];
    if (optimizer->kind == TN_LBFGS && position != (int64_t)i) {
      return tn_fail(TENSOR_ERROR_FILE, "its lbfgs has the parameters in another order");
    }
    if (position >= 0) {
      TN_TRY(check_row(match.saved[position], parameter->group, "parameter", (size_t)position, "group"));
      TN_TRY(plan_named_state(self, optimizer, number, (int32_t)i, position));
    }
    if (!tn_has_fused_step(optimizer->kind)) continue;
    const int64_t steps = position < 0 ? 0 : match.saved[position][1];
    TN_TRY(tn_is_kept_here(optimizer, parameter) ? plan_slots(self, optimizer->kind, parameter, number, position, steps)
                                                 : pass_over_slots(self, optimizer->kind, number, position));
  }
  return TENSOR_OK;
}

// ---- The rest ----

static tensor_status plan_schedules(tn_loading *self, tn_optimizer *optimizer, int32_t number) {
  const tn_entry_name name = tn_name_in_optimizer(number, "schedules");
  if (is_left_out(self, name.text)) return TENSOR_OK;
  // Format 1 knows no custom schedules, and retires none.
  int64_t count = 0, columns = self->is_format_1 ? 2 : 3;
  for (size_t i = 0; i < optimizer->schedules.count; i++) {
    count += !self->is_format_1 || tn_schedule_at(optimizer, i)->kind != TN_CUSTOM_SCHEDULE;
  }
  tn_tensor *table = found_table(self, name.text, TN_I64, count, columns);
  if (!table) return tn_failure();
  const int64_t *row = (const int64_t *)tn_data(table);
  for (size_t i = 0; i < optimizer->schedules.count; i++) {
    tn_rate_schedule *schedule = tn_schedule_at(optimizer, i);
    if (schedule->kind == TN_CUSTOM_SCHEDULE && self->is_format_1) continue;
    TN_TRY(check_row(row, schedule->kind, "schedule", i, "kind"));
    if (tn_name_of_memory(schedule)) {
      TN_TRY(tn_plan_tensor(self, tn_memory_of(optimizer, schedule),
                            tn_name_of_part(number, i, tn_name_of_memory(schedule)).text));
    }
    TN_TRY(tn_plan_integer(self, &schedule->epoch, row[1]));
    TN_TRY(tn_plan_integer(self, &schedule->is_retired, !self->is_format_1 && row[2]));
    row += columns;
  }
  return TENSOR_OK;
}

static tensor_status plan_settings(tn_loading *self, tn_optimizer *optimizer, int32_t number) {
  const tn_entry_name name = tn_name_in_optimizer(number, "settings");
  if (is_left_out(self, name.text)) return TENSOR_OK;
  const int64_t columns = tn_setting_count(optimizer);
  tn_tensor *settings = found_table(self, name.text, TN_F64, (int64_t)optimizer->groups.count, columns);
  if (!settings) return tn_failure();
  for (size_t group = 0; group < optimizer->groups.count; group++) {
    TN_TRY(tn_check_settings(optimizer, group, (const double *)tn_data(settings) + group * columns));
    TN_TRY(tn_plan_copy(self, tn_group_at(optimizer, group), tn_select(settings, 0, (int64_t)group)));
  }
  return TENSOR_OK;
}

// A run that had no scaler may go on with a new one. One that had a scaler would not resume without it.
static tensor_status plan_scaler(tn_loading *self, const tn_optimizer *optimizer, int32_t number) {
  const tn_entry_name name = tn_name_in_optimizer(number, "scaler");
  if (!tn_file_find(self->file, name.text)) return TENSOR_OK;
  if (!optimizer->scaling.scaler) {
    return tn_fail(TENSOR_ERROR_FILE, "its optimizer has a gradient scaler, and this one has been given none");
  }
  return tn_plan_copy(self, tn_scaler_state(optimizer->scaling.scaler),
                      tn_checked_scaler_state(tn_found(self, name.text)));
}

static tensor_status check_kind(tn_loading *self, const tn_optimizer *optimizer, int32_t number) {
  const tn_entry_name name = tn_name_in_optimizer(number, "kind");
  if (is_left_out(self, name.text)) return TENSOR_OK;
  const char *kind = tn_file_text(self->file, name.text);
  if (!self->run) {
    tn_tensor *found = tn_found_as(self, name.text, TN_I64, (tn_list){0});
    uint64_t given = 0;
    TN_TRY(found ? tn_value_of(found, TN_I64, &given) : tn_failure());
    kind = given < TN_OPTIMIZER_KIND_COUNT ? tn_optimizer_names[given] : "unknown";
  }
  if (kind && strcmp(kind, tn_optimizer_names[optimizer->kind]) == 0) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_FILE, "its optimizer %d is %.40s, not %s", self->run ? number : 0, kind ?: "missing",
                 tn_optimizer_names[optimizer->kind]);
}

tensor_status tn_plan_optimizer(tn_loading *self, tn_optimizer *optimizer, int32_t number) {
  TN_TRY(check_kind(self, optimizer, number));
  TN_TRY(plan_settings(self, optimizer, number));
  TN_TRY(plan_schedules(self, optimizer, number));
  TN_TRY(plan_scaler(self, optimizer, number));
  TN_TRY(plan_named_state(self, optimizer, number, TENSOR_ALL_PARAMETERS, TENSOR_ALL_PARAMETERS));
  return plan_parameters(self, optimizer, number);
}

// ---- State dicts ----

static tensor_status plan_state_dict(tn_loading *self, tn_optimizer *optimizer, tn_state state) {
  for (int32_t i = 0; i < state.tensors.length; i++) {
    tn_tensor *source = state.tensors.items[i];
    if (source->block_type) return tn_fail(TENSOR_ERROR_DTYPE, "\"%.120s\" is quantized", state.names[i]);
    source = source->is_number ? tn_astype(source, source->dtype) : tn_temporary(tn_tensor_detach(source));
    TN_TRY(source ? tn_file_add(self->file, state.names[i], source) : tn_failure());
  }
  TN_TRY(tn_plan_optimizer(self, optimizer, TN_STATE_DICT));
  for (int64_t i = 0; i < tn_file_count(self->file); i++) {
    if (tn_map_find(&self->used, (uintptr_t)tn_file_at(self->file, i))) continue;
    return tn_fail(TENSOR_ERROR_FILE, "%s has no place for its \"%.120s\"", tn_optimizer_names[optimizer->kind],
                   tn_file_name(self->file, i));
  }
  return TENSOR_OK;
}

tensor_status tn_load_state_dict(tn_optimizer *optimizer, tn_state state) {
  tn_loading self = {.file = tn_file_new()};
  tensor_status status = self.file ? plan_state_dict(&self, optimizer, state) : tn_failure();
  if (status == TENSOR_ERROR_FILE) {
    char cause[TN_MESSAGE_BYTES];
    (void)snprintf(cause, sizeof cause, "%s", tn_error_message());
    status = tn_fail(TENSOR_ERROR_ARGUMENT, "the state does not fit: %s", cause);
  }
  return tn_finish_loading(&self, status);
}

// A load first checks everything and lists its writes, and only then makes them.
#include <inttypes.h>
#include <string.h>

#include "core/dispatch/operands.h"
#include "core/files/faults.h"
#include "core/files/formats.h"
#include "core/ops/random/random.h"
#include "core/tape/locks.h"
#include "core/train/checkpoint.h"

typedef struct {
  int64_t *to;
  int64_t value;
} integer_write;

typedef struct {
  const tn_checkpoint *run;
  tn_file *file;
  bool is_format_1;
  tn_vector destinations, sources;  // of tensors
  tn_vector integers;               // of integer_write
  tn_random_state random;
} loading;

// ---- Finding ----

static tn_tensor *found(const loading *self, const char *name) {
  return tn_file_find(self->file, name) ?: tn_fail_null(TENSOR_ERROR_FILE, "it has no tensor \"%.120s\"", name);
}

static tn_tensor *found_as(const loading *self, const char *name, tn_dtype dtype, tn_list shape) {
  tn_tensor *tensor = found(self, name);
  tn_layout wanted;
  if (!tensor || tn_layout_of_shape(&wanted, shape) != TENSOR_OK) return NULL;
  if (tensor->dtype == dtype && tn_same_shape(&tensor->layout, &wanted)) return tn_contiguous(tensor);
  return tn_fail_null(TENSOR_ERROR_FILE, "its \"%.120s\" is %s %s, not %s %s", name, tn_dtype_name(tensor->dtype),
                      tn_shape_text(&tensor->layout).text, tn_dtype_name(dtype), tn_list_text(shape).text);
}

// ---- Listing the writes ----

// A copy within a device needs no memory, and nor does one between row-major tensors.
static tensor_status plan_copy(loading *self, tn_tensor *destination, tn_tensor *source) {
  if (!destination || !source) return tn_failure();
  TN_TRY(tn_check_writable(destination));
  TN_TRY(tn_give(&self->sources, destination->is_row_major ? source : tn_to_device(source, tn_device(destination))));
  return tn_give(&self->destinations, destination);
}

static tensor_status plan_tensor(loading *self, tn_tensor *destination, const char *name) {
  tn_shape shape = tn_shape_of(&destination->layout);
  return plan_copy(self, destination, found_as(self, name, destination->dtype, tn_sizes(&shape)));
}

static tensor_status plan_integer(loading *self, int64_t *to, int64_t value) {
  integer_write *write = tn_vector_push(&self->integers, sizeof *write);
  if (write) *write = (integer_write){to, value};
  return write ? TENSOR_OK : TENSOR_ERROR_MEMORY;
}

static bool is_listed(const tn_checkpoint *run, const char *name) {
  for (int32_t i = 0; i < run->tensors.length; i++) {
    if (strcmp(run->names[i], name) == 0) return true;
  }
  return false;
}

// Whether a tensor is in a part that format 1 may lack, and of which the file has nothing.
static bool is_excused(const loading *self, int32_t index) {
  const tn_listing *listing = self->is_format_1 ? self->run->listing : NULL;
  size_t bytes = listing ? tn_keyed_at(listing, (size_t)index)->optional_bytes : 0;
  for (int64_t i = 0; bytes && i < tn_file_count(self->file); i++) {
    const char *name = tn_file_name(self->file, i);
    if (strncmp(name, self->run->names[index], bytes) == 0 && (name[bytes] == '.' || !name[bytes])) return false;
  }
  return bytes;
}

static tensor_status plan_model(loading *self, const tn_checkpoint *run) {
  for (int32_t i = 0; i < run->tensors.length; i++) {
    if (!is_excused(self, i)) TN_TRY(plan_tensor(self, run->tensors.items[i], run->names[i]));
  }
  for (int64_t i = 0; i < tn_file_count(self->file); i++) {
    const char *name = tn_file_name(self->file, i);
    if (strncmp(name, TN_RESERVED, strlen(TN_RESERVED)) == 0 || is_listed(run, name)) continue;
    return tn_fail(TENSOR_ERROR_FILE, "the model has no place for its tensor \"%.120s\"", name);
  }
  return TENSOR_OK;
}

// Format 1 has what rounding took from the parameter, in place of its master.
static tn_tensor *master_from_residual(const loading *self, tn_tensor *parameter, const char *name) {
  tn_shape shape = tn_shape_of(&parameter->layout);
  tn_tensor *residual = found_as(self, name, TN_F32, tn_sizes(&shape)), *rounded = NULL;
  for (int32_t i = 0; !rounded && i < self->run->tensors.length; i++) {
    if (tn_is_alias(self->run->tensors.items[i], parameter)) rounded = tn_file_find(self->file, self->run->names[i]);
  }
  if (!residual || (rounded && !tn_same_shape(&rounded->layout, &parameter->layout))) return residual;
  return tn_add(residual, rounded ?: tn_to_device(tn_temporary(tn_tensor_detach(parameter)), TENSOR_CPU));
}

// State that the file lacks had not been needed yet, and so is zeros.
static tensor_status plan_parameter(loading *self, tn_parameter *parameter, int32_t number, int64_t position,
                                    int64_t steps) {
  tn_tensor *tensor = parameter->slots[TN_SLOT_PARAMETER];
  for (tn_slot_id slot = TN_SLOT_PARAMETER + 1; slot < TN_SLOT_COUNT; slot++) {
    bool is_residual = self->is_format_1 && slot == TN_SLOT_MASTER && tn_is_half(tensor->dtype);
    tn_entry_name name = tn_name_of_part(number, (size_t)position, is_residual ? "residual" : tn_slot_names[slot]);
    if (position >= 0 && tn_file_find(self->file, name.text)) {
      TN_TRY(tn_make_slot(parameter, slot));
      TN_TRY(is_residual ? plan_copy(self, parameter->slots[slot], master_from_residual(self, tensor, name.text))
                         : plan_tensor(self, parameter->slots[slot], name.text));
    } else if (parameter->slots[slot]) {
      TN_TRY(plan_copy(self, parameter->slots[slot], tn_integer(0)));
    }
  }
  TN_TRY(tn_make_steps(parameter));
  return plan_copy(self, parameter->steps, tn_integer(steps));
}

// Each row of these tables begins with something that has to match, and a count of steps.
static tensor_status check_row(const int64_t *row, int64_t own, const char *what, size_t index, const char *aspect) {
  if (row[0] != own) return tn_fail(TENSOR_ERROR_FILE, "its %s %zu is of another %s", what, index, aspect);
  if (row[1] < 0) return tn_fail(TENSOR_ERROR_FILE, "its %s %zu has taken %" PRId64 " steps", what, index, row[1]);
  return TENSOR_OK;
}

static tensor_status plan_schedules(loading *self, tn_optimizer *optimizer, int32_t number) {
  // Format 1 knows no custom schedules, and retires none.
  int64_t count = 0, columns = self->is_format_1 ? 2 : 3;
  for (size_t i = 0; i < optimizer->schedules.count; i++) {
    count += !self->is_format_1 || tn_schedule_at(optimizer, i)->kind != TN_CUSTOM_SCHEDULE;
  }
  tn_tensor *table = found_as(self, tn_name_in_optimizer(number, "schedules").text, TN_I64, TN_LIST(count, columns));
  if (!table) return tn_failure();
  const int64_t *row = (const int64_t *)tn_data(table);
  for (size_t i = 0; i < optimizer->schedules.count; i++) {
    tn_rate_schedule *schedule = tn_schedule_at(optimizer, i);
    if (schedule->kind == TN_CUSTOM_SCHEDULE) {
      if (self->is_format_1) continue;
      if (!tn_factors_of(optimizer, schedule)) return tn_failure();
      TN_TRY(plan_tensor(self, schedule->factors, tn_name_of_part(number, i, "factors").text));
    }
    TN_TRY(check_row(row, schedule->kind, "schedule", i, "kind"));
    TN_TRY(plan_integer(self, &schedule->epoch, row[1]));
    TN_TRY(plan_integer(self, &schedule->is_retired, !self->is_format_1 && row[2]));
    row += columns;
  }
  return TENSOR_OK;
}

static tensor_status plan_parameters(loading *self, tn_optimizer *optimizer, int32_t number) {
  tn_entry_name name = tn_name_in_optimizer(number, "parameters");
  tn_tensor *table = found(self, name.text);
  if (table) table = found_as(self, name.text, TN_I64, TN_LIST(table->layout.count / 2, 2));
  tn_tensor *positions = table ? tn_empty(TN_LIST((int64_t)optimizer->parameters.count), TN_I64, TENSOR_CPU) : NULL;
  if (!positions) return tn_failure();
  tn_matching match = {
      self->run, self->file, number, (void *)tn_data(table), tn_size(table, 0), (int64_t *)tn_data(positions)};
  TN_TRY((self->is_format_1 ? tn_match_by_position : tn_match_by_name)(&match));
  for (size_t i = 0; i < optimizer->parameters.count; i++) {
    tn_parameter *parameter = tn_parameter_at(optimizer, i);
    int64_t position = match.positions[i];
    if (position >= 0)
      TN_TRY(check_row(match.saved[position], parameter->group, "parameter", (size_t)position, "group"));
    TN_TRY(plan_parameter(self, parameter, number, position, position < 0 ? 0 : match.saved[position][1]));
  }
  return TENSOR_OK;
}

static tensor_status plan_optimizer(loading *self, tn_optimizer *optimizer, int32_t number) {
  const char *kind = tn_file_text(self->file, tn_name_in_optimizer(number, "kind").text);
  if (!kind || strcmp(kind, tn_optimizer_names[optimizer->kind]) != 0) {
    return tn_fail(TENSOR_ERROR_FILE, "its optimizer %d is %.40s, not %s", number, kind ?: "missing",
                   tn_optimizer_names[optimizer->kind]);
  }
  tn_tensor *settings = found_as(self, tn_name_in_optimizer(number, "settings").text, TN_F64,
                                 TN_LIST((int64_t)optimizer->groups.count, TN_SETTING_COUNT));
  if (!settings) return tn_failure();
  for (size_t group = 0; group < optimizer->groups.count; group++) {
    TN_TRY(tn_check_settings(optimizer, group, (const double *)tn_data(settings) + group * TN_SETTING_COUNT));
    TN_TRY(plan_copy(self, tn_group_at(optimizer, group), tn_select(settings, 0, (int64_t)group)));
  }
  TN_TRY(plan_schedules(self, optimizer, number));
  return plan_parameters(self, optimizer, number);
}

static tensor_status check_format(loading *self) {
  const char *version = tn_file_text(self->file, TN_CHECKPOINT_KEY),
             *stored = tn_file_text(self->file, TN_CHECKSUM_KEY);
  if (!version) return tn_fail(TENSOR_ERROR_FILE, "it is not a checkpoint");
  self->is_format_1 = strcmp(version, "1") == 0;
  if (self->is_format_1 && !stored) return TENSOR_OK;
  if (!self->is_format_1 && strcmp(version, TN_CHECKPOINT_VERSION) != 0) {
    return tn_fail(TENSOR_ERROR_FILE,
                   "its format has version %.20s, and the last that is known is " TN_CHECKPOINT_VERSION, version);
  }
  tn_entry_name checksum;
  TN_TRY(tn_checksum_of(self->file, &checksum));
  if (stored && strcmp(stored, checksum.text) == 0) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_FILE, "it is damaged: its checksum is %.20s, and that of its content %.8s",
                 stored ?: "missing", checksum.text);
}

static tensor_status plan(loading *self, const tn_checkpoint *run) {
  TN_TRY(check_format(self));
  TN_TRY(plan_model(self, run));
  for (int32_t i = 0; i < run->optimizer_count; i++) TN_TRY(plan_optimizer(self, run->optimizers[i], i));
  for (int32_t i = 0; i < run->counter_count; i++) {
    tn_entry_name name;
    TN_TRY(tn_name_counter(&name, run->counter_names[i]));
    tn_tensor *counter = found_as(self, name.text, TN_I64, (tn_list){0});
    TN_TRY(counter ? plan_integer(self, &run->counters[i], *(const int64_t *)tn_data(counter)) : tn_failure());
  }
  tn_tensor *random = found(self, TN_RESERVED "random");
  return random ? tn_read_random_state(random, &self->random) : tn_failure();
}

// ---- Making them ----

static tensor_status write_all(const loading *self) {
  tn_tensor *const *destinations = self->destinations.items, *const *sources = self->sources.items;
  tn_locks locks = {.written = {destinations, (int32_t)self->destinations.count}};
  TN_TRY(tn_locks_take(&locks));
  tensor_status status = TENSOR_OK;
  for (size_t i = 0; i < self->destinations.count && status == TENSOR_OK; i++) {
    status = tn_copy_into(destinations[i], sources[i]);
  }
  tn_locks_return(&locks);
  TN_TRY(status);
  const integer_write *writes = self->integers.items;
  for (size_t i = 0; i < self->integers.count; i++) *writes[i].to = writes[i].value;
  tn_resume_random_state(self->random);
  return TENSOR_OK;
}

tensor_status tn_checkpoint_load(const char *path, const tn_checkpoint *run) {
  loading self = {.run = run, .file = tn_file_load(path, TENSOR_CPU, 0)};
  if (!self.file) return tn_failure();
  tensor_status status = tn_about_path(path, plan(&self, run)) ?: write_all(&self);
  tn_vector_free(&self.destinations, sizeof(tn_tensor *));
  tn_vector_free(&self.sources, sizeof(tn_tensor *));
  tn_vector_free(&self.integers, sizeof(integer_write));
  tn_file_free(self.file);
  return status;
}

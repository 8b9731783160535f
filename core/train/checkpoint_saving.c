#include <string.h>

#include "core/dispatch/operands.h"
#include "core/distributed/collectives.h"
#include "core/files/formats.h"
#include "core/ops/random/random.h"
#include "core/tape/locks.h"
#include "core/train/checkpoint.h"
#include "core/train/scaler.h"

// Adds a tensor on the CPU, and returns its elements to be filled in, or NULL with the error set.
static void *add_room(tn_file *file, const char *name, tn_dtype dtype, tn_list shape) {
  tn_tensor *tensor = tn_empty(shape, dtype, TENSOR_CPU);
  return tensor && tn_file_add(file, name, tensor) == TENSOR_OK ? tn_data(tensor) : NULL;
}

static const char *key_of(const tn_checkpoint *run, const tn_tensor *parameter) {
  for (int32_t i = 0; i < run->tensors.length; i++) {
    if (tn_is_alias(run->tensors.items[i], parameter)) return run->names[i];
  }
  return NULL;
}

// An optimizer on its way into a file. A state dict has no `run`.
typedef struct {
  tn_file *file;
  const tn_checkpoint *run;
  const tn_optimizer *optimizer;
  int32_t number;
} saving;

// A checkpoint is written at once, but a state dict has to outlast the next step.
static tensor_status add(const saving *self, tn_entry_name name, tn_tensor *tensor) {
  if (tensor && (tensor->is_number || !self->run)) tensor = tn_astype(tensor, tensor->dtype);
  return tensor ? tn_file_add(self->file, name.text, tensor) : tn_failure();
}

static void *add_table(const saving *self, const char *part, tn_dtype dtype, size_t rows, int64_t columns) {
  return add_room(self->file, tn_name_in_optimizer(self->number, part).text, dtype, TN_LIST((int64_t)rows, columns));
}

static tensor_status add_named(const saving *self, int64_t owner, const tn_dictionary *named) {
  for (int64_t i = 0; named && i < (int64_t)named->order.count; i++) {
    const tn_named *each = tn_dictionary_at(named, i);
    if (!each->tensor) continue;
    TN_TRY(add(self, tn_name_of_state(self->number, owner, each->tensor->is_number, each->name), each->tensor));
  }
  return TENSOR_OK;
}

static tensor_status add_parameters(const saving *self) {
  const tn_optimizer *optimizer = self->optimizer;
  int64_t (*rows)[2] = add_table(self, "parameters", TN_I64, optimizer->parameters.count, 2);
  if (!rows) return tn_failure();
  for (size_t i = 0; i < optimizer->parameters.count; i++) {
    const tn_parameter *parameter = tn_parameter_at(optimizer, i);
    rows[i][0] = parameter->group;
    rows[i][1] = 0;
    if (parameter->steps) TN_TRY(tn_value_of(parameter->steps, TN_I64, &rows[i][1]));
    const char *key = self->run ? key_of(self->run, parameter->slots[TN_SLOT_PARAMETER]) : NULL;
    if (key) TN_TRY(tn_file_put_text(self->file, tn_name_of_part(self->number, i, "key").text, key));
    for (tn_slot_id slot = TN_SLOT_PARAMETER + 1; slot < TN_SLOT_COUNT; slot++) {
      if (!parameter->slots[slot]) continue;
      TN_TRY(add(self, tn_name_of_slot(self->number, i, optimizer->kind, slot), parameter->slots[slot]));
    }
    TN_TRY(add_named(self, (int64_t)i, parameter->named));
  }
  return TENSOR_OK;
}

static tensor_status add_optimizer(const saving *self) {
  const tn_optimizer *optimizer = self->optimizer;
  const tn_entry_name kind = tn_name_in_optimizer(self->number, "kind");
  TN_TRY(self->run ? tn_file_put_text(self->file, kind.text, tn_optimizer_names[optimizer->kind])
                   : add(self, kind, tn_integer(optimizer->kind)));
  const size_t columns = (size_t)tn_setting_count(optimizer);
  double *settings = add_table(self, "settings", TN_F64, optimizer->groups.count, (int64_t)columns);
  int64_t (*schedules)[3] = add_table(self, "schedules", TN_I64, optimizer->schedules.count, 3);
  if (!settings || !schedules) return tn_failure();
  for (size_t group = 0; group < optimizer->groups.count; group++) {
    memcpy(settings + group * columns, tn_settings_of(optimizer, group), columns * sizeof *settings);
  }
  for (size_t i = 0; i < optimizer->schedules.count; i++) {
    tn_rate_schedule *schedule = tn_schedule_at(optimizer, i);
    memcpy(schedules[i], (int64_t[]){schedule->kind, schedule->epoch, schedule->is_retired}, sizeof *schedules);
    const char *part = tn_name_of_memory(schedule);
    if (part) TN_TRY(add(self, tn_name_of_part(self->number, i, part), tn_memory_of(optimizer, schedule)));
  }
  if (optimizer->scaling.scaler) {
    TN_TRY(add(self, tn_name_in_optimizer(self->number, "scaler"), tn_scaler_state(optimizer->scaling.scaler)));
  }
  return add_named(self, TENSOR_ALL_PARAMETERS, optimizer->named) ?: add_parameters(self);
}

tn_file *tn_state_dict(tn_optimizer *optimizer) {
  const tn_optimizer *whole = tn_with_all_state(optimizer, true);
  tn_file *file = whole ? tn_file_new() : NULL;
  if (!file || add_optimizer(&(saving){file, NULL, whole, TN_STATE_DICT}) == TENSOR_OK) return file;
  return tn_file_free(file), NULL;
}

static tensor_status add_all(tn_file *file, const tn_checkpoint *run) {
  TN_TRY(tn_file_put_text(file, TN_CHECKPOINT_KEY, TN_CHECKPOINT_VERSION));
  for (int32_t i = 0; i < run->tensors.length; i++) {
    if (strncmp(run->names[i], TN_RESERVED, strlen(TN_RESERVED)) == 0) {
      return tn_fail(TENSOR_ERROR_ARGUMENT, "names that begin with \"" TN_RESERVED "\" are reserved: \"%.80s\"",
                     run->names[i]);
    }
    TN_TRY(tn_file_add(file, run->names[i], run->tensors.items[i]));
  }
  for (int32_t i = 0; i < run->optimizer_count; i++) TN_TRY(add_optimizer(&(saving){file, run, run->optimizers[i], i}));
  for (int32_t i = 0; i < run->counter_count; i++) {
    tn_entry_name name;
    TN_TRY(tn_name_counter(&name, run->counter_names[i]));
    int64_t *counter = add_room(file, name.text, TN_I64, (tn_list){0});
    if (!counter) return tn_failure();
    *counter = run->counters[i];
  }
  const tn_tensor *generator = tn_temporary(tn_default_generator());
  tn_tensor *random = generator ? tn_random_state_tensor(generator) : NULL;
  TN_TRY(random ? tn_file_add(file, TN_RESERVED "random", random) : tn_failure());
  tn_entry_name checksum;
  TN_TRY(tn_checksum_of(file, &checksum));
  return tn_file_put_text(file, TN_CHECKSUM_KEY, checksum.text);
}

static tensor_status save(const char *path, const tn_checkpoint *run) {
  tn_locks locks = {.read = run->tensors};  // a write between the checksum and the file would spoil it
  TN_TRY(tn_locks_take(&locks));
  tn_file *file = tn_file_new();
  tensor_status status = file ? add_all(file, run) : tn_failure();
  if (status == TENSOR_OK) status = tn_file_save(file, path, (tn_save_options){.format = TN_SAFETENSORS});
  tn_locks_return(&locks);
  tn_file_free(file);
  return status;
}

// Rank 0 writes the file, and the others return only when it has.
static tensor_status save_sharded(const char *path, tn_checkpoint run, bool writes) {
  tn_tensor *room = tn_empty(TN_LIST(run.optimizer_count), TN_I64, TENSOR_CPU);
  TN_TRY(tn_agree_on(room ? TENSOR_OK : tn_failure(), "a checkpoint of a sharded optimizer, which every rank saves"));
  if (!room) return tn_failure();
  const tn_optimizer **whole = (const tn_optimizer **)tn_data(room);
  for (int32_t i = 0; i < run.optimizer_count; i++) {
    if (!(whole[i] = tn_with_all_state(run.optimizers[i], writes))) return tn_failure();
  }
  run.optimizers = (tn_optimizer *const *)whole;
  return tn_agree_on(writes ? save(path, &run) : TENSOR_OK, "the end of a checkpoint");
}

tensor_status tn_checkpoint_save(const char *path, const tn_checkpoint *run) {
  for (int32_t i = 0; i < run->optimizer_count; i++) {
    if (run->optimizers[i]->ranks) return save_sharded(path, *run, run->optimizers[i]->rank == 0);
  }
  return save(path, run);
}

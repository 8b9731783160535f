#include <string.h>

#include "core/dispatch/operands.h"
#include "core/files/formats.h"
#include "core/ops/random/random.h"
#include "core/tape/locks.h"
#include "core/train/checkpoint.h"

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

static tensor_status add_parameters(tn_file *file, const tn_checkpoint *run, int32_t number) {
  const tn_optimizer *optimizer = run->optimizers[number];
  size_t count = optimizer->parameters.count;
  int64_t (*rows)[2] =
      add_room(file, tn_name_in_optimizer(number, "parameters").text, TN_I64, TN_LIST((int64_t)count, 2));
  if (!rows) return tn_failure();
  for (size_t i = 0; i < count; i++) {
    const tn_parameter *parameter = tn_parameter_at(optimizer, i);
    rows[i][0] = parameter->group;
    rows[i][1] = 0;
    if (parameter->steps) TN_TRY(tn_value_of(parameter->steps, TN_I64, &rows[i][1]));
    const char *key = key_of(run, parameter->slots[TN_SLOT_PARAMETER]);
    if (key) TN_TRY(tn_file_put_text(file, tn_name_of_part(number, i, "key").text, key));
    for (tn_slot_id slot = TN_SLOT_PARAMETER + 1; slot < TN_SLOT_COUNT; slot++) {
      if (!parameter->slots[slot]) continue;
      TN_TRY(tn_file_add(file, tn_name_of_part(number, i, tn_slot_names[slot]).text, parameter->slots[slot]));
    }
  }
  return TENSOR_OK;
}

static tensor_status add_optimizer(tn_file *file, const tn_checkpoint *run, int32_t number) {
  const tn_optimizer *optimizer = run->optimizers[number];
  TN_TRY(tn_file_put_text(file, tn_name_in_optimizer(number, "kind").text, tn_optimizer_names[optimizer->kind]));
  double (*settings)[TN_SETTING_COUNT] = add_room(file, tn_name_in_optimizer(number, "settings").text, TN_F64,
                                                  TN_LIST((int64_t)optimizer->groups.count, TN_SETTING_COUNT));
  int64_t (*schedules)[3] = add_room(file, tn_name_in_optimizer(number, "schedules").text, TN_I64,
                                     TN_LIST((int64_t)optimizer->schedules.count, 3));
  if (!settings || !schedules) return tn_failure();
  for (size_t group = 0; group < optimizer->groups.count; group++) {
    memcpy(settings[group], tn_settings_of(optimizer, group), sizeof *settings);
  }
  for (size_t i = 0; i < optimizer->schedules.count; i++) {
    tn_rate_schedule *schedule = tn_schedule_at(optimizer, i);
    memcpy(schedules[i], (int64_t[]){schedule->kind, schedule->epoch, schedule->is_retired}, sizeof *schedules);
    if (schedule->kind != TN_CUSTOM_SCHEDULE) continue;
    if (!tn_factors_of(optimizer, schedule)) return tn_failure();
    TN_TRY(tn_file_add(file, tn_name_of_part(number, i, "factors").text, schedule->factors));
  }
  return add_parameters(file, run, number);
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
  for (int32_t i = 0; i < run->optimizer_count; i++) TN_TRY(add_optimizer(file, run, i));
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

tensor_status tn_checkpoint_save(const char *path, const tn_checkpoint *run) {
  tn_locks locks = {.read = run->tensors};  // a write between the checksum and the file would spoil it
  TN_TRY(tn_locks_take(&locks));
  tn_file *file = tn_file_new();
  tensor_status status = file ? add_all(file, run) : tn_failure();
  if (status == TENSOR_OK) status = tn_file_save(file, path, (tn_save_options){.format = TN_SAFETENSORS});
  tn_locks_return(&locks);
  tn_file_free(file);
  return status;
}

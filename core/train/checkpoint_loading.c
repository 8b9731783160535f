#include <string.h>

#include "core/files/faults.h"
#include "core/files/formats.h"
#include "core/ops/random/random.h"
#include "core/train/loading.h"

static bool is_listed(const tn_checkpoint *run, const char *name) {
  for (int32_t i = 0; i < run->tensors.length; i++) {
    if (strcmp(run->names[i], name) == 0) return true;
  }
  return false;
}

// Whether a tensor is in a part that format 1 may lack, and of which the file has nothing.
static bool is_excused(const tn_loading *self, int32_t index) {
  const tn_listing *listing = self->is_format_1 ? self->run->listing : NULL;
  size_t bytes = listing ? tn_keyed_at(listing, (size_t)index)->optional_bytes : 0;
  for (int64_t i = 0; bytes && i < tn_file_count(self->file); i++) {
    const char *name = tn_file_name(self->file, i);
    if (strncmp(name, self->run->names[index], bytes) == 0 && (name[bytes] == '.' || !name[bytes])) return false;
  }
  return bytes;
}

static tensor_status plan_model(tn_loading *self, const tn_checkpoint *run) {
  for (int32_t i = 0; i < run->tensors.length; i++) {
    if (!is_excused(self, i)) TN_TRY(tn_plan_tensor(self, run->tensors.items[i], run->names[i]));
  }
  for (int64_t i = 0; i < tn_file_count(self->file); i++) {
    const char *name = tn_file_name(self->file, i);
    if (strncmp(name, TN_RESERVED, strlen(TN_RESERVED)) == 0 || is_listed(run, name)) continue;
    return tn_fail(TENSOR_ERROR_FILE, "the model has no place for its tensor \"%.120s\"", name);
  }
  return TENSOR_OK;
}

static tensor_status check_format(tn_loading *self) {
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

static tensor_status plan(tn_loading *self, const tn_checkpoint *run, tn_random_state *random_state) {
  TN_TRY(check_format(self));
  TN_TRY(plan_model(self, run));
  for (int32_t i = 0; i < run->optimizer_count; i++) TN_TRY(tn_plan_optimizer(self, run->optimizers[i], i));
  for (int32_t i = 0; i < run->counter_count; i++) {
    tn_entry_name name;
    TN_TRY(tn_name_counter(&name, run->counter_names[i]));
    tn_tensor *counter = tn_found_as(self, name.text, TN_I64, (tn_list){0});
    TN_TRY(counter ? tn_plan_integer(self, &run->counters[i], *(const int64_t *)tn_data(counter)) : tn_failure());
  }
  tn_tensor *random = tn_found(self, TN_RESERVED "random");
  return random ? tn_read_random_state(random, random_state) : tn_failure();
}

tensor_status tn_checkpoint_load(const char *path, const tn_checkpoint *run) {
  tn_loading self = {.run = run, .file = tn_file_load(path, TENSOR_CPU, 0)};
  if (!self.file) return tn_failure();
  tn_random_state random = {0};
  TN_TRY(tn_finish_loading(&self, tn_about_path(path, plan(&self, run, &random))));
  tn_resume_random_state(random);
  return TENSOR_OK;
}

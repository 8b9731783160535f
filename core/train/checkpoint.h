// A run's whole state in one safetensors file. docs/training.md has the format.
#ifndef TENUTO_CORE_TRAIN_CHECKPOINT_H
#define TENUTO_CORE_TRAIN_CHECKPOINT_H

#include "core/files/file.h"
#include "core/train/module.h"
#include "core/train/optimizer.h"
#include "core/train/state.h"

typedef struct {
  const char *const *names;
  tn_tensors tensors;
  tn_optimizer *const *optimizers;
  const char *const *counter_names;
  int64_t *counters;
  int32_t optimizer_count, counter_count;
  const tn_listing *listing;  // of the same tensors, if they are a module's
} tn_checkpoint;

// Both leave temporaries. A load that fails changes nothing.
tensor_status tn_checkpoint_save(const char *path, const tn_checkpoint *run);
tensor_status tn_checkpoint_load(const char *path, const tn_checkpoint *run);

// An optimizer's part of that alone, as copies. The first returns NULL with the error set.
tn_file *tn_state_dict(tn_optimizer *optimizer);
tensor_status tn_load_state_dict(tn_optimizer *optimizer, tn_state state);

// ---- The format ----

// In place of an optimizer's number. A state dict's names have no prefix, and its slots have PyTorch's.
enum { TN_STATE_DICT = -1 };

#define TN_CHECKPOINT_KEY "tenuto_checkpoint"
#define TN_CHECKPOINT_VERSION "2"

// Begins the name of each tensor that is not the model's.
#define TN_RESERVED "tenuto."

#define TN_CHECKSUM_KEY TN_RESERVED "checksum"

typedef struct {
  char text[256];
} tn_entry_name;

tensor_status tn_name_counter(tn_entry_name *name, const char *counter);
tn_entry_name tn_name_in_optimizer(int32_t optimizer, const char *part);
tn_entry_name tn_name_of_part(int32_t optimizer, size_t number, const char *part);
tn_entry_name tn_name_of_slot(int32_t optimizer, size_t number, tn_optimizer_kind kind, tn_slot_id slot);
tn_entry_name tn_name_of_state(int32_t optimizer, int64_t owner, bool is_number, const char *name);

extern const char *const tn_slot_names[TN_SLOT_COUNT];

// Of a file's tensors and of its reserved metadata but for the checksum itself, as text.
tensor_status tn_checksum_of(const tn_file *file, tn_entry_name *checksum);

// A state dict has aliases of the tensors that an optimizer holds.
static inline bool tn_is_alias(const tn_tensor *a, const tn_tensor *b) {
  return a->storage == b->storage && a->layout.offset == b->layout.offset && a->layout.count == b->layout.count;
}

// ---- checkpoint_matching.c ----

// Which of a saved optimizer's parameters each of its present ones is.
typedef struct {
  const tn_checkpoint *run;
  const tn_file *file;
  int32_t number;             // of the optimizer
  const int64_t (*saved)[2];  // the group and the count of steps of each saved one
  int64_t saved_count;
  int64_t *positions;  // to fill in, with -1 for one that the file could not have had
} tn_matching;

tensor_status tn_match_by_name(const tn_matching *self);
tensor_status tn_match_by_position(const tn_matching *self);

#endif

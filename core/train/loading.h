// A load of a checkpoint or a state dict first checks everything and lists its writes, and only then makes them.
#ifndef TENUTO_CORE_TRAIN_LOADING_H
#define TENUTO_CORE_TRAIN_LOADING_H

#include "core/train/checkpoint.h"

typedef struct {
  const tn_checkpoint *run;  // NULL for a state dict
  tn_file *file;
  bool is_format_1;
  tn_map used;                      // the file's tensors that have been found
  tn_vector destinations, sources;  // of tensors
  tn_vector integers, replacements;
} tn_loading;

// These return NULL with the error set. The second gives a row-major temporary, on the device that it was on.
tn_tensor *tn_found(tn_loading *self, const char *name);
tn_tensor *tn_found_as(tn_loading *self, const char *name, tn_dtype dtype, tn_list shape);

// NULL is an earlier failure.
tensor_status tn_plan_copy(tn_loading *self, tn_tensor *destination, tn_tensor *source);
tensor_status tn_plan_tensor(tn_loading *self, tn_tensor *destination, const char *name);
tensor_status tn_plan_integer(tn_loading *self, int64_t *to, int64_t value);

// For a reference that `place` holds. The value is a temporary, or NULL.
tensor_status tn_plan_replacement(tn_loading *self, tn_tensor **place, tn_tensor *value);

// Makes the writes if the status is TENSOR_OK, and frees the lists and the file.
tensor_status tn_finish_loading(tn_loading *self, tensor_status status);

// In optimizer_loading.c.
tensor_status tn_plan_optimizer(tn_loading *self, tn_optimizer *optimizer, int32_t number);

#endif

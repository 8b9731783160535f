#include "core/train/loading.h"

#include "core/dispatch/operands.h"
#include "core/tape/locks.h"

typedef struct {
  int64_t *to;
  int64_t value;
} integer_write;

typedef struct {
  tn_tensor **place, *value;
} replacement;

tn_tensor *tn_found(tn_loading *self, const char *name) {
  tn_tensor *tensor = tn_file_find(self->file, name);
  if (!tensor) return tn_fail_null(TENSOR_ERROR_FILE, "it has no tensor \"%.120s\"", name);
  void **place = tn_map_place(&self->used, (uintptr_t)tensor);
  return place ? *place = tensor : NULL;
}

tn_tensor *tn_found_as(tn_loading *self, const char *name, tn_dtype dtype, tn_list shape) {
  tn_tensor *tensor = tn_found(self, name);
  tn_layout wanted;
  if (!tensor || tn_layout_of_shape(&wanted, shape) != TENSOR_OK) return NULL;
  if (tensor->dtype == dtype && tn_same_shape(&tensor->layout, &wanted)) return tn_contiguous(tensor);
  return tn_fail_null(TENSOR_ERROR_FILE, "its \"%.120s\" is %s %s, not %s %s", name, tn_dtype_name(tensor->dtype),
                      tn_shape_text(&tensor->layout).text, tn_dtype_name(dtype), tn_list_text(shape).text);
}

// A copy within a device needs no memory, and nor does one between row-major tensors.
tensor_status tn_plan_copy(tn_loading *self, tn_tensor *destination, tn_tensor *source) {
  if (!destination || !source) return tn_failure();
  TN_TRY(tn_check_writable(destination));
  TN_TRY(tn_give(&self->sources, destination->is_row_major ? source : tn_to_device(source, tn_device(destination))));
  return tn_give(&self->destinations, destination);
}

tensor_status tn_plan_tensor(tn_loading *self, tn_tensor *destination, const char *name) {
  if (!destination) return tn_failure();
  tn_shape shape = tn_shape_of(&destination->layout);
  return tn_plan_copy(self, destination, tn_found_as(self, name, destination->dtype, tn_sizes(&shape)));
}

tensor_status tn_plan_integer(tn_loading *self, int64_t *to, int64_t value) {
  integer_write *write = tn_vector_push(&self->integers, sizeof *write);
  if (write) *write = (integer_write){to, value};
  return write ? TENSOR_OK : TENSOR_ERROR_MEMORY;
}

tensor_status tn_plan_replacement(tn_loading *self, tn_tensor **place, tn_tensor *value) {
  replacement *added = tn_vector_push(&self->replacements, sizeof *added);
  if (added) *added = (replacement){place, value};
  return added ? TENSOR_OK : TENSOR_ERROR_MEMORY;
}

static tensor_status write_all(const tn_loading *self) {
  tn_tensor *const *destinations = self->destinations.items, *const *sources = self->sources.items;
  const int32_t count = (int32_t)self->destinations.count;
  tn_locks locks = {.read = {sources, count}, .written = {destinations, count}};
  TN_TRY(tn_locks_take(&locks));
  tensor_status status = TENSOR_OK;
  for (int32_t i = 0; i < count && status == TENSOR_OK; i++) status = tn_copy_into(destinations[i], sources[i]);
  tn_locks_return(&locks);
  TN_TRY(status);
  const integer_write *writes = self->integers.items;
  for (size_t i = 0; i < self->integers.count; i++) *writes[i].to = writes[i].value;
  const replacement *replacements = self->replacements.items;
  for (size_t i = 0; i < self->replacements.count; i++) tn_replace(replacements[i].place, replacements[i].value);
  return TENSOR_OK;
}

tensor_status tn_finish_loading(tn_loading *self, tensor_status status) {
  status = status ?: write_all(self);
  tn_map_free(&self->used);
  tn_vector_free(&self->destinations, sizeof(tn_tensor *));
  tn_vector_free(&self->sources, sizeof(tn_tensor *));
  tn_vector_free(&self->integers, sizeof(integer_write));
  tn_vector_free(&self->replacements, sizeof(replacement));
  tn_file_free(self->file);
  return status;
}

#include "abi/entry.h"

tensor_status tn_given_null(const char *operation) {
  tensor_status earlier = tn_error_status();
  return earlier != TENSOR_OK ? earlier : tn_fail(TENSOR_ERROR_HANDLE, "%s: a handle is NULL", operation);
}

tn_tensor *tn_refuse_handle(const tensor_t *handle) {
  return tn_fail_null(TENSOR_ERROR_HANDLE, handle == TN_NONE                    ? "a tensor is absent"
                                           : tn_untagged(handle, TN_TENSOR_TAG) ? "the handle has been released"
                                                                                : "the handle is not a tensor's");
}

tn_tensor *tn_operand(const char *operation, const tensor_t *handle) {
  tn_tensor *tensor = handle ? tn_resolve(handle) : NULL;
  if (!tensor) (handle ? tn_blame : tn_given_null)(operation);
  return tensor;
}

static bool take_list(const char *what, const int64_t *items, int32_t length, tn_list *list) {
  *list = (tn_list){items, length};
  if (length < 0) return !tn_fail(TENSOR_ERROR_ARGUMENT, "the length of the %s is %d", what, length);
  return items || !length || !tn_fail(TENSOR_ERROR_ARGUMENT, "the %s cannot be NULL", what);
}

bool tn_take_shape(const int64_t *items, int32_t length, tn_list *shape) {
  return take_list("shape", items, length, shape) && (length <= TENSOR_MAX_RANK || !tn_too_many_axes(length));
}

bool tn_take_axes(const int64_t *items, int32_t length, tn_list *axes) {
  *axes = (tn_list){NULL, TENSOR_ALL_AXES};
  if (length == TENSOR_ALL_AXES) return true;
  return take_list("axes", items, length, axes) && (length <= TENSOR_MAX_RANK || !tn_too_many_axes(length));
}

bool tn_take_index(const int64_t *items, int32_t item_count, tn_list *index) {
  if (!take_list("index", items, item_count, index)) return false;
  if (item_count > 2 * TENSOR_MAX_RANK + 1) return !tn_fail(TENSOR_ERROR_INDEX, "%d indices are too many", item_count);
  index->length = 4 * item_count;
  return true;
}

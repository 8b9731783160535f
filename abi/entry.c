#include "abi/entry.h"

#include <string.h>

#include "core/quant/quantized.h"
#include "core/tape/recomputation.h"

// Only the first call to be given NULL is named: those around it just pass the failure on.
tensor_status tn_given_null(const char *operation) {
  enum { NOTE_BYTES = 96 };
  if (tn_error_status() == TENSOR_OK) return tn_fail(TENSOR_ERROR_HANDLE, "%s: a handle is NULL", operation);
  const char *message = tn_error_message();
  if (strstr(message, ": a handle is NULL") || strstr(message, " was given NULL)")) return tn_error_status();
  tn_error earlier;
  tn_error_set_aside(&earlier);
  return tn_fail(earlier.status, "%.*s (then %s was given NULL)", TN_MESSAGE_BYTES - NOTE_BYTES, earlier.message,
                 operation);
}

tn_tensor *tn_refuse_handle(const tensor_t *handle) {
  return tn_fail_null(TENSOR_ERROR_HANDLE, handle == TN_NONE                    ? "a tensor is absent"
                                           : tn_untagged(handle, TN_TENSOR_TAG) ? "the handle has been released"
                                                                                : "the handle is not a tensor's");
}

tn_tensor *tn_observe_operand(tn_tensor *tensor) {
  tn_count_in_profile(tensor);
  return tensor ? tn_recomputation_operand(tensor) : NULL;
}

tn_tensor *tn_real_operand(const char *operation, const tensor_t *handle) {
  return tn_handle_find(handle) ?: tn_operand(operation, handle);
}

tn_tensor *tn_operand(const char *operation, const tensor_t *handle) {
  tn_tensor *tensor = handle ? tn_resolve(handle) : NULL;
  if (!tensor) (handle ? tn_blame : tn_given_null)(operation);
  return tensor;
}

bool tn_check_array(const char *what, const void *items, int32_t length) {
  if (length < 0) return !tn_fail(TENSOR_ERROR_ARGUMENT, "the length of the %s is %d", what, length);
  return items || !length || !tn_fail(TENSOR_ERROR_ARGUMENT, "the %s cannot be NULL", what);
}

static bool take_list(const char *what, const int64_t *items, int32_t length, tn_list *list) {
  *list = (tn_list){items, length};
  return tn_check_array(what, items, length);
}

bool tn_take_ints(const int64_t *items, int32_t length, tn_list *integers) {
  return take_list("list", items, length, integers);
}

bool tn_take_floats(const double *items, int32_t length, tn_floats *floats) {
  *floats = (tn_floats){items, length};
  return tn_check_array("list", items, length);
}

bool tn_take_shape(const int64_t *items, int32_t length, tn_list *shape) {
  return take_list("shape", items, length, shape) && (length <= TENSOR_MAX_RANK || !tn_too_many_axes(length));
}

bool tn_take_axes(const int64_t *items, int32_t length, tn_list *axes) {
  *axes = TN_ALL_AXES;
  if (length == TENSOR_ALL_AXES) return true;
  return take_list("axes", items, length, axes) && (length <= TENSOR_MAX_RANK || !tn_too_many_axes(length));
}

bool tn_take_index(const int64_t *items, int32_t item_count, tn_list *index) {
  if (!take_list("index", items, item_count, index)) return false;
  if (item_count > 2 * TENSOR_MAX_RANK + 1) return !tn_fail(TENSOR_ERROR_INDEX, "%d indices are too many", item_count);
  index->length = 4 * item_count;
  return true;
}

bool tn_take_any_dtype(tensor_dtype_t id, tn_dtype *dtype) {
  if (!tn_is_block_type(id)) return tn_take_dtype(id, dtype);
  *dtype = tn_dtype_for_blocks((tn_block_type)id);
  return true;
}

bool tn_take_text(const char *what, const char *text) {
  return text || !tn_fail(TENSOR_ERROR_ARGUMENT, "the %s cannot be NULL", what);
}

bool tn_take_choice(const char *what, const char *text, const char *choices, int usual, int *choice) {
  *choice = usual;
  if (!text) return usual >= 0 || tn_take_text(what, text);
  const char *next = choices;
  for (*choice = 0; *next; ++*choice, next += strspn(next, ", ")) {
    size_t length = strcspn(next, ",");
    if (strncmp(text, next, length) == 0 && !text[length]) return true;
    next += length;
  }
  return !tn_fail(TENSOR_ERROR_ARGUMENT, "the %s \"%.40s\" is none of %s", what, text, choices);
}

bool tn_holds_null(const tensor_t *const *handles, int32_t count) {
  for (int32_t i = 0; handles && i < count; i++) {
    if (!handles[i]) return true;
  }
  return false;
}

bool tn_take_tensors(const tensor_t *const *handles, int32_t count, tn_tensors *tensors) {
  if (!tn_check_array("list of tensors", handles, count)) return false;
  if (count == 0) return true;
  tn_tensor **items = tn_allocate((size_t)count * sizeof(tn_tensor *));
  if (!items) return false;
  *tensors = (tn_tensors){items, count};
  for (int32_t i = 0; i < count; i++) {
    if (!(items[i] = tn_resolve(handles[i]))) return false;
  }
  return true;
}

void tn_drop_tensors(tn_tensors tensors) {
  tn_free((void *)tensors.items, (size_t)tensors.length * sizeof(tn_tensor *));
}

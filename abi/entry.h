// What the entry points share. `operation` is the name that a failure's message gets.
#ifndef TENUTO_ABI_ENTRY_H
#define TENUTO_ABI_ENTRY_H

#include "abi/handles.h"

// A NULL tensor is the result of an earlier failure, whose error stands. Returns that error's status.
tensor_status tn_given_null(const char *operation);

// The error for a handle that is not live. Returns NULL.
tn_tensor *tn_refuse_handle(const tensor_t *handle);

// The tensor of a handle that is not NULL, or NULL with an error that is still to get its operation's name.
static inline tn_tensor *tn_resolve(const tensor_t *handle) {
  return tn_handle_find(handle) ?: tn_refuse_handle(handle);
}

// The tensor of any handle, or NULL with the finished error.
tn_tensor *tn_operand(const char *operation, const tensor_t *handle);

// A new handle in the current scope. Takes over the reference, which is NULL after a failure.
tensor_t *tn_hand_out(const char *operation, tn_tensor *tensor);

static inline tensor_status tn_finish(const char *operation, tensor_status status) {
  return status == TENSOR_OK ? TENSOR_OK : tn_blame(operation);
}

// These check a caller's array, and return false with the error set.
bool tn_take_shape(const int64_t *items, int32_t length, tn_list *shape);
bool tn_take_axes(const int64_t *items, int32_t length, tn_list *axes);
bool tn_take_index(const int64_t *items, int32_t item_count, tn_list *index);

static inline bool tn_take_dtype(tensor_dtype_t id, tn_dtype *dtype) {
  return tn_dtype_from_id(id, true, dtype) == TENSOR_OK;
}

#endif

// What the entry points share. `operation` is the name that a failure's message gets.
#ifndef TENUTO_ABI_ENTRY_H
#define TENUTO_ABI_ENTRY_H

#include "abi/handles.h"
#include "core/graph/trace.h"
#include "core/tape/profile.h"

// A NULL tensor is the result of an earlier failure, whose error stands, with a note of this call. Returns its status.
tensor_status tn_given_null(const char *operation);

// The error for a handle that is not live. Returns NULL.
tn_tensor *tn_refuse_handle(const tensor_t *handle);

// Shows an operand to the profiler and to a recomputation, which may give another in its place. NULL is passed on.
tn_tensor *tn_observe_operand(tn_tensor *tensor);

// The tensor of a handle that is not NULL, or NULL with an error that is still to get its operation's name.
// While the thread builds a graph, it is the tensor's stand-in.
static inline tn_tensor *tn_resolve(const tensor_t *handle) {
  tn_tensor *tensor = tn_handle_find(handle);
  if (!tensor) return tn_refuse_handle(handle);
  tn_tracer *trace = tn_trace_now();
  if (trace) tensor = tn_stand_in_for(trace, tensor);
  return tn_is_observed() ? tn_observe_operand(tensor) : tensor;
}

// The tensor of any handle, or NULL with the finished error.
tn_tensor *tn_operand(const char *operation, const tensor_t *handle);

// The same, but never a stand-in: for what has nothing to do with values or gradients.
tn_tensor *tn_real_operand(const char *operation, const tensor_t *handle);

// A new handle in the current scope. Takes over the reference, which is NULL after a failure.
tensor_t *tn_hand_out(const char *operation, tn_tensor *tensor);

// These run an op with several results, unless its options are not `valid`, and hand out all of them or none.
tensor_status tn_hand_out_each(const tn_op *op, tn_tensor *const *inputs, const void *options, bool valid,
                               tensor_t **const *places);
int64_t tn_hand_out_list(const tn_op *op, tn_tensor *const *inputs, const void *options, bool valid, tensor_t **results,
                         int64_t capacity);

static inline tensor_status tn_finish(const char *operation, tensor_status status) {
  return status == TENSOR_OK ? TENSOR_OK : tn_blame(operation);
}

// These check a caller's array, and return false with the error set.
bool tn_check_array(const char *what, const void *items, int32_t length);
bool tn_take_shape(const int64_t *items, int32_t length, tn_list *shape);
bool tn_take_axes(const int64_t *items, int32_t length, tn_list *axes);
bool tn_take_ints(const int64_t *items, int32_t length, tn_list *integers);
bool tn_take_floats(const double *items, int32_t length, tn_floats *floats);
bool tn_take_index(const int64_t *items, int32_t item_count, tn_list *index);
bool tn_take_text(const char *what, const char *text);

// `choices` has the form "left, right". NULL stands for `usual`, unless that is negative.
bool tn_take_choice(const char *what, const char *text, const char *choices, int usual, int *choice);

// Whether a list holds the result of an earlier failure.
bool tn_holds_null(const tensor_t *const *handles, int32_t count);

// The list has to be given to tn_drop_tensors, even after a failure.
bool tn_take_tensors(const tensor_t *const *handles, int32_t count, tn_tensors *tensors);
void tn_drop_tensors(tn_tensors tensors);

static inline bool tn_take_dtype(tensor_dtype_t id, tn_dtype *dtype) {
  return tn_dtype_from_id(id, true, dtype) == TENSOR_OK;
}

// The same, where it may be a quantized one.
bool tn_take_any_dtype(tensor_dtype_t id, tn_dtype *dtype);

#endif

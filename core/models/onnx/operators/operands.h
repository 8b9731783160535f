// What the families share. Tensors are temporaries, and NULL is passed on.
#ifndef TENUTO_CORE_MODELS_ONNX_OPERATORS_OPERANDS_H
#define TENUTO_CORE_MODELS_ONNX_OPERATORS_OPERANDS_H

#include <inttypes.h>

#include "core/base/arithmetic.h"
#include "core/dispatch/pointwise.h"
#include "core/models/onnx/operator.h"
#include "core/tensor/deferral.h"

// For a function that returns a pointer: returns NULL from it if the call failed.
#define TN_TRY_NULL(...)                         \
  do {                                           \
    if ((__VA_ARGS__) != TENSOR_OK) return NULL; \
  } while (0)

// ---- Checks. The role is the operand's name in the message. ----

bool tn_onnx_has_shape(const tn_tensor *x, tn_list shape);
tensor_status tn_onnx_check_rank(const tn_tensor *x, const char *role, int least, int most);
tensor_status tn_onnx_check_shape(const tn_tensor *x, const char *role, tn_list shape);

// Of an operator that takes any number of inputs, none may be left out.
tensor_status tn_onnx_all_inputs(const tn_onnx_call *call, tn_tensors *inputs);

// ---- Arguments ----

// The attribute "axis", as one of `rank` axes.
tensor_status tn_onnx_axis(tn_onnx_call *call, int64_t usual, int rank, int *axis);

// A list that newer opsets give as an input, and older ones as an attribute. With neither, its items are NULL.
tensor_status tn_onnx_list(tn_onnx_call *call, int input, const char *attribute, tn_list *list);

static inline tn_tensor *tn_onnx_number(tn_onnx_call *call, const char *attribute, double usual) {
  return tn_real_number(tn_onnx_real(call, attribute, usual));
}

// Whether an input's values can be read at no cost: they are on the CPU, and no graph has to end for them.
static inline bool tn_onnx_is_known(const tn_onnx_call *call, int input) {
  return !tn_is_deferred(call->originals[input]) && tn_device(call->originals[input]) == TENSOR_CPU;
}

// ---- Tensors ----

// x itself if it has that dtype.
static inline tn_tensor *tn_onnx_as(tn_tensor *x, tn_dtype dtype) {
  return x && x->dtype != dtype ? tn_astype(x, dtype) : x;
}

// An operand of one element, without its axes. One that is left out is tn_absent.
tn_tensor *tn_onnx_scalar(const tn_onnx_call *call, int input);

// A vector as a view that broadcasts along one of `rank` axes.
tn_tensor *tn_onnx_along(tn_tensor *vector, int axis, int rank);

// The product of the sizes of the axes from `first` up to `end`.
int64_t tn_onnx_count(const tn_tensor *x, int first, int end);

// x as a matrix, whose columns are its axes from `axis` on.
tn_tensor *tn_onnx_matrix(tn_tensor *x, int axis);

tn_tensor *tn_onnx_shaped_like(tn_tensor *x, const tn_tensor *model);

tn_tensor *tn_onnx_joined(tn_tensor *first, tn_tensor *second, int64_t axis);

// As tn_pad, with a pair of widths for each axis. A negative width crops, and if none is positive there is no copy.
tn_tensor *tn_onnx_padded(tn_tensor *x, const int64_t *widths, int mode, tn_tensor *value);

#endif

#include "core/models/onnx/operators/operands.h"

tensor_status tn_onnx_check_rank(const tn_tensor *x, const char *role, int least, int most) {
  if (!x) return tn_failure();
  int rank = x->layout.rank;
  if (rank >= least && rank <= most) return TENSOR_OK;
  const char *bound = least == most ? "" : rank < least ? "at least " : "at most ";
  return tn_fail(TENSOR_ERROR_SHAPE, "the %s %s needs a rank of %s%d", role, tn_describe(x).text, bound,
                 rank < least ? least : most);
}

bool tn_onnx_has_shape(const tn_tensor *x, tn_list shape) {
  bool fits = x->layout.rank == shape.length;
  for (int axis = 0; fits && axis < shape.length; axis++) fits = tn_size(x, axis) == shape.items[axis];
  return fits;
}

tensor_status tn_onnx_check_shape(const tn_tensor *x, const char *role, tn_list shape) {
  if (!x) return tn_failure();
  if (tn_onnx_has_shape(x, shape)) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_SHAPE, "the %s %s should have the shape %s", role, tn_describe(x).text,
                 tn_list_text(shape).text);
}

tensor_status tn_onnx_all_inputs(const tn_onnx_call *call, tn_tensors *inputs) {
  *inputs = (tn_tensors){call->inputs, call->input_count};
  for (int i = 0; i < call->input_count; i++) {
    if (!call->inputs[i]) return tn_fail(TENSOR_ERROR_ARGUMENT, "input %d is missing", i);
  }
  return TENSOR_OK;
}

tensor_status tn_onnx_axis(tn_onnx_call *call, int64_t usual, int rank, int *axis) {
  return tn_axis_resolve(tn_onnx_integer(call, "axis", usual), rank, axis);
}

tensor_status tn_onnx_list(tn_onnx_call *call, int input, const char *attribute, tn_list *list) {
  *list = tn_onnx_integers(call, attribute);
  return tn_onnx_read_integers(call, input, list);
}

tn_tensor *tn_onnx_scalar(const tn_onnx_call *call, int input) {
  tn_tensor *x = call->inputs[input];
  return !x ? &tn_absent : x->layout.rank ? tn_reshape(x, (tn_list){0}) : x;
}

tn_tensor *tn_onnx_along(tn_tensor *vector, int axis, int rank) {
  if (!vector) return NULL;
  tn_shape shape = {.rank = rank};
  for (int i = 0; i < rank; i++) shape.sizes[i] = i == axis ? vector->layout.count : 1;
  return tn_reshape(vector, tn_sizes(&shape));
}

int64_t tn_onnx_count(const tn_tensor *x, int first, int end) {
  int64_t count = 1;
  for (int axis = first; axis < end; axis++) count *= tn_size(x, axis);
  return count;
}

tn_tensor *tn_onnx_matrix(tn_tensor *x, int axis) {
  return x ? tn_reshape(x, TN_LIST(tn_onnx_count(x, 0, axis), tn_onnx_count(x, axis, x->layout.rank))) : NULL;
}

tn_tensor *tn_onnx_shaped_like(tn_tensor *x, const tn_tensor *model) {
  tn_shape shape = tn_shape_of(&model->layout);
  return tn_reshape(x, tn_sizes(&shape));
}

tn_tensor *tn_onnx_joined(tn_tensor *first, tn_tensor *second, int64_t axis) {
  return first && second ? tn_concat((tn_tensors){(tn_tensor *[]){first, second}, 2}, axis) : NULL;
}

tn_tensor *tn_onnx_padded(tn_tensor *x, const int64_t *widths, int mode, tn_tensor *value) {
  if (!x) return NULL;
  int64_t added[2 * TENSOR_MAX_RANK] = {0};
  int sides = 2 * x->layout.rank;
  bool adds = false;
  for (int side = 0; side < sides; side++) added[side] = tn_larger(widths[side], 0);
  for (int side = 0; side < sides; side++) {
    int64_t width = widths[side], size = tn_size(x, side / 2);
    adds |= width > 0;
    if (width >= 0) continue;
    // A crop may go on into the constants at the other end.
    if (width < -size && mode == TN_PAD_MODE_CONSTANT && width + added[side ^ 1] >= -size) {
      added[side ^ 1] += width + size;
      width = -size;
    }
    if (width < -size) {
      return tn_fail_null(TENSOR_ERROR_SHAPE, "the padding %" PRId64 " crops more than axis %d has", width, side / 2);
    }
    x = side % 2 ? tn_range(x, side / 2, 0, size + width) : tn_range(x, side / 2, -width, size);
    if (!x) return NULL;
  }
  return adds ? tn_pad(x, (tn_list){added, sides}, mode, value) : x;
}

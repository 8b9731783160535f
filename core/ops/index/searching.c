#include "core/dispatch/operands.h"
#include "core/dispatch/promotion.h"

// The dtype in which the first two inputs are compared.
static tensor_status comparing_dtype(const tn_call *call, tn_dtype *dtype) {
  tensor_device_t device;
  TN_TRY(tn_common_type((tn_tensors){call->inputs, 2}, dtype, &device));
  return tn_check_dtype(call->op, *dtype);
}

tensor_status tn_searchsorted_rule(tn_call *call) {
  const tn_tensor *x = call->inputs[0], *sorter = call->inputs[2];
  TN_TRY(comparing_dtype(call, &call->operand_dtype));
  if (x->layout.rank != 1) return tn_fail(TENSOR_ERROR_SHAPE, "%s is no vector", tn_describe(x).text);
  if (sorter != &tn_absent && !tn_same_shape(&x->layout, &sorter->layout)) {
    return tn_fail(TENSOR_ERROR_SHAPE, "the sorter %s does not fit %s", tn_describe(sorter).text, tn_describe(x).text);
  }
  call->dtype = TN_I64;
  tn_layout_row_major_like(&call->layout, &call->inputs[1]->layout);
  return TENSOR_OK;
}

static tn_tensor *for_ordering(const tn_call *call, tn_tensor *x) {
  x = tn_converted(x, call->operand_dtype, call->device);
  return tn_contiguous(tn_converted(x, tn_ordering_dtype(call->operand_dtype), call->device));
}

tensor_status tn_searchsorted_run(const tn_call *call, tn_tensor *result) {
  bool is_right = ((const tn_searchsorted_options *)call->options)->side == TN_SEARCHSORTED_SIDE_RIGHT;
  tn_tensor *x = call->inputs[0], *sorter = call->inputs[2];
  tn_tensor *sorted = for_ordering(call, sorter == &tn_absent ? x : tn_take(x, sorter, 0));
  tn_tensor *values = for_ordering(call, call->inputs[1]);
  return sorted && values ? tn_backend_of(call->device)->search(sorted, values, is_right, result) : tn_failure();
}

tn_tensor *tn_isin_compose(const tn_call *call) {
  bool inverts = ((const tn_isin_options *)call->options)->invert;
  tn_dtype dtype;
  if (comparing_dtype(call, &dtype) != TENSOR_OK) return NULL;
  tn_tensor *x = tn_converted(call->inputs[0], dtype, call->device);
  if (call->inputs[1]->layout.count == 0) return tn_full_like(x, tn_truth(inverts), TN_BOOL, TENSOR_SAME_DEVICE);
  tn_tensor *members = tn_sort(tn_flattened(tn_converted(call->inputs[1], dtype, call->device)), 0, false);
  // Leaving out the last member keeps every position in range.
  tn_tensor *nearest =
      tn_take(members, tn_searchsorted(tn_range(members, 0, 0, -1), x, TN_SEARCHSORTED_SIDE_LEFT, &tn_absent), 0);
  return (inverts ? tn_not_equal : tn_equal)(x, nearest);
}

// The truths are a copy, which no other thread can change between their count and their search.
tn_tensor *tn_argwhere_compose(const tn_call *call) {
  const tn_backend *backend = tn_backend_of(call->device);
  tn_tensor *x = call->inputs[0], *truths = tn_empty_like(x, TN_BOOL, TENSOR_SAME_DEVICE);
  int64_t count;
  if (tn_copy_into(truths, x) != TENSOR_OK ||
      tn_value_of(tn_sum(truths, TN_ALL_AXES, false, TN_I64), TN_I64, &count) != TENSOR_OK) {
    return NULL;
  }
  tn_tensor *coordinates = tn_empty(TN_LIST(x->layout.rank, count), TN_I64, call->device);
  if (coordinates && coordinates->layout.count && backend->locate(truths, coordinates) != TENSOR_OK) return NULL;
  return tn_matrix_transpose(coordinates);
}

tensor_status tn_nonzero_gives(const tn_call *call, tn_vector *results) {
  tn_tensor *x = call->inputs[0];
  if (x->layout.rank == 0) return tn_fail(TENSOR_ERROR_SHAPE, "a tensor of rank 0 has no axis to give positions along");
  tn_tensor *coordinates = tn_argwhere(x);
  for (int axis = 0; axis < x->layout.rank; axis++) TN_TRY(tn_give(results, tn_select(coordinates, 1, axis)));
  return TENSOR_OK;
}

#include "core/dispatch/operands.h"
#include "core/dispatch/program.h"
#include "core/ops/contract/lowering.h"

static int64_t last_size(const tn_tensor *x) { return tn_size(x, x->layout.rank - 1); }

tensor_status tn_linear_rule(tn_call *call) {
  const tn_tensor *x = call->inputs[0], *weight = call->inputs[1], *bias = call->inputs[2];
  if (!x->layout.rank || !weight->layout.rank || weight->layout.rank > 2 || last_size(x) != last_size(weight)) {
    return tn_fail(TENSOR_ERROR_SHAPE, "the input %s does not fit the weight %s, which is [outputs, inputs]",
                   tn_describe(x).text, tn_describe(weight).text);
  }
  TN_TRY(tn_common_type((tn_tensors){call->inputs, bias == &tn_absent ? 2 : 3}, &call->dtype, &call->device));
  TN_TRY(tn_check_dtype(call->op, call->dtype));
  tn_layout *result = &call->layout;
  tn_layout_copy(result, &x->layout);
  result->axes[result->rank - 1].size = tn_size(weight, 0);
  result->rank -= weight->layout.rank == 1;
  TN_TRY(tn_layout_row_major(result));
  if (tn_broadcasts_to(&bias->layout, result)) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_SHAPE, "the bias %s does not fit the result %s", tn_describe(bias).text,
                 tn_shape_text(result).text);
}

static tensor_status run_by_matmul(const tn_call *call, tn_tensor *result) {
  tn_tensor *x = call->inputs[0], *weight = tn_transpose(call->inputs[1], 0, -1), *bias = call->inputs[2];
  return bias == &tn_absent ? tn_matmul_into(result, x, weight) : tn_add_into(result, tn_matmul(x, weight), bias);
}

tensor_status tn_linear_run(const tn_call *call, tn_tensor *result) {
  const tn_tensor *x = call->inputs[0], *weight = call->inputs[1], *bias = call->inputs[2];
  if (last_size(x) == 0 || x->block_type || weight->block_type || bias->block_type) return run_by_matmul(call, result);
  const tn_axis *rows = x->layout.axes, *columns = weight->layout.axes, *own = result->layout.axes;
  int last = x->layout.rank - 1;
  tn_contraction product;
  tn_contraction_start(&product, tn_working_dtype(call->dtype), result, x, weight);
  tn_contraction_add(&product, rows[last].size, 0, rows[last].stride, columns[weight->layout.rank - 1].stride);
  if (weight->layout.rank == 2) tn_contraction_add(&product, own[last].size, own[last].stride, 0, columns[0].stride);
  for (int axis = last; axis--;) tn_contraction_add(&product, own[axis].size, own[axis].stride, rows[axis].stride, 0);

  tn_builder epilogue;
  if (bias != &tn_absent) {
    tn_program_start(&epilogue);
    tn_value terms[] = {tn_program_input(&epilogue, result), tn_program_input(&epilogue, bias)};
    TN_TRY(tn_program_finish(&epilogue, tn_program_apply(&epilogue, &tn_ops[TN_OP_ID_ADD], terms), result));
    product.epilogue = &epilogue.program;
  }
  return tn_backend_of(call->device)->contract(&product);
}

tn_tensor *tn_linear_gradient_x(const tn_backward_call *call) {
  tn_tensor *weight = call->inputs[1], *addend = *call->addend;
  if (weight->layout.rank == 2 && !weight->block_type && addend && addend->dtype == call->grad->dtype) {
    *call->addend = NULL;
    return tn_linear(call->grad, tn_transpose(weight, 0, 1), addend);
  }
  if (weight->layout.rank == 2) return tn_matmul(call->grad, weight);
  return tn_multiply(tn_expand_dims(call->grad, TN_LIST(-1)), weight);
}

static tn_tensor *as_matrix(tn_tensor *x, int64_t rows, int64_t columns) {
  bool is_one = x->layout.rank == 2 && tn_size(x, 0) == rows && tn_size(x, 1) == columns;
  return is_one ? x : tn_reshape(x, TN_LIST(rows, columns));
}

// One product sums over all the leading axes.
tn_tensor *tn_linear_gradient_weight(const tn_backward_call *call) {
  tn_tensor *x = call->inputs[0];
  if (x->layout.count == 0) {
    tn_shape shape = tn_shape_of(call->input_layout);
    return tn_zeros(tn_sizes(&shape), call->grad->dtype, tn_device(x));
  }
  int64_t rows = x->layout.count / last_size(x);
  tn_tensor *grad = as_matrix(call->grad, rows, call->grad->layout.count / rows);
  return tn_matmul(tn_transpose(grad, 0, 1), as_matrix(x, rows, last_size(x)));
}

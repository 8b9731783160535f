// Matrix products and determinants.
#include "core/models/onnx/operators/operands.h"

static tn_tensor *matmul(tn_onnx_call *call) { return tn_matmul(call->inputs[0], call->inputs[1]); }

static tn_tensor *scaled(tn_tensor *x, double factor) {
  if (!x || factor == 1) return x;
  return tn_multiply(tn_is_inexact(x->dtype) ? x : tn_astype(x, TN_F64), tn_real_number(factor));
}

static tn_tensor *gemm(tn_onnx_call *call) {
  tn_tensor *a = call->inputs[0], *b = call->inputs[1];
  tn_dtype dtype = a->dtype;
  TN_TRY_NULL(tn_onnx_check_rank(a, "matrix A", 2, 2));
  TN_TRY_NULL(tn_onnx_check_rank(b, "matrix B", 2, 2));
  double alpha = tn_onnx_real(call, "alpha", 1), beta = tn_onnx_real(call, "beta", 1);
  tn_tensor *bias = call->inputs[2] && beta != 0 ? scaled(call->inputs[2], beta) : &tn_absent;
  if (tn_onnx_integer(call, "transA", 0)) a = tn_matrix_transpose(a);
  tn_tensor *weight = tn_onnx_integer(call, "transB", 0) ? b : tn_matrix_transpose(b);
  if (alpha == 1 && tn_is_inexact(dtype)) return tn_linear(a, weight, bias);
  tn_tensor *product = scaled(tn_matmul(a, tn_matrix_transpose(weight)), alpha);
  return tn_onnx_as(bias == &tn_absent ? product : tn_add(product, bias), dtype);
}

static tn_tensor *einsum(tn_onnx_call *call) {
  tn_tensors operands;
  tn_onnx_require(call, "equation");
  TN_TRY_NULL(tn_onnx_all_inputs(call, &operands));
  return tn_onnx_as(tn_einsum(tn_onnx_text(call, "equation", ""), operands), operands.items[0]->dtype);
}

static tn_tensor *determinant(tn_onnx_call *call) {
  return tn_onnx_as(tn_linalg_det(tn_widened(call->inputs[0])), call->inputs[0]->dtype);
}

// clang-format off
TN_ONNX_FAMILY(products,
  {"Det", determinant, .inputs = 1},
  {"Einsum", einsum, .inputs = 1},
  {"Gemm", gemm, .inputs = 2},
  {"MatMul", matmul, .inputs = 2},
);
// clang-format on

// Matrix products and determinants.
#include <string.h>

#include "core/models/onnx/operators/operands.h"

static tn_tensor *matmul(tn_onnx_call *call) { return tn_matmul(call->inputs[0], call->inputs[1]); }

static tn_tensor *scaled(tn_tensor *x, double factor) {
  if (!x || factor == 1) return x;
  return tn_multiply(tn_is_inexact(x->dtype) ? x : tn_astype(x, TN_F64), tn_real_number(factor));
}

static tn_tensor *gemm(tn_onnx_call *call) {
  tn_tensor *a = call->inputs[0], *b = call->inputs[1];
  tn_dtype dtype = a->dtype;
  TN_TRY_NULL(tn_onnx_check_rank(a, "matrix A", call->opset < 29 ? 2 : 1, call->opset < 29 ? 2 : TENSOR_MAX_RANK));
  TN_TRY_NULL(tn_onnx_check_rank(b, "matrix B", 2, 2));
  double alpha = tn_onnx_real(call, "alpha", 1), beta = tn_onnx_real(call, "beta", 1);
  tn_tensor *bias = call->inputs[2] && beta != 0 ? scaled(call->inputs[2], beta) : &tn_absent;
  if (tn_onnx_integer(call, "transA", 0) && a->layout.rank > 1) a = tn_matrix_transpose(a);
  tn_tensor *weight = tn_onnx_integer(call, "transB", 0) ? b : tn_matrix_transpose(b);
  if (alpha == 1 && tn_is_inexact(dtype)) return tn_linear(a, weight, bias);
  tn_tensor *product = scaled(tn_matmul(a, tn_matrix_transpose(weight)), alpha);
  return tn_onnx_as(bias == &tn_absent ? product : tn_add(product, bias), dtype);
}

// The choices are sorted by group, so that each matrix is used once, and none is copied.
static tn_tensor *grouped_matmul(tn_onnx_call *call) {
  tn_tensor *x = call->inputs[0], *weights = call->inputs[1], *choices = call->inputs[2], *biases = call->inputs[3];
  TN_TRY_NULL(tn_onnx_check_rank(x, "input", 2, 2) ?: tn_onnx_check_rank(weights, "weights", 3, 3));
  TN_TRY_NULL(tn_onnx_check_rank(choices, "group indices", 2, 2));
  if (!tn_onnx_integer(call, "transB", 0) && !(weights = tn_matrix_transpose(weights))) return NULL;
  int64_t rows = tn_size(x, 0), each = tn_size(choices, 1), groups = tn_size(weights, 0), columns = tn_size(weights, 1);
  TN_TRY_NULL(tn_onnx_check_shape(choices, "group indices", TN_LIST(rows, each)));
  TN_TRY_NULL(
      tn_onnx_check_shape(weights, "weights, as [groups, outputs, inputs],", TN_LIST(groups, columns, tn_size(x, 1))));
  if (biases) TN_TRY_NULL(tn_onnx_check_shape(biases, "bias", TN_LIST(groups, columns)));
  if (!choices->layout.count || !columns) return tn_zeros(TN_LIST(rows, each, columns), x->dtype, call->device);
  tn_list chosen = {0};
  TN_TRY_NULL(tn_onnx_read_integers(call, 2, &chosen));
  int64_t *counts = tn_onnx_scratch(groups, sizeof *counts);
  tn_tensor **products = (tn_tensor **)tn_onnx_scratch(groups, sizeof(tn_tensor *));
  if (!counts || !products) return NULL;
  memset(counts, 0, (size_t)groups * sizeof *counts);
  for (const int64_t *group = chosen.items; group < chosen.items + chosen.length; group++) {
    if (*group < 0 || *group >= groups) {
      return tn_fail_null(TENSOR_ERROR_ARGUMENT, "the group %" PRId64 " is out of range", *group);
    }
    counts[*group]++;
  }
  tn_tensor *order = tn_argsort(tn_flattened(choices), 0, false);
  tn_tensor *sorted = tn_take(x, tn_floor_divide(order, tn_integer(each)), 0);
  int32_t used = 0;
  for (int64_t group = 0, start = 0; group < groups; start += counts[group++]) {
    if (!counts[group]) continue;
    products[used] = tn_linear(tn_range(sorted, 0, start, start + counts[group]), tn_select(weights, 0, group),
                               biases ? tn_select(biases, 0, group) : &tn_absent);
    if (!products[used++]) return NULL;
  }
  tn_tensor *y = tn_take(tn_concat((tn_tensors){products, used}, 0), tn_argsort(order, 0, false), 0);
  return tn_reshape(y, TN_LIST(rows, each, columns));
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
  {"GroupedMatMul", grouped_matmul, .inputs = 3},
  {"MatMul", matmul, .inputs = 2},
);
// clang-format on

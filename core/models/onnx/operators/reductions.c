// Reductions, scans, and choices of the largest elements. A result has its input's dtype.
#include <math.h>

#include "core/models/onnx/operators/operands.h"

typedef enum { SUM, PRODUCT, MEAN, MAXIMUM, MINIMUM, L1, L2, LOG_SUM, LOG_SUM_EXP, SUM_SQUARE } reduction;

// The extreme of no elements is the other end of the dtype.
static tn_tensor *extreme(tn_tensor *x, tn_list axes, bool keeps, bool is_maximum) {
  if (x->layout.count) return (is_maximum ? tn_max : tn_min)(x, axes, keeps);
  double lowest = x->dtype == TN_BOOL ? 0 : -INFINITY;  // the cast to an integer saturates
  return tn_add(tn_sum(x, axes, keeps, TN_F64), tn_real_number(is_maximum ? lowest : INFINITY));
}

static tn_tensor *reduced(tn_tensor *x, tn_list axes, bool keeps, reduction kind) {
  tn_dtype exact = x->dtype, real = tn_is_inexact(exact) ? tn_working_dtype(exact) : TN_F64;
  switch (kind) {
    case SUM: return tn_sum(x, axes, keeps, exact);
    case PRODUCT: return tn_prod(x, axes, keeps, exact);
    case MEAN: return tn_mean(tn_is_inexact(exact) ? x : tn_astype(x, real), axes, keeps);
    case MAXIMUM:
    case MINIMUM: return extreme(x, axes, keeps, kind == MAXIMUM);
    case L1: return tn_sum(tn_abs(x), axes, keeps, exact);
    case L2: return tn_linalg_vector_norm(tn_onnx_as(x, real), 2, axes, keeps);
    case LOG_SUM: return tn_log(tn_sum(x, axes, keeps, real));
    case LOG_SUM_EXP: return tn_logsumexp(tn_onnx_as(x, real), axes, keeps);
    default: return tn_sum(tn_square(tn_widened(x)), axes, keeps, TN_NO_DTYPE);
  }
}

static tn_tensor *reduce(tn_onnx_call *call) {
  tn_tensor *x = call->inputs[0];
  tn_list axes;
  TN_TRY_NULL(tn_onnx_list(call, 1, "axes", &axes));
  if (!axes.length && !tn_onnx_integer(call, "noop_with_empty_axes", 0)) axes = TN_ALL_AXES;
  return tn_onnx_as(reduced(x, axes, tn_onnx_integer(call, "keepdims", 1), call->node->op->variant), x->dtype);
}

static tn_tensor *global_pool(tn_onnx_call *call) {
  tn_tensor *x = call->inputs[0];
  tn_axes_room room;
  TN_TRY_NULL(tn_onnx_check_rank(x, "input", 2, TENSOR_MAX_RANK));
  tn_list axes = tn_axes_from(2, x->layout.rank - 2, room);
  reduction kind = call->node->op->variant;
  if (kind == L2) return tn_linalg_vector_norm(x, (double)tn_onnx_integer(call, "p", 2), axes, true);
  return tn_onnx_as(reduced(x, axes, true, kind), x->dtype);
}

static tn_tensor *position_of_extreme(tn_onnx_call *call) {
  tn_tensor *x = call->inputs[0];
  int axis;
  TN_TRY_NULL(tn_onnx_axis(call, 0, x->layout.rank, &axis));
  bool is_last = tn_onnx_integer(call, "select_last_index", 0);
  tn_tensor *position = (call->node->op->variant == MAXIMUM ? tn_argmax : tn_argmin)(
      is_last ? tn_flip(x, TN_LIST(axis)) : x, TN_LIST(axis), tn_onnx_integer(call, "keepdims", 1));
  return is_last ? tn_subtract(tn_integer(tn_size(x, axis) - 1), position) : position;
}

// The results are in order even where sorted=0 lets them be in any.
static tn_tensor *top_k(tn_onnx_call *call) {
  int64_t count = 0;
  TN_TRY_NULL(tn_onnx_read_integer(call, 1, &count));
  TN_TRY_NULL(tn_topk(call->inputs[0], count, tn_onnx_integer(call, "axis", -1), tn_onnx_integer(call, "largest", 1),
                      call->outputs));
  return call->outputs[0];
}

static tn_tensor *scan(tn_onnx_call *call) {
  tn_tensor *x = call->inputs[0];
  int64_t along = 0;
  int axis;
  TN_TRY_NULL(tn_onnx_read_integer(call, 1, &along));
  if (!tn_along(x, along, &axis)) return NULL;
  bool is_reversed = tn_onnx_integer(call, "reverse", 0), is_exclusive = tn_onnx_integer(call, "exclusive", 0);
  tn_tensor *y = (call->node->op->variant == SUM ? tn_cumulative_sum : tn_cumulative_prod)(
      is_reversed ? tn_flip(x, TN_LIST(axis)) : x, axis, is_exclusive, x->dtype);
  if (is_exclusive) y = tn_range(y, axis, 0, -1);
  return is_reversed ? tn_flip(y, TN_LIST(axis)) : y;
}

// A scan in doubling steps, since no one offset keeps the exponentials of every prefix in range.
static tn_tensor *log_cumulative_sum_exp(tn_onnx_call *call) {
  tn_tensor *x = call->inputs[0], *y = tn_widened(x);
  int axis;
  TN_TRY_NULL(tn_onnx_check_rank(x, "input", 1, TENSOR_MAX_RANK));
  TN_TRY_NULL(tn_onnx_axis(call, 0, x->layout.rank, &axis));
  for (int64_t step = 1, size = tn_size(x, axis); step < size; step *= 2) {
    tn_tensor *later = tn_logaddexp(tn_range(y, axis, step, size), tn_range(y, axis, 0, -step));
    y = tn_onnx_joined(tn_range(y, axis, 0, step), later, axis);
  }
  return tn_onnx_as(y, x->dtype);
}

// clang-format off
TN_ONNX_FAMILY(reductions,
  {"ArgMax", position_of_extreme, .inputs = 1, .variant = MAXIMUM},
  {"ArgMin", position_of_extreme, .inputs = 1, .variant = MINIMUM},
  {"CumProd", scan, .inputs = 2, .variant = PRODUCT},
  {"CumSum", scan, .inputs = 2, .variant = SUM},
  {"GlobalAveragePool", global_pool, .inputs = 1, .variant = MEAN},
  {"GlobalLpPool", global_pool, .inputs = 1, .variant = L2},
  {"GlobalMaxPool", global_pool, .inputs = 1, .variant = MAXIMUM},
  {"LogCumSumExp", log_cumulative_sum_exp, .inputs = 1},
  {"ReduceL1", reduce, .inputs = 1, .variant = L1},
  {"ReduceL2", reduce, .inputs = 1, .variant = L2},
  {"ReduceLogSum", reduce, .inputs = 1, .variant = LOG_SUM},
  {"ReduceLogSumExp", reduce, .inputs = 1, .variant = LOG_SUM_EXP},
  {"ReduceMax", reduce, .inputs = 1, .variant = MAXIMUM},
  {"ReduceMean", reduce, .inputs = 1, .variant = MEAN},
  {"ReduceMin", reduce, .inputs = 1, .variant = MINIMUM},
  {"ReduceProd", reduce, .inputs = 1, .variant = PRODUCT},
  {"ReduceSum", reduce, .inputs = 1, .variant = SUM},
  {"ReduceSumSquare", reduce, .inputs = 1, .variant = SUM_SQUARE},
  {"TopK", top_k, .inputs = 2},
);
// clang-format on

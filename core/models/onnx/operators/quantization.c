// Linear quantization, in which a value is (integer - zero point) * scale, and the exact products of such integers.
#include <stdio.h>

#include "core/models/onnx/operators/windows.h"
#include "core/ops/contract/contraction.h"

// ---- To and from integers ----

// A scale or a zero point, to broadcast against the first input. One that is left out is 0.
static tn_tensor *spread(tn_onnx_call *call, int input) {
  tn_tensor *x = call->inputs[0], *values = call->inputs[input];
  if (!values) return tn_integer(0);
  if (values->layout.count == 1) return tn_onnx_scalar(call, input);
  const char *role = input == 1 ? "scale" : "zero point";
  int64_t block = tn_onnx_integer(call, "block_size", 0);
  int axis;
  TN_TRY_NULL(tn_onnx_axis(call, 1, x->layout.rank, &axis));
  if (block < 0) return tn_fail_null(TENSOR_ERROR_ARGUMENT, "the block size cannot be %" PRId64, block);
  if (!block) {
    TN_TRY_NULL(tn_onnx_check_shape(values, role, TN_LIST(tn_size(x, axis))));
    return tn_onnx_along(values, axis, x->layout.rank);
  }
  tn_shape shape = tn_shape_of(&x->layout);
  shape.sizes[axis] = tn_divide_up(shape.sizes[axis], block);
  TN_TRY_NULL(tn_onnx_check_shape(values, role, tn_sizes(&shape)));
  return tn_take(values, tn_floor_divide(tn_counting(tn_size(x, axis), call->device), tn_integer(block)), axis);
}

// A tie goes to the even number, and the cast saturates.
static tn_tensor *rounded(tn_tensor *scaled, tn_tensor *zero, tn_dtype dtype) {
  return tn_astype(tn_add(tn_round(tn_widened(scaled)), zero), dtype);
}

static tn_dtype real_or_float32(tn_dtype dtype) { return tn_is_inexact(dtype) ? dtype : TN_F32; }

static void check_dtypes(tn_onnx_call *call) {
  tn_onnx_dtype(call, "output_dtype", TN_F32);
  tn_onnx_dtype(call, "precision", TN_F32);
}

static tn_tensor *quantize(tn_onnx_call *call) {
  tn_dtype precision = real_or_float32(tn_onnx_dtype(call, "precision", call->inputs[1]->dtype));
  tn_dtype dtype = tn_onnx_dtype(call, "output_dtype", call->inputs[2] ? call->inputs[2]->dtype : TN_U8);
  tn_tensor *scaled = tn_divide(tn_onnx_as(call->inputs[0], precision), tn_onnx_as(spread(call, 1), precision));
  return rounded(scaled, spread(call, 2), dtype);
}

static tn_tensor *dequantize(tn_onnx_call *call) {
  tn_dtype dtype = real_or_float32(tn_onnx_dtype(call, "output_dtype", call->inputs[1]->dtype));
  tn_tensor *x = tn_onnx_as(call->inputs[0], tn_working_dtype(dtype));
  if (call->inputs[2]) x = tn_subtract(x, spread(call, 2));
  return tn_onnx_as(tn_multiply(x, spread(call, 1)), dtype);
}

// The range of uint8 covers that of the elements and 0. If they are all 0, the scale is 1.
static tn_tensor *quantize_dynamically(tn_onnx_call *call) {
  tn_tensor *x = call->inputs[0], *zero = tn_integer(0);
  tn_tensor *sample = x->layout.count ? x : tn_zeros(TN_LIST(1), x->dtype, call->device);
  tn_tensor *low = tn_minimum(tn_min(sample, TN_ALL_AXES, false), zero);
  tn_tensor *high = tn_maximum(tn_max(sample, TN_ALL_AXES, false), zero);
  tn_tensor *scale = tn_divide(tn_subtract(high, low), tn_integer(UINT8_MAX));
  call->outputs[1] = scale = tn_where(tn_equal(high, low), tn_integer(1), scale);
  call->outputs[2] = rounded(tn_divide(tn_negative(low), scale), zero, TN_U8);
  return rounded(tn_divide(x, scale), call->outputs[2], TN_U8);
}

// ---- Products ----

typedef struct {
  tn_tensor *values;
  tn_tensor *zero;  // int32, or tn_absent where it is known to be 0
} factor;

static tensor_status read_factor(tn_onnx_call *call, int input, int zero_input, factor *self) {
  *self = (factor){call->inputs[input], &tn_absent};
  tn_dtype dtype = self->values->dtype;
  if (dtype != TN_I8 && dtype != TN_U8) {
    return tn_fail(TENSOR_ERROR_DTYPE, "input %d is %s, not int8 or uint8", input, tn_dtype_name(dtype));
  }
  tn_tensor *zero = call->inputs[zero_input];
  if (!zero) return TENSOR_OK;
  if (tn_onnx_is_known(call, zero_input)) {
    tn_list zeros = {0};
    TN_TRY(tn_onnx_read_integers(call, zero_input, &zeros));
    while (zeros.length && !zeros.items[zeros.length - 1]) zeros.length--;
    if (!zeros.length) return TENSOR_OK;
  }
  self->zero = tn_astype(zero, TN_I32);
  return self->zero ? TENSOR_OK : tn_failure();
}

// A vector has a value for each row of a matrix. Anything else broadcasts as it is.
static tn_tensor *for_rows(tn_tensor *x) {
  return x && x->layout.rank == 1 && x->layout.count > 1 ? tn_expand_dims(x, TN_LIST(1)) : x;
}

// As tn_matmul, but with int32 sums of operands that stay 8 bits wide.
static tn_tensor *wide_matmul(tn_tensor *a, tn_tensor *b) {
  static const char batch_labels[TENSOR_MAX_RANK + 1] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ012345";
  if (!a) return NULL;
  tn_tensor *operands[] = {a, b};
  tn_layout batch = {0}, own;
  for (int i = 0; i < 2; i++) {
    tn_layout_copy(&own, &operands[i]->layout);
    own.rank -= 2;
    if (tn_broadcast_with(&batch, &own)) continue;
    return tn_fail_null(TENSOR_ERROR_SHAPE, "the batches of %s and %s do not broadcast", tn_describe(a).text,
                        tn_describe(b).text);
  }
  char labels[3][TENSOR_MAX_RANK + 1];
  tn_shape shape = tn_shape_of(&batch);
  shape.rank += 2;
  for (int i = 0; i < 3; i++) {
    const tn_tensor *rows = i == 1 ? b : a, *columns = i == 0 ? a : b;
    shape.sizes[batch.rank] = tn_size(rows, rows->layout.rank - 2);
    shape.sizes[batch.rank + 1] = tn_size(columns, columns->layout.rank - 1);
    snprintf(labels[i], sizeof labels[i], "%.*s%s", batch.rank, batch_labels, (const char *[]){"mk", "kn", "mn"}[i]);
    if (i < 2) operands[i] = tn_broadcast_to(operands[i], tn_sizes(&shape));
  }
  tn_tensor *c = tn_empty(tn_sizes(&shape), TN_I32, tn_device(a));
  TN_TRY_NULL(tn_contract_onto(tn_integer(1), (tn_labelled){operands[0], labels[0]},
                               (tn_labelled){operands[1], labels[1]}, tn_integer(0), (tn_labelled){c, labels[2]}));
  return c;
}

// The sums of the columns of b - zb. As a product, they read the copy of a weight that the backend has packed.
static tn_tensor *column_sums(factor b, tn_dtype other) {
  int64_t inner = tn_size(b.values, b.values->layout.rank - 2);
  tn_tensor *sums = wide_matmul(tn_ones(TN_LIST(1, inner), other, tn_device(b.values)), b.values);
  return b.zero == &tn_absent ? sums : tn_subtract(sums, tn_multiply(b.zero, tn_integer(inner)));
}

// (a - za)(b - zb) = a b - sum(a) zb - za sum(b - zb).
static tn_tensor *integer_product(factor a, factor b) {
  if (!a.values || !b.values) return NULL;
  tn_tensor *terms[] = {
      b.zero == &tn_absent ? b.zero : tn_multiply(tn_sum(a.values, TN_LIST(-1), true, TN_I32), b.zero),
      a.zero == &tn_absent ? a.zero : tn_multiply(a.zero, column_sums(b, a.values->dtype)),
  };
  tn_tensor *c = wide_matmul(a.values, b.values);
  for (int i = 0; i < 2; i++) c = terms[i] == &tn_absent ? c : tn_subtract(c, terms[i]);
  return c;
}

// The inputs of the operators that give int32, and of those that quantize their result.
enum { A, B, A_ZERO, B_ZERO };
enum { Q_A_SCALE = 1, Q_A_ZERO, Q_B, Q_B_SCALE, Q_B_ZERO, Q_Y_SCALE, Q_Y_ZERO, Q_BIAS };

enum { INTEGER, QUANTIZED };

static bool is_quantized(const tn_onnx_call *call) { return call->node->op->variant == QUANTIZED; }

static tensor_status read_factors(tn_onnx_call *call, factor *a, factor *b) {
  TN_TRY(read_factor(call, A, is_quantized(call) ? Q_A_ZERO : A_ZERO, a));
  return is_quantized(call) ? read_factor(call, Q_B, Q_B_ZERO, b) : read_factor(call, B, B_ZERO, b);
}

static tn_tensor *requantized(tn_onnx_call *call, tn_tensor *sums, tn_tensor *a_scale, tn_tensor *b_scale) {
  tn_tensor *scale = tn_divide(tn_multiply(tn_widened(a_scale), b_scale), for_rows(call->inputs[Q_Y_SCALE]));
  return rounded(tn_multiply(sums, scale), for_rows(call->inputs[Q_Y_ZERO]), call->inputs[Q_Y_ZERO]->dtype);
}

static tn_tensor *matmul(tn_onnx_call *call) {
  factor a, b;
  TN_TRY_NULL(read_factors(call, &a, &b));
  TN_TRY_NULL(tn_onnx_check_rank(a.values, "matrix A", 1, TENSOR_MAX_RANK));
  TN_TRY_NULL(tn_onnx_check_rank(b.values, "matrix B", 1, TENSOR_MAX_RANK));
  bool is_row = a.values->layout.rank == 1, is_column = b.values->layout.rank == 1;
  if (is_row) a.values = tn_expand_dims(a.values, TN_LIST(0));
  if (is_column) b.values = tn_expand_dims(b.values, TN_LIST(1));
  a.zero = for_rows(a.zero);
  tn_tensor *y = integer_product(a, b);
  if (is_quantized(call)) y = requantized(call, y, for_rows(call->inputs[Q_A_SCALE]), call->inputs[Q_B_SCALE]);
  if (is_row) y = tn_squeeze(y, TN_LIST(-2));
  return is_column ? tn_squeeze(y, TN_LIST(-1)) : y;
}

// ---- Convolutions ----

// A weight's zero points are one, or one for each output channel.
static tn_tensor *centred(factor x, int rank) {
  tn_tensor *values = tn_astype(x.values, TN_F32);
  return x.zero == &tn_absent ? values : tn_subtract(values, tn_onnx_along(x.zero, 0, rank));
}

// The weight's rows times the windows, as the columns of a matrix for each sample and group.
static tn_tensor *convolved_by_product(factor x, factor w, const tn_onnx_sliding *sliding, int64_t groups) {
  tn_shape shape = tn_shape_of(&x.values->layout);
  int64_t outputs = tn_size(w.values, 0), inner = tn_onnx_count(w.values, 1, shape.rank), windows = 1;
  if (groups < 1 || outputs % groups || tn_saturating_multiply(tn_size(w.values, 1), groups) != shape.sizes[1]) {
    return tn_fail_null(TENSOR_ERROR_SHAPE, "the weight %s does not fit %s in %" PRId64 " groups",
                        tn_describe(w.values).text, tn_describe(x.values).text, groups);
  }
  shape.sizes[1] = outputs;
  for (int axis = 0; axis < sliding->count; axis++) {
    windows = tn_saturating_multiply(windows, shape.sizes[2 + axis] = sliding->windows[axis]);
  }
  if (x.zero != &tn_absent && !(x.zero = tn_reshape(x.zero, (tn_list){0}))) return NULL;
  tn_tensor *padding = x.zero == &tn_absent ? tn_integer(0) : tn_astype(x.zero, x.values->dtype);
  tn_tensor *covered = tn_onnx_covered(x.values, sliding, padding);
  x.values = tn_reshape(tn_onnx_unfolded(covered, sliding), TN_LIST(shape.sizes[0], groups, inner, windows));
  w.values = tn_reshape(w.values, TN_LIST(groups, outputs / groups, inner));
  if (w.zero->layout.count > 1) w.zero = tn_reshape(w.zero, TN_LIST(groups, outputs / groups, 1));
  return tn_reshape(integer_product(w, x), tn_sizes(&shape));
}

static tn_tensor *conv(tn_onnx_call *call) {
  enum { EXACT_TAPS = 256 };  // float32 holds a sum of this many products
  factor x, w;
  tn_onnx_sliding sliding;
  TN_TRY_NULL(read_factors(call, &x, &w));
  TN_TRY_NULL(tn_onnx_slide(call, w.values, &sliding));
  int rank = w.values->layout.rank;
  int64_t groups = tn_onnx_integer(call, "group", 1);
  tn_tensor *y;
  if (groups > 1 && tn_size(w.values, 1) == 1 && tn_onnx_count(w.values, 2, rank) <= EXACT_TAPS) {
    // A depthwise convolution's matrices would be tiny.
    y = tn_astype(tn_round(tn_onnx_convolved(centred(x, rank), centred(w, rank), &tn_absent, &sliding, groups)),
                  TN_I32);
  } else {
    y = convolved_by_product(x, w, &sliding, groups);
  }
  if (!is_quantized(call)) return y;
  if (call->inputs[Q_BIAS]) y = tn_add(y, tn_onnx_along(call->inputs[Q_BIAS], 1, rank));
  return requantized(call, y, tn_onnx_scalar(call, Q_A_SCALE), tn_onnx_along(call->inputs[Q_B_SCALE], 1, rank));
}

// clang-format off
TN_ONNX_FAMILY(quantization,
  {"ConvInteger", conv, .inputs = 2, .check = tn_onnx_check_sliding, .variant = INTEGER},
  {"DequantizeLinear", dequantize, .inputs = 2, .check = check_dtypes, .settings = 1 << 1},
  {"DynamicQuantizeLinear", quantize_dynamically, .inputs = 1},
  {"MatMulInteger", matmul, .inputs = 2, .variant = INTEGER},
  {"QLinearConv", conv, .inputs = 8, .check = tn_onnx_check_sliding, .variant = QUANTIZED, .settings = ~0U},
  {"QLinearMatMul", matmul, .inputs = 8, .variant = QUANTIZED, .settings = ~0U},
  {"QuantizeLinear", quantize, .inputs = 2, .check = check_dtypes, .settings = 1 << 1},
);
// clang-format on

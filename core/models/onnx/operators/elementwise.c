// Arithmetic, comparisons, logic, activations and casts.
#include <math.h>

#include "core/models/onnx/operators/operands.h"

// The operation whose id is the operator's variant.
static tn_tensor *applied(const tn_onnx_call *call, tn_tensor *const *inputs) {
  return tn_temporary(tn_apply(&tn_ops[call->node->op->variant], inputs, NULL));
}

static tn_tensor *same(tn_onnx_call *call) { return applied(call, call->inputs); }

// ---- Arithmetic ----

static tn_tensor *variadic(tn_onnx_call *call) {
  tn_tensors inputs;
  TN_TRY_NULL(tn_onnx_all_inputs(call, &inputs));
  tn_tensor *result = inputs.items[0];
  for (int i = 1; i < inputs.length; i++) result = applied(call, (tn_tensor *[]){result, inputs.items[i]});
  return result;
}

static tn_tensor *mean(tn_onnx_call *call) { return tn_divide(variadic(call), tn_integer(call->input_count)); }

// Integers round toward zero.
static tn_tensor *divide(tn_onnx_call *call) {
  tn_tensor *a = call->inputs[0], *b = call->inputs[1];
  if (tn_is_inexact(a->dtype) || tn_is_inexact(b->dtype)) return tn_divide(a, b);
  tn_tensor *down = tn_floor_divide(a, b);
  return tn_add(down, tn_logical_and(tn_less(down, tn_integer(0)), tn_not_equal(tn_multiply(down, b), a)));
}

static bool truncates(tn_onnx_call *call) {
  int64_t fmod = tn_onnx_integer(call, "fmod", 0);
  if (fmod != 0 && fmod != 1) tn_onnx_refuse(call, "fmod=%" PRId64, fmod);
  return fmod;
}

static void check_modulo(tn_onnx_call *call) { truncates(call); }

static tn_tensor *modulo(tn_onnx_call *call) {
  tn_tensor *a = call->inputs[0], *b = call->inputs[1];
  if (!truncates(call)) return tn_remainder(a, b);
  if (tn_is_inexact(a->dtype)) return tn_copysign(tn_remainder(tn_abs(a), tn_abs(b)), a);
  return tn_subtract(a, tn_multiply(divide(call), b));
}

// The exponent may have any dtype, and the result has the base's.
static tn_tensor *power(tn_onnx_call *call) {
  tn_tensor *base = call->inputs[0], *exponent = call->inputs[1];
  if (!tn_is_inexact(base->dtype)) exponent = tn_onnx_as(exponent, tn_is_inexact(exponent->dtype) ? TN_F64 : TN_I64);
  if (tn_is_half(base->dtype) && !tn_is_inexact(exponent->dtype)) exponent = tn_astype(exponent, TN_F32);
  return tn_onnx_as(tn_pow(base, exponent), base->dtype);
}

static tn_tensor *error_function(tn_onnx_call *call) {
  return tn_onnx_as(tn_erf(call->inputs[0]), call->inputs[0]->dtype);
}

// A plain number where it can be, which a graph takes into the convolution before it.
static tn_tensor *bound_of_clip(tn_onnx_call *call, int input) {
  tn_tensor *bound = call->inputs[input];
  double value = 0;
  if (!bound || bound->dtype != TN_F32 || call->inputs[0]->dtype != TN_F32 || !tn_onnx_is_known(call, input) ||
      tn_requires_grad(bound)) {
    return tn_onnx_scalar(call, input);
  }
  return tn_onnx_read_real(call, input, &value) == TENSOR_OK ? tn_real_number(value) : NULL;
}

static tn_tensor *clip(tn_onnx_call *call) {
  return tn_clip(call->inputs[0], bound_of_clip(call, 1), bound_of_clip(call, 2));
}

static tn_tensor *is_infinite(tn_onnx_call *call) {
  bool positive = tn_onnx_integer(call, "detect_positive", 1), negative = tn_onnx_integer(call, "detect_negative", 1);
  if (positive != negative) return tn_equal(call->inputs[0], tn_real_number(positive ? INFINITY : -INFINITY));
  return tn_logical_and(tn_isinf(call->inputs[0]), tn_truth(positive));
}

static bool shifts_right(tn_onnx_call *call) {
  return tn_onnx_require(call, "direction") && tn_onnx_choice(call, "direction", "LEFT, RIGHT");
}

static void check_shift(tn_onnx_call *call) { shifts_right(call); }

static tn_tensor *shift(tn_onnx_call *call) {
  return (shifts_right(call) ? tn_bitwise_right_shift : tn_bitwise_left_shift)(call->inputs[0], call->inputs[1]);
}

// ---- Activations ----

static tn_tensor *leaky_relu(tn_onnx_call *call) {
  return tn_leaky_relu(call->inputs[0], tn_onnx_number(call, "alpha", 0.01F));
}

static tn_tensor *prelu(tn_onnx_call *call) {
  tn_tensor *x = call->inputs[0], *slope = call->inputs[1];
  if (tn_is_inexact(x->dtype)) return tn_leaky_relu(x, slope);
  return tn_where(tn_less(x, tn_integer(0)), tn_multiply(x, slope), x);
}

static tn_tensor *exponential_unit(tn_onnx_call *call) {
  return applied(call, (tn_tensor *[]){call->inputs[0], tn_onnx_number(call, "alpha", 1)});
}

static tn_tensor *selu(tn_onnx_call *call) {
  return tn_multiply(tn_elu(call->inputs[0], tn_onnx_number(call, "alpha", 1.6732632F)),
                     tn_onnx_number(call, "gamma", 1.050701F));
}

static tn_tensor *hard_sigmoid(tn_onnx_call *call) {
  tn_tensor *scaled = tn_multiply(call->inputs[0], tn_onnx_number(call, "alpha", 0.2F));
  return tn_hardtanh(tn_add(scaled, tn_onnx_number(call, "beta", 0.5)), tn_integer(0), tn_integer(1));
}

static tn_tensor *thresholded_relu(tn_onnx_call *call) {
  return tn_where(tn_greater(call->inputs[0], tn_onnx_number(call, "alpha", 1)), call->inputs[0], tn_integer(0));
}

static tn_tensor *shrink(tn_onnx_call *call) {
  tn_dtype dtype = call->inputs[0]->dtype;
  tn_tensor *x = tn_onnx_as(call->inputs[0], tn_is_inexact(dtype) ? dtype : TN_F64);
  tn_tensor *bias = tn_onnx_number(call, "bias", 0);
  double bound = tn_onnx_real(call, "lambd", 0.5);
  tn_tensor *above = tn_where(tn_greater(x, tn_real_number(bound)), tn_subtract(x, bias), tn_integer(0));
  return tn_onnx_as(tn_where(tn_less(x, tn_real_number(-bound)), tn_add(x, bias), above), dtype);
}

static tn_tensor *swish_of(tn_onnx_call *call, tn_tensor *x) {
  double alpha = tn_onnx_real(call, "alpha", 1);
  return alpha == 1 ? tn_silu(x) : tn_multiply(x, tn_sigmoid(tn_multiply(x, tn_real_number(alpha))));
}

static tn_tensor *swish(tn_onnx_call *call) { return swish_of(call, call->inputs[0]); }

static bool approximates(tn_onnx_call *call) { return tn_onnx_choice(call, "approximate", "none, tanh"); }

static void check_gelu(tn_onnx_call *call) { approximates(call); }

static tn_tensor *gelu_of(tn_onnx_call *call, tn_tensor *x) {
  return tn_gelu(x, approximates(call) ? TN_GELU_APPROXIMATE_TANH : TN_GELU_APPROXIMATE_NONE);
}

static tn_tensor *gelu(tn_onnx_call *call) { return gelu_of(call, call->inputs[0]); }

enum { GEGLU, SWIGLU };

static tn_tensor *gated_unit(tn_onnx_call *call) {
  tn_tensor *gate = call->inputs[0];
  tn_shape shape = tn_shape_of(&gate->layout);
  TN_TRY_NULL(tn_onnx_check_shape(call->inputs[1], "value", tn_sizes(&shape)));
  tn_tensor *activated = (call->node->op->variant == GEGLU ? gelu_of : swish_of)(call, tn_widened(gate));
  return tn_onnx_as(tn_multiply(activated, call->inputs[1]), gate->dtype);
}

// ---- Casts ----

static tn_dtype target(tn_onnx_call *call) {
  tn_dtype dtype = tn_onnx_dtype(call, "to", TN_NO_DTYPE);
  if (tn_onnx_require(call, "to") && !tn_onnx_integer(call, "to", 0)) tn_onnx_refuse(call, "to=0");
  return dtype == TN_NO_DTYPE ? TN_F32 : dtype;
}

static void check_cast(tn_onnx_call *call) { target(call); }

static tn_tensor *cast(tn_onnx_call *call) { return tn_onnx_as(call->inputs[0], target(call)); }

static tn_tensor *cast_like(tn_onnx_call *call) { return tn_onnx_as(call->inputs[0], call->inputs[1]->dtype); }

// No operation reinterprets memory, so the bits pass through the host.
static tn_tensor *bit_cast(tn_onnx_call *call) {
  tn_dtype from = call->inputs[0]->dtype, to = target(call);
  if (tn_item_bytes(from) != tn_item_bytes(to)) {
    return tn_fail_null(TENSOR_ERROR_DTYPE, "%s and %s differ in width", tn_dtype_name(from), tn_dtype_name(to));
  }
  if (!tn_is_inexact(from) && !tn_is_inexact(to)) return tn_onnx_as(call->inputs[0], to);
  tn_tensor *values = tn_onnx_values(call, 0, from);
  if (!values) return NULL;
  tn_shape shape = tn_shape_of(&values->layout);
  if (!values->layout.count) return tn_zeros(tn_sizes(&shape), to, call->device);
  return tn_onnx_tensor_of(call, tn_data(values), tn_sizes(&shape), to);
}

#define SAME(name, id, count) {name, same, .inputs = (count), .variant = TN_OP_ID_##id}

// clang-format off
TN_ONNX_FAMILY(elementwise,
  SAME("Abs", ABS, 1),
  SAME("Acos", ACOS, 1),
  SAME("Acosh", ACOSH, 1),
  SAME("Add", ADD, 2),
  SAME("And", LOGICAL_AND, 2),
  SAME("Asin", ASIN, 1),
  SAME("Asinh", ASINH, 1),
  SAME("Atan", ATAN, 1),
  SAME("Atanh", ATANH, 1),
  SAME("BitwiseAnd", BITWISE_AND, 2),
  SAME("BitwiseNot", BITWISE_INVERT, 1),
  SAME("BitwiseOr", BITWISE_OR, 2),
  SAME("BitwiseXor", BITWISE_XOR, 2),
  SAME("Ceil", CEIL, 1),
  SAME("Cos", COS, 1),
  SAME("Cosh", COSH, 1),
  SAME("Equal", EQUAL, 2),
  SAME("Exp", EXP, 1),
  SAME("Expm1", EXPM1, 1),
  SAME("Floor", FLOOR, 1),
  SAME("Greater", GREATER, 2),
  SAME("GreaterOrEqual", GREATER_EQUAL, 2),
  SAME("HardSwish", HARDSWISH, 1),
  SAME("IsNaN", ISNAN, 1),
  SAME("Less", LESS, 2),
  SAME("LessOrEqual", LESS_EQUAL, 2),
  SAME("Log", LOG, 1),
  SAME("Log1p", LOG1P, 1),
  SAME("Mish", MISH, 1),
  SAME("Mul", MULTIPLY, 2),
  SAME("Neg", NEGATIVE, 1),
  SAME("Not", LOGICAL_NOT, 1),
  SAME("Or", LOGICAL_OR, 2),
  SAME("Reciprocal", RECIPROCAL, 1),
  SAME("Relu", RELU, 1),
  SAME("Round", ROUND, 1),
  SAME("Sigmoid", SIGMOID, 1),
  SAME("Sign", SIGN, 1),
  SAME("Sin", SIN, 1),
  SAME("Sinh", SINH, 1),
  SAME("Softplus", SOFTPLUS, 1),
  SAME("Softsign", SOFTSIGN, 1),
  SAME("Sqrt", SQRT, 1),
  SAME("Sub", SUBTRACT, 2),
  SAME("Tan", TAN, 1),
  SAME("Tanh", TANH, 1),
  SAME("Where", WHERE, 3),
  SAME("Xor", LOGICAL_XOR, 2),
  {"BitCast", bit_cast, .inputs = 1, .check = check_cast},
  {"BitShift", shift, .inputs = 2, .check = check_shift},
  {"Cast", cast, .inputs = 1, .check = check_cast},
  {"CastLike", cast_like, .inputs = 2, .shape_only = 1 << 1},
  {"Celu", exponential_unit, .inputs = 1, .variant = TN_OP_ID_CELU},
  {"Clip", clip, .inputs = 1, .first_opset = 11, .settings = 1 << 1 | 1 << 2},
  {"Div", divide, .inputs = 2},
  {"Elu", exponential_unit, .inputs = 1, .variant = TN_OP_ID_ELU},
  {"Erf", error_function, .inputs = 1},
  {"GeGLU", gated_unit, .inputs = 2, .check = check_gelu, .variant = GEGLU},
  {"Gelu", gelu, .inputs = 1, .check = check_gelu},
  {"HardSigmoid", hard_sigmoid, .inputs = 1},
  {"IsInf", is_infinite, .inputs = 1},
  {"LeakyRelu", leaky_relu, .inputs = 1},
  {"Max", variadic, .inputs = 1, .variant = TN_OP_ID_MAXIMUM},
  {"Mean", mean, .inputs = 1, .variant = TN_OP_ID_ADD},
  {"Min", variadic, .inputs = 1, .variant = TN_OP_ID_MINIMUM},
  {"Mod", modulo, .inputs = 2, .check = check_modulo},
  {"PRelu", prelu, .inputs = 2},
  {"Pow", power, .inputs = 2, .settings = 1 << 1},
  {"Selu", selu, .inputs = 1},
  {"Shrink", shrink, .inputs = 1},
  {"Sum", variadic, .inputs = 1, .variant = TN_OP_ID_ADD},
  {"SwiGLU", gated_unit, .inputs = 2, .variant = SWIGLU},
  {"Swish", swish, .inputs = 1},
  {"ThresholdedRelu", thresholded_relu, .inputs = 1},
);
// clang-format on

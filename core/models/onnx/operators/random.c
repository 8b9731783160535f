// Random numbers, which come from the library's one sequence. So a node cannot have a seed of its own.
#include "core/models/onnx/operators/operands.h"

static void check_random(tn_onnx_call *call) {
  tn_onnx_dtype(call, "dtype", TN_F32);
  if (tn_onnx_has(call, "seed")) tn_onnx_refuse(call, "a seed");
}

// In the shape of the input if there is one, and else of the attribute.
static tn_tensor *drawn(tn_onnx_call *call, __typeof__(&tn_rand) draw, double scale, double offset) {
  const tn_tensor *model = call->inputs[0];
  tn_shape shape = model ? tn_shape_of(&model->layout) : (tn_shape){0};
  tn_list sizes = model || !tn_onnx_require(call, "shape") ? tn_sizes(&shape) : tn_onnx_integers(call, "shape");
  tn_tensor *x = draw(sizes, tn_onnx_dtype(call, "dtype", model ? model->dtype : TN_F32), call->device);
  return tn_add(tn_multiply(x, tn_real_number(scale)), tn_real_number(offset));
}

static tn_tensor *uniform(tn_onnx_call *call) {
  double low = tn_onnx_real(call, "low", 0);
  return drawn(call, tn_rand, tn_onnx_real(call, "high", 1) - low, low);
}

static tn_tensor *normal(tn_onnx_call *call) {
  return drawn(call, tn_randn, tn_onnx_real(call, "scale", 1), tn_onnx_real(call, "mean", 0));
}

static tn_tensor *bernoulli(tn_onnx_call *call) {
  return tn_onnx_as(tn_bernoulli(call->inputs[0]), tn_onnx_dtype(call, "dtype", call->inputs[0]->dtype));
}

static tn_tensor *multinomial(tn_onnx_call *call) {
  tn_tensor *chances = tn_softmax(tn_widened(call->inputs[0]), 1);
  return tn_onnx_as(tn_multinomial(chances, tn_onnx_integer(call, "sample_size", 1), true),
                    tn_onnx_dtype(call, "dtype", TN_I32));
}

static tn_tensor *dropout(tn_onnx_call *call) {
  tn_tensor *x = call->inputs[0];
  int64_t is_training = false;
  double ratio = 0.5;
  TN_TRY_NULL(tn_onnx_read_integer(call, 2, &is_training));
  if (is_training) TN_TRY_NULL(tn_onnx_read_real(call, 1, &ratio));
  if (!is_training || ratio == 0) {
    return !tn_onnx_wants(call, 1) || (call->outputs[1] = tn_ones_like(x, TN_BOOL, call->device)) ? x : NULL;
  }
  if (!(ratio > 0 && ratio < 1)) return tn_fail_null(TENSOR_ERROR_ARGUMENT, "the ratio cannot be %g", ratio);
  if (tn_onnx_has(call, "seed")) return tn_fail_null(TENSOR_ERROR_ARGUMENT, "a seed is not supported in training");
  if (!tn_onnx_wants(call, 1)) return tn_dropout(x, ratio, true);
  call->outputs[1] = tn_greater_equal(tn_rand_like(x, TN_F32, call->device), tn_real_number(ratio));
  return tn_dropout_mask(x, call->outputs[1], 1 / (1 - ratio));
}

// clang-format off
TN_ONNX_FAMILY(random,
  {"Bernoulli", bernoulli, .inputs = 1, .check = check_random, .is_random = true},
  {"Dropout", dropout, .inputs = 1, .settings = 1 << 1, .is_random = true},
  {"Multinomial", multinomial, .inputs = 1, .check = check_random, .is_random = true},
  {"RandomNormal", normal, .check = check_random, .is_random = true},
  {"RandomNormalLike", normal, .inputs = 1, .check = check_random, .shape_only = 1, .is_random = true},
  {"RandomUniform", uniform, .check = check_random, .is_random = true},
  {"RandomUniformLike", uniform, .inputs = 1, .check = check_random, .shape_only = 1, .is_random = true},
);
// clang-format on

// Normalisation, softmax, and the losses that follow it.
#include "core/models/onnx/operators/operands.h"

static double epsilon_of(tn_onnx_call *call) { return tn_onnx_real(call, "epsilon", 1e-5F); }

// The dtype of the statistics. The kernels never take them in less than float32.
static tn_dtype stash_type(tn_onnx_call *call) {
  tn_dtype dtype = tn_onnx_dtype(call, "stash_type", TN_F32);
  if (tn_dtype_level(dtype) != 2) tn_onnx_refuse(call, "stash_type=%s", tn_dtype_name(dtype));
  return dtype;
}

static void check_stash(tn_onnx_call *call) { stash_type(call); }

static tn_tensor *stashed(tn_onnx_call *call, tn_tensor *x) {
  return x != &tn_absent && stash_type(call) == TN_F64 ? tn_onnx_as(x, TN_F64) : x;
}

// ---- Over the last axes ----

static tensor_status give_statistics(tn_onnx_call *call, tn_tensor *x, int axis) {
  tn_axes_room room;
  tn_list axes = tn_axes_from(axis, x->layout.rank - axis, room);
  x = tn_widened(x);
  tn_tensor *variance = tn_add(tn_var(x, axes, true, 0), tn_real_number(epsilon_of(call)));
  call->outputs[1] = tn_onnx_as(tn_mean(x, axes, true), stash_type(call));
  call->outputs[2] = tn_onnx_as(tn_rsqrt(variance), stash_type(call));
  return call->outputs[1] && call->outputs[2] ? TENSOR_OK : tn_failure();
}

enum { LAYER, RMS };

static tn_tensor *last_axes_norm(tn_onnx_call *call) {
  bool is_rms = call->node->op->variant == RMS;
  tn_tensor *x = stashed(call, call->inputs[0]), *scale = stashed(call, call->inputs[1]);
  tn_tensor *bias = is_rms ? &tn_absent : stashed(call, tn_onnx_optional(call, 2));
  int axis;
  if (!x || !scale || !bias) return NULL;
  TN_TRY_NULL(tn_onnx_axis(call, -1, x->layout.rank, &axis));
  if (!is_rms && (tn_onnx_wants(call, 1) || tn_onnx_wants(call, 2))) TN_TRY_NULL(give_statistics(call, x, axis));
  tn_shape whole = tn_shape_of(&x->layout);
  tn_list shape = {whole.sizes + axis, whole.rank - axis};
  // The kernels take no scale or bias that has to be broadcast.
  bool is_fused = tn_onnx_has_shape(scale, shape) && (bias == &tn_absent || tn_onnx_has_shape(bias, shape));
  tn_tensor *weight = is_fused ? scale : &tn_absent;
  tn_tensor *y = is_rms ? tn_rms_norm(x, shape, weight, tn_real_number(epsilon_of(call)))
                        : tn_layer_norm(x, shape, weight, is_fused ? bias : &tn_absent, epsilon_of(call));
  if (!is_fused) y = tn_multiply(y, scale);
  if (!is_fused && bias != &tn_absent) y = tn_add(y, bias);
  return tn_onnx_as(y, call->inputs[is_rms]->dtype);
}

// ---- Of channels ----

static bool trains(tn_onnx_call *call) {
  if (call->opset >= 14) return tn_onnx_integer(call, "training_mode", 0);
  if (tn_onnx_wants(call, 3) || tn_onnx_wants(call, 4)) tn_onnx_refuse(call, "saved statistics");
  return tn_onnx_wants(call, 1) || tn_onnx_wants(call, 2);
}

static void check_batch_norm(tn_onnx_call *call) { trains(call); }

static tn_tensor *moved_statistic(tn_onnx_call *call, tn_tensor *running, tn_tensor *current) {
  return tn_onnx_as(tn_lerp(current, running, tn_onnx_number(call, "momentum", 0.9F)), running->dtype);
}

static tn_tensor *batch_norm(tn_onnx_call *call) {
  tn_tensor *x = call->inputs[0], *mean = call->inputs[3], *variance = call->inputs[4];
  if (x->layout.rank == 1) x = tn_expand_dims(x, TN_LIST(1));
  bool is_training = trains(call);
  tn_tensor *y = tn_batch_norm(x, is_training ? &tn_absent : mean, is_training ? &tn_absent : variance, call->inputs[1],
                               call->inputs[2], is_training, 0, epsilon_of(call));
  if (y && is_training) {
    tn_tensor *channels = tn_onnx_matrix(tn_widened(tn_transpose(x, 0, 1)), 1);
    call->outputs[1] = moved_statistic(call, mean, tn_mean(channels, TN_LIST(1), false));
    call->outputs[2] = moved_statistic(call, variance, tn_var(channels, TN_LIST(1), false, 0));
    if (!call->outputs[1] || !call->outputs[2]) return NULL;
  }
  return tn_onnx_as(call->inputs[0]->layout.rank == 1 ? tn_flattened(y) : y, call->inputs[0]->dtype);
}

// Before opset 21, the scale and the bias have a value for each group.
static tn_tensor *per_channel(tn_onnx_call *call, int input, int64_t groups) {
  tn_tensor *vector = stashed(call, call->inputs[input]);
  if (call->opset >= 21 || groups < 1) return vector;
  TN_TRY_NULL(tn_onnx_check_shape(vector, input == 1 ? "scale" : "bias", TN_LIST(groups)));
  return tn_flattened(
      tn_broadcast_to(tn_onnx_along(vector, 0, 2), TN_LIST(groups, tn_size(*call->inputs, 1) / groups)));
}

static tn_tensor *group_norm(tn_onnx_call *call) {
  tn_tensor *x = call->inputs[0];
  tn_onnx_require(call, "num_groups");
  int64_t groups = tn_onnx_integer(call, "num_groups", 1);
  TN_TRY_NULL(tn_onnx_check_rank(x, "input", 2, TENSOR_MAX_RANK));
  return tn_onnx_as(tn_group_norm(stashed(call, x), groups, per_channel(call, 1, groups), per_channel(call, 2, groups),
                                  epsilon_of(call)),
                    x->dtype);
}

static tn_tensor *local_response_norm(tn_onnx_call *call) {
  tn_tensor *x = call->inputs[0];
  tn_onnx_require(call, "size");
  int64_t size = tn_onnx_integer(call, "size", 1);
  if (size < 1) return tn_fail_null(TENSOR_ERROR_ARGUMENT, "the size cannot be %" PRId64, size);
  TN_TRY_NULL(tn_onnx_check_rank(x, "input", 2, TENSOR_MAX_RANK));
  if (!x->layout.count) return x;
  tn_tensor *squares = tn_reshape(tn_square(tn_widened(x)), TN_LIST(tn_size(x, 0), tn_size(x, 1), -1));
  // An even size has one mean too many, at the start.
  tn_tensor *means =
      tn_avg_pool2d(squares, TN_LIST(size, 1), TN_LIST(1), TN_LIST(size / 2, 0), false, true, TENSOR_NO_BOUND);
  means = tn_onnx_shaped_like(tn_range(means, 1, size % 2 == 0, TENSOR_NO_BOUND), x);
  tn_tensor *base = tn_add(tn_multiply(means, tn_onnx_number(call, "alpha", 1e-4F)), tn_onnx_number(call, "bias", 1));
  return tn_onnx_as(tn_divide(x, tn_pow(base, tn_onnx_number(call, "beta", 0.75))), x->dtype);
}

// ---- Along any axes ----

static tn_tensor *lp_norm(tn_onnx_call *call) {
  tn_tensor *x = call->inputs[0];
  tn_tensor *norms = tn_linalg_vector_norm(tn_widened(x), (double)tn_onnx_integer(call, "p", 2),
                                           TN_LIST(tn_onnx_integer(call, "axis", -1)), true);
  return tn_onnx_as(tn_divide(x, tn_where(tn_equal(norms, tn_integer(0)), tn_integer(1), norms)), x->dtype);
}

static tn_tensor *mean_variance_norm(tn_onnx_call *call) {
  tn_tensor *x = tn_widened(call->inputs[0]);
  tn_list axes = tn_onnx_has(call, "axes") ? tn_onnx_integers(call, "axes") : TN_LIST(0, 2, 3);
  if (!axes.length) axes = TN_ALL_AXES;
  tn_tensor *deviations = tn_add(tn_std(x, axes, true, 0), tn_onnx_number(call, "epsilon", 1e-9F));
  return tn_onnx_as(tn_divide(tn_subtract(x, tn_mean(x, axes, true)), deviations), call->inputs[0]->dtype);
}

static tn_tensor *hardmax(tn_tensor *x, int64_t axis) {
  if (!x || !x->layout.count) return x;
  tn_tensor *positions = tn_onnx_along(tn_counting(tn_size(x, (int)axis), tn_device(x)), (int)axis, x->layout.rank);
  return tn_astype(tn_equal(tn_argmax(x, TN_LIST(axis), true), positions), x->dtype);
}

enum { SOFTMAX, LOG_SOFTMAX, HARDMAX };

// Before opset 13, the axis and all after it count as one.
static tn_tensor *softmax(tn_onnx_call *call) {
  tn_tensor *(*const functions[])(tn_tensor *, int64_t) = {tn_softmax, tn_log_softmax, hardmax};
  tn_tensor *x = call->inputs[0];
  int axis, kind = call->node->op->variant;
  TN_TRY_NULL(tn_onnx_axis(call, call->opset < 13 ? 1 : -1, x->layout.rank, &axis));
  if (call->opset >= 13 || axis == x->layout.rank - 1) return functions[kind](x, axis);
  return tn_onnx_shaped_like(functions[kind](tn_onnx_matrix(x, axis), 1), x);
}

// ---- Losses ----

static int reduction_of(tn_onnx_call *call) { return tn_onnx_choice(call, "reduction", "mean, sum, none"); }

static void check_loss(tn_onnx_call *call) { reduction_of(call); }

// By default no class is ignored.
static int64_t ignored_class(tn_onnx_call *call) { return tn_onnx_integer(call, "ignore_index", INT64_MIN); }

static tn_tensor *nll_loss(tn_onnx_call *call) {
  static const int reductions[] = {TN_NLL_LOSS_REDUCTION_MEAN, TN_NLL_LOSS_REDUCTION_SUM, TN_NLL_LOSS_REDUCTION_NONE};
  return tn_nll_loss(call->inputs[0], call->inputs[1], tn_onnx_optional(call, 2), ignored_class(call),
                     reductions[reduction_of(call)]);
}

static tn_tensor *cross_entropy(tn_onnx_call *call) {
  static const int reductions[] = {TN_CROSS_ENTROPY_REDUCTION_MEAN, TN_CROSS_ENTROPY_REDUCTION_SUM,
                                   TN_CROSS_ENTROPY_REDUCTION_NONE};
  if (tn_onnx_wants(call, 1) && !(call->outputs[1] = tn_log_softmax(call->inputs[0], 1))) return NULL;
  return tn_cross_entropy(call->inputs[0], call->inputs[1], tn_onnx_optional(call, 2), ignored_class(call),
                          reductions[reduction_of(call)], 0);
}

// clang-format off
TN_ONNX_FAMILY(norms,
  {"BatchNormalization", batch_norm, .inputs = 5, .check = check_batch_norm, .settings = 1 << 3 | 1 << 4},
  {"GroupNormalization", group_norm, .inputs = 3, .check = check_stash},
  {"Hardmax", softmax, .inputs = 1, .variant = HARDMAX},
  {"LRN", local_response_norm, .inputs = 1},
  {"LayerNormalization", last_axes_norm, .inputs = 2, .check = check_stash, .variant = LAYER},
  {"LogSoftmax", softmax, .inputs = 1, .variant = LOG_SOFTMAX},
  {"LpNormalization", lp_norm, .inputs = 1},
  {"MeanVarianceNormalization", mean_variance_norm, .inputs = 1},
  {"NegativeLogLikelihoodLoss", nll_loss, .inputs = 2, .check = check_loss, .settings = 1 << 2},
  {"RMSNormalization", last_axes_norm, .inputs = 2, .check = check_stash, .variant = RMS},
  {"Softmax", softmax, .inputs = 1, .variant = SOFTMAX},
  {"SoftmaxCrossEntropyLoss", cross_entropy, .inputs = 2, .check = check_loss, .settings = 1 << 2},
);
// clang-format on

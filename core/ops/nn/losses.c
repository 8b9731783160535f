// The losses that compare an input and a target element by element.
#include "core/ops/nn/losses.h"

#include "core/dispatch/program.h"
#include "core/dispatch/promotion.h"
#include "core/kernels/positions.h"

tn_tensor *tn_reduced_loss(tn_tensor *losses, int reduction, tn_dtype dtype, tensor_device_t device) {
  if (reduction == TN_LOSS_MEAN) losses = tn_mean(losses, TN_ALL_AXES, false);
  if (reduction == TN_LOSS_SUM) losses = tn_total(losses);
  return tn_converted(losses, dtype, device);
}

// An input of [n, 1] and a target of [n] would compare every sample with every other, and give a number that looks
// right.
static tn_tensor *reduced(const tn_call *call, tn_tensor *losses, int reduction, tn_dtype dtype) {
  const tn_tensor *input = call->inputs[0], *target = call->inputs[1];
  if (losses && reduction != TN_LOSS_NONE && input->layout.count == target->layout.count &&
      losses->layout.count > input->layout.count) {
    return tn_fail_null(TENSOR_ERROR_SHAPE, "the input %s and the target %s would broadcast to %s; give them one shape",
                        tn_describe(input).text, tn_describe(target).text, tn_shape_text(&losses->layout).text);
  }
  return tn_reduced_loss(losses, reduction, dtype, call->device);
}

// In the working dtype of the result's. After a failure they are NULL.
typedef struct {
  tn_tensor *input, *target;
  tn_dtype dtype;
} pair;

static pair pair_of(const tn_call *call) {
  tn_dtype dtype;
  tensor_device_t device;
  if (tn_common_type((tn_tensors){call->inputs, 2}, &dtype, &device) != TENSOR_OK) return (pair){0};
  if (tn_check_dtype(call->op, dtype) != TENSOR_OK) return (pair){0};
  tn_dtype working = tn_working_dtype(dtype);
  return (pair){tn_converted(call->inputs[0], working, device), tn_converted(call->inputs[1], working, device), dtype};
}

tn_tensor *tn_mse_loss_compose(const tn_call *call) {
  const tn_mse_loss_options *options = call->options;
  pair both = pair_of(call);
  return reduced(call, tn_square(tn_subtract(both.input, both.target)), options->reduction, both.dtype);
}

tn_tensor *tn_l1_loss_compose(const tn_call *call) {
  const tn_l1_loss_options *options = call->options;
  pair both = pair_of(call);
  return reduced(call, tn_abs(tn_subtract(both.input, both.target)), options->reduction, both.dtype);
}

static tn_tensor *huber(tn_tensor *difference, double delta) {
  tn_tensor *slope = tn_hardtanh(difference, tn_real_number(-delta), tn_real_number(delta));
  return tn_multiply(slope, tn_subtract(difference, tn_multiply(slope, tn_real_number(0.5))));
}

tn_tensor *tn_huber_loss_compose(const tn_call *call) {
  const tn_huber_loss_options *options = call->options;
  if (!(options->delta > 0)) return tn_fail_null(TENSOR_ERROR_ARGUMENT, "delta is %g, not above 0", options->delta);
  pair both = pair_of(call);
  tn_tensor *losses = huber(tn_subtract(both.input, both.target), options->delta);
  return reduced(call, losses, options->reduction, both.dtype);
}

tn_tensor *tn_smooth_l1_loss_compose(const tn_call *call) {
  const tn_smooth_l1_loss_options *options = call->options;
  double beta = options->beta;
  if (!(beta >= 0)) return tn_fail_null(TENSOR_ERROR_ARGUMENT, "beta is %g, not 0 or more", beta);
  pair both = pair_of(call);
  tn_tensor *difference = tn_subtract(both.input, both.target);
  tn_tensor *losses = beta > 0 ? tn_divide(huber(difference, beta), tn_real_number(beta)) : tn_abs(difference);
  return reduced(call, losses, options->reduction, both.dtype);
}

// A loss for each element of the input, and no more: a column of targets beside a row of logits is a mistake.
static tensor_status check_fit(const tn_tensor *input, const char *what, const tn_tensor *other, bool may_broadcast) {
  if ((may_broadcast ? tn_broadcasts_to : tn_same_shape)(&other->layout, &input->layout)) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_SHAPE, "the %s %s does not fit the input %s", what, tn_describe(other).text,
                 tn_describe(input).text);
}

// A NaN whose weight is 0 would still reach the gradients. The weight's own needs the other values that it masks.
static pair without_masked(pair both, tn_tensor *weight) {
  if (!both.input || !both.target || !(tn_is_recorded(both.input) || tn_is_recorded(both.target))) return both;
  tn_tensor *is_masked = tn_equal(tn_converted(weight, both.input->dtype, tn_device(both.input)), tn_integer(0));
  if (tn_is_recorded(weight)) is_masked = tn_logical_and(is_masked, tn_isnan(tn_add(both.input, both.target)));
  return (pair){tn_where(is_masked, tn_integer(0), both.input), tn_where(is_masked, tn_integer(0), both.target),
                both.dtype};
}

tn_tensor *tn_binary_cross_entropy_with_logits_compose(const tn_call *call) {
  const tn_binary_cross_entropy_with_logits_options *options = call->options;
  tn_tensor *input = call->inputs[0], *weight = call->inputs[2], *pos_weight = call->inputs[3];
  if (check_fit(input, "target", call->inputs[1], false) != TENSOR_OK ||
      check_fit(input, "weight", weight, true) != TENSOR_OK ||
      check_fit(input, "pos_weight", pos_weight, true) != TENSOR_OK) {
    return NULL;
  }
  pair both = pair_of(call);
  if (weight != &tn_absent) both = without_masked(both, weight);
  tn_tensor *positive = pos_weight == &tn_absent ? both.target : tn_multiply(both.target, pos_weight);
  tn_tensor *losses = tn_subtract(tn_multiply_no_nan(tn_softplus(both.input), tn_subtract(tn_integer(1), both.target)),
                                  tn_multiply_no_nan(tn_logsigmoid(both.input), positive));
  if (weight != &tn_absent) losses = tn_multiply_no_nan(losses, weight);
  return reduced(call, losses, options->reduction, both.dtype);
}

tensor_status tn_binary_log_loss_rule(tn_call *call) {
  call->dtype = call->operand_dtype = call->inputs[0]->dtype;
  return tn_pointwise_layout(call);
}

tensor_status tn_binary_log_loss_run(const tn_call *call, tn_tensor *result) {
  static const int64_t numbers[] = {0, 1, -1, -100};
  const tn_value zero = tn_program_number(TN_I64, numbers), one = tn_program_number(TN_I64, numbers + 1);
  const tn_value refused = tn_program_number(TN_I64, numbers + 2), least = tn_program_number(TN_I64, numbers + 3);
  tn_builder builder;
  tn_program_start(&builder);
#define APPLY(name, ...) tn_program_apply(&builder, &tn_ops[TN_OP_ID_##name], (tn_value[]){__VA_ARGS__})
  const tn_value input = tn_program_input(&builder, call->inputs[0]),
                 target = tn_program_input(&builder, call->inputs[1]);
  const tn_value other = APPLY(SUBTRACT, target, one);
  const tn_value of_one = APPLY(MULTIPLY, target, APPLY(MAXIMUM, APPLY(LOG, input), least));
  const tn_value of_zero = APPLY(MULTIPLY, other, APPLY(MAXIMUM, APPLY(LOG1P, APPLY(NEGATIVE, input)), least));
  const tn_value loss = APPLY(SUBTRACT, of_zero, of_one);
  // A bad input has made the loss NaN, and a bad target gives its two factors one sign.
  const tn_value is_valid =
      APPLY(GREATER_EQUAL, APPLY(MINIMUM, loss, APPLY(MULTIPLY, target, APPLY(NEGATIVE, other))), zero);
  return tn_program_run(&builder, APPLY(WHERE, is_valid, loss, refused), result);
#undef APPLY
}

// Fails for the first of the input and the target that holds what is no probability.
static tensor_status refuse_probabilities(pair both) {
  for (int i = 0; i < 4; i++) {
    double value;
    TN_TRY(
        tn_value_of((i % 2 ? tn_max : tn_min)(i < 2 ? both.input : both.target, TN_ALL_AXES, false), TN_F64, &value));
    if (value >= 0 && value <= 1) continue;
    return tn_fail(TENSOR_ERROR_ARGUMENT, "the %s holds %g, which is no probability from 0 to 1",
                   i < 2 ? "input" : "target", value);
  }
  return TENSOR_OK;
}

// Where the host cannot look, a GPU or a graph refuses a bad probability later, as it does a bad position.
static tn_tensor *checked_losses(pair both) {
  tn_tensor *losses = tn_binary_log_loss(both.input, both.target);
  if (!losses || !losses->layout.count) return losses;
  tn_tensor *least = tn_min(tn_temporary(tn_tensor_detach(losses)), TN_ALL_AXES, false);
  if (tn_device(losses) != TENSOR_CPU || tn_deferral_now()) {
    tn_tensor *position = tn_where(tn_less(least, tn_integer(0)), tn_integer(TN_BAD_PROBABILITY), tn_integer(0));
    return tn_multiply(losses, tn_take(tn_ones(TN_LIST(1), losses->dtype, tn_device(losses)), position, 0));
  }
  double value;
  if (tn_value_of(least, TN_F64, &value) != TENSOR_OK) return NULL;
  return value >= 0 || refuse_probabilities(both) == TENSOR_OK ? losses : NULL;
}

tn_tensor *tn_binary_cross_entropy_compose(const tn_call *call) {
  const tn_binary_cross_entropy_options *options = call->options;
  tn_tensor *input = call->inputs[0], *weight = call->inputs[2];
  if (check_fit(input, "target", call->inputs[1], false) != TENSOR_OK ||
      check_fit(input, "weight", weight, true) != TENSOR_OK) {
    return NULL;
  }
  pair both = pair_of(call);
  tn_tensor *losses = checked_losses(both);
  return reduced(call, weight == &tn_absent ? losses : tn_multiply(losses, weight), options->reduction, both.dtype);
}

tn_tensor *tn_kl_div_compose(const tn_call *call) {
  const tn_kl_div_options *options = call->options;
  pair both = pair_of(call);
  tn_tensor *probabilities = both.target, *logarithms = both.target;
  if (options->log_target) {
    probabilities = tn_exp(logarithms);
  } else {
    logarithms = tn_log(tn_where(tn_equal(probabilities, tn_integer(0)), tn_integer(1), probabilities));
  }
  tn_tensor *losses = tn_multiply_no_nan(tn_subtract(logarithms, both.input), probabilities);
  if (options->reduction == TN_KL_DIV_REDUCTION_BATCHMEAN) {
    const tn_tensor *input = call->inputs[0];
    losses = tn_divide(tn_total(losses), tn_integer(input->layout.rank ? tn_size(input, 0) : 1));
  }
  return reduced(call, losses, options->reduction, both.dtype);
}

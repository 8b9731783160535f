#include "core/ops/nn/init.h"

#include <math.h>
#include <string.h>

#include "core/ops/index/assignment.h"
#include "core/ops/random/distributions.h"
#include "core/tape/locks.h"

tensor_status tn_gain_for(const char *nonlinearity, double slope, double *gain) {
  const struct {
    const char *name;
    double gain;
  } gains[] = {
      {"linear", 1},           {"conv1d", 1},           {"conv2d", 1},
      {"conv3d", 1},           {"conv_transpose1d", 1}, {"conv_transpose2d", 1},
      {"conv_transpose3d", 1}, {"sigmoid", 1},          {"tanh", 5.0 / 3},
      {"relu", M_SQRT2},       {"selu", 0.75},          {"leaky_relu", sqrt(2 / (1 + slope * slope))},
  };
  if (!isfinite(slope)) return tn_fail(TENSOR_ERROR_ARGUMENT, "the slope is %g, not a finite number", slope);
  for (size_t i = 0; i < sizeof gains / sizeof *gains; i++) {
    if (strcmp(nonlinearity, gains[i].name) == 0) return *gain = gains[i].gain, TENSOR_OK;
  }
  return tn_fail(TENSOR_ERROR_ARGUMENT,
                 "the nonlinearity is \"%.40s\", not linear, a convolution, sigmoid, tanh, relu, selu or leaky_relu",
                 nonlinearity);
}

typedef tensor_status filler(const tn_call *call, tn_tensor *tensor);

static tensor_status unrecorded(const tn_call *call, filler *fill) {
  TN_TRY(tn_check_writable(call->inputs[0]));
  tn_locks locks = {.read = {call->inputs + 1, call->op->input_count - 1}, .written = {call->inputs, 1}};
  TN_TRY(tn_locks_take(&locks));
  tensor_status status = fill(call, call->inputs[0]);
  tn_locks_return(&locks);
  return status;
}

// Begins the definition of an operation, whose body no tape records.
#define INITIALIZER(name)                                                                             \
  static filler fill_##name;                                                                          \
  tensor_status tn_init_##name##_write(const tn_call *call) { return unrecorded(call, fill_##name); } \
  static tensor_status fill_##name(const tn_call *call __attribute__((unused)), tn_tensor *tensor)

INITIALIZER(constant) {
  return tn_check_assignable(call->inputs[1], tensor->dtype) ?: tn_copy_into(tensor, call->inputs[1]);
}

INITIALIZER(zeros) { return tn_copy_into(tensor, tn_truth(false)); }

INITIALIZER(ones) { return tn_copy_into(tensor, tn_truth(true)); }

INITIALIZER(uniform) {
  const tn_init_uniform_options *options = call->options;
  return tn_fill_uniform(tensor, options->a, options->b);
}

INITIALIZER(normal) {
  const tn_init_normal_options *options = call->options;
  return tn_fill_normal(tensor, options->mean, options->std);
}

INITIALIZER(trunc_normal) {
  const tn_init_trunc_normal_options *options = call->options;
  return tn_fill_truncated_normal(tensor, options->mean, options->std, options->a, options->b);
}

// ---- By the shape of a weight ----

static tensor_status check_weight(const tn_tensor *tensor, double gain) {
  if (tensor->layout.rank >= 2) return tn_check_magnitude("gain", gain);
  return tn_fail(TENSOR_ERROR_SHAPE, "a weight has two axes or more, unlike %s", tn_describe(tensor).text);
}

// The fan in is the elements of one position along axis 0, and the fan out those of one along axis 1.
static tensor_status fill_by_fan(tn_tensor *tensor, double gain, double share_of_fan_in, bool is_normal) {
  TN_TRY(check_weight(tensor, gain));
  if (!tensor->layout.count) return TENSOR_OK;
  const double fan = (double)tensor->layout.count * (share_of_fan_in / (double)tn_size(tensor, 0) +
                                                     (1 - share_of_fan_in) / (double)tn_size(tensor, 1));
  const double std = gain / sqrt(fan), bound = sqrt(3) * std;
  return is_normal ? tn_fill_normal(tensor, 0, std) : tn_fill_uniform(tensor, -bound, bound);
}

INITIALIZER(xavier) {
  return fill_by_fan(tensor, ((const tn_init_xavier_options *)call->options)->gain, 0.5,
                     call->op == &tn_ops[TN_OP_ID_INIT_XAVIER_NORMAL_]);
}

INITIALIZER(kaiming) {
  const tn_init_kaiming_options *options = call->options;
  double gain = 0;
  TN_TRY(tn_gain_for(options->nonlinearity ?: "leaky_relu", options->a, &gain));
  return fill_by_fan(tensor, gain, options->mode == TN_INIT_KAIMING_MODE_FAN_IN,
                     call->op == &tn_ops[TN_OP_ID_INIT_KAIMING_NORMAL_]);
}

// With the signs of R's diagonal, the Q of a normal matrix is uniformly distributed (Mezzadri, 2007).
INITIALIZER(orthogonal) {
  const double gain = ((const tn_init_orthogonal_options *)call->options)->gain;
  TN_TRY(check_weight(tensor, gain));
  if (!tensor->layout.count) return TENSOR_OK;
  const int64_t rows = tn_size(tensor, 0), columns = tensor->layout.count / rows;
  const bool is_wide = rows < columns;
  tn_tensor *factors[2], *tall = tn_randn(is_wide ? TN_LIST(columns, rows) : TN_LIST(rows, columns),
                                          tn_working_dtype(tensor->dtype), tn_device(tensor));
  TN_TRY(tn_linalg_qr(tall, TN_LINALG_QR_MODE_REDUCED, factors));
  tn_tensor *q = tn_multiply(factors[0], tn_copysign(tn_real_number(gain), tn_diagonal(factors[1], 0, 0, 1)));
  tn_shape shape = tn_shape_of(&tensor->layout);
  return tn_copy_into(tensor, tn_reshape(is_wide ? tn_matrix_transpose(q) : q, tn_sizes(&shape)));
}

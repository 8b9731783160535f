#include "core/ops/nn/initializers.h"

#include <inttypes.h>
#include <math.h>

#include "core/dispatch/operands.h"
#include "core/dispatch/promotion.h"

tn_tensor *tn_uniform_within(double bound, tn_list shape, tn_dtype dtype, tensor_device_t device) {
  tn_tensor *values = tn_rand(shape, tn_working_dtype(dtype), device);
  bool is_drawn = tn_multiply_into(values, values, tn_real_number(2 * bound)) == TENSOR_OK &&
                  tn_subtract_into(values, values, tn_real_number(bound)) == TENSOR_OK;
  return is_drawn ? tn_converted(values, dtype, device) : NULL;
}

static tn_tensor *drawn_for(const tn_call *call, tn_list weight, tn_creation_options wanted) {
  tn_dtype dtype = wanted.dtype == TN_NO_DTYPE ? TN_F32 : wanted.dtype;
  if (tn_check_dtype(call->op, dtype) != TENSOR_OK) return NULL;
  if (weight.length < 2) {
    return tn_fail_null(TENSOR_ERROR_SHAPE, "a weight has two axes or more, unlike %s", tn_list_text(weight).text);
  }
  bool is_xavier = call->op == &tn_ops[TN_OP_ID_XAVIER_WEIGHT];
  double fan = is_xavier ? ((double)weight.items[0] + (double)weight.items[1]) / 6 : (double)weight.items[1];
  for (int axis = 2; axis < weight.length; axis++) fan *= (double)weight.items[axis];
  return tn_uniform_within(fan > 0 ? 1 / sqrt(fan) : 0, wanted.shape, dtype, wanted.device);
}

tn_tensor *tn_initial_weight_compose(const tn_call *call) {
  const tn_creation_options *options = call->options;
  return drawn_for(call, options->shape, *options);
}

tn_tensor *tn_xavier_weight_compose(const tn_call *call) { return tn_initial_weight_compose(call); }

tn_tensor *tn_initial_bias_compose(const tn_call *call) {
  const tn_initial_bias_options *options = call->options;
  const tn_tensor *weight = call->inputs[0];
  tn_shape shape = tn_shape_of(&weight->layout);
  return drawn_for(call, tn_sizes(&shape), (tn_creation_options){{&options->size, 1}, weight->dtype, call->device});
}

tn_tensor *tn_initial_filters_compose(const tn_call *call) {
  const tn_initial_filters_options *options = call->options;
  tn_list kernel = options->kernel_size;
  if (options->groups < 1 || options->outer % options->groups || options->inner % options->groups) {
    return tn_fail_null(TENSOR_ERROR_ARGUMENT, "the channels %s do not divide into %" PRId64 " groups",
                        tn_list_text(TN_LIST(options->outer, options->inner)).text, options->groups);
  }
  if (options->spatial_rank < 1 || options->spatial_rank > 3 ||
      (kernel.length != 1 && kernel.length != options->spatial_rank)) {
    return tn_fail_null(TENSOR_ERROR_ARGUMENT, "kernel_size %s does not suit a convolution over %" PRId64 " axes",
                        tn_list_text(kernel).text, options->spatial_rank);
  }
  tn_shape shape = {2, {options->outer, options->inner / options->groups}};
  for (int axis = 0; axis < options->spatial_rank; axis++)
    shape.sizes[shape.rank++] = kernel.items[axis % kernel.length];
  return tn_initial_weight(tn_sizes(&shape), options->dtype, options->device);
}

tn_tensor *tn_initial_embedding_compose(const tn_call *call) {
  const tn_initial_embedding_options *options = call->options;
  int64_t padding = options->padding_idx;
  if (padding != TENSOR_NO_BOUND && options->rows >= 0 && (padding >= options->rows || padding < -options->rows)) {
    return tn_fail_null(TENSOR_ERROR_INDEX, "padding_idx %" PRId64 " is not among %" PRId64 " rows", padding,
                        options->rows);
  }
  tn_tensor *rows = tn_randn(TN_LIST(options->rows, options->width), options->dtype, options->device);
  return padding == TENSOR_NO_BOUND || tn_copy_into(tn_select(rows, 0, padding), tn_integer(0)) == TENSOR_OK ? rows
                                                                                                             : NULL;
}

// ---- Shuffling ----

static tn_tensor *bits(uint64_t value) { return tn_temporary(tn_tensor_number(TN_U64, &value)); }

static tn_tensor *folded(tn_tensor *x, int64_t shift) {
  return tn_bitwise_xor(x, tn_bitwise_right_shift(x, tn_integer(shift)));
}

// The output of the generator SplitMix64, `steps` after a state. No two counts of steps give the same.
static tn_tensor *mixed(tn_tensor *state, tn_tensor *steps) {
  tn_tensor *x = tn_add(state, tn_multiply(steps, bits(0x9e3779b97f4a7c15)));
  x = tn_multiply(folded(x, 30), bits(0xbf58476d1ce4e5b9));
  return folded(tn_multiply(folded(x, 27), bits(0x94d049bb133111eb)), 31);
}

tn_tensor *tn_shuffled_order_compose(const tn_call *call) {
  const tn_shuffled_order_options *options = call->options;
  if (options->n < 0) return tn_fail_null(TENSOR_ERROR_SHAPE, "n is negative");
  tn_tensor *one = tn_ones((tn_list){0}, TN_U64, options->device);
  tn_tensor *state = mixed(mixed(bits((uint64_t)options->seed), one), tn_add(one, bits((uint64_t)options->epoch)));
  if (!state) return NULL;
  return tn_argsort(mixed(state, tn_astype(tn_counting(options->n, options->device), TN_U64)), 0, false);
}

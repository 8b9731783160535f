// Batch norm is group norm with one channel to a group, and with moments that the whole batch shares.
#include "core/kernels/channel_norm.h"

#include <inttypes.h>
#include <string.h>

#include "core/dispatch/fused_call.h"
#include "core/dispatch/pointwise.h"
#include "core/ops/nn/spatial.h"
#include "core/ops/nn/standardize.h"
#include "core/quant/quantized.h"
#include "core/tape/locks.h"

// ---- The definition ----

// Leaves the moments among the inputs.
static tn_tensor *by_parts(tn_tensor **inputs, const tn_channel_norm_settings *settings) {
  tn_tensor *x = inputs[TN_CHANNEL_X], *eps = tn_real_number(settings->eps);
  tn_shape shape = tn_shape_of(&x->layout);
  int64_t groups = settings->groups, members = groups ? shape.sizes[1] / groups : 1;
  tn_list by_group = TN_LIST(groups, 1, 1), by_channel = TN_LIST(groups, members, 1);
  tn_tensor *grouped = tn_reshape(x, TN_LIST(shape.sizes[0], groups, members, shape.sizes[2]));
  tn_standardized parts = {0};
  if (settings->has_given_moments) {
    parts.deviations = tn_subtract(grouped, tn_reshape(inputs[TN_CHANNEL_MEAN], by_group));
    parts.rstd = tn_rsqrt(tn_add(tn_square(tn_reshape(inputs[TN_CHANNEL_STD], by_group)), eps));
  } else {
    parts = tn_standardize(grouped, settings->is_over_batch ? TN_LIST(0, 2, 3) : TN_LIST(2, 3), true, eps);
  }
  if (!settings->has_given_moments && settings->is_over_batch) {
    inputs[TN_CHANNEL_MEAN] = tn_multiply(parts.mean, parts.divisor);
    inputs[TN_CHANNEL_STD] = tn_multiply(tn_sqrt(parts.variance), parts.divisor);
    if (!inputs[TN_CHANNEL_MEAN] || !inputs[TN_CHANNEL_STD]) return NULL;
  }
  tn_tensor *scale = parts.rstd, *weight = inputs[TN_CHANNEL_WEIGHT], *bias = inputs[TN_CHANNEL_BIAS];
  if (weight) scale = tn_multiply(scale, tn_reshape(weight, by_channel));
  tn_tensor *y = tn_multiply(parts.deviations, scale);
  if (bias) y = tn_add(y, tn_reshape(bias, by_channel));
  return tn_converted(tn_reshape(y, tn_sizes(&shape)), x->dtype, tn_device(x));
}

tn_tensor *tn_channel_norm_define(tn_tensor *const *inputs, const void *options) {
  tn_tensor *own[TN_CHANNEL_GRAD];
  return by_parts(memcpy(own, inputs, sizeof own), options);
}

// ---- The fused kernels ----

static tn_tensor *new_like(const tn_tensor *x) {
  tn_shape shape = tn_shape_of(&x->layout);
  return shape.rank > 1 ? tn_new_spatial(x, &shape) : tn_empty(tn_sizes(&shape), x->dtype, tn_device(x));
}

// The kernel writes the running statistics while others read x, and the norm then reads the weight and the bias.
static bool are_apart(tn_tensor *const *running, tn_tensor *const *inputs) {
  for (int i = 0; i < 2 * TN_CHANNEL_MEAN; i++) {
    if (inputs[i / 2] && tn_write_changes(running[i % 2], inputs[i / 2])) return false;
  }
  return !tn_write_changes(running[0], running[1]) && !tn_requires_grad(running[0]) && !tn_requires_grad(running[1]);
}

// Where the kernel also updates the running statistics, it leaves NULL in their place.
static tensor_status find_moments(tn_tensor **inputs, tn_tensor **running, const tn_channel_norm_settings *settings) {
  tn_tensor *x = inputs[TN_CHANNEL_X];
  tn_list shape = TN_LIST((settings->is_over_batch ? 1 : tn_size(x, 0)) * settings->groups);
  tn_fused_call fused = {TN_FUSED_CHANNEL_MOMENTS, .inputs = {x}, .settings = settings, sizeof *settings};
  for (int i = 0; i < 2; i++) {
    fused.outputs[i] = inputs[TN_CHANNEL_MEAN + i] = tn_empty(shape, tn_working_dtype(x->dtype), tn_device(x));
    if (!fused.outputs[i]) return tn_failure();
  }
  tn_fused_call updating = fused;
  updating.updates = true, updating.outputs[2] = running[0], updating.outputs[3] = running[1];
  const bool updates = running[0] && tn_fused_suits(&updating) && are_apart(running, inputs);
  tn_locks locks = {.read = {inputs, TN_CHANNEL_MEAN}, .written = {running, updates ? 2 : 0}};
  TN_TRY(tn_locks_take(&locks));
  tensor_status status = tn_run_fused(updates ? &updating : &fused);
  for (int i = 0; i < locks.written.length; i++) tn_count_write(running[i]->storage);
  tn_locks_return(&locks);
  if (updates) running[0] = running[1] = NULL;
  return status;
}

static tn_fused_call fused_call(tn_fused_id id, tn_tensor *const *inputs, const void *settings) {
  tn_fused_call fused = {id, .settings = settings, sizeof(tn_channel_norm_settings)};
  memcpy(fused.inputs, inputs, TN_CHANNEL_GRAD * sizeof(tn_tensor *));
  return fused;
}

tensor_status tn_channel_norm_forward(const tn_call *call, tn_outputs *outputs) {
  tn_fused_call fused = fused_call(TN_FUSED_CHANNEL_NORM, call->inputs, call->options);
  fused.outputs[0] = outputs->results[0] = new_like(call->inputs[TN_CHANNEL_X]);
  return fused.outputs[0] ? tn_run_fused(&fused) : tn_failure();
}

tensor_status tn_channel_norm_backward(const tn_backward_call *call) {
  tn_fused_call fused = fused_call(TN_FUSED_CHANNEL_NORM_GRADIENT, call->inputs, call->options);
  fused.inputs[TN_CHANNEL_GRAD] = call->grad;
  for (int i = TN_CHANNEL_X; i <= TN_CHANNEL_BIAS; i++) {
    if (!call->is_needed[i]) continue;
    if (!(fused.outputs[i] = call->input_grads[i] = new_like(call->inputs[i]))) return tn_failure();
  }
  return tn_run_fused(&fused);
}

// Leaves the moments among the inputs, and gives the result the shape of the caller's x.
static tn_tensor *normalise(const tn_tensor *x, tn_tensor **inputs, tn_tensor **running,
                            const tn_channel_norm_settings *settings) {
  tn_shape shape = tn_shape_of(&x->layout);
  tn_fused_call fused = fused_call(TN_FUSED_CHANNEL_NORM, inputs, settings);
  fused.outputs[0] = inputs[TN_CHANNEL_X];
  if (x->layout.count == 0 || !tn_fused_suits(&fused)) return tn_reshape(by_parts(inputs, settings), tn_sizes(&shape));
  if (!settings->has_given_moments && find_moments(inputs, running, settings) != TENSOR_OK) return NULL;
  return tn_reshape(
      tn_channel_norm(inputs[TN_CHANNEL_X], inputs[TN_CHANNEL_WEIGHT] ?: &tn_absent,
                      inputs[TN_CHANNEL_BIAS] ?: &tn_absent, inputs[TN_CHANNEL_MEAN], inputs[TN_CHANNEL_STD], settings),
      tn_sizes(&shape));
}

// ---- The operations ----

// Gives x one axis of positions, and checks the weight and the bias.
static tensor_status prepare(tn_tensor *x, tn_tensor *const *affine, tn_tensor **inputs) {
  int64_t samples = tn_size(x, 0), channels = tn_size(x, 1), positions = 1;
  for (int axis = 2; axis < x->layout.rank; axis++) positions = tn_saturating_multiply(positions, tn_size(x, axis));
  for (int i = 0; i < 2; i++) {
    TN_TRY(tn_check_per_channel(i ? "bias" : "weight", affine[i], channels));
    if (affine[i] != &tn_absent) inputs[TN_CHANNEL_WEIGHT + i] = affine[i];
  }
  bool is_channels_last = tn_is_channels_last(&x->layout);
  if (is_channels_last) x = tn_moveaxis(x, TN_LIST(1), TN_LIST(-1));  // so that they stay last in any copy
  inputs[TN_CHANNEL_X] = is_channels_last ? tn_transpose(tn_reshape(x, TN_LIST(samples, positions, channels)), 1, 2)
                                          : tn_reshape(x, TN_LIST(samples, channels, positions));
  return inputs[TN_CHANNEL_X] ? TENSOR_OK : tn_failure();
}

static tensor_status check_input(const tn_tensor *x, double eps) {
  if (!(eps >= 0)) return tn_fail(TENSOR_ERROR_ARGUMENT, "eps cannot be %g", eps);
  if (x->layout.rank >= 2) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_SHAPE, "the input %s needs a batch and channels", tn_describe(x).text);
}

static tensor_status check_running(const tn_tensor *x, tn_tensor *const *running, bool is_training) {
  TN_TRY(tn_check_per_channel("running mean", running[0], tn_size(x, 1)));
  TN_TRY(tn_check_per_channel("running variance", running[1], tn_size(x, 1)));
  bool has_them = running[0] != &tn_absent;
  if (has_them != (running[1] != &tn_absent) || (!has_them && !is_training)) {
    return tn_fail(TENSOR_ERROR_ARGUMENT, "it needs both running statistics, or in training neither");
  }
  if (!is_training) return TENSOR_OK;
  if (x->layout.count && x->layout.count == tn_size(x, 1)) {
    return tn_fail(TENSOR_ERROR_SHAPE, "the input %s has one value for each channel, and training needs more",
                   tn_describe(x).text);
  }
  for (int i = 0; has_them && i < 2; i++) TN_TRY(tn_check_writable(running[i]));
  return TENSOR_OK;
}

static tn_tensor *moved_towards(tn_tensor *running, tn_tensor *moment, double momentum, double correction) {
  return tn_add(tn_multiply(tn_widened(running), tn_real_number(1 - momentum)),
                tn_multiply(tn_flattened(moment), tn_real_number(momentum * correction)));
}

// The running variance is the unbiased one.
static tensor_status update(tn_tensor *const *running, tn_tensor *const *inputs, double momentum) {
  int64_t count = inputs[TN_CHANNEL_X]->layout.count / tn_size(inputs[TN_CHANNEL_X], 1);
  tn_locks locks = {.read = {inputs + TN_CHANNEL_MEAN, 2}, .written = {running, 2}};
  TN_TRY(tn_locks_take(&locks));
  tn_tensor *mean = moved_towards(running[0], inputs[TN_CHANNEL_MEAN], momentum, 1);
  tn_tensor *variance =
      moved_towards(running[1], tn_square(inputs[TN_CHANNEL_STD]), momentum, (double)count / (double)(count - 1));
  tensor_status status = mean && variance ? tn_copy_into(running[0], mean) : tn_failure();
  if (status == TENSOR_OK) status = tn_copy_into(running[1], variance);
  tn_locks_return(&locks);
  return status;
}

tn_tensor *tn_batch_norm_compose(const tn_call *call) {
  const tn_batch_norm_options *options = call->options;
  // The running statistics are not expanded, or an update would go to their copies and be lost.
  tn_tensor *x = tn_expanded(call->inputs[0]), *const *running = call->inputs + 1, *inputs[TN_CHANNEL_GRAD] = {0};
  tn_tensor *affine[] = {tn_expanded(call->inputs[3]), tn_expanded(call->inputs[4])};
  if (!x || !affine[0] || !affine[1]) return NULL;
  if (check_input(x, options->eps) != TENSOR_OK || check_running(x, running, options->training) != TENSOR_OK ||
      prepare(x, affine, inputs) != TENSOR_OK) {
    return NULL;
  }
  for (int i = 0; !options->training && i < 2; i++) {
    // A copy, so that a later update cannot spoil the backward pass.
    tn_tensor *moment = tn_astype(tn_temporary(tn_tensor_detach(running[i])), tn_working_dtype(x->dtype));
    if (!(inputs[TN_CHANNEL_MEAN + i] = i ? tn_sqrt(moment) : moment)) return NULL;
  }
  const bool updates = options->training && running[0] != &tn_absent && x->layout.count;
  tn_tensor *to_update[] = {updates ? running[0] : NULL, updates ? running[1] : NULL};
  tn_channel_norm_settings settings = {options->eps, options->momentum, tn_size(x, 1), true, !options->training};
  tn_tensor *y = normalise(x, inputs, to_update, &settings);
  return !y || !to_update[0] || update(running, inputs, options->momentum) == TENSOR_OK ? y : NULL;
}

tn_tensor *tn_group_norm_compose(const tn_call *call) {
  const tn_group_norm_options *options = call->options;
  tn_tensor *x = call->inputs[0], *inputs[TN_CHANNEL_GRAD] = {0};
  if (check_input(x, options->eps) != TENSOR_OK) return NULL;
  if (options->num_groups < 1 || tn_size(x, 1) % options->num_groups) {
    return tn_fail_null(TENSOR_ERROR_SHAPE, "the channels of %s do not make %" PRId64 " equal groups",
                        tn_describe(x).text, options->num_groups);
  }
  if (prepare(x, call->inputs + 1, inputs) != TENSOR_OK) return NULL;
  return normalise(x, inputs, (tn_tensor *[2]){0},
                   &(tn_channel_norm_settings){options->eps, .groups = tn_size(x, 1) ? options->num_groups : 0});
}

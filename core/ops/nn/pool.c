#include "core/ops/nn/pool.h"

#include <inttypes.h>

#include "core/dispatch/fused_call.h"
#include "core/dispatch/pointwise.h"

// At most, and not counting padding.
static int64_t taps_along(const tn_pool_axis *axis) {
  return tn_smaller(axis->taps ?: tn_divide_up(axis->positions, axis->windows) + 1, axis->positions);
}

// ---- The definition, which pools one axis at a time ----

tn_tensor *tn_tap_positions(const tn_pool_settings *settings, int axis) {
  const tn_pool_axis *own = &settings->axes[axis];
  int64_t taps = taps_along(own);
  tn_tensor *table = tn_new_table(TN_LIST(own->windows, taps), TN_I64);
  for (int64_t i = 0; table && i < own->windows; i++) {
    tn_window window = tn_window_of(settings, axis, i);
    int64_t *positions = (int64_t *)tn_data(table) + i * taps;
    int64_t spare = settings->takes_maximum ? window.first + (window.count - 1) * own->dilation : own->positions;
    for (int64_t tap = 0; tap < taps; tap++)
      positions[tap] = tap < window.count ? window.first + tap * own->dilation : spare;
  }
  return table;
}

static tn_tensor *window_sizes(const tn_pool_settings *settings, int axis) {
  tn_tensor *table = tn_new_table(TN_LIST(settings->axes[axis].windows), TN_I64);
  for (int64_t i = 0; table && i < table->layout.count; i++) {
    ((int64_t *)tn_data(table))[i] = tn_window_of(settings, axis, i).size;
  }
  return table;
}

tn_tensor *tn_winning_taps(tn_tensor *windows) {
  if (!windows) return NULL;
  tn_list taps = TN_LIST(-1);
  tn_tensor *last_nan = tn_subtract(tn_integer(tn_size(windows, windows->layout.rank - 1) - 1),
                                    tn_argmax(tn_flip(windows, taps), taps, true));
  return tn_where(tn_any(tn_isnan(windows), taps, true), last_nan, tn_argmax(windows, taps, true));
}

static tn_tensor *maxima(tn_tensor *windows) {
  return tn_squeeze(tn_take_along_axis(windows, tn_winning_taps(windows), -1), TN_LIST(-1));
}

static tn_tensor *pool_last_axis(tn_tensor *x, const tn_pool_settings *settings, int axis) {
  tensor_device_t device = tn_device(x);
  tn_tensor *positions = tn_to_device(tn_tap_positions(settings, axis), device);
  if (settings->takes_maximum) return maxima(tn_take(x, positions, -1));
  int64_t widths[2 * (2 + TN_SPATIAL_AXES)] = {0};
  widths[2 * x->layout.rank - 1] = 1;
  x = tn_pad(x, (tn_list){widths, 2 * x->layout.rank}, TN_PAD_MODE_CONSTANT, tn_integer(0));
  tn_tensor *sums = tn_sum(tn_take(x, positions, -1), TN_LIST(-1), false, TN_NO_DTYPE);
  return settings->divisor ? sums : tn_divide(sums, tn_to_device(window_sizes(settings, axis), device));
}

tn_tensor *tn_fused_pool_define(tn_tensor *const *inputs, const void *options) {
  const tn_pool_settings *settings = options;
  tn_tensor *x = tn_widened(inputs[0]);
  for (int axis = TN_SPATIAL_AXES - 1, left = inputs[0]->layout.rank - 2; x && left--; axis--) {
    x = tn_moveaxis(pool_last_axis(x, settings, axis), TN_LIST(-1), TN_LIST(2));
  }
  if (settings->divisor) x = tn_divide(x, tn_real_number((double)settings->divisor));
  x = tn_converted(x, inputs[0]->dtype, tn_device(inputs[0]));
  return tn_dense_spatial(x, tn_is_channels_last(&inputs[0]->layout));
}

// ---- The fused kernels ----

tn_shape tn_pooled_shape(const tn_tensor *x, const tn_pool_settings *settings) {
  tn_shape shape = tn_shape_of(&x->layout);
  for (int own = 2; own < shape.rank; own++)
    shape.sizes[own] = settings->axes[own - shape.rank + TN_SPATIAL_AXES].windows;
  return shape;
}

tensor_status tn_fused_pool_forward(const tn_call *call, tn_outputs *outputs) {
  const tn_pool_settings *settings = call->options;
  tn_tensor *x = call->inputs[0];
  tn_shape shape = tn_pooled_shape(x, settings);
  int64_t taps = 1;
  for (int axis = 0; axis < TN_SPATIAL_AXES; axis++) taps *= taps_along(&settings->axes[axis]);
  tn_tensor *y = outputs->results[0] = tn_new_spatial(x, &shape);
  if (!y) return tn_failure();
  if (outputs->is_recorded && settings->takes_maximum) {
    outputs->kept[0] = tn_temporary(tn_tensor_new(&y->layout, taps <= UINT8_MAX + 1 ? TN_U8 : TN_I64, call->device));
    if (!outputs->kept[0]) return tn_failure();
  }
  return tn_run_fused(
      &(tn_fused_call){TN_FUSED_POOL, .inputs = {x}, .outputs = {y, outputs->kept[0]}, settings, sizeof *settings});
}

tensor_status tn_fused_pool_backward(const tn_backward_call *call) {
  tn_shape shape = tn_shape_of(&call->inputs[0]->layout);
  if (!(call->input_grads[0] = tn_new_spatial(call->inputs[0], &shape))) return tn_failure();
  return tn_run_fused(&(tn_fused_call){TN_FUSED_POOL_GRADIENT, .inputs = {call->grad, call->kept[0]},
                                       .outputs = {call->input_grads[0]}, call->options, sizeof(tn_pool_settings)});
}

static tn_tensor *pooled(const tn_call *call, tn_tensor *x, const tn_pool_settings *settings) {
  tn_fused_call fused = {TN_FUSED_POOL, .inputs = {x}, .outputs = {x}, settings, sizeof *settings};
  bool is_fused = x->layout.count && tn_fused_suits(&fused);
  return tn_batched_like(is_fused ? tn_fused_pool(x, settings) : tn_fused_pool_define(&x, settings), call->inputs[0]);
}

// ---- The operations ----

static tensor_status count_windows(tn_pool_settings *settings, int axis, bool rounds_up) {
  tn_pool_axis *own = &settings->axes[axis];
  if (own->padding > own->taps / 2) {
    return tn_fail(TENSOR_ERROR_ARGUMENT, "the padding %" PRId64 " is more than half of the kernel size %" PRId64,
                   own->padding, own->taps);
  }
  int64_t span = (own->taps - 1) * own->dilation + 1, padded = own->positions + 2 * own->padding;
  int64_t room = padded - span + (rounds_up ? own->stride - 1 : 0);
  if (room < 0) {
    return tn_fail(TENSOR_ERROR_SHAPE, "a kernel that spans %" PRId64 " does not fit a padded axis of size %" PRId64,
                   span, padded);
  }
  // No window begins in the padding at the end.
  own->windows = tn_smaller(room, own->positions + own->padding - 1) / own->stride + 1;
  for (int64_t window = 0; own->dilation > own->positions && window < own->windows; window++) {
    if (tn_window_of(settings, axis, window).count > 0) continue;
    return tn_fail(TENSOR_ERROR_SHAPE, "the dilation %" PRId64 " leaves a window nothing but padding", own->dilation);
  }
  return TENSOR_OK;
}

tensor_status tn_slide_windows(const tn_tensor *x, const tn_max_pool_options *options, tn_pool_settings *settings) {
  int64_t taps[TN_SPATIAL_AXES], stride[TN_SPATIAL_AXES], padding[TN_SPATIAL_AXES], dilation[TN_SPATIAL_AXES];
  int count = x->layout.rank - 2;
  if (options->kernel_size.length == 0) return tn_fail(TENSOR_ERROR_ARGUMENT, "the kernel size is an empty list");
  TN_TRY(tn_for_each_spatial("kernel size", options->kernel_size, count, 1, taps));
  TN_TRY(
      tn_for_each_spatial("stride", options->stride.length ? options->stride : options->kernel_size, count, 1, stride));
  TN_TRY(tn_for_each_spatial("padding", options->padding, count, 0, padding));
  TN_TRY(tn_for_each_spatial("dilation", options->dilation, count, 1, dilation));
  for (int axis = 0; axis < TN_SPATIAL_AXES; axis++) {
    settings->axes[axis] =
        (tn_pool_axis){tn_spatial_size(x, axis), 0, taps[axis], stride[axis], dilation[axis], padding[axis]};
    TN_TRY(count_windows(settings, axis, options->ceil_mode));
  }
  return TENSOR_OK;
}

tn_tensor *tn_max_pool_compose(const tn_call *call) {
  tn_tensor *x = tn_batched(call->inputs[0], tn_spatial_count(call, TN_OP_ID_MAX_POOL1D));
  tn_pool_settings settings = {.takes_maximum = true};
  return x && tn_slide_windows(x, call->options, &settings) == TENSOR_OK ? pooled(call, x, &settings) : NULL;
}

tn_tensor *tn_avg_pool_compose(const tn_call *call) {
  const tn_avg_pool_options *options = call->options;
  if (options->divisor_override == 0) return tn_fail_null(TENSOR_ERROR_ARGUMENT, "the divisor cannot be 0");
  tn_tensor *x = tn_batched(call->inputs[0], tn_spatial_count(call, TN_OP_ID_AVG_POOL1D));
  tn_pool_settings settings = {.divisor = options->divisor_override == TENSOR_NO_BOUND ? 0 : options->divisor_override,
                               .counts_padding = options->count_include_pad};
  tn_max_pool_options windows = {options->kernel_size, options->stride, options->padding,
                                 .ceil_mode = options->ceil_mode};
  return x && tn_slide_windows(x, &windows, &settings) == TENSOR_OK ? pooled(call, x, &settings) : NULL;
}

tensor_status tn_adapt_windows(const tn_tensor *x, tn_list output_size, tn_pool_settings *settings) {
  if (output_size.length == 0) return tn_fail(TENSOR_ERROR_ARGUMENT, "the output size is an empty list");
  int64_t windows[TN_SPATIAL_AXES];
  TN_TRY(tn_for_each_spatial("output size", output_size, x->layout.rank - 2, 1, windows));
  for (int axis = 0; axis < TN_SPATIAL_AXES; axis++) {
    settings->axes[axis] = (tn_pool_axis){tn_spatial_size(x, axis), windows[axis], .dilation = 1};
  }
  return TENSOR_OK;
}

static tn_tensor *adapt(const tn_call *call, int count, tn_list output_size, bool takes_maximum) {
  tn_tensor *x = tn_batched(call->inputs[0], count);
  tn_pool_settings settings = {.takes_maximum = takes_maximum};
  if (!x || tn_adapt_windows(x, output_size, &settings) != TENSOR_OK) return NULL;
  bool is_mean = !takes_maximum;
  for (int axis = 0; axis < TN_SPATIAL_AXES; axis++) is_mean &= settings.axes[axis].windows == 1;
  tn_axes_room room;
  return is_mean ? tn_mean(call->inputs[0], tn_axes_from(-count, count, room), true) : pooled(call, x, &settings);
}

tn_tensor *tn_adaptive_max_pool_compose(const tn_call *call) {
  const tn_adaptive_max_pool_options *options = call->options;
  return adapt(call, tn_spatial_count(call, TN_OP_ID_ADAPTIVE_MAX_POOL1D), options->output_size, true);
}

tn_tensor *tn_adaptive_avg_pool_compose(const tn_call *call) {
  const tn_adaptive_avg_pool_options *options = call->options;
  return adapt(call, tn_spatial_count(call, TN_OP_ID_ADAPTIVE_AVG_POOL1D), options->output_size, false);
}

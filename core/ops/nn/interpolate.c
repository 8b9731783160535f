// Resizing. PyTorch's modes, and ONNX's, are settings of one separable resampling.
#include "core/ops/nn/interpolate.h"

#include <inttypes.h>

#include "core/dispatch/fused_call.h"
#include "core/dispatch/pointwise.h"
#include "core/ops/nn/spatial.h"

// ---- The definition, which resamples one axis at a time ----

// An output with fewer taps than the most repeats its last, with no weight.
static tn_tensor *along_axis(tn_tensor *x, const tn_resample_settings *settings, int along) {
  const tn_resample_axis *axis = &settings->axes[along];
  const int64_t most = tn_most_taps(axis), own = x->layout.rank - TN_SPATIAL_AXES + along;
  tn_tensor *positions = tn_new_table(TN_LIST(axis->outputs, most), TN_I64);
  tn_tensor *weights = positions ? tn_new_table(TN_LIST(axis->outputs, most), TN_F64) : NULL;
  if (!weights) return NULL;
  bool is_unchanged = most == 1 && axis->inputs == axis->outputs;
  for (int64_t i = 0; i < axis->outputs; i++) {
    double *own_weights = (double *)tn_data(weights) + i * most;
    const tn_taps taps = tn_taps_of(settings, along, i, own_weights);
    for (int64_t tap = 0; tap < most; tap++) {
      ((int64_t *)tn_data(positions))[i * most + tap] = taps.first + tn_smaller(tap, taps.count - 1);
      if (tap >= taps.count) own_weights[tap] = 0;
    }
    is_unchanged &= taps.first == i;
  }
  if (is_unchanged) return x;
  tn_tensor *taken = tn_take(x, tn_to_device(positions, tn_device(x)), own);
  if (axis->filter < TN_FILTER_LINEAR) return tn_select(taken, own + 1, 0);
  tn_axes_room room;
  weights = tn_expand_dims(tn_to_device(tn_astype(weights, x->dtype), tn_device(x)),
                           tn_axes_from(2, TN_SPATIAL_AXES - 1 - along, room));
  return tn_sum(tn_multiply(taken, weights), TN_LIST(own + 1), false, TN_NO_DTYPE);
}

static tn_tensor *by_parts(tn_tensor *x, const tn_resample_settings *settings) {
  tn_tensor *y = x;
  // Axes that shrink go first, so that nothing between is larger than both the input and the result.
  for (int grows = 0; grows < 2; grows++) {
    for (int along = TN_SPATIAL_AXES - 1; y && along >= TN_SPATIAL_AXES + 2 - x->layout.rank; along--) {
      if ((settings->axes[along].outputs > settings->axes[along].inputs) == grows) y = along_axis(y, settings, along);
    }
  }
  return tn_dense_spatial(y == x ? tn_copy(x) : y, settings->is_channels_last);
}

// ---- The fused kernel ----

static tn_shape resampled_shape(const tn_tensor *x, const tn_resample_settings *settings) {
  tn_shape shape = tn_shape_of(&x->layout);
  for (int own = 2; own < shape.rank; own++) {
    const tn_resample_axis *axis = &settings->axes[own - shape.rank + TN_SPATIAL_AXES];
    shape.sizes[own] = settings->is_transposed ? axis->inputs : axis->outputs;
  }
  return shape;
}

tensor_status tn_fused_resample_forward(const tn_call *call, tn_outputs *outputs) {
  const tn_resample_settings *settings = call->options;
  tn_tensor *x = call->inputs[0];
  const tn_shape shape = resampled_shape(x, settings);
  tn_layout layout;
  TN_TRY(tn_spatial_layout(&layout, tn_sizes(&shape), settings->is_channels_last));
  tn_tensor *y = outputs->results[0] = tn_temporary(tn_tensor_new(&layout, x->dtype, call->device));
  if (!y) return tn_failure();
  return tn_run_fused(&(tn_fused_call){TN_FUSED_RESAMPLE, .inputs = {x}, .outputs = {y}, settings, sizeof *settings});
}

tensor_status tn_fused_resample_backward(const tn_backward_call *call) {
  tn_resample_settings settings = *(const tn_resample_settings *)call->options;
  settings.is_transposed = (int16_t)!settings.is_transposed;
  *call->input_grads = tn_fused_resample(tn_dense_spatial(call->grad, settings.is_channels_last), &settings);
  return *call->input_grads ? TENSOR_OK : tn_failure();
}

// ---- Integers ----

static tn_tensor *as_real(tn_tensor *x) { return tn_astype(x, tn_item_bytes(x->dtype) < 4 ? TN_F32 : TN_F64); }

// A cubic filter overshoots. The largest 64-bit integers are no float64, so their bound is the float64 below them.
static tn_tensor *rounded_to(tn_tensor *y, tn_dtype dtype) {
  const bool is_signed = dtype == TN_I8 || dtype == TN_I16 || dtype == TN_I32 || dtype == TN_I64;
  const double beyond = ldexp(1, 8 * (int)tn_item_bytes(dtype) - is_signed);
  tn_tensor *low = tn_real_number(is_signed ? -beyond : 0), *high = tn_real_number(floor(nextafter(beyond, 0)));
  return tn_astype(tn_clip(tn_round(y), low, high), dtype);
}

tn_tensor *tn_resampled(tn_tensor *x, tn_resample_settings settings) {
  if (!x) return NULL;
  const tn_shape shape = resampled_shape(x, &settings);
  tn_layout layout;
  if (tn_layout_of_shape(&layout, tn_sizes(&shape)) != TENSOR_OK) return NULL;
  if (!layout.count) return tn_reshape(tn_copy(tn_range(x, 0, 0, 0)), tn_sizes(&shape));
  bool is_nearest = true;
  for (int axis = 0; axis < TN_SPATIAL_AXES; axis++) is_nearest &= settings.axes[axis].filter < TN_FILTER_LINEAR;
  settings.is_channels_last = tn_is_channels_last(&x->layout);
  const bool is_real = tn_dtype_level(x->dtype) == 2;
  if (!is_real && is_nearest) return by_parts(x, &settings);
  if (!is_real) return rounded_to(tn_resampled(as_real(x), settings), x->dtype);
  const tn_fused_call fused = {TN_FUSED_RESAMPLE, .inputs = {x}, .outputs = {x}, &settings, sizeof settings};
  if (tn_fused_suits(&fused)) {
    return tn_fused_resample(tn_dense_spatial(x, settings.is_channels_last), &settings);
  }
  tn_tensor *wide = is_nearest ? x : tn_widened(x);
  return wide ? tn_converted(by_parts(wide, &settings), x->dtype, tn_device(x)) : NULL;
}

// ---- The operation ----

static tensor_status check_mode(const tn_tensor *x, const tn_interpolate_options *options) {
  static const struct {
    const char *name;
    int rank;
  } filters[] = {[TN_INTERPOLATE_MODE_LINEAR] = {"linear", 3},
                 [TN_INTERPOLATE_MODE_BILINEAR] = {"bilinear", 4},
                 [TN_INTERPOLATE_MODE_TRILINEAR] = {"trilinear", 5},
                 [TN_INTERPOLATE_MODE_BICUBIC] = {"bicubic", 4},
                 [TN_INTERPOLATE_MODE_AREA] = {0}};
  const int rank = x->layout.rank, wanted = filters[options->mode].rank;
  if (rank < 3 || rank > 2 + TN_SPATIAL_AXES) {
    return tn_fail(TENSOR_ERROR_SHAPE, "the input %s needs a batch, channels, and one to three spatial axes",
                   tn_describe(x).text);
  }
  if (wanted && rank != wanted) {
    return tn_fail(TENSOR_ERROR_SHAPE, "the mode %s needs %d axes, but the input is %s", filters[options->mode].name,
                   wanted, tn_describe(x).text);
  }
  if (wanted || !(options->align_corners || options->antialias)) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_ARGUMENT, "%s is only for the linear and cubic modes",
                 options->antialias ? "antialias" : "align_corners");
}

// A step is the inputs for each output.
static tensor_status find_sizes(const tn_tensor *x, const tn_interpolate_options *options, int64_t *sizes,
                                double *steps) {
  const int count = x->layout.rank - 2;
  const tn_floats factors = options->scale_factor;
  if (!options->size.length == !factors.length) {
    return tn_fail(TENSOR_ERROR_ARGUMENT, "it needs either a size or a scale factor");
  }
  if (factors.length > 1 && factors.length != count) {
    return tn_fail(TENSOR_ERROR_ARGUMENT, "there are %d scale factors, not one, or one for each of %d spatial axes",
                   factors.length, count);
  }
  TN_TRY(tn_for_each_spatial("size", options->size, count, 1, sizes));
  for (int own = 0, axis = TN_SPATIAL_AXES - count; own < count; own++, axis++) {
    const double inputs = (double)tn_spatial_size(x, axis),
                 factor = factors.length ? factors.items[own % factors.length] : 0;
    if (factors.length && !(inputs * factor >= 1 && inputs * factor <= INT32_MAX)) {
      return tn_fail(TENSOR_ERROR_ARGUMENT, "the scale factor %g gives an axis of %s the size %g", factor,
                     tn_describe(x).text, floor(inputs * factor));
    }
    if (factors.length) sizes[axis] = (int64_t)(inputs * factor);
    steps[axis] = factors.length && !options->recompute_scale_factor ? 1 / factor : inputs / (double)sizes[axis];
  }
  return TENSOR_OK;
}

static tn_resample_axis axis_of(const tn_interpolate_options *options, int64_t inputs, int64_t outputs, double step) {
  tn_resample_axis axis = {inputs, outputs, 0.5, step, 1, 0, 1, TN_FILTER_FLOOR};
  if (options->mode == TN_INTERPOLATE_MODE_NEAREST) axis.before = 0;
  if (options->mode <= TN_INTERPOLATE_MODE_NEAREST_EXACT) return axis;
  const bool is_cubic = options->mode == TN_INTERPOLATE_MODE_BICUBIC;
  if (inputs == outputs && (options->antialias || !is_cubic)) return tn_unchanged_axis(inputs);
  axis.filter = is_cubic ? TN_FILTER_CUBIC : TN_FILTER_LINEAR;
  if (options->align_corners) axis.numerator = outputs > 1 ? (double)(inputs - 1) / (double)(outputs - 1) : 0;
  // With antialiasing, PyTorch's align_corners changes nothing but the step.
  axis.before = options->align_corners && !options->antialias ? 0 : 0.5;
  axis.after = -axis.before;
  if (options->antialias) axis.stretch = fmax(axis.numerator, 1);
  return axis;
}

static tn_tensor *by_area(tn_tensor *x, tn_list sizes) {
  if (!x) return NULL;
  if (tn_dtype_level(x->dtype) != 2) return rounded_to(by_area(as_real(x), sizes), x->dtype);
  const tn_adaptive_avg_pool_options options = {sizes};
  return tn_temporary(tn_apply(&tn_ops[TN_OP_ID_ADAPTIVE_AVG_POOL1D + sizes.length - 1], &x, &options));
}

tn_tensor *tn_interpolate_compose(const tn_call *call) {
  const tn_interpolate_options *options = call->options;
  tn_tensor *x = call->inputs[0];
  const int count = x->layout.rank - 2, first = TN_SPATIAL_AXES - count;
  int64_t sizes[TN_SPATIAL_AXES];
  double steps[TN_SPATIAL_AXES];
  if (check_mode(x, options) != TENSOR_OK || !tn_batched(x, count) ||
      find_sizes(x, options, sizes, steps) != TENSOR_OK) {
    return NULL;
  }
  if (options->mode == TN_INTERPOLATE_MODE_AREA) return by_area(x, (tn_list){sizes + first, count});
  // Antialiasing follows Pillow.
  tn_resample_settings settings = {.cubic_coefficient = options->antialias ? -0.5 : -0.75, options->antialias};
  for (int axis = 0; axis < TN_SPATIAL_AXES; axis++) {
    settings.axes[axis] =
        axis < first ? tn_unchanged_axis(1) : axis_of(options, tn_spatial_size(x, axis), sizes[axis], steps[axis]);
  }
  return tn_resampled(x, settings);
}

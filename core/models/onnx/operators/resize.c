// Resize, as settings of the resampling that interpolate uses.
#include "core/models/onnx/operators/operands.h"
#include "core/ops/nn/interpolate.h"

typedef enum { NEAREST, LINEAR, CUBIC } mode;
typedef enum { HALF_PIXEL, SYMMETRIC, PYTORCH, ALIGN_CORNERS, ASYMMETRIC, CROP, HALF_PIXEL_FOR_NEAREST } transformation;
typedef enum { STRETCH, NOT_LARGER, NOT_SMALLER } aspect_policy;

typedef struct {
  tn_filter filter;
  transformation coordinates;
  aspect_policy policy;
  bool antialiases;
  tn_resample_settings settings;  // but for the axes
} method;

// What is asked of one axis. Its start and end are fractions of it.
typedef struct {
  int64_t inputs, outputs;
  double scale, start, end;
} request;

static method read_method(tn_onnx_call *call) {
  const mode kind = tn_onnx_choice(call, "mode", "nearest, linear, cubic");
  const tn_filter rounding = tn_onnx_choice(call, "nearest_mode", "round_prefer_floor, round_prefer_ceil, floor, ceil");
  method self = {.filter = kind == NEAREST ? rounding : kind == LINEAR ? TN_FILTER_LINEAR : TN_FILTER_CUBIC};
  self.coordinates = tn_onnx_choice(call, "coordinate_transformation_mode",
                                    "half_pixel, half_pixel_symmetric, pytorch_half_pixel, align_corners, asymmetric, "
                                    "tf_crop_and_resize, tf_half_pixel_for_nn");
  self.policy = tn_onnx_choice(call, "keep_aspect_ratio_policy", "stretch, not_larger, not_smaller");
  self.antialiases = tn_onnx_integer(call, "antialias", 0) != 0;
  self.settings.cubic_coefficient = tn_onnx_real(call, "cubic_coeff_a", -0.75);
  self.settings.drops_outside = tn_onnx_integer(call, "exclude_outside", 0) != 0;
  return self;
}

static void check(tn_onnx_call *call) { read_method(call); }

// ---- Sizes ----

static tensor_status set_outputs(request *axis, double outputs) {
  if (!(axis->scale > 0 && outputs >= 0 && outputs <= INT32_MAX) || (outputs >= 1 && !axis->inputs)) {
    return tn_fail(TENSOR_ERROR_ARGUMENT, "an axis of size %" PRId64 " cannot be resized by %g", axis->inputs,
                   axis->scale);
  }
  axis->outputs = (int64_t)outputs;
  return TENSOR_OK;
}

static tensor_status apply_sizes(request *const *axes, tn_list sizes, aspect_policy policy) {
  double common = policy == NOT_LARGER ? INFINITY : 0;
  for (int i = 0; i < sizes.length; i++) {
    axes[i]->scale = sizes.items[i] == axes[i]->inputs ? 1 : (double)sizes.items[i] / (double)axes[i]->inputs;
    common = policy == NOT_LARGER ? fmin(common, axes[i]->scale) : fmax(common, axes[i]->scale);
  }
  for (int i = 0; i < sizes.length; i++) {
    if (policy != STRETCH) axes[i]->scale = common;
    TN_TRY(set_outputs(axes[i], policy == STRETCH ? (double)sizes.items[i] : common * (double)axes[i]->inputs + 0.5));
  }
  return TENSOR_OK;
}

static tensor_status read_requests(tn_onnx_call *call, const method *self, request *all) {
  const tn_tensor *x = call->inputs[0];
  tn_axes_room room;
  tn_list named = tn_onnx_integers(call, "axes"), sizes = {0};
  tn_onnx_reals scales = {0}, region = {0};
  tn_axis_set distinct;
  if (!named.items) named = tn_axes_from(0, x->layout.rank, room);
  TN_TRY(tn_axes_resolve(named, x->layout.rank, &distinct));
  TN_TRY(tn_onnx_read_reals(call, 2, &scales));
  TN_TRY(tn_onnx_read_integers(call, 3, &sizes));
  if (self->coordinates == CROP) TN_TRY(tn_onnx_read_reals(call, 1, &region));
  if ((scales.length && sizes.length) || scales.length + sizes.length != named.length) {
    return tn_fail(TENSOR_ERROR_ARGUMENT, "it needs either a scale or a size for each of %d axes", named.length);
  }
  if (region.length && region.length != 2 * named.length) {
    return tn_fail(TENSOR_ERROR_ARGUMENT, "the roi needs a start and an end for each of %d axes", named.length);
  }
  for (int axis = 0; axis < x->layout.rank; axis++) all[axis] = (request){tn_size(x, axis), tn_size(x, axis), 1, 0, 1};
  request *axes[TENSOR_MAX_RANK];
  for (int i = 0; i < named.length; i++) {
    request *axis = axes[i] = &all[named.items[i] + (named.items[i] < 0 ? x->layout.rank : 0)];
    if (region.length) axis->start = region.items[i], axis->end = region.items[named.length + i];
    if (!scales.length) continue;
    // In float32, as the scale is, so that 10 times 0.7 is 7.
    axis->scale = scales.items[i];
    TN_TRY(axis->scale == 1 ? TENSOR_OK : set_outputs(axis, (float)(axis->scale * (double)axis->inputs)));
  }
  return apply_sizes(axes, sizes, self->policy);
}

// ---- Coordinates ----

static tn_resample_axis axis_of(const method *self, request asked) {
  const double inputs = (double)asked.inputs, outputs = (double)asked.outputs;
  tn_resample_axis axis = {asked.inputs, asked.outputs, 0.5, 1, asked.scale, -0.5, 1, self->filter};
  if (self->antialiases && asked.outputs) axis.stretch = fmax(1 / asked.scale, 1);
  if (self->coordinates == SYMMETRIC) axis.after += (inputs - outputs / asked.scale) / 2;
  if (self->coordinates == HALF_PIXEL_FOR_NEAREST) axis.after = 0;
  if (self->coordinates == PYTORCH && asked.outputs == 1) axis.before = axis.after = 0;
  if (self->coordinates == ASYMMETRIC) axis.before = axis.after = 0;
  if (self->coordinates == ALIGN_CORNERS || self->coordinates == CROP) {
    const bool takes_middle = self->coordinates == CROP && asked.outputs == 1;
    axis.before = 0, axis.numerator = (asked.end - asked.start) * (inputs - 1), axis.denominator = fmax(outputs - 1, 1);
    axis.after = (takes_middle ? (asked.start + asked.end) / 2 : asked.start) * (inputs - 1);
  }
  return axis;
}

static bool is_unchanged(request asked) {
  return asked.inputs == asked.outputs && asked.scale == 1 && asked.start == 0 && asked.end == 1;
}

// What a crop takes from beyond an axis is the extrapolation value.
static tn_tensor *extrapolated(tn_onnx_call *call, tn_tensor *y, const tn_resample_axis *own, int axis) {
  bool *is_outside = y ? tn_onnx_scratch(own->outputs, sizeof(bool)) : NULL, has_any = false;
  if (!is_outside) return NULL;
  for (int64_t i = 0; i < own->outputs; i++) {
    const float x = (float)tn_coordinate_of(own, i);
    has_any |= is_outside[i] = !(x >= 0 && x <= (float)(own->inputs - 1));
  }
  if (!has_any) return y;
  tn_tensor *mask =
      tn_onnx_along(tn_onnx_tensor_of(call, is_outside, TN_LIST(own->outputs), TN_BOOL), axis, y->layout.rank);
  return tn_where(mask, tn_converted(tn_onnx_number(call, "extrapolation_value", 0), y->dtype, call->device), y);
}

// Resamples up to three neighbouring axes. Those before them are the samples, and those after them the channels.
static tn_tensor *along_axes(tn_tensor *x, const method *self, const request *asked, int first, int count) {
  if (!x) return NULL;
  const int rank = x->layout.rank;
  tn_resample_settings settings = self->settings;
  tn_shape shape = tn_shape_of(&x->layout), grouped = {count + 2, {tn_onnx_count(x, 0, first)}};
  for (int i = count - TN_SPATIAL_AXES; i < count; i++) {
    tn_resample_axis *axis = &settings.axes[i + TN_SPATIAL_AXES - count];
    *axis = tn_unchanged_axis(i < 0 ? 1 : asked[first + i].inputs);
    if (i < 0) continue;
    if (!is_unchanged(asked[first + i])) *axis = axis_of(self, asked[first + i]);
    grouped.sizes[1 + i] = axis->inputs, shape.sizes[first + i] = axis->outputs;
  }
  if (first == 2 && first + count == rank) return tn_resampled(x, settings);
  grouped.sizes[1 + count] = tn_onnx_count(x, first + count, rank);
  tn_tensor *y = tn_resampled(tn_moveaxis(tn_reshape(x, tn_sizes(&grouped)), TN_LIST(-1), TN_LIST(1)), settings);
  return tn_reshape(tn_moveaxis(y, TN_LIST(1), TN_LIST(-1)), tn_sizes(&shape));
}

static tn_tensor *resize(tn_onnx_call *call) {
  const method self = read_method(call);
  tn_tensor *y = call->inputs[0];
  const int rank = y->layout.rank;
  request asked[TENSOR_MAX_RANK];
  TN_TRY_NULL(read_requests(call, &self, asked));
  if (tn_is_complex(y->dtype) || (y->dtype == TN_BOOL && self.filter >= TN_FILTER_LINEAR)) {
    return tn_fail_null(TENSOR_ERROR_DTYPE, "not defined for %s", tn_dtype_name(y->dtype));
  }
  for (int axis = 0, done = 0; axis < rank; axis++) {
    if (is_unchanged(asked[axis])) continue;
    // An image keeps its own layout if all its spatial axes go together.
    const bool is_image = axis >= 2 && done <= 2 && rank <= 2 + TN_SPATIAL_AXES;
    const int first = is_image ? 2 : axis;
    while (axis + 1 < rank && (is_image || (axis + 1 - first < TN_SPATIAL_AXES && !is_unchanged(asked[axis + 1]))))
      axis++;
    done = axis + 1;
    y = along_axes(y, &self, asked, first, done - first);
  }
  for (int axis = 0; self.coordinates == CROP && axis < rank; axis++) {
    const tn_resample_axis own = axis_of(&self, asked[axis]);
    if (!is_unchanged(asked[axis])) y = extrapolated(call, y, &own, axis);
  }
  return y;
}

TN_ONNX_FAMILY(resize, {"Resize", resize, .inputs = 1, .check = check, .settings = 0xe});

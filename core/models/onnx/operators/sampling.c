// The operators that read an image between its pixels.
#include <math.h>

#include "core/models/onnx/operators/windows.h"
#include "core/ops/nn/grid_sample.h"
#include "core/ops/nn/spatial.h"

static tensor_status check_real(const tn_tensor *x) {
  if (tn_dtype_level(x->dtype) == 2) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_DTYPE, "not defined for %s", tn_dtype_name(x->dtype));
}

// ---- GridSample and AffineGrid ----

static tn_sample_mode sample_mode(tn_onnx_call *call) {
  return tn_onnx_choice(call, "mode", call->opset < 20 ? "bilinear, nearest, bicubic" : "linear, nearest, cubic");
}

static tn_outside padding_mode(tn_onnx_call *call) {
  return tn_onnx_choice(call, "padding_mode", "zeros, border, reflection");
}

static void check_grid_sample(tn_onnx_call *call) { sample_mode(call), padding_mode(call); }

static tn_tensor *grid_sample(tn_onnx_call *call) {
  tn_tensor *x = call->inputs[0];
  TN_TRY_NULL(tn_onnx_check_rank(call->inputs[1], "grid", x->layout.rank, x->layout.rank));
  if (tn_is_complex(x->dtype)) return check_real(x), NULL;
  const tn_grid_unit unit = tn_onnx_integer(call, "align_corners", 0) ? TN_GRID_TO_CENTRES : TN_GRID_TO_EDGES;
  tn_tensor *real = tn_is_inexact(x->dtype) ? x : tn_astype(x, TN_F64);
  return tn_onnx_as(tn_sampled(real, call->inputs[1], sample_mode(call), padding_mode(call), unit), x->dtype);
}

static tn_tensor *affine_grid(tn_onnx_call *call) {
  tn_list size = {0};
  TN_TRY_NULL(tn_onnx_read_integers(call, 1, &size));
  return tn_affine_grid(call->inputs[0], size, tn_onnx_integer(call, "align_corners", 0) != 0);
}

// ---- DeformConv ----

// Where each tap lies before its offset is added, as [tap, axis, window].
static tn_tensor *regular_taps(tn_onnx_call *call, const tn_onnx_sliding *sliding, int64_t taps, int64_t windows) {
  const int64_t count = taps * sliding->count * windows;
  double *all = tn_onnx_scratch(count, sizeof(double));
  if (!all) return NULL;
  int64_t tap_step = 1, window_step = 1;
  for (int axis = sliding->count; axis--; tap_step *= sliding->taps[axis], window_step *= sliding->windows[axis]) {
    for (int64_t tap = 0; tap < taps; tap++) {
      const int64_t first = tap / tap_step % sliding->taps[axis] * sliding->dilation[axis] - sliding->before[axis];
      double *own = all + (tap * sliding->count + axis) * windows;
      for (int64_t i = 0; i < windows; i++)
        own[i] = (double)(first + i / window_step % sliding->windows[axis] * sliding->stride[axis]);
    }
  }
  return tn_onnx_as(tn_onnx_tensor_of(call, all, TN_LIST(taps, sliding->count, windows), TN_F64),
                    tn_working_dtype(call->inputs[0]->dtype));
}

static tn_tensor *deform_conv(tn_onnx_call *call) {
  tn_tensor *x = call->inputs[0], *weight = call->inputs[1], *offsets = call->inputs[2], *bias = call->inputs[3],
            *mask = call->inputs[4];
  tn_onnx_sliding sliding;
  TN_TRY_NULL(check_real(x) ?: tn_onnx_slide(call, weight, &sliding));
  const int64_t groups = tn_onnx_integer(call, "group", 1), sets = tn_onnx_integer(call, "offset_group", 1);
  const int64_t samples = tn_size(x, 0), channels = tn_size(x, 1), outputs = tn_size(weight, 0);
  if (groups < 1 || sets < 1 || sets > channels || channels % sets || outputs % groups ||
      tn_saturating_multiply(tn_size(weight, 1), groups) != channels) {
    return tn_fail_null(TENSOR_ERROR_SHAPE,
                        "the input %s and the weight %s do not make %" PRId64 " groups and %" PRId64 " offset groups",
                        tn_describe(x).text, tn_describe(weight).text, groups, sets);
  }
  const int64_t taps = tn_onnx_count(weight, 2, weight->layout.rank);
  tn_shape shape = {2 + sliding.count, {samples, tn_saturating_multiply(sets, taps)}};
  for (int axis = 0; axis < sliding.count; axis++) shape.sizes[2 + axis] = sliding.windows[axis];
  if (mask) TN_TRY_NULL(tn_onnx_check_shape(mask, "mask", tn_sizes(&shape)));
  shape.sizes[1] = tn_saturating_multiply(shape.sizes[1], sliding.count);
  TN_TRY_NULL(tn_onnx_check_shape(offsets, "offset", tn_sizes(&shape)));
  TN_TRY_NULL(tn_check_per_channel("bias", tn_onnx_optional(call, 3), outputs));
  shape.sizes[1] = outputs;
  if (!samples) return tn_zeros(tn_sizes(&shape), x->dtype, call->device);

  // Each offset group is a sample of its own.
  const int64_t windows = tn_onnx_count(offsets, 2, shape.rank);
  tn_shape split = tn_shape_of(&x->layout);
  split.sizes[0] *= sets, split.sizes[1] /= sets;
  tn_tensor *points = tn_add(tn_reshape(offsets, TN_LIST(samples * sets, taps, sliding.count, windows)),
                             regular_taps(call, &sliding, taps, windows));
  tn_tensor *columns = tn_sampled(tn_reshape(x, tn_sizes(&split)), tn_flip(tn_matrix_transpose(points), TN_LIST(-1)),
                                  TN_SAMPLE_LINEAR, TN_OUTSIDE_ZEROS, TN_GRID_IN_PIXELS);
  if (mask) columns = tn_multiply(columns, tn_reshape(mask, TN_LIST(samples * sets, 1, taps, windows)));
  const int64_t terms = channels / groups * taps;
  tn_tensor *y = tn_matmul(tn_reshape(weight, TN_LIST(groups, outputs / groups, terms)),
                           tn_reshape(tn_onnx_as(columns, x->dtype), TN_LIST(samples, groups, terms, windows)));
  y = tn_reshape(y, tn_sizes(&shape));
  return bias ? tn_add(y, tn_onnx_along(bias, 1, shape.rank)) : y;
}

// ---- RoiAlign ----

enum { MOST_REGION_POINTS = 1 << 22, BEYOND = -2 };

typedef struct {
  int64_t bins[2], sampling_ratio;
  double scale;
  bool takes_maximum, is_half_pixel;
} alignment;

static alignment read_alignment(tn_onnx_call *call) {
  return (alignment){
      {tn_onnx_integer(call, "output_height", 1), tn_onnx_integer(call, "output_width", 1)},
      tn_onnx_integer(call, "sampling_ratio", 0),
      tn_onnx_real(call, "spatial_scale", 1),
      tn_onnx_choice(call, "mode", "avg, max") == 1,
      call->opset >= 16 && !tn_onnx_choice(call, "coordinate_transformation_mode", "half_pixel, output_half_pixel")};
}

static void check_roi_align(tn_onnx_call *call) { read_alignment(call); }

// The points of a region along one axis, bin after bin. A maximum is over weighted pixels, and not over what they
// interpolate, so it has the two pixels around each point, with their weights.
typedef struct {
  int64_t count;
  double *at, *weights;
} line;

static tensor_status line_of(const alignment *self, const double *box, int axis, int64_t size, line *points) {
  const float start = (float)(box[1 - axis] * self->scale), end = (float)(box[3 - axis] * self->scale);
  const float bin = (self->is_half_pixel ? end - start : fmaxf(end - start, 1)) / (float)self->bins[axis];
  const double asked = self->sampling_ratio > 0 ? (double)self->sampling_ratio : ceilf(bin);
  if (!(fabs(asked) * (double)self->bins[axis] <= MOST_REGION_POINTS)) {
    return tn_fail(TENSOR_ERROR_ARGUMENT, "a region from %g to %g has too many points", start, end);
  }
  const int64_t each = tn_larger((int64_t)asked, 1), count = each * self->bins[axis];
  points->count = count << self->takes_maximum;
  if (!(points->at = tn_onnx_scratch(2 * points->count, sizeof(double)))) return tn_failure();
  points->weights = points->at + points->count;
  for (int64_t i = 0; i < count; i++) {
    const double x = start - 0.5 * self->is_half_pixel + ((double)i + 0.5) * bin / (double)each;
    const double inside = asked >= 1 && x >= -1 && x <= (double)size ? fmin(fmax(x, 0), (double)(size - 1)) : BEYOND;
    if (!self->takes_maximum) points->at[i] = inside;
    for (int side = 0; self->takes_maximum && side < 2; side++) {
      points->at[2 * i + side] = floor(inside) + side;
      points->weights[2 * i + side] = 1 - fabs(floor(inside) + side - inside);
    }
  }
  return TENSOR_OK;
}

// For each point down and each across, their coordinates or the product of their weights.
static tn_tensor *table_of(tn_onnx_call *call, const line *lines, bool of_weights, tn_dtype dtype) {
  const int64_t width = of_weights ? 1 : 2;
  double *all = tn_onnx_scratch(lines[0].count * lines[1].count * width, sizeof(double)), *next = all;
  for (int64_t y = 0; all && y < lines[0].count; y++) {
    for (int64_t x = 0; x < lines[1].count; x++) {
      if (of_weights) *next++ = lines[0].weights[y] * lines[1].weights[x];
      if (!of_weights) *next++ = lines[1].at[x], *next++ = lines[0].at[y];
    }
  }
  return all ? tn_onnx_as(tn_onnx_tensor_of(call, all, TN_LIST(1, lines[0].count, lines[1].count, width), TN_F64),
                          dtype)
             : NULL;
}

static tn_tensor *aligned(tn_onnx_call *call, const alignment *self, tn_tensor *image, const double *box) {
  line lines[2];
  if (!image) return NULL;
  for (int axis = 0; axis < 2; axis++) TN_TRY_NULL(line_of(self, box, axis, tn_size(image, 2 + axis), &lines[axis]));
  if (lines[0].count * lines[1].count > MOST_REGION_POINTS) {
    return tn_fail_null(TENSOR_ERROR_ARGUMENT, "a region has more than %d points", MOST_REGION_POINTS);
  }
  tn_tensor *values =
      tn_sampled(image, table_of(call, lines, false, image->dtype),
                 self->takes_maximum ? TN_SAMPLE_NEAREST : TN_SAMPLE_LINEAR, TN_OUTSIDE_ZEROS, TN_GRID_IN_PIXELS);
  const tn_list bins = {self->bins, 2};
  if (!self->takes_maximum) return tn_adaptive_avg_pool2d(values, bins);
  return tn_adaptive_max_pool2d(tn_multiply(values, tn_select(table_of(call, lines, true, image->dtype), -1, 0)), bins);
}

static tn_tensor *roi_align(tn_onnx_call *call) {
  const alignment self = read_alignment(call);
  tn_tensor *x = call->inputs[0];
  tn_onnx_reals boxes = {0};
  tn_list samples = {0};
  TN_TRY_NULL(check_real(x) ?: tn_onnx_check_rank(x, "input", 4, 4));
  TN_TRY_NULL(tn_onnx_read_reals(call, 1, &boxes) ?: tn_onnx_read_integers(call, 2, &samples));
  TN_TRY_NULL(tn_onnx_check_shape(call->inputs[1], "rois", TN_LIST(samples.length, 4)));
  if (self.bins[0] < 1 || self.bins[1] < 1) {
    return tn_fail_null(TENSOR_ERROR_ARGUMENT, "the output's size cannot be %s",
                        tn_list_text((tn_list){self.bins, 2}).text);
  }
  if (!samples.length) return tn_zeros(TN_LIST(0, tn_size(x, 1), self.bins[0], self.bins[1]), x->dtype, call->device);
  tn_tensor *images = tn_dense_spatial(tn_widened(x), true),
            **regions = tn_onnx_scratch(samples.length, sizeof(tn_tensor *));
  if (!images || !regions) return NULL;
  for (int32_t i = 0; i < samples.length; i++) {
    const int64_t sample = samples.items[i];
    if (sample < 0 || sample >= tn_size(x, 0)) {
      return tn_fail_null(TENSOR_ERROR_INDEX, "the batch index %" PRId64 " is out of range for %s", sample,
                          tn_describe(x).text);
    }
    const size_t watermark = tn_temporaries_watermark();
    tn_tensor *region =
        tn_retain(aligned(call, &self, tn_range(images, 0, sample, sample + 1), boxes.items + 4 * (size_t)i));
    tn_temporaries_release(watermark);
    if (!(regions[i] = tn_temporary(region))) return NULL;
  }
  return tn_onnx_as(tn_concat((tn_tensors){regions, samples.length}, 0), x->dtype);
}

TN_ONNX_FAMILY(sampling, {"GridSample", grid_sample, .inputs = 2, .check = check_grid_sample},
               {"AffineGrid", affine_grid, .inputs = 2, .settings = 0x2},
               {"DeformConv", deform_conv, .inputs = 3, .check = tn_onnx_check_sliding},
               {"RoiAlign", roi_align, .inputs = 3, .check = check_roi_align, .settings = 0x6});

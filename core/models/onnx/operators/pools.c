// Pools of sliding windows. The global ones are reductions.
#include <math.h>

#include "core/models/onnx/operators/windows.h"

// Whether the operations can do the padding themselves. They then count the same windows.
static bool pads_evenly(const tn_onnx_sliding *self) {
  bool is_even = true;
  for (int axis = 0; axis < self->count; axis++) {
    is_even &= self->before[axis] == self->after[axis] && self->before[axis] <= self->taps[axis] / 2;
  }
  return is_even;
}

// ---- Maxima ----

static tn_tensor *maxima(tn_tensor *x, const tn_onnx_sliding *self) {
  const __typeof__(&tn_max_pool1d) operations[] = {tn_max_pool1d, tn_max_pool2d, tn_max_pool3d};
  bool is_even = pads_evenly(self);
  int count = self->count;
  return operations[count - 1](is_even ? x : tn_onnx_covered(x, self, tn_real_number(-INFINITY)),
                               (tn_list){self->taps, count}, (tn_list){self->stride, count},
                               is_even ? (tn_list){self->before, count} : TN_LIST(0), (tn_list){self->dilation, count},
                               is_even && self->rounds_up);
}

// For each row-major position of x, the one that it has with the spatial axes in reverse order.
static tn_tensor *column_major_positions(const tn_tensor *x) {
  tn_shape shape = tn_shape_of(&x->layout);
  tn_axes_room order = {0, 1};
  for (int axis = 2; axis < shape.rank; axis++) {
    order[axis] = shape.rank + 1 - axis;
    shape.sizes[axis] = tn_size(x, (int)order[axis]);
  }
  tn_tensor *positions = tn_reshape(tn_counting(x->layout.count, tn_device(x)), tn_sizes(&shape));
  return tn_permute_dims(positions, (tn_list){order, shape.rank});
}

// The first position in the flattened x that holds each maximum.
static tn_tensor *positions_of_maxima(tn_onnx_call *call, tn_tensor *x, tn_tensor *y, const tn_onnx_sliding *self) {
  tn_axes_room room;
  tn_list taps = tn_axes_from(2, self->count, room);
  tn_tensor *nowhere = tn_integer(INT64_MAX);
  tn_tensor *positions = tn_onnx_shaped_like(tn_counting(x->layout.count, call->device), x);
  positions = tn_onnx_unfolded(tn_onnx_covered(positions, self, nowhere), self);
  tn_tensor *values = tn_onnx_unfolded(tn_onnx_covered(x, self, tn_integer(0)), self);
  tn_tensor *is_maximum = tn_logical_or(tn_equal(values, tn_expand_dims(y, taps)), tn_isnan(values));
  positions = tn_min(tn_where(is_maximum, positions, nowhere), taps, false);
  if (!tn_onnx_integer(call, "storage_order", 0)) return positions;
  return tn_take(column_major_positions(x), positions, TENSOR_NO_AXIS);
}

static tn_tensor *max_pool(tn_onnx_call *call) {
  tn_onnx_sliding sliding;
  TN_TRY_NULL(tn_onnx_slide(call, NULL, &sliding));
  tn_dtype dtype = call->inputs[0]->dtype;
  tn_tensor *x = tn_onnx_as(call->inputs[0], dtype == TN_I8 || dtype == TN_U8 ? TN_F32 : dtype);
  tn_tensor *y = maxima(x, &sliding);
  if (y && tn_onnx_wants(call, 1) && !(call->outputs[1] = positions_of_maxima(call, x, y, &sliding))) return NULL;
  return tn_onnx_as(y, dtype);
}

// Each region is [sample, left, top, right, bottom], and a bin that lies outside the image gives 0.
static tn_tensor *pooled_region(tn_tensor *x, const float *region, float scale, tn_list bins) {
  int64_t corners[4], widths[3][2] = {0};
  for (int i = 0; i < 5; i++) {
    float value = i ? roundf(region[i] * scale) : region[i];
    if (!(fabsf(value) < 0x1p31F)) return tn_fail_null(TENSOR_ERROR_ARGUMENT, "a region cannot reach %g", value);
    if (i) corners[i - 1] = (int64_t)value;
  }
  tn_tensor *image = tn_select(x, 0, (int64_t)region[0]);
  for (int axis = 1; axis <= 2; axis++) {
    int64_t size = tn_size(x, axis + 1), first = corners[2 - axis], end = tn_larger(corners[4 - axis], first) + 1;
    int64_t start = tn_smaller(tn_larger(first, 0), size), stop = tn_smaller(tn_larger(end, 0), size);
    image = tn_range(image, axis, start, stop);
    widths[axis][0] = tn_smaller(tn_larger(-first, 0), end - first);
    widths[axis][1] = end - first - widths[axis][0] - (stop - start);
  }
  tn_tensor *nothing = tn_real_number(-INFINITY);
  tn_tensor *y = tn_adaptive_max_pool2d(tn_onnx_padded(image, (int64_t *)widths, TN_PAD_MODE_CONSTANT, nothing), bins);
  return tn_where(tn_equal(y, nothing), tn_integer(0), y);
}

static tn_tensor *max_roi_pool(tn_onnx_call *call) {
  tn_tensor *x = call->inputs[0], *regions = tn_onnx_values(call, 1, TN_F32);
  int64_t bins[2];
  tn_onnx_require(call, "pooled_shape");
  TN_TRY_NULL(tn_onnx_check_rank(regions, "regions", 2, 2));
  int64_t count = tn_size(regions, 0);
  TN_TRY_NULL(tn_onnx_check_shape(regions, "regions", TN_LIST(count, 5)));
  TN_TRY_NULL(tn_onnx_check_rank(x, "input", 4, 4));
  TN_TRY_NULL(tn_onnx_spatial_list(call, "pooled_shape", 2, 1, bins));
  float scale = (float)tn_onnx_real(call, "spatial_scale", 1);
  tn_tensor *y = tn_empty(TN_LIST(count, tn_size(x, 1), bins[0], bins[1]), x->dtype, call->device);
  for (int64_t i = 0; y && i < count; i++) {
    size_t watermark = tn_temporaries_watermark();
    tn_tensor *pooled = pooled_region(x, (const float *)tn_data(regions) + 5 * i, scale, (tn_list){bins, 2});
    tn_tensor *place = pooled ? tn_select(y, 0, i) : NULL;
    if (!place || tn_copy_into(place, pooled) != TENSOR_OK) y = NULL;
    tn_temporaries_release(watermark);
  }
  return y;
}

// ---- Sums ----

static bool is_dilated(const tn_onnx_sliding *self) {
  bool dilates = false;
  for (int axis = 0; axis < self->count; axis++) dilates |= self->dilation[axis] > 1;
  return dilates;
}

static tn_tensor *averages(tn_tensor *x, const tn_onnx_sliding *self, tn_list padding, bool rounds, bool counts_padding,
                           int64_t divisor) {
  const __typeof__(&tn_avg_pool1d) operations[] = {tn_avg_pool1d, tn_avg_pool2d, tn_avg_pool3d};
  return operations[self->count - 1](x, (tn_list){self->taps, self->count}, (tn_list){self->stride, self->count},
                                     padding, rounds, counts_padding, divisor);
}

static tn_tensor *sums(tn_tensor *x, const tn_onnx_sliding *self) {
  x = tn_onnx_covered(x, self, tn_integer(0));
  if (!is_dilated(self)) return averages(x, self, TN_LIST(0), false, true, 1);
  tn_axes_room room;
  return tn_sum(tn_onnx_unfolded(x, self), tn_axes_from(2, self->count, room), false, TN_NO_DTYPE);
}

// The position of each tap of each window in the padded axis, as [windows, taps].
static tn_tensor *tap_positions(const tn_onnx_sliding *self, int axis, tensor_device_t device) {
  tn_tensor *starts = tn_multiply(tn_counting(self->windows[axis], device), tn_integer(self->stride[axis]));
  return tn_add(tn_onnx_along(starts, 0, 2),
                tn_multiply(tn_counting(self->taps[axis], device), tn_integer(self->dilation[axis])));
}

// How many taps of each window count. Those that ceil_mode puts beyond the padding never do.
static tn_tensor *window_sizes(const tn_onnx_sliding *self, bool counts_padding, tensor_device_t device) {
  tn_tensor *sizes = tn_integer(1);
  for (int axis = 0; axis < self->count; axis++) {
    int64_t end = self->before[axis] + self->positions[axis] + (counts_padding ? self->after[axis] : 0);
    tn_tensor *taps = tap_positions(self, axis, device);
    tn_tensor *counts = tn_logical_and(tn_greater_equal(taps, tn_integer(counts_padding ? 0 : self->before[axis])),
                                       tn_less(taps, tn_integer(end)));
    sizes = tn_multiply(sizes, tn_onnx_along(tn_sum(counts, TN_LIST(1), false, TN_I64), axis, self->count));
  }
  return sizes;
}

static tn_tensor *average_pool(tn_onnx_call *call) {
  tn_tensor *x = call->inputs[0];
  tn_onnx_sliding self;
  TN_TRY_NULL(tn_onnx_slide(call, NULL, &self));
  bool counts_padding = tn_onnx_integer(call, "count_include_pad", 0);
  if (pads_evenly(&self) && !is_dilated(&self)) {
    return averages(x, &self, (tn_list){self.before, self.count}, self.rounds_up, counts_padding, TENSOR_NO_BOUND);
  }
  tn_tensor *totals = sums(tn_widened(x), &self);
  return totals ? tn_onnx_as(tn_divide(totals, window_sizes(&self, counts_padding, call->device)), x->dtype) : NULL;
}

static tn_tensor *lp_pool(tn_onnx_call *call) {
  tn_tensor *x = call->inputs[0];
  tn_onnx_sliding sliding;
  TN_TRY_NULL(tn_onnx_slide(call, NULL, &sliding));
  int64_t p = tn_onnx_integer(call, "p", 2);
  if (p < 1) return tn_fail_null(TENSOR_ERROR_ARGUMENT, "p cannot be %" PRId64, p);
  tn_tensor *totals = sums(tn_pow(tn_abs(tn_widened(x)), tn_integer(p)), &sliding);
  return tn_onnx_as(tn_pow(totals, tn_real_number(1 / (double)p)), x->dtype);
}

// clang-format off
TN_ONNX_FAMILY(pools,
  {"AveragePool", average_pool, .inputs = 1, .check = tn_onnx_check_sliding},
  {"LpPool", lp_pool, .inputs = 1, .check = tn_onnx_check_sliding},
  {"MaxPool", max_pool, .inputs = 1, .check = tn_onnx_check_sliding},
  {"MaxRoiPool", max_roi_pool, .inputs = 2, .settings = 1 << 1},
);
// clang-format on

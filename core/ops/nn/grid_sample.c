// Sampling images at any points, and the points of an affine map.
#include "core/ops/nn/grid_sample.h"

#include "core/dispatch/fused_call.h"
#include "core/dispatch/pointwise.h"
#include "core/dispatch/promotion.h"
#include "core/ops/nn/spatial.h"

// ---- The definition ----

static tn_tensor *constant(tn_tensor *x) { return x ? tn_temporary(tn_tensor_detach(x)) : NULL; }

static tn_tensor *times_plus(tn_tensor *x, tn_tensor *factor, double term) {
  return tn_add(tn_multiply(x, factor), tn_real_number(term));
}

// A point on the border has no gradient.
static tn_tensor *brought_inside(tn_tensor *x, const tn_grid_sample_settings *settings, int axis) {
  if (settings->outside == TN_OUTSIDE_ZEROS) return x;
  if (settings->outside == TN_OUTSIDE_REFLECTION) {
    const tn_grid_axis own = tn_grid_axis_of(settings, axis);
    tn_tensor *mirror = tn_real_number(own.mirror), *period = tn_real_number(2 * own.span);
    tn_tensor *phase = tn_remainder(tn_subtract(x, mirror), period);
    x = tn_add(tn_where(tn_greater(phase, tn_real_number(own.span)), tn_subtract(period, phase), phase), mirror);
  }
  tn_tensor *zero = tn_integer(0), *last = tn_integer(settings->sizes[axis] - 1);
  return tn_where(tn_less_equal(x, zero), zero, tn_where(tn_greater_equal(x, last), last, x));
}

static tn_tensor *cubic_weights(tn_tensor *distances) {
  const double a = TN_SAMPLE_CUBIC_COEFFICIENT;
  tn_tensor *d = distances;
  tn_tensor *inner = times_plus(tn_square(d), times_plus(d, tn_real_number(a + 2), -(a + 3)), 1);
  tn_tensor *outer = times_plus(d, times_plus(d, times_plus(d, tn_real_number(a), -5 * a), 8 * a), -4 * a);
  return tn_where(tn_less_equal(d, tn_integer(1)), inner, outer);
}

// Each is [sample, point, tap].
typedef struct {
  tn_tensor *pixels, *weights, *is_inside;
} taps;

static taps taps_along(tn_tensor *grid, const tn_grid_sample_settings *settings, int axis) {
  const tn_grid_axis own = tn_grid_axis_of(settings, axis);
  tn_tensor *x = tn_range(grid, -1, settings->axes - 1 - axis, settings->axes - axis);
  x = times_plus(tn_add(x, tn_real_number(own.before)), tn_real_number(own.scale), own.after);
  tn_tensor *offsets =
      tn_converted(tn_counting(tn_sample_taps(settings), tn_device(grid)), grid->dtype, tn_device(grid));
  tn_tensor *at, *weights;
  if (settings->mode != TN_SAMPLE_CUBIC) x = brought_inside(x, settings, axis);
  if (settings->mode == TN_SAMPLE_NEAREST) {
    at = tn_round(constant(x));
    // The grid gets a gradient of zeros, and not none.
    weights = tn_where(tn_zeros_like(x, TN_BOOL, TENSOR_SAME_DEVICE), x, tn_integer(1));
  } else if (settings->mode == TN_SAMPLE_LINEAR) {
    tn_tensor *first = tn_floor(constant(x)), *rest = tn_subtract(x, first);
    at = tn_add(first, offsets);
    weights = tn_where(tn_equal(offsets, tn_integer(0)), tn_subtract(tn_integer(1), rest), rest);
  } else {
    tn_tensor *first = tn_floor(constant(x));
    offsets = tn_subtract(offsets, tn_integer(1));
    at = brought_inside(tn_add(first, offsets), settings, axis);
    weights = cubic_weights(tn_abs(tn_subtract(tn_subtract(x, first), offsets)));
  }
  tn_tensor *is_inside =
      tn_logical_and(tn_greater_equal(at, tn_integer(0)), tn_less(at, tn_integer(settings->sizes[axis])));
  return (taps){tn_astype(tn_where(is_inside, at, tn_integer(0)), TN_I64), weights, is_inside};
}

// Each tap so far with each of the next axis.
static tn_tensor *crossed(tn_tensor *(*combine)(tn_tensor *, tn_tensor *), tn_tensor *so_far, tn_tensor *next) {
  return tn_flatten(combine(tn_expand_dims(so_far, TN_LIST(-1)), tn_expand_dims(next, TN_LIST(-2))), -2, -1);
}

tn_tensor *tn_fused_grid_sample_define(tn_tensor *const *inputs, const void *options) {
  const tn_grid_sample_settings *settings = options;
  taps all = taps_along(inputs[1], settings, 0);
  for (int axis = 1; axis < settings->axes; axis++) {
    const taps next = taps_along(inputs[1], settings, axis);
    all.pixels = crossed(tn_add, tn_multiply(all.pixels, tn_integer(settings->sizes[axis])), next.pixels);
    all.weights = crossed(tn_multiply, all.weights, next.weights);
    all.is_inside = crossed(tn_logical_and, all.is_inside, next.is_inside);
  }
  tn_list channels = TN_LIST(1);
  tn_tensor *values =
      tn_take_along_axis(tn_expand_dims(inputs[0], TN_LIST(-1)), tn_expand_dims(all.pixels, channels), 2);
  values = tn_where(tn_expand_dims(all.is_inside, channels), values, tn_integer(0));
  tn_tensor *y = tn_sum(tn_multiply(values, tn_expand_dims(all.weights, channels)), TN_LIST(-1), false, TN_NO_DTYPE);
  return tn_dense_spatial(y, tn_is_channels_last(&inputs[0]->layout));
}

// ---- The fused kernels ----

tensor_status tn_fused_grid_sample_forward(const tn_call *call, tn_outputs *outputs) {
  tn_tensor *x = call->inputs[0], *grid = call->inputs[1];
  tn_tensor *y = outputs->results[0] =
      tn_new_spatial(x, &(tn_shape){3, {tn_size(x, 0), tn_size(x, 1), tn_size(grid, 1)}});
  if (!y) return tn_failure();
  return tn_run_fused(&(tn_fused_call){TN_FUSED_GRID_SAMPLE, .inputs = {x, grid}, .outputs = {y}, call->options,
                                       sizeof(tn_grid_sample_settings)});
}

tensor_status tn_fused_grid_sample_backward(const tn_backward_call *call) {
  tn_fused_call fused = {TN_FUSED_GRID_SAMPLE_GRADIENTS,
                         .inputs = {call->inputs[0], tn_contiguous(call->inputs[1]), call->grad},
                         .settings = call->options, sizeof(tn_grid_sample_settings)};
  if (!fused.inputs[1]) return tn_failure();
  for (int i = 0; i < 2; i++) {
    const tn_shape shape = tn_shape_of(&fused.inputs[i]->layout);
    if (!call->is_needed[i]) continue;
    call->input_grads[i] = i ? tn_empty(tn_sizes(&shape), call->grad->dtype, tn_device(call->grad))
                             : tn_new_spatial(call->inputs[0], &shape);
    if (!(fused.outputs[i] = call->input_grads[i])) return tn_failure();
  }
  return tn_run_fused(&fused);
}

// ---- The operations ----

tn_tensor *tn_sampled(tn_tensor *x, tn_tensor *grid, tn_sample_mode mode, tn_outside outside, tn_grid_unit unit) {
  if (!x || !grid) return NULL;
  tn_grid_sample_settings settings = {.axes = x->layout.rank - 2, mode, outside, unit};
  const int rank = grid->layout.rank;
  if (settings.axes < 1 || rank < 2 || tn_size(grid, 0) != tn_size(x, 0) || tn_size(grid, rank - 1) != settings.axes) {
    return tn_fail_null(TENSOR_ERROR_SHAPE,
                        "the grid %s needs the batch of the input %s, and a coordinate for each of its spatial axes",
                        tn_describe(grid).text, tn_describe(x).text);
  }
  tn_dtype dtype;
  tensor_device_t device;
  if (!tn_batched(x, settings.axes) ||
      tn_common_type((tn_tensors){(tn_tensor *[]){x, grid}, 2}, &dtype, &device) != TENSOR_OK) {
    return NULL;
  }
  if (tn_dtype_level(grid->dtype) != 2) {
    return tn_fail_null(TENSOR_ERROR_DTYPE, "the grid cannot be %s", tn_dtype_name(grid->dtype));
  }
  for (int axis = 0; axis < settings.axes; axis++) settings.sizes[axis] = tn_size(x, 2 + axis);
  tn_shape shape = tn_shape_of(&grid->layout);
  shape.rank--;
  tn_shape_insert(&shape, 1, tn_size(x, 1));
  const tn_dtype working = tn_working_dtype(dtype);
  tn_tensor *points = tn_flatten(tn_expand_dims(tn_contiguous(tn_converted(grid, working, device)), TN_LIST(1)), 1, -2);
  tn_tensor *inputs[] = {tn_flat_spatial(tn_converted(x, working, device)), points};
  if (!inputs[0] || !inputs[1]) return NULL;
  const tn_fused_call fused = {TN_FUSED_GRID_SAMPLE, .inputs = {inputs[0], points}, .outputs = {inputs[0]}, &settings,
                               sizeof settings};
  tn_tensor *y = x->layout.count && grid->layout.count && tn_fused_suits(&fused)
                     ? tn_fused_grid_sample(inputs[0], points, &settings)
                     : tn_fused_grid_sample_define(inputs, &settings);
  return tn_reshape(tn_converted(y, dtype, device), tn_sizes(&shape));
}

// The table has its choices in the order of the contract's.
tn_tensor *tn_grid_sample_compose(const tn_call *call) {
  const tn_grid_sample_options *options = call->options;
  tn_tensor *x = call->inputs[0], *grid = call->inputs[1];
  if (x->layout.rank < 4 || x->layout.rank > 5 || grid->layout.rank != x->layout.rank) {
    return tn_fail_null(TENSOR_ERROR_SHAPE, "the input %s and the grid %s both need 4 axes, or both 5",
                        tn_describe(x).text, tn_describe(grid).text);
  }
  return tn_sampled(x, grid, options->mode, options->padding_mode,
                    options->align_corners ? TN_GRID_TO_CENTRES : TN_GRID_TO_EDGES);
}

// The grid coordinates of an axis's pixels, as a column.
static tn_tensor *centres(int64_t size, bool aligns_corners, const tn_tensor *like) {
  const double step = size == 1 ? 0 : 2 / (double)(size - aligns_corners), middle = (double)(size - 1) / 2;
  tn_tensor *table = tn_new_table(TN_LIST(size, 1), like->dtype);
  for (int64_t i = 0; table && i < size; i++) {
    if (like->dtype == TN_F64) ((double *)tn_data(table))[i] = ((double)i - middle) * step;
    if (like->dtype == TN_F32) ((float *)tn_data(table))[i] = (float)(((double)i - middle) * step);
  }
  return tn_to_device(table, tn_device(like));
}

tn_tensor *tn_affine_grid_compose(const tn_call *call) {
  const tn_affine_grid_options *options = call->options;
  tn_tensor *theta = call->inputs[0];
  const tn_list size = options->size;
  const int count = size.length - 2;
  if (count < 2 || count > 3 || theta->layout.rank != 3 || tn_size(theta, 0) != size.items[0] ||
      tn_size(theta, 1) != count || tn_size(theta, 2) != count + 1) {
    return tn_fail_null(TENSOR_ERROR_SHAPE,
                        "theta %s and the size %s are not [N, 2, 3] and [N, C, H, W], or [N, 3, 4] and [N, C, D, H, W]",
                        tn_describe(theta).text, tn_list_text(size).text);
  }
  tn_shape shape = {count + 2, {size.items[0]}};
  int64_t sizes[TN_SPATIAL_AXES];
  tn_layout layout;
  tn_tensor *wide = tn_widened(theta);
  if (!wide || tn_for_each_spatial("size", (tn_list){size.items + 2, count}, count, 1, sizes) != TENSOR_OK) return NULL;
  for (int axis = 0; axis < count; axis++) shape.sizes[1 + axis] = size.items[2 + axis];
  shape.sizes[count + 1] = count;
  if (tn_layout_of_shape(&layout, tn_sizes(&shape)) != TENSOR_OK) return NULL;
  if (!layout.count) return tn_reshape(tn_copy(theta), tn_sizes(&shape));
  // The grid so far is [sample, point, coordinate], and each axis adds its term to every point. Those terms are
  // repeated to the length of a row, since a loop along the coordinates alone would be short.
  const int64_t width = size.items[count + 1];
  tn_tensor *columns = tn_matrix_transpose(wide);
  tn_tensor *row = tn_multiply(centres(width, options->align_corners, wide), tn_range(columns, 1, 0, 1));
  tn_tensor *grid = tn_expand_dims(tn_flatten(tn_add(row, tn_range(columns, 1, count, count + 1)), 1, 2), TN_LIST(1));
  for (int column = 1; column < count; column++) {
    tn_tensor *slopes = tn_tile(tn_range(columns, 1, column, column + 1), TN_LIST(width));
    tn_tensor *terms = tn_multiply(centres(size.items[count + 1 - column], options->align_corners, wide), slopes);
    grid = tn_flatten(tn_add(tn_expand_dims(terms, TN_LIST(2)), tn_expand_dims(grid, TN_LIST(1))), 1, 2);
  }
  return tn_converted(tn_reshape(grid, tn_sizes(&shape)), theta->dtype, call->device);
}

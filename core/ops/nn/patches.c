// Moving the patches of images into their channels, and back.
#include "core/ops/nn/patches.h"

#include <inttypes.h>

#include "core/dispatch/fused_call.h"
#include "core/dispatch/pointwise.h"
#include "core/kernels/windows.h"
#include "core/ops/nn/spatial.h"

// ---- The definitions, in which an image has all three spatial axes and columns are [sample, channel, tap, window]
// ----

static tn_tensor *windows_of_padded(tn_tensor *image, const tn_pool_settings *settings) {
  for (int axis = 0; axis < TN_SPATIAL_AXES; axis++) {
    const tn_pool_axis *own = &settings->axes[axis];
    image = tn_unfold(image, 2 + axis, (own->taps - 1) * own->dilation + 1, own->stride);
    image = tn_slice(image, -1, 0, TENSOR_NO_BOUND, own->dilation);
  }
  return tn_flatten(tn_flatten(tn_copy(tn_permute_dims(image, TN_LIST(0, 1, 5, 6, 7, 2, 3, 4))), 5, 7), 2, 4);
}

static tn_tensor *unfold_by_parts(tn_tensor *image, const tn_pool_settings *settings) {
  int64_t widths[2 * (2 + TN_SPATIAL_AXES)] = {0};
  for (int side = 0; side < 2 * TN_SPATIAL_AXES; side++) widths[4 + side] = settings->axes[side / 2].padding;
  return windows_of_padded(
      tn_pad(image, (tn_list){widths, 2 * (2 + TN_SPATIAL_AXES)}, TN_PAD_MODE_CONSTANT, tn_integer(0)), settings);
}

static tn_tensor *fold_by_parts(tn_tensor *columns, const tn_pool_settings *settings) {
  const tn_pool_axis *axes = settings->axes;
  tn_shape shape = {2 + TN_SPATIAL_AXES, {tn_size(columns, 0), tn_size(columns, 1)}};
  for (int axis = 0; axis < TN_SPATIAL_AXES; axis++)
    shape.sizes[2 + axis] = axes[axis].positions + 2 * axes[axis].padding;
  tn_tensor *image = tn_zeros(tn_sizes(&shape), columns->dtype, tn_device(columns)), *flat = tn_flat_spatial(image);
  if (!flat) return NULL;
  shape.sizes[0] = shape.sizes[1] = 1;
  tn_tensor *positions =
      windows_of_padded(tn_reshape(tn_counting(tn_size(flat, 2), tn_device(flat)), tn_sizes(&shape)), settings);
  tn_tensor *values = tn_flat_spatial(columns);
  if (!values) return NULL;
  shape = tn_shape_of(&values->layout);
  if (tn_scatter_add_into(flat, flat, -1, tn_broadcast_to(tn_flattened(positions), tn_sizes(&shape)), values) !=
      TENSOR_OK) {
    return NULL;
  }
  for (int axis = 0; axis < TN_SPATIAL_AXES; axis++) {
    image = tn_range(image, 2 + axis, axes[axis].padding, axes[axis].padding + axes[axis].positions);
  }
  return tn_contiguous(image);
}

// ---- The fused kernels, each of which is the other's gradient ----

static tensor_status move(const tn_call *call, tn_fused_id id, tn_list shape, tn_outputs *outputs) {
  tn_tensor *x = call->inputs[0], *y = outputs->results[0] = tn_empty(shape, x->dtype, call->device);
  if (!y) return tn_failure();
  return tn_run_fused(&(tn_fused_call){id, .inputs = {x}, .outputs = {y}, call->options, sizeof(tn_pool_settings)});
}

tensor_status tn_fused_unfold_forward(const tn_call *call, tn_outputs *outputs) {
  const tn_window_counts all = tn_count_windows(call->options);
  const tn_tensor *x = call->inputs[0];
  return move(call, TN_FUSED_UNFOLD, TN_LIST(tn_size(x, 0), tn_size(x, 1), all.taps, all.windows), outputs);
}

tensor_status tn_fused_fold_forward(const tn_call *call, tn_outputs *outputs) {
  const tn_pool_axis *axes = ((const tn_pool_settings *)call->options)->axes;
  const tn_tensor *x = call->inputs[0];
  return move(call, TN_FUSED_FOLD,
              TN_LIST(tn_size(x, 0), tn_size(x, 1), axes[0].positions, axes[1].positions, axes[2].positions), outputs);
}

tensor_status tn_fused_unfold_backward(const tn_backward_call *call) {
  return (*call->input_grads = tn_fused_fold(tn_contiguous(call->grad), call->options)) ? TENSOR_OK : tn_failure();
}

tensor_status tn_fused_fold_backward(const tn_backward_call *call) {
  return (*call->input_grads = tn_fused_unfold(tn_contiguous(call->grad), call->options)) ? TENSOR_OK : tn_failure();
}

static tn_tensor *moved(tn_fused_id id, tn_tensor *x, const tn_pool_settings *settings) {
  tn_tensor *wide = tn_widened(x), *y;
  if (!wide) return NULL;
  if (x->layout.count &&
      tn_fused_suits(&(tn_fused_call){id, .inputs = {wide}, .outputs = {wide}, settings, sizeof *settings})) {
    y = (id == TN_FUSED_FOLD ? tn_fused_fold : tn_fused_unfold)(tn_contiguous(wide), settings);
  } else {
    y = (id == TN_FUSED_FOLD ? fold_by_parts : unfold_by_parts)(wide, settings);
  }
  return tn_converted(y, x->dtype, tn_device(x));
}

// ---- im2col and fold ----

static tensor_status describe(int count, const tn_fold_options *options, tn_pool_settings *settings) {
  int64_t sizes[TN_SPATIAL_AXES], taps[TN_SPATIAL_AXES], dilation[TN_SPATIAL_AXES], padding[TN_SPATIAL_AXES],
      stride[TN_SPATIAL_AXES];
  if (!options->kernel_size.length || !options->output_size.length) {
    return tn_fail(TENSOR_ERROR_ARGUMENT, "the %s size is an empty list",
                   options->kernel_size.length ? "output" : "kernel");
  }
  TN_TRY(tn_for_each_spatial("image's size", options->output_size, count, 1, sizes));
  TN_TRY(tn_for_each_spatial("kernel size", options->kernel_size, count, 1, taps));
  TN_TRY(tn_for_each_spatial("dilation", options->dilation, count, 1, dilation));
  TN_TRY(tn_for_each_spatial("padding", options->padding, count, 0, padding));
  TN_TRY(tn_for_each_spatial("stride", options->stride, count, 1, stride));
  for (int axis = 0; axis < TN_SPATIAL_AXES; axis++) {
    const int64_t span = (taps[axis] - 1) * dilation[axis] + 1, padded = sizes[axis] + 2 * padding[axis];
    if (span > padded) {
      return tn_fail(TENSOR_ERROR_SHAPE, "a kernel that spans %" PRId64 " does not fit a padded axis of size %" PRId64,
                     span, padded);
    }
    settings->axes[axis] = (tn_pool_axis){
        sizes[axis], (padded - span) / stride[axis] + 1, taps[axis], stride[axis], dilation[axis], padding[axis]};
  }
  return TENSOR_OK;
}

tn_tensor *tn_im2col_compose(const tn_call *call) {
  const tn_im2col_options *options = call->options;
  tn_tensor *x = tn_batched(call->inputs[0], 2);
  if (!x) return NULL;
  const tn_fold_options windows = {TN_LIST(tn_size(x, 2), tn_size(x, 3)), options->kernel_size, options->dilation,
                                   options->padding, options->stride};
  tn_pool_settings settings = {0};
  if (describe(2, &windows, &settings) != TENSOR_OK) return NULL;
  tn_tensor *columns = tn_flatten(moved(TN_FUSED_UNFOLD, tn_expand_dims(x, TN_LIST(2)), &settings), 1, 2);
  return x == call->inputs[0] ? columns : tn_select(columns, 0, 0);
}

tn_tensor *tn_folded(tn_tensor *x, int count, const tn_fold_options *options) {
  tn_pool_settings settings = {0};
  tn_tensor *batch = x ? tn_batched(x, 1) : NULL;
  if (!batch || describe(count, options, &settings) != TENSOR_OK) return NULL;
  const tn_window_counts all = tn_count_windows(&settings);
  if (tn_size(batch, 1) % all.taps || tn_size(batch, 2) != all.windows) {
    return tn_fail_null(TENSOR_ERROR_SHAPE,
                        "the input %s does not have a multiple of %" PRId64 " taps for each of %" PRId64 " windows",
                        tn_describe(x).text, all.taps, all.windows);
  }
  tn_tensor *columns =
      tn_reshape(batch, TN_LIST(tn_size(batch, 0), tn_size(batch, 1) / all.taps, all.taps, all.windows));
  tn_tensor *image = tn_flatten(moved(TN_FUSED_FOLD, columns, &settings), 2, 2 + TN_SPATIAL_AXES - count);
  return batch == x ? image : tn_select(image, 0, 0);
}

tn_tensor *tn_fold_compose(const tn_call *call) { return tn_folded(call->inputs[0], 2, call->options); }

// ---- Pixel shuffles ----

static tn_tensor *shuffled(tn_tensor *x, int64_t r, bool is_inverse) {
  if (r < 1 || r > INT32_MAX) return tn_fail_null(TENSOR_ERROR_ARGUMENT, "the factor cannot be %" PRId64, r);
  tn_shape shape = tn_shape_of(&x->layout);
  if (shape.rank < 3) {
    return tn_fail_null(TENSOR_ERROR_SHAPE, "the input %s needs channels, a height and a width", tn_describe(x).text);
  }
  int64_t *own = shape.sizes + shape.rank - 3, samples = 1;
  if (is_inverse ? own[1] % r || own[2] % r : own[0] % (r * r)) {
    return tn_fail_null(TENSOR_ERROR_SHAPE, "the %s of %s are not a multiple of %" PRId64,
                        is_inverse ? "height and width" : "channels", tn_describe(x).text, is_inverse ? r : r * r);
  }
  for (int axis = 0; axis < shape.rank - 3; axis++) samples = tn_saturating_multiply(samples, shape.sizes[axis]);
  const int64_t c = is_inverse ? own[0] : own[0] / (r * r), h = is_inverse ? own[1] / r : own[1],
                w = is_inverse ? own[2] / r : own[2];
  tn_tensor *y = is_inverse
                     ? tn_permute_dims(tn_reshape(x, TN_LIST(samples, c, h, r, w, r)), TN_LIST(0, 1, 3, 5, 2, 4))
                     : tn_permute_dims(tn_reshape(x, TN_LIST(samples, c, r, r, h, w)), TN_LIST(0, 1, 4, 2, 5, 3));
  own[0] = is_inverse ? tn_saturating_multiply(c, r * r) : c;
  own[1] = is_inverse ? h : tn_saturating_multiply(h, r), own[2] = is_inverse ? w : tn_saturating_multiply(w, r);
  if (shape.rank != 4 || !tn_is_channels_last(&x->layout)) return tn_reshape(tn_copy(y), tn_sizes(&shape));
  y = tn_copy(tn_permute_dims(y, is_inverse ? TN_LIST(0, 4, 5, 1, 2, 3) : TN_LIST(0, 2, 3, 4, 5, 1)));
  return tn_moveaxis(tn_reshape(y, TN_LIST(samples, own[1], own[2], own[0])), TN_LIST(-1), TN_LIST(1));
}

tn_tensor *tn_pixel_shuffle_compose(const tn_call *call) {
  return shuffled(call->inputs[0], ((const tn_pixel_shuffle_options *)call->options)->upscale_factor, false);
}

tn_tensor *tn_pixel_unshuffle_compose(const tn_call *call) {
  return shuffled(call->inputs[0], ((const tn_pixel_unshuffle_options *)call->options)->downscale_factor, true);
}

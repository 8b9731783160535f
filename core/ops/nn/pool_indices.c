// Max pooling that tells where its maxima were, and its inverse.
#include <inttypes.h>

#include "core/dispatch/fused_call.h"
#include "core/dispatch/pointwise.h"
#include "core/dispatch/program.h"
#include "core/kernels/windows.h"
#include "core/ops/nn/pool.h"

// ---- The definition ----

// The position in its flattened channel of each [window, tap].
static tn_tensor *flat_positions(const tn_pool_settings *settings, tensor_device_t device) {
  tn_tensor *flat = tn_integer(0);
  for (int axis = 0; axis < TN_SPATIAL_AXES; axis++) {
    int64_t sizes[2 * TN_SPATIAL_AXES] = {1, 1, 1, 1, 1, 1};
    sizes[axis] = settings->axes[axis].windows, sizes[TN_SPATIAL_AXES + axis] = -1;
    tn_tensor *own =
        tn_reshape(tn_to_device(tn_tap_positions(settings, axis), device), (tn_list){sizes, 2 * TN_SPATIAL_AXES});
    flat = axis ? tn_add(tn_multiply(flat, tn_integer(settings->axes[axis].positions)), own) : own;
  }
  return tn_reshape(flat, TN_LIST(tn_count_windows(settings).windows, -1));
}

static void by_parts(tn_tensor *x, const tn_pool_settings *settings, tn_tensor **results) {
  const tn_shape shape = tn_pooled_shape(x, settings);
  tn_tensor *flat = tn_flat_spatial(x), *positions = flat_positions(settings, tn_device(x));
  tn_tensor *taps = tn_winning_taps(flat ? tn_take(tn_temporary(tn_tensor_detach(flat)), positions, -1) : NULL);
  results[1] = tn_squeeze(tn_take_along_axis(tn_expand_dims(positions, TN_LIST(0, 1)), taps, -1), TN_LIST(-1));
  results[0] = tn_take_along_axis(flat, results[1], -1);
  for (int i = 0; i < 2; i++) {
    results[i] = tn_dense_spatial(tn_reshape(results[i], tn_sizes(&shape)), tn_is_channels_last(&x->layout));
  }
}

// ---- Unpooling, which is also the gradient of pooling ----

// Gathers and scatters run along the last axis, so this gives [sample, position, channel] if the channels are last.
static tn_tensor *in_memory_order(tn_tensor *x, bool is_channels_last) {
  return is_channels_last ? tn_matrix_transpose(tn_flat_spatial(x)) : tn_flat_spatial(x);
}

tensor_status tn_unpool_rule(tn_call *call) {
  call->dtype = call->inputs[0]->dtype;
  return tn_spatial_layout(&call->layout, ((const tn_unpool_options *)call->options)->shape,
                           tn_is_channels_last(&call->inputs[0]->layout));
}

tensor_status tn_unpool_run(const tn_call *call, tn_tensor *y) {
  const bool is_last = tn_is_channels_last(&call->inputs[0]->layout);
  __auto_type scatter = ((const tn_unpool_options *)call->options)->accumulate ? tn_scatter_add_into : tn_scatter_into;
  tn_tensor *flat = in_memory_order(y, is_last);
  TN_TRY(tn_fill_with(y, 0));
  return scatter(flat, flat, 2 - is_last, in_memory_order(call->inputs[1], is_last),
                 in_memory_order(call->inputs[0], is_last));
}

tn_tensor *tn_unpool_gradient(const tn_backward_call *call) {
  const tn_shape shape = tn_shape_of(call->input_layout);
  const bool is_last = tn_is_channels_last(&call->grad->layout);
  tn_tensor *taken =
      tn_take_along_axis(in_memory_order(call->grad, is_last), in_memory_order(call->inputs[1], is_last), 2 - is_last);
  return tn_reshape(is_last ? tn_matrix_transpose(taken) : taken, tn_sizes(&shape));
}

// To the last of TN_SPATIAL_AXES sizes.
static tn_tensor *unpooled(tn_tensor *x, tn_tensor *indices, const int64_t *sizes, bool accumulates) {
  tn_shape shape = tn_shape_of(&x->layout);
  for (int axis = 2; axis < shape.rank; axis++) shape.sizes[axis] = sizes[axis - shape.rank + TN_SPATIAL_AXES];
  return tn_unpool(x, indices, tn_sizes(&shape), accumulates);
}

// ---- The fused kernel ----

tensor_status tn_fused_pool_indices_forward(const tn_call *call, tn_outputs *outputs) {
  tn_tensor *x = call->inputs[0], **results = outputs->results;
  const tn_shape shape = tn_pooled_shape(x, call->options);
  if (!(results[0] = tn_new_spatial(x, &shape))) return tn_failure();
  if (!(results[1] = tn_temporary(tn_tensor_new(&results[0]->layout, TN_I64, call->device)))) return tn_failure();
  return tn_run_fused(&(tn_fused_call){TN_FUSED_POOL_INDICES, .inputs = {x}, .outputs = {results[0], results[1]},
                                       call->options, sizeof(tn_pool_settings)});
}

tensor_status tn_fused_pool_indices_backward(const tn_backward_call *call) {
  const tn_pool_axis *axes = ((const tn_pool_settings *)call->options)->axes;
  const int64_t sizes[] = {axes[0].positions, axes[1].positions, axes[2].positions};
  *call->input_grads = unpooled(call->grad, call->results[1], sizes, true);
  return *call->input_grads ? TENSOR_OK : tn_failure();
}

// ---- The operations ----

static tensor_status pool(const tn_call *call, tn_tensor *x, const tn_pool_settings *settings, tn_vector *results) {
  const tn_dtype dtype = x->dtype;
  tn_tensor *wide = tn_widened(x), *both[2];
  if (!wide) return tn_failure();
  const tn_fused_call fused = {TN_FUSED_POOL_INDICES, .inputs = {wide}, .outputs = {wide}, settings, sizeof *settings};
  if (x->layout.count && tn_fused_suits(&fused)) {
    TN_TRY(tn_fused_pool_indices(tn_dense_spatial(wide, tn_is_channels_last(&x->layout)), settings, both));
  } else {
    by_parts(x, settings, both);
  }
  TN_TRY(tn_give(results, tn_batched_like(tn_converted(both[0], dtype, call->device), call->inputs[0])));
  return tn_give(results, tn_batched_like(both[1], call->inputs[0]));
}

tensor_status tn_max_pool_with_indices_gives(const tn_call *call, tn_vector *results) {
  tn_tensor *x = tn_batched(call->inputs[0], tn_spatial_count(call, TN_OP_ID_MAX_POOL1D_WITH_INDICES));
  tn_pool_settings settings = {.takes_maximum = true};
  if (!x) return tn_failure();
  TN_TRY(tn_slide_windows(x, call->options, &settings));
  return pool(call, x, &settings, results);
}

tensor_status tn_adaptive_max_pool_with_indices_gives(const tn_call *call, tn_vector *results) {
  tn_tensor *x = tn_batched(call->inputs[0], tn_spatial_count(call, TN_OP_ID_ADAPTIVE_MAX_POOL1D_WITH_INDICES));
  tn_pool_settings settings = {.takes_maximum = true};
  if (!x) return tn_failure();
  TN_TRY(tn_adapt_windows(x, ((const tn_adaptive_max_pool_options *)call->options)->output_size, &settings));
  return pool(call, x, &settings, results);
}

static tensor_status unpooled_sizes(const tn_tensor *x, const tn_max_unpool_options *options, int64_t *sizes) {
  int64_t taps[TN_SPATIAL_AXES], stride[TN_SPATIAL_AXES], padding[TN_SPATIAL_AXES];
  const int count = x->layout.rank - 2;
  tn_list given = options->output_size;
  if (given.length > count && given.length <= count + 2) given = (tn_list){given.items + given.length - count, count};
  if (options->kernel_size.length == 0) return tn_fail(TENSOR_ERROR_ARGUMENT, "the kernel size is an empty list");
  TN_TRY(tn_for_each_spatial("kernel size", options->kernel_size, count, 1, taps));
  TN_TRY(
      tn_for_each_spatial("stride", options->stride.length ? options->stride : options->kernel_size, count, 1, stride));
  TN_TRY(tn_for_each_spatial("padding", options->padding, count, 0, padding));
  TN_TRY(tn_for_each_spatial("output size", given, count, 1, sizes));
  for (int axis = TN_SPATIAL_AXES - count; axis < TN_SPATIAL_AXES; axis++) {
    const int64_t last = tn_smaller(tn_saturating_multiply(tn_spatial_size(x, axis) - 1, stride[axis]), TN_MAX_COUNT);
    const int64_t usual = last + taps[axis] - 2 * padding[axis];
    if (usual < 1)
      return tn_fail(TENSOR_ERROR_SHAPE, "the padding %" PRId64 " leaves nothing of the result", padding[axis]);
    if (!given.length) sizes[axis] = usual;
    if (tn_magnitude(sizes[axis] - usual) < stride[axis]) continue;
    return tn_fail(TENSOR_ERROR_SHAPE, "the output size %" PRId64 " is not within a stride of %" PRId64, sizes[axis],
                   usual);
  }
  return TENSOR_OK;
}

tn_tensor *tn_max_unpool_compose(const tn_call *call) {
  const int count = tn_spatial_count(call, TN_OP_ID_MAX_UNPOOL1D);
  tn_tensor *x = tn_batched(call->inputs[0], count), *indices = call->inputs[1];
  int64_t sizes[TN_SPATIAL_AXES];
  if (!x || unpooled_sizes(x, call->options, sizes) != TENSOR_OK) return NULL;
  if (!tn_same_shape(&indices->layout, &call->inputs[0]->layout)) {
    return tn_fail_null(TENSOR_ERROR_SHAPE, "the indices %s do not have the shape of the input %s",
                        tn_describe(indices).text, tn_describe(call->inputs[0]).text);
  }
  return tn_batched_like(unpooled(x, tn_batched(indices, count), sizes, false), call->inputs[0]);
}

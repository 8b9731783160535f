// The operators that rearrange, crop or normalise images.
#include "core/models/onnx/operators/windows.h"
#include "core/ops/nn/patches.h"

// ---- Depth and space ----

static bool has_channels_first(tn_onnx_call *call) { return tn_onnx_choice(call, "mode", "DCR, CRD") == 1; }

static void check_blocks(tn_onnx_call *call) { tn_onnx_require(call, "blocksize"), has_channels_first(call); }

static tensor_status read_block(tn_onnx_call *call, int64_t *block) {
  *block = tn_onnx_integer(call, "blocksize", 0);
  if (*block < 1 || *block > INT32_MAX)
    return tn_fail(TENSOR_ERROR_ARGUMENT, "the blocksize cannot be %" PRId64, *block);
  return tn_onnx_check_rank(call->inputs[0], "input", 4, 4);
}

// With the channels, as a matrix of that many rows, transposed.
static tn_tensor *regrouped(tn_tensor *x, int64_t rows) {
  if (!x || !tn_size(x, 1)) return x;
  tn_tensor *matrices = tn_reshape(x, TN_LIST(tn_size(x, 0), rows, tn_size(x, 1) / rows, tn_size(x, 2), tn_size(x, 3)));
  return tn_onnx_shaped_like(tn_transpose(matrices, 1, 2), x);
}

static tn_tensor *depth_to_space(tn_onnx_call *call) {
  tn_tensor *x = call->inputs[0];
  int64_t block;
  TN_TRY_NULL(read_block(call, &block));
  const bool is_ready = has_channels_first(call) || tn_size(x, 1) % (block * block);  // or is to be refused
  return tn_pixel_shuffle(is_ready ? x : regrouped(x, block * block), block);
}

static tn_tensor *space_to_depth(tn_onnx_call *call) {
  int64_t block;
  TN_TRY_NULL(read_block(call, &block));
  tn_tensor *y = tn_pixel_unshuffle(call->inputs[0], block);
  return has_channels_first(call) ? y : regrouped(y, tn_size(call->inputs[0], 1));
}

// ---- Windows ----

static tn_tensor *col2im(tn_onnx_call *call) {
  tn_list image = {0}, block = {0};
  TN_TRY_NULL(tn_onnx_read_integers(call, 1, &image) ?: tn_onnx_read_integers(call, 2, &block));
  TN_TRY_NULL(tn_onnx_check_rank(call->inputs[0], "input", 3, 3));
  const int count = image.length;
  if (count < 1 || count > TN_SPATIAL_AXES || block.length != count) {
    return tn_fail_null(TENSOR_ERROR_ARGUMENT, "the image's shape %s and the block's %s need one length, from 1 to 3",
                        tn_list_text(image).text, tn_list_text(block).text);
  }
  int64_t stride[TN_SPATIAL_AXES], dilation[TN_SPATIAL_AXES], pads[2 * TN_SPATIAL_AXES], padded[TN_SPATIAL_AXES];
  TN_TRY_NULL(tn_onnx_spatial_list(call, "strides", count, 1, stride));
  TN_TRY_NULL(tn_onnx_spatial_list(call, "dilations", count, 1, dilation));
  TN_TRY_NULL(tn_onnx_spatial_list(call, "pads", 2 * count, 0, pads));
  for (int axis = 0; axis < count; axis++) {
    if (image.items[axis] < 1 || image.items[axis] > INT32_MAX) {
      return tn_fail_null(TENSOR_ERROR_ARGUMENT, "the image's shape cannot be %s", tn_list_text(image).text);
    }
    padded[axis] = image.items[axis] + pads[axis] + pads[count + axis];
  }
  tn_tensor *x = call->inputs[0];
  tn_tensor *y =
      tn_folded(x, count, &(tn_fold_options){{padded, count}, block, {dilation, count}, {0}, {stride, count}});
  for (int axis = 0; axis < count; axis++) y = tn_range(y, 2 + axis, pads[axis], pads[axis] + image.items[axis]);
  return y;
}

// The indices count through the whole of the output.
static tn_tensor *max_unpool(tn_onnx_call *call) {
  tn_tensor *x = call->inputs[0];
  tn_shape shape = tn_shape_of(&x->layout);
  tn_onnx_sliding sliding;
  TN_TRY_NULL(tn_onnx_read_sliding(call, NULL, &sliding)
                  ?: tn_onnx_check_shape(call->inputs[1], "indices", tn_sizes(&shape)));
  for (int axis = 0; axis < sliding.count; axis++) {
    const int64_t last =
        tn_smaller(tn_saturating_multiply(shape.sizes[2 + axis] - 1, sliding.stride[axis]), TN_MAX_COUNT);
    shape.sizes[2 + axis] = last + sliding.taps[axis] - sliding.before[axis] - sliding.after[axis];
  }
  tn_list sizes = tn_sizes(&shape);
  TN_TRY_NULL(tn_onnx_read_integers(call, 2, &sizes));
  tn_tensor *y = tn_zeros(sizes, x->dtype, call->device), *flat = tn_flattened(y);
  return tn_scatter_into(flat, flat, 0, tn_flattened(call->inputs[1]), tn_flattened(x)) == TENSOR_OK ? y : NULL;
}

// ---- The others ----

// Of an odd difference, the end gains or loses the more.
static tn_tensor *center_crop_pad(tn_onnx_call *call) {
  tn_tensor *x = call->inputs[0];
  const int rank = x->layout.rank;
  tn_axes_room room;
  tn_list axes = tn_onnx_integers(call, "axes"), sizes = {0};
  tn_axis_set distinct;
  if (!axes.items) axes = tn_axes_from(0, rank, room);
  TN_TRY_NULL(tn_axes_resolve(axes, rank, &distinct) ?: tn_onnx_read_integers(call, 1, &sizes));
  int64_t widths[TENSOR_MAX_RANK][2] = {0};
  for (int i = 0; i < axes.length; i++) {
    if (sizes.length != axes.length || sizes.items[i] < 0) {
      return tn_fail_null(TENSOR_ERROR_ARGUMENT, "the shape %s is not a size for each of %d axes",
                          tn_list_text(sizes).text, axes.length);
    }
    const int axis = (int)axes.items[i] + (axes.items[i] < 0 ? rank : 0);
    const int64_t difference = sizes.items[i] - tn_size(x, axis);
    widths[axis][0] = difference / 2, widths[axis][1] = difference - difference / 2;
  }
  return tn_onnx_padded(x, widths[0], TN_PAD_MODE_CONSTANT, tn_integer(0));
}

static tn_tensor *instance_normalization(tn_onnx_call *call) {
  tn_tensor *x = call->inputs[0];
  TN_TRY_NULL(tn_onnx_check_rank(x, "input", 3, TENSOR_MAX_RANK));
  return tn_group_norm(x, tn_larger(tn_size(x, 1), 1), call->inputs[1], call->inputs[2],
                       tn_onnx_real(call, "epsilon", 1e-5));
}

TN_ONNX_FAMILY(images, {"DepthToSpace", depth_to_space, .inputs = 1, .check = check_blocks},
               {"SpaceToDepth", space_to_depth, .inputs = 1, .check = check_blocks},
               {"Col2Im", col2im, .inputs = 3, .settings = 0x6},
               {"MaxUnpool", max_unpool, .inputs = 2, .check = tn_onnx_check_sliding, .settings = 0x6},
               {"CenterCropPad", center_crop_pad, .inputs = 2, .settings = 0x2},
               {"InstanceNormalization", instance_normalization, .inputs = 3});

// Convolution whose padding comes from its input.
#include <inttypes.h>

#include "core/ops/nn/spatial.h"

// A pair for each axis of x, which has a batch.
static tensor_status find_widths(const tn_tensor *x, const tn_tensor *weight, const tn_padded_conv_options *options,
                                 int64_t *widths) {
  const int count = x->layout.rank - 2, mode = options->padding_mode;
  const bool is_same = options->padding.length == 1 && options->padding.items[0] == TENSOR_SAME_PADDING;
  int64_t padding[TN_SPATIAL_AXES], dilation[TN_SPATIAL_AXES], stride[TN_SPATIAL_AXES];
  TN_TRY(tn_for_each_spatial("padding", is_same ? (tn_list){0} : options->padding, count, 0, padding));
  TN_TRY(tn_for_each_spatial("dilation", options->dilation, count, 1, dilation));
  TN_TRY(tn_for_each_spatial("stride", options->stride, count, 1, stride));
  for (int axis = TN_SPATIAL_AXES - count, own = 2; axis < TN_SPATIAL_AXES; axis++, own++) {
    if (is_same && stride[axis] > 1) return tn_fail(TENSOR_ERROR_ARGUMENT, "\"same\" padding needs a stride of 1");
    const int64_t both =
        is_same ? tn_saturating_multiply(tn_larger(tn_size(weight, own) - 1, 0), dilation[axis]) : 2 * padding[axis];
    int64_t *pair = &widths[2 * (size_t)own];
    pair[0] = both / 2, pair[1] = both - both / 2;
    const int64_t most = tn_size(x, own) - (mode == TN_PADDED_CONV_PADDING_MODE_REFLECT);
    if (mode == TN_PADDED_CONV_PADDING_MODE_REPLICATE || pair[1] <= most) continue;
    return tn_fail(TENSOR_ERROR_SHAPE, "the input %s is too small to give a padding of %" PRId64, tn_describe(x).text,
                   pair[1]);
  }
  return TENSOR_OK;
}

tn_tensor *tn_padded_conv_compose(const tn_call *call) {
  static const int modes[] = {[TN_PADDED_CONV_PADDING_MODE_REFLECT] = TN_PAD_MODE_REFLECT,
                              [TN_PADDED_CONV_PADDING_MODE_REPLICATE] = TN_PAD_MODE_EDGE,
                              [TN_PADDED_CONV_PADDING_MODE_CIRCULAR] = TN_PAD_MODE_WRAP};
  const tn_padded_conv_options *options = call->options;
  tn_tensor *weight = call->inputs[1];
  const int count = weight->layout.rank - 2;
  if (count < 1 || count > TN_SPATIAL_AXES) {
    return tn_fail_null(TENSOR_ERROR_SHAPE, "the weight %s needs 3 to 5 axes", tn_describe(weight).text);
  }
  tn_tensor *x = tn_batched(call->inputs[0], count);
  tn_conv_options plain = {options->stride, options->padding, options->dilation, options->groups};
  if (x && options->padding_mode != TN_PADDED_CONV_PADDING_MODE_ZEROS) {
    int64_t widths[2 * (2 + TN_SPATIAL_AXES)] = {0};
    if (find_widths(x, weight, options, widths) != TENSOR_OK) return NULL;
    tn_tensor *padded = tn_pad(x, (tn_list){widths, 2 * x->layout.rank}, modes[options->padding_mode], tn_integer(0));
    x = tn_dense_spatial(padded, tn_is_channels_last(&x->layout));
    plain.padding = (tn_list){0};
  }
  tn_tensor *y =
      tn_temporary(tn_apply(&tn_ops[TN_OP_ID_CONV1D + count - 1], (tn_tensor *[]){x, weight, call->inputs[2]}, &plain));
  return tn_batched_like(y, call->inputs[0]);
}

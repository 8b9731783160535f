// Convolution and its transpose.
#include "core/models/onnx/operators/windows.h"

static tn_tensor *conv(tn_onnx_call *call) {
  tn_onnx_sliding sliding;
  TN_TRY_NULL(tn_onnx_slide(call, call->inputs[1], &sliding));
  return tn_onnx_convolved(call->inputs[0], call->inputs[1], tn_onnx_optional(call, 2), &sliding,
                           tn_onnx_integer(call, "group", 1));
}

// Where the output's size is given or follows from auto_pad, the padding is what is left over. It may be negative.
static tensor_status find_padding(tn_onnx_call *call, const int64_t *extra, tn_onnx_sliding *self) {
  tn_list sizes = tn_onnx_integers(call, "output_shape");
  if (sizes.length == self->count + 2) sizes = (tn_list){sizes.items + 2, self->count};  // as some exporters write it
  if (!sizes.length && self->auto_pad < TN_ONNX_SAME_UPPER) return TENSOR_OK;
  for (int axis = 0; axis < self->count; axis++) {
    int64_t spread = tn_saturating_multiply(self->positions[axis], self->stride[axis]);
    int64_t size = !sizes.length ? spread : sizes.length == self->count ? sizes.items[axis] : 0;
    if (size < 1 || tn_larger(size, spread) > TN_MAX_COUNT) {
      return tn_fail(TENSOR_ERROR_SHAPE, "the output's shape does not fit %s", tn_describe(call->inputs[0]).text);
    }
    tn_onnx_share_padding(self, axis, spread - self->stride[axis] + tn_onnx_span(self, axis) + extra[axis] - size);
  }
  return TENSOR_OK;
}

static tn_tensor *transposed(tn_onnx_call *call, const tn_onnx_sliding *self, tn_tensor *bias, tn_list padding,
                             tn_list extra) {
  const __typeof__(&tn_conv_transpose1d) operations[] = {tn_conv_transpose1d, tn_conv_transpose2d, tn_conv_transpose3d};
  return operations[self->count - 1](call->inputs[0], call->inputs[1], bias, (tn_list){self->stride, self->count},
                                     padding, extra, tn_onnx_integer(call, "group", 1),
                                     (tn_list){self->dilation, self->count});
}

static tn_tensor *conv_transpose(tn_onnx_call *call) {
  tn_onnx_sliding self;
  int64_t extra[TN_SPATIAL_AXES], widths[2 + TN_SPATIAL_AXES][2] = {0};
  TN_TRY_NULL(tn_onnx_read_sliding(call, call->inputs[1], &self));
  TN_TRY_NULL(tn_onnx_spatial_list(call, "output_padding", self.count, 0, extra));
  TN_TRY_NULL(find_padding(call, extra, &self));
  // The operation crops both ends alike, and then gives back less than a stride at the end.
  bool is_even = true;
  for (int axis = 0; axis < self.count; axis++) {
    widths[2 + axis][0] = -self.before[axis];
    widths[2 + axis][1] = extra[axis] - self.after[axis];
    extra[axis] += self.before[axis] - self.after[axis];
    is_even &= extra[axis] >= 0 && extra[axis] < self.stride[axis];
  }
  tn_tensor *bias = tn_onnx_optional(call, 2);
  if (is_even) return transposed(call, &self, bias, (tn_list){self.before, self.count}, (tn_list){extra, self.count});
  tn_tensor *y = tn_onnx_padded(transposed(call, &self, &tn_absent, TN_LIST(0), TN_LIST(0)), (const int64_t *)widths,
                                TN_PAD_MODE_CONSTANT, tn_integer(0));
  if (!y || bias == &tn_absent) return y;
  TN_TRY_NULL(tn_onnx_check_shape(bias, "bias", TN_LIST(tn_size(y, 1))));
  return tn_add(y, tn_onnx_along(bias, 1, y->layout.rank));
}

// clang-format off
TN_ONNX_FAMILY(convolutions,
  {"Conv", conv, .inputs = 2, .check = tn_onnx_check_sliding},
  {"ConvTranspose", conv_transpose, .inputs = 2, .check = tn_onnx_check_sliding},
);
// clang-format on

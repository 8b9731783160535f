// Convolution and its transpose. Each of the input, the weight and the output, or its gradient, is found from the other
// two by one of three primitives, so the gradients of those are each other.
#include <inttypes.h>

#include "core/dispatch/program.h"
#include "core/dispatch/promotion.h"
#include "core/ops/contract/matmul.h"
#include "core/ops/nn/conv_products.h"
#include "core/ops/nn/spatial.h"

// ---- The primitives ----

tensor_status tn_convolution_rule(tn_call *call) {
  const tn_convolution_options *options = call->options;
  call->dtype = call->inputs[0]->dtype;
  return tn_spatial_layout(&call->layout, options->shape, options->is_channels_last);
}

// With the groups split off an axis, and any spatial axes that are missing put in.
static tn_tensor *grouped(tn_tensor *tensor, int axis, int64_t groups) {
  const tn_layout *own = &tensor->layout;
  tn_layout layout;
  tn_layout_copy(&layout, own);
  layout.rank = axis;
  layout.axes[layout.rank++] = (tn_axis){groups, own->axes[axis].stride * (own->axes[axis].size / groups)};
  layout.axes[layout.rank++] = (tn_axis){own->axes[axis].size / groups, own->axes[axis].stride};
  for (axis++; axis < own->rank; axis++) {
    while (axis == 2 && layout.rank < TN_CONV_RANK - (own->rank - 2)) layout.axes[layout.rank++] = (tn_axis){1, 0};
    layout.axes[layout.rank++] = own->axes[axis];
  }
  return tn_temporary(tn_tensor_alias(tensor, &layout, false));
}

static tensor_status run(const tn_call *call, tensor_status (*find)(tn_conv), tn_conv self, tn_tensor *result) {
  const tn_convolution_options *options = call->options;
  if (self.bias == &tn_absent) self.bias = NULL;
  if (call->inputs[0]->layout.count == 0 || call->inputs[1]->layout.count == 0) {
    return self.bias ? tn_copy_into(tn_transpose(result, 1, -1), self.bias) : tn_fill_with(result, 0);
  }
  for (int axis = 0; axis < TN_SPATIAL_AXES; axis++) {
    self.settings.axes[axis] =
        (tn_sliding){options->stride.items[axis], options->dilation.items[axis], options->before.items[axis]};
  }
  self.settings.allows_tf32 = tn_allows_tf32;
  if (self.bias && !(self.bias = grouped(self.bias, 0, options->groups))) return tn_failure();
  self.x = grouped(self.x, 1, options->groups);
  self.w = grouped(self.w, 0, options->groups);
  self.y = grouped(self.y, 1, options->groups);
  return self.x && self.w && self.y ? find(self) : tn_failure();
}

tensor_status tn_convolution_run(const tn_call *call, tn_tensor *y) {
  return run(call, tn_conv_output, (tn_conv){call->inputs[0], call->inputs[1], y, .bias = call->inputs[2]}, y);
}

tensor_status tn_convolution_input_gradient_run(const tn_call *call, tn_tensor *x) {
  return run(call, tn_conv_input, (tn_conv){x, call->inputs[1], call->inputs[0], .bias = call->inputs[2]}, x);
}

tensor_status tn_convolution_weight_gradient_run(const tn_call *call, tn_tensor *w) {
  return run(call, tn_conv_weight, (tn_conv){call->inputs[0], w, .y = call->inputs[1]}, w);
}

// The gradient of an input, which lies as that does.
static tn_tensor *gradient_by(int id, const tn_backward_call *call, tn_tensor *first, tn_tensor *second) {
  tn_convolution_options options = *(const tn_convolution_options *)call->options;
  tn_shape shape = tn_shape_of(call->input_layout);
  options.shape = tn_sizes(&shape);
  options.is_channels_last = tn_is_channels_last(call->input_layout);
  return tn_temporary(tn_apply(&tn_ops[id], (tn_tensor *[]){first, second, &tn_absent}, &options));
}

tn_tensor *tn_convolution_dx(const tn_backward_call *call) {
  return gradient_by(TN_OP_ID_CONVOLUTION_INPUT_GRADIENT, call, call->grad, call->inputs[1]);
}

tn_tensor *tn_convolution_dw(const tn_backward_call *call) {
  return gradient_by(TN_OP_ID_CONVOLUTION_WEIGHT_GRADIENT, call, call->inputs[0], call->grad);
}

tn_tensor *tn_convolution_input_gradient_dy(const tn_backward_call *call) {
  return gradient_by(TN_OP_ID_CONVOLUTION, call, call->grad, call->inputs[1]);
}

tn_tensor *tn_convolution_input_gradient_dw(const tn_backward_call *call) {
  return gradient_by(TN_OP_ID_CONVOLUTION_WEIGHT_GRADIENT, call, call->grad, call->inputs[0]);
}

tn_tensor *tn_convolution_weight_gradient_dx(const tn_backward_call *call) {
  return gradient_by(TN_OP_ID_CONVOLUTION_INPUT_GRADIENT, call, call->inputs[1], call->grad);
}

tn_tensor *tn_convolution_weight_gradient_dy(const tn_backward_call *call) {
  return gradient_by(TN_OP_ID_CONVOLUTION, call, call->inputs[0], call->grad);
}

tn_tensor *tn_convolution_dbias(const tn_backward_call *call) {
  static const int64_t others[] = {0, 2, 3, 4};
  return tn_sum(call->grad, (tn_list){others, call->grad->layout.rank - 1}, false, TN_NO_DTYPE);
}

// ---- The operations ----

typedef struct {
  int count;  // of spatial axes
  bool is_transposed;
  tn_list stride, padding, output_padding, dilation;
  int64_t groups;
} request;

static tensor_status check_channels(const request *asked, const tn_tensor *x, const tn_tensor *weight) {
  int64_t groups = asked->groups, channels = tn_size(x, 1);
  if (groups < 1 || groups > INT32_MAX)
    return tn_fail(TENSOR_ERROR_ARGUMENT, "there cannot be %" PRId64 " groups", groups);
  if (weight->layout.rank != x->layout.rank) {
    return tn_fail(TENSOR_ERROR_SHAPE, "the weight %s needs %d axes", tn_describe(weight).text, x->layout.rank);
  }
  int64_t taken = asked->is_transposed ? tn_size(weight, 0) : tn_saturating_multiply(tn_size(weight, 1), groups);
  if (taken == channels && tn_size(weight, 0) % groups == 0) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_SHAPE,
                 "the weight %s does not fit an input of %" PRId64 " channels, with groups = %" PRId64,
                 tn_describe(weight).text, channels, groups);
}

// `span` is the distance from the first tap to the last.
static tensor_status size_of_result(tn_sliding *sliding, int64_t span, int64_t size, bool is_same, int64_t *result) {
  if (is_same && sliding->stride > 1) return tn_fail(TENSOR_ERROR_ARGUMENT, "\"same\" padding needs a stride of 1");
  int64_t padded = size + (is_same ? span : 2 * sliding->before);
  if (padded <= span) {
    return tn_fail(TENSOR_ERROR_SHAPE, "a kernel that spans %" PRId64 " does not fit a padded axis of size %" PRId64,
                   span + 1, padded);
  }
  if (is_same) sliding->before = span / 2;
  *result = tn_divide_up(padded - span, sliding->stride);
  return TENSOR_OK;
}

static tensor_status size_of_transposed(tn_sliding sliding, int64_t span, int64_t size, int64_t extra,
                                        int64_t *result) {
  if (extra >= tn_larger(sliding.stride, sliding.dilation)) {
    return tn_fail(TENSOR_ERROR_ARGUMENT, "the output padding %" PRId64 " is not below the stride or the dilation",
                   extra);
  }
  int64_t last = tn_saturating_multiply(size - 1, sliding.stride);
  if (last > TN_MAX_COUNT) return tn_fail(TENSOR_ERROR_SHAPE, "the result has too many elements");
  *result = last + span + 1 + extra - 2 * sliding.before;
  if (*result > 0) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_SHAPE, "the padding %" PRId64 " leaves nothing of the result", sliding.before);
}

// The primitive's lists, and the shape of the result.
typedef struct {
  int64_t stride[TN_SPATIAL_AXES], dilation[TN_SPATIAL_AXES], before[TN_SPATIAL_AXES];
  tn_shape shape;
} geometry;

static tensor_status describe(const request *asked, const tn_tensor *x, const tn_tensor *weight, geometry *self) {
  int64_t extra[TN_SPATIAL_AXES];
  TN_TRY(check_channels(asked, x, weight));
  TN_TRY(tn_for_each_spatial("stride", asked->stride, asked->count, 1, self->stride));
  bool is_same = !asked->is_transposed && asked->padding.length == 1 && asked->padding.items[0] == TENSOR_SAME_PADDING;
  TN_TRY(tn_for_each_spatial("padding", is_same ? (tn_list){0} : asked->padding, asked->count, 0, self->before));
  TN_TRY(tn_for_each_spatial("output padding", asked->output_padding, asked->count, 0, extra));
  TN_TRY(tn_for_each_spatial("dilation", asked->dilation, asked->count, 1, self->dilation));
  self->shape = tn_shape_of(&x->layout);
  self->shape.sizes[1] =
      asked->is_transposed ? tn_saturating_multiply(tn_size(weight, 1), asked->groups) : tn_size(weight, 0);
  for (int axis = TN_SPATIAL_AXES - asked->count, own = 2; axis < TN_SPATIAL_AXES; axis++, own++) {
    tn_sliding sliding = {self->stride[axis], self->dilation[axis], self->before[axis]};
    int64_t span = tn_saturating_multiply(tn_size(weight, own) - 1, sliding.dilation), size = tn_size(x, own);
    if (span < 0 || span > TN_MAX_COUNT) {
      return tn_fail(TENSOR_ERROR_SHAPE, "the kernel of the weight %s is empty or too large", tn_describe(weight).text);
    }
    TN_TRY(asked->is_transposed ? size_of_transposed(sliding, span, size, extra[axis], &self->shape.sizes[own])
                                : size_of_result(&sliding, span, size, is_same, &self->shape.sizes[own]));
    self->before[axis] = sliding.before;
  }
  return TENSOR_OK;
}

static tn_tensor *convolve(const tn_call *call, const request *asked) {
  tn_tensor *x = tn_batched(call->inputs[0], asked->count), *weight = call->inputs[1], *bias = call->inputs[2];
  geometry self;
  tn_dtype dtype;
  tensor_device_t device;
  if (!x || describe(asked, x, weight, &self) != TENSOR_OK ||
      tn_check_per_channel("bias", bias, self.shape.sizes[1]) != TENSOR_OK ||
      tn_common_type((tn_tensors){call->inputs, bias == &tn_absent ? 2 : 3}, &dtype, &device) != TENSOR_OK ||
      tn_check_dtype(call->op, dtype) != TENSOR_OK) {
    return NULL;
  }
  if (bias != &tn_absent) bias = tn_converted(bias, dtype, device);
  tn_tensor *result = (asked->is_transposed ? tn_convolution_input_gradient : tn_convolution)(
      tn_converted(x, dtype, device), tn_converted(weight, dtype, device), bias, tn_sizes(&self.shape),
      (tn_list){self.stride, TN_SPATIAL_AXES}, (tn_list){self.dilation, TN_SPATIAL_AXES},
      (tn_list){self.before, TN_SPATIAL_AXES}, asked->groups, tn_is_channels_last(&x->layout));
  return tn_batched_like(result, call->inputs[0]);
}

tn_tensor *tn_conv_compose(const tn_call *call) {
  const tn_conv_options *options = call->options;
  return convolve(call, &(request){tn_spatial_count(call, TN_OP_ID_CONV1D), false, options->stride, options->padding,
                                   (tn_list){0}, options->dilation, options->groups});
}

tn_tensor *tn_conv_transpose_compose(const tn_call *call) {
  const tn_conv_transpose_options *options = call->options;
  return convolve(call, &(request){tn_spatial_count(call, TN_OP_ID_CONV_TRANSPOSE1D), true, options->stride,
                                   options->padding, options->output_padding, options->dilation, options->groups});
}

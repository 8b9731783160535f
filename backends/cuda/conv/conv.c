// Convolution and its two gradients.
#include "backends/cuda/conv/conv.h"

#include "backends/cuda/runtime/primitives.h"

static tn_convolution_call named(const tn_fused_call *call) {
  const tn_tensor *first = call->inputs[0], *second = call->inputs[1], *bias = call->inputs[2],
                  *result = call->outputs[0];
  if (call->id == TN_FUSED_CONV) return (tn_convolution_call){TN_CONV_Y, {result, first, second}, bias, call->settings};
  if (call->id == TN_FUSED_CONV_INPUT_GRADIENT)
    return (tn_convolution_call){TN_CONV_X, {first, result, second}, bias, call->settings};
  return (tn_convolution_call){TN_CONV_W, {second, first, result}, NULL, call->settings};
}

static bool suits(const tn_fused_call *call) {
  const tn_convolution_call self = named(call);
  for (int i = 0; i < TN_CONV_TENSORS; i++) {
    if (!tn_is_inexact(self.tensors[i]->dtype) || !tn_fits_image(self.tensors[i])) return false;
  }
  return tn_depthwise_suits(&self) || tn_cudnn_conv_suits(&self);
}

static tensor_status run(tn_gpu *gpu, const tn_fused_call *call) {
  const tn_convolution_call self = named(call);
  if (tn_depthwise_suits(&self)) return tn_run_depthwise(gpu, &self);
  return (tn_is_worth_unfolding(&self) ? tn_run_unfolded : tn_run_cudnn_conv)(gpu, &self);
}

const tn_cuda_kernel tn_cuda_conv = {suits, run};

// Our own kernels take either order, and keep it. With one position the input has no order to keep.
bool tn_cuda_prefers_channels_last(const tn_fused_call *call) {
  const tn_tensor *input = call->inputs[0];
  tn_image_axes axes = TN_PLAIN_IMAGE;
  if (tn_is_convolution(call->id)) {
    const tn_convolution_call self = named(call);
    if (!tn_depthwise_suits(&self)) return tn_cudnn_conv_is_channels_last(&self);
    axes = tn_conv_axes(TN_CONV_X);
  }
  return tn_count_along(input, axes.first_position, input->layout.rank) > 1 && tn_lies_channels_last(input, axes);
}

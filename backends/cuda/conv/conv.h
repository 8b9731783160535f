// The ways to a convolution, between which conv.c chooses.
#ifndef TENUTO_BACKENDS_CUDA_CONV_CONV_H
#define TENUTO_BACKENDS_CUDA_CONV_CONV_H

#include "backends/cuda/conv/images.h"
#include "core/kernels/conv.h"

typedef enum { TN_CONV_Y, TN_CONV_X, TN_CONV_W, TN_CONV_TENSORS } tn_conv_tensor;

// A call by the names of core/kernels/conv.h.
typedef struct {
  tn_conv_tensor found;
  const tn_tensor *tensors[TN_CONV_TENSORS], *bias;
  const tn_conv_settings *settings;
} tn_convolution_call;

static inline tn_image_axes tn_conv_axes(tn_conv_tensor which) {
  return (tn_image_axes){which == TN_CONV_W ? 2 : 1, TN_FIRST_SPATIAL};
}

static inline int64_t tn_conv_extent(const tn_convolution_call *call, tn_conv_tensor which, int axis) {
  return call->tensors[which]->layout.axes[TN_FIRST_SPATIAL + axis].size;
}

// Whether a spatial axis is only there to make up the three.
static inline bool tn_is_spare_axis(const tn_convolution_call *call, int axis) {
  return tn_conv_extent(call, TN_CONV_X, axis) * tn_conv_extent(call, TN_CONV_W, axis) == 1 &&
         tn_conv_extent(call, TN_CONV_Y, axis) == 1 && call->settings->axes[axis].before == 0;
}

bool tn_depthwise_suits(const tn_convolution_call *call);
tensor_status tn_run_depthwise(tn_gpu *gpu, const tn_convolution_call *call);

bool tn_cudnn_conv_suits(const tn_convolution_call *call);
bool tn_cudnn_conv_accepts(tn_gpu *gpu, const tn_convolution_call *call);  // the same, for a device that is entered
bool tn_cudnn_conv_is_channels_last(const tn_convolution_call *call);
tensor_status tn_run_cudnn_conv(tn_gpu *gpu, const tn_convolution_call *call);

// For a call that suits cuDNN.
bool tn_is_worth_unfolding(const tn_convolution_call *call);
tensor_status tn_run_unfolded(tn_gpu *gpu, const tn_convolution_call *given);

// The backend's prefers_channels_last.
bool tn_cuda_prefers_channels_last(const tn_fused_call *call);

#endif

// The windows that a convolution or a pool slides over x[batch, channels, spatial...].
#ifndef TENUTO_CORE_MODELS_ONNX_OPERATORS_WINDOWS_H
#define TENUTO_CORE_MODELS_ONNX_OPERATORS_WINDOWS_H

#include "core/kernels/conv.h"
#include "core/models/onnx/operators/operands.h"

typedef enum { TN_ONNX_EXPLICIT_PADS, TN_ONNX_VALID, TN_ONNX_SAME_UPPER, TN_ONNX_SAME_LOWER } tn_onnx_auto_pad;

// Each list has `count` items.
typedef struct {
  int32_t count;
  tn_onnx_auto_pad auto_pad;
  bool rounds_up;  // the number of windows, by a pool's ceil_mode
  int64_t taps[TN_SPATIAL_AXES], stride[TN_SPATIAL_AXES], dilation[TN_SPATIAL_AXES];
  int64_t before[TN_SPATIAL_AXES], after[TN_SPATIAL_AXES];
  int64_t positions[TN_SPATIAL_AXES], windows[TN_SPATIAL_AXES];  // the sizes of the input and of the output
} tn_onnx_sliding;

// An operator's `check`.
void tn_onnx_check_sliding(tn_onnx_call *call);

// Copies an attribute that has `count` numbers, each from `least` to INT32_MAX. If it is absent, they are `least`.
tensor_status tn_onnx_spatial_list(tn_onnx_call *call, const char *name, int count, int64_t least, int64_t *values);

// Reads the attributes. The taps are those of the weight, or with NULL for that of kernel_shape.
tensor_status tn_onnx_read_sliding(tn_onnx_call *call, const tn_tensor *weight, tn_onnx_sliding *self);

// The same, and then applies auto_pad and counts the windows.
tensor_status tn_onnx_slide(tn_onnx_call *call, const tn_tensor *weight, tn_onnx_sliding *self);

// From a window's first tap to just past its last.
static inline int64_t tn_onnx_span(const tn_onnx_sliding *self, int axis) {
  return (self->taps[axis] - 1) * self->dilation[axis] + 1;
}

// Splits an axis's padding between its two ends.
void tn_onnx_share_padding(tn_onnx_sliding *self, int axis, int64_t total);

// x, padded or cropped to just what the windows cover.
tn_tensor *tn_onnx_covered(tn_tensor *x, const tn_onnx_sliding *self, tn_tensor *value);

// A view of that as [batch, channels, taps..., windows...].
tn_tensor *tn_onnx_unfolded(tn_tensor *x, const tn_onnx_sliding *self);

// The bias may be tn_absent.
tn_tensor *tn_onnx_convolved(tn_tensor *x, tn_tensor *weight, tn_tensor *bias, const tn_onnx_sliding *self,
                             int64_t groups);

#endif

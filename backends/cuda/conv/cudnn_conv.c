// Convolution by cuDNN. Tensor cores want the channels last, and its other kernels want them first. So a plan depends
// on the sizes and the dtype but not on the layouts, and an operand that lies otherwise is staged.
#include "backends/cuda/conv/conv.h"
#include "backends/cuda/cudnn/plans.h"

typedef struct {
  int64_t found, dtype, uses_tensor_cores;
  tn_cudnn_layout layouts[TN_CONV_TENSORS];
  int64_t strides[TN_SPATIAL_AXES], dilations[TN_SPATIAL_AXES], before[TN_SPATIAL_AXES], after[TN_SPATIAL_AXES];
} description;

static const struct {
  cudnnBackendDescriptorType_t kind;
  cudnnBackendAttributeName_t tensors[TN_CONV_TENSORS], settings, alpha, beta;
} operations[TN_CONV_TENSORS] = {
#define OPERATION(kind, name, y, x, w)                                                            \
  {CUDNN_BACKEND_OPERATION_CONVOLUTION_##kind##_DESCRIPTOR,                                       \
   {CUDNN_ATTR_OPERATION_CONVOLUTION_##name##_##y, CUDNN_ATTR_OPERATION_CONVOLUTION_##name##_##x, \
    CUDNN_ATTR_OPERATION_CONVOLUTION_##name##_##w},                                               \
   CUDNN_ATTR_OPERATION_CONVOLUTION_##name##_CONV_DESC,                                           \
   CUDNN_ATTR_OPERATION_CONVOLUTION_##name##_ALPHA,                                               \
   CUDNN_ATTR_OPERATION_CONVOLUTION_##name##_BETA}
    OPERATION(FORWARD, FORWARD, Y, X, W),
    OPERATION(BACKWARD_DATA, BWD_DATA, DY, DX, W),
    OPERATION(BACKWARD_FILTER, BWD_FILTER, DY, X, DW),
};

static cudnnBackendDescriptor_t describe_sliding(const description *self, tn_cudnn_graph *graph) {
  const int64_t axes = self->layouts[0].rank - 2;
  const cudnnDataType_t sums = tn_cudnn_type(tn_working_dtype((tn_dtype)self->dtype));
  cudnnBackendDescriptor_t sliding = TN_CUDNN_CREATE(graph, CONVOLUTION);
  TN_CUDNN_SET(graph, sliding, CONVOLUTION_COMP_TYPE, DATA_TYPE, 1, &sums);
  TN_CUDNN_SET(graph, sliding, CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, 1,
               &(cudnnConvolutionMode_t){CUDNN_CROSS_CORRELATION});
  TN_CUDNN_SET(graph, sliding, CONVOLUTION_SPATIAL_DIMS, INT64, 1, &axes);
  TN_CUDNN_SET(graph, sliding, CONVOLUTION_PRE_PADDINGS, INT64, axes, self->before);
  TN_CUDNN_SET(graph, sliding, CONVOLUTION_POST_PADDINGS, INT64, axes, self->after);
  TN_CUDNN_SET(graph, sliding, CONVOLUTION_DILATIONS, INT64, axes, self->dilations);
  TN_CUDNN_SET(graph, sliding, CONVOLUTION_FILTER_STRIDES, INT64, axes, self->strides);
  tn_cudnn_finalize(graph, sliding);
  return sliding;
}

// The groups follow from the channels of x and of w. A Fourier transform would spread one NaN over a whole channel,
// and Winograd's method loses digits that only float32 has to spare.
static void describe_graph(const void *described, tn_cudnn_graph *graph) {
  const description *self = described;
  const tn_dtype dtype = (tn_dtype)self->dtype;
  graph->refused_notes |= 1 << CUDNN_NUMERICAL_NOTE_FFT;
  if (self->uses_tensor_cores) graph->refused_notes |= 1 << CUDNN_NUMERICAL_NOTE_WINOGRAD;
  if (!self->uses_tensor_cores && dtype == TN_F32) graph->refused_notes |= 1 << CUDNN_NUMERICAL_NOTE_TENSOR_CORE;
  cudnnBackendDescriptor_t operation = tn_cudnn_create(graph, operations[self->found].kind);
  tn_cudnn_link(graph, operation, operations[self->found].settings, describe_sliding(self, graph));
  for (int i = 0; i < TN_CONV_TENSORS; i++) {
    const tn_cudnn_tensor tensor =
        (i == self->found ? tn_cudnn_output : tn_cudnn_input)(graph, i, dtype, self->layouts[i]);
    tn_cudnn_link(graph, operation, operations[self->found].tensors[i], tensor.descriptor);
  }
  for (int factor = 0; factor < 2; factor++) {
    const cudnnBackendAttributeName_t name = factor ? operations[self->found].alpha : operations[self->found].beta;
    if (dtype == TN_F64) tn_cudnn_set(graph, operation, name, CUDNN_TYPE_DOUBLE, 1, &(double){factor});
    if (dtype != TN_F64) tn_cudnn_set(graph, operation, name, CUDNN_TYPE_FLOAT, 1, &(float){(float)factor});
  }
  tn_cudnn_add_operation(graph, operation);
}

static tn_cudnn_layout layout_of(const tn_convolution_call *call, tn_conv_tensor which, int first_axis, bool is_last) {
  const tn_tensor *tensor = call->tensors[which];
  const tn_image_axes axes = tn_conv_axes(which);
  tn_cudnn_layout layout = {2, .sizes = {tn_count_along(tensor, 0, axes.first_channel),
                                         tn_count_along(tensor, axes.first_channel, axes.first_position)}};
  for (int axis = first_axis; axis < TN_SPATIAL_AXES; axis++)
    layout.sizes[layout.rank++] = tn_conv_extent(call, which, axis);
  int64_t stride = is_last ? layout.sizes[1] : 1;
  for (int64_t axis = layout.rank - 1; axis > 1; stride *= layout.sizes[axis--]) layout.strides[axis] = stride;
  layout.strides[1] = is_last ? 1 : stride;
  layout.strides[0] = is_last ? stride : stride * layout.sizes[1];
  return layout;
}

// cuDNN finds the count of windows from the padding. It has more engines where that is the same on both sides.
static bool describe(description *self, const tn_convolution_call *call, bool allows_tf32) {
  const tn_dtype dtype = call->tensors[0]->dtype;
  const int first_axis = tn_is_spare_axis(call, 0);
  *self = (description){call->found, dtype, .uses_tensor_cores = tn_is_half(dtype) || (dtype == TN_F32 && allows_tf32)};
  for (int i = 0; i < TN_CONV_TENSORS; i++)
    self->layouts[i] = layout_of(call, (tn_conv_tensor)i, first_axis, self->uses_tensor_cores);
  for (int axis = first_axis, own = 0; axis < TN_SPATIAL_AXES; axis++, own++) {
    const tn_sliding sliding = call->settings->axes[axis];
    const int64_t positions = tn_conv_extent(call, TN_CONV_X, axis);
    const tn_reach reach = tn_reach_of(sliding, tn_conv_extent(call, TN_CONV_W, axis), 0,
                                       tn_conv_extent(call, TN_CONV_Y, axis), positions);
    const int64_t least = reach.first + reach.size - positions, most = least + sliding.stride - 1;
    if (sliding.before < 0 || most < 0 || reach.size + sliding.stride > INT32_MAX) return false;
    self->strides[own] = sliding.stride, self->dilations[own] = sliding.dilation, self->before[own] = sliding.before;
    self->after[own] = tn_larger(tn_smaller(sliding.before, most), least);
  }
  return true;
}

static tn_cudnn_problem problem_of(const description *self) {
  return (tn_cudnn_problem){describe_graph, self, sizeof *self};
}

// A graph may be run with TF32 switched either way, so it is the plan without it that there has to be.
bool tn_cudnn_conv_suits(const tn_convolution_call *call) {
  description self;
  return describe(&self, call, false) && tn_cudnn_suits(tn_device(call->tensors[0]), problem_of(&self));
}

bool tn_cudnn_conv_accepts(tn_gpu *gpu, const tn_convolution_call *call) {
  description self;
  return describe(&self, call, false) && tn_cudnn_accepts(gpu, problem_of(&self));
}

bool tn_cudnn_conv_is_channels_last(const tn_convolution_call *call) {
  description self;
  return describe(&self, call, call->settings->allows_tf32) && self.uses_tensor_cores;
}

tensor_status tn_run_cudnn_conv(tn_gpu *gpu, const tn_convolution_call *call) {
  description self;
  describe(&self, call, call->settings->allows_tf32);
  if (self.dtype == TN_F32 && self.uses_tensor_cores && !tn_cudnn_accepts(gpu, problem_of(&self)))
    describe(&self, call, false);
  tn_image images[TN_CONV_TENSORS];  // the one to find comes first
  for (int i = 0; i < TN_CONV_TENSORS; i++) {
    const tn_conv_tensor which = (tn_conv_tensor)((call->found + i) % TN_CONV_TENSORS);
    images[i] = (tn_image){call->tensors[which], tn_conv_axes(which), .is_channels_last = self.uses_tensor_cores};
  }
  tensor_status status = tn_open_images(gpu, images, TN_CONV_TENSORS, 1);
  void *addresses[TN_CONV_TENSORS];
  for (int i = 0; i < TN_CONV_TENSORS; i++) addresses[(call->found + i) % TN_CONV_TENSORS] = images[i].data;
  status = status ?: tn_cudnn_run(gpu, problem_of(&self), addresses);
  if (status == TENSOR_OK && call->bias) status = tn_add_bias(gpu, &images[0], call->bias);
  return tn_close_images(gpu, images, TN_CONV_TENSORS, 1, status);
}

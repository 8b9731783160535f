// A fused kernel does at once what is otherwise made of primitives. A backend may have any of them, for any cases: what
// its kernel does not suit is left to the operation's composite definition. The headers beside this one say what each
// kernel's operands and settings are.
#ifndef TENUTO_CORE_KERNELS_FUSED_H
#define TENUTO_CORE_KERNELS_FUSED_H

#include "core/kernels/backend.h"

// Each has its name in tn_fused_name.
typedef enum {
  TN_FUSED_QUANTIZE,
  TN_FUSED_EXPAND,
  TN_FUSED_QUANTIZED_PRODUCT,
  TN_FUSED_SOFTMAX,
  TN_FUSED_SOFTMAX_GRADIENT,
  TN_FUSED_SORT,
  TN_FUSED_SELECT,
  TN_FUSED_RUNNING_EXTREME,
  TN_FUSED_COMPRESS,
  TN_FUSED_ADD_ROWS,
  TN_FUSED_NORM,
  TN_FUSED_NORM_GRADIENTS,
  TN_FUSED_ROPE,
  TN_FUSED_ROPE_TABLE,
  TN_FUSED_DROPOUT,
  TN_FUSED_ATTENTION,
  TN_FUSED_ATTENTION_GRADIENTS,
  TN_FUSED_CROSS_ENTROPY,
  TN_FUSED_CROSS_ENTROPY_GRADIENT,
  TN_FUSED_UPDATE,
  TN_FUSED_POWER_SUM,
  TN_FUSED_CLIP,
  TN_FUSED_CONV,
  TN_FUSED_CONV_LAYER,
  TN_FUSED_CONV_INPUT_GRADIENT,
  TN_FUSED_CONV_WEIGHT_GRADIENT,
  TN_FUSED_POOL,
  TN_FUSED_POOL_GRADIENT,
  TN_FUSED_POOL_INDICES,
  TN_FUSED_UNFOLD,
  TN_FUSED_FOLD,
  TN_FUSED_RESAMPLE,
  TN_FUSED_GRID_SAMPLE,
  TN_FUSED_GRID_SAMPLE_GRADIENTS,
  TN_FUSED_CHANNEL_MOMENTS,
  TN_FUSED_CHANNEL_NORM,
  TN_FUSED_CHANNEL_NORM_GRADIENT,
  TN_FUSED_LINALG,
  TN_FUSED_FFT,
  TN_FUSED_FIR,
  TN_FUSED_MOMENT,
  TN_FUSED_STAGES,
  TN_FUSED_RECURRENCE,
  TN_FUSED_RECURRENCE_GRADIENTS,
  TN_FUSED_COUNT,
} tn_fused_id;

static inline const char *tn_fused_name(tn_fused_id id) {
  static const char *const names[TN_FUSED_COUNT] = {
      [TN_FUSED_QUANTIZE] = "quantize",
      [TN_FUSED_EXPAND] = "expand",
      [TN_FUSED_QUANTIZED_PRODUCT] = "quantized_product",
      [TN_FUSED_SOFTMAX] = "softmax",
      [TN_FUSED_SOFTMAX_GRADIENT] = "softmax_gradient",
      [TN_FUSED_SORT] = "sort",
      [TN_FUSED_SELECT] = "select",
      [TN_FUSED_RUNNING_EXTREME] = "running_extreme",
      [TN_FUSED_COMPRESS] = "compress",
      [TN_FUSED_ADD_ROWS] = "add_rows",
      [TN_FUSED_NORM] = "norm",
      [TN_FUSED_NORM_GRADIENTS] = "norm_gradients",
      [TN_FUSED_ROPE] = "rope",
      [TN_FUSED_ROPE_TABLE] = "rope_table",
      [TN_FUSED_DROPOUT] = "dropout",
      [TN_FUSED_ATTENTION] = "attention",
      [TN_FUSED_ATTENTION_GRADIENTS] = "attention_gradients",
      [TN_FUSED_CROSS_ENTROPY] = "cross_entropy",
      [TN_FUSED_CROSS_ENTROPY_GRADIENT] = "cross_entropy_gradient",
      [TN_FUSED_UPDATE] = "update",
      [TN_FUSED_POWER_SUM] = "power_sum",
      [TN_FUSED_CLIP] = "clip",
      [TN_FUSED_CONV] = "convolution",
      [TN_FUSED_CONV_LAYER] = "convolution_layer",
      [TN_FUSED_CONV_INPUT_GRADIENT] = "convolution_input_gradient",
      [TN_FUSED_CONV_WEIGHT_GRADIENT] = "convolution_weight_gradient",
      [TN_FUSED_POOL] = "pool",
      [TN_FUSED_POOL_GRADIENT] = "pool_gradient",
      [TN_FUSED_POOL_INDICES] = "pool_indices",
      [TN_FUSED_UNFOLD] = "unfold",
      [TN_FUSED_FOLD] = "fold",
      [TN_FUSED_RESAMPLE] = "resample",
      [TN_FUSED_GRID_SAMPLE] = "grid_sample",
      [TN_FUSED_GRID_SAMPLE_GRADIENTS] = "grid_sample_gradients",
      [TN_FUSED_CHANNEL_MOMENTS] = "channel_moments",
      [TN_FUSED_CHANNEL_NORM] = "channel_norm",
      [TN_FUSED_CHANNEL_NORM_GRADIENT] = "channel_norm_gradient",
      [TN_FUSED_LINALG] = "linalg",
      [TN_FUSED_FFT] = "fft",
      [TN_FUSED_FIR] = "fir",
      [TN_FUSED_MOMENT] = "moment",
      [TN_FUSED_STAGES] = "stages",
      [TN_FUSED_RECURRENCE] = "recurrence",
      [TN_FUSED_RECURRENCE_GRADIENTS] = "recurrence_gradients",
  };
  return names[id];
}

enum { TN_MAX_FUSED_INPUTS = 8, TN_MAX_FUSED_OUTPUTS = 6 };

// An operand that is absent or not wanted is NULL. There is at least one output, and none is empty. In a graph the
// operands have no elements yet, so whether a kernel suits depends on their dtypes and layouts alone. When that is
// asked before the outputs are made, an input stands in for them.
struct tn_fused_call {
  tn_fused_id id;
  bool updates;  // it changes its outputs, and does not replace them
  const tn_tensor *inputs[TN_MAX_FUSED_INPUTS], *outputs[TN_MAX_FUSED_OUTPUTS];
  // A graph copies and compares these bytes, so they hold no pointer and no padding.
  const void *settings;
  size_t settings_bytes;
  // A kernel whose contract says so takes a batch: this call, and as many more that follow it in an array. They have
  // one id, one device and equal settings, and the backend may run them in any order or at once.
  int32_t more;
};

static inline const tn_tensor *tn_first_output(const tn_fused_call *call) {
  const tn_tensor *const *output = call->outputs;
  while (!*output) output++;
  return *output;
}

#endif

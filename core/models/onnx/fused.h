// The operators that fusion.c puts in the place of several nodes. Where the
// tensors turn out not to fit its kernel it gives tn_absent, and the interpreter runs the nodes that it stands for.
#ifndef TENUTO_CORE_MODELS_ONNX_FUSED_H
#define TENUTO_CORE_MODELS_ONNX_FUSED_H

#include "core/models/onnx/operator.h"

// x, a weight of [inputs, outputs], and a bias.
extern const tn_onnx_operator tn_onnx_fused_linear;

// x, and an optional weight and bias. The attributes are "axis" and "epsilon".
extern const tn_onnx_operator tn_onnx_fused_layer_norm, tn_onnx_fused_rms_norm;

// x.
extern const tn_onnx_operator tn_onnx_fused_gelu, tn_onnx_fused_gelu_tanh;

// y and x.
extern const tn_onnx_operator tn_onnx_fused_atan2;

// The attributes are the softmax's "axis", "to" if there were casts, and "keeps", which says whether a score stays
// where the condition is true or where it is false.
extern const tn_onnx_operator tn_onnx_fused_attention;

enum {
  TN_ONNX_QUERY,
  TN_ONNX_TRANSPOSED_KEY,
  TN_ONNX_VALUE,
  TN_ONNX_QUERY_SCALE,
  TN_ONNX_KEY_SCALE,
  TN_ONNX_SCALE,
  TN_ONNX_DIVISOR,
  TN_ONNX_CONDITION,
  TN_ONNX_FILLER,
  TN_ONNX_ADDEND,
  TN_ONNX_MOST_FUSED_INPUTS
};

#endif

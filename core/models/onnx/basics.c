// The operators from which folding starts. The interpreter also has Constant, Identity, If, Loop, Scan and those of
// sequences.
#include "core/models/onnx/operator.h"

static int64_t clamped_axis(int64_t axis, int64_t rank) {
  if (axis < 0) axis += rank;
  return axis < 0 ? 0 : axis < rank ? axis : rank;
}

static tn_tensor *shape(tn_onnx_call *call) {
  tn_shape whole = tn_shape_of(&call->inputs[0]->layout);
  int64_t start = clamped_axis(tn_onnx_integer(call, "start", 0), whole.rank);
  int64_t end = clamped_axis(tn_onnx_integer(call, "end", whole.rank), whole.rank);
  return tn_onnx_tensor_of(call, whole.sizes + start, TN_LIST(end > start ? end - start : 0), TN_I64);
}

static tn_tensor *size(tn_onnx_call *call) {
  return tn_onnx_tensor_of(call, &call->inputs[0]->layout.count, (tn_list){0}, TN_I64);
}

// clang-format off
TN_ONNX_FAMILY(basics,
  {"Shape", shape, .inputs = 1, .shape_only = 1},
  {"Size", size, .inputs = 1, .shape_only = 1},
);
// clang-format on

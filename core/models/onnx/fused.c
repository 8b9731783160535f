#include "core/models/onnx/fused.h"

#include <math.h>

static int64_t size_from_end(const tn_tensor *x, int axis) { return tn_size(x, x->layout.rank + axis); }

static bool has_floats(const tn_tensor *x) {
  return tn_dtype_kind(x->dtype) == TENSOR_KIND_REAL && x->layout.rank && x->layout.count;
}

static bool is_vector_of(const tn_tensor *x, int64_t length) { return x->layout.rank == 1 && tn_size(x, 0) == length; }

static bool is_last_axis(tn_onnx_call *call, const tn_tensor *x) {
  double axis = tn_onnx_real(call, "axis", -1);
  return axis == -1 || axis == x->layout.rank - 1;
}

static tn_tensor *linear(tn_onnx_call *call) {
  tn_tensor *x = call->inputs[0], *weight = call->inputs[1], *bias = call->inputs[2];
  bool fits = has_floats(x) && weight->layout.rank == 2 && tn_size(weight, 0) == size_from_end(x, -1) &&
              is_vector_of(bias, tn_size(weight, 1));
  return fits ? tn_linear(x, tn_transpose(weight, 0, 1), bias) : &tn_absent;
}

static tn_tensor *norm(tn_onnx_call *call) {
  tn_tensor *x = call->inputs[0];
  if (!has_floats(x) || !is_last_axis(call, x)) return &tn_absent;
  for (int i = 1; i <= 2; i++) {
    if (call->inputs[i] && (!is_vector_of(call->inputs[i], size_from_end(x, -1)) || call->inputs[i]->dtype != x->dtype))
      return &tn_absent;
  }
  tn_list shape = TN_LIST(size_from_end(x, -1));
  double epsilon = tn_onnx_real(call, "epsilon", 0);
  if (call->node->op == &tn_onnx_fused_rms_norm)
    return tn_rms_norm(x, shape, tn_onnx_optional(call, 1), tn_real_number(epsilon));
  return tn_layer_norm(x, shape, tn_onnx_optional(call, 1), tn_onnx_optional(call, 2), epsilon);
}

static tn_tensor *gelu(tn_onnx_call *call) {
  return has_floats(call->inputs[0]) ? tn_gelu(call->inputs[0], call->node->op->variant) : &tn_absent;
}

// The nodes give -pi on the negative axis, and so does this. At the origin they give NaN where PyTorch gave 0, and
// speech models, which take the phase of silence, come to that wherever a transform is exact.
static tn_tensor *angle(tn_onnx_call *call) {
  tn_tensor *y = call->inputs[0], *x = call->inputs[1], *zero = tn_integer(0);
  if (!has_floats(y) || !has_floats(x)) return &tn_absent;
  tn_tensor *is_flat = tn_equal(y, zero), *is_left = tn_less(x, zero);
  tn_tensor *found = tn_atan2(y, tn_where(tn_logical_and(is_flat, tn_equal(x, zero)), tn_integer(1), x));
  return tn_where(tn_logical_and(is_flat, is_left), tn_negative(tn_abs(found)), found);
}

static bool suits_attention(tn_onnx_call *call) {
  const tn_tensor *query = call->inputs[TN_ONNX_QUERY], *key = call->inputs[TN_ONNX_TRANSPOSED_KEY],
                  *value = call->inputs[TN_ONNX_VALUE];
  int rank = query->layout.rank;
  for (int i = 0; i <= TN_ONNX_VALUE; i++) {
    const tn_tensor *x = call->inputs[i];
    if (!has_floats(x) || x->dtype != query->dtype || x->layout.rank != rank || rank < 2) return false;
    for (int axis = 0; axis < rank - 2; axis++) {
      if (tn_size(x, axis) != tn_size(query, axis)) return false;
    }
  }
  tn_layout scores;
  tn_layout_copy(&scores, &query->layout);
  scores.axes[rank - 1].size = size_from_end(key, -1);
  for (int i = TN_ONNX_QUERY_SCALE; i < TN_ONNX_MOST_FUSED_INPUTS; i++) {
    const tn_tensor *x = call->inputs[i];
    if (x && (x->dtype != (i == TN_ONNX_CONDITION ? TN_BOOL : query->dtype) || !tn_broadcasts_to(&x->layout, &scores)))
      return false;
    if (x && i != TN_ONNX_CONDITION && i != TN_ONNX_ADDEND && x->layout.count != 1) return false;
  }
  double type = (double)tn_onnx_data_type(query->dtype);
  return size_from_end(query, -1) == size_from_end(key, -2) && size_from_end(key, -1) == size_from_end(value, -2) &&
         is_last_axis(call, query) && tn_onnx_real(call, "to", type) == type;
}

static tn_tensor *attention(tn_onnx_call *call) {
  if (!suits_attention(call)) return &tn_absent;
  double scale = 1, filler = -INFINITY;
  for (int i = TN_ONNX_QUERY_SCALE; i <= TN_ONNX_DIVISOR; i++) {
    double factor = 1;
    if (tn_onnx_read_real(call, i, &factor) != TENSOR_OK) return NULL;
    scale = i == TN_ONNX_DIVISOR ? scale / factor : scale * factor;
  }
  if (tn_onnx_read_real(call, TN_ONNX_FILLER, &filler) != TENSOR_OK) return NULL;
  // To put a number in a score's place is to add it only if it dwarfs the score.
  if (!isfinite(scale) || scale <= 0 || !(filler < -1e30)) return &tn_absent;
  tn_tensor *mask = tn_onnx_optional(call, TN_ONNX_ADDEND), *condition = call->inputs[TN_ONNX_CONDITION];
  if (condition) {
    tn_tensor *zero = tn_real_number(0), *filled = call->inputs[TN_ONNX_FILLER];
    filled = tn_onnx_real(call, "keeps", 0) ? tn_where(condition, zero, filled) : tn_where(condition, filled, zero);
    mask = mask == &tn_absent ? filled : tn_add(filled, mask);
  }
  return tn_scaled_dot_product_attention(call->inputs[TN_ONNX_QUERY],
                                         tn_matrix_transpose(call->inputs[TN_ONNX_TRANSPOSED_KEY]),
                                         call->inputs[TN_ONNX_VALUE], mask, 0, false, tn_real_number(scale), false,
                                         TN_ATTENTION_CAUSAL_ALIGNMENT_UPPER_LEFT);
}

const tn_onnx_operator tn_onnx_fused_linear = {"linear", linear, .domain = "fused"};
const tn_onnx_operator tn_onnx_fused_layer_norm = {"layer_norm", norm, .domain = "fused"};
const tn_onnx_operator tn_onnx_fused_rms_norm = {"rms_norm", norm, .domain = "fused"};
const tn_onnx_operator tn_onnx_fused_gelu = {"gelu", gelu, .domain = "fused", .variant = TN_GELU_APPROXIMATE_NONE};
const tn_onnx_operator tn_onnx_fused_gelu_tanh = {"gelu", gelu, .domain = "fused", .variant = TN_GELU_APPROXIMATE_TANH};
const tn_onnx_operator tn_onnx_fused_atan2 = {"atan2", angle, .domain = "fused"};
const tn_onnx_operator tn_onnx_fused_attention = {"attention", attention, .domain = "fused"};

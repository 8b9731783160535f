// The fused operators that ONNX Runtime's optimizer writes into encoders.
#include <math.h>

#include "core/models/onnx/operators/operands.h"

static tn_tensor *plus(tn_tensor *x, tn_tensor *addend) { return addend ? tn_add(x, addend) : x; }

// ---- Activations and products ----

static tn_tensor *gelu(tn_onnx_call *call) {
  return tn_gelu(plus(call->inputs[0], call->inputs[1]), call->node->op->variant);
}

static tn_tensor *quick_gelu(tn_onnx_call *call) {
  return tn_multiply(call->inputs[0], tn_sigmoid(tn_multiply(call->inputs[0], tn_onnx_number(call, "alpha", 1.702F))));
}

static void check_matmul(tn_onnx_call *call) {
  if (tn_onnx_integer(call, "transBatchA", 0) || tn_onnx_integer(call, "transBatchB", 0))
    tn_onnx_refuse(call, "transposed batches");
}

static tn_tensor *factor(tn_onnx_call *call, int input, const char *flag) {
  tn_tensor *x = call->inputs[input];
  return tn_onnx_integer(call, flag, 0) && x->layout.rank > 1 ? tn_matrix_transpose(x) : x;
}

static tn_tensor *fused_matmul(tn_onnx_call *call) {
  return tn_multiply(tn_matmul(factor(call, 0, "transA"), factor(call, 1, "transB")), tn_onnx_number(call, "alpha", 1));
}

// ---- Norms ----

enum { LAYER_NORM, RMS_NORM };
enum { MEAN = 1, INVERSE_DEVIATION, SUM };

static tn_tensor *normed(tn_onnx_call *call, tn_tensor *x, tn_tensor *weight, tn_tensor *bias, double usual_epsilon) {
  if (!x) return NULL;
  TN_TRY_NULL(tn_onnx_check_rank(x, "input", 1, TENSOR_MAX_RANK));
  tn_list width = TN_LIST(tn_size(x, x->layout.rank - 1));
  double epsilon = tn_onnx_real(call, "epsilon", usual_epsilon);
  if (call->node->op->variant == RMS_NORM) return tn_rms_norm(x, width, weight, tn_real_number(epsilon));
  return tn_layer_norm(x, width, weight, bias, epsilon);
}

static void check_norm(tn_onnx_call *call) {
  if (tn_onnx_wants(call, MEAN) || tn_onnx_wants(call, INVERSE_DEVIATION))
    tn_onnx_refuse(call, "its statistics as outputs");
  if (tn_onnx_integer(call, "axis", -1) != -1) tn_onnx_refuse(call, "an axis other than -1");
}

static tn_tensor *simplified_norm(tn_onnx_call *call) {
  return normed(call, call->inputs[0], call->inputs[1], NULL, 1e-5F);
}

static tn_tensor *skip_norm(tn_onnx_call *call) {
  tn_tensor *bias = call->inputs[call->node->op->variant == RMS_NORM ? 3 : 4];
  call->outputs[SUM] = tn_add(plus(call->inputs[0], bias), call->inputs[1]);
  return normed(call, call->outputs[SUM], call->inputs[2], tn_onnx_optional(call, 3), 1e-12F);
}

static tn_tensor *rows_of(tn_tensor *table, tn_tensor *ids) { return tn_embedding(ids, table, TENSOR_NO_BOUND); }

static tn_tensor *embed_and_norm(tn_onnx_call *call) {
  enum { IDS, SEGMENT_IDS, WORDS, POSITIONS, SEGMENTS, WEIGHT, BIAS, MASK, POSITION_IDS };
  tn_tensor **inputs = call->inputs;
  TN_TRY_NULL(tn_onnx_check_rank(inputs[IDS], "ids", 2, 2));
  if (!inputs[WORDS] || !inputs[POSITIONS] || !inputs[SEGMENTS] != !inputs[SEGMENT_IDS])
    return tn_fail_null(TENSOR_ERROR_ARGUMENT, "a table or its ids are missing");
  tn_tensor *positions = inputs[POSITION_IDS] ?: tn_counting(tn_size(inputs[IDS], 1), call->device);
  tn_tensor *sum = tn_add(rows_of(inputs[WORDS], inputs[IDS]), rows_of(inputs[POSITIONS], positions));
  call->outputs[2] = sum = inputs[SEGMENTS] ? tn_add(sum, rows_of(inputs[SEGMENTS], inputs[SEGMENT_IDS])) : sum;
  call->outputs[1] = inputs[MASK] ? tn_sum(tn_equal(inputs[MASK], tn_integer(1)), TN_LIST(1), false, TN_I32)
                                  : tn_zeros(TN_LIST(tn_size(inputs[IDS], 0)), TN_I32, call->device);
  return normed(call, sum, tn_onnx_optional(call, WEIGHT), tn_onnx_optional(call, BIAS), 1e-12F);
}

// ---- Attention ----

enum { PROJECTED, GIVEN };

static bool has_input(const tn_onnx_call *call, int input) {
  return input < call->input_count && call->node->inputs.items[input] != TN_ONNX_NO_VALUE;
}

static void check_attention(tn_onnx_call *call) {
  bool is_projected = call->node->op->variant == PROJECTED;
  tn_onnx_require(call, "num_heads");
  if (has_input(call, is_projected ? 4 : 6) || tn_onnx_wants(call, 1)) tn_onnx_refuse(call, "a cache");
  if (!is_projected && !(has_input(call, 1) && has_input(call, 2))) tn_onnx_refuse(call, "packed inputs");
  if (tn_onnx_integer(call, "do_rotary", 0)) tn_onnx_refuse(call, "do_rotary");
}

// From [batch, tokens, heads * width].
static tn_tensor *in_heads(tn_onnx_call *call, tn_tensor *x) {
  if (!x || x->layout.rank == 4) return x;
  TN_TRY_NULL(tn_onnx_check_rank(x, "input", 3, 3));
  return tn_transpose(tn_reshape(x, TN_LIST(tn_size(x, 0), tn_size(x, 1), tn_onnx_integer(call, "num_heads", 1), -1)),
                      1, 2);
}

// The padding is how many keys each sequence has, or is 0 for those that are hidden from all or from each query.
static tn_tensor *addend_for(tn_onnx_call *call, tn_tensor *padding, const tn_tensor *key) {
  TN_TRY_NULL(tn_onnx_check_rank(padding, "mask", 1, 3));
  if (padding->layout.rank == 1) {
    TN_TRY_NULL(tn_onnx_check_shape(padding, "lengths", TN_LIST(tn_size(key, 0))));
    padding = tn_less(tn_counting(tn_size(key, 2), call->device), tn_expand_dims(padding, TN_LIST(1)));
  }
  if (padding)
    padding = padding->layout.rank == 2 ? tn_expand_dims(padding, TN_LIST(1, 2)) : tn_expand_dims(padding, TN_LIST(1));
  return tn_onnx_as(tn_where(tn_greater(padding, tn_integer(0)), tn_real_number(0),
                             tn_onnx_number(call, "mask_filter_value", -10000)),
                    key->dtype);
}

static tn_tensor *attend(tn_onnx_call *call, tn_tensor **operands, tn_tensor *padding, tn_tensor *bias) {
  for (int i = 0; i < 3; i++) {
    if (!(operands[i] = in_heads(call, operands[i]))) return NULL;
  }
  tn_tensor *mask = padding ? plus(addend_for(call, padding, operands[1]), bias) : bias ?: &tn_absent;
  tn_tensor *scale = tn_onnx_real(call, "scale", 0) != 0 ? tn_onnx_number(call, "scale", 0) : &tn_absent;
  tn_tensor *y = tn_scaled_dot_product_attention(operands[0], operands[1], operands[2], mask, 0,
                                                 tn_onnx_integer(call, "unidirectional", 0), scale, false,
                                                 TN_ATTENTION_CAUSAL_ALIGNMENT_UPPER_LEFT);
  return tn_flatten(tn_transpose(y, 1, 2), 2, 3);
}

// The three stretches of the last axis that belong to the query, the key and the value.
static tensor_status split_in_three(tn_tensor *x, const int64_t *widths, tn_tensor **parts) {
  int64_t start = 0, whole = tn_size(x, x->layout.rank - 1);
  for (int i = 0; i < 3; start += widths[i++]) {
    if (widths[i] < 1 || widths[i] > whole - start || (i == 2 && start + widths[i] != whole))
      return tn_fail(TENSOR_ERROR_SHAPE, "%s does not divide into a query, a key and a value", tn_describe(x).text);
    if (!(parts[i] = tn_range(x, -1, start, start + widths[i]))) return tn_failure();
  }
  return TENSOR_OK;
}

static tn_tensor *attention(tn_onnx_call *call) {
  TN_TRY_NULL(tn_onnx_check_rank(call->inputs[0], "input", 3, 3));
  tn_tensor *projected = tn_linear(call->inputs[0], tn_matrix_transpose(call->inputs[1]), tn_onnx_optional(call, 2)),
            *operands[3];
  if (!projected) return NULL;
  tn_list widths = tn_onnx_integers(call, "qkv_hidden_sizes");
  int64_t third = tn_size(projected, 2) / 3;
  TN_TRY_NULL(
      split_in_three(projected, widths.length == 3 ? widths.items : (int64_t[]){third, third, third}, operands));
  return attend(call, operands, call->inputs[3], call->inputs[5]);
}

static tn_tensor *multi_head_attention(tn_onnx_call *call) {
  tn_tensor *operands[] = {call->inputs[0], call->inputs[1], call->inputs[2]}, *bias = call->inputs[3], *biases[3];
  int64_t widths[3];
  for (int i = 0; i < 3; i++) {
    TN_TRY_NULL(tn_onnx_check_rank(operands[i], "input", 3, i && !bias ? 4 : 3));
    widths[i] = tn_size(operands[i], 2);
  }
  if (bias) TN_TRY_NULL(tn_onnx_check_rank(bias, "bias", 1, 1) ?: split_in_three(bias, widths, biases));
  for (int i = 0; bias && i < 3; i++) operands[i] = tn_add(operands[i], biases[i]);
  return attend(call, operands, call->inputs[4], call->inputs[5]);
}

#define MICROSOFT .domain = "com.microsoft"

// clang-format off
TN_ONNX_FAMILY(microsoft,
  {"Attention", attention, .inputs = 2, .check = check_attention, MICROSOFT, .variant = PROJECTED},
  {"BiasGelu", gelu, .inputs = 2, MICROSOFT, .variant = TN_GELU_APPROXIMATE_NONE},
  {"EmbedLayerNormalization", embed_and_norm, .inputs = 1, MICROSOFT, .variant = LAYER_NORM},
  {"FastGelu", gelu, .inputs = 1, MICROSOFT, .variant = TN_GELU_APPROXIMATE_TANH},
  {"FusedMatMul", fused_matmul, .inputs = 2, .check = check_matmul, MICROSOFT},
  {"Gelu", gelu, .inputs = 1, MICROSOFT, .variant = TN_GELU_APPROXIMATE_NONE},
  {"MultiHeadAttention", multi_head_attention, .inputs = 1, .check = check_attention, MICROSOFT, .variant = GIVEN},
  {"QuickGelu", quick_gelu, .inputs = 1, MICROSOFT},
  {"SimplifiedLayerNormalization", simplified_norm, .inputs = 2, .check = check_norm, .variant = RMS_NORM},
  {"SkipLayerNormalization", skip_norm, .inputs = 3, .check = check_norm, MICROSOFT, .variant = LAYER_NORM},
  {"SkipSimplifiedLayerNormalization", skip_norm, .inputs = 3, .check = check_norm, MICROSOFT, .variant = RMS_NORM},
);
// clang-format on

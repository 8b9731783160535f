// Attention and rotary position embedding. Operands are [batch, heads, tokens, width], or [batch, tokens, heads *
// width].
#include <math.h>

#include "core/kernels/rope.h"
#include "core/models/onnx/operators/operands.h"

enum { BATCH, HEADS, TOKENS, WIDTH, RANK };

static tn_tensor *with_heads(tn_onnx_call *call, int input, const char *attribute) {
  tn_tensor *x = call->inputs[input];
  TN_TRY_NULL(tn_onnx_check_rank(x, "input", RANK - 1, RANK));
  if (x->layout.rank == RANK) return x;
  int64_t heads = tn_onnx_integer(call, attribute, 0);
  if (heads < 1 || tn_size(x, 2) % heads) {
    return tn_fail_null(TENSOR_ERROR_SHAPE, "%s needs a %s that divides its last size", tn_describe(x).text, attribute);
  }
  return tn_transpose(tn_reshape(x, TN_LIST(tn_size(x, 0), tn_size(x, 1), heads, tn_size(x, 2) / heads)), 1, 2);
}

// The result in the form of the first input.
static tn_tensor *as_given(const tn_onnx_call *call, tn_tensor *y) {
  y = tn_onnx_as(y, call->inputs[0]->dtype);
  return call->inputs[0]->layout.rank == RANK ? y : tn_flatten(tn_transpose(y, 1, 2), 2, 3);
}

// ---- Attention ----

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, LENGTHS };
enum { PRESENT_KEY = 1, PRESENT_VALUE, SCORES };

// What qk_matmul_output_mode chooses among.
enum { AFTER_PRODUCT, AFTER_SOFTCAP, AFTER_MASK, AFTER_SOFTMAX, STAGES };

static int shown_stage(tn_onnx_call *call) {
  int64_t stage = tn_onnx_integer(call, "qk_matmul_output_mode", AFTER_PRODUCT);
  if (stage >= 0 && stage < STAGES) return (int)stage;
  tn_onnx_refuse(call, "qk_matmul_output_mode=%" PRId64, stage);
  return AFTER_PRODUCT;
}

// A softmax is never taken in less than float32.
static bool wants_float64(tn_onnx_call *call) { return tn_onnx_dtype(call, "softmax_precision", TN_F32) == TN_F64; }

// How far to one side of its own position a query sees, or -1 for no bound.
static int64_t window_of(tn_onnx_call *call, const char *side) {
  int64_t size = tn_onnx_integer(call, side, -1);
  if (size < -1) tn_onnx_refuse(call, "%s=%" PRId64, side, size);
  return size;
}

static void check_attention(tn_onnx_call *call) {
  window_of(call, "left_window_size");
  window_of(call, "right_window_size");
  shown_stage(call);
  wants_float64(call);
}

static tn_tensor *cached(tn_onnx_call *call, int input, int past) {
  tn_tensor *x = with_heads(call, input, "kv_num_heads");
  return call->inputs[past] ? tn_onnx_joined(call->inputs[past], x, TOKENS) : x;
}

static tn_tensor *hidden_value(const tn_tensor *mask) {
  return mask->dtype == TN_BOOL ? tn_truth(false) : tn_real_number(-INFINITY);
}

// The mask, which may be tn_absent, with the keys hidden that are not visible.
static tn_tensor *restricted(tn_tensor *mask, tn_tensor *is_visible) {
  if (!mask) return NULL;
  return mask == &tn_absent ? is_visible : tn_where(is_visible, mask, hidden_value(mask));
}

static tn_tensor *mask_of(tn_onnx_call *call, int64_t keys) {
  tn_tensor *mask = tn_onnx_optional(call, MASK);
  if (mask != &tn_absent) {
    if (tn_dtype_level(mask->dtype) == 1) mask = tn_astype(mask, TN_F32);
    TN_TRY_NULL(tn_onnx_check_rank(mask, "mask", 0, RANK));
    int rank = mask->layout.rank;
    int64_t widths[2 * RANK] = {0};
    if (rank && call->opset >= 24) widths[2 * rank - 1] = tn_larger(keys - tn_size(mask, rank - 1), 0);
    mask = tn_onnx_padded(mask, widths, TN_PAD_MODE_CONSTANT, hidden_value(mask));
  }
  if (!call->inputs[LENGTHS]) return mask;
  return restricted(mask, tn_less(tn_counting(keys, call->device), tn_onnx_along(call->inputs[LENGTHS], BATCH, RANK)));
}

// The mask, with the keys hidden that lie beyond a window. The queries follow the past, or else end with the lengths.
static tn_tensor *windowed(tn_onnx_call *call, tn_tensor *mask, int64_t queries, int64_t keys, bool is_causal) {
  int64_t left = window_of(call, "left_window_size"), right = is_causal ? 0 : window_of(call, "right_window_size");
  if (left < 0 && right < 0) return mask;
  tn_tensor *past = call->inputs[PAST_KEY], *lengths = call->inputs[LENGTHS];
  tn_tensor *first = lengths && !past ? tn_subtract(tn_onnx_along(lengths, BATCH, RANK), tn_integer(queries))
                                      : tn_integer(past ? tn_size(past, TOKENS) : 0);
  tn_tensor *positions = tn_add(tn_onnx_along(tn_counting(queries, call->device), 0, 2), first);
  tn_tensor *ahead = tn_subtract(tn_counting(keys, call->device), positions);
  if (left >= 0) mask = restricted(mask, tn_greater_equal(ahead, tn_integer(-left)));
  return right >= 0 ? restricted(mask, tn_less_equal(ahead, tn_integer(right))) : mask;
}

static tn_tensor *for_each_query_head(tn_tensor *x, int64_t heads) {
  int64_t own = tn_size(x, HEADS);
  if (own == heads) return x;
  if (!own || heads % own) {
    return tn_fail_null(TENSOR_ERROR_SHAPE, "%" PRId64 " query heads cannot share %" PRId64, heads, own);
  }
  tn_list shared = TN_LIST(tn_size(x, BATCH), own, heads / own, tn_size(x, TOKENS), tn_size(x, WIDTH));
  return tn_flatten(tn_broadcast_to(tn_expand_dims(x, TN_LIST(2)), shared), 1, 2);
}

// For what the fused kernel cannot do. As there, a query that sees no key gives zeros.
static tn_tensor *attend_by_parts(tn_onnx_call *call, tn_tensor *const *operands, double scale) {
  tn_tensor *query = operands[QUERY], *mask = operands[MASK], *stages[STAGES];
  tn_tensor *key = for_each_query_head(operands[KEY], tn_size(query, HEADS));
  tn_tensor *value = for_each_query_head(operands[VALUE], tn_size(query, HEADS));
  tn_dtype dtype = wants_float64(call) ? TN_F64 : tn_working_dtype(query->dtype);
  tn_tensor *scores = tn_matmul(tn_multiply(tn_onnx_as(query, dtype), tn_real_number(scale)), tn_matrix_transpose(key));
  stages[AFTER_PRODUCT] = scores;
  if (tn_onnx_real(call, "softcap", 0) > 0) {
    tn_tensor *cap = tn_onnx_number(call, "softcap", 0);
    scores = tn_multiply(tn_tanh(tn_divide(scores, cap)), cap);
  }
  stages[AFTER_SOFTCAP] = scores;
  if (mask != &tn_absent) scores = mask->dtype == TN_BOOL ? restricted(scores, mask) : tn_add(scores, mask);
  stages[AFTER_MASK] = scores;
  tn_tensor *is_visible = tn_not_equal(scores, tn_real_number(-INFINITY));
  scores = tn_where(tn_any(is_visible, TN_LIST(-1), true), scores, tn_integer(0));
  stages[AFTER_SOFTMAX] = tn_where(is_visible, tn_softmax(scores, -1), tn_integer(0));
  if (tn_onnx_wants(call, SCORES) && !(call->outputs[SCORES] = tn_onnx_as(stages[shown_stage(call)], query->dtype))) {
    return NULL;
  }
  return tn_matmul(stages[AFTER_SOFTMAX], value);
}

static tn_tensor *attention(tn_onnx_call *call) {
  tn_tensor *query = with_heads(call, QUERY, "q_num_heads");
  tn_tensor *key = call->outputs[PRESENT_KEY] = query ? cached(call, KEY, PAST_KEY) : NULL;
  tn_tensor *value = call->outputs[PRESENT_VALUE] = key ? cached(call, VALUE, PAST_VALUE) : NULL;
  if (!value) return NULL;
  int64_t queries = tn_size(query, TOKENS), keys = tn_size(key, TOKENS);
  int64_t past = call->inputs[PAST_KEY] ? tn_size(call->inputs[PAST_KEY], TOKENS) : 0;
  double scale = tn_onnx_real(call, "scale", 1 / sqrt((double)tn_size(query, WIDTH)));
  bool is_fused = !tn_onnx_wants(call, SCORES) && !(tn_onnx_real(call, "softcap", 0) > 0) && !wants_float64(call);
  bool is_causal = tn_onnx_integer(call, "is_causal", 0);
  bool is_aligned = is_fused && !call->inputs[LENGTHS] && (!past || past + queries == keys);  // as the kernel can
  tn_tensor *mask = windowed(call, mask_of(call, keys), queries, keys, is_causal && !is_aligned);
  if (!mask) return NULL;
  if (!is_fused) return as_given(call, attend_by_parts(call, (tn_tensor *[]){query, key, value, mask}, scale));
  tn_dtype dtype = query->dtype;
  if (key->dtype != dtype || value->dtype != dtype) dtype = value->dtype == TN_F64 ? TN_F64 : tn_working_dtype(dtype);
  int alignment = past ? TN_ATTENTION_CAUSAL_ALIGNMENT_LOWER_RIGHT : TN_ATTENTION_CAUSAL_ALIGNMENT_UPPER_LEFT;
  return as_given(
      call, tn_scaled_dot_product_attention(tn_onnx_as(query, dtype), tn_onnx_as(key, dtype), tn_onnx_as(value, dtype),
                                            mask, 0, is_causal && is_aligned, tn_real_number(scale), true, alignment));
}

// ---- Rotary position embedding ----

// The cosines or the sines of each token, to broadcast over the heads.
static tn_tensor *angles_table(tn_onnx_call *call, int input, const tn_tensor *x, int64_t pairs) {
  tn_tensor *table = call->inputs[input], *positions = call->inputs[3];
  if (positions) table = tn_embedding(positions, table, TENSOR_NO_BOUND);
  TN_TRY_NULL(tn_onnx_check_rank(table, "table of the tokens' angles", 3, 3));
  int64_t batch = tn_size(table, 0) == 1 ? 1 : tn_size(x, BATCH);
  TN_TRY_NULL(tn_onnx_check_shape(table, "table of the tokens' angles", TN_LIST(batch, tn_size(x, TOKENS), pairs)));
  return tn_expand_dims(tn_onnx_as(table, tn_working_dtype(x->dtype)), TN_LIST(HEADS));
}

static tn_tensor *rotary_embedding(tn_onnx_call *call) {
  tn_tensor *x = with_heads(call, 0, "num_heads");
  if (!x) return NULL;
  if (tn_dtype_level(x->dtype) != 2)
    return tn_fail_null(TENSOR_ERROR_DTYPE, "the input is %s", tn_dtype_name(x->dtype));
  int64_t width = tn_onnx_integer(call, "rotary_embedding_dim", 0) ?: tn_size(x, WIDTH);
  if (width < 0 || width % 2 || width > tn_size(x, WIDTH)) {
    return tn_fail_null(TENSOR_ERROR_SHAPE, "it cannot rotate %" PRId64 " columns of %s", width, tn_describe(x).text);
  }
  tn_rope_settings settings = {width / 2, .is_interleaved = tn_onnx_integer(call, "interleaved", 0) != 0};
  tn_tensor *cosines = angles_table(call, 1, x, settings.pairs);
  return as_given(call, tn_rope(x, cosines, angles_table(call, 2, x, settings.pairs), &settings));
}

// clang-format off
TN_ONNX_FAMILY(attention,
  {"Attention", attention, .inputs = 3, .check = check_attention, .settings = 1 << MASK},
  {"RotaryEmbedding", rotary_embedding, .inputs = 3, .settings = 1 << 1 | 1 << 2},
);
// clang-format on

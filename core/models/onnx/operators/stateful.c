// The layers that carry a state of fixed size from one call to the next: causal convolution and linear attention.
#include <math.h>

#include "core/models/onnx/operators/operands.h"

// ---- Causal convolution ----

static bool is_activated(tn_onnx_call *call) { return tn_onnx_choice(call, "activation", "none, silu, swish"); }

static int64_t dilation_of(tn_onnx_call *call) {
  int64_t dilation = tn_onnx_integer(call, "dilation", 1);
  if (dilation >= 1) return dilation;
  tn_onnx_refuse(call, "dilation=%" PRId64, dilation);
  return 1;
}

static void check_causal_conv(tn_onnx_call *call) { is_activated(call), dilation_of(call); }

static tn_tensor *causal_conv(tn_onnx_call *call) {
  tn_tensor *x = call->inputs[0], *weight = call->inputs[1];
  TN_TRY_NULL(tn_onnx_check_rank(x, "input", 3, 3) ?: tn_onnx_check_rank(weight, "weight", 3, 3));
  int64_t channels = tn_size(x, 1), length = tn_size(x, 2), taps = tn_larger(tn_size(weight, 2), 1);
  TN_TRY_NULL(tn_onnx_check_shape(weight, "weight", TN_LIST(channels, 1, taps)));
  int64_t dilation = taps > 1 ? dilation_of(call) : 1;
  tn_list history = TN_LIST(tn_size(x, 0), channels, tn_saturating_multiply(taps - 1, dilation));
  tn_tensor *past = call->inputs[3] ?: tn_zeros(history, x->dtype, call->device);
  TN_TRY_NULL(tn_onnx_check_shape(past, "past state", history));
  tn_tensor *whole = tn_onnx_joined(past, x, 2);
  if (!(call->outputs[1] = tn_range(whole, 2, length, TENSOR_NO_BOUND))) return NULL;
  if (!x->layout.count) return x;
  tn_tensor *y =
      tn_conv1d(whole, weight, tn_onnx_optional(call, 2), TN_LIST(1), TN_LIST(0), TN_LIST(dilation), channels);
  return is_activated(call) ? tn_silu(y) : y;
}

// ---- Linear attention ----

enum { QUERY, KEY, VALUE, PAST_STATE, DECAY, BETA, OPERANDS };
enum { PRESENT_STATE = 1, STATES };
enum { IS_GATED = 1, IS_DELTA = 2 };

static int update_rule(tn_onnx_call *call) {
  static const int rules[] = {IS_GATED | IS_DELTA, 0, IS_GATED, IS_DELTA};
  return rules[tn_onnx_choice(call, "update_rule", "gated_delta, linear, gated, delta")];
}

// Either the queries or the values may have several heads for each of the keys'.
typedef struct {
  int64_t queries, keys, values;
} head_counts;

static head_counts heads_of(tn_onnx_call *call) {
  int64_t queries = tn_onnx_integer(call, "q_num_heads", 0), keys = tn_onnx_integer(call, "kv_num_heads", 0);
  int64_t values = tn_onnx_integer(call, "v_num_heads", 0);
  bool fits =
      keys > 0 && queries > 0 && values >= 0 && (values ? queries == keys && !(values % keys) : !(queries % keys));
  if (fits) return (head_counts){queries, keys, values ?: keys};
  tn_onnx_refuse(call, "%" PRId64 " query, %" PRId64 " key and %" PRId64 " value heads", queries, keys, values ?: keys);
  return (head_counts){1, 1, 1};
}

static void check_linear_attention(tn_onnx_call *call) { update_rule(call), heads_of(call); }

// An input [batch, tokens, heads * width] as rows [batch, tokens, groups, heads / groups, 1, width]. A width of 0 is
// any.
static tn_tensor *rows_of(tn_onnx_call *call, int input, int64_t groups, int64_t heads, int64_t width) {
  static const char *const roles[] = {"query", "key", "value", [DECAY] = "decay", "beta"};
  tn_tensor *x = call->inputs[input], *query = call->inputs[QUERY];
  TN_TRY_NULL(tn_onnx_check_rank(x, roles[input], 3, 3));
  if (!width) width = tn_larger(tn_size(x, 2) / heads, 1);
  int64_t batch = tn_size(query, 0), tokens = tn_size(query, 1);
  TN_TRY_NULL(tn_onnx_check_shape(x, roles[input], TN_LIST(batch, tokens, tn_saturating_multiply(heads, width))));
  return tn_reshape(tn_widened(x), TN_LIST(batch, tokens, groups, heads / groups, 1, width));
}

static bool has_last_size(const tn_tensor *x, int64_t size) {
  return x->layout.rank && tn_size(x, x->layout.rank - 1) == size;
}

// The state is [batch, key heads, value heads of each, key width, value width], and the others are rows.
static tensor_status read_operands(tn_onnx_call *call, tn_tensor **operands) {
  head_counts heads = heads_of(call);
  tn_tensor *past = call->inputs[PAST_STATE], *decay = call->inputs[DECAY], *beta = call->inputs[BETA];
  if (update_rule(call) != (decay ? IS_GATED : 0) + (beta ? IS_DELTA : 0)) {
    return tn_fail(TENSOR_ERROR_ARGUMENT, "just the gated update rules take a decay, and just the delta rules a beta");
  }
  if (!(operands[QUERY] = rows_of(call, QUERY, heads.keys, heads.queries, 0))) return tn_failure();
  int64_t batch = tn_size(operands[QUERY], 0), width = tn_size(operands[QUERY], 5);
  if (!(operands[KEY] = rows_of(call, KEY, heads.keys, heads.keys, width))) return tn_failure();
  if (!(operands[VALUE] = rows_of(call, VALUE, heads.keys, heads.values, 0))) return tn_failure();
  if (decay) {
    decay = rows_of(call, DECAY, heads.keys, heads.values, has_last_size(decay, heads.values) ? 1 : width);
    if (!(operands[DECAY] = tn_exp(decay))) return tn_failure();
  }
  if (beta) {
    beta = has_last_size(beta, 1) ? rows_of(call, BETA, 1, 1, 1) : rows_of(call, BETA, heads.keys, heads.values, 1);
    if (!(operands[BETA] = beta)) return tn_failure();
  }
  tn_list shape = TN_LIST(batch, heads.values, width, tn_size(operands[VALUE], 5));
  past = past ? tn_widened(past) : tn_zeros(shape, operands[QUERY]->dtype, call->device);
  TN_TRY(tn_onnx_check_shape(past, "past state", shape));
  operands[PAST_STATE] = tn_unflatten(past, 1, TN_LIST(heads.keys, heads.values / heads.keys));
  return operands[PAST_STATE] ? TENSOR_OK : tn_failure();
}

static tn_tensor *next_state(tn_tensor *state, tn_tensor *const *operands, int64_t token) {
  tn_tensor *key = tn_select(operands[KEY], 1, token), *update = tn_select(operands[VALUE], 1, token);
  if (operands[DECAY]) state = tn_multiply(state, tn_matrix_transpose(tn_select(operands[DECAY], 1, token)));
  if (operands[BETA]) {
    update = tn_multiply(tn_subtract(update, tn_matmul(key, state)), tn_select(operands[BETA], 1, token));
  }
  return tn_add(state, tn_multiply(tn_matrix_transpose(key), update));
}

// Fills in what each token's query reads, and its state unless `states` is NULL. Returns the last state. Each token
// releases its temporaries, or a long prompt would hold several states for each.
static tn_tensor *recur(tn_tensor *const *operands, tn_tensor **reads, tn_tensor **states) {
  tn_tensor *state = tn_retain(operands[PAST_STATE]);
  for (int64_t token = 0; state && token < tn_size(operands[QUERY], 1); token++) {
    size_t watermark = tn_temporaries_watermark();
    tn_tensor *next = next_state(state, operands, token);
    tn_tensor *read = tn_retain(tn_matmul(tn_select(operands[QUERY], 1, token), next));
    tn_release(state);
    state = tn_retain(next);
    tn_temporaries_release(watermark);
    if (!(reads[token] = tn_temporary(read)) || (states && !(states[token] = tn_temporary(tn_retain(state))))) {
      tn_release(state);
      return NULL;
    }
  }
  return tn_temporary(state);
}

// One piece for each token, along axis 1 of that shape.
static tn_tensor *stacked(const tn_onnx_call *call, tn_tensor **pieces, tn_list shape) {
  int32_t tokens = (int32_t)shape.items[1];
  return tokens ? tn_reshape(tn_stack((tn_tensors){pieces, tokens}, 1), shape) : tn_zeros(shape, TN_F32, call->device);
}

static tn_tensor *linear_attention(tn_onnx_call *call) {
  tn_tensor *operands[OPERANDS] = {0}, *query = call->inputs[QUERY];
  TN_TRY_NULL(read_operands(call, operands));
  int64_t batch = tn_size(query, 0), tokens = tn_size(query, 1);
  if (tokens > INT32_MAX) return tn_fail_null(TENSOR_ERROR_SHAPE, "%" PRId64 " tokens are too many", tokens);
  tn_tensor **reads = (tn_tensor **)tn_onnx_scratch(2 * tokens, sizeof(tn_tensor *));
  if (!reads) return NULL;
  tn_tensor **states = tn_onnx_wants(call, STATES) ? reads + tokens : NULL;
  tn_dtype state_dtype = (call->inputs[PAST_STATE] ?: query)->dtype;
  tn_tensor *last = tn_onnx_as(tn_flatten(recur(operands, reads, states), 1, 2), state_dtype);
  if (!(call->outputs[PRESENT_STATE] = last)) return NULL;
  int64_t heads = tn_size(last, 1), key_width = tn_size(last, 2), value_width = tn_size(last, 3);
  if (states) {
    tn_tensor *all = stacked(call, states, TN_LIST(batch, tokens, heads, key_width, value_width));
    if (!(call->outputs[STATES] = tn_onnx_as(all, state_dtype))) return NULL;
  }
  int64_t columns = tn_saturating_multiply(tn_larger(heads, heads_of(call).queries), value_width);
  tn_tensor *y = stacked(call, reads, TN_LIST(batch, tokens, columns));
  double scale = tn_onnx_real(call, "scale", 0);
  return tn_onnx_as(tn_multiply(y, tn_real_number(scale != 0 ? scale : 1 / sqrt((double)key_width))), query->dtype);
}

// clang-format off
TN_ONNX_FAMILY(stateful,
  {"CausalConvWithState", causal_conv, .inputs = 2, .check = check_causal_conv},
  {"LinearAttention", linear_attention, .inputs = 3, .check = check_linear_attention},
);
// clang-format on

#include <inttypes.h>
#include <math.h>

#include "core/dispatch/operands.h"
#include "core/dispatch/promotion.h"
#include "core/ops/nn/shape_checks.h"

enum { QUERY, KEY, VALUE, WEIGHT, BIAS, PADDING_MASK, MASK };

// A sequence as [batch, tokens, width].
static tn_tensor *batch_first(const tn_call *call, tn_tensor *x) {
  const tn_multi_head_attention_options *options = call->options;
  if (call->inputs[QUERY]->layout.rank == 2) return tn_expand_dims(x, TN_LIST(0));
  return options->batch_first ? x : tn_transpose(x, 0, 1);
}

static tensor_status check_projections(const tn_call *call) {
  const tn_multi_head_attention_options *options = call->options;
  tn_tensor *const *inputs = call->inputs;
  int rank = inputs[QUERY]->layout.rank;
  if ((rank != 2 && rank != 3) || inputs[KEY]->layout.rank != rank) {
    return tn_fail(TENSOR_ERROR_SHAPE, "the query %s and the key %s have to have two axes each, or three",
                   tn_describe(inputs[QUERY]).text, tn_describe(inputs[KEY]).text);
  }
  int64_t width = tn_size(inputs[QUERY], rank - 1);
  if (options->num_heads < 1 || width % options->num_heads) {
    return tn_fail(TENSOR_ERROR_ARGUMENT, "a width of %" PRId64 " does not divide into %" PRId64 " heads", width,
                   options->num_heads);
  }
  tn_shape keys = tn_shape_of(&inputs[QUERY]->layout);
  int tokens_axis = rank == 3 && options->batch_first;
  keys.sizes[tokens_axis] = tn_size(inputs[KEY], tokens_axis);
  TN_TRY(tn_check_shape("the key", inputs[KEY], tn_sizes(&keys)));
  TN_TRY(tn_check_shape("the value", inputs[VALUE], tn_sizes(&keys)));
  TN_TRY(tn_check_shape("in_proj_weight", inputs[WEIGHT], TN_LIST(3 * width, width)));
  return tn_check_shape("in_proj_bias", inputs[BIAS], TN_LIST(3 * width));
}

// The gradient of the projections multiplies by every token, so padding must not be left to hold NaN.
static tn_tensor *without_padding(const tn_call *call, tn_tensor *x) {
  const tn_multi_head_attention_options *options = call->options;
  tn_tensor *padding = call->inputs[PADDING_MASK];
  if (padding == &tn_absent || !tn_is_recorded(call->inputs[WEIGHT])) return x;
  if (padding->dtype != TN_BOOL) padding = tn_equal(padding, tn_real_number(-INFINITY));
  if (x->layout.rank == 3 && !options->batch_first) padding = tn_transpose(padding, 0, 1);
  return tn_where(tn_expand_dims(padding, TN_LIST(-1)), tn_integer(0), x);
}

// The projection of the query, the key or the value, as [batch, heads, tokens, a head's width].
static tn_tensor *heads_of(const tn_call *call, int input) {
  const tn_multi_head_attention_options *options = call->options;
  tn_tensor *weight = call->inputs[WEIGHT], *bias = call->inputs[BIAS];
  int64_t width = tn_size(weight, 1), first = input * width, heads = options->num_heads;
  if (bias != &tn_absent) bias = tn_range(bias, 0, first, first + width);
  tn_tensor *x = input == QUERY ? call->inputs[input] : without_padding(call, call->inputs[input]);
  x = batch_first(call, tn_linear(x, tn_range(weight, 0, first, first + width), bias));
  return x ? tn_transpose(tn_reshape(x, TN_LIST(tn_size(x, 0), tn_size(x, 1), heads, width / heads)), 1, 2) : NULL;
}

// `scores` with a mask added, once that has the shape `wide`. Either may be absent.
static tn_tensor *masked(const tn_call *call, tn_tensor *scores, tn_tensor *mask, tn_list wide) {
  if (mask == &tn_absent || !scores) return scores;
  tn_dtype dtype = call->inputs[QUERY]->dtype;
  if (mask->dtype != TN_BOOL && tn_check_dtype(call->op, mask->dtype) != TENSOR_OK) return NULL;
  if (mask->dtype == TN_BOOL) mask = tn_where(mask, tn_real_number(-INFINITY), tn_real_number(0));
  mask = tn_reshape(tn_converted(mask, dtype, call->device), wide);
  return scores == &tn_absent ? mask : tn_add(scores, mask);
}

static tn_tensor *both_masks(const tn_call *call, const tn_tensor *query, int64_t keys) {
  tn_tensor *padding = call->inputs[PADDING_MASK], *mask = call->inputs[MASK];
  int64_t batch = tn_size(query, 0), heads = tn_size(query, 1), queries = tn_size(query, 2);
  bool has_batch = call->inputs[QUERY]->layout.rank == 3, has_heads = mask->layout.rank == 3;
  if (tn_check_shape("key_padding_mask", padding, has_batch ? TN_LIST(batch, keys) : TN_LIST(keys)) != TENSOR_OK ||
      tn_check_shape("attn_mask", mask, has_heads ? TN_LIST(batch * heads, queries, keys) : TN_LIST(queries, keys)) !=
          TENSOR_OK) {
    return NULL;
  }
  return masked(call, masked(call, &tn_absent, padding, TN_LIST(batch, 1, 1, keys)), mask,
                has_heads ? TN_LIST(batch, heads, queries, keys) : TN_LIST(queries, keys));
}

tn_tensor *tn_multi_head_attention_compose(const tn_call *call) {
  const tn_multi_head_attention_options *options = call->options;
  if (check_projections(call) != TENSOR_OK) return NULL;
  int tokens_axis = call->inputs[KEY]->layout.rank == 3 && options->batch_first;
  tn_tensor *query = heads_of(call, QUERY);
  tn_tensor *mask = query ? both_masks(call, query, tn_size(call->inputs[KEY], tokens_axis)) : NULL;
  tn_tensor *key = mask ? heads_of(call, KEY) : NULL;
  if (!key) return NULL;
  tn_tensor *heads = tn_scaled_dot_product_attention(query, key, heads_of(call, VALUE), mask, options->dropout_p,
                                                     options->is_causal, &tn_absent, false, 0);
  tn_shape shape = tn_shape_of(&call->inputs[QUERY]->layout);
  tn_list order = shape.rank == 3 && !options->batch_first ? TN_LIST(2, 0, 1, 3) : TN_LIST(0, 2, 1, 3);
  return tn_reshape(tn_permute_dims(heads, order), tn_sizes(&shape));
}

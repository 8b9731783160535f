// Attention's checks, and its choice between a fused kernel and tiles of operations.
#include "core/kernels/attention.h"

#include <math.h>
#include <string.h>

#include "core/dispatch/fused_call.h"
#include "core/dispatch/operands.h"
#include "core/ops/nn/attention_tiles.h"
#include "core/ops/nn/last_axes.h"

enum { HEADS = -3, TOKENS = -2, COLUMNS = -1, PRIMITIVE_INPUTS = TN_ATTENTION_SEEDS + 1 };
enum { KEPT_RESULT, KEPT_STATISTICS };

static tn_fused_call fused_call(tn_fused_id id, tn_tensor *const *inputs, const void *settings) {
  tn_fused_call fused = {id, .settings = settings, sizeof(tn_attention_settings)};
  for (int i = 0; i < PRIMITIVE_INPUTS; i++) fused.inputs[i] = inputs[i];
  return fused;
}

// A kernel that does not take the inputs as they are is offered them with adjacent columns, and with wide addends.
static tensor_status offer(tn_fused_call *fused, bool *suits) {
  if ((*suits = tn_fused_suits(fused))) return TENSOR_OK;
  tn_dtype working = tn_working_dtype(fused->inputs[TN_ATTENTION_QUERY]->dtype);
  for (int i = 0; i < TN_ATTENTION_INPUTS; i++) {
    tn_tensor *x = (tn_tensor *)fused->inputs[i];
    if (!x) continue;
    if (i == TN_ATTENTION_MASK && x->dtype != TN_BOOL) x = tn_converted(x, working, tn_device(x));
    if (!(fused->inputs[i] = tn_with_adjacent_columns(x))) return tn_failure();
  }
  *suits = tn_fused_suits(fused);
  return TENSOR_OK;
}

tensor_status tn_flash_attention_forward(const tn_call *call, tn_outputs *outputs) {
  const tn_tensor *query = call->inputs[TN_ATTENTION_QUERY], *key = call->inputs[TN_ATTENTION_KEY];
  tn_tensor *result = tn_new_rows_like(query, tn_last_size(call->inputs[TN_ATTENTION_VALUE], COLUMNS), query->dtype);
  if (!(outputs->results[0] = result)) return tn_failure();
  if (result->layout.count && key->layout.count) {
    tn_fused_call fused = fused_call(TN_FUSED_ATTENTION, call->inputs, call->options);
    tn_tensor *statistics = NULL;
    bool suits;
    if (outputs->is_recorded && !(statistics = tn_new_rows_like(query, 3, TN_F32))) return tn_failure();
    fused.outputs[0] = result;
    fused.outputs[1] = statistics;
    TN_TRY(offer(&fused, &suits));
    if (suits) {
      outputs->kept[KEPT_RESULT] = result;
      outputs->kept[KEPT_STATISTICS] = statistics;
      return tn_run_fused(&fused);
    }
  }
  return tn_attend_in_tiles(call, result);
}

tensor_status tn_flash_attention_backward(const tn_backward_call *call) {
  if (!call->kept[KEPT_RESULT] || call->is_needed[TN_ATTENTION_MASK]) return tn_attention_gradients_in_tiles(call);
  tn_fused_call fused = fused_call(TN_FUSED_ATTENTION_GRADIENTS, call->inputs, call->options);
  bool suits;
  fused.inputs[TN_ATTENTION_RESULT] = call->kept[KEPT_RESULT];
  fused.inputs[TN_ATTENTION_STATISTICS] = call->kept[KEPT_STATISTICS];
  fused.inputs[TN_ATTENTION_GRAD] = call->grad;
  for (int i = 0; i <= TN_ATTENTION_VALUE; i++) {
    const tn_tensor *x = call->inputs[i];
    if (!call->is_needed[i]) continue;
    fused.outputs[i] = call->input_grads[i] = tn_new_rows_like(x, tn_last_size(x, COLUMNS), x->dtype);
    if (!fused.outputs[i]) return tn_failure();
  }
  TN_TRY(offer(&fused, &suits));
  return suits ? tn_run_fused(&fused) : tn_attention_gradients_in_tiles(call);
}

// ---- From the caller's operands to the primitive's ----

static tensor_status misfit(const tn_call *call, const char *cause) {
  return tn_fail(TENSOR_ERROR_SHAPE, "%s: query %s, key %s, value %s", cause, tn_describe(call->inputs[0]).text,
                 tn_describe(call->inputs[1]).text, tn_describe(call->inputs[2]).text);
}

static tensor_status check(const tn_call *call) {
  const tn_tensor *query = call->inputs[0], *key = call->inputs[1], *value = call->inputs[2];
  double dropout = ((const tn_attention_options *)call->options)->dropout_p;
  if (query->layout.rank < 2 || key->layout.rank < 2 || value->layout.rank < 2) {
    return misfit(call, "each operand needs axes of tokens and of width");
  }
  if (tn_last_size(query, COLUMNS) != tn_last_size(key, COLUMNS)) return misfit(call, "the widths differ");
  if (tn_last_size(key, TOKENS) != tn_last_size(value, TOKENS)) return misfit(call, "each key needs one value");
  if (key->dtype != value->dtype || (key->dtype != query->dtype && !tn_is_half(key->dtype))) {
    return tn_fail(TENSOR_ERROR_DTYPE, "the key and the value are %s and %s, not both %s or one kind of half float",
                   tn_dtype_name(key->dtype), tn_dtype_name(value->dtype), tn_dtype_name(query->dtype));
  }
  if (dropout >= 0 && dropout <= 1) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_ARGUMENT, "dropout_p is %g, not from 0 to 1", dropout);
}

// The shape of the scores, with an axis of heads even if no operand has one.
static tensor_status find_scores(const tn_call *call, tn_layout *scores) {
  bool may_share = ((const tn_attention_options *)call->options)->enable_gqa;
  int64_t heads = tn_last_size(call->inputs[0], HEADS);
  tn_layout batch;
  scores->rank = 1;
  scores->axes[0].size = 1;
  for (int i = 0; i <= TN_ATTENTION_VALUE; i++) {
    int64_t own = tn_last_size(call->inputs[i], HEADS);
    bool divides = own && heads % own == 0;
    tn_layout_copy(&batch, &call->inputs[i]->layout);
    batch.rank -= 2;
    if (batch.rank && may_share && divides) batch.axes[batch.rank - 1].size = heads;
    if (tn_broadcast_with(scores, &batch)) continue;
    return misfit(call, divides && own != heads && !may_share ? "the heads differ, and enable_gqa is not set"
                                                              : "the batches or the heads do not fit");
  }
  scores->axes[scores->rank++].size = tn_last_size(call->inputs[0], TOKENS);
  scores->axes[scores->rank++].size = tn_last_size(call->inputs[1], TOKENS);
  return TENSOR_OK;
}

// x with the batch of the scores, and with a multiple of its own heads.
static tn_tensor *spread(tn_tensor *x, const tn_layout *scores, int64_t heads) {
  int64_t own = tn_last_size(x, HEADS);
  tn_shape shape = tn_shape_of(scores);
  memcpy(shape.sizes + shape.rank + HEADS, (int64_t[]){heads, tn_last_size(x, TOKENS), tn_last_size(x, COLUMNS)},
         3 * sizeof(int64_t));
  bool fits = x->layout.rank == shape.rank;
  for (int axis = 0; fits && axis < shape.rank; axis++) fits = tn_size(x, axis) == shape.sizes[axis];
  if (fits) return x;
  return tn_broadcast_to(own > 1 && own != heads ? tn_repeat(x, tn_integer(heads / own), HEADS) : x, tn_sizes(&shape));
}

static tn_tensor *mask_of(const tn_call *call, const tn_layout *scores) {
  tn_tensor *mask = call->inputs[3];
  if (mask == &tn_absent) return mask;
  if (mask->dtype != TN_BOOL && tn_dtype_kind(mask->dtype) != TENSOR_KIND_REAL) {
    return tn_fail_null(TENSOR_ERROR_DTYPE, "the mask is %s, not of booleans or real floats",
                        tn_dtype_name(mask->dtype));
  }
  if (!tn_broadcasts_to(&mask->layout, scores)) {
    return tn_fail_null(TENSOR_ERROR_SHAPE, "the mask %s does not broadcast to the scores %s", tn_describe(mask).text,
                        tn_shape_text(scores).text);
  }
  bool is_narrow = mask->dtype == TN_BOOL || tn_is_half(mask->dtype);
  mask = tn_converted(mask, is_narrow ? mask->dtype : tn_working_dtype(call->inputs[0]->dtype), call->device);
  return mask && mask->layout.rank == 0 ? tn_expand_dims(mask, TN_LIST(0)) : mask;
}

static tn_tensor *new_seeds(const tn_layout *scores, tensor_device_t device) {
  tn_shape shape = tn_shape_of(scores);
  int64_t *sizes = shape.sizes + shape.rank;
  sizes[COLUMNS] += sizes[TOKENS];
  sizes[TOKENS] = 1;
  return tn_randint(tn_sizes(&shape), 0, (int64_t)UINT32_MAX + 1, TN_U32, device);
}

static tn_attention_settings settings_of(const tn_call *call) {
  const tn_attention_options *options = call->options;
  int64_t queries = tn_last_size(call->inputs[0], TOKENS), keys = tn_last_size(call->inputs[1], TOKENS);
  int64_t diagonal = options->causal_alignment == TN_ATTENTION_CAUSAL_ALIGNMENT_LOWER_RIGHT ? keys - queries : 0;
  return (tn_attention_settings){
      .scale = 1 / sqrt((double)tn_last_size(call->inputs[0], COLUMNS)),
      .diagonal = options->is_causal ? diagonal : keys,
      .threshold = (int64_t)(options->dropout_p * UINT32_MAX),
      .gain = options->dropout_p < 1 ? 1 / (1 - options->dropout_p) : 0,
  };
}

tn_tensor *tn_attention_compose(const tn_call *call) {
  tn_tensor *query = call->inputs[0], *key = call->inputs[1], *value = call->inputs[2], *scale = call->inputs[4];
  tn_layout scores;
  if (check(call) != TENSOR_OK || find_scores(call, &scores) != TENSOR_OK) return NULL;
  tn_attention_settings settings = settings_of(call);
  if (tn_take_setting(&scale, "scale", &settings.scale) != TENSOR_OK) return NULL;
  tn_dtype dtype = query->dtype;
  bool has_heads = query->layout.rank > 2 || key->layout.rank > 2 || value->layout.rank > 2;
  int64_t heads = scores.axes[scores.rank + HEADS].size, shared = tn_last_size(key, HEADS);
  if (shared != tn_last_size(value, HEADS)) shared = heads;

  tn_tensor *inputs[PRIMITIVE_INPUTS] = {spread(query, &scores, heads), spread(key, &scores, shared),
                                         spread(value, &scores, shared), mask_of(call, &scores), &tn_absent};
  if (scale) {
    inputs[TN_ATTENTION_QUERY] =
        tn_multiply(inputs[TN_ATTENTION_QUERY], tn_converted(scale, tn_working_dtype(dtype), call->device));
    settings.scale = 1;
  }
  if (settings.threshold && inputs[TN_ATTENTION_MASK]) inputs[TN_ATTENTION_SEEDS] = new_seeds(&scores, call->device);
  tn_tensor *result = tn_converted(tn_flash_attention(inputs[0], inputs[1], inputs[2], inputs[3], inputs[4], &settings),
                                   dtype, call->device);
  return has_heads ? result : tn_select(result, 0, 0);
}

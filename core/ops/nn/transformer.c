// A transformer's layers are residual blocks: one or two of attention, and then a feed-forward network. Autocast sees
// only an operation's entry point, so each part here asks for its own casts, and the residual keeps its dtype.
#include "core/dispatch/operands.h"
#include "core/tape/autocast.h"

typedef struct {
  tn_tensor *memory;  // or NULL for self-attention
  tn_tensor *mask, *padding_mask;
  bool is_causal;
} attention;

typedef struct {
  tn_tensors weights;
  int64_t heads;
  bool is_gelu, batch_first, norm_first, is_training;
  double eps, dropout;
  int attention_count;
  attention attentions[2];
} layer;

// The parts that have a weight: two for each block, and then each block's norm.
static int part_count(const layer *self) { return 3 * (self->attention_count + 1); }

// Fills in a part's weight and bias.
static void take_part(const layer *self, int part, tn_tensor **operands) {
  const bool has_bias = self->weights.length > part_count(self);
  operands[0] = self->weights.items[has_bias ? 2 * part : part];
  operands[1] = has_bias ? self->weights.items[2 * part + 1] : &tn_absent;
}

static tn_tensor *projected(const layer *self, int part, tn_tensor *x) {
  tn_tensor *operands[3] = {x};
  take_part(self, part, operands + 1);
  return tn_autocast(TN_AUTOCAST_HALF, operands, 3) ? tn_linear(operands[0], operands[1], operands[2]) : NULL;
}

static tn_tensor *normalised(const layer *self, int block, tn_tensor *x) {
  tn_tensor *operands[3] = {x};
  take_part(self, 2 * (self->attention_count + 1) + block, operands + 1);
  if (!x || !tn_autocast(TN_AUTOCAST_FLOAT32_ON_CUDA, operands, 3)) return NULL;
  return tn_layer_norm(operands[0], TN_LIST(tn_size(x, x->layout.rank - 1)), operands[1], operands[2], self->eps);
}

static tn_tensor *attended(const layer *self, int block, tn_tensor *x) {
  enum { QUERY, MEMORY, WEIGHT, BIAS, COUNT };
  const attention *own = &self->attentions[block];
  tn_tensor *operands[COUNT] = {x, own->memory ?: &tn_absent};
  take_part(self, 2 * block, operands + WEIGHT);
  if (!tn_autocast(TN_AUTOCAST_HALF, operands, COUNT)) return NULL;
  tn_tensor *keys = operands[own->memory ? MEMORY : QUERY];
  return tn_multi_head_attention(operands[QUERY], keys, keys, self->heads, operands[WEIGHT], operands[BIAS],
                                 own->padding_mask, own->mask, self->is_training ? self->dropout : 0, own->is_causal,
                                 self->batch_first);
}

static tn_tensor *expanded(const layer *self, int block, tn_tensor *x) {
  x = projected(self, 2 * block, x);
  return tn_dropout(self->is_gelu ? tn_gelu_erf(x) : tn_relu(x), self->dropout, self->is_training);
}

static tn_tensor *run_block(const layer *self, int block, tn_tensor *x) {
  tn_tensor *y = self->norm_first ? normalised(self, block, x) : x;
  y = projected(self, 2 * block + 1, (block < self->attention_count ? attended : expanded)(self, block, y));
  if (y && !tn_same_shape(&x->layout, &y->layout)) {
    return tn_fail_null(TENSOR_ERROR_SHAPE, "the weights take the input %s to %s", tn_describe(x).text,
                        tn_describe(y).text);
  }
  x = tn_add(x, tn_dropout(y, self->dropout, self->is_training));
  return self->norm_first ? x : normalised(self, block, x);
}

static tn_tensor *run_layer(const layer *self, tn_tensor *x) {
  const int parts = part_count(self);
  if (self->weights.length != parts && self->weights.length != 2 * parts) {
    return tn_fail_null(TENSOR_ERROR_ARGUMENT, "there are %d weights, and have to be %d, or %d with every bias",
                        self->weights.length, parts, 2 * parts);
  }
  if (x->layout.rank != 2 && x->layout.rank != 3) {
    return tn_fail_null(TENSOR_ERROR_SHAPE, "the input %s has to have two axes, or three", tn_describe(x).text);
  }
  if (!(self->dropout >= 0 && self->dropout <= 1)) {
    return tn_fail_null(TENSOR_ERROR_ARGUMENT, "dropout is %g, not from 0 to 1", self->dropout);
  }
  const size_t watermark = tn_temporaries_watermark();
  for (int block = 0; block <= self->attention_count && x; block++) {
    x = tn_retain(run_block(self, block, x));
    tn_temporaries_release(watermark);
    x = tn_temporary(x);
  }
  return x;
}

// The options that the two operations have alike. Their activations are in one order.
#define LAYER(options, ...)                                                       \
  &(layer){(options)->weights,                                                    \
           (options)->nhead,                                                      \
           (options)->activation == TN_TRANSFORMER_ENCODER_LAYER_ACTIVATION_GELU, \
           (options)->batch_first,                                                \
           (options)->norm_first,                                                 \
           (options)->training,                                                   \
           (options)->layer_norm_eps,                                             \
           (options)->dropout,                                                    \
           __VA_ARGS__}

tn_tensor *tn_transformer_encoder_layer_compose(const tn_call *call) {
  const tn_transformer_encoder_layer_options *options = call->options;
  const attention own = {NULL, call->inputs[1], call->inputs[2], options->is_causal};
  return run_layer(LAYER(options, 1, {own}), call->inputs[0]);
}

tn_tensor *tn_transformer_decoder_layer_compose(const tn_call *call) {
  const tn_transformer_decoder_layer_options *options = call->options;
  const attention own = {NULL, call->inputs[2], call->inputs[4], options->tgt_is_causal};
  const attention across = {call->inputs[1], call->inputs[3], call->inputs[5], options->memory_is_causal};
  return run_layer(LAYER(options, 2, {own, across}), call->inputs[0]);
}

#include "core/models/embedder/bert.h"

static tn_tensor *normed(const tn_bert *self, tn_bert_norm norm, tn_tensor *x) {
  return tn_layer_norm(x, TN_LIST(self->width), norm.weight, norm.bias, self->epsilon);
}

// RoBERTa does not count the padding token, even where a text spells it.
static tn_tensor *positions_of(const tn_bert *self, tn_tensor *ids) {
  int64_t tokens = tn_size(ids, 1);
  tn_tensor *positions = tn_empty(TN_LIST(tn_size(ids, 0), tokens), TN_I64, TENSOR_CPU);
  for (int64_t i = 0, last = 0; positions && i < ids->layout.count; i++) {
    if (i % tokens == 0) last = self->padding_id;
    ((int64_t *)tn_data(positions))[i] = ((int64_t *)tn_data(ids))[i] == self->padding_id ? self->padding_id : ++last;
  }
  return positions;
}

static tn_tensor *rows_of(tn_tensor *table, tn_tensor *ids) {
  return tn_embedding(tn_to_device(ids, tn_device(table)), table, TENSOR_NO_BOUND);
}

static tn_tensor *attended(const tn_bert *self, const tn_bert_layer *layer, tn_tensor *x, tn_tensor *mask) {
  int64_t texts = tn_size(x, 0), tokens = tn_size(x, 1);
  tn_tensor *projected = tn_view(tn_apply_linear(layer->attention_in, x),
                                 TN_LIST(texts, tokens, 3, self->heads, self->width / self->heads));
  tn_tensor *parts = tn_permute_dims(projected, TN_LIST(2, 0, 3, 1, 4));
  tn_tensor *heads =
      tn_scaled_dot_product_attention(tn_select(parts, 0, 0), tn_select(parts, 0, 1), tn_select(parts, 0, 2), mask, 0,
                                      false, &tn_absent, false, TN_ATTENTION_CAUSAL_ALIGNMENT_UPPER_LEFT);
  return tn_apply_linear(layer->attention_out,
                         tn_reshape(tn_transpose(heads, 1, 2), TN_LIST(texts, tokens, self->width)));
}

static tn_tensor *activated(const tn_bert *self, tn_tensor *x) {
  if (self->activation == TN_BERT_RELU) return tn_relu(x);
  return tn_gelu(x, self->activation == TN_BERT_GELU ? TN_GELU_APPROXIMATE_NONE : TN_GELU_APPROXIMATE_TANH);
}

tn_tensor *tn_bert_embed(const tn_bert *self, tn_tensor *ids) {
  return normed(self, self->first_norm,
                tn_add(rows_of(self->words, ids), rows_of(self->positions, positions_of(self, ids))));
}

tn_tensor *tn_bert_attend(const tn_bert *self, const tn_bert_layer *layer, tn_tensor *x, tn_tensor *mask) {
  return x ? normed(self, layer->attention_norm, tn_add(x, attended(self, layer, x, mask))) : NULL;
}

tn_tensor *tn_bert_feed_forward(const tn_bert *self, const tn_bert_layer *layer, tn_tensor *x) {
  tn_tensor *fed = tn_apply_linear(layer->down, activated(self, tn_apply_linear(layer->up, x)));
  return normed(self, layer->output_norm, tn_add(x, fed));
}

tn_tensor *tn_bert_run(const tn_bert *self, tn_tensor *ids, tn_tensor *mask) {
  if (mask != &tn_absent) mask = tn_expand_dims(mask, TN_LIST(1, 2));
  size_t watermark = tn_temporaries_watermark();
  tn_tensor *x = tn_keep_only(watermark, tn_bert_embed(self, ids));
  for (const tn_bert_layer *layer = self->layers; x && layer < self->layers + self->depth; layer++) {
    x = tn_keep_only(watermark, tn_bert_attend(self, layer, x, mask));
    x = tn_keep_only(watermark, tn_bert_feed_forward(self, layer, x));
  }
  return x;
}

// BERT's encoder, which RoBERTa and XLM-R share but for how they count positions.
#ifndef TENUTO_CORE_MODELS_EMBEDDER_BERT_H
#define TENUTO_CORE_MODELS_EMBEDDER_BERT_H

#include "core/models/embedder/weights.h"

enum { TN_MOST_LAYERS = 128 };

// In the order of the names that config.json has for them.
typedef enum { TN_BERT_GELU, TN_BERT_GELU_NEW, TN_BERT_GELU_PYTORCH_TANH, TN_BERT_RELU } tn_bert_activation;

typedef struct {
  tn_tensor *weight, *bias;
} tn_bert_norm;

typedef struct {
  tn_linear_layer attention_in;  // the queries', the keys' and the values' in one
  tn_linear_layer attention_out, up, down;
  tn_bert_norm attention_norm, output_norm;
} tn_bert_layer;

typedef struct {
  int32_t vocabulary_size, position_count, type_count, width, inner_width, heads, depth;
  int32_t padding_id;  // from after which positions are counted, or -1
  tn_bert_activation activation;
  double epsilon;
  tn_tensor *words, *positions;  // the second includes the embedding of the token type 0
  tn_bert_norm first_norm;
  tn_bert_layer layers[TN_MOST_LAYERS];
} tn_bert;

// ---- bert_loading.c ----

void tn_bert_configure(tn_bert *self, tn_findings *findings, const tn_json_node *config);

// Unless the sample is absent, the layers are balanced for it. It is ids as tn_bert_run takes them.
void tn_bert_take_weights(tn_bert *self, tn_weights *weights, tn_tensor *sample);

// ---- bert.c ----

// How many tokens it has positions for.
static inline int32_t tn_bert_longest(const tn_bert *self) { return self->position_count - self->padding_id - 1; }

// From ids on the CPU, of [texts, tokens], to [texts, tokens, width]. The mask is of bools like the ids, on the
// model's device, or absent.
tn_tensor *tn_bert_run(const tn_bert *self, tn_tensor *ids, tn_tensor *mask);

// Its steps. The attention's mask is of [texts, 1, 1, tokens].
tn_tensor *tn_bert_embed(const tn_bert *self, tn_tensor *ids);
tn_tensor *tn_bert_attend(const tn_bert *self, const tn_bert_layer *layer, tn_tensor *x, tn_tensor *mask);
tn_tensor *tn_bert_feed_forward(const tn_bert *self, const tn_bert_layer *layer, tn_tensor *x);

// Frees the other temporaries since the watermark, so that the next step reuses memory that is still in the cache.
static inline tn_tensor *tn_keep_only(size_t watermark, tn_tensor *x) {
  tn_retain(x);
  tn_temporaries_release(watermark);
  return tn_temporary(x);
}

#endif

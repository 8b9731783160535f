// A sentence-transformers model: a tokenizer, an encoder, the pooling of its tokens, and what is done to the result.
// It never changes once it is loaded.
#ifndef TENUTO_CORE_MODELS_EMBEDDER_EMBEDDER_H
#define TENUTO_CORE_MODELS_EMBEDDER_EMBEDDER_H

#include "core/models/embedder/bert.h"
#include "core/models/embedder/exported.h"
#include "core/models/tokenizer/tokenizer.h"

// In the order in which a folder that has a switch for each joins them.
typedef enum {
  TN_POOL_FIRST,
  TN_POOL_MAX,
  TN_POOL_MEAN,
  TN_POOL_MEAN_BY_ROOT,
  TN_POOL_WEIGHTED_MEAN,
  TN_POOL_LAST,
  TN_POOLING_MODES
} tn_pooling_mode;

enum { TN_MOST_HEAD_STEPS = 8 };

// What follows the pooling: a linear layer or, with no weight, scaling to a length of 1.
typedef struct {
  tn_linear_layer linear;
  bool has_tanh;
} tn_head_step;

typedef struct {
  tensor_device_t device;
  tn_tokenizer *tokenizer;
  tn_bytes prompt;  // which each text is given
  int32_t max_length;
  tn_bert encoder;
  tn_exported exported;  // in its place, if that has a model
  int pooling_count, head_count;
  tn_pooling_mode poolings[TN_POOLING_MODES];
  tn_head_step head[TN_MOST_HEAD_STEPS];
  int64_t width;
  tn_vector tensors;  // references to all of them
} tn_embedder;

// `weights` is as tn_weights has it. NULL with the error set.
tn_embedder *tn_embedder_load(const char *source, tensor_device_t device, tn_dtype weights);

// NULL is ignored.
void tn_embedder_free(tn_embedder *self);

// A temporary of [texts, width], which has values even while a graph is built.
tn_tensor *tn_embed(const tn_embedder *self, tn_texts texts);

#endif

// A transformer that predicts the next token. The families differ in which parts they have, and in a few settings.
#ifndef TENUTO_CORE_MODELS_LANGUAGE_DECODER_H
#define TENUTO_CORE_MODELS_LANGUAGE_DECODER_H

#include "core/graph/function.h"
#include "core/models/embedder/bert.h"
#include "core/models/language/cache.h"
#include "core/models/language/store.h"

typedef enum { TN_GPT2, TN_LLAMA, TN_QWEN2, TN_QWEN3, TN_GEMMA3 } tn_family;

// Each has a weight and perhaps a bias.
typedef enum {
  TN_PART_TOKENS,
  TN_PART_POSITIONS,
  TN_PART_LAST_NORM,
  TN_PART_OUTPUT,
  // The rest are in each layer.
  TN_PART_ATTENTION_NORM,
  TN_PART_QKV,
  TN_PART_QUERY,
  TN_PART_KEY,
  TN_PART_VALUE,
  TN_PART_QUERY_NORM,
  TN_PART_KEY_NORM,
  TN_PART_ATTENTION_OUT,
  TN_PART_AFTER_ATTENTION_NORM,
  TN_PART_FEED_NORM,
  TN_PART_GATE,
  TN_PART_UP,
  TN_PART_DOWN,
  TN_PART_AFTER_FEED_NORM,
  TN_PARTS,
  TN_FIRST_LAYER_PART = TN_PART_ATTENTION_NORM
} tn_part;

// A layer sees all the tokens so far, or a sliding window of them. Each kind has its own rope.
typedef enum { TN_SEES_ALL, TN_SEES_WINDOW, TN_REACHES } tn_layer_reach;

typedef struct {
  double base, factor;  // which divides the frequencies
  // Llama 3 divides only those that turn less than `low_turns` times in the first context, and blends up to
  // `high_turns`. Otherwise the context is 0.
  double first_context, low_turns, high_turns;
  tn_tensor *frequencies;  // float64, or NULL where there is no rope
} tn_rope_form;

// The factor, if it divides all the frequencies alike.
static inline double tn_linear_scaling_of(const tn_rope_form *rope) {
  return rope->first_context == 0 ? rope->factor : 1;
}

typedef struct {
  tn_layer_reach reach;
  tn_linear_layer parts[TN_PARTS];  // with no weight for those that it lacks
} tn_decoder_layer;

typedef struct {
  tn_family family;
  int32_t vocabulary_size, context_length, width, inner_width, depth;
  int32_t heads, key_heads, head_width, rope_width, window;
  double epsilon, attention_scale;
  bool interleaves_rope, has_rope_divisors, has_output;  // which is otherwise the table of tokens
  uint32_t biases;                                       // a bit for each part that has one
  tn_rope_form ropes[TN_REACHES];
  tn_decoder_layer ends, layers[TN_MOST_LAYERS];

  tensor_device_t device;
  tn_dtype cache_dtype;
  tn_function *step;
  tn_vector tensors;  // references to all of them
} tn_decoder;

// ---- config_json.c and config_gguf.c: the settings, down to `ropes` and each layer's reach ----

void tn_configure_from_json(tn_decoder *self, tn_findings *findings, const tn_json_node *config);
void tn_configure_from_gguf(tn_decoder *self, tn_findings *findings, tn_file *listing);

// The reverse of the second.
void tn_put_gguf_settings(const tn_decoder *self, tn_findings *findings, tn_file *file);

// ---- decoder_loading.c ----

#define TN_ROPE_DIVISORS "rope_freqs.weight"  // in which GGUF has Llama 3's scaling

typedef struct {
  char text[128];
} tn_part_name;

// `number` is that of a layer, or -1 for the ends.
tn_part_name tn_gguf_name_of(int32_t number, tn_part part, const char *suffix);

// A temporary on the CPU.
tn_tensor *tn_frequencies_of(const tn_rope_form *rope, int64_t pairs);

// Checks the settings, and the listed tensors against them, and plans the reading of those.
void tn_check_decoder(tn_decoder *self, tn_store *store);

// `weights` is the dtype of the matrices, as tn_weights has it.
void tn_read_decoder(tn_decoder *self, tn_store *store, tn_dtype weights);

void tn_free_decoder(tn_decoder *self);

// ---- decoder.c ----

// The most tokens in one pass, which bounds its activations.
enum { TN_PASS_TOKENS = 512 };

// The next tokens of one sequence, for which its cache has room.
typedef struct {
  tn_cache *cache;
  const int32_t *ids;
  int64_t count;
} tn_segment;

static inline tn_cache_form tn_cache_form_of(const tn_decoder *self) {
  return (tn_cache_form){self->depth, self->key_heads, self->head_width, self->cache_dtype, self->device};
}

// Adds the tokens to their caches. Unless `logits` is NULL it gets a temporary of [tokens, vocabulary], on the device.
tensor_status tn_decoder_run(const tn_decoder *self, const tn_segment *segments, int count, tn_tensor **logits);

#endif

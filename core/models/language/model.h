// A language model: a tokenizer, a chat format and a decoder. Only its idle caches change once it is loaded.
#ifndef TENUTO_CORE_MODELS_LANGUAGE_MODEL_H
#define TENUTO_CORE_MODELS_LANGUAGE_MODEL_H

#include "core/models/language/chat.h"
#include "core/models/language/decoder.h"

typedef struct {
  tn_references references;
  tn_tokenizer *tokenizer;
  tn_chat_format chat;
  int32_t start_id;  // which an empty prompt is, or TN_NO_TOKEN
  tn_bytes end_ids;  // of int32
  tn_decoder decoder;
  tn_idle_caches idle;
} tn_language_model;

typedef struct {
  tensor_device_t device;
  tn_dtype weights, cache;  // each may be TN_NO_DTYPE
  uint32_t flags;           // TENSOR_LANGUAGE constants
} tn_language_options;

// ---- loading.c ----

// NULL with the error set.
tn_language_model *tn_language_model_load(const char *source, tn_language_options options);

// NULL is ignored.
void tn_language_model_release(tn_language_model *self);

// ---- saving.c ----

tensor_status tn_language_model_save(const tn_language_model *self, const char *path, const char *recipe_name);

// ---- prompts.c. A prompt is appended to `ids` as int32. Each is in the vocabulary, and all fit the context. ----

static inline tn_ids tn_ids_in(const tn_bytes *ids) {
  return (tn_ids){(const int32_t *)ids->data, ids->bytes / sizeof(int32_t)};
}

bool tn_has_id(const tn_bytes *ids, int32_t id);

tensor_status tn_prompt_of_text(const tn_language_model *self, tn_chars text, tn_bytes *ids);
tensor_status tn_prompt_of_chat(const tn_language_model *self, tn_texts messages, uint32_t flags, tn_bytes *ids);

// From [tokens], or with a `rank` of 2 from [texts, tokens] too.
tensor_status tn_prompt_of_tensor(const tn_language_model *self, tn_tensor *given, int rank, tn_bytes *ids);

// A temporary of float32 on the model's device, with the axes of the ids and then the vocabulary's.
tn_tensor *tn_logits_of(const tn_language_model *self, tn_tensor *ids);

#endif

// Turns a conversation into a prompt, by the model's own template.
#ifndef TENUTO_CORE_MODELS_LANGUAGE_CHAT_H
#define TENUTO_CORE_MODELS_LANGUAGE_CHAT_H

#include "core/models/jinja/jinja.h"
#include "core/models/tokenizer/tokenizer.h"

// All zeros is that of a model with no template.
typedef struct {
  tn_bytes source, start_token, end_token;  // each may be empty
  bool has_template;                        // which has been read from the source
  tn_jinja parsed;
  const tn_jinja_node *tree;
} tn_chat_format;

// The first three have been set. It tries the template on a few conversations, and reserves the tags that it writes in
// the tokenizer, which is NULL if that was refused.
void tn_read_chat_template(tn_chat_format *self, tn_tokenizer *tokenizer, tn_findings *findings);

void tn_free_chat_format(tn_chat_format *self);

// `messages` has the role and the content of each in turn, and `flags` has TENSOR_CHAT constants. It appends ids as
// tn_encode_prompt does.
tensor_status tn_encode_chat(const tn_chat_format *self, tn_tokenizer *tokenizer, tn_texts messages, uint32_t flags,
                             size_t wanted, tn_bytes *ids);

#endif

// The text of tokens as they come. It shows only whole characters, and nothing that could start a stop string.
#ifndef TENUTO_CORE_MODELS_LANGUAGE_REPLY_H
#define TENUTO_CORE_MODELS_LANGUAGE_REPLY_H

#include "core/models/tokenizer/tokenizer.h"

// All zeros is an empty one that starts a text.
typedef struct {
  tn_bytes text;
  size_t shown;
  bool has_stopped;
  // A token's text depends on whether another came before it. So the tokens that wait are decoded after an anchor: the
  // last that gave whole characters.
  tn_bytes ids;  // of int64
  size_t anchor_count;
  tn_bytes anchor_text, scratch;
} tn_reply;

// Has it continue a prompt.
tensor_status tn_reply_follow(tn_reply *self, const tn_tokenizer *tokenizer, tn_ids prompt);

// Each of the `stops` ends with TN_TOKEN_END. TN_NO_TOKEN ends the reply, and shows all that is left.
tensor_status tn_reply_add(tn_reply *self, const tn_tokenizer *tokenizer, int32_t id, tn_chars stops);

void tn_reply_free(tn_reply *self);

#endif

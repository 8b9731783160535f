// From ids back to text.
#include <inttypes.h>

#include "core/models/tokenizer/encoder.h"

tensor_status tn_check_id(const tn_tokenizer *self, int64_t id) {
  if (id >= 0 && id < self->token_count && self->tokens[id].at) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_INDEX, "no token has the id %" PRId64 "; the vocabulary's size is %d", id,
                 self->token_count);
}

int32_t tn_token_id(const tn_tokenizer *self, tn_chars token) {
  int32_t id = tn_trie_find(&self->added_spellings, token);
  return id == TN_NO_TOKEN ? tn_trie_find(&self->vocabulary, token) : id;
}

typedef struct {
  tn_bytes tokens, rewritten, work;
  tn_matcher matcher;
} decoding;

static tensor_status list_tokens(const tn_tokenizer *self, const int64_t *ids, size_t count, bool skips_special,
                                 tn_bytes *tokens) {
  for (size_t i = 0; i < count; i++) {
    TN_TRY(tn_check_id(self, ids[i]));
    if (skips_special && self->tokens[ids[i]].traits & TN_TOKEN_IS_SPECIAL) continue;
    tn_append_chars(tokens, tn_token_text(self, (int32_t)ids[i]));
    tn_append_byte(tokens, TN_TOKEN_END);
  }
  return tokens->status;
}

static tensor_status take_step(decoding *self, const tn_text_step *step) {
  tn_chars tokens = tn_held_by(&self->tokens);
  tn_rewriting call = {step, tokens, true, .out = tn_emptied(&self->rewritten), &self->work, &self->matcher};
  if (step->joins) TN_TRY(step->rewrite(&call));
  for (; !step->joins && tn_next_token(&tokens, &call.text); call.is_first = false) {
    call.is_last = !tokens.bytes;
    TN_TRY(step->rewrite(&call));
    tn_append_byte(call.out, TN_TOKEN_END);
    TN_TRY(call.out->status);
  }
  tn_bytes done = self->tokens;
  self->tokens = self->rewritten;
  self->rewritten = done;
  return self->tokens.status;
}

tensor_status tn_decode(const tn_tokenizer *self, const int64_t *ids, size_t count, bool skips_special,
                        tn_bytes *text) {
  decoding state = {0};
  tensor_status status = list_tokens(self, ids, count, skips_special, &state.tokens);
  state.tokens.limit = state.rewritten.limit = tn_growth_limit(state.tokens.bytes);
  for (int i = 0; i < self->decoders.count && status == TENSOR_OK; i++)
    status = take_step(&state, &self->decoders.items[i]);
  for (tn_chars tokens = tn_held_by(&state.tokens), token; status == TENSOR_OK && tn_next_token(&tokens, &token);) {
    tn_append_chars(text, token);
    if (!self->decoders.count && tokens.bytes) tn_append_byte(text, ' ');
  }
  tn_bytes_free(&state.tokens);
  tn_bytes_free(&state.rewritten);
  tn_bytes_free(&state.work);
  tn_matcher_free(&state.matcher);
  return status ?: text->status;
}

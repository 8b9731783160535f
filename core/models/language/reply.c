#include "core/models/language/reply.h"

static const char replacement[] = "\ufffd";  // for bytes that make no character, or none yet

// A table may have more rows than there are tokens, and GGUF gives those names that no text spells.
static bool has_text(const tn_tokenizer *tokenizer, int32_t id) {
  return id >= 0 && id < tokenizer->token_count && tokenizer->tokens[id].at &&
         !(tokenizer->tokens[id].traits & TN_TOKEN_IS_SPECIAL) &&
         tn_token_id(tokenizer, tn_token_text(tokenizer, id)) != TN_NO_TOKEN;
}

static bool is_unfinished(tn_chars text) {
  return text.bytes >= strlen(replacement) && tn_spells(tn_after(text, text.bytes - strlen(replacement)), replacement);
}

static size_t count_of(const tn_reply *self) { return self->ids.bytes / sizeof(int64_t); }

static tensor_status decode_from(const tn_reply *self, const tn_tokenizer *tokenizer, size_t first, tn_bytes *text) {
  return self->ids.status
             ?: tn_decode(tokenizer, (const int64_t *)self->ids.data + first, count_of(self) - first, true,
                          tn_emptied(text));
}

// The tokens that have waited become the anchor.
static tensor_status drop_anchor(tn_reply *self, const tn_tokenizer *tokenizer) {
  size_t bytes = self->anchor_count * sizeof(int64_t);
  memmove(self->ids.data, self->ids.data + bytes, self->ids.bytes -= bytes);
  self->anchor_count = count_of(self);
  return decode_from(self, tokenizer, 0, &self->anchor_text);
}

tensor_status tn_reply_follow(tn_reply *self, const tn_tokenizer *tokenizer, tn_ids prompt) {
  for (size_t i = prompt.count; i--;) {
    if (!has_text(tokenizer, prompt.items[i])) continue;
    tn_append(&self->ids, &(int64_t){prompt.items[i]}, sizeof(int64_t));
    TN_TRY(self->ids.status ?: drop_anchor(self, tokenizer));
    if (!is_unfinished(tn_held_by(&self->anchor_text))) return TENSOR_OK;
  }
  self->anchor_count = self->ids.bytes = self->anchor_text.bytes = 0;
  return TENSOR_OK;
}

static tensor_status settle(tn_reply *self, const tn_tokenizer *tokenizer, bool is_last) {
  if (count_of(self) == self->anchor_count) return TENSOR_OK;
  TN_TRY(decode_from(self, tokenizer, 0, &self->scratch));
  // SentencePiece spoils a whole run of bytes for one bad one, the anchor's too.
  bool keeps_anchor = tn_starts_with(tn_held_by(&self->scratch), tn_held_by(&self->anchor_text));
  if (!keeps_anchor) TN_TRY(decode_from(self, tokenizer, self->anchor_count, &self->scratch));
  tn_chars added = tn_after(tn_held_by(&self->scratch), keeps_anchor ? self->anchor_text.bytes : 0);
  if (is_unfinished(added) && !is_last) return TENSOR_OK;
  tn_append_chars(&self->text, added);
  return self->text.status ?: drop_anchor(self, tokenizer);
}

// No stop string starts in what has been shown.
static void show(tn_reply *self, tn_chars stops, bool is_last) {
  size_t held_from = self->text.bytes;
  for (size_t start = self->shown; start < self->text.bytes; start++) {
    tn_chars rest = tn_after(tn_held_by(&self->text), start);
    for (tn_chars others = stops, stop; tn_next_token(&others, &stop);) {
      if (tn_starts_with(rest, stop)) {
        self->has_stopped = true;
        self->shown = self->text.bytes = start;
        return;
      }
      if (!is_last && start < held_from && tn_starts_with(stop, rest)) held_from = start;
    }
  }
  self->shown = held_from;
}

tensor_status tn_reply_add(tn_reply *self, const tn_tokenizer *tokenizer, int32_t id, tn_chars stops) {
  if (has_text(tokenizer, id)) tn_append(&self->ids, &(int64_t){id}, sizeof(int64_t));
  TN_TRY(self->ids.status ?: settle(self, tokenizer, id == TN_NO_TOKEN));
  show(self, stops, id == TN_NO_TOKEN);
  return TENSOR_OK;
}

void tn_reply_free(tn_reply *self) {
  tn_bytes_free(&self->text);
  tn_bytes_free(&self->ids);
  tn_bytes_free(&self->anchor_text);
  tn_bytes_free(&self->scratch);
}

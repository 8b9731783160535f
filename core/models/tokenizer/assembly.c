#include "core/models/tokenizer/assembly.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "core/models/tokenizer/encoder.h"

enum {
  MOST_VOCABULARY_BYTES = 1 << 25,
  MOST_MERGES = 1 << 22,
  MOST_FRAMING_TOKENS = 64,
  UNKNOWN_PENALTY = 10,  // SentencePiece's, below the lowest score
};

void *tn_keep_room(tn_assembly *self, size_t bytes) {
  if (!tn_is_sound(self->findings)) return NULL;
  void *room = tn_arena_take(&self->tokenizer->arena, bytes);
  if (!room) tn_note(self->findings, TENSOR_ERROR_MEMORY);
  return room;
}

tn_chars tn_keep_text(tn_assembly *self, tn_chars text) {
  char *room = tn_keep_room(self, text.bytes + 1);
  return room && text.bytes ? (tn_chars){memcpy(room, text.at, text.bytes), text.bytes} : tn_chars_of("");
}

static void push(tn_assembly *self, tn_bytes *list, const void *item, size_t bytes) {
  if (!tn_is_sound(self->findings)) return;
  tn_append(list, item, bytes);
  tn_note(self->findings, list->status);
}

static void push_entry(tn_assembly *self, tn_bytes *entries, tn_chars text, int32_t id) {
  self->vocabulary_bytes += text.bytes;
  if (self->vocabulary_bytes > MOST_VOCABULARY_BYTES) {
    tn_note_fault(self->findings, "its tokens take more than %d bytes", MOST_VOCABULARY_BYTES);
  }
  push(self, entries, &(tn_trie_entry){text.at, (uint32_t)text.bytes, id}, sizeof(tn_trie_entry));
}

static void build_trie(tn_assembly *self, tn_trie *trie, tn_bytes *entries) {
  if (!tn_is_sound(self->findings)) return;
  size_t count = entries->bytes / sizeof(tn_trie_entry);
  tn_note(self->findings, tn_trie_build(trie, (tn_trie_entry *)entries->data, count, &self->tokenizer->arena));
}

// ---- The vocabulary ----

void tn_begin_vocabulary(tn_assembly *self, size_t count) {
  if (count > TN_MOST_TOKENS) tn_note_fault(self->findings, "it has more than %d tokens", TN_MOST_TOKENS);
  self->tokenizer->tokens = tn_keep_room(self, count * sizeof(tn_token));
  self->capacity = count;
}

void tn_define_token(tn_assembly *self, int32_t id, tn_chars text, bool is_spelled) {
  if ((size_t)id >= self->capacity) tn_note_fault(self->findings, "the id %d is far beyond its number of tokens", id);
  if (text.bytes > TN_LONGEST_TOKEN)
    tn_note_fault(self->findings, "token %d is longer than %d bytes", id, TN_LONGEST_TOKEN);
  if (!tn_is_utf8(text.at, text.bytes)) tn_note_fault(self->findings, "token %d is not UTF-8", id);
  text = tn_keep_text(self, text);
  if (!tn_is_sound(self->findings)) return;
  self->tokenizer->tokens[id] = (tn_token){text.at, .bytes = (uint32_t)text.bytes};
  if (id >= self->tokenizer->token_count) self->tokenizer->token_count = id + 1;
  if (is_spelled) push_entry(self, &self->entries, text, id);
}

void tn_end_vocabulary(tn_assembly *self) {
  if (!self->entries.bytes) tn_note_fault(self->findings, "its vocabulary is empty");
  build_trie(self, &self->tokenizer->vocabulary, &self->entries);
}

void tn_add_token(tn_assembly *self, int32_t id, uint32_t traits) {
  if (!tn_is_sound(self->findings)) return;
  self->tokenizer->tokens[id].traits = traits;
  push_entry(self, &self->added, tn_token_text(self->tokenizer, id), id);
}

void tn_fall_back_on_bytes(tn_assembly *self) {
  int32_t *ids = tn_keep_room(self, 256 * sizeof *ids);
  for (unsigned byte = 0; ids && byte < 256; byte++) {
    char token[8];
    snprintf(token, sizeof token, "<0x%02X>", byte);
    ids[byte] = tn_trie_find(&self->tokenizer->vocabulary, tn_chars_of(token));
  }
  self->tokenizer->byte_ids = ids;
}

int32_t tn_checked_id(tn_assembly *self, int64_t id, const char *name) {
  if (id >= 0 && id < self->tokenizer->token_count && self->tokenizer->tokens[id].at) return (int32_t)id;
  tn_note_fault(self->findings, "%s is %" PRId64 ", and no token has that id", name, id);
  return 0;
}

void tn_frame_with(tn_assembly *self, tn_ids *side, int32_t id) {
  if (side->count == MOST_FRAMING_TOKENS)
    tn_note_fault(self->findings, "it puts more than %d tokens beside a text", MOST_FRAMING_TOKENS);
  int32_t *ids = tn_keep_room(self, (side->count + 1) * sizeof *ids);
  if (!ids) return;
  size_t count = side->count;
  bool is_before = side == &self->tokenizer->before;
  if (count) memcpy(ids + is_before, side->items, count * sizeof *ids);
  ids[is_before ? 0 : count] = id;
  *side = (tn_ids){ids, count + 1};
}

// ---- The models ----

void tn_keep_merge(tn_assembly *self, tn_merge merge) {
  if (self->merges.bytes / sizeof merge == MOST_MERGES)
    tn_note_fault(self->findings, "it has more than %d merges", MOST_MERGES);
  push(self, &self->merges, &merge, sizeof merge);
}

void tn_add_merge(tn_assembly *self, tn_chars left, tn_chars right, size_t prefix_bytes) {
  size_t count = self->merges.bytes / sizeof(tn_merge);
  if (!tn_is_sound(self->findings)) return;
  const tn_trie *vocabulary = &self->tokenizer->vocabulary;
  int32_t node = tn_trie_walk(vocabulary, TN_TRIE_ROOT, left);
  tn_merge merge = {tn_trie_id(vocabulary, node), tn_trie_find(vocabulary, right), (uint32_t)count + 1, TN_NO_TOKEN};
  if (right.bytes >= prefix_bytes)
    merge.merged = tn_trie_id(vocabulary, tn_trie_walk(vocabulary, node, tn_after(right, prefix_bytes)));
  if (merge.left == TN_NO_TOKEN || merge.right == TN_NO_TOKEN || merge.merged == TN_NO_TOKEN) {
    tn_note_fault(self->findings, "merge %zu needs a token that the vocabulary lacks", count);
  }
  tn_keep_merge(self, merge);
}

void tn_add_spaced_merge(tn_assembly *self, tn_chars both, size_t prefix_bytes) {
  const char *space = both.bytes ? memchr(both.at + 1, ' ', both.bytes - 1) : NULL;
  if (!space) return tn_note_fault(self->findings, "the merge \"%.80s\" is not two tokens", both.at);
  size_t left_bytes = (size_t)(space - both.at);
  tn_add_merge(self, tn_between(both, 0, left_bytes), tn_after(both, left_bytes + 1), prefix_bytes);
}

void tn_use_bpe(tn_assembly *self) {
  if (!tn_is_sound(self->findings)) return;
  tn_note(self->findings,
          tn_use_merges(self->tokenizer, (tn_merge *)self->merges.data, self->merges.bytes / sizeof(tn_merge)));
}

void tn_use_unigram(tn_assembly *self, const double *scores, size_t count) {
  double lowest = INFINITY;
  for (size_t i = 0; tn_is_sound(self->findings) && i < count; i++) {
    if (isnan(scores[i])) tn_note_fault(self->findings, "the score of token %zu is NaN", i);
    if (scores[i] < lowest) lowest = scores[i];
  }
  self->tokenizer->model = tn_unigram_word;
  self->tokenizer->unigram.scores = scores;
  self->tokenizer->unigram.unknown_score = lowest - UNKNOWN_PENALTY;
}

void tn_use_word_piece(tn_assembly *self, tn_chars prefix, int32_t longest_word) {
  if (!tn_is_sound(self->findings)) return;
  self->tokenizer->model = tn_word_piece_word;
  self->tokenizer->continuation = tn_trie_walk(&self->tokenizer->vocabulary, TN_TRIE_ROOT, prefix);
  self->tokenizer->longest_word = longest_word;
}

// ---- The end ----

static void lowercase_first(tn_assembly *self) {
  tn_text_steps *steps = &self->tokenizer->normalizers;
  for (int i = 0; i < steps->count; i++) {
    if (steps->items[i].rewrite == tn_rewrite_lowercase) return;
  }
  tn_text_step lowercase = {.rewrite = tn_rewrite_lowercase};
  tn_add_step(self, steps, lowercase);
  if (!tn_is_sound(self->findings)) return;
  memmove(steps->items + 1, steps->items, (size_t)(steps->count - 1) * sizeof lowercase);
  steps->items[0] = lowercase;
}

// Those that are looked for in normalized text are normalized themselves.
static void index_added(tn_assembly *self, tn_added_tokens *index, tn_encoder *normalizer) {
  const tn_trie_entry *added = (tn_trie_entry *)self->added.data;
  tn_emptied(&self->entries);
  for (size_t i = 0; i < self->added.bytes / sizeof *added && tn_is_sound(self->findings); i++) {
    tn_chars text = {added[i].at, added[i].bytes};
    if (!(self->tokenizer->tokens[added[i].id].traits & TN_TOKEN_IS_NORMALIZED) != !normalizer) continue;
    if (normalizer && tn_note(self->findings, tn_normalize(normalizer, text, &text))) text = tn_keep_text(self, text);
    if (!text.bytes) continue;
    index->has_any = index->may_start_with[(uint8_t)*text.at] = true;
    push_entry(self, &self->entries, text, added[i].id);
  }
  build_trie(self, &index->trie, &self->entries);
}

// Where a file names no token to pad with.
static int32_t usual_padding(const tn_tokenizer *tokenizer) {
  int32_t id = tn_token_id(tokenizer, tn_chars_of("[PAD]"));
  if (id == TN_NO_TOKEN) id = tn_token_id(tokenizer, tn_chars_of("<pad>"));
  return id == TN_NO_TOKEN ? 0 : id;
}

static void complete(tn_assembly *self) {
  tn_tokenizer *tokenizer = self->tokenizer;
  if (self->lowercases) lowercase_first(self);
  index_added(self, &tokenizer->raw_tokens, NULL);
  if (!tn_is_sound(self->findings)) return;
  tn_encoder *normalizer = tn_take_encoder(tokenizer);
  if (!normalizer) return (void)tn_note(self->findings, TENSOR_ERROR_MEMORY);
  index_added(self, &tokenizer->normalized_tokens, normalizer);
  tn_return_encoder(tokenizer, normalizer);
  build_trie(self, &tokenizer->added_spellings, &self->added);
  if (tn_is_sound(self->findings) && tokenizer->padding.id == TN_NO_TOKEN)
    tokenizer->padding.id = usual_padding(tokenizer);
}

void tn_end_assembly(tn_assembly *self) {
  if (tn_is_usable(self->findings)) complete(self);
  tn_bytes_free(&self->entries);
  tn_bytes_free(&self->added);
  tn_bytes_free(&self->merges);
  tn_bytes_free(&self->text);
}

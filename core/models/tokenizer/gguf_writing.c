// Writes a tokenizer as GGUF's metadata, which can say only that it is byte-level or SentencePiece BPE.
#include <stdio.h>
#include <stdlib.h>

#include "core/models/metadata.h"
#include "core/models/tokenizer/bpe.h"
#include "core/models/tokenizer/encoder.h"
#include "core/models/tokenizer/gguf_format.h"

typedef struct {
  const tn_tokenizer *tokenizer;
  int32_t count;
  tn_metadata metadata;
  tn_bytes merges;  // by rank
  tn_bytes text;
} writer;

// ---- Which kind it is ----

// GGUF has no word for Qwen's NFC, which so is left out.
static tn_chars byte_level_name(const tn_tokenizer *self) {
  const tn_text_step *first = self->normalizers.items;
  bool is_plain = !self->normalizers.count ||
                  (self->normalizers.count == 1 && first->rewrite == tn_rewrite_form && first->form == TN_NFC);
  return is_plain ? tn_gguf_name_of_steps(&self->pre_tokenizers) : tn_chars_of("");
}

// Its steps only mark the spaces, and perhaps add one. Gemma's then splits at the spaces that are no longer there.
static bool is_sentence_piece(const tn_tokenizer *self, bool *has_prefix) {
  bool marks_spaces = false;
  for (int i = 0; i < self->normalizers.count + self->pre_tokenizers.count; i++) {
    const tn_text_step *step = i < self->normalizers.count ? &self->normalizers.items[i]
                                                           : &self->pre_tokenizers.items[i - self->normalizers.count];
    bool seeks_space = !step->pattern.code && tn_spells(step->pattern.literal, " ");
    bool gives_space = tn_spells(step->content, TN_METASPACE) || (!marks_spaces && tn_spells(step->content, " "));
    if ((step->rewrite == tn_rewrite_prepending || step->rewrite == tn_rewrite_ensuring_prefix) && gives_space) {
      *has_prefix = true;
    } else if (step->rewrite == tn_rewrite_replacing && seeks_space && tn_spells(step->content, TN_METASPACE)) {
      marks_spaces = true;
    } else if (step->rewrite || !seeks_space || !marks_spaces) {
      return false;
    }
  }
  return marks_spaces && self->byte_ids;
}

// ---- Tokens ----

static int32_t type_of(const tn_tokenizer *self, int32_t id) {
  if (id >= self->token_count || !self->tokens[id].at) return TN_GGUF_UNUSED;
  tn_chars text = tn_token_text(self, id);
  if (id == self->unknown && self->byte_ids) return TN_GGUF_UNKNOWN;
  if (tn_trie_find(&self->added_spellings, text) == id)
    return self->tokens[id].traits & TN_TOKEN_IS_SPECIAL ? TN_GGUF_CONTROL : TN_GGUF_USER_DEFINED;
  for (int byte = 0; self->byte_ids && text.bytes == strlen("<0x00>") && byte < 256; byte++) {
    if (self->byte_ids[byte] == id) return TN_GGUF_BYTE;
  }
  return tn_token_id(self, text) == TN_NO_TOKEN ? TN_GGUF_UNUSED : TN_GGUF_NORMAL;
}

static void put_tokens(const writer *self) {
  int32_t *types = tn_put_numbers_as(&self->metadata, "token_type", TN_I32, self->count);
  for (int32_t id = 0; types && id < self->count; id++) types[id] = type_of(self->tokenizer, id);
  int64_t first = tn_put_list(&self->metadata, "tokens", self->count);
  for (int32_t id = 0; id < self->count; id++) {
    char filler[24];
    snprintf(filler, sizeof filler, "[PAD%d]", id);
    bool exists = id < self->tokenizer->token_count && self->tokenizer->tokens[id].at;
    tn_put_item(&self->metadata, first + id, exists ? tn_token_text(self->tokenizer, id) : tn_chars_of(filler));
  }
}

// ---- Merges ----

static int by_rank(const void *first, const void *second) {
  const tn_merge *a = first, *b = second;
  return (a->rank > b->rank) - (a->rank < b->rank);
}

static int64_t list_merges(writer *self) {
  const tn_merge *table = self->tokenizer->bpe.merges;
  for (size_t slot = 0; slot <= UINT64_MAX >> self->tokenizer->bpe.shift; slot++) {
    if (table[slot].rank) tn_append(&self->merges, &table[slot], sizeof *table);
  }
  size_t count = self->merges.bytes / sizeof *table;
  if (count) qsort(self->merges.data, count, sizeof *table, by_rank);
  return tn_note(self->metadata.findings, self->merges.status) ? (int64_t)count : 0;
}

static void put_merges(writer *self) {
  int64_t count = list_merges(self), first = tn_put_list(&self->metadata, "merges", count);
  for (int64_t i = 0; i < count && tn_note(self->metadata.findings, self->text.status); i++) {
    const tn_merge *merge = (tn_merge *)self->merges.data + i;
    tn_append_chars(tn_emptied(&self->text), tn_token_text(self->tokenizer, merge->left));
    tn_append_byte(&self->text, ' ');
    tn_append_chars(&self->text, tn_token_text(self->tokenizer, merge->right));
    tn_put_item(&self->metadata, first + i, tn_held_by(&self->text));
  }
  tn_note(self->metadata.findings, self->text.status);
}

// A token's score is higher the sooner a merge makes it.
static void put_scores(writer *self) {
  int64_t count = list_merges(self);
  const tn_merge *merges = (tn_merge *)self->merges.data;
  float *scores = tn_put_numbers_as(&self->metadata, "scores", TN_F32, self->count), score = -(float)count;
  for (int32_t id = 0; scores && id < self->count; id++) scores[id] = score;
  for (int64_t i = count; scores && i--;) {
    if (i + 1 == count || merges[i].rank != merges[i + 1].rank) score = -(float)i;
    if (merges[i].merged < self->count) scores[merges[i].merged] = score;
  }
}

void tn_put_vocabulary(tn_findings *findings, tn_file *file, const tn_tokenizer *tokenizer, int32_t count) {
  writer self = {tokenizer, count, .metadata = {file, findings, "tokenizer.ggml"}};
  tn_chars name = byte_level_name(tokenizer);
  bool has_prefix = false;
  if (tokenizer->model != tn_bpe_word || tokenizer->continuation != TN_TRIE_ROOT || tokenizer->bpe.suffix.bytes ||
      tokenizer->before.count > 1 || !(name.bytes || is_sentence_piece(tokenizer, &has_prefix))) {
    return tn_note_unsupported(findings, "a tokenizer that GGUF has no name for");
  }
  tn_put_text_as(&self.metadata, "model", tn_chars_of(name.bytes ? "gpt2" : "llama"));
  put_tokens(&self);
  tn_put_number_as(&self.metadata, "add_bos_token", TN_BOOL, tokenizer->before.count != 0);
  if (name.bytes) {
    tn_put_text_as(&self.metadata, "pre", name);
    put_merges(&self);
  } else {
    tn_put_number_as(&self.metadata, "add_space_prefix", TN_BOOL, has_prefix);
    if (tokenizer->unknown != TN_NO_TOKEN)
      tn_put_number_as(&self.metadata, "unknown_token_id", TN_U32, tokenizer->unknown);
    put_scores(&self);
  }
  tn_bytes_free(&self.merges);
  tn_bytes_free(&self.text);
}

// Unigram takes the tokens whose scores have the greatest sum, which Viterbi's algorithm finds.
#include "core/models/tokenizer/encoder.h"

// The best way to reach an offset of the word.
typedef struct {
  double score;
  uint32_t bytes;  // of its last token, or 0 if there is none yet
  int32_t id;
} path;

static void offer(path *paths, size_t start, size_t bytes, int32_t id, double score) {
  path offered = {paths[start].score + score, (uint32_t)bytes, id}, *best = &paths[start + bytes];
  if (!best->bytes || offered.score > best->score) *best = offered;
}

static void find_paths(const tn_encoder *encoder, tn_chars word, path *paths) {
  const tn_tokenizer *self = encoder->tokenizer;
  for (size_t start = 0, bytes; start < word.bytes; start += bytes) {
    bytes = tn_character_bytes(word.at[start]);
    bool is_known = false;
    for (tn_prefixes each = {&self->vocabulary, .text = tn_after(word, start)}; tn_next_prefix(&each);) {
      if (!tn_may_give(encoder, each.id)) continue;
      offer(paths, start, each.bytes, each.id, self->unigram.scores[each.id]);
      is_known |= each.bytes == bytes;
    }
    if (!is_known) offer(paths, start, bytes, self->unknown, self->unigram.unknown_score);
  }
}

// The ids are put from the last to the first.
static tensor_status put_unknown(tn_encoder *encoder, tn_chars text) {
  const tn_tokenizer *self = encoder->tokenizer;
  int32_t id = tn_trie_find(&self->vocabulary, text);
  if (tn_may_give(encoder, id)) return tn_put_id(encoder, id), TENSOR_OK;
  if (!tn_has_byte_ids(encoder, text)) return tn_put_id(encoder, self->unknown), tn_check_unknown(self);
  for (size_t i = text.bytes; i--;) tn_put_id(encoder, self->byte_ids[(uint8_t)text.at[i]]);
  return TENSOR_OK;
}

tensor_status tn_unigram_word(tn_encoder *encoder, tn_chars word) {
  path *paths = tn_extend(tn_emptied(encoder->work), (word.bytes + 1) * sizeof *paths);
  if (!paths) return encoder->work->status;
  memset(paths, 0, encoder->work->bytes);
  find_paths(encoder, word, paths);

  size_t first = encoder->ids.bytes / sizeof(int32_t);
  for (size_t start = word.bytes, stop = start; stop; stop = start) {
    while (start && paths[start].id == encoder->tokenizer->unknown) start -= paths[start].bytes;
    if (start < stop) {
      TN_TRY(put_unknown(encoder, tn_between(word, start, stop)));
    } else {
      tn_put_id(encoder, paths[stop].id);
      start -= paths[stop].bytes;
    }
  }
  int32_t *ids = (int32_t *)encoder->ids.data;
  for (size_t i = first, j = encoder->ids.bytes / sizeof *ids; i + 1 < j; i++) {
    int32_t swapped = ids[--j];
    ids[j] = ids[i];
    ids[i] = swapped;
  }
  return TENSOR_OK;
}

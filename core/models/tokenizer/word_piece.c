// WordPiece takes the longest token that fits, again and again. A word that it cannot finish is unknown as a whole.
#include "core/models/tokenizer/encoder.h"

static bool is_too_long(tn_chars word, size_t most) {
  size_t characters = 0;
  for (size_t i = 0; word.bytes > most && i < word.bytes; i++) characters += !tn_continues_character(word.at[i]);
  return characters > most;
}

static bool put_pieces(tn_encoder *encoder, tn_chars word) {
  const tn_tokenizer *self = encoder->tokenizer;
  for (int32_t start = TN_TRIE_ROOT; word.bytes; start = self->continuation) {
    tn_prefixes longest = {0};
    for (tn_prefixes each = {&self->vocabulary, start, .text = word}; tn_next_prefix(&each);) {
      if (tn_may_give(encoder, each.id)) longest = each;
    }
    if (!longest.bytes) return false;
    tn_put_id(encoder, longest.id);
    word = tn_after(word, longest.bytes);
  }
  return true;
}

tensor_status tn_word_piece_word(tn_encoder *encoder, tn_chars word) {
  size_t before = encoder->ids.bytes;
  if (!is_too_long(word, (size_t)encoder->tokenizer->longest_word) && put_pieces(encoder, word)) return TENSOR_OK;
  encoder->ids.bytes = before;
  tn_put_id(encoder, encoder->tokenizer->unknown);
  return tn_check_unknown(encoder->tokenizer);
}

// What one thread needs to encode. A tokenizer keeps those that are not in use, with the words that they remember.
#ifndef TENUTO_CORE_MODELS_TOKENIZER_ENCODER_H
#define TENUTO_CORE_MODELS_TOKENIZER_ENCODER_H

#include "core/models/tokenizer/tokenizer.h"

#define TN_METASPACE "\u2581"  // SentencePiece's sign for a space

// How many bytes all the steps together may make of a text, so that a file cannot have it explode.
static inline size_t tn_growth_limit(size_t bytes) { return 256 * bytes + (1 << 16); }

enum { TN_REMEMBERED_WORDS = 4096 };

typedef struct {
  uint8_t bytes, id_count;
  bool is_plain;
  char text[29];
  int32_t ids[8];
} tn_remembered_word;

struct tn_encoder {
  const tn_tokenizer *tokenizer;
  tn_encoder *next;
  bool is_plain;
  const char *taints;  // as tn_encode_prompt has them
  size_t budget;       // what is left of the growth limit
  size_t wanted;       // ids, after which the rest of the text can be left
  tn_matcher matcher;
  tn_bytes ids, joined, normalized[2], work[2], pieces[TN_MOST_STEPS];
  tn_remembered_word words[TN_REMEMBERED_WORDS];
};

// NULL with the error set.
tn_encoder *tn_take_encoder(tn_tokenizer *tokenizer);
void tn_return_encoder(tn_tokenizer *tokenizer, tn_encoder *encoder);
void tn_free_encoders(tn_tokenizer *tokenizer);

// Each of these gives what lasts until the encoder's next use. The text has to be UTF-8.
tensor_status tn_normalize(tn_encoder *self, tn_chars text, tn_chars *normalized);
tensor_status tn_encode_text(tn_encoder *self, tn_chars text, tn_ids *ids);

// ---- For the models ----

tn_word_model tn_bpe_word, tn_unigram_word, tn_word_piece_word;

// Runs a model on a word, unless the encoder remembers it.
tensor_status tn_encode_remembering(tn_encoder *self, tn_word_model *model, tn_chars word);

static inline void tn_put_id(tn_encoder *self, int32_t id) { tn_append(&self->ids, &id, sizeof id); }

// A vocabulary may hold the special tokens too, and plain text must not come to one that way.
static inline bool tn_may_give(const tn_encoder *self, int32_t id) {
  return id != TN_NO_TOKEN && !(self->is_plain && self->tokenizer->tokens[id].traits & TN_TOKEN_IS_SPECIAL);
}

// Whether there is a token for each of its bytes.
bool tn_has_byte_ids(const tn_encoder *self, tn_chars text);

// Fails if there is no token for what is unknown.
tensor_status tn_check_unknown(const tn_tokenizer *tokenizer);

#endif

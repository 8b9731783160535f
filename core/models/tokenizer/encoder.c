#include "core/models/tokenizer/encoder.h"

#include "core/base/memory.h"

enum { LARGEST_KEPT = 1 << 16 };  // of a spare encoder's buffers

// ---- The spare ones ----

tn_encoder *tn_take_encoder(tn_tokenizer *tokenizer) {
  tn_lock(&tokenizer->lock);
  tn_encoder *self = tokenizer->spare_encoders;
  if (self) tokenizer->spare_encoders = self->next;
  tn_unlock(&tokenizer->lock);
  if (self || !(self = tn_allocate(sizeof *self))) return self;
  memset(self, 0, sizeof *self);
  self->tokenizer = tokenizer;
  return self;
}

static void trim(tn_bytes *buffers, int count, size_t largest) {
  for (int i = 0; i < count; i++) {
    if (buffers[i].capacity > largest || buffers[i].status != TENSOR_OK) tn_bytes_free(&buffers[i]);
  }
}

static void trim_all(tn_encoder *self, size_t largest) {
  trim(&self->ids, 1, largest);
  trim(&self->joined, 1, largest);
  trim(self->normalized, 2, largest);
  trim(self->work, 2, largest);
  trim(self->pieces, self->tokenizer->pre_tokenizers.count, largest);
}

void tn_return_encoder(tn_tokenizer *tokenizer, tn_encoder *encoder) {
  trim_all(encoder, LARGEST_KEPT);
  tn_lock(&tokenizer->lock);
  encoder->next = tokenizer->spare_encoders;
  tokenizer->spare_encoders = encoder;
  tn_unlock(&tokenizer->lock);
}

void tn_free_encoders(tn_tokenizer *tokenizer) {
  for (tn_encoder *each; (each = tokenizer->spare_encoders);) {
    tokenizer->spare_encoders = each->next;
    trim_all(each, 0);
    tn_matcher_free(&each->matcher);
    tn_free(each, sizeof *each);
  }
}

// ---- For the models ----

static size_t slot_for(tn_chars word) {
  uint32_t hash = 0;
  for (size_t i = 0; i < word.bytes; i++) hash = hash * 33 + (uint8_t)word.at[i];
  return (hash * 0x9e3779b1U >> 16) % TN_REMEMBERED_WORDS;
}

tensor_status tn_encode_remembering(tn_encoder *self, tn_word_model *model, tn_chars word) {
  if (word.bytes > sizeof self->words->text) return model(self, word);
  tn_remembered_word *known = &self->words[slot_for(word)];
  if (known->bytes == word.bytes && known->is_plain == self->is_plain &&
      memcmp(known->text, word.at, word.bytes) == 0) {
    for (int i = 0; i < known->id_count; i++) tn_put_id(self, known->ids[i]);
    return TENSOR_OK;
  }
  size_t before = self->ids.bytes;
  TN_TRY(model(self, word) ?: self->ids.status);
  tn_chars ids = tn_after(tn_held_by(&self->ids), before);
  if (ids.bytes > sizeof known->ids) return TENSOR_OK;
  known->bytes = (uint8_t)word.bytes;
  known->id_count = (uint8_t)(ids.bytes / sizeof *known->ids);
  known->is_plain = self->is_plain;
  memcpy(known->text, word.at, word.bytes);
  memcpy(known->ids, ids.at, ids.bytes);
  return TENSOR_OK;
}

bool tn_has_byte_ids(const tn_encoder *self, tn_chars text) {
  const int32_t *ids = self->tokenizer->byte_ids;
  for (size_t i = 0; ids && i < text.bytes; i++) {
    if (!tn_may_give(self, ids[(uint8_t)text.at[i]])) return false;
  }
  return ids;
}

tensor_status tn_check_unknown(const tn_tokenizer *tokenizer) {
  if (tokenizer->unknown != TN_NO_TOKEN) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_ARGUMENT, "the vocabulary cannot spell the text, and has no token for what is unknown");
}

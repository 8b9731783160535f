// Takes one text through the stages. Each hands its pieces to the next as it finds them.
#include "core/models/tokenizer/encoder.h"

typedef struct {
  tn_chars text;
  bool is_first;  // it starts where the whole text does
} piece;

static piece part_of(piece whole, size_t start, size_t stop) {
  return (piece){tn_between(whole.text, start, stop), whole.is_first && !start};
}

static bool has_enough(const tn_encoder *self) { return self->ids.bytes / sizeof(int32_t) >= self->wanted; }

static tensor_status rewrite(tn_encoder *self, const tn_text_step *step, piece *subject, tn_bytes *out) {
  tn_emptied(out)->limit = self->budget + 1;
  tn_rewriting call = {step, subject->text, subject->is_first, .out = out, self->work, &self->matcher};
  TN_TRY(step->rewrite(&call) ?: out->status);
  if (out->bytes > self->budget) return tn_refuse_growth();
  self->budget -= out->bytes;
  if (step->rewrite == tn_rewrite_stripped && step->left && tn_end_of_spaces(subject->text, 0))
    subject->is_first = false;
  subject->text = tn_held_by(out);
  return TENSOR_OK;
}

// ---- Pre-tokenizers ----

static tensor_status pre_tokenize(tn_encoder *self, int stage, piece subject);

// A text alternates between matches and what lies between them. Each such span either joins the waiting word, or ends
// it.
typedef struct {
  tn_encoder *encoder;
  const tn_text_step *step;
  int next_stage;
  piece whole;
  size_t start, stop;  // of the waiting word
  bool was_match;
} splitter;

static bool joins(tn_behavior behavior, bool was_match, bool is_match) {
  switch (behavior) {
    case TN_MERGED_WITH_PREVIOUS: return is_match && !was_match;
    case TN_MERGED_WITH_NEXT: return was_match && !is_match;
    case TN_CONTIGUOUS: return was_match == is_match;
    default: return false;
  }
}

static tensor_status end_word(splitter *self) {
  piece word = part_of(self->whole, self->start, self->stop);
  self->start = self->stop;
  if (!word.text.bytes || (self->was_match && self->step->behavior == TN_REMOVED)) return TENSOR_OK;
  return pre_tokenize(self->encoder, self->next_stage, word);
}

static tensor_status add_span(splitter *self, size_t stop, bool is_match) {
  is_match ^= self->step->inverts;
  if (!joins(self->step->behavior, self->was_match, is_match)) TN_TRY(end_word(self));
  self->stop = stop;
  self->was_match = is_match;
  return TENSOR_OK;
}

static tensor_status split(tn_encoder *encoder, int stage, piece whole) {
  splitter self = {encoder, &encoder->tokenizer->pre_tokenizers.items[stage], stage + 1, .whole = whole};
  tn_matches matches = {&self.step->pattern, &encoder->matcher, .text = whole.text};
  while (tn_next_match(&matches)) {
    if (matches.start > self.stop) TN_TRY(add_span(&self, matches.start, false));
    TN_TRY(add_span(&self, matches.stop, true));
    if (has_enough(encoder)) return TENSOR_OK;
  }
  TN_TRY(matches.status);
  if (self.stop < whole.text.bytes) TN_TRY(add_span(&self, whole.text.bytes, false));
  return end_word(&self);
}

static tensor_status pre_tokenize(tn_encoder *self, int stage, piece subject) {
  const tn_text_steps *steps = &self->tokenizer->pre_tokenizers;
  for (; stage < steps->count && subject.text.bytes; stage++) {
    if (!steps->items[stage].rewrite) return split(self, stage, subject);
    TN_TRY(rewrite(self, &steps->items[stage], &subject, &self->pieces[stage]));
  }
  return subject.text.bytes ? tn_encode_remembering(self, self->tokenizer->model, subject.text) : TENSOR_OK;
}

// ---- Added tokens ----

typedef tensor_status next_stage(tn_encoder *self, piece subject);

static bool is_whole_word(tn_chars text, size_t start, size_t stop) {
  return !(start && tn_has_trait(tn_previous_character(text, &start), TN_IS_WORDY)) &&
         !(stop < text.bytes && tn_has_trait(tn_next_character(text, &stop), TN_IS_WORDY));
}

// The longest at the start of a text, or TN_NO_TOKEN. Normalizing loses the taints, so where there are any, the tokens
// that they guard are all found by their spelling in the raw text.
static int32_t added_at(const tn_encoder *self, const tn_added_tokens *added, tn_chars text, const char *taints,
                        size_t *bytes) {
  const tn_tokenizer *tokenizer = self->tokenizer;
  uint32_t guarded = self->taints ? TN_TOKEN_IS_SPECIAL | TN_TOKEN_IS_RESERVED : 0;
  int32_t id = TN_NO_TOKEN;
  for (tn_prefixes each = {&added->trie, .text = text}; tn_next_prefix(&each);) {
    if (tn_may_give(self, each.id) && !(tokenizer->tokens[each.id].traits & guarded)) id = each.id, *bytes = each.bytes;
  }
  for (tn_prefixes each = {&tokenizer->added_spellings, .text = text}; taints && tn_next_prefix(&each);) {
    if (tokenizer->tokens[each.id].traits & guarded && each.bytes > *bytes && !memchr(taints, 1, each.bytes))
      id = each.id, *bytes = each.bytes;
  }
  return id;
}

static tensor_status around_added(tn_encoder *self, const tn_added_tokens *added, piece whole, next_stage *between) {
  tn_chars text = whole.text;
  size_t done = 0;
  const char *taints = added == &self->tokenizer->raw_tokens ? self->taints : NULL;
  for (size_t start = 0; (added->has_any || taints) && start < text.bytes; start++) {
    if (!added->may_start_with[(uint8_t)text.at[start]] && !taints) continue;
    size_t bytes = 0;
    int32_t id = added_at(self, added, tn_after(text, start), taints ? taints + start : NULL, &bytes);
    if (id == TN_NO_TOKEN) continue;
    size_t stop = start + bytes;
    uint32_t traits = self->tokenizer->tokens[id].traits;
    if (!(traits & TN_TOKEN_IS_WHOLE_WORD) || is_whole_word(text, start, stop)) {
      if (traits & TN_TOKEN_STRIPS_LEFT) start = tn_start_of_spaces(text, start, done);
      if (start > done) TN_TRY(between(self, part_of(whole, done, start)));
      tn_put_id(self, id);
      if (has_enough(self)) return TENSOR_OK;
      // The search goes on from the token's own end, as that of the tokenizers package does.
      if (stop > done) done = traits & TN_TOKEN_STRIPS_RIGHT ? tn_end_of_spaces(text, stop) : stop;
    }
    start = stop - 1;
  }
  return done < text.bytes ? between(self, part_of(whole, done, text.bytes)) : TENSOR_OK;
}

// ---- The whole ----

static tensor_status normalize(tn_encoder *self, piece *subject) {
  const tn_text_steps *steps = &self->tokenizer->normalizers;
  for (int i = 0; i < steps->count && subject->text.bytes; i++) {
    TN_TRY(rewrite(self, &steps->items[i], subject, &self->normalized[i % 2]));
  }
  return TENSOR_OK;
}

tensor_status tn_normalize(tn_encoder *self, tn_chars text, tn_chars *normalized) {
  piece subject = {text, true};
  self->budget = tn_growth_limit(text.bytes);
  TN_TRY(normalize(self, &subject));
  *normalized = subject.text;
  return TENSOR_OK;
}

static tensor_status encode_normalized(tn_encoder *self, piece subject) { return pre_tokenize(self, 0, subject); }

static tensor_status encode_raw(tn_encoder *self, piece subject) {
  TN_TRY(normalize(self, &subject));
  return around_added(self, &self->tokenizer->normalized_tokens, subject, encode_normalized);
}

tensor_status tn_encode_text(tn_encoder *self, tn_chars text, tn_ids *ids) {
  self->budget = tn_growth_limit(text.bytes);
  tn_emptied(&self->ids);
  TN_TRY(around_added(self, &self->tokenizer->raw_tokens, (piece){text, true}, encode_raw) ?: self->ids.status);
  *ids = (tn_ids){(const int32_t *)self->ids.data, self->ids.bytes / sizeof(int32_t)};
  return TENSOR_OK;
}

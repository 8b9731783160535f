// The steps that both formats ask for.
#include "core/models/tokenizer/assembly.h"

void tn_add_step(tn_assembly *self, tn_text_steps *steps, tn_text_step step) {
  if (steps->count == TN_MOST_STEPS)
    tn_note_fault(self->findings, "it has more than %d steps of one kind", TN_MOST_STEPS);
  step.content = tn_keep_text(self, step.content);
  if (!tn_is_sound(self->findings)) return tn_pattern_free(&step.pattern);
  steps->items[steps->count++] = step;
}

tn_pattern tn_literal_pattern(tn_assembly *self, tn_chars text) {
  if (text.bytes > TN_LONGEST_TOKEN)
    tn_note_fault(self->findings, "a pattern is longer than %d bytes", TN_LONGEST_TOKEN);
  if (!text.bytes) tn_note_unsupported(self->findings, "an empty pattern");
  return (tn_pattern){.literal = tn_keep_text(self, text)};
}

tn_pattern tn_regex_pattern(tn_assembly *self, const char *expression) {
  return tn_compile_pattern(self->findings, tn_chars_of(expression));
}

// ---- Normalizers ----

void tn_add_charsmap(tn_assembly *self, tn_chars map) {
  tn_text_steps *steps = &self->tokenizer->normalizers;
  if (!map.bytes) return;
  tn_add_step(self, steps, (tn_text_step){tn_rewrite_by_charsmap, tn_regex_pattern(self, "\\A\\X"), .content = map});
  if (tn_is_sound(self->findings) && !tn_is_charsmap(steps->items[steps->count - 1].content)) {
    tn_note_fault(self->findings, "its precompiled_charsmap is damaged");
  }
}

void tn_add_bert_normalizer(tn_assembly *self, bool cleans, bool spaces_ideographs, bool strips_accents,
                            bool lowercases) {
  tn_text_steps *steps = &self->tokenizer->normalizers;
  if (cleans) tn_add_step(self, steps, (tn_text_step){.rewrite = tn_rewrite_bert_cleaning});
  if (spaces_ideographs) tn_add_step(self, steps, (tn_text_step){.rewrite = tn_rewrite_bert_ideographs});
  if (strips_accents) {
    tn_add_step(self, steps, (tn_text_step){tn_rewrite_form, .form = TN_NFD});
    tn_add_step(self, steps, (tn_text_step){tn_rewrite_without, .traits = TN_IS_NONSPACING});
  }
  if (lowercases) tn_add_step(self, steps, (tn_text_step){.rewrite = tn_rewrite_lowercase});
}

// ---- Pre-tokenizers ----

static void add_pre_tokenizer(tn_assembly *self, tn_text_step step) {
  tn_add_step(self, &self->tokenizer->pre_tokenizers, step);
}

void tn_add_split(tn_assembly *self, const char *expression, tn_behavior behavior) {
  add_pre_tokenizer(self, (tn_text_step){.pattern = tn_regex_pattern(self, expression), .behavior = behavior});
}

void tn_add_matches_as_words(tn_assembly *self, const char *expression) {
  add_pre_tokenizer(
      self, (tn_text_step){.pattern = tn_regex_pattern(self, expression), .behavior = TN_REMOVED, .inverts = true});
}

void tn_add_bert_words(tn_assembly *self) { tn_add_matches_as_words(self, "[^\\s" TN_PUNCTUATION "]+|\\S"); }

void tn_add_metaspace(tn_assembly *self, tn_chars sign, tn_prepend_scheme scheme, bool splits) {
  add_pre_tokenizer(self,
                    (tn_text_step){tn_rewrite_replacing, tn_literal_pattern(self, tn_chars_of(" ")), .content = sign});
  if (scheme != TN_PREPEND_NEVER) {
    add_pre_tokenizer(
        self, (tn_text_step){tn_rewrite_ensuring_prefix, .content = sign, .only_first = scheme == TN_PREPEND_FIRST});
  }
  if (splits)
    add_pre_tokenizer(self, (tn_text_step){.pattern = tn_literal_pattern(self, sign), .behavior = TN_MERGED_WITH_NEXT});
}

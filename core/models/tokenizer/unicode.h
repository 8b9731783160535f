// What Unicode says of each character, and its normal forms. generate_unicode.py writes the tables.
#ifndef TENUTO_CORE_MODELS_TOKENIZER_UNICODE_H
#define TENUTO_CORE_MODELS_TOKENIZER_UNICODE_H

#include "core/models/text.h"

enum {
  TN_IS_MARK = 1,
  TN_IS_NONSPACING = 2,
  TN_IS_CONTROL = 4,  // or a format character, or for private use
  TN_IS_SPACE = 8,
  TN_IS_WORDY = 16,
  TN_COMPOSES_BACK = 32,  // it is the second of some pair that composes
};

typedef struct {
  uint8_t combining_class, traits;
  // Where in tn_unicode_mappings the characters start that it maps to, which end with 0. It is 0 for itself.
  uint16_t lowercase, canonical, compatible;
} tn_character_facts;

enum { TN_UNICODE_BLOCK = 128 };

extern const uint16_t tn_unicode_block_numbers[], tn_unicode_blocks[][TN_UNICODE_BLOCK];
extern const tn_character_facts tn_unicode_facts[];
extern const uint32_t tn_unicode_mappings[];
extern const uint32_t tn_unicode_compositions[][3];  // two characters and what they make, in order
extern const size_t tn_unicode_composition_count;

static inline const tn_character_facts *tn_facts_of(uint32_t code) {
  return &tn_unicode_facts[tn_unicode_blocks[tn_unicode_block_numbers[code / TN_UNICODE_BLOCK]]
                                            [code % TN_UNICODE_BLOCK]];
}

static inline bool tn_has_trait(uint32_t code, int traits) { return tn_facts_of(code)->traits & traits; }

// Where the white space that starts at `offset` ends, and where that which ends there starts, but not before `floor`.
size_t tn_end_of_spaces(tn_chars text, size_t offset);
size_t tn_start_of_spaces(tn_chars text, size_t offset, size_t floor);

typedef enum { TN_NFD, TN_NFC, TN_NFKD, TN_NFKC } tn_normal_form;

// Appends the text in that form. `work` is scratch.
tensor_status tn_to_normal_form(tn_normal_form form, tn_chars text, tn_bytes *out, tn_bytes *work);

#endif

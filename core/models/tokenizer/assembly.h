// Puts a tokenizer together, for the readers of its formats. Once there is a fault, the functions do nothing that
// matters.
#ifndef TENUTO_CORE_MODELS_TOKENIZER_ASSEMBLY_H
#define TENUTO_CORE_MODELS_TOKENIZER_ASSEMBLY_H

#include "core/files/file.h"
#include "core/models/tokenizer/bpe.h"

enum { TN_MOST_TOKENS = 1 << 22, TN_LONGEST_TOKEN = 4096 };

typedef struct {
  tn_tokenizer *tokenizer;
  tn_findings *findings;
  bool lowercases;  // whatever the file says
  // The rest starts as zeros.
  tn_bytes entries, added;  // of tn_trie_entry
  tn_bytes merges;
  tn_bytes text;    // scratch
  size_t capacity;  // of the tokenizer's tokens
  size_t vocabulary_bytes;
} tn_assembly;

void tn_read_tokenizer_json(tn_assembly *self, const tn_json_node *root);
void tn_read_tokenizer_gguf(tn_assembly *self, const tn_file *file);

// json_steps.c: the normalizer, the pre-tokenizer and the decoder.
void tn_read_json_steps(tn_assembly *self, const tn_json_node *root);

// Zeros, or a copy with a NUL, that last as long as the tokenizer. After a fault they give NULL, and empty text.
void *tn_keep_room(tn_assembly *self, size_t bytes);
tn_chars tn_keep_text(tn_assembly *self, tn_chars text);

// ---- assembly.c: the vocabulary, in this order ----

// Makes room for the ids below `count`.
void tn_begin_vocabulary(tn_assembly *self, size_t count);

// With `is_spelled` the model may give it.
void tn_define_token(tn_assembly *self, int32_t id, tn_chars text, bool is_spelled);

void tn_end_vocabulary(tn_assembly *self);

// Has it found in a text before that is cut. Its traits are TN_TOKEN constants.
void tn_add_token(tn_assembly *self, int32_t id, uint32_t traits);

// Has the model spell what it lacks with tokens such as <0xE2>.
void tn_fall_back_on_bytes(tn_assembly *self);

void tn_keep_merge(tn_assembly *self, tn_merge merge);

// The next merge. Both have to be in the vocabulary, and so has what they make, for which the right one loses its
// prefix.
void tn_add_merge(tn_assembly *self, tn_chars left, tn_chars right, size_t prefix_bytes);

// The same for the two with a space between them.
void tn_add_spaced_merge(tn_assembly *self, tn_chars both, size_t prefix_bytes);

// These choose the model. The scores are one for each of the first `count` ids, and have to last.
void tn_use_bpe(tn_assembly *self);
void tn_use_unigram(tn_assembly *self, const double *scores, size_t count);
void tn_use_word_piece(tn_assembly *self, tn_chars prefix, int32_t longest_word);

// The id itself, or 0 and a fault if no token has it.
int32_t tn_checked_id(tn_assembly *self, int64_t id, const char *name);

// Adds a token to those that go before or after each text, on the outside.
void tn_frame_with(tn_assembly *self, tn_ids *side, int32_t id);

// Completes the tokenizer if it is usable, and frees the rest.
void tn_end_assembly(tn_assembly *self);

// ---- recipes.c: steps ----

// It takes over the step's pattern, and copies its content.
void tn_add_step(tn_assembly *self, tn_text_steps *steps, tn_text_step step);

tn_pattern tn_literal_pattern(tn_assembly *self, tn_chars text);
tn_pattern tn_regex_pattern(tn_assembly *self, const char *expression);

// Normalizers.
void tn_add_charsmap(tn_assembly *self, tn_chars map);
void tn_add_bert_normalizer(tn_assembly *self, bool cleans, bool spaces_ideographs, bool strips_accents,
                            bool lowercases);

// Pre-tokenizers.
#define TN_GPT2_WORDS "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+"
#define TN_PUNCTUATION "\\p{P}!-/:-@\\[-`{-~"  // the members of a class

typedef enum { TN_PREPEND_ALWAYS, TN_PREPEND_FIRST, TN_PREPEND_NEVER } tn_prepend_scheme;

void tn_add_split(tn_assembly *self, const char *expression, tn_behavior behavior);
void tn_add_matches_as_words(tn_assembly *self, const char *expression);
void tn_add_bert_words(tn_assembly *self);
void tn_add_metaspace(tn_assembly *self, tn_chars sign, tn_prepend_scheme scheme, bool splits);

#endif

// The steps that a text goes through before the model sees its words, and that tokens go through to be text again.
// Each is given UTF-8, and gives UTF-8.
#ifndef TENUTO_CORE_MODELS_TOKENIZER_STEPS_H
#define TENUTO_CORE_MODELS_TOKENIZER_STEPS_H

#include "core/models/tokenizer/pattern.h"
#include "core/models/tokenizer/unicode.h"

enum { TN_MOST_STEPS = 32 };

// What becomes of a match when a text is split, in the order of tokenizer.json's names for them.
typedef enum { TN_ISOLATED, TN_REMOVED, TN_MERGED_WITH_PREVIOUS, TN_MERGED_WITH_NEXT, TN_CONTIGUOUS } tn_behavior;

typedef struct tn_text_step tn_text_step;

// One use of a step. A decoder is given one token at a time.
typedef struct {
  const tn_text_step *step;
  tn_chars text;
  bool is_first, is_last;  // piece of the text, or token
  tn_bytes *out, *work;
  tn_matcher *matcher;
} tn_rewriting;

// Appends the new text to `out`, whose status the caller checks.
typedef tensor_status tn_rewriter(const tn_rewriting *call);

struct tn_text_step {
  tn_rewriter *rewrite;  // or NULL for a pre-tokenizer that splits at the pattern
  tn_pattern pattern;
  tn_chars content;
  union {
    struct {
      tn_behavior behavior;
      bool inverts;
    };
    struct {
      int32_t left, right;  // how many to strip
    };
    tn_normal_form form;
    bool only_first, drops_first, cleans_up;
    int traits;
  };
  bool joins;  // a decoder that is given all the tokens at once, with TN_TOKEN_END after each, and gives them so
};

typedef struct {
  int count;
  tn_text_step items[TN_MOST_STEPS];
} tn_text_steps;

// ---- normalizers.c ----

tn_rewriter tn_rewrite_form;             // to the normal form `form`
tn_rewriter tn_rewrite_lowercase;        // each character by itself
tn_rewriter tn_rewrite_without;          // the characters that have `traits`
tn_rewriter tn_rewrite_stripped;         // of white space, on each side whose count is not 0
tn_rewriter tn_rewrite_replacing;        // each match of `pattern` with `content`
tn_rewriter tn_rewrite_prepending;       // `content`
tn_rewriter tn_rewrite_ensuring_prefix;  // `content`, unless the text starts with it, or it is `only_first`
tn_rewriter tn_rewrite_bert_cleaning;    // drops control characters, and makes all spaces plain
tn_rewriter tn_rewrite_bert_ideographs;  // puts spaces around them
tn_rewriter tn_rewrite_nmt;              // SentencePiece's cleaning

// ---- byte_level.c: each byte is spelled as a visible character ----

tn_rewriter tn_rewrite_bytes_as_characters, tn_rewrite_characters_as_bytes;

// ---- charsmap.c: SentencePiece's compiled normalizer, which is `content`. The pattern matches a grapheme. ----

tn_rewriter tn_rewrite_by_charsmap;

// The map has to be aligned as a uint32.
bool tn_is_charsmap(tn_chars map);

// ---- decoders.c ----

#define TN_TOKEN_END '\xff'  // which UTF-8 never has

// Takes the first token off a list of them. Returns false if there is none.
static inline bool tn_next_token(tn_chars *tokens, tn_chars *token) {
  const char *end = memchr(tokens->at, TN_TOKEN_END, tokens->bytes);
  if (!end) return false;
  *token = (tn_chars){tokens->at, (size_t)(end - tokens->at)};
  *tokens = tn_after(*tokens, token->bytes + 1);
  return true;
}

tn_rewriter tn_rewrite_word_piece;     // a space before each token that does not start with `content`
tn_rewriter tn_rewrite_metaspace;      // `pattern` becomes a space, or in the first token nothing if it `drops_first`
tn_rewriter tn_rewrite_word_suffix;    // `pattern` becomes a space, or in the last token nothing
tn_rewriter tn_rewrite_trimmed;        // of up to `left` and `right` copies of `content`
tn_rewriter tn_rewrite_fused;          // joins
tn_rewriter tn_rewrite_byte_fallback;  // joins: tokens such as <0xE2> become the characters that they spell

// Appends the text with each match replaced.
tensor_status tn_replace(tn_matches matches, tn_chars replacement, tn_bytes *out);

#endif

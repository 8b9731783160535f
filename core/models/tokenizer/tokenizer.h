// A tokenizer, which never changes once it is loaded. A text goes through these stages:
//   added tokens, normalizers, added tokens again, pre-tokenizers that cut it into words, and the model for each word.
#ifndef TENUTO_CORE_MODELS_TOKENIZER_TOKENIZER_H
#define TENUTO_CORE_MODELS_TOKENIZER_TOKENIZER_H

#include "core/base/sync.h"
#include "core/files/file.h"
#include "core/models/constants.h"
#include "core/models/source.h"
#include "core/models/tokenizer/steps.h"
#include "core/models/tokenizer/trie.h"
#include "core/tensor/tensor.h"

enum {
  TN_TOKEN_IS_SPECIAL = 1,
  // These say how an added token is found.
  TN_TOKEN_IS_NORMALIZED = 2,
  TN_TOKEN_IS_WHOLE_WORD = 4,
  TN_TOKEN_STRIPS_LEFT = 8,
  TN_TOKEN_STRIPS_RIGHT = 16,
  TN_TOKEN_IS_RESERVED = 32,  // for a chat's template, as a special one is
};

typedef struct {
  const char *at;  // or NULL for an id that stands for nothing
  uint32_t bytes, traits;
} tn_token;

// Those that are found in a text before it is cut.
typedef struct {
  tn_trie trie;
  bool has_any, may_start_with[256];
} tn_added_tokens;

typedef struct {
  const int32_t *items;
  size_t count;
} tn_ids;

typedef struct tn_encoder tn_encoder;

// Appends the ids of a word to the encoder's.
typedef tensor_status tn_word_model(tn_encoder *encoder, tn_chars word);

typedef struct {
  tn_references references;
  tn_arena arena;
  tn_token *tokens;
  int32_t token_count;
  tn_added_tokens raw_tokens, normalized_tokens;
  tn_trie added_spellings;
  tn_text_steps normalizers, pre_tokenizers, decoders;

  tn_word_model *model;
  tn_trie vocabulary;
  int32_t unknown;
  const int32_t *byte_ids;  // for what the vocabulary lacks, or NULL
  int32_t continuation;     // the node from which the later pieces of a word are looked up
  struct {
    struct tn_merge *merges;
    int shift;  // from a hash to a slot
    tn_chars suffix;
    bool fuses_unknown, drops_unknown, takes_whole_words;
    bool cuts_at_metaspace;  // no token has one after any other character
  } bpe;
  struct {
    const double *scores;
    double unknown_score;
  } unigram;
  int32_t longest_word;  // of WordPiece, in characters

  tn_ids before, after;  // the special tokens around each text
  int32_t max_length;    // or 0
  bool truncates_left;
  struct {
    int32_t id, length, multiple;
    bool is_left;
  } padding;

  tn_spin_lock lock;
  tn_encoder *spare_encoders;
} tn_tokenizer;

static inline tn_chars tn_token_text(const tn_tokenizer *self, int32_t id) {
  return (tn_chars){self->tokens[id].at, self->tokens[id].bytes};
}

// ---- loading.c ----

// From tokenizer.json or GGUF, or a source that has the first. NULL with the error set.
tn_tokenizer *tn_tokenizer_load(const char *source);

// For a model that has other parts to find fault with. NULL unless the findings are usable.
tn_tokenizer *tn_tokenizer_load_from(const tn_model_source *source, const char *folder, bool lowercases,
                                     tn_findings *findings);

// The same, from a file's contents.
tn_tokenizer *tn_tokenizer_read(tn_input *input, bool lowercases, tn_findings *findings);

// And from the metadata of a GGUF file.
tn_tokenizer *tn_tokenizer_of_gguf(const tn_file *file, tn_findings *findings);

// Drops a reference. NULL is ignored.
void tn_tokenizer_free(tn_tokenizer *self);

// ---- batch.c. Tensors are temporaries of int64 on the CPU. ----

typedef struct {
  int64_t max_length;  // 0 for the file's
  uint32_t flags;      // TENSOR_ENCODE constants
} tn_encode_options;

typedef struct {
  const char *const *items;
  const size_t *lengths;  // or NULL if each ends with a NUL
  int32_t count;
  tn_chars prefix;  // which each is given
} tn_texts;

static inline tn_chars tn_text_at(tn_texts texts, int64_t i) {
  return texts.lengths ? (tn_chars){texts.items[i] ?: "", texts.lengths[i]} : tn_chars_of(texts.items[i]);
}

typedef struct {
  tn_ids *texts;
  tn_arena *arenas;  // one for each worker
  int32_t count, workers;
} tn_encoded;

// Shares the texts among the threads. The result has to be freed, even after a failure.
tensor_status tn_encode_all(tn_tokenizer *tokenizer, tn_texts texts, tn_encode_options options, tn_encoded *encoded);
void tn_encoded_free(const tn_encoded *encoded);

tn_tensor *tn_encode(tn_tokenizer *self, tn_chars text, tn_encode_options options);
tensor_status tn_encode_padded(tn_tokenizer *self, tn_texts texts, tn_encode_options options, tn_tensor **ids,
                               tn_tensor **mask);

// Appends a text's own ids as int32, and may stop once there are `wanted`. Unless `taints` is NULL it has a byte for
// each of the text's, and those for which that is 1 can have no part in a special or a reserved token.
tensor_status tn_encode_prompt(tn_tokenizer *self, tn_chars text, const char *taints, size_t wanted, tn_bytes *ids);

// ---- decoding.c ----

// Appends the text of some ids.
tensor_status tn_decode(const tn_tokenizer *self, const int64_t *ids, size_t count, bool skips_special, tn_bytes *text);

// Fails for a number that is no token's id.
tensor_status tn_check_id(const tn_tokenizer *self, int64_t id);

// TN_NO_TOKEN if there is none.
int32_t tn_token_id(const tn_tokenizer *self, tn_chars token);

#endif

// Reads the vocabulary in a GGUF file's metadata. It has only a name for the steps around the model.
#include "core/models/tokenizer/gguf_format.h"

#include <stdio.h>

#include "core/models/tokenizer/assembly.h"
#include "core/models/tokenizer/encoder.h"

enum { LONGEST_MERGED = 256, LONGEST_BERT_WORD = 100 };

typedef struct {
  tn_assembly *assembly;
  tn_tokenizer *tokenizer;
  tn_findings *findings;
  const tn_file *file;
  int32_t count;
  const tn_metadatum *tokens;
  const int32_t *types;  // or NULL
} vocabulary;

// ---- The metadata. A key is what follows "tokenizer.ggml.". ----

// NULL if there is none, or it is of another kind.
static const tn_metadatum *find(const vocabulary *self, const char *key, int kind, bool is_array) {
  char whole[64];
  snprintf(whole, sizeof whole, "tokenizer.ggml.%s", key);
  const tn_metadatum *value = tn_file_lookup(self->file, whole);
  if (!value || (value->kind == kind && (kind != TENSOR_VALUE_NUMBERS || value->is_array == is_array))) return value;
  tn_note_fault(self->findings, "%s has the wrong type", whole);
  return NULL;
}

static const char *text_of(const vocabulary *self, const char *key) {
  const tn_metadatum *value = find(self, key, TENSOR_VALUE_TEXT, false);
  return value ? value->data : NULL;
}

static int64_t integer_of(const vocabulary *self, const char *key, int64_t usual) {
  const tn_metadatum *value = find(self, key, TENSOR_VALUE_NUMBERS, false);
  if (!value) return usual;
  if (tn_is_inexact(value->dtype)) tn_note_fault(self->findings, "tokenizer.ggml.%s is not an integer", key);
  int64_t number = 0;
  memcpy(&number, value->data, (size_t)tn_item_bytes(value->dtype));
  return number;
}

// One of four bytes for each token, or NULL.
static const void *column_of(const vocabulary *self, const char *key, tn_dtype dtype, tn_dtype other_dtype) {
  const tn_metadatum *value = find(self, key, TENSOR_VALUE_NUMBERS, true);
  if (!value) return NULL;
  if (value->count == self->count && (value->dtype == dtype || value->dtype == other_dtype)) return value->data;
  tn_note_fault(self->findings, "tokenizer.ggml.%s does not have one %s for each token", key, tn_dtype_name(dtype));
  return NULL;
}

static const float *scores_of(const vocabulary *self) {
  const float *scores = column_of(self, "scores", TN_F32, TN_F32);
  if (!scores) tn_note_fault(self->findings, "it has no tokenizer.ggml.scores");
  return scores;
}

static tn_chars item_of(const vocabulary *self, const tn_metadatum *list, int64_t i) {
  const tn_metadatum *item = tn_file_value(self->file, list->first + i);
  if (item->kind == TENSOR_VALUE_TEXT) return (tn_chars){item->data, (size_t)item->count};
  tn_note_fault(self->findings, "its tokens and merges have to be strings");
  return tn_chars_of("");
}

// Some files say "none" with the largest uint32.
static int32_t id_of(const vocabulary *self, const char *key, int32_t usual) {
  int64_t id = integer_of(self, key, usual);
  return id == TN_NO_TOKEN || id == UINT32_MAX ? TN_NO_TOKEN : tn_checked_id(self->assembly, id, key);
}

// ---- What all kinds share ----

static int32_t type_of(const vocabulary *self, int32_t id) { return self->types ? self->types[id] : TN_GGUF_NORMAL; }

// GGUF marks the pieces of BERT that start a word, and not those that continue one.
static tn_chars as_word_piece(const vocabulary *self, tn_chars token) {
  if (tn_starts_with(token, tn_chars_of(TN_METASPACE))) return tn_after(token, strlen(TN_METASPACE));
  if (token.bytes > 2 && token.at[0] == '[' && token.at[token.bytes - 1] == ']') return token;
  tn_bytes *text = tn_emptied(&self->assembly->text);
  tn_append_chars(text, tn_chars_of("##"));
  tn_append_chars(text, token);
  tn_note(self->findings, text->status);
  return tn_held_by(text);
}

static void read_tokens(const vocabulary *self, bool is_bert) {
  tn_begin_vocabulary(self->assembly, (size_t)self->count);
  for (int32_t id = 0; id < self->count && tn_is_sound(self->findings); id++) {
    tn_chars token = item_of(self, self->tokens, id);
    int32_t type = type_of(self, id);
    tn_define_token(self->assembly, id, is_bert && type == TN_GGUF_NORMAL ? as_word_piece(self, token) : token,
                    type != TN_GGUF_UNUSED);
    if (type == TN_GGUF_UNKNOWN || type == TN_GGUF_CONTROL || type == TN_GGUF_USER_DEFINED) {
      tn_add_token(self->assembly, id, type == TN_GGUF_USER_DEFINED ? 0 : TN_TOKEN_IS_SPECIAL);
    }
  }
  tn_end_vocabulary(self->assembly);
  self->tokenizer->padding.id = id_of(self, "padding_token_id", TN_NO_TOKEN);
}

static void frame_with(const vocabulary *self, tn_ids *side, int32_t id) {
  if (id == TN_NO_TOKEN)
    return tn_note_fault(self->findings, "it asks for a token around each text, and does not say which");
  tn_frame_with(self->assembly, side, id);
}

// The usual ids are those of SentencePiece, or TN_NO_TOKEN.
static void read_frame(const vocabulary *self, bool adds_start, int32_t start, bool adds_end, int32_t end) {
  if (integer_of(self, "add_bos_token", adds_start))
    frame_with(self, &self->tokenizer->before, id_of(self, "bos_token_id", start));
  if (integer_of(self, "add_eos_token", adds_end))
    frame_with(self, &self->tokenizer->after, id_of(self, "eos_token_id", end));
}

static void add_replace(const vocabulary *self, tn_text_steps *steps, tn_pattern pattern, const char *content) {
  tn_add_step(self->assembly, steps, (tn_text_step){tn_rewrite_replacing, pattern, .content = tn_chars_of(content)});
}

static void add_sentence_piece_decoder(const vocabulary *self, bool has_prefix) {
  tn_text_steps *steps = &self->tokenizer->decoders;
  add_replace(self, steps, tn_literal_pattern(self->assembly, tn_chars_of(TN_METASPACE)), " ");
  tn_add_step(self->assembly, steps, (tn_text_step){tn_rewrite_byte_fallback, .joins = true});
  tn_add_step(self->assembly, steps, (tn_text_step){tn_rewrite_fused, .joins = true});
  tn_add_step(self->assembly, steps,
              (tn_text_step){tn_rewrite_trimmed, .content = tn_chars_of(" "), .left = has_prefix});
}

// ---- "gpt2": byte-level BPE ----

#define CONTRACTIONS "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
#define SPACES "\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"
// As the models' tokenizer.json files spell it, by which a tokenizer that is saved is recognised.
#define WORDS(letter, letters, digits) \
  CONTRACTIONS "|[^\\r\\n\\p{L}\\p{N}]?" letter "+|" digits "| ?[^\\s" letters "\\p{N}]+[\\r\\n]*|" SPACES

typedef struct {
  const char *names;  // each between spaces
  const char *patterns[3];
  bool is_llama3;
} pre_tokenizer;

static const pre_tokenizer pre_tokenizers[] = {
    {" gpt-2 phi-2 mpt olmo ", .patterns = {TN_GPT2_WORDS}},
    {" smollm starcoder refact command-r ", .patterns = {"\\p{N}", TN_GPT2_WORDS}},
    {" falcon ", .patterns = {"[\\p{P}$+<=>^~|`]+", TN_GPT2_WORDS, "[0-9][0-9][0-9]"}},
    {" llama-bpe llama3 llama-v3 ", {WORDS("\\p{L}", "\\p{L}", "\\p{N}{1,3}")}, .is_llama3 = true},
    {" qwen2 deepseek-r1-qwen ", .patterns = {WORDS("\\p{L}", "\\p{L}", "\\p{N}")}},
    {" qwen35 ", .patterns = {WORDS("[\\p{L}\\p{M}]", "\\p{L}\\p{M}", "\\p{N}")}},
};

static const pre_tokenizer *find_pre_tokenizer(const vocabulary *self) {
  const char *name = text_of(self, "pre"), *architecture = tn_file_text(self->file, "general.architecture");
  if (!name && architecture && strcmp(architecture, "gpt2") == 0) name = "gpt-2";
  if (!name)
    return tn_note_unsupported(self->findings, "byte-level BPE with no tokenizer.ggml.pre (convert the model again)"),
           NULL;
  char spaced[64];
  snprintf(spaced, sizeof spaced, " %.60s ", name);
  for (size_t i = 0; i < sizeof pre_tokenizers / sizeof *pre_tokenizers; i++) {
    if (strstr(pre_tokenizers[i].names, spaced)) return &pre_tokenizers[i];
  }
  return tn_note_unsupported(self->findings, "the pre-tokenizer \"%.60s\"", name), NULL;
}

static bool are_steps_of(const pre_tokenizer *pre, const tn_text_steps *steps) {
  int i = 0;
  for (; i < (int)(sizeof pre->patterns / sizeof *pre->patterns) && pre->patterns[i]; i++) {
    const tn_text_step *step = &steps->items[i];
    if (i >= steps->count || step->rewrite || step->behavior != TN_ISOLATED || step->inverts ||
        step->pattern.fingerprint != tn_fingerprint_of(tn_chars_of(pre->patterns[i]))) {
      return false;
    }
  }
  return i + 1 == steps->count && steps->items[i].rewrite == tn_rewrite_bytes_as_characters;
}

tn_chars tn_gguf_name_of_steps(const tn_text_steps *steps) {
  for (size_t i = 0; i < sizeof pre_tokenizers / sizeof *pre_tokenizers; i++) {
    const char *first = pre_tokenizers[i].names + 1;
    if (are_steps_of(&pre_tokenizers[i], steps)) return (tn_chars){first, strcspn(first, " ")};
  }
  return tn_chars_of("");
}

static void read_byte_level(const vocabulary *self) {
  const pre_tokenizer *pre = find_pre_tokenizer(self);
  const tn_metadatum *merges = find(self, "merges", TENSOR_VALUE_LIST, false);
  if (!merges) return tn_note_fault(self->findings, "it has no tokenizer.ggml.merges");
  if (!pre) return;
  tn_tokenizer *tokenizer = self->tokenizer;
  for (size_t i = 0; i < sizeof pre->patterns / sizeof *pre->patterns && pre->patterns[i]; i++) {
    tn_add_split(self->assembly, pre->patterns[i], TN_ISOLATED);
  }
  tn_add_step(self->assembly, &tokenizer->pre_tokenizers, (tn_text_step){.rewrite = tn_rewrite_bytes_as_characters});
  tn_add_step(self->assembly, &tokenizer->decoders, (tn_text_step){tn_rewrite_characters_as_bytes, .joins = true});
  read_tokens(self, false);
  for (int64_t i = 0; i < merges->count && tn_is_sound(self->findings); i++)
    tn_add_spaced_merge(self->assembly, item_of(self, merges, i), 0);
  tokenizer->bpe.drops_unknown = true;
  tokenizer->bpe.takes_whole_words = pre->is_llama3;
  tn_use_bpe(self->assembly);
  read_frame(self, pre->is_llama3, TN_NO_TOKEN, false, TN_NO_TOKEN);
}

// ---- "llama": SentencePiece's BPE ----

// A higher score has a lower rank, and none has 0.
static uint32_t rank_of(float score) {
  uint32_t bits;
  memcpy(&bits, &(float){score + 0.0F}, sizeof bits);
  return (bits >> 31 ? bits : INT32_MAX - bits) ?: 1;
}

// It has no list of merges. Any two tokens that spell a third may join, and that one's score says when.
static void derive_merges(const vocabulary *self, const float *scores) {
  const tn_trie *trie = &self->tokenizer->vocabulary;
  for (int32_t id = 0; id < self->count && tn_is_sound(self->findings); id++) {
    tn_chars token = tn_token_text(self->tokenizer, id);
    if (type_of(self, id) != TN_GGUF_NORMAL) continue;
    if (token.bytes > LONGEST_MERGED)
      return tn_note_fault(self->findings, "token %d is longer than %d bytes", id, LONGEST_MERGED);
    for (tn_prefixes left = {trie, .text = token}; tn_next_prefix(&left) && left.bytes < token.bytes;) {
      int32_t right = tn_trie_find(trie, tn_after(token, left.bytes));
      if (right != TN_NO_TOKEN) tn_keep_merge(self->assembly, (tn_merge){left.id, right, rank_of(scores[id]), id});
    }
  }
}

static void read_sentence_piece(const vocabulary *self) {
  tn_tokenizer *tokenizer = self->tokenizer;
  bool has_prefix = integer_of(self, "add_space_prefix", true);
  if (has_prefix)
    tn_add_step(self->assembly, &tokenizer->normalizers,
                (tn_text_step){tn_rewrite_prepending, .content = tn_chars_of(" ")});
  add_replace(self, &tokenizer->normalizers, tn_literal_pattern(self->assembly, tn_chars_of(" ")), TN_METASPACE);
  add_sentence_piece_decoder(self, has_prefix);
  read_tokens(self, false);
  tokenizer->unknown = id_of(self, "unknown_token_id", 0);
  tokenizer->bpe.fuses_unknown = true;
  tn_fall_back_on_bytes(self->assembly);
  derive_merges(self, scores_of(self));
  tn_use_bpe(self->assembly);
  read_frame(self, true, 1, false, 2);
}

// ---- "t5": Unigram ----

static void read_unigram(const vocabulary *self) {
  tn_tokenizer *tokenizer = self->tokenizer;
  const tn_metadatum *map = find(self, "precompiled_charsmap", TENSOR_VALUE_NUMBERS, true);
  if (map) tn_add_charsmap(self->assembly, (tn_chars){map->data, (size_t)(map->count * tn_item_bytes(map->dtype))});
  if (integer_of(self, "remove_extra_whitespaces", false)) {
    add_replace(self, &tokenizer->normalizers, tn_regex_pattern(self->assembly, " {2,}"), " ");
    add_replace(self, &tokenizer->normalizers, tn_regex_pattern(self->assembly, "\\A | \\z"), "");
  }
  bool has_prefix = integer_of(self, "add_space_prefix", false);
  if (has_prefix)
    tn_add_step(self->assembly, &tokenizer->normalizers,
                (tn_text_step){tn_rewrite_prepending, .content = tn_chars_of(" ")});
  tn_add_metaspace(self->assembly, tn_chars_of(TN_METASPACE), TN_PREPEND_NEVER, true);
  add_sentence_piece_decoder(self, has_prefix);
  read_tokens(self, false);
  tokenizer->unknown = id_of(self, "unknown_token_id", 2);
  const float *given = scores_of(self);
  double *scores = tn_keep_room(self->assembly, (size_t)self->count * sizeof *scores);
  for (int32_t id = 0; scores && id < self->count; id++)
    scores[id] = type_of(self, id) == TN_GGUF_UNUSED ? 0 : given[id];
  tn_use_unigram(self->assembly, scores, (size_t)self->count);
  read_frame(self, false, TN_NO_TOKEN, true, 1);
}

// ---- "bert": WordPiece ----

static void read_word_piece(const vocabulary *self) {
  enum { USUAL_UNKNOWN = 100, USUAL_START, USUAL_END };
  tn_tokenizer *tokenizer = self->tokenizer;
  bool lowercases = integer_of(self, "normalizer.lowercase", true);
  tn_add_bert_normalizer(self->assembly, true, true, integer_of(self, "normalizer.strip_accents", lowercases),
                         lowercases);
  tn_add_bert_words(self->assembly);
  tn_add_step(self->assembly, &tokenizer->decoders,
              (tn_text_step){tn_rewrite_word_piece, .content = tn_chars_of("##"), .cleans_up = true});
  read_tokens(self, true);
  tokenizer->unknown = id_of(self, "unknown_token_id", USUAL_UNKNOWN);
  tn_use_word_piece(self->assembly, tn_chars_of("##"), LONGEST_BERT_WORD);
  const char *start_key = integer_of(self, "cls_token_id", -1) < 0 ? "bos_token_id" : "cls_token_id";
  frame_with(self, &tokenizer->before, id_of(self, start_key, USUAL_START));
  frame_with(self, &tokenizer->after, id_of(self, "seperator_token_id", USUAL_END));  // as GGUF spells it
}

void tn_read_tokenizer_gguf(tn_assembly *assembly, const tn_file *file) {
  vocabulary self = {assembly, assembly->tokenizer, assembly->findings, .file = file};
  const char *model = text_of(&self, "model");
  self.tokens = find(&self, "tokens", TENSOR_VALUE_LIST, false);
  if (!model || !self.tokens) return tn_note_fault(self.findings, "its metadata has no vocabulary");
  self.count = (int32_t)(self.tokens->count > TN_MOST_TOKENS ? TN_MOST_TOKENS + 1 : self.tokens->count);
  self.types = column_of(&self, "token_type", TN_I32, TN_U32);
  if (strcmp(model, "gpt2") == 0) return read_byte_level(&self);
  if (strcmp(model, "llama") == 0) return read_sentence_piece(&self);
  if (strcmp(model, "t5") == 0) return read_unigram(&self);
  if (strcmp(model, "bert") == 0) return read_word_piece(&self);
  tn_note_unsupported(self.findings, "the tokenizer model \"%.60s\"", model);
}

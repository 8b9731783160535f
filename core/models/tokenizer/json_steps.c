// The normalizers, pre-tokenizers and decoders of tokenizer.json.
#include "core/models/tokenizer/assembly.h"

// One step's description, and the list that it goes to.
typedef struct {
  tn_assembly *assembly;
  tn_text_steps *steps;
  const tn_json_node *node;
  tn_chars type;
} description;

static bool is(const description *self, const char *type) { return tn_spells(self->type, type); }

static bool flag(const description *self, const char *key, bool usual) {
  return tn_flag_in(self->assembly->findings, self->node, key, usual);
}

static tn_chars text(const description *self, const char *key, const char *usual) {
  return tn_text_in(self->assembly->findings, self->node, key, usual);
}

static tn_chars character(const description *self, const char *key) {
  tn_chars given = text(self, key, NULL);
  if (given.bytes != tn_character_bytes(*given.at))
    tn_note_fault(self->assembly->findings, "\"%s\" has to be one character", key);
  return given;
}

static tn_pattern pattern(const description *self) {
  tn_findings *findings = self->assembly->findings;
  const tn_json_node *given = tn_object_in(findings, self->node, "pattern");
  if (tn_member(given, "Regex")->kind) return tn_compile_pattern(findings, tn_text_in(findings, given, "Regex", NULL));
  return tn_literal_pattern(self->assembly, tn_text_in(findings, given, "String", NULL));
}

static tn_behavior behavior(const description *self) {
  return tn_choice_in(self->assembly->findings, self->node, "behavior", "Isolated",
                      TN_CHOICES("Isolated", "Removed", "MergedWithPrevious", "MergedWithNext", "Contiguous"));
}

// Older files have only add_prefix_space.
static tn_prepend_scheme prepend_scheme(const description *self) {
  return tn_choice_in(self->assembly->findings, self->node, "prepend_scheme",
                      flag(self, "add_prefix_space", true) ? "always" : "never",
                      TN_CHOICES("always", "first", "never"));
}

// Returns true, as each reader below does for a type that it knows.
static bool add(const description *self, tn_text_step step) {
  tn_add_step(self->assembly, self->steps, step);
  return true;
}

static bool add_replace(const description *self) {
  tn_chars content = text(self, "content", NULL);
  return add(self, (tn_text_step){tn_rewrite_replacing, pattern(self), .content = content});
}

// ---- Normalizers ----

static bool add_precompiled(const description *self) {
  static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  tn_chars encoded = text(self, "precompiled_charsmap", "");
  tn_bytes *map = tn_emptied(&self->assembly->text);
  uint32_t bits = 0;
  for (size_t i = 0; i < encoded.bytes && encoded.at[i] != '='; i++) {
    const char *digit = memchr(digits, encoded.at[i], sizeof digits - 1);
    if (!digit) return tn_note_fault(self->assembly->findings, "its precompiled_charsmap is not Base64"), true;
    bits = bits << 6 | (uint32_t)(digit - digits);
    if (i % 4) tn_append_byte(map, (char)(bits >> (6 - 2 * (i % 4))));
  }
  if (tn_note(self->assembly->findings, map->status)) tn_add_charsmap(self->assembly, tn_held_by(map));
  return true;
}

static bool add_normalizer(const description *self) {
  static const struct {
    const char *type;
    tn_text_step step;
  } fixed[] = {
      {"NFD", {tn_rewrite_form, .form = TN_NFD}},
      {"NFC", {tn_rewrite_form, .form = TN_NFC}},
      {"NFKD", {tn_rewrite_form, .form = TN_NFKD}},
      {"NFKC", {tn_rewrite_form, .form = TN_NFKC}},
      {"Lowercase", {.rewrite = tn_rewrite_lowercase}},
      {"StripAccents", {tn_rewrite_without, .traits = TN_IS_MARK}},
      {"Nmt", {.rewrite = tn_rewrite_nmt}},
      {"ByteLevel", {.rewrite = tn_rewrite_bytes_as_characters}},
  };
  for (size_t i = 0; i < sizeof fixed / sizeof *fixed; i++) {
    if (is(self, fixed[i].type)) return add(self, fixed[i].step);
  }
  if (is(self, "Replace")) return add_replace(self);
  if (is(self, "Precompiled")) return add_precompiled(self);
  if (is(self, "Prepend"))
    return add(self, (tn_text_step){tn_rewrite_prepending, .content = text(self, "prepend", NULL)});
  if (is(self, "Strip")) {
    return add(self, (tn_text_step){tn_rewrite_stripped, .left = flag(self, "strip_left", true),
                                    .right = flag(self, "strip_right", true)});
  }
  if (!is(self, "BertNormalizer")) return false;
  bool lowercases = flag(self, "lowercase", true);
  tn_add_bert_normalizer(self->assembly, flag(self, "clean_text", true), flag(self, "handle_chinese_chars", true),
                         flag(self, "strip_accents", lowercases), lowercases);
  return true;
}

// ---- Pre-tokenizers ----

static bool add_byte_level(const description *self) {
  if (flag(self, "add_prefix_space", true))
    add(self, (tn_text_step){tn_rewrite_ensuring_prefix, .content = tn_chars_of(" ")});
  if (flag(self, "use_regex", true)) tn_add_split(self->assembly, TN_GPT2_WORDS, TN_ISOLATED);
  return add(self, (tn_text_step){.rewrite = tn_rewrite_bytes_as_characters});
}

static bool add_pre_tokenizer(const description *self) {
  tn_assembly *assembly = self->assembly;
  if (is(self, "ByteLevel")) return add_byte_level(self);
  if (is(self, "Split")) {
    return add(self, (tn_text_step){
                         .pattern = pattern(self), .behavior = behavior(self), .inverts = flag(self, "invert", false)});
  }
  if (is(self, "CharDelimiterSplit")) {
    return add(self, (tn_text_step){.pattern = tn_literal_pattern(assembly, character(self, "delimiter")),
                                    .behavior = TN_REMOVED});
  }
  if (is(self, "BertPreTokenizer")) {
    tn_add_bert_words(assembly);
  } else if (is(self, "Whitespace")) {
    tn_add_matches_as_words(assembly, "[\\w\\u200c\\u200d]+|[^\\w\\u200c\\u200d\\s]+");
  } else if (is(self, "WhitespaceSplit")) {
    tn_add_matches_as_words(assembly, "\\S+");
  } else if (is(self, "Punctuation")) {
    tn_add_split(assembly, "[" TN_PUNCTUATION "]", behavior(self));
  } else if (is(self, "Digits")) {
    tn_add_split(assembly, flag(self, "individual_digits", false) ? "\\p{N}" : "\\p{N}+", TN_ISOLATED);
  } else if (is(self, "Metaspace")) {
    tn_add_metaspace(assembly, character(self, "replacement"), prepend_scheme(self), flag(self, "split", true));
  } else {
    return false;
  }
  return true;
}

// ---- Decoders ----

static bool add_decoder(const description *self) {
  tn_assembly *assembly = self->assembly;
  if (is(self, "ByteLevel")) return add(self, (tn_text_step){tn_rewrite_characters_as_bytes, .joins = true});
  if (is(self, "ByteFallback")) return add(self, (tn_text_step){tn_rewrite_byte_fallback, .joins = true});
  if (is(self, "Fuse")) return add(self, (tn_text_step){tn_rewrite_fused, .joins = true});
  if (is(self, "Replace")) return add_replace(self);
  if (is(self, "WordPiece")) {
    return add(self, (tn_text_step){tn_rewrite_word_piece, .content = text(self, "prefix", "##"),
                                    .cleans_up = flag(self, "cleanup", true)});
  }
  if (is(self, "Metaspace")) {
    return add(self, (tn_text_step){tn_rewrite_metaspace, tn_literal_pattern(assembly, character(self, "replacement")),
                                    .drops_first = prepend_scheme(self) != TN_PREPEND_NEVER});
  }
  if (is(self, "BPEDecoder")) {
    return add(self, (tn_text_step){tn_rewrite_word_suffix,
                                    .pattern = tn_literal_pattern(assembly, text(self, "suffix", "</w>"))});
  }
  return is(self, "Strip") &&
         add(self, (tn_text_step){tn_rewrite_trimmed, .content = character(self, "content"),
                                  .left = tn_count_in(assembly->findings, self->node, "start", 0),
                                  .right = tn_count_in(assembly->findings, self->node, "stop", 0)});
}

// ---- Sequences of them ----

typedef struct {
  const char *key, *sequence_key;
  bool (*add)(const description *self);
} stage;

static void read_step(tn_assembly *assembly, const stage *kind, tn_text_steps *steps, const tn_json_node *node) {
  tn_findings *findings = assembly->findings;
  if (!tn_as_object(findings, node, kind->key)->kind || !tn_is_sound(findings)) return;
  description self = {assembly, steps, node, tn_text_in(findings, node, "type", NULL)};
  if (is(&self, "Sequence")) {
    const tn_json_node *list = tn_array_in(findings, node, kind->sequence_key);
    for (uint32_t i = 0; i < list->count; i++) read_step(assembly, kind, steps, &list->items[i]);
  } else if (!kind->add(&self)) {
    tn_note_unsupported(findings, "the %s \"%.60s\"", kind->key, self.type.at);
  }
}

void tn_read_json_steps(tn_assembly *self, const tn_json_node *root) {
  static const stage stages[] = {{"normalizer", "normalizers", add_normalizer},
                                 {"pre_tokenizer", "pretokenizers", add_pre_tokenizer},
                                 {"decoder", "decoders", add_decoder}};
  tn_text_steps *lists[] = {&self->tokenizer->normalizers, &self->tokenizer->pre_tokenizers,
                            &self->tokenizer->decoders};
  for (size_t i = 0; i < sizeof stages / sizeof *stages; i++)
    read_step(self, &stages[i], lists[i], tn_member(root, stages[i].key));
}

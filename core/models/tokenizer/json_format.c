// Reads tokenizer.json, as the tokenizers package writes it.
#include "core/models/tokenizer/assembly.h"

enum { MOST_UNUSED_IDS = 1 << 16, LONGEST_PADDING = 1 << 20 };

// ---- The models ----

static void read_vocabulary(tn_assembly *self, const tn_json_node *model, size_t added_count) {
  const tn_json_node *vocabulary = tn_object_in(self->findings, model, "vocab");
  size_t count = vocabulary->count;
  for (const tn_json_node *each = vocabulary->items; each < vocabulary->items + vocabulary->count; each++) {
    size_t id = (size_t)tn_as_count(self->findings, each, each->key);
    if (id >= count && id < vocabulary->count + MOST_UNUSED_IDS) count = id + 1;
  }
  tn_begin_vocabulary(self, count + added_count);
  for (uint32_t i = 0; i < vocabulary->count && tn_is_sound(self->findings); i++) {
    tn_define_token(self, (int32_t)vocabulary->items[i].number, tn_key_of(&vocabulary->items[i]), true);
  }
  tn_end_vocabulary(self);
  if (!tn_is_sound(self->findings) || !tn_member(model, "unk_token")->kind) return;
  self->tokenizer->unknown =
      tn_trie_find(&self->tokenizer->vocabulary, tn_text_in(self->findings, model, "unk_token", NULL));
}

static void read_merges(tn_assembly *self, const tn_json_node *merges, size_t prefix_bytes) {
  for (uint32_t i = 0; i < merges->count && tn_is_sound(self->findings); i++) {
    const tn_json_node *merge = &merges->items[i];
    if (merge->kind == TN_JSON_ARRAY && merge->count == 2) {
      tn_add_merge(self, tn_as_text(self->findings, &merge->items[0], "merges"),
                   tn_as_text(self->findings, &merge->items[1], "merges"), prefix_bytes);
      continue;
    }
    tn_chars both = tn_as_text(self->findings, merge, "merges");
    if (!tn_starts_with(both, tn_chars_of("#version"))) tn_add_spaced_merge(self, both, prefix_bytes);
  }
}

static void read_bpe(tn_assembly *self, const tn_json_node *model, size_t added_count) {
  tn_tokenizer *tokenizer = self->tokenizer;
  tn_findings *findings = self->findings;
  read_vocabulary(self, model, added_count);
  tn_chars prefix = tn_text_in(findings, model, "continuing_subword_prefix", "");
  tokenizer->bpe.suffix = tn_keep_text(self, tn_text_in(findings, model, "end_of_word_suffix", ""));
  tokenizer->bpe.fuses_unknown = tn_flag_in(findings, model, "fuse_unk", false);
  tokenizer->bpe.drops_unknown = !tn_member(model, "unk_token")->kind;
  tokenizer->bpe.takes_whole_words = tn_flag_in(findings, model, "ignore_merges", false);
  if (tn_number_in(findings, model, "dropout", 0) != 0) tn_note_unsupported(findings, "BPE with dropout");
  if (tn_flag_in(findings, model, "byte_fallback", false)) {
    if (prefix.bytes || tokenizer->bpe.suffix.bytes)
      tn_note_unsupported(findings, "byte_fallback with a prefix or a suffix");
    tn_fall_back_on_bytes(self);
  }
  if (!tn_member(model, "merges")->kind) tn_note_fault(findings, "its BPE model has no merges");
  if (!tn_is_sound(findings)) return;
  tokenizer->continuation = tn_trie_walk(&tokenizer->vocabulary, TN_TRIE_ROOT, prefix);
  read_merges(self, tn_array_in(findings, model, "merges"), prefix.bytes);
  tn_use_bpe(self);
}

static void read_word_piece(tn_assembly *self, const tn_json_node *model, size_t added_count) {
  read_vocabulary(self, model, added_count);
  tn_use_word_piece(self, tn_text_in(self->findings, model, "continuing_subword_prefix", "##"),
                    tn_count_in(self->findings, model, "max_input_chars_per_word", 100));
}

static void read_unigram(tn_assembly *self, const tn_json_node *model, size_t added_count) {
  tn_findings *findings = self->findings;
  const tn_json_node *vocabulary = tn_array_in(findings, model, "vocab");
  tn_begin_vocabulary(self, vocabulary->count + added_count);
  double *scores = tn_keep_room(self, vocabulary->count * sizeof *scores);
  for (uint32_t id = 0; id < vocabulary->count && tn_is_sound(findings); id++) {
    const tn_json_node *pair = tn_as_array(findings, &vocabulary->items[id], "vocab");
    if (pair->count != 2) return tn_note_fault(findings, "item %u of \"vocab\" is not a token and its score", id);
    tn_define_token(self, (int32_t)id, tn_as_text(findings, &pair->items[0], "vocab"), true);
    scores[id] = tn_as_number(findings, &pair->items[1], "vocab");
  }
  tn_end_vocabulary(self);
  if (tn_member(model, "unk_id")->kind)
    self->tokenizer->unknown = tn_checked_id(self, tn_count_in(findings, model, "unk_id", 0), "unk_id");
  if (tn_flag_in(findings, model, "byte_fallback", false)) tn_fall_back_on_bytes(self);
  tn_use_unigram(self, scores, vocabulary->count);
}

// Older files name no type, and their fields tell.
static const char *implied_type(const tn_json_node *model) {
  if (tn_member(model, "merges")->kind) return "BPE";
  if (tn_member(model, "max_input_chars_per_word")->kind) return "WordPiece";
  return tn_member(model, "vocab")->kind == TN_JSON_ARRAY ? "Unigram" : "WordLevel";
}

static void read_model(tn_assembly *self, const tn_json_node *model, size_t added_count) {
  tn_chars type = tn_text_in(self->findings, model, "type", implied_type(model));
  if (tn_spells(type, "BPE")) return read_bpe(self, model, added_count);
  if (tn_spells(type, "WordPiece")) return read_word_piece(self, model, added_count);
  if (tn_spells(type, "Unigram")) return read_unigram(self, model, added_count);
  tn_note_unsupported(self->findings, "the tokenizer model \"%.60s\"", type.at);
}

// As in the tokenizers package, one that the vocabulary lacks takes the next id, whatever the file says that it has.
static int32_t new_id(tn_assembly *self, tn_dictionary *given, tn_chars content) {
  tn_named *named = tn_dictionary_find(given, content.at);
  if (named && tn_spells(content, named->name)) return (int32_t)named->value;
  int32_t id = self->tokenizer->token_count;
  tn_define_token(self, id, content, false);
  if (named || !tn_is_sound(self->findings)) return id;
  if (!(named = tn_dictionary_add(given, content.at))) return tn_note(self->findings, tn_failure()), id;
  return (int32_t)(named->value = id);
}

static void read_added(tn_assembly *self, const tn_json_node *list) {
  tn_findings *findings = self->findings;
  tn_dictionary new_ids = {0};
  for (uint32_t i = 0; i < list->count && tn_is_sound(findings); i++) {
    const tn_json_node *token = tn_as_object(findings, &list->items[i], "added_tokens");
    tn_chars content = tn_text_in(findings, token, "content", NULL);
    if (!content.bytes) continue;
    int32_t id = tn_trie_find(&self->tokenizer->vocabulary, content);
    if (id == TN_NO_TOKEN) id = new_id(self, &new_ids, content);
    bool is_special = tn_flag_in(findings, token, "special", false);
    tn_add_token(self, id,
                 TN_TOKEN_IS_SPECIAL * is_special |
                     TN_TOKEN_IS_NORMALIZED * tn_flag_in(findings, token, "normalized", !is_special) |
                     TN_TOKEN_IS_WHOLE_WORD * tn_flag_in(findings, token, "single_word", false) |
                     TN_TOKEN_STRIPS_LEFT * tn_flag_in(findings, token, "lstrip", false) |
                     TN_TOKEN_STRIPS_RIGHT * tn_flag_in(findings, token, "rstrip", false));
  }
  tn_dictionary_free(&new_ids);
}

// ---- What goes around a text ----

// Without a model there are no ids to check, and the rest is read only for what else is unsupported.
static void frame_with(tn_assembly *self, tn_ids *side, const tn_json_node *id) {
  if (self->tokenizer->model)
    tn_frame_with(self, side, tn_checked_id(self, tn_as_count(self->findings, id, "ids"), "a special token"));
}

static void frame_with_item(tn_assembly *self, tn_ids *side, const tn_json_node *processor, const tn_json_node *item) {
  tn_findings *findings = self->findings;
  tn_chars name = tn_text_in(findings, tn_member(item, "SpecialToken"), "id", NULL);
  const tn_json_node *token = tn_member(tn_member(processor, "special_tokens"), name.at),
                     *ids = tn_array_in(findings, token, "ids");
  if (!ids->count) tn_note_fault(findings, "its template has the token \"%.80s\", but no id for it", name.at);
  for (uint32_t i = 0; i < ids->count; i++) {
    frame_with(self, side, &ids->items[side == &self->tokenizer->before ? ids->count - 1 - i : i]);
  }
}

static void read_template(tn_assembly *self, const tn_json_node *processor) {
  const tn_json_node *items = tn_array_in(self->findings, processor, "single");
  uint32_t text = 0, texts = 0;
  for (uint32_t i = 0; i < items->count; i++) {
    if (tn_member(&items->items[i], "Sequence")->kind) text = i, texts++;
  }
  if (texts != 1) return tn_note_unsupported(self->findings, "a template that has the text %u times", texts);
  for (uint32_t i = text; i-- && tn_is_sound(self->findings);)
    frame_with_item(self, &self->tokenizer->before, processor, &items->items[i]);
  for (uint32_t i = text + 1; i < items->count && tn_is_sound(self->findings); i++) {
    frame_with_item(self, &self->tokenizer->after, processor, &items->items[i]);
  }
}

static void frame_with_pair(tn_assembly *self, tn_ids *side, const tn_json_node *processor, const char *key) {
  const tn_json_node *pair = tn_array_in(self->findings, processor, key);
  if (pair->count != 2) return tn_note_fault(self->findings, "\"%s\" is not a token and its id", key);
  frame_with(self, side, &pair->items[1]);
}

static void read_processor(tn_assembly *self, const tn_json_node *processor) {
  if (!tn_as_object(self->findings, processor, "post_processor")->kind) return;
  tn_chars type = tn_text_in(self->findings, processor, "type", NULL);
  if (tn_spells(type, "Sequence")) {
    const tn_json_node *list = tn_array_in(self->findings, processor, "processors");
    for (uint32_t i = 0; i < list->count; i++) read_processor(self, &list->items[i]);
  } else if (tn_spells(type, "TemplateProcessing")) {
    read_template(self, processor);
  } else if (tn_spells(type, "BertProcessing") || tn_spells(type, "RobertaProcessing")) {
    frame_with_pair(self, &self->tokenizer->before, processor, "cls");
    frame_with_pair(self, &self->tokenizer->after, processor, "sep");
  } else if (!tn_spells(type, "ByteLevel")) {  // which changes only offsets
    tn_note_unsupported(self->findings, "the post_processor \"%.60s\"", type.at);
  }
}

static bool is_left(tn_findings *findings, const tn_json_node *settings) {
  return tn_choice_in(findings, settings, "direction", "Right", TN_CHOICES("Right", "Left"));
}

static void read_lengths(tn_assembly *self, const tn_json_node *truncation, const tn_json_node *padding) {
  tn_tokenizer *tokenizer = self->tokenizer;
  tn_findings *findings = self->findings;
  if (truncation->kind) tokenizer->max_length = tn_count_in(findings, truncation, "max_length", TN_REQUIRED);
  tokenizer->truncates_left = is_left(findings, truncation);
  tn_choice_in(findings, truncation, "strategy", "LongestFirst", TN_CHOICES("LongestFirst", "OnlyFirst"));
  if (!padding->kind) return;
  const tn_json_node *strategy = tn_member(padding, "strategy");
  if (strategy->kind == TN_JSON_OBJECT) {
    tokenizer->padding.length = tn_count_in(findings, strategy, "Fixed", TN_REQUIRED);
  } else {
    tn_choice_in(findings, padding, "strategy", "BatchLongest", TN_CHOICES("BatchLongest"));
  }
  tokenizer->padding.id = tn_count_in(findings, padding, "pad_id", TN_REQUIRED);
  tokenizer->padding.multiple = tn_count_in(findings, padding, "pad_to_multiple_of", 1);
  tokenizer->padding.is_left = is_left(findings, padding);
  if (tokenizer->padding.length > LONGEST_PADDING || tokenizer->padding.multiple > LONGEST_PADDING) {
    tn_note_fault(findings, "it pads to more than %d tokens", LONGEST_PADDING);
  }
}

void tn_read_tokenizer_json(tn_assembly *self, const tn_json_node *root) {
  tn_findings *findings = self->findings;
  const tn_json_node *model = tn_member(root, "model"), *added = tn_array_in(findings, root, "added_tokens");
  if (model->kind != TN_JSON_OBJECT)
    return tn_note_fault(findings, "it has no \"model\", so it is not a tokenizer.json");
  tn_read_json_steps(self, root);
  read_model(self, model, added->count);
  if (self->tokenizer->model) read_added(self, added);
  read_processor(self, tn_member(root, "post_processor"));
  read_lengths(self, tn_object_in(findings, root, "truncation"), tn_object_in(findings, root, "padding"));
}

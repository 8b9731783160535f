#include "core/models/tokenizer/steps.h"

enum { DROPPED = 0x110000, REPLACEMENT_CHARACTER = 0xfffd };

typedef uint32_t character_map(uint32_t code, const tn_text_step *step);

// What stays as it is gets copied in runs.
__attribute__((always_inline)) static inline tensor_status map_characters(const tn_rewriting *call,
                                                                          character_map *map) {
  tn_chars text = call->text;
  size_t copied = 0;
  for (size_t offset = 0; offset < text.bytes;) {
    size_t start = offset;
    uint32_t code = tn_next_character(text, &offset), mapped = map(code, call->step);
    if (mapped == code) continue;
    tn_append_chars(call->out, tn_between(text, copied, start));
    if (mapped != DROPPED) tn_append_character(call->out, mapped);
    copied = offset;
  }
  tn_append_chars(call->out, tn_after(text, copied));
  return TENSOR_OK;
}

static bool is_within(uint32_t code, uint32_t first, uint32_t last) { return code - first <= last - first; }

tensor_status tn_rewrite_form(const tn_rewriting *call) {
  return tn_to_normal_form(call->step->form, call->text, call->out, call->work);
}

tensor_status tn_rewrite_lowercase(const tn_rewriting *call) {
  tn_chars text = call->text;
  size_t copied = 0;
  for (size_t offset = 0; offset < text.bytes;) {
    size_t start = offset;
    uint32_t code = tn_next_character(text, &offset);
    uint16_t mapping = code < 'A' || is_within(code, 'a', 'z') ? 0 : tn_facts_of(code)->lowercase;
    if (!mapping) continue;
    tn_append_chars(call->out, tn_between(text, copied, start));
    for (const uint32_t *part = tn_unicode_mappings + mapping; *part; part++) tn_append_character(call->out, *part);
    copied = offset;
  }
  tn_append_chars(call->out, tn_after(text, copied));
  return TENSOR_OK;
}

static uint32_t unless_marked(uint32_t code, const tn_text_step *step) {
  return code >= 0x80 && tn_has_trait(code, step->traits) ? DROPPED : code;
}

tensor_status tn_rewrite_without(const tn_rewriting *call) { return map_characters(call, unless_marked); }

tensor_status tn_rewrite_stripped(const tn_rewriting *call) {
  size_t start = call->step->left ? tn_end_of_spaces(call->text, 0) : 0, stop = call->text.bytes;
  if (call->step->right) stop = tn_start_of_spaces(call->text, stop, start);
  tn_append_chars(call->out, tn_between(call->text, start, stop));
  return TENSOR_OK;
}

tensor_status tn_replace(tn_matches matches, tn_chars replacement, tn_bytes *out) {
  size_t copied = 0;
  for (; out->status == TENSOR_OK && tn_next_match(&matches); copied = matches.stop) {
    tn_append_chars(out, tn_between(matches.text, copied, matches.start));
    tn_append_chars(out, replacement);
  }
  tn_append_chars(out, tn_after(matches.text, copied));
  return matches.status;
}

tensor_status tn_rewrite_replacing(const tn_rewriting *call) {
  tn_matches matches = {&call->step->pattern, call->matcher, .text = call->text};
  return call->text.bytes ? tn_replace(matches, call->step->content, call->out) : TENSOR_OK;
}

tensor_status tn_rewrite_prepending(const tn_rewriting *call) {
  tn_append_chars(call->out, call->step->content);
  tn_append_chars(call->out, call->text);
  return TENSOR_OK;
}

tensor_status tn_rewrite_ensuring_prefix(const tn_rewriting *call) {
  bool is_wanted = call->is_first || !call->step->only_first;
  if (is_wanted && !tn_starts_with(call->text, call->step->content)) return tn_rewrite_prepending(call);
  tn_append_chars(call->out, call->text);
  return TENSOR_OK;
}

// ---- BERT's ----

static uint32_t bert_cleaned(uint32_t code, const tn_text_step *step) {
  (void)step;
  if (is_within(code, ' ', '~')) return code;
  if (code == '\t' || code == '\n' || code == '\r') return ' ';
  if (code == REPLACEMENT_CHARACTER || tn_has_trait(code, TN_IS_CONTROL)) return DROPPED;
  return tn_has_trait(code, TN_IS_SPACE) ? ' ' : code;
}

tensor_status tn_rewrite_bert_cleaning(const tn_rewriting *call) { return map_characters(call, bert_cleaned); }

// The ranges are those of the tokenizers package, whose last extension starts 256 late.
static bool is_ideograph(uint32_t code) {
  return code >= 0x3400 && (is_within(code, 0x4e00, 0x9fff) || code <= 0x4dbf || is_within(code, 0xf900, 0xfaff) ||
                            is_within(code, 0x20000, 0x2a6df) || is_within(code, 0x2a700, 0x2b81f) ||
                            is_within(code, 0x2b920, 0x2ceaf) || is_within(code, 0x2f800, 0x2fa1f));
}

tensor_status tn_rewrite_bert_ideographs(const tn_rewriting *call) {
  size_t copied = 0;
  for (size_t offset = 0; offset < call->text.bytes;) {
    size_t start = offset;
    uint32_t code = tn_next_character(call->text, &offset);
    if (!is_ideograph(code)) continue;
    tn_append_chars(call->out, tn_between(call->text, copied, start));
    tn_append_byte(call->out, ' ');
    tn_append_character(call->out, code);
    tn_append_byte(call->out, ' ');
    copied = offset;
  }
  tn_append_chars(call->out, tn_after(call->text, copied));
  return TENSOR_OK;
}

// ---- SentencePiece's ----

static uint32_t nmt_cleaned(uint32_t code, const tn_text_step *step) {
  (void)step;
  switch (code) {
    case '\t':
    case '\n':
    case '\f':
    case '\r':
    case 0x1680:
    case 0x200b ... 0x200f:
    case 0x2028:
    case 0x2029:
    case 0x2581:
    case 0xfeff:
    case REPLACEMENT_CHARACTER: return ' ';
    case 1 ... 8:
    case '\v':
    case 0xe ... 0x1f:
    case 0x7f:
    case 0x8f:
    case 0x9f: return DROPPED;
    default: return code;
  }
}

tensor_status tn_rewrite_nmt(const tn_rewriting *call) { return map_characters(call, nmt_cleaned); }

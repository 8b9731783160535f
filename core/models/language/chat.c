#include "core/models/language/chat.h"

#include "core/base/arithmetic.h"
#include "core/files/dictionary.h"

enum {
  ALL_FLAGS = TENSOR_CHAT_THINKING | TENSOR_CHAT_NO_THINKING,
  LONGEST_CHAT = 8 << 20,
  // Of a template's bytes and steps.
  PLAIN_BUDGET = 16 << 20,
  BUDGET_PER_BYTE = 128,
  BUDGET_PER_MESSAGE = 16 << 10,
  LARGEST_BUDGET = 1 << 30,
};

// ---- Rendering ----

// A template may drop a role that it does not know, and puts the others among its own tokens.
static bool is_role(tn_chars text) {
  return tn_spells(text, "system") || tn_spells(text, "user") || tn_spells(text, "assistant") ||
         tn_spells(text, "tool");
}

static tensor_status check(tn_texts messages, uint32_t flags, size_t *bytes) {
  if (flags & ~(uint32_t)ALL_FLAGS || flags == ALL_FLAGS)
    return tn_fail(TENSOR_ERROR_ARGUMENT, "the flags %u are unknown, or contradict each other", flags);
  if (!messages.count || messages.count % 2)
    return tn_fail(TENSOR_ERROR_ARGUMENT, "a chat needs at least one message, and each has a role and a content");
  for (int32_t i = 0; i < messages.count; i++) {
    if (!messages.items[i] && (!messages.lengths || messages.lengths[i]))
      return tn_fail(TENSOR_ERROR_ARGUMENT, "message %d is NULL", i / 2);
    tn_chars text = tn_text_at(messages, i);
    if (text.bytes > LONGEST_CHAT - *bytes)
      return tn_fail(TENSOR_ERROR_ARGUMENT, "the messages have more than %d bytes", LONGEST_CHAT);
    *bytes += text.bytes;
    if (!tn_is_utf8(text.at, text.bytes)) return tn_fail(TENSOR_ERROR_ARGUMENT, "message %d is not UTF-8", i / 2);
    if (i % 2 == 0 && !is_role(text))
      return tn_fail(TENSOR_ERROR_ARGUMENT, "the role of message %d is none of system, user, assistant, tool", i / 2);
  }
  return TENSOR_OK;
}

static tn_jinja_value as_list(tn_jinja *jinja, tn_texts messages) {
  tn_jinja_value *items, list = tn_jinja_list(jinja, messages.count / 2, &items);
  for (int64_t i = 0; i < list.count; i++) {
    items[i] = tn_jinja_new_dict(jinja);
    tn_jinja_set(jinja, items[i].dict, TN_JINJA_WORD("role"), tn_jinja_text(jinja, tn_text_at(messages, 2 * i), 0));
    tn_jinja_set(jinja, items[i].dict, TN_JINJA_WORD("content"),
                 tn_jinja_text(jinja, tn_text_at(messages, 2 * i + 1), TN_TAINTED));
  }
  return list;
}

// The variables are those of transformers' apply_chat_template. `taints` gets a byte for each of the text's.
static tensor_status render(const tn_chat_format *self, tn_texts messages, uint32_t flags, tn_bytes *text,
                            tn_bytes *taints) {
  size_t bytes = 0;
  TN_TRY(check(messages, flags, &bytes));
  int64_t budget = PLAIN_BUDGET + BUDGET_PER_BYTE * (int64_t)bytes + BUDGET_PER_MESSAGE * (int64_t)(messages.count / 2);
  tn_jinja jinja = {.budget = tn_smaller(budget, LARGEST_BUDGET)};
  tn_jinja_dict variables = {0};
  tn_jinja_set(&jinja, &variables, TN_JINJA_WORD("messages"), as_list(&jinja, messages));
  tn_jinja_set(&jinja, &variables, TN_JINJA_WORD("add_generation_prompt"), tn_jinja_bool(true));
  tn_jinja_set(&jinja, &variables, TN_JINJA_WORD("tools"), (tn_jinja_value){.kind = TN_JINJA_NONE});
  tn_jinja_set(&jinja, &variables, TN_JINJA_WORD("documents"), (tn_jinja_value){.kind = TN_JINJA_NONE});
  if (self->start_token.bytes)
    tn_jinja_set(&jinja, &variables, TN_JINJA_WORD("bos_token"),
                 tn_jinja_text(&jinja, tn_held_by(&self->start_token), 0));
  if (self->end_token.bytes)
    tn_jinja_set(&jinja, &variables, TN_JINJA_WORD("eos_token"),
                 tn_jinja_text(&jinja, tn_held_by(&self->end_token), 0));
  if (flags)
    tn_jinja_set(&jinja, &variables, TN_JINJA_WORD("enable_thinking"), tn_jinja_bool(flags == TENSOR_CHAT_THINKING));
  tn_jinja_value rendered = tn_jinja_render(&jinja, self->tree, &variables);
  for (int64_t i = 0; i < rendered.count && jinja.status == TENSOR_OK && taints->status == TENSOR_OK; i++) {
    tn_append_character(text, rendered.text[i] & ~TN_TAINTED);
    while (taints->bytes < text->bytes && taints->status == TENSOR_OK)
      tn_append_byte(taints, rendered.text[i] & TN_TAINTED ? 1 : 0);
  }
  tn_arena_free(&jinja.arena);
  return jinja.status ? tn_blame("the chat template") : text->status ?: taints->status;
}

tensor_status tn_encode_chat(const tn_chat_format *self, tn_tokenizer *tokenizer, tn_texts messages, uint32_t flags,
                             size_t wanted, tn_bytes *ids) {
  if (!self->has_template) {
    return tn_fail(TENSOR_ERROR_ARGUMENT,
                   "the model has no chat template, or was loaded without it; it can only continue a text");
  }
  tn_bytes text = {0}, taints = {0};
  tensor_status status = render(self, messages, flags, &text, &taints)
                             ?: tn_encode_prompt(tokenizer, tn_held_by(&text), tn_held_by(&taints).at, wanted, ids);
  tn_bytes_free(&text);
  tn_bytes_free(&taints);
  return status;
}

// ---- Loading ----

// Some vocabularies do not call the tags around a turn special. No message may spell those either.
static void reserve_tags(tn_tokenizer *tokenizer, tn_chars text) {
  if (!tokenizer) return;
  for (size_t start = 0; start < text.bytes; start++) {
    if (text.at[start] != '<' && text.at[start] != '[') continue;
    for (tn_prefixes each = {&tokenizer->added_spellings, .text = tn_after(text, start)}; tn_next_prefix(&each);)
      tokenizer->tokens[each.id].traits |= TN_TOKEN_IS_RESERVED;
  }
}

// A template is free to raise an exception, as some do for a system message.
static tensor_status try_out(const tn_chat_format *self, tn_tokenizer *tokenizer, tn_texts messages) {
  tn_bytes text = {0}, taints = {0};
  tensor_status status = render(self, messages, 0, &text, &taints);
  reserve_tags(tokenizer, tn_held_by(&text));
  tn_bytes_free(&text);
  tn_bytes_free(&taints);
  return status == TENSOR_ERROR_ARGUMENT ? TENSOR_OK : status;
}

static tensor_status parse_and_try(tn_chat_format *self, tn_tokenizer *tokenizer) {
  static const char *const sample[] = {"system", "a", "user", "b", "assistant", "c", "user", "d"};
  static const char *const with_tool[] = {"user", "a", "assistant", "b", "tool", "c"};
  enum { TEXTS = sizeof sample / sizeof *sample };
  self->has_template = true;
  self->parsed.budget = 4 * (int64_t)PLAIN_BUDGET;
  self->tree = tn_jinja_parse(&self->parsed, tn_held_by(&self->source));
  if (self->parsed.status != TENSOR_OK) return tn_blame("the chat template");
  // The first try is only for its tags. A model that cannot format a tool's answer can still chat.
  if (try_out(self, tokenizer, (tn_texts){with_tool, .count = sizeof with_tool / sizeof *with_tool}) ==
      TENSOR_ERROR_MEMORY) {
    return TENSOR_ERROR_MEMORY;
  }
  return try_out(self, tokenizer, (tn_texts){sample, .count = TEXTS})
             ?: try_out(self, tokenizer, (tn_texts){sample + 2, .count = TEXTS - 2});
}

void tn_read_chat_template(tn_chat_format *self, tn_tokenizer *tokenizer, tn_findings *findings) {
  if (!self->source.bytes || !tn_is_sound(findings)) return;
  tn_error earlier;
  tn_error_set_aside(&earlier);
  tensor_status status = parse_and_try(self, tokenizer);
  if (status == TENSOR_ERROR_MEMORY) return (void)tn_note(findings, status);
  if (status != TENSOR_OK) tn_note_unsupported(findings, "%.120s (the model loads with chat off)", tn_error_message());
  tn_error_restore(&earlier);
}

void tn_free_chat_format(tn_chat_format *self) {
  tn_bytes_free(&self->source);
  tn_bytes_free(&self->start_token);
  tn_bytes_free(&self->end_token);
  tn_arena_free(&self->parsed.arena);
}

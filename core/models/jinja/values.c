// Values, which behave as Python's do, and the budget that they are paid from.
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "core/base/arithmetic.h"
#include "core/models/jinja/syntax.h"
#include "core/models/tokenizer/unicode.h"

enum { DEEPEST_VALUE = 256 };

tn_jinja_value tn_jinja_fail(tn_jinja *self, const char *format, ...) {
  char cause[TN_MESSAGE_BYTES];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(cause, sizeof cause, format, arguments);
  va_end(arguments);
  if (self->status == TENSOR_OK) self->status = tn_fail(TENSOR_ERROR_FILE, "%s", cause);
  return (tn_jinja_value){0};
}

bool tn_jinja_spend(tn_jinja *self, int64_t cost) {
  if (cost > self->budget) tn_jinja_fail(self, "it takes too much time or memory");
  if (self->status == TENSOR_OK) self->budget -= cost;
  return self->status == TENSOR_OK;
}

bool tn_jinja_enter(tn_jinja *self, int deepest) {
  if (self->depth >= deepest) tn_jinja_fail(self, "it is nested too deeply");
  return tn_jinja_spend(self, 8) && ++self->depth;
}

void *tn_jinja_take(tn_jinja *self, int64_t count, size_t item_bytes) {
  int64_t bytes = tn_saturating_multiply(count ?: 1, (int64_t)item_bytes);
  if (!tn_jinja_spend(self, tn_larger(bytes, 16))) return NULL;
  void *block = tn_arena_take(&self->arena, (size_t)bytes);
  if (!block) self->status = TENSOR_ERROR_MEMORY;
  return block;
}

// ---- Making them ----

tn_jinja_value tn_jinja_text(tn_jinja *self, tn_chars text, uint32_t taint) {
  uint32_t *codes = tn_jinja_take(self, (int64_t)text.bytes, sizeof *codes);
  if (!codes) return TN_JINJA_WORD("");
  int64_t count = 0;
  for (size_t offset = 0; offset < text.bytes;) codes[count++] = tn_next_character(text, &offset) | taint;
  return (tn_jinja_value){TN_JINJA_TEXT, count, .text = codes};
}

tn_jinja_value tn_jinja_list(tn_jinja *self, int64_t count, tn_jinja_value **items) {
  *items = tn_jinja_take(self, count, sizeof **items);
  return (tn_jinja_value){TN_JINJA_LIST, *items ? count : 0, .items = *items};
}

tn_jinja_value tn_jinja_new_dict(tn_jinja *self) {
  tn_jinja_dict *dict = tn_jinja_take(self, 1, sizeof *dict);
  return (tn_jinja_value){dict ? TN_JINJA_DICT : TN_JINJA_UNDEFINED, .dict = dict};
}

void tn_jinja_set(tn_jinja *self, tn_jinja_dict *dict, tn_jinja_value key, tn_jinja_value value) {
  if (self->status != TENSOR_OK) return;
  struct tn_jinja_entry **link = &dict->first;
  while (*link && !tn_jinja_equal(self, (*link)->key, key)) link = &(*link)->next;
  if (!*link && !(*link = tn_jinja_take(self, 1, sizeof **link))) return;
  (*link)->key = key;
  (*link)->value = value;
}

// ---- Asking about them ----

const tn_jinja_value *tn_jinja_find(tn_jinja *self, const tn_jinja_dict *dict, tn_jinja_value key) {
  for (const struct tn_jinja_entry *each = dict->first; each && self->status == TENSOR_OK; each = each->next) {
    if (tn_jinja_equal(self, each->key, key)) return &each->value;
  }
  return NULL;
}

bool tn_jinja_is_space(uint32_t code) { return (code >= 0x1c && code <= 0x1f) || tn_has_trait(code, TN_IS_SPACE); }

bool tn_jinja_is_true(tn_jinja_value x) {
  if (tn_jinja_is_number(x)) return x.number;
  return x.kind == TN_JINJA_DICT ? x.dict->first != NULL : x.kind > TN_JINJA_DICT || x.count;
}

static bool lies_within(tn_jinja *self, const tn_jinja_dict *a, const tn_jinja_dict *b) {
  for (const struct tn_jinja_entry *each = a->first; each; each = each->next) {
    const tn_jinja_value *other = tn_jinja_find(self, b, each->key);
    if (!other || !tn_jinja_equal(self, each->value, *other)) return false;
  }
  return true;
}

static bool have_equal_parts(tn_jinja *self, tn_jinja_value a, tn_jinja_value b) {
  if (a.kind == TN_JINJA_DICT) return lies_within(self, a.dict, b.dict) && lies_within(self, b.dict, a.dict);
  if (a.kind > TN_JINJA_DICT) return a.dict == b.dict;
  int64_t i = 0;
  while (i < a.count && (a.kind == TN_JINJA_TEXT ? tn_jinja_at(a, i) == tn_jinja_at(b, i)
                                                 : tn_jinja_equal(self, a.items[i], b.items[i]))) {
    i++;
  }
  return tn_jinja_spend(self, i) && i == a.count;
}

bool tn_jinja_equal(tn_jinja *self, tn_jinja_value a, tn_jinja_value b) {
  if (!tn_jinja_spend(self, 1)) return false;
  if (tn_jinja_is_number(a) && tn_jinja_is_number(b)) return a.number == b.number;
  if (a.kind != b.kind || a.count != b.count || !tn_jinja_enter(self, 2 * DEEPEST_VALUE)) return false;
  bool is_equal = have_equal_parts(self, a, b);
  self->depth--;
  return is_equal;
}

// ---- Converting them ----

tn_jinja_spelling tn_jinja_spell(tn_jinja_value text) {
  tn_jinja_spelling spelling = {""};
  tn_bytes room = {spelling.text, .capacity = sizeof spelling.text};
  for (int64_t i = 0; i < text.count && room.bytes + 4 < room.capacity; i++)
    tn_append_character(&room, tn_jinja_at(text, i));
  return spelling;
}

tn_jinja_value tn_jinja_as_text(tn_jinja *self, tn_jinja_value x) {
  char digits[24];
  switch (x.kind) {
    case TN_JINJA_TEXT: return x;
    case TN_JINJA_NONE: return TN_JINJA_WORD("None");
    case TN_JINJA_BOOL: return x.number ? TN_JINJA_WORD("True") : TN_JINJA_WORD("False");
    case TN_JINJA_INTEGER:
      snprintf(digits, sizeof digits, "%" PRId64, x.number);
      return tn_jinja_text(self, tn_chars_of(digits), 0);
    case TN_JINJA_UNDEFINED: break;
    default: tn_jinja_fail(self, "it prints what is neither text nor a number");
  }
  return TN_JINJA_WORD("");
}

tn_jinja_value tn_jinja_as_list(tn_jinja *self, tn_jinja_value x) {
  if (x.kind == TN_JINJA_LIST) return x;
  if (x.kind != TN_JINJA_UNDEFINED && x.kind != TN_JINJA_TEXT && x.kind != TN_JINJA_DICT)
    tn_jinja_fail(self, "it loops over what has no items");
  const struct tn_jinja_entry *entry = x.kind == TN_JINJA_DICT ? x.dict->first : NULL;
  int64_t count = x.count;
  for (const struct tn_jinja_entry *each = entry; each; each = each->next) count++;
  tn_jinja_value *items, list = tn_jinja_list(self, count, &items);
  for (int64_t i = 0; i < list.count; i++) {
    items[i] = entry ? entry->key : tn_jinja_part(x, i, i + 1);
    entry = entry ? entry->next : NULL;
  }
  return list;
}

tn_jinja_value tn_jinja_join(tn_jinja *self, const tn_jinja_value *items, int64_t count, tn_jinja_value separator) {
  int64_t length = 0;
  for (int64_t i = 0; i < count && tn_jinja_spend(self, 1); i++)
    length += tn_jinja_as_text(self, items[i]).count + (i ? separator.count : 0);
  uint32_t *codes = tn_jinja_take(self, length, sizeof *codes), *end = codes;
  if (!codes) return TN_JINJA_WORD("");
  for (int64_t i = 0; i < count; i++) {
    tn_jinja_value both[] = {separator, tn_jinja_as_text(self, items[i])};
    for (int j = i == 0; j < 2; j++) {
      memcpy(end, both[j].text, (size_t)both[j].count * sizeof *codes);
      end += both[j].count;
    }
  }
  return (tn_jinja_value){TN_JINJA_TEXT, end - codes, .text = codes};
}

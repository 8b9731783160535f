// The methods, filters and functions of text.
#include <stdio.h>
#include <time.h>

#include "core/files/dictionary.h"
#include "core/models/jinja/syntax.h"

typedef tn_jinja_value value;

enum { LEFT = 1, RIGHT = 2 };

static bool are_texts(tn_jinja *self, const value *x, int count) {
  for (int i = 0; i < count; i++) {
    if (x[i].kind != TN_JINJA_TEXT) tn_jinja_fail(self, "it uses a method of text with a value that is none");
  }
  return self->status == TENSOR_OK;
}

int64_t tn_jinja_search(tn_jinja *self, value text, value wanted, int64_t start) {
  for (; start + wanted.count <= text.count && tn_jinja_spend(self, 1); start++) {
    if (wanted.count && tn_jinja_at(text, start) != tn_jinja_at(wanted, 0)) continue;
    if (tn_jinja_equal(self, tn_jinja_part(text, start, start + wanted.count), wanted)) return start;
  }
  return -1;
}

static bool is_unwanted(tn_jinja *self, value text, int64_t i, value unwanted) {
  if (unwanted.kind != TN_JINJA_TEXT) return tn_jinja_spend(self, 1) && tn_jinja_is_space(tn_jinja_at(text, i));
  return tn_jinja_search(self, unwanted, tn_jinja_part(text, i, i + 1), 0) >= 0;
}

static value strip(tn_jinja *self, const value *x, int sides) {
  if (!are_texts(self, x, x[1].kind > TN_JINJA_NONE ? 2 : 1)) return (value){0};
  int64_t start = 0, stop = x[0].count;
  while (sides & LEFT && start < stop && is_unwanted(self, x[0], start, x[1])) start++;
  while (sides & RIGHT && start < stop && is_unwanted(self, x[0], stop - 1, x[1])) stop--;
  return tn_jinja_part(x[0], start, stop);
}

static value trim(tn_jinja *self, const value *x, int TN_IGNORED(variant)) {
  return strip(self, (value[]){tn_jinja_as_text(self, x[0]), x[1]}, LEFT | RIGHT);
}

static value has_end(tn_jinja *self, const value *x, int side) {
  if (!are_texts(self, x, 2) || x[1].count > x[0].count) return tn_jinja_bool(false);
  int64_t start = side == LEFT ? 0 : x[0].count - x[1].count;
  return tn_jinja_bool(tn_jinja_equal(self, tn_jinja_part(x[0], start, start + x[1].count), x[1]));
}

static value split(tn_jinja *self, const value *x, int TN_IGNORED(variant)) {
  if (!are_texts(self, x, 2) || !x[1].count || (x[2].kind && !tn_jinja_is_number(x[2])))
    return tn_jinja_fail(self, "it splits at nothing, or a count is no number");
  int64_t count = 1, most = x[2].kind && x[2].number >= 0 ? x[2].number : INT64_MAX;
  for (int64_t at = 0; count <= most && (at = tn_jinja_search(self, x[0], x[1], at)) >= 0; at += x[1].count) count++;
  value *items, list = tn_jinja_list(self, count, &items);
  for (int64_t i = 0, start = 0, stop; i < list.count; i++, start = stop + x[1].count) {
    if ((stop = i + 1 < count ? tn_jinja_search(self, x[0], x[1], start) : x[0].count) < 0) break;
    items[i] = tn_jinja_part(x[0], start, stop);
  }
  return list;
}

static value replace(tn_jinja *self, const value *x, int TN_IGNORED(variant)) {
  if (!are_texts(self, x, 3)) return (value){0};
  value parts = split(self, (value[]){x[0], x[1], x[3]}, 0);
  return tn_jinja_join(self, parts.items, parts.count, x[2]);
}

static value join(tn_jinja *self, const value *x, int TN_IGNORED(variant)) {
  value list = tn_jinja_as_list(self, x[0]);
  return tn_jinja_join(self, list.items, list.count, tn_jinja_as_text(self, x[1]));
}

static value as_text(tn_jinja *self, const value *x, int TN_IGNORED(variant)) { return tn_jinja_as_text(self, x[0]); }

// The first `capitals` characters become upper case, and the rest lower. It is for the names of roles.
static value recase(tn_jinja *self, const value *x, int capitals) {
  value text = tn_jinja_as_text(self, x[0]);
  uint32_t *codes = tn_jinja_take(self, text.count, sizeof *codes);
  if (!codes) return (value){0};
  for (int64_t i = 0; i < text.count; i++) {
    uint32_t code = tn_jinja_at(text, i), from = i < capitals ? 'a' : 'A';
    if (code > 0x7f) return tn_jinja_fail(self, "it changes the case of text that is not ASCII");
    codes[i] = text.text[i] ^ (code - from < 26 ? 'a' - 'A' : 0);
  }
  return (value){TN_JINJA_TEXT, text.count, .text = codes};
}

static value to_json(tn_jinja *self, const value *x, int TN_IGNORED(variant)) {
  static const char escaped[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
  if (x[0].kind != TN_JINJA_TEXT) return tn_jinja_fail(self, "it uses tojson on what is not text");
  uint32_t *codes = tn_jinja_take(self, 6 * x[0].count + 2, sizeof *codes), *end = codes;
  if (!codes) return (value){0};
  *end++ = '"';
  for (int64_t i = 0; i < x[0].count; i++) {
    uint32_t code = tn_jinja_at(x[0], i);
    const char *found = code && code < 0x80 ? strchr(escaped, (int)code) : NULL;
    char escape[16] = "";
    if (code < ' ') snprintf(escape, sizeof escape, "\\u%04x", code);
    if (found) snprintf(escape, sizeof escape, "\\%c", letters[found - escaped]);
    for (const char *each = escape; *each; each++) *end++ = (uint8_t)*each | (x[0].text[i] & TN_TAINTED);
    if (!*escape) *end++ = x[0].text[i];
  }
  *end++ = '"';
  return (value){TN_JINJA_TEXT, end - codes, .text = codes};
}

static value strftime_now(tn_jinja *self, const value *x, int TN_IGNORED(variant)) {
  char text[256];
  struct tm now;
  if (!are_texts(self, x, 1) || !localtime_r(&(time_t){time(NULL)}, &now) || !tn_jinja_spend(self, 1 << 12))
    return tn_jinja_fail(self, "the date is not known");
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"  // strftime has no arguments for a format to misread
  size_t bytes = strftime(text, sizeof text, tn_jinja_spell(x[0]).text, &now);
#pragma GCC diagnostic pop
  if (!bytes || !tn_is_utf8(text, bytes)) return tn_jinja_fail(self, "its format for the date gives no text");
  return tn_jinja_text(self, (tn_chars){text, bytes}, 0);
}

static const tn_jinja_builtin builtins[] = {
    {".strip", strip, 1, 2, LEFT | RIGHT},
    {".lstrip", strip, 1, 2, LEFT},
    {".rstrip", strip, 1, 2, RIGHT},
    {".startswith", has_end, 2, 2, LEFT},
    {".endswith", has_end, 2, 2, RIGHT},
    {".split", split, 2, 3, 0},
    {".replace", replace, 3, 4, 0},
    {".upper", recase, 1, 1, INT32_MAX},
    {".lower", recase, 1, 1, 0},
    {".capitalize", recase, 1, 1, 1},
    {"|trim", trim, 1, 2, 0},
    {"|replace", replace, 3, 4, 0},
    {"|join", join, 1, 2, 0},
    {"|string", as_text, 1, 1, 0},
    {"|upper", recase, 1, 1, INT32_MAX},
    {"|lower", recase, 1, 1, 0},
    {"|capitalize", recase, 1, 1, 1},
    {"|tojson", to_json, 1, 1, 0},
    {"strftime_now", strftime_now, 1, 1, 0},
};

const tn_jinja_builtin *tn_jinja_string_builtin_named(const char *name) {
  for (size_t i = 0; i < sizeof builtins / sizeof *builtins; i++) {
    if (strcmp(builtins[i].name, name) == 0) return &builtins[i];
  }
  return NULL;
}

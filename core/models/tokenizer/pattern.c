#include "core/models/tokenizer/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdio.h>

enum {
  LONGEST_EXPRESSION = 1 << 14,
  FEWEST_STEPS = 1 << 20,  // that one match may take, and more in a long text
  STEPS_PER_BYTE = 16,
  HEAP_KILOBYTES = 1 << 16,
};

// ---- From Oniguruma's syntax to PCRE2's ----

typedef struct {
  tn_chars rest;
  tn_bytes out;
  int class_depth;
  const char *obstacle;
} translation;

static bool skip(translation *self, const char *text) {
  if (!tn_starts_with(self->rest, tn_chars_of(text))) return false;
  self->rest = tn_after(self->rest, strlen(text));
  return true;
}

static void put(translation *self, const char *text) { tn_append_chars(&self->out, tn_chars_of(text)); }

static void copy(translation *self, size_t bytes) {
  if (bytes > self->rest.bytes) bytes = self->rest.bytes;
  tn_append(&self->out, self->rest.at, bytes);
  self->rest = tn_after(self->rest, bytes);
}

static size_t through_brace(const translation *self) {
  const char *brace = memchr(self->rest.at, '}', self->rest.bytes);
  return brace ? (size_t)(brace + 1 - self->rest.at) : self->rest.bytes;
}

static void put_class(translation *self, const char *members, bool is_negated) {
  if (self->class_depth && is_negated) self->obstacle = "a negated class inside another";
  if (!self->class_depth) put(self, is_negated ? "[^" : "[");
  put(self, members);
  if (!self->class_depth) put(self, "]");
}

// To PCRE2 a script's bare name also means the punctuation that it shares with others.
static void put_property(translation *self, const char *opening) {
  char trial[64];
  size_t bytes = through_brace(self), offset;
  int error = 0;
  snprintf(trial, sizeof trial, "\\p{sc:%.*s", (int)bytes, self->rest.at);
  pcre2_code *script = pcre2_compile((PCRE2_SPTR)trial, PCRE2_ZERO_TERMINATED, PCRE2_UTF, &error, &offset, NULL);
  if (error == PCRE2_ERROR_HEAP_FAILED) self->out.status = tn_fail(TENSOR_ERROR_MEMORY, "out of memory");
  put(self, opening);
  if (script) put(self, "sc:");
  pcre2_code_free(script);
  copy(self, bytes);
}

#define WORDY "\\p{Alphabetic}\\p{M}\\p{Nd}\\p{Pc}"

static void translate_escape(translation *self) {
  static const char hex[] = "0-9a-fA-F";
  // Outside a class, Oniguruma also takes the superscripts and fractions of Latin-1 for letters.
  const char *word = self->class_depth ? WORDY : WORDY "\\xb2\\xb3\\xb9\\xbc-\\xbe";
  // PCRE2's own spaces include U+180E.
  if (skip(self, "\\s")) return put(self, "\\p{White_Space}");
  if (skip(self, "\\S")) return put(self, "\\P{White_Space}");
  if (skip(self, "\\w")) return put_class(self, word, false);
  if (skip(self, "\\W")) return put_class(self, word, true);
  if (skip(self, "\\h")) return put_class(self, hex, false);
  if (skip(self, "\\H")) return put_class(self, hex, true);
  if (skip(self, "\\v")) return put(self, "\\x0b");
  if (skip(self, "\\p{")) return put_property(self, "\\p{");
  if (skip(self, "\\P{")) return put_property(self, "\\P{");
  if (skip(self, "\\x{")) return put(self, "\\x{"), copy(self, through_brace(self));
  if (skip(self, "\\u")) return put(self, "\\x{"), copy(self, 4), put(self, "}");
  copy(self, 2);
}

// Oniguruma nests classes, and a class inside another only adds its members.
static void translate_in_class(translation *self) {
  if (skip(self, "&&") || skip(self, "[^") || skip(self, "[:")) {
    self->obstacle = "an operation on classes";
  } else if (skip(self, "[")) {
    self->class_depth++;
  } else if (skip(self, "]")) {
    if (!--self->class_depth) put(self, "]");
  } else {
    copy(self, 1);
  }
}

static void translate_outside_class(translation *self) {
  if (skip(self, "[")) {
    put(self, skip(self, "^") ? "[^" : "[");
    if (skip(self, "]")) put(self, "\\]");
    self->class_depth = 1;
  } else if (skip(self, "}+") || skip(self, "(?m") || skip(self, "(*")) {
    self->obstacle = "syntax that has another meaning in PCRE2";
  } else if (skip(self, "{,")) {
    put(self, "{0,");
  } else {
    copy(self, 1);
  }
}

// FNV-1a.
uint64_t tn_fingerprint_of(tn_chars expression) {
  uint64_t hash = 0xcbf29ce484222325U;
  for (size_t i = 0; i < expression.bytes; i++) hash = (hash ^ (uint8_t)expression.at[i]) * 0x100000001b3U;
  return hash;
}

tn_pattern tn_compile_pattern(tn_findings *findings, tn_chars expression) {
  tn_pattern pattern = {.fingerprint = tn_fingerprint_of(expression)};
  if (expression.bytes > LONGEST_EXPRESSION)
    tn_note_fault(findings, "a pattern is longer than %d bytes", LONGEST_EXPRESSION);
  if (!tn_is_sound(findings)) return pattern;
  translation self = {.rest = expression};
  while (self.rest.bytes && !self.obstacle) {
    (*self.rest.at == '\\' ? translate_escape : self.class_depth ? translate_in_class : translate_outside_class)(&self);
  }
  PCRE2_UCHAR cause[80];
  if (tn_note(findings, self.out.status) && !self.obstacle) {
    uint32_t options = PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C;
    int error;
    size_t offset;
    pattern.code = pcre2_compile((PCRE2_SPTR)tn_held_by(&self.out).at, self.out.bytes, options, &error, &offset, NULL);
    if (error == PCRE2_ERROR_HEAP_FAILED) tn_note(findings, tn_fail(TENSOR_ERROR_MEMORY, "out of memory"));
    if (!pattern.code) pcre2_get_error_message(error, cause, sizeof cause), self.obstacle = (const char *)cause;
  }
  if (self.obstacle) tn_note_unsupported(findings, "the pattern \"%.50s\" (%s)", expression.at, self.obstacle);
  // Where a process may not make machine code, the interpreter gives the same matches.
  if (pattern.code) pcre2_jit_compile(pattern.code, PCRE2_JIT_COMPLETE);
  tn_bytes_free(&self.out);
  return pattern;
}

void tn_pattern_free(const tn_pattern *pattern) { pcre2_code_free(pattern->code); }

// ---- Matching ----

void tn_matcher_free(const tn_matcher *matcher) {
  pcre2_match_data_free(matcher->data);
  pcre2_match_context_free(matcher->context);
}

static bool find_literal(tn_matches *self) {
  tn_chars rest = tn_after(self->text, self->stop), literal = self->pattern->literal;
  const char *found = rest.at, *end = rest.at + rest.bytes;
  while (literal.bytes && (found = memchr(found, *literal.at, (size_t)(end - found)))) {
    if (!tn_starts_with((tn_chars){found, (size_t)(end - found)}, literal)) {
      found++;
      continue;
    }
    self->start = (size_t)(found - self->text.at);
    self->stop = self->start + literal.bytes;
    return true;
  }
  return false;
}

static int run(const tn_matches *self, size_t from) {
  tn_matcher *matcher = self->matcher;
  if (!matcher->data && !(matcher->data = pcre2_match_data_create(1, NULL))) return PCRE2_ERROR_NOMEMORY;
  if (!matcher->context && !(matcher->context = pcre2_match_context_create(NULL))) return PCRE2_ERROR_NOMEMORY;
  size_t steps = FEWEST_STEPS + STEPS_PER_BYTE * self->text.bytes;
  pcre2_set_match_limit(matcher->context, steps < UINT32_MAX ? (uint32_t)steps : UINT32_MAX);
  // The machine code has a small stack, and the interpreter the heap.
  for (uint32_t options = PCRE2_NO_UTF_CHECK;; options |= PCRE2_NO_JIT) {
    pcre2_set_heap_limit(matcher->context, HEAP_KILOBYTES);
    int outcome = pcre2_match(self->pattern->code, (PCRE2_SPTR)self->text.at, self->text.bytes, from, options,
                              matcher->data, matcher->context);
    if (outcome != PCRE2_ERROR_JIT_STACKLIMIT) return outcome;
  }
}

bool tn_next_match(tn_matches *self) {
  if (!self->pattern->code) return find_literal(self);
  for (size_t from = self->stop;; from += tn_character_bytes(self->text.at[from])) {
    if (self->has_matched && from == self->text.bytes && from == self->stop) return false;
    int outcome = run(self, from);
    if (outcome == PCRE2_ERROR_NOMEMORY) {
      self->status = tn_fail(TENSOR_ERROR_MEMORY, "out of memory");
    } else if (outcome < PCRE2_ERROR_NOMATCH) {
      self->status =
          tn_fail(TENSOR_ERROR_ARGUMENT, "one of the tokenizer's patterns takes too many steps on this text");
    }
    if (outcome < 0) return false;
    const size_t *found = pcre2_get_ovector_pointer(self->matcher->data);
    if (self->has_matched && found[1] == self->stop) continue;  // an empty match just after another does not count
    self->start = found[0];
    self->stop = found[1];
    return self->has_matched = true;
  }
}

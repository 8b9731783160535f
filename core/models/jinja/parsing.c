// Parses a template's text, tags and statements, with Jinja's trim_blocks and lstrip_blocks on.
#include "core/models/jinja/parsing.h"

#include "core/files/dictionary.h"

typedef tn_jinja_parser parser;
typedef tn_jinja_node node;
typedef tn_jinja_value value;

static node *printing(parser *self, node *printed) {
  return tn_jinja_new_node(self, (node){TN_JINJA_PRINT, .parts = {printed}});
}

// ---- Tags ----

static bool is_at_tag(const parser *self) {
  return tn_jinja_is_at(self, "{{") || tn_jinja_is_at(self, "{%") || tn_jinja_is_at(self, "{#");
}

// Without the spaces that the next tag takes away.
static value text_before_tag(parser *self) {
  int64_t start = self->at;
  while (tn_jinja_peek(self, 0) && !is_at_tag(self)) self->at++;
  const uint32_t *codes = self->source.text;
  bool strips_all = tn_jinja_peek(self, 2) == '-';
  bool strips_indent = is_at_tag(self) && tn_jinja_peek(self, 1) != '{' && tn_jinja_peek(self, 2) != '+';
  int64_t stop = self->at;
  while (stop > start && tn_jinja_is_space(codes[stop - 1]) && (strips_all || codes[stop - 1] != '\n')) stop--;
  bool strips = strips_all || (strips_indent && (!stop || codes[stop - 1] == '\n'));
  return tn_jinja_part(self->source, start, strips ? stop : self->at);
}

static void close_tag(parser *self, const char *end) {
  bool strips_all = tn_jinja_accept(self, "-"), keeps_line = *end == '}' || tn_jinja_accept(self, "+");
  tn_jinja_expect(self, end);
  if (strips_all) tn_jinja_skip_spaces(self);
  if (!keeps_line && tn_jinja_peek(self, 0) == '\n') self->at++;
}

static void skip_comment(parser *self) {
  while (tn_jinja_peek(self, 0) && !tn_jinja_is_at(self, "#}") && !tn_jinja_is_at(self, "-#}") &&
         !tn_jinja_is_at(self, "+#}")) {
    self->at++;
  }
  close_tag(self, "#}");
}

// ---- Statements. Each starts after its word, and stops before the end of its last tag. ----

static node *statements(parser *self, bool is_nested);

// It stops before the word of the tag that follows it.
static node *block(parser *self) {
  close_tag(self, "%}");
  if (!tn_jinja_enter(self->jinja, TN_JINJA_DEEPEST_SYNTAX)) return NULL;
  node *first = statements(self, true);
  self->jinja->depth--;
  return first;
}

static node *block_until(parser *self, const char *end) {
  node *first = block(self);
  tn_jinja_expect(self, end);
  return first;
}

static node *capture_until(parser *self, const char *end) {
  return tn_jinja_new_node(self, (node){TN_JINJA_CAPTURE, .parts = {block_until(self, end)}});
}

static node *if_statement(parser *self) {
  node *first = NULL, **link = &first;
  do {
    node *branch = *link = tn_jinja_new_node(self, (node){TN_JINJA_IF, .parts = {tn_jinja_expression(self)}});
    branch->parts[1] = block(self);
    link = &branch->parts[2];
  } while (tn_jinja_accept(self, "elif"));
  if (tn_jinja_accept(self, "else")) *link = block(self);
  tn_jinja_expect(self, "endif");
  return first;
}

static node *named(parser *self, tn_jinja_form form) {
  return tn_jinja_new_node(self, (node){form, .value = tn_jinja_name(self)});
}

static node *for_statement(parser *self) {
  node *loop = tn_jinja_new_node(self, (node){.form = TN_JINJA_FOR}), **link = &loop->parts[0];
  do {
    node *variable = *link = named(self, TN_JINJA_VARIABLE);
    link = &variable->next;
  } while (tn_jinja_accept(self, ","));
  tn_jinja_expect(self, "in");
  loop->parts[1] = tn_jinja_plain_expression(self);
  if (tn_jinja_accept(self, "if")) loop->parts[3] = tn_jinja_expression(self);
  loop->parts[2] = block_until(self, "endfor");
  return loop;
}

static node *set_statement(parser *self) {
  node *set = named(self, TN_JINJA_SET);
  if (tn_jinja_accept(self, ".")) {
    set->parts[1] = tn_jinja_new_node(self, (node){TN_JINJA_VARIABLE, .value = set->value});
    set->value = tn_jinja_name(self);
  }
  set->parts[0] = tn_jinja_accept(self, "=") ? tn_jinja_expression(self) : capture_until(self, "endset");
  return set;
}

static node *macro_statement(parser *self) {
  node *macro = named(self, TN_JINJA_MACRO), **link = &macro->parts[0];
  tn_jinja_expect(self, "(");
  while (self->jinja->status == TENSOR_OK && !tn_jinja_accept(self, ")")) {
    if (macro->parts[0]) tn_jinja_expect(self, ",");
    node *parameter = *link = named(self, TN_JINJA_KEYWORD);
    if (tn_jinja_accept(self, "=")) parameter->parts[0] = tn_jinja_expression(self);
    link = &parameter->next;
  }
  macro->parts[1] = block_until(self, "endmacro");
  return macro;
}

// NULL for a word that starts none.
static node *statement(parser *self) {
  if (tn_jinja_accept(self, "if")) return if_statement(self);
  if (tn_jinja_accept(self, "for")) return for_statement(self);
  if (tn_jinja_accept(self, "set")) return set_statement(self);
  if (tn_jinja_accept(self, "macro")) return macro_statement(self);
  if (tn_jinja_accept(self, "generation")) return printing(self, capture_until(self, "endgeneration"));
  if (tn_jinja_accept(self, "break")) return tn_jinja_new_node(self, (node){.form = TN_JINJA_BREAK});
  if (tn_jinja_accept(self, "continue")) return tn_jinja_new_node(self, (node){.form = TN_JINJA_CONTINUE});
  return NULL;
}

static node *statements(parser *self, bool is_nested) {
  node *first = NULL, **link = &first;
  for (;;) {
    value text = text_before_tag(self);
    if (text.count) {
      *link = printing(self, tn_jinja_new_node(self, (node){TN_JINJA_LITERAL, .value = text}));
      link = &(*link)->next;
    }
    uint32_t kind = tn_jinja_peek(self, 1);
    if (!is_at_tag(self)) return first;
    self->at += 2 + (tn_jinja_peek(self, 2) == '-' || tn_jinja_peek(self, 2) == '+');
    if (kind == '#') {
      skip_comment(self);
      continue;
    }
    node *parsed = *link = kind == '{' ? printing(self, tn_jinja_expression(self)) : statement(self);
    if (!parsed && !is_nested) tn_jinja_refuse_syntax(self);
    if (!parsed) return first;
    link = &parsed->next;
    close_tag(self, kind == '{' ? "}}" : "%}");
  }
}

// Every line ends with "\n", but for the last.
static value with_plain_lines(value source) {
  uint32_t *codes = (uint32_t *)source.text;
  int64_t count = 0;
  for (int64_t i = 0; i < source.count; i++) {
    bool starts_pair = codes[i] == '\r' && i + 1 < source.count && codes[i + 1] == '\n';
    if (!starts_pair) codes[count++] = codes[i] == '\r' ? '\n' : codes[i];
  }
  return tn_jinja_part(source, 0, count - (count && codes[count - 1] == '\n'));
}

const node *tn_jinja_parse(tn_jinja *jinja, tn_chars source) {
  if (source.bytes > TN_JINJA_LONGEST) tn_jinja_fail(jinja, "it has more than %d bytes", TN_JINJA_LONGEST);
  if (!tn_is_utf8(source.at, source.bytes) || memchr(source.at, '\0', source.bytes))
    tn_jinja_fail(jinja, "it is not UTF-8 text");
  parser self = {jinja, .source = with_plain_lines(tn_jinja_text(jinja, source, 0))};
  const node *tree = statements(&self, false);
  return jinja->status == TENSOR_OK ? tree : NULL;
}

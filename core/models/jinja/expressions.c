// Parses expressions. Each operator, subscript, filter and test becomes a call of something built in.
#include <inttypes.h>

#include "core/models/jinja/parsing.h"

typedef tn_jinja_parser parser;
typedef tn_jinja_node node;
typedef tn_jinja_value value;

// ---- Tokens ----

static bool is_digit(uint32_t code) { return code - '0' < 10; }
static bool is_in_name(uint32_t code) { return (code | ('a' - 'A')) - 'a' < 26 || code == '_' || is_digit(code); }
static bool is_quote(uint32_t code) { return code == '"' || code == '\''; }

bool tn_jinja_is_at(const parser *self, const char *text) {
  int64_t i = 0;
  while (text[i] && tn_jinja_peek(self, i) == (uint8_t)text[i]) i++;
  return !text[i];
}

void tn_jinja_skip_spaces(parser *self) {
  while (tn_jinja_is_space(tn_jinja_peek(self, 0))) self->at++;
}

static uint32_t next_sign(parser *self) { return tn_jinja_skip_spaces(self), tn_jinja_peek(self, 0); }

bool tn_jinja_accept(parser *self, const char *token) {
  int64_t length = (int64_t)strlen(token);
  tn_jinja_skip_spaces(self);
  if (!tn_jinja_is_at(self, token) || (is_in_name((uint8_t)*token) && is_in_name(tn_jinja_peek(self, length))))
    return false;
  self->at += length;
  return true;
}

void tn_jinja_refuse_syntax(parser *self) {
  int64_t line = 1;
  if (self->jinja->status != TENSOR_OK) return;
  for (int64_t i = 0; i < self->at; i++) line += self->source.text[i] == '\n';
  tn_jinja_fail(self->jinja, "the syntax in its line %" PRId64 " is not known", line);
}

void tn_jinja_expect(parser *self, const char *token) {
  if (!tn_jinja_accept(self, token)) tn_jinja_refuse_syntax(self);
}

value tn_jinja_name(parser *self) {
  if (!is_in_name(next_sign(self))) tn_jinja_refuse_syntax(self);
  int64_t start = self->at;
  while (is_in_name(tn_jinja_peek(self, 0))) self->at++;
  return tn_jinja_part(self->source, start, self->at);
}

// ---- Nodes ----

node *tn_jinja_new_node(parser *self, node made) {
  node *room = tn_jinja_take(self->jinja, 1, sizeof *room) ?: &self->spare;
  *room = made;
  return room;
}

static node *literal(parser *self, value x) { return tn_jinja_new_node(self, (node){TN_JINJA_LITERAL, .value = x}); }

// `others` is a list.
static node *call(parser *self, const char *prefix, value name, node *first, node *others) {
  name = tn_jinja_join(self->jinja, (value[]){tn_jinja_text(self->jinja, tn_chars_of(prefix), 0), name}, 2,
                       TN_JINJA_WORD(""));
  if (first) first->next = others;
  const tn_jinja_builtin *builtin = tn_jinja_builtin_named(tn_jinja_spell(name).text);
  return tn_jinja_new_node(self, (node){TN_JINJA_CALL, name, builtin, .parts = {first ?: others}});
}

static node *operation(parser *self, const char *name, node *first, node *others) {
  return call(self, name, TN_JINJA_WORD(""), first, others);
}

// ---- Literals ----

static uint32_t hexadecimal(parser *self, int digits) {
  uint32_t code = 0;
  for (; digits; digits--, self->at++) {
    uint32_t digit = tn_jinja_peek(self, 0), letter = (digit | ('a' - 'A')) - 'a';
    if (!is_digit(digit) && letter >= 6) return tn_jinja_refuse_syntax(self), 0;
    code = code << 4 | (is_digit(digit) ? digit - '0' : letter + 10);
  }
  if (code > 0x10ffff || code >> 11 == 0xd800 >> 11) return tn_jinja_refuse_syntax(self), 0;
  return code;
}

// After its backslash. One that Python does not know keeps that.
static uint32_t escape(parser *self) {
  static const char letters[] = "\\'\"abfnrtv", meanings[] = "\\'\"\a\b\f\n\r\t\v";
  uint32_t code = tn_jinja_peek(self, 0);
  const char *found = code && code < 0x80 ? strchr(letters, (int)code) : NULL;
  if (is_digit(code) || code == '\n' || code == 'N' || code >= 0x80) tn_jinja_refuse_syntax(self);
  if (!found && code != 'x' && code != 'u' && code != 'U') return '\\';
  self->at++;
  return found ? (uint8_t)meanings[found - letters] : hexadecimal(self, code == 'x' ? 2 : code == 'u' ? 4 : 8);
}

static value quoted(parser *self) {
  uint32_t quote = tn_jinja_peek(self, 0), code;
  int64_t length = 1, count = 0;
  while ((code = tn_jinja_peek(self, length)) && code != quote) length += 1 + (code == '\\');
  if (!code) tn_jinja_refuse_syntax(self);
  uint32_t *codes = tn_jinja_take(self->jinja, length, sizeof *codes);
  if (!codes) return TN_JINJA_WORD("");
  for (self->at++; (code = tn_jinja_peek(self, 0)) && (self->at++, code != quote);)
    codes[count++] = code == '\\' ? escape(self) : code;
  return (value){TN_JINJA_TEXT, count, .text = codes};
}

static node *string(parser *self) {
  value text = quoted(self);
  while (is_quote(next_sign(self)))
    text = tn_jinja_join(self->jinja, (value[]){text, quoted(self)}, 2, TN_JINJA_WORD(""));
  return literal(self, text);
}

static value integer(parser *self) {
  int64_t number = 0;
  for (; is_digit(tn_jinja_peek(self, 0)) && number <= INT32_MAX; self->at++)
    number = 10 * number + (tn_jinja_peek(self, 0) - '0');
  return tn_jinja_integer(number);
}

static node *number(parser *self) {
  value whole = integer(self);
  if (tn_jinja_peek(self, 0) != '.' || !is_digit(tn_jinja_peek(self, 1))) return literal(self, whole);
  for (self->at++; is_digit(tn_jinja_peek(self, 0));) self->at++;
  return tn_jinja_new_node(self, (node){TN_JINJA_UNSUPPORTED, .value = TN_JINJA_WORD("a fraction")});
}

// ---- Lists ----

static node *argument(parser *self) {
  node *given = tn_jinja_expression(self);
  if (given->form != TN_JINJA_VARIABLE || !tn_jinja_accept(self, "=")) return given;
  node keyword = {TN_JINJA_KEYWORD, given->value, .parts = {tn_jinja_expression(self)}};
  return tn_jinja_new_node(self, keyword);
}

static node *key_and_value(parser *self) {
  node *key = tn_jinja_expression(self);
  tn_jinja_expect(self, ":");
  key->next = tn_jinja_expression(self);
  return key;
}

static node *listed(parser *self, node *(*parse)(parser *), const char *end) {
  node *first = NULL, **link = &first;
  while (self->jinja->status == TENSOR_OK && !tn_jinja_accept(self, end)) {
    node *item = *link = parse(self);
    link = item->next ? &item->next->next : &item->next;
    if (!tn_jinja_accept(self, ",")) return tn_jinja_expect(self, end), first;
  }
  return first;
}

static node *collection(parser *self, tn_jinja_form form, node *items) {
  return tn_jinja_new_node(self, (node){form, .parts = {items}});
}

// A tuple is a list.
static node *in_parentheses(parser *self) {
  if (tn_jinja_accept(self, ")")) return collection(self, TN_JINJA_MAKE_LIST, NULL);
  node *first = tn_jinja_expression(self);
  if (!tn_jinja_accept(self, ",")) return tn_jinja_expect(self, ")"), first;
  first->next = listed(self, tn_jinja_expression, ")");
  return collection(self, TN_JINJA_MAKE_LIST, first);
}

// ---- Operands ----

static node *primary(parser *self) {
  if (is_quote(next_sign(self))) return string(self);
  if (is_digit(next_sign(self))) return number(self);
  if (tn_jinja_accept(self, "(")) return in_parentheses(self);
  if (tn_jinja_accept(self, "[")) return collection(self, TN_JINJA_MAKE_LIST, listed(self, tn_jinja_expression, "]"));
  if (tn_jinja_accept(self, "{")) return collection(self, TN_JINJA_MAKE_DICT, listed(self, key_and_value, "}"));
  if (tn_jinja_accept(self, "true") || tn_jinja_accept(self, "True")) return literal(self, tn_jinja_bool(true));
  if (tn_jinja_accept(self, "false") || tn_jinja_accept(self, "False")) return literal(self, tn_jinja_bool(false));
  if (tn_jinja_accept(self, "none") || tn_jinja_accept(self, "None"))
    return literal(self, (value){.kind = TN_JINJA_NONE});
  value name = tn_jinja_name(self);
  if (tn_jinja_accept(self, "(")) return call(self, "", name, NULL, listed(self, argument, ")"));
  return tn_jinja_new_node(self, (node){TN_JINJA_VARIABLE, .value = name});
}

static node *bound(parser *self) {
  bool is_left_out = next_sign(self) == ':' || next_sign(self) == ']';
  return is_left_out ? literal(self, (value){.kind = TN_JINJA_NONE}) : tn_jinja_expression(self);
}

static node *subscript(parser *self, node *subject) {
  node *start = bound(self);
  if (tn_jinja_accept(self, "]")) return operation(self, "[]", subject, start);
  tn_jinja_expect(self, ":");
  node *stop = start->next = bound(self);
  tn_jinja_accept(self, ":");
  stop->next = bound(self);
  tn_jinja_expect(self, "]");
  return operation(self, "[:]", subject, start);
}

static node *attribute(parser *self, node *subject) {
  value name = is_digit(next_sign(self)) ? integer(self) : tn_jinja_name(self);
  if (tn_jinja_accept(self, "(")) return call(self, ".", name, subject, listed(self, argument, ")"));
  return operation(self, "[]", subject, literal(self, name));
}

static node *with_subscripts(parser *self) {
  for (node *subject = primary(self);;) {
    if (tn_jinja_accept(self, "[")) {
      subject = subscript(self, subject);
    } else if (tn_jinja_accept(self, ".")) {
      subject = attribute(self, subject);
    } else {
      return subject;
    }
  }
}

static node *filter_or_test(parser *self, const char *prefix, node *subject) {
  value name = tn_jinja_name(self);
  bool has_bare_argument = *prefix != '|' && (is_quote(next_sign(self)) || is_digit(next_sign(self)));
  node *others = has_bare_argument ? primary(self) : tn_jinja_accept(self, "(") ? listed(self, argument, ")") : NULL;
  return call(self, prefix, name, subject, others);
}

// A sign binds more tightly than a filter.
static node *operand(parser *self) {
  node *subject = tn_jinja_accept(self, "-")
                      ? operation(self, "-", literal(self, tn_jinja_integer(0)), with_subscripts(self))
                      : with_subscripts(self);
  for (;;) {
    if (tn_jinja_accept(self, "|")) {
      subject = filter_or_test(self, "|", subject);
    } else if (tn_jinja_accept(self, "is")) {
      bool is_negated = tn_jinja_accept(self, "not");
      subject = filter_or_test(self, "is ", subject);
      if (is_negated) subject = operation(self, "not", subject, NULL);
    } else {
      return subject;
    }
  }
}

// ---- Operators ----

typedef enum { OR, AND, NOT, COMPARISON, SUM, CONCATENATION, PRODUCT, OPERAND } precedence;

// NULL if none of that precedence comes next.
static const char *accept_operator(parser *self, precedence level) {
  static const char *const operators[OPERAND][8] = {
      [OR] = {"or"},      [AND] = {"and"},         [COMPARISON] = {"==", "!=", "<=", ">=", "<", ">", "in"},
      [SUM] = {"+", "-"}, [CONCATENATION] = {"~"}, [PRODUCT] = {"*", "//", "/", "%"}};
  tn_jinja_skip_spaces(self);
  if (tn_jinja_is_at(self, "%}") || tn_jinja_is_at(self, "-%}") || tn_jinja_is_at(self, "+%}") ||
      tn_jinja_is_at(self, "-}}")) {
    return NULL;
  }
  if (level == COMPARISON && tn_jinja_accept(self, "not")) return tn_jinja_expect(self, "in"), "not in";
  const char *const *each = operators[level];
  while (*each && !tn_jinja_accept(self, *each)) each++;
  return *each;
}

static node *nested(parser *self, precedence level);

static node *binary(parser *self, precedence level) {
  if (level == OPERAND) return operand(self);
  if (level == NOT && tn_jinja_accept(self, "not")) return operation(self, "not", nested(self, NOT), NULL);
  node *left = binary(self, level + 1);
  for (const char *sign; (sign = accept_operator(self, level));) {
    node *right = binary(self, level + 1);
    node logic = {level == OR ? TN_JINJA_OR : TN_JINJA_AND, .parts = {left, right}};
    left = level < NOT ? tn_jinja_new_node(self, logic) : operation(self, sign, left, right);
    if (level == COMPARISON) break;  // Python's chains mean something else
  }
  return left;
}

static node *nested(parser *self, precedence level) {
  if (!tn_jinja_enter(self->jinja, TN_JINJA_DEEPEST_SYNTAX)) return &self->spare;
  node *parsed = binary(self, level);
  self->jinja->depth--;
  return parsed;
}

node *tn_jinja_plain_expression(parser *self) { return nested(self, OR); }

node *tn_jinja_expression(parser *self) {
  node *chosen = nested(self, OR);
  if (!tn_jinja_accept(self, "if") || !tn_jinja_enter(self->jinja, TN_JINJA_DEEPEST_SYNTAX)) return chosen;
  node *condition = nested(self, OR), *other = tn_jinja_accept(self, "else") ? tn_jinja_expression(self) : NULL;
  self->jinja->depth--;
  return tn_jinja_new_node(self, (node){TN_JINJA_CHOOSE, .parts = {condition, chosen, other}});
}

// Operators, tests, and the filters and functions that are not about text.
#include "core/base/arithmetic.h"
#include "core/models/jinja/syntax.h"

typedef tn_jinja_value value;

static value mismatch(tn_jinja *self, const char *what) {
  return tn_jinja_fail(self, "it uses %s on a value that is undefined, or of the wrong type", what);
}

static bool is_sequence(value x) { return x.kind == TN_JINJA_TEXT || x.kind == TN_JINJA_LIST; }

// ---- Operators ----

static value concatenate(tn_jinja *self, const value *x, int TN_IGNORED(variant)) {
  return tn_jinja_join(self, x, 2, TN_JINJA_WORD(""));
}

static value add_sequences(tn_jinja *self, const value *x) {
  if (x[0].kind == TN_JINJA_TEXT) return concatenate(self, x, 0);
  value *items, list = tn_jinja_list(self, x[0].count + x[1].count, &items);
  for (int64_t i = 0; i < list.count; i++) items[i] = i < x[0].count ? x[0].items[i] : x[1].items[i - x[0].count];
  return list;
}

// Division rounds down, as Python's does.
static value calculate(tn_jinja *self, const value *x, int sign) {
  if (sign == '+' && is_sequence(x[0]) && x[0].kind == x[1].kind) return add_sequences(self, x);
  if (!tn_jinja_is_number(x[0]) || !tn_jinja_is_number(x[1])) return mismatch(self, (char[]){(char)sign, '\0'});
  int64_t a = x[0].number, b = x[1].number;
  if (tn_larger(tn_magnitude(a), tn_magnitude(b)) > INT32_MAX) return tn_jinja_fail(self, "a number is too large");
  if (sign == '+' || sign == '-') return tn_jinja_integer(sign == '+' ? a + b : a - b);
  if (sign == '*') return tn_jinja_integer(a * b);
  if (!b) return tn_jinja_fail(self, "it divides by zero");
  int64_t remainder = (a % b + b) % b;
  return tn_jinja_integer(sign == '%' ? remainder : (a - remainder) / b);
}

enum { LESS = 1, EQUAL = 2, GREATER = 4 };

static value compare(tn_jinja *self, const value *x, int outcomes) {
  if (!tn_jinja_is_number(x[0]) || !tn_jinja_is_number(x[1])) return mismatch(self, "a comparison");
  return tn_jinja_bool(outcomes & (x[0].number < x[1].number ? LESS : x[0].number > x[1].number ? GREATER : EQUAL));
}

static value equals(tn_jinja *self, const value *x, int wanted) {
  return tn_jinja_bool(tn_jinja_equal(self, x[0], x[1]) == wanted);
}

static value negate(tn_jinja *TN_IGNORED(self), const value *x, int TN_IGNORED(variant)) {
  return tn_jinja_bool(!tn_jinja_is_true(x[0]));
}

static value is_in(tn_jinja *self, const value *x, int wanted) {
  if (x[1].kind == TN_JINJA_TEXT && x[0].kind != TN_JINJA_TEXT) return mismatch(self, "in");
  if (x[1].kind == TN_JINJA_TEXT) return tn_jinja_bool((tn_jinja_search(self, x[1], x[0], 0) >= 0) == wanted);
  value list = tn_jinja_as_list(self, x[1]);
  int64_t i = 0;
  while (i < list.count && !tn_jinja_equal(self, x[0], list.items[i])) i++;
  return tn_jinja_bool((i < list.count) == wanted);
}

// ---- Items ----

static value item(tn_jinja *self, const value *x, int TN_IGNORED(variant)) {
  if (x[0].kind == TN_JINJA_UNDEFINED) return mismatch(self, "a subscript or an attribute");
  if (x[0].kind == TN_JINJA_DICT || x[0].kind == TN_JINJA_NAMESPACE) {
    const value *found = tn_jinja_find(self, x[0].dict, x[1]);
    return found ? *found : (value){0};
  }
  if (!is_sequence(x[0]) || !tn_jinja_is_number(x[1])) return (value){0};
  int64_t i = x[1].number + (x[1].number < 0 ? x[0].count : 0);
  if (i < 0 || i >= x[0].count) return (value){0};
  return x[0].kind == TN_JINJA_TEXT ? tn_jinja_part(x[0], i, i + 1) : x[0].items[i];
}

static int64_t bound_of(value given, int64_t usual, int64_t count, bool is_backward) {
  if (given.kind == TN_JINJA_NONE) return usual;
  return tn_smaller(tn_larger(given.number + (given.number < 0 ? count : 0), -is_backward), count - is_backward);
}

static int64_t steps_between(int64_t start, int64_t stop, int64_t step) {
  return tn_divide_up(tn_larger(step < 0 ? start - stop : stop - start, 0), tn_magnitude(step));
}

static value slice(tn_jinja *self, const value *x, int TN_IGNORED(variant)) {
  for (int i = 1; i < 4; i++) {
    if (x[i].kind != TN_JINJA_NONE && !tn_jinja_is_number(x[i])) return mismatch(self, "a slice");
  }
  int64_t count = x[0].count, step = x[3].kind == TN_JINJA_NONE ? 1 : x[3].number;
  if (!is_sequence(x[0]) || !step) return mismatch(self, "a slice");
  int64_t start = bound_of(x[1], step < 0 ? count - 1 : 0, count, step < 0);
  int64_t length = steps_between(start, bound_of(x[2], step < 0 ? -1 : count, count, step < 0), step);
  if (x[0].kind == TN_JINJA_TEXT && step == 1) return tn_jinja_part(x[0], start, start + length);
  value *items, list = tn_jinja_list(self, length, &items);
  for (int64_t i = 0; i < list.count; i++)
    items[i] = item(self, (value[]){x[0], tn_jinja_integer(start + i * step)}, 0);
  return x[0].kind == TN_JINJA_TEXT ? tn_jinja_join(self, items, list.count, TN_JINJA_WORD("")) : list;
}

static value get(tn_jinja *self, const value *x, int TN_IGNORED(variant)) {
  if (x[0].kind != TN_JINJA_DICT) return mismatch(self, "get");
  const value *found = tn_jinja_find(self, x[0].dict, x[1]);
  return found ? *found : x[2].kind ? x[2] : (value){.kind = TN_JINJA_NONE};
}

static value pairs(tn_jinja *self, const value *x, int TN_IGNORED(variant)) {
  if (x[0].kind != TN_JINJA_DICT) return mismatch(self, "items");
  value keys = tn_jinja_as_list(self, x[0]), *items, *pair, list = tn_jinja_list(self, keys.count, &items);
  for (int64_t i = 0; i < list.count && (items[i] = tn_jinja_list(self, 2, &pair)).count; i++) {
    pair[0] = keys.items[i];
    pair[1] = item(self, (value[]){x[0], pair[0]}, 0);
  }
  return list;
}

// ---- Filters, tests and functions ----

static value length(tn_jinja *self, const value *x, int TN_IGNORED(variant)) {
  return tn_jinja_integer((is_sequence(x[0]) ? x[0] : tn_jinja_as_list(self, x[0])).count);
}

static value as_list(tn_jinja *self, const value *x, int TN_IGNORED(variant)) { return tn_jinja_as_list(self, x[0]); }

static value end_of(tn_jinja *self, const value *x, int position) {
  return item(self, (value[]){tn_jinja_as_list(self, x[0]), tn_jinja_integer(position)}, 0);
}

static value or_default(tn_jinja *TN_IGNORED(self), const value *x, int TN_IGNORED(variant)) {
  bool is_missing = tn_jinja_is_true(x[2]) ? !tn_jinja_is_true(x[0]) : x[0].kind == TN_JINJA_UNDEFINED;
  return !is_missing ? x[0] : x[1].kind ? x[1] : TN_JINJA_WORD("");
}

static value is_of_kind(tn_jinja *TN_IGNORED(self), const value *x, int kinds) {
  return tn_jinja_bool(kinds & 1 << x[0].kind);
}

static value is_truth(tn_jinja *TN_IGNORED(self), const value *x, int truth) {
  return tn_jinja_bool(x[0].kind == TN_JINJA_BOOL && x[0].number == truth);
}

static value range(tn_jinja *self, const value *x, int TN_IGNORED(variant)) {
  value start = x[1].kind ? x[0] : tn_jinja_integer(0), step = x[2].kind ? x[2] : tn_jinja_integer(1);
  value span = calculate(self, (value[]){x[x[1].kind != TN_JINJA_UNDEFINED], start}, '-');
  if (!span.kind || !tn_jinja_is_number(step) || !step.number) return mismatch(self, "range");
  value *items, list = tn_jinja_list(self, steps_between(0, span.number, step.number), &items);
  for (int64_t i = 0; i < list.count; i++) items[i] = tn_jinja_integer(start.number + i * step.number);
  return list;
}

static value raise_exception(tn_jinja *self, const value *x, int TN_IGNORED(variant)) {
  tn_jinja_spelling message = tn_jinja_spell(tn_jinja_as_text(self, x[0]));
  if (self->status == TENSOR_OK) self->status = tn_fail(TENSOR_ERROR_ARGUMENT, "%s", message.text);
  return (value){0};
}

#define KIND(name) (1 << TN_JINJA_##name)

static const tn_jinja_builtin builtins[] = {
    {"+", calculate, 2, 2, '+'},
    {"-", calculate, 2, 2, '-'},
    {"*", calculate, 2, 2, '*'},
    {"//", calculate, 2, 2, '/'},
    {"%", calculate, 2, 2, '%'},
    {"~", concatenate, 2, 2, 0},
    {"==", equals, 2, 2, true},
    {"!=", equals, 2, 2, false},
    {"<", compare, 2, 2, LESS},
    {"<=", compare, 2, 2, LESS | EQUAL},
    {">", compare, 2, 2, GREATER},
    {">=", compare, 2, 2, GREATER | EQUAL},
    {"not", negate, 1, 1, 0},
    {"in", is_in, 2, 2, true},
    {"not in", is_in, 2, 2, false},
    {"[]", item, 2, 2, 0},
    {"[:]", slice, 4, 4, 0},
    {".get", get, 2, 3, 0},
    {".items", pairs, 1, 1, 0},
    {"|length", length, 1, 1, 0},
    {"|count", length, 1, 1, 0},
    {"|list", as_list, 1, 1, 0},
    {"|first", end_of, 1, 1, 0},
    {"|last", end_of, 1, 1, -1},
    {"|default", or_default, 1, 3, 0},
    {"is defined", is_of_kind, 1, 1, ~KIND(UNDEFINED)},
    {"is undefined", is_of_kind, 1, 1, KIND(UNDEFINED)},
    {"is none", is_of_kind, 1, 1, KIND(NONE)},
    {"is boolean", is_of_kind, 1, 1, KIND(BOOL)},
    {"is number", is_of_kind, 1, 1, KIND(BOOL) | KIND(INTEGER)},
    {"is string", is_of_kind, 1, 1, KIND(TEXT)},
    {"is mapping", is_of_kind, 1, 1, KIND(DICT)},
    {"is iterable", is_of_kind, 1, 1, KIND(UNDEFINED) | KIND(TEXT) | KIND(LIST) | KIND(DICT)},
    {"is sequence", is_of_kind, 1, 1, KIND(UNDEFINED) | KIND(TEXT) | KIND(LIST) | KIND(DICT)},
    {"is true", is_truth, 1, 1, true},
    {"is false", is_truth, 1, 1, false},
    {"range", range, 1, 3, 0},
    {"raise_exception", raise_exception, 1, 1, 0},
};

const tn_jinja_builtin *tn_jinja_builtin_named(const char *name) {
  for (size_t i = 0; i < sizeof builtins / sizeof *builtins; i++) {
    if (strcmp(builtins[i].name, name) == 0) return &builtins[i];
  }
  return tn_jinja_string_builtin_named(name);
}

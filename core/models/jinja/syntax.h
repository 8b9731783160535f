// What the parser, the renderer and the built-in functions share.
#ifndef TENUTO_CORE_MODELS_JINJA_SYNTAX_H
#define TENUTO_CORE_MODELS_JINJA_SYNTAX_H

#include "core/models/jinja/jinja.h"

enum { TN_JINJA_MOST_ARGUMENTS = 4 };

// An operator, a filter, a test, a method or a function. The arguments that were not given are undefined.
typedef struct {
  const char *name;  // as in "+", "|trim", "is defined", ".split" and "range"
  tn_jinja_value (*call)(tn_jinja *self, const tn_jinja_value *arguments, int variant);
  int least, most;  // arguments, the subject among them
  int variant;
} tn_jinja_builtin;

#define TN_IGNORED(parameter) parameter __attribute__((unused))

// What each has in its `value` and its `parts`, of which a list is linked by `next`.
typedef enum {
  TN_JINJA_LITERAL,      // value
  TN_JINJA_VARIABLE,     // name
  TN_JINJA_MAKE_LIST,    // items
  TN_JINJA_MAKE_DICT,    // keys and values in turn
  TN_JINJA_AND,          // left, right
  TN_JINJA_OR,           // left, right
  TN_JINJA_CHOOSE,       // condition, value, other value
  TN_JINJA_CALL,         // name; arguments
  TN_JINJA_KEYWORD,      // name; value
  TN_JINJA_CAPTURE,      // statements
  TN_JINJA_UNSUPPORTED,  // what it is, which is a fault only if it is reached
  TN_JINJA_PRINT,        // value
  TN_JINJA_IF,           // condition, statements, other statements
  TN_JINJA_FOR,          // variables, items, statements, condition
  TN_JINJA_SET,          // name; value, namespace
  TN_JINJA_MACRO,        // name; parameters as keywords, statements
  TN_JINJA_BREAK,
  TN_JINJA_CONTINUE
} tn_jinja_form;

struct tn_jinja_node {
  tn_jinja_form form;
  tn_jinja_value value;
  const tn_jinja_builtin *builtin;  // of a call, or NULL
  tn_jinja_node *parts[4], *next;
};

// ---- values.c ----

static inline uint32_t tn_jinja_at(tn_jinja_value text, int64_t i) { return text.text[i] & ~TN_TAINTED; }

static inline tn_jinja_value tn_jinja_part(tn_jinja_value text, int64_t start, int64_t stop) {
  return (tn_jinja_value){TN_JINJA_TEXT, stop - start, .text = text.text + start};
}

static inline tn_jinja_value tn_jinja_integer(int64_t value) {
  return (tn_jinja_value){TN_JINJA_INTEGER, .number = value};
}

static inline bool tn_jinja_is_number(tn_jinja_value x) {
  return x.kind == TN_JINJA_BOOL || x.kind == TN_JINJA_INTEGER;
}

// Keeps the first failure, and gives undefined.
tn_jinja_value tn_jinja_fail(tn_jinja *self, const char *format, ...) __attribute__((format(printf, 2, 3)));

// These return whether the work may go on. Each level that was entered is left by lowering `depth`.
bool tn_jinja_spend(tn_jinja *self, int64_t cost);
bool tn_jinja_enter(tn_jinja *self, int deepest);

// Zeros, or NULL.
void *tn_jinja_take(tn_jinja *self, int64_t count, size_t item_bytes);

// Its start in UTF-8, for messages and names.
typedef struct {
  char text[256];
} tn_jinja_spelling;
tn_jinja_spelling tn_jinja_spell(tn_jinja_value text);

bool tn_jinja_is_space(uint32_t code);
bool tn_jinja_is_true(tn_jinja_value x);
bool tn_jinja_equal(tn_jinja *self, tn_jinja_value a, tn_jinja_value b);

// NULL if there is none.
const tn_jinja_value *tn_jinja_find(tn_jinja *self, const tn_jinja_dict *dict, tn_jinja_value key);

// What printing it gives, and what a loop over it gives. After a failure they are empty.
tn_jinja_value tn_jinja_as_text(tn_jinja *self, tn_jinja_value x);
tn_jinja_value tn_jinja_as_list(tn_jinja *self, tn_jinja_value x);

// Of the texts of some values.
tn_jinja_value tn_jinja_join(tn_jinja *self, const tn_jinja_value *items, int64_t count, tn_jinja_value separator);

// ---- builtins.c, and strings.c for those of text. NULL if there is none of that name. ----

const tn_jinja_builtin *tn_jinja_builtin_named(const char *name);
const tn_jinja_builtin *tn_jinja_string_builtin_named(const char *name);

// Where a text is first found from `start` on, or -1.
int64_t tn_jinja_search(tn_jinja *self, tn_jinja_value text, tn_jinja_value wanted, int64_t start);

#endif

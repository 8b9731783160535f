// The part of Jinja that chat templates are written in, with the settings that transformers gives it. A template is not
// trusted: it reaches only its variables and the date, within a budget. What is not known here is an error.
#ifndef TENUTO_CORE_MODELS_JINJA_JINJA_H
#define TENUTO_CORE_MODELS_JINJA_JINJA_H

#include "core/base/arena.h"
#include "core/models/text.h"

// A bit of each character that came from outside the template. It stays with it through every operation.
#define TN_TAINTED (1U << 31)

typedef enum {
  TN_JINJA_UNDEFINED,
  TN_JINJA_NONE,
  TN_JINJA_BOOL,
  TN_JINJA_INTEGER,
  TN_JINJA_TEXT,
  TN_JINJA_LIST,
  TN_JINJA_DICT,
  TN_JINJA_NAMESPACE,
  TN_JINJA_FUNCTION
} tn_jinja_kind;

// All zeros is undefined.
typedef struct tn_jinja_value {
  tn_jinja_kind kind;
  int64_t count;  // of characters or items
  union {
    int64_t number;
    const uint32_t *text;
    const struct tn_jinja_value *items;
    struct tn_jinja_dict *dict;
    const struct tn_jinja_node *macro;  // or NULL for one that is built in
  };
} tn_jinja_value;

// A scope is one too.
typedef struct tn_jinja_dict {
  struct tn_jinja_entry {
    tn_jinja_value key, value;
    struct tn_jinja_entry *next;
  } *first;
  struct tn_jinja_dict *outer;
} tn_jinja_dict;

// One parse or one rendering. After a failure its functions do nothing, and give undefined.
typedef struct {
  tn_arena arena;
  int64_t budget;  // of bytes and steps together
  int depth;
  tensor_status status;  // TENSOR_ERROR_ARGUMENT if the template raised an exception
} tn_jinja;

typedef struct tn_jinja_node tn_jinja_node;

// ---- values.c ----

#define TN_JINJA_WORD(word) ((tn_jinja_value){TN_JINJA_TEXT, sizeof(word) - 1, .text = U"" word})

static inline tn_jinja_value tn_jinja_bool(bool value) { return (tn_jinja_value){TN_JINJA_BOOL, .number = value}; }

// From UTF-8. `taint` is 0 or TN_TAINTED.
tn_jinja_value tn_jinja_text(tn_jinja *self, tn_chars text, uint32_t taint);

// Of undefined items, for the caller to fill in. After a failure it has none.
tn_jinja_value tn_jinja_list(tn_jinja *self, int64_t count, tn_jinja_value **items);

tn_jinja_value tn_jinja_new_dict(tn_jinja *self);
void tn_jinja_set(tn_jinja *self, tn_jinja_dict *dict, tn_jinja_value key, tn_jinja_value value);

// ---- parsing.c ----

enum { TN_JINJA_LONGEST = 1 << 18 };  // in bytes

// The tree lies in the arena. It is NULL for an empty template.
const tn_jinja_node *tn_jinja_parse(tn_jinja *self, tn_chars source);

// ---- rendering.c ----

// Gives text, which lies in the arena or in the tree.
tn_jinja_value tn_jinja_render(tn_jinja *self, const tn_jinja_node *tree, tn_jinja_dict *variables);

#endif

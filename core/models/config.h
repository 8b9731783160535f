// A model's JSON files, such as config.json and tokenizer.json, as trees.
#ifndef TENUTO_CORE_MODELS_CONFIG_H
#define TENUTO_CORE_MODELS_CONFIG_H

#include "core/base/arena.h"
#include "core/files/input.h"
#include "core/models/findings.h"
#include "core/models/text.h"

typedef enum __attribute__((packed)) {
  TN_JSON_NULL,
  TN_JSON_BOOL,
  TN_JSON_NUMBER,
  TN_JSON_STRING,
  TN_JSON_ARRAY,
  TN_JSON_OBJECT
} tn_json_kind;

// Keys and strings are UTF-8, and end with a NUL.
typedef struct tn_json_node {
  const char *key;  // of a member
  union {
    double number;  // 0 or 1 for a bool
    const char *text;
    const struct tn_json_node *items;
  };
  uint32_t key_bytes;
  uint32_t count;  // of bytes, items or members
  tn_json_kind kind;
} tn_json_node;

// All zeros is one that holds null.
typedef struct {
  tn_json_node root;
  tn_arena arena;
} tn_config;

// It has to be freed, even after a failure.
tensor_status tn_config_read(tn_config *config, tn_input *input);
void tn_config_free(tn_config *config);

static inline tn_chars tn_key_of(const tn_json_node *node) { return (tn_chars){node->key, node->key_bytes}; }

// A null node if there is no such member, or no object.
const tn_json_node *tn_member(const tn_json_node *object, const char *key);

// ---- Values of a known kind. One of another kind is a fault, and gives an empty value. `name` is for the message.
// ----

// Null counts as empty.
const tn_json_node *tn_as_array(tn_findings *findings, const tn_json_node *node, const char *name);
const tn_json_node *tn_as_object(tn_findings *findings, const tn_json_node *node, const char *name);

tn_chars tn_as_text(tn_findings *findings, const tn_json_node *node, const char *name);
double tn_as_number(tn_findings *findings, const tn_json_node *node, const char *name);
int32_t tn_as_count(tn_findings *findings, const tn_json_node *node, const char *name);  // from 0 to INT32_MAX

// ---- The same for members. One that is absent or null gives `usual`, unless that is NULL or TN_REQUIRED. ----

enum { TN_REQUIRED = -2 };

const tn_json_node *tn_array_in(tn_findings *findings, const tn_json_node *object, const char *key);
const tn_json_node *tn_object_in(tn_findings *findings, const tn_json_node *object, const char *key);
tn_chars tn_text_in(tn_findings *findings, const tn_json_node *object, const char *key, const char *usual);
double tn_number_in(tn_findings *findings, const tn_json_node *object, const char *key, double usual);
int32_t tn_count_in(tn_findings *findings, const tn_json_node *object, const char *key, int32_t usual);
bool tn_flag_in(tn_findings *findings, const tn_json_node *object, const char *key, bool usual);

// The position of a member's text among `choices`, which end with NULL. Any other text is unsupported, and gives 0.
int tn_choice_in(tn_findings *findings, const tn_json_node *object, const char *key, const char *usual,
                 const char *const *choices);

#define TN_CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})

#endif

// What the parsers of statements and of expressions share.
#ifndef TENUTO_CORE_MODELS_JINJA_PARSING_H
#define TENUTO_CORE_MODELS_JINJA_PARSING_H

#include "core/models/jinja/syntax.h"

enum { TN_JINJA_DEEPEST_SYNTAX = 128 };

typedef struct {
  tn_jinja *jinja;
  tn_jinja_value source;
  int64_t at;
  tn_jinja_node spare;  // stands for every new node after a failure, so that none is NULL
} tn_jinja_parser;

// 0 past the end, and after a failure.
static inline uint32_t tn_jinja_peek(const tn_jinja_parser *self, int64_t ahead) {
  bool is_there = self->jinja->status == TENSOR_OK && self->at + ahead < self->source.count;
  return is_there ? self->source.text[self->at + ahead] : 0;
}

bool tn_jinja_is_at(const tn_jinja_parser *self, const char *text);
void tn_jinja_skip_spaces(tn_jinja_parser *self);

// These skip spaces first. A token is signs, or a whole word.
bool tn_jinja_accept(tn_jinja_parser *self, const char *token);
void tn_jinja_expect(tn_jinja_parser *self, const char *token);
tn_jinja_value tn_jinja_name(tn_jinja_parser *self);

void tn_jinja_refuse_syntax(tn_jinja_parser *self);

tn_jinja_node *tn_jinja_new_node(tn_jinja_parser *self, tn_jinja_node made) __attribute__((returns_nonnull));

tn_jinja_node *tn_jinja_expression(tn_jinja_parser *self);

// One that is not followed by a condition, as a loop's items may be.
tn_jinja_node *tn_jinja_plain_expression(tn_jinja_parser *self);

#endif

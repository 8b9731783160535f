// A map from strings to ids, which also finds the strings that a text starts with.
#ifndef TENUTO_CORE_MODELS_TOKENIZER_TRIE_H
#define TENUTO_CORE_MODELS_TOKENIZER_TRIE_H

#include "core/base/arena.h"
#include "core/models/text.h"

enum { TN_TRIE_ROOT = 0, TN_NO_NODE = -1, TN_NO_TOKEN = -1 };

typedef struct {
  const char *at;
  uint32_t bytes;
  int32_t id;
} tn_trie_entry;

// The nodes lie level by level, so a node's children end where the next one's start.
typedef struct {
  const struct tn_trie_node {
    int32_t first_child, id;
  } *nodes;
  const char *labels;  // the byte that leads to each
} tn_trie;

// Reorders the entries. Of two with one text, the later counts.
tensor_status tn_trie_build(tn_trie *trie, tn_trie_entry *entries, size_t count, tn_arena *arena);

static inline int32_t tn_trie_child(const tn_trie *trie, int32_t node, char byte) {
  enum { FEW = 6 };
  int32_t child = trie->nodes[node].first_child, end = trie->nodes[node + 1].first_child;
  if (end - child > FEW) {
    const char *found = memchr(trie->labels + child, byte, (size_t)(end - child));
    return found ? (int32_t)(found - trie->labels) : TN_NO_NODE;
  }
  while (child < end && trie->labels[child] != byte) child++;
  return child < end ? child : TN_NO_NODE;
}

// These pass TN_NO_NODE on.
static inline int32_t tn_trie_walk(const tn_trie *trie, int32_t node, tn_chars text) {
  for (size_t i = 0; i < text.bytes && node != TN_NO_NODE; i++) node = tn_trie_child(trie, node, text.at[i]);
  return node;
}

static inline int32_t tn_trie_id(const tn_trie *trie, int32_t node) {
  return node == TN_NO_NODE ? TN_NO_TOKEN : trie->nodes[node].id;
}

static inline int32_t tn_trie_find(const tn_trie *trie, tn_chars text) {
  return tn_trie_id(trie, tn_trie_walk(trie, TN_TRIE_ROOT, text));
}

// The strings that lead on from a node along a text, the shortest first. The rest starts as zeros.
typedef struct {
  const tn_trie *trie;
  int32_t node;
  tn_chars text;
  size_t bytes;  // of the latest
  int32_t id;
} tn_prefixes;

static inline bool tn_next_prefix(tn_prefixes *self) {
  while (self->node != TN_NO_NODE && self->bytes < self->text.bytes) {
    self->node = tn_trie_child(self->trie, self->node, self->text.at[self->bytes++]);
    if ((self->id = tn_trie_id(self->trie, self->node)) != TN_NO_TOKEN) return true;
  }
  return false;
}

#endif

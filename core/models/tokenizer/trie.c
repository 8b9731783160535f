// A radix sort, breadth first: each range of entries that share a start becomes a node.
#include "core/models/tokenizer/trie.h"

enum { KEYS = 257, FEW_ENTRIES = 24 };

typedef struct {
  uint32_t start, stop;
} range;

typedef struct {
  tn_trie_entry *entries, *spare;
  size_t depth;
  tn_bytes nodes, labels;
  tn_bytes level, next_level;  // of ranges
} builder;

// An entry that ends here comes first.
static int key_of(const tn_trie_entry *entry, size_t depth) {
  return depth < entry->bytes ? 1 + (uint8_t)entry->at[depth] : 0;
}

// Both ways are stable.
static void sort(const builder *self, tn_trie_entry *entries, size_t count) {
  if (count <= FEW_ENTRIES) {
    for (size_t i = 1, j; i < count; i++) {
      tn_trie_entry moved = entries[i];
      for (j = i; j && key_of(&entries[j - 1], self->depth) > key_of(&moved, self->depth); j--)
        entries[j] = entries[j - 1];
      entries[j] = moved;
    }
    return;
  }
  uint32_t starts[KEYS + 1] = {0};
  for (size_t i = 0; i < count; i++) starts[key_of(&entries[i], self->depth) + 1]++;
  for (int key = 0; key < KEYS; key++) starts[key + 1] += starts[key];
  for (size_t i = 0; i < count; i++) self->spare[starts[key_of(&entries[i], self->depth)]++] = entries[i];
  memcpy(entries, self->spare, count * sizeof *entries);
}

static void add_node(builder *self, range own) {
  sort(self, self->entries + own.start, own.stop - own.start);
  struct tn_trie_node node = {(int32_t)self->labels.bytes, TN_NO_TOKEN};
  for (range child = {own.start, own.start}; child.start < own.stop; child.start = child.stop) {
    int key = key_of(&self->entries[child.stop++], self->depth);
    while (child.stop < own.stop && key_of(&self->entries[child.stop], self->depth) == key) child.stop++;
    if (key) {
      tn_append_byte(&self->labels, (char)(key - 1));
      tn_append(&self->next_level, &child, sizeof child);
    } else {
      node.id = self->entries[child.stop - 1].id;
    }
  }
  tn_append(&self->nodes, &node, sizeof node);
}

static tensor_status build(builder *self, tn_trie *trie, size_t count, tn_arena *arena) {
  tn_append_byte(&self->labels, 0);
  tn_append(&self->level, &(range){0, (uint32_t)count}, sizeof(range));
  for (; self->level.bytes; self->depth++) {
    for (size_t i = 0; i < self->level.bytes / sizeof(range); i++) add_node(self, ((range *)self->level.data)[i]);
    tn_bytes done = *tn_emptied(&self->level);
    self->level = self->next_level;
    self->next_level = done;
  }
  add_node(self, (range){0});  // which ends the children of the last
  TN_TRY(self->nodes.status ?: self->labels.status ?: self->level.status ?: self->next_level.status);
  trie->nodes = tn_arena_copy(arena, self->nodes.data, self->nodes.bytes);
  trie->labels = trie->nodes ? tn_arena_copy(arena, self->labels.data, self->labels.bytes) : NULL;
  return trie->labels ? TENSOR_OK : TENSOR_ERROR_MEMORY;
}

tensor_status tn_trie_build(tn_trie *trie, tn_trie_entry *entries, size_t count, tn_arena *arena) {
  tn_bytes spare = {0};
  builder self = {.entries = entries, .spare = tn_extend(&spare, (count + 1) * sizeof *entries)};
  tensor_status status = spare.status ?: build(&self, trie, count, arena);
  tn_bytes *used[] = {&spare, &self.nodes, &self.labels, &self.level, &self.next_level};
  for (size_t i = 0; i < sizeof used / sizeof *used; i++) tn_bytes_free(used[i]);
  return status;
}

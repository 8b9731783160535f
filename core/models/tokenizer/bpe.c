// Byte-pair encoding starts from a word's characters, and joins the neighbours whose merge ranks first, again and
// again. The symbols are a linked list and the candidates a heap, so a long word takes n log n.
#include "core/models/tokenizer/bpe.h"

#include "core/models/tokenizer/encoder.h"

// ---- The table ----

// Its address seeds the hash, so that a file cannot hold pairs that are chosen to collide.
static tn_merge *slot_for(const tn_tokenizer *self, int32_t left, int32_t right) {
  uint64_t hash = (((uint64_t)left << 32 | (uint32_t)right) ^ (uintptr_t)self->bpe.merges) * 0x9e3779b97f4a7c15U;
  hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15U;
  for (size_t slot = hash >> self->bpe.shift;; slot = (slot + 1) & UINT64_MAX >> self->bpe.shift) {
    tn_merge *merge = &self->bpe.merges[slot];
    if (!merge->rank || (merge->left == left && merge->right == right)) return merge;
  }
}

// Where the next metaspace is that follows another character, or the text's end.
static size_t next_cut(tn_chars text) {
  tn_pattern metaspace = {.literal = tn_chars_of(TN_METASPACE)};
  tn_matches matches = {&metaspace, .text = text};
  for (size_t last_stop = 0; tn_next_match(&matches); last_stop = matches.stop) {
    if (matches.start > last_stop) return matches.start;
  }
  return text.bytes;
}

// SentencePiece gives the model a whole text as one word. It can be cut into short ones if no merge could cross a cut.
static bool may_cut_at_metaspace(const tn_tokenizer *self, const tn_merge *merges, size_t count) {
  tn_chars metaspace = tn_chars_of(TN_METASPACE);
  if (self->continuation != TN_TRIE_ROOT || self->bpe.suffix.bytes || self->bpe.takes_whole_words) return false;
  int32_t id = tn_trie_find(&self->vocabulary, metaspace);
  if (id == TN_NO_TOKEN || self->tokens[id].traits & TN_TOKEN_IS_SPECIAL || self->bpe.drops_unknown) return false;
  for (size_t i = 0; i < count; i++) {
    tn_chars merged = tn_token_text(self, merges[i].merged);
    if (next_cut(merged) < merged.bytes) return false;
  }
  return true;
}

tensor_status tn_use_merges(tn_tokenizer *self, const tn_merge *merges, size_t count) {
  int bits = 1;
  while ((size_t)1 << bits <= count + count / 2) bits++;
  self->model = tn_bpe_word;
  self->bpe.shift = 64 - bits;
  if (!(self->bpe.merges = tn_arena_take(&self->arena, sizeof *merges << bits))) return TENSOR_ERROR_MEMORY;
  for (size_t i = 0; i < count; i++) *slot_for(self, merges[i].left, merges[i].right) = merges[i];
  self->bpe.cuts_at_metaspace = may_cut_at_metaspace(self, merges, count);
  return TENSOR_OK;
}

// ---- The first symbols ----

typedef struct {
  int32_t id;
  int32_t previous, next;
  uint32_t rank;  // of its merge with the next, or 0
  int32_t merged;
} symbol;

static void add_symbol(tn_bytes *symbols, int32_t id) {
  int32_t position = (int32_t)(symbols->bytes / sizeof(symbol));
  tn_append(symbols, &(symbol){id, position - 1, .next = position + 1}, sizeof(symbol));
}

static tensor_status spell(const tn_encoder *encoder, tn_chars word, tn_bytes *symbols) {
  const tn_tokenizer *self = encoder->tokenizer;
  bool owes_unknown = false;
  for (size_t start = 0, stop; start < word.bytes; start = stop) {
    tn_chars character = tn_between(word, start, stop = start + tn_character_bytes(word.at[start]));
    int32_t node = tn_trie_walk(&self->vocabulary, start ? self->continuation : TN_TRIE_ROOT, character);
    int32_t id = tn_trie_id(&self->vocabulary,
                            stop < word.bytes ? node : tn_trie_walk(&self->vocabulary, node, self->bpe.suffix));
    if (tn_may_give(encoder, id)) {
      if (owes_unknown) add_symbol(symbols, self->unknown);
      owes_unknown = false;
      add_symbol(symbols, id);
    } else if (tn_has_byte_ids(encoder, character)) {
      for (size_t i = start; i < stop; i++) add_symbol(symbols, self->byte_ids[(uint8_t)word.at[i]]);
    } else if (!self->bpe.drops_unknown) {
      TN_TRY(tn_check_unknown(self));
      if (owes_unknown && !self->bpe.fuses_unknown) add_symbol(symbols, self->unknown);
      owes_unknown = true;
    }
  }
  if (owes_unknown) add_symbol(symbols, self->unknown);
  return symbols->status;
}

// ---- Merging ----

typedef struct {
  const tn_encoder *encoder;
  symbol *symbols;
  int32_t count;
  uint64_t *heap;  // each candidate is a rank, and then the position of its left symbol
  size_t candidates;
} merging;

static void consider(merging *self, int32_t position) {
  symbol *left = &self->symbols[position];
  left->rank = 0;
  if (left->next == self->count) return;
  const tn_merge *merge = slot_for(self->encoder->tokenizer, left->id, self->symbols[left->next].id);
  if (!merge->rank || !tn_may_give(self->encoder, merge->merged)) return;
  left->rank = merge->rank;
  left->merged = merge->merged;
  uint64_t candidate = (uint64_t)merge->rank << 32 | (uint32_t)position;
  size_t i = self->candidates++;
  for (; i && self->heap[(i - 1) / 2] > candidate; i = (i - 1) / 2) self->heap[i] = self->heap[(i - 1) / 2];
  self->heap[i] = candidate;
}

static uint64_t take_first(merging *self) {
  uint64_t first = self->heap[0], last = self->heap[--self->candidates];
  size_t i = 0;
  for (size_t child; (child = 2 * i + 1) < self->candidates; i = child) {
    child += child + 1 < self->candidates && self->heap[child + 1] < self->heap[child];
    if (last <= self->heap[child]) break;
    self->heap[i] = self->heap[child];
  }
  self->heap[i] = last;
  return first;
}

static void merge_all(merging *self) {
  for (int32_t position = 0; position < self->count; position++) consider(self, position);
  while (self->candidates) {
    uint64_t candidate = take_first(self);
    int32_t position = (int32_t)(uint32_t)candidate;
    symbol *left = &self->symbols[position];
    if (left->rank != candidate >> 32) continue;  // its neighbours have changed since
    symbol *right = &self->symbols[left->next];
    left->id = left->merged;
    left->next = right->next;
    right->rank = 0;
    if (left->next < self->count) self->symbols[left->next].previous = position;
    if (left->previous >= 0) consider(self, left->previous);
    consider(self, position);
  }
}

static tensor_status merge_word(tn_encoder *encoder, tn_chars word) {
  if (word.bytes > INT32_MAX) return tn_fail(TENSOR_ERROR_ARGUMENT, "a word is longer than %d bytes", INT32_MAX);
  tn_bytes *symbols = tn_emptied(&encoder->work[0]), *heap = tn_emptied(&encoder->work[1]);
  TN_TRY(spell(encoder, word, symbols));
  merging self = {encoder, (symbol *)symbols->data, .count = (int32_t)(symbols->bytes / sizeof(symbol))};
  // Each merge takes one candidate, and adds at most two.
  if (self.count && !(self.heap = tn_extend(heap, 2 * (size_t)self.count * sizeof *self.heap))) return heap->status;
  merge_all(&self);
  for (int32_t i = 0; i < self.count; i = self.symbols[i].next) tn_put_id(encoder, self.symbols[i].id);
  return TENSOR_OK;
}

tensor_status tn_bpe_word(tn_encoder *encoder, tn_chars word) {
  const tn_tokenizer *self = encoder->tokenizer;
  int32_t whole = self->bpe.takes_whole_words ? tn_trie_find(&self->vocabulary, word) : TN_NO_TOKEN;
  if (tn_may_give(encoder, whole)) return tn_put_id(encoder, whole), TENSOR_OK;
  if (!self->bpe.cuts_at_metaspace) return merge_word(encoder, word);
  for (size_t cut; word.bytes; word = tn_after(word, cut)) {
    TN_TRY(tn_encode_remembering(encoder, merge_word, tn_between(word, 0, cut = next_cut(word))));
  }
  return TENSOR_OK;
}

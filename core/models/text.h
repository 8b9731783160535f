// UTF-8 text, and bytes that grow.
#ifndef TENUTO_CORE_MODELS_TEXT_H
#define TENUTO_CORE_MODELS_TEXT_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "core/base/error.h"

// Someone else's bytes, which may hold NULs.
typedef struct {
  const char *at;
  size_t bytes;
} tn_chars;

static inline tn_chars tn_chars_of(const char *text) { return (tn_chars){text, strlen(text)}; }

static inline tn_chars tn_between(tn_chars text, size_t start, size_t stop) {
  return (tn_chars){text.at + start, stop - start};
}

static inline tn_chars tn_after(tn_chars text, size_t start) { return tn_between(text, start, text.bytes); }

static inline bool tn_starts_with(tn_chars text, tn_chars start) {
  return start.bytes <= text.bytes && (!start.bytes || memcmp(text.at, start.at, start.bytes) == 0);
}

static inline bool tn_spells(tn_chars text, const char *word) {
  return text.bytes == strlen(word) && tn_starts_with(text, tn_chars_of(word));
}

// ---- Characters, of text that is known to be UTF-8 ----

static inline bool tn_continues_character(char byte) { return (byte & 0xc0) == 0x80; }

static inline size_t tn_character_bytes(char first) {
  uint8_t byte = (uint8_t)first;
  return 1U + (byte >= 0xc0) + (byte >= 0xe0) + (byte >= 0xf0);
}

// Reads the one at `*offset`, and steps over it.
static inline uint32_t tn_next_character(tn_chars text, size_t *offset) {
  uint32_t code = (uint8_t)text.at[(*offset)++];
  if (code < 0x80) return code;
  size_t following = tn_character_bytes((char)code) - 1;
  for (code &= 0x3fU >> following; following; following--) code = code << 6 | (text.at[(*offset)++] & 0x3fU);
  return code;
}

// Reads the one before `*offset`, and steps back to its start.
static inline uint32_t tn_previous_character(tn_chars text, size_t *offset) {
  while (tn_continues_character(text.at[--*offset])) continue;
  return tn_next_character(text, &(size_t){*offset});
}

// ---- Bytes that grow ----

// All zeros is an empty one. After a failure it grows no more, so a loop needs only one look at `status`.
typedef struct {
  char *data;
  size_t bytes, capacity;
  size_t limit;  // 0 for none
  tensor_status status;
} tn_bytes;

// The error for passing the limit.
tensor_status tn_refuse_growth(void);

// Returns false with the error set.
bool tn_bytes_grow(tn_bytes *self, size_t more);

void tn_bytes_free(tn_bytes *self);

// Adds uninitialised bytes, at least one, and returns them. NULL after a failure.
static inline void *tn_extend(tn_bytes *self, size_t more) {
  if (__builtin_expect(more > self->capacity - self->bytes, 0) && !tn_bytes_grow(self, more)) return NULL;
  self->bytes += more;
  return self->data + self->bytes - more;
}

static inline void tn_append(tn_bytes *self, const void *from, size_t bytes) {
  void *room = bytes ? tn_extend(self, bytes) : NULL;
  if (room) memcpy(room, from, bytes);
}

static inline void tn_append_chars(tn_bytes *self, tn_chars text) { tn_append(self, text.at, text.bytes); }

static inline void tn_append_byte(tn_bytes *self, char byte) { tn_append(self, &byte, 1); }

static inline void tn_append_character(tn_bytes *self, uint32_t code) {
  if (code < 0x80) return tn_append_byte(self, (char)code);
  size_t following = 1U + (code >= 0x800) + (code >= 0x10000);
  char *room = tn_extend(self, 1 + following);
  if (!room) return;
  for (size_t i = following; i; i--, code >>= 6) room[i] = (char)(0x80 | (code & 0x3f));
  room[0] = (char)(0xff80U >> following | code);
}

static inline tn_bytes *tn_emptied(tn_bytes *self) {
  self->bytes = 0;
  return self;
}

static inline tn_chars tn_held_by(const tn_bytes *self) { return (tn_chars){self->data ?: "", self->bytes}; }

#endif

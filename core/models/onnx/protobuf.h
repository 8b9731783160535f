// Protocol Buffers' wire format, over a cursor that never reads past its end.
#ifndef TENUTO_CORE_MODELS_ONNX_PROTOBUF_H
#define TENUTO_CORE_MODELS_ONNX_PROTOBUF_H

#include "core/files/bytes.h"

typedef tn_byte_cursor tn_message;

enum { TN_WIRE_VARINT, TN_WIRE_64_BITS, TN_WIRE_BYTES, TN_WIRE_32_BITS = 5, TN_LONGEST_FIELD_HEAD = 20 };

static inline uint64_t tn_next_varint(tn_message *message) {
  uint64_t number = 0;
  for (int shift = 0; shift < 64 && message->at < message->end; shift += 7) {
    uint8_t byte = (uint8_t)*message->at++;
    number |= (uint64_t)(byte & 0x7f) << shift;
    if (byte < 0x80) return number;
  }
  message->is_short = true;
  return 0;
}

// Steps to the value of the next field, and returns how many bytes that has.
static inline uint64_t tn_next_field_head(tn_message *message, uint64_t *number) {
  uint64_t tag = tn_next_varint(message);
  message->is_short |= !(*number = tag >> 3);
  tn_message value = *message;
  switch (tag & 7) {
    case TN_WIRE_VARINT: return tn_next_varint(&value), message->is_short |= value.is_short, value.at - message->at;
    case TN_WIRE_64_BITS: return 8;
    case TN_WIRE_BYTES: return tn_next_varint(message);
    case TN_WIRE_32_BITS: return 4;
    default: return message->is_short = true, 0;
  }
}

// False at the end, and where the message is damaged, which leaves it short.
static inline bool tn_next_field(tn_message *message, uint64_t *number, tn_message *value) {
  if (message->at == message->end || message->is_short) return false;
  uint64_t bytes = tn_next_field_head(message, number);
  const char *at = tn_next_bytes(message, bytes);
  if (at) *value = (tn_message){.at = at, .end = at + bytes};
  return at;
}

// The same, among the fields of one number.
static inline bool tn_next_of(tn_message *message, uint64_t number, tn_message *value) {
  for (uint64_t found; tn_next_field(message, &found, value);) {
    if (found == number) return true;
  }
  return false;
}

// Whether all its fields can be stepped over. The functions below take that for granted.
static inline bool tn_is_whole(tn_message message) {
  tn_next_of(&message, 0, &(tn_message){0});
  return !message.is_short;
}

// The last of that number. If there is none, its `at` is NULL, and it reads as empty or 0.
static inline tn_message tn_field(tn_message message, uint64_t number) {
  tn_message last = {0};
  for (tn_message value; tn_next_of(&message, number, &value);) last = value;
  return last;
}

static inline int64_t tn_integer_field(tn_message message, uint64_t number) {
  tn_message value = tn_field(message, number);
  return (int64_t)tn_next_varint(&value);
}

static inline int64_t tn_count_fields(tn_message message, uint64_t number) {
  int64_t count = 0;
  for (tn_message value; tn_next_of(&message, number, &value);) count++;
  return count;
}

// The numbers of a repeated field, packed or not.
typedef struct {
  tn_message message;
  uint64_t number;
  size_t width;       // of each, or 0 for varints
  tn_message packed;  // it is left short if they are damaged
} tn_repeated;

static inline bool tn_next_repeated(tn_repeated *self, uint64_t *bits) {
  while (self->packed.at == self->packed.end) {
    if (!tn_next_of(&self->message, self->number, &self->packed)) return self->packed = (tn_message){0}, false;
  }
  *bits = self->width ? tn_next_number(&self->packed, self->width) : tn_next_varint(&self->packed);
  return !self->packed.is_short;
}

// -1 if they are damaged.
static inline int64_t tn_count_repeated(tn_repeated self) {
  int64_t count = 0;
  for (uint64_t bits; tn_next_repeated(&self, &bits);) count++;
  return self.packed.is_short ? -1 : count;
}

#endif

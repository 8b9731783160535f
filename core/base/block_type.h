// The types of quantized blocks. core/quant/formats.h has their layouts.
#ifndef TENUTO_CORE_BASE_BLOCK_TYPE_H
#define TENUTO_CORE_BASE_BLOCK_TYPE_H

#include <stdbool.h>
#include <stdint.h>

#include "core/base/constants.h"

// A public constant from TENSOR_Q4_0 to TENSOR_MXFP4, or TN_NO_BLOCKS.
typedef uint8_t tn_block_type;

enum { TN_NO_BLOCKS = 0, TN_BLOCK_TYPE_LIMIT = TENSOR_MXFP4 + 1 };

// Calls X(name, constant, elements, bytes) for each type.
#define TN_EACH_BLOCK_TYPE(X)        \
  X(q4_0, TENSOR_Q4_0, 32, 18)       \
  X(q4_1, TENSOR_Q4_1, 32, 20)       \
  X(q5_0, TENSOR_Q5_0, 32, 22)       \
  X(q5_1, TENSOR_Q5_1, 32, 24)       \
  X(q8_0, TENSOR_Q8_0, 32, 34)       \
  X(q8_1, TENSOR_Q8_1, 32, 36)       \
  X(q2_k, TENSOR_Q2_K, 256, 84)      \
  X(q3_k, TENSOR_Q3_K, 256, 110)     \
  X(q4_k, TENSOR_Q4_K, 256, 144)     \
  X(q5_k, TENSOR_Q5_K, 256, 176)     \
  X(q6_k, TENSOR_Q6_K, 256, 210)     \
  X(q8_k, TENSOR_Q8_K, 256, 292)     \
  X(iq4_nl, TENSOR_IQ4_NL, 32, 18)   \
  X(iq4_xs, TENSOR_IQ4_XS, 256, 136) \
  X(mxfp4, TENSOR_MXFP4, 32, 17)

typedef struct {
  const char *name;
  int16_t length, bytes;
} tn_block_facts;

// All zeros for a number that is no type's.
static inline const tn_block_facts *tn_block_facts_at(tn_block_type type) {
#define TN_FACTS(name, constant, length, bytes) [constant] = {#name, length, bytes},
  static const tn_block_facts facts[TN_BLOCK_TYPE_LIMIT] = {TN_EACH_BLOCK_TYPE(TN_FACTS)};
#undef TN_FACTS
  return &facts[type];
}

static inline bool tn_is_block_type(tensor_dtype_t id) {
  return id > TN_NO_BLOCKS && id < TN_BLOCK_TYPE_LIMIT && tn_block_facts_at((tn_block_type)id)->name;
}

static inline const tn_block_facts *tn_facts_of_block(tn_block_type type) {
  const tn_block_facts *facts = tn_block_facts_at(type);
  if (!facts->length || !facts->bytes) __builtin_unreachable();  // so that the analyzer lets callers divide by them
  return facts;
}

static inline const char *tn_block_type_name(tn_block_type type) { return tn_facts_of_block(type)->name; }

// The elements and the bytes of one block.
static inline int64_t tn_block_length(tn_block_type type) { return tn_facts_of_block(type)->length; }
static inline int64_t tn_block_bytes(tn_block_type type) { return tn_facts_of_block(type)->bytes; }

// For a count of elements that divides into blocks.
static inline int64_t tn_bytes_of_blocks(tn_block_type type, int64_t elements) {
  return elements / tn_block_length(type) * tn_block_bytes(type);
}

#endif

// Byte-pair encoding's table of merges.
#ifndef TENUTO_CORE_MODELS_TOKENIZER_BPE_H
#define TENUTO_CORE_MODELS_TOKENIZER_BPE_H

#include "core/models/tokenizer/tokenizer.h"

typedef struct tn_merge {
  int32_t left, right;
  uint32_t rank;  // the lowest goes first, and 0 is an empty slot
  int32_t merged;
} tn_merge;

// Makes a tokenizer, whose vocabulary and other settings are there, use these. Of two for one pair, the later counts.
tensor_status tn_use_merges(tn_tokenizer *self, const tn_merge *merges, size_t count);

#endif

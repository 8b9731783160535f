// What the entry points of the kinds of model share.
#ifndef TENUTO_ABI_MODELS_H
#define TENUTO_ABI_MODELS_H

#include "abi/objects.h"
#include "core/models/tokenizer/tokenizer.h"

// Returns false with the error set.
static inline bool tn_take_texts(const char *const *items, const size_t *lengths, int32_t count, tn_texts *texts) {
  *texts = (tn_texts){items, lengths, .count = count};
  return tn_check_array("texts", (const void *)items, count);
}

// As snprintf, for text that may hold NULs. It gives -1 with the finished error.
int64_t tn_give_text(const char *operation, tn_chars whole, char *text, size_t capacity);

// Takes over a reference, which is NULL after a failure.
tensor_tokenizer_t *tn_hand_out_tokenizer(const char *operation, tn_tokenizer *tokenizer);

#endif

// Chooses the next token by its logits.
#ifndef TENUTO_CORE_MODELS_LANGUAGE_SAMPLER_H
#define TENUTO_CORE_MODELS_LANGUAGE_SAMPLER_H

#include "core/models/tokenizer/tokenizer.h"

// In the order in which they apply.
typedef struct {
  double repetition_penalty, penalty_window, frequency_penalty, presence_penalty;
  double top_k, temperature, top_p, min_p;
} tn_sampling;

// The logits are a float32 vector on the CPU with adjacent elements, which it changes. The history is the prompt's
// `prompt_count` ids, and then those that were chosen. The same seed and history draw the same number.
tensor_status tn_sample(const tn_sampling *self, tn_tensor *logits, tn_ids history, size_t prompt_count, uint64_t seed,
                        int32_t *id);

#endif

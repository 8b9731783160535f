// Continues some prompts, a token of each at a step. One thread at a time may use it.
#ifndef TENUTO_CORE_MODELS_LANGUAGE_GENERATION_H
#define TENUTO_CORE_MODELS_LANGUAGE_GENERATION_H

#include "core/models/language/model.h"
#include "core/models/language/reply.h"
#include "core/models/language/sampler.h"

typedef struct {
  tn_bytes ids;  // of int32: the prompt's, and then those that were chosen
  size_t prompt_count;
  tn_cache *cache;  // while it runs
  tn_reply reply;
  size_t piece_start;         // of what its latest token has shown
  int64_t latest_step;        // that it had a part in
  const char *finish_reason;  // or NULL
} tn_sequence;

// How many run together. The others wait for one to finish, so that the caches stay bounded.
enum { TN_MOST_RUNNING = 32 };

typedef struct {
  tn_language_model *model;
  atomic_bool is_in_use;
  tn_sampling sampling;
  double max_tokens, ignore_end;
  bool has_seed, has_failed;
  uint64_t seed;
  tn_bytes stops, stop_ids;  // each string ends with TN_TOKEN_END
  tn_vector sequences;
  int64_t steps, done, total;  // the last two in tokens, of which a sequence that ends skips the rest
  size_t started;
  int running_count;
  tn_sequence *running[TN_MOST_RUNNING];
} tn_generation;

// It holds a reference to the model. NULL with the error set.
tn_generation *tn_generation_new(tn_language_model *model);
void tn_generation_free(tn_generation *self);

// ---- Only before the first step ----

tensor_status tn_generation_set(tn_generation *self, const char *option, double value);
tensor_status tn_generation_seed(tn_generation *self, uint64_t seed);
tensor_status tn_generation_stop_at(tn_generation *self, tn_chars stop);

// Takes over the ids of a prompt, even if it fails. An answer starts a text, and is not the rest of the prompt's.
tensor_status tn_generation_add(tn_generation *self, tn_bytes *ids, bool is_answer);

// ---- Running ----

static inline int64_t tn_unfinished(const tn_generation *self) {
  return (int64_t)(self->sequences.count - self->started) + self->running_count;
}

// After a failure no step can follow.
tensor_status tn_generation_step(tn_generation *self);

// NULL with the error set.
const tn_sequence *tn_sequence_at(const tn_generation *self, int64_t index);

// All that it has shown, or only what the last step has.
tn_chars tn_shown_by(const tn_generation *self, const tn_sequence *sequence, bool is_piece);

#endif

#include "core/models/language/generation.h"

#include <inttypes.h>
#include <math.h>

#include "core/base/arithmetic.h"
#include "core/files/dictionary.h"
#include "core/models/progress.h"
#include "core/tensor/deferral.h"

static tn_sequence *sequence_at(const tn_generation *self, size_t i) {
  return (tn_sequence *)self->sequences.items + i;
}

static void return_cache(const tn_generation *self, tn_sequence *sequence) {
  tn_return_cache(&self->model->idle, sequence->cache, self->model->decoder.context_length);
  sequence->cache = NULL;
}

tn_generation *tn_generation_new(tn_language_model *model) {
  tn_generation *self = tn_allocate(sizeof *self);
  if (!self) return NULL;
  tn_reference_add(&model->references);
  *self = (tn_generation){
      model, .max_tokens = INFINITY,
      .sampling = {.repetition_penalty = 1, .top_k = 40, .temperature = 0.8, .top_p = 0.95, .min_p = 0.05}};
  return self;
}

void tn_generation_free(tn_generation *self) {
  for (size_t i = 0; i < self->sequences.count; i++) {
    return_cache(self, sequence_at(self, i));
    tn_reply_free(&sequence_at(self, i)->reply);
    tn_bytes_free(&sequence_at(self, i)->ids);
  }
  tn_vector_free(&self->sequences, sizeof(tn_sequence));
  tn_bytes_free(&self->stops);
  tn_bytes_free(&self->stop_ids);
  tn_language_model_release(self->model);
  tn_free(self, sizeof *self);
}

// ---- Before the first step ----

static tensor_status check_unstarted(const tn_generation *self) {
  return self->steps ? tn_fail(TENSOR_ERROR_ARGUMENT, "the generation has started") : TENSOR_OK;
}

tensor_status tn_generation_set(tn_generation *self, const char *option, double value) {
  const struct {
    const char *name;
    double *field, least, most;
    bool is_whole;
  } options[] = {
      {"max_tokens", &self->max_tokens, 0, INFINITY, true},
      {"ignore_end", &self->ignore_end, 0, 1, true},
      {"repetition_penalty", &self->sampling.repetition_penalty, 1e-6, 1e6, false},
      {"frequency_penalty", &self->sampling.frequency_penalty, -1e6, 1e6, false},
      {"presence_penalty", &self->sampling.presence_penalty, -1e6, 1e6, false},
      {"penalty_window", &self->sampling.penalty_window, 0, 1e18, true},
      {"top_k", &self->sampling.top_k, 0, 1e18, true},
      {"temperature", &self->sampling.temperature, 0, 1e18, false},
      {"top_p", &self->sampling.top_p, 0, 1, false},
      {"min_p", &self->sampling.min_p, 0, 1, false},
  };
  TN_TRY(check_unstarted(self));
  for (size_t i = 0; i < sizeof options / sizeof *options; i++) {
    if (strcmp(option, options[i].name) != 0) continue;
    if (value >= options[i].least && value <= options[i].most && (!options[i].is_whole || value == floor(value)))
      return *options[i].field = value, TENSOR_OK;
    return tn_fail(TENSOR_ERROR_ARGUMENT, "the %s is %g, and has to be a %snumber from %g to %g", option, value,
                   options[i].is_whole ? "whole " : "", options[i].least, options[i].most);
  }
  return tn_fail(TENSOR_ERROR_ARGUMENT, "unknown option \"%.60s\"", option);
}

tensor_status tn_generation_seed(tn_generation *self, uint64_t seed) {
  TN_TRY(check_unstarted(self));
  self->has_seed = true;
  self->seed = seed;
  return TENSOR_OK;
}

// A special token has no text, so a string that spells one stops at its id too.
tensor_status tn_generation_stop_at(tn_generation *self, tn_chars stop) {
  TN_TRY(check_unstarted(self));
  if (!stop.bytes || !stop.at || !tn_is_utf8(stop.at, stop.bytes))
    return tn_fail(TENSOR_ERROR_ARGUMENT, "a stop string is empty, or is not UTF-8");
  const tn_tokenizer *tokenizer = self->model->tokenizer;
  int32_t id = tn_token_id(tokenizer, stop);
  char *room = tn_extend(&self->stops, stop.bytes + 1);
  if (!room) return self->stops.status;
  ((char *)memcpy(room, stop.at, stop.bytes))[stop.bytes] = TN_TOKEN_END;
  if (id != TN_NO_TOKEN && tokenizer->tokens[id].traits & TN_TOKEN_IS_SPECIAL)
    tn_append(&self->stop_ids, &id, sizeof id);
  return self->stop_ids.status;
}

static tensor_status add(tn_generation *self, tn_sequence *sequence, bool is_answer) {
  TN_TRY(check_unstarted(self));
  if (sequence->prompt_count == (size_t)self->model->decoder.context_length) {
    return tn_fail(TENSOR_ERROR_ARGUMENT, "the prompt of %zu tokens fills the model's context", sequence->prompt_count);
  }
  if (!is_answer) TN_TRY(tn_reply_follow(&sequence->reply, self->model->tokenizer, tn_ids_in(&sequence->ids)));
  tn_sequence *added = tn_vector_push(&self->sequences, sizeof *added);
  if (added) *added = *sequence;
  return added ? TENSOR_OK : TENSOR_ERROR_MEMORY;
}

tensor_status tn_generation_add(tn_generation *self, tn_bytes *ids, bool is_answer) {
  tn_sequence sequence = {*ids, .prompt_count = tn_ids_in(ids).count};
  *ids = (tn_bytes){0};
  tensor_status status = add(self, &sequence, is_answer);
  if (status != TENSOR_OK) tn_reply_free(&sequence.reply), tn_bytes_free(&sequence.ids);
  return status;
}

// ---- A step ----

static int64_t length_of(const tn_sequence *sequence) { return (int64_t)tn_ids_in(&sequence->ids).count; }

// How many more tokens it may have.
static int64_t room_of(const tn_generation *self, const tn_sequence *sequence) {
  double longest = fmin((double)sequence->prompt_count + self->max_tokens, self->model->decoder.context_length);
  return (int64_t)longest - length_of(sequence);
}

static tensor_status begin(tn_generation *self) {
  for (size_t i = 0; i < self->sequences.count; i++) self->total += room_of(self, sequence_at(self, i));
  if (self->has_seed || self->sampling.temperature == 0) return TENSOR_OK;
  return tn_value_of(tn_randint((tn_list){0}, 0, INT64_MAX, TN_I64, TENSOR_CPU), TN_I64, &self->seed);
}

static tensor_status admit(tn_generation *self) {
  while (self->running_count < TN_MOST_RUNNING && self->started < self->sequences.count) {
    tn_sequence *sequence = sequence_at(self, self->started++);
    if (!room_of(self, sequence)) {
      sequence->finish_reason = "length";
      continue;
    }
    self->running[self->running_count++] = sequence;
    sequence->cache =
        tn_take_cache(&self->model->idle, tn_cache_form_of(&self->model->decoder), tn_ids_in(&sequence->ids));
    if (!sequence->cache) return tn_failure();
  }
  return TENSOR_OK;
}

static int64_t unread_by(const tn_sequence *sequence) { return length_of(sequence) - 1 - sequence->cache->length; }

static tn_segment next_segment(const tn_sequence *sequence, int64_t count) {
  return (tn_segment){sequence->cache, tn_ids_in(&sequence->ids).items + sequence->cache->length, count};
}

// A prompt's last token is left to the step, so that it is rounded alike whether the others were in a cache or not.
static tensor_status read_prompts(const tn_generation *self) {
  int64_t total = 0;
  for (int i = 0; i < self->running_count; i++) total += unread_by(self->running[i]);
  size_t watermark = tn_temporaries_watermark();
  for (int64_t done = 0; done < total;) {
    TN_TRY(tn_report_progress("prompt", done, total));
    tn_segment segments[TN_MOST_RUNNING];
    int count = 0;
    for (int64_t i = 0, room = TN_PASS_TOKENS; i < self->running_count; i++) {
      int64_t taken = tn_smaller(unread_by(self->running[i]), room);
      if (taken) segments[count++] = next_segment(self->running[i], taken);
      room -= taken;
      done += taken;
    }
    TN_TRY(tn_decoder_run(&self->model->decoder, segments, count, NULL));
    tn_temporaries_release(watermark);
  }
  return total ? tn_report_progress("prompt", total, total) : TENSOR_OK;
}

// The sequences of a batch draw as if each had the next seed.
static tensor_status extend(tn_generation *self, tn_sequence *sequence, tn_tensor *logits) {
  if (!logits) return tn_failure();
  int32_t id;
  uint64_t seed = self->seed + (uint64_t)(sequence - sequence_at(self, 0));
  TN_TRY(tn_sample(&self->sampling, logits, tn_ids_in(&sequence->ids), sequence->prompt_count, seed, &id));
  tn_append(&sequence->ids, &id, sizeof id);
  TN_TRY(sequence->ids.status);
  sequence->piece_start = sequence->reply.shown;
  sequence->latest_step = self->steps;
  const tn_tokenizer *tokenizer = self->model->tokenizer;
  const char *reason = tn_has_id(&self->stop_ids, id)                                  ? "stop"
                       : self->ignore_end == 0 && tn_has_id(&self->model->end_ids, id) ? "end"
                                                                                       : NULL;
  if (!reason) TN_TRY(tn_reply_add(&sequence->reply, tokenizer, id, tn_held_by(&self->stops)));
  if (!reason && !room_of(self, sequence)) reason = "length";
  if (reason && !sequence->reply.has_stopped)
    TN_TRY(tn_reply_add(&sequence->reply, tokenizer, TN_NO_TOKEN, tn_held_by(&self->stops)));
  sequence->finish_reason = sequence->reply.has_stopped ? "stop" : reason;
  self->done += 1 + (sequence->finish_reason ? room_of(self, sequence) : 0);
  if (sequence->finish_reason) return_cache(self, sequence);
  return TENSOR_OK;
}

static tensor_status extend_all(tn_generation *self) {
  tn_segment segments[TN_MOST_RUNNING];
  int count = self->running_count;
  for (int i = 0; i < count; i++) {
    TN_TRY(tn_cache_fit(self->running[i]->cache, length_of(self->running[i])));
    segments[i] = next_segment(self->running[i], 1);
  }
  tn_tensor *logits;
  TN_TRY(tn_decoder_run(&self->model->decoder, segments, count, &logits));
  logits = tn_contiguous(tn_device(logits) == TENSOR_CPU ? logits : tn_to_device(logits, TENSOR_CPU));
  size_t watermark = tn_temporaries_watermark();
  for (int i = 0; i < count; i++) {
    TN_TRY(extend(self, self->running[i], tn_select(logits, 0, i)));
    tn_temporaries_release(watermark);
  }
  self->running_count = 0;
  for (int i = 0; i < count; i++) {
    if (!self->running[i]->finish_reason) self->running[self->running_count++] = self->running[i];
  }
  return TENSOR_OK;
}

static tensor_status step(tn_generation *self) {
  if (!self->steps++) TN_TRY(begin(self));
  TN_TRY(admit(self) ?: read_prompts(self));
  if (!self->running_count) return TENSOR_OK;
  TN_TRY(tn_report_progress("generate", self->done, self->total) ?: extend_all(self));
  return tn_unfinished(self) ? TENSOR_OK : tn_report_progress("generate", self->total, self->total);
}

tensor_status tn_generation_step(tn_generation *self) {
  if (self->has_failed) return tn_fail(TENSOR_ERROR_ARGUMENT, "the generation has failed before, or was cancelled");
  size_t watermark = tn_temporaries_watermark();
  tn_deferral *deferral = tn_exchange_deferral(NULL);
  tensor_status status = step(self);
  tn_exchange_deferral(deferral);
  tn_temporaries_release(watermark);
  self->has_failed = status != TENSOR_OK;
  return status;
}

// ---- Its results ----

const tn_sequence *tn_sequence_at(const tn_generation *self, int64_t index) {
  if (index >= 0 && index < (int64_t)self->sequences.count) return sequence_at(self, (size_t)index);
  return tn_fail_null(TENSOR_ERROR_INDEX, "sequence %" PRId64 " is out of range for %zu", index, self->sequences.count);
}

tn_chars tn_shown_by(const tn_generation *self, const tn_sequence *sequence, bool is_piece) {
  size_t piece_start = sequence->latest_step == self->steps ? sequence->piece_start : sequence->reply.shown;
  return tn_between(tn_held_by(&sequence->reply.text), is_piece ? piece_start : 0, sequence->reply.shown);
}

// Encodes texts on the thread pool, and truncates, frames and pads their ids.
#include <inttypes.h>
#include <stdio.h>

#include "core/base/arithmetic.h"
#include "core/base/pool.h"
#include "core/dispatch/temporaries.h"
#include "core/files/dictionary.h"
#include "core/models/tokenizer/encoder.h"

enum {
  ALL_FLAGS = TENSOR_ENCODE_BARE | TENSOR_ENCODE_PLAIN | TENSOR_ENCODE_WHOLE,
  LONGEST_TEXT = 1 << 30,
  WORK_PER_BYTE = 200,
};

typedef struct {
  tn_tokenizer *tokenizer;
  tn_texts texts;
  tn_encoded *encoded;
  bool is_plain;
  tn_ids before, after;
  size_t room;  // for the text's own ids

  tn_spin_lock lock;
  _Atomic(int64_t) first_failed;  // text, or their count
  tn_error error;
} job;

static int32_t *put_ids(int32_t *room, tn_ids ids) {
  if (ids.count) memcpy(room, ids.items, ids.count * sizeof *room);
  return room + ids.count;
}

static tensor_status encode_one(const job *self, tn_encoder *encoder, int64_t i, tn_arena *arena) {
  tn_chars text = tn_text_at(self->texts, i);
  if (!tn_is_utf8(text.at, text.bytes)) return tn_fail(TENSOR_ERROR_ARGUMENT, "the text is not UTF-8");
  if (self->texts.prefix.bytes) {
    tn_append_chars(tn_emptied(&encoder->joined), self->texts.prefix);
    tn_append_chars(&encoder->joined, text);
    TN_TRY(encoder->joined.status);
    text = tn_held_by(&encoder->joined);
  }
  encoder->is_plain = self->is_plain;
  encoder->wanted = self->tokenizer->truncates_left ? SIZE_MAX : self->room;
  tn_ids own;
  TN_TRY(tn_encode_text(encoder, text, &own));
  if (own.count > self->room)
    own = (tn_ids){own.items + (self->tokenizer->truncates_left ? own.count - self->room : 0), self->room};
  size_t count = self->before.count + own.count + self->after.count;
  int32_t *ids = tn_arena_take(arena, count * sizeof *ids);
  if (!ids) return TENSOR_ERROR_MEMORY;
  put_ids(put_ids(put_ids(ids, self->before), own), self->after);
  self->encoded->texts[i] = (tn_ids){ids, count};
  return TENSOR_OK;
}

// An error belongs to its thread, so it is carried to the caller's. That of the earliest text wins.
static void keep_error(job *self, int64_t i) {
  tn_lock(&self->lock);
  if (i < self->first_failed) {
    self->first_failed = i;
    tn_error_set_aside(&self->error);
  }
  tn_unlock(&self->lock);
}

static void encode_some(void *context, int64_t begin, int64_t end, int worker) {
  job *self = context;
  tn_encoder *encoder = tn_take_encoder(self->tokenizer);
  if (!encoder) return keep_error(self, begin);
  for (int64_t i = begin; i < end && i < self->first_failed; i++) {
    if (encode_one(self, encoder, i, &self->encoded->arenas[worker]) != TENSOR_OK) keep_error(self, i);
  }
  tn_return_encoder(self->tokenizer, encoder);
}

static tensor_status about_text(tn_texts texts, int64_t i) {
  char subject[32];
  snprintf(subject, sizeof subject, "text %" PRId64, i);
  return texts.count > 1 ? tn_blame(subject) : tn_failure();
}

static tensor_status take_options(job *self, tn_encode_options options) {
  if (options.flags & ~(uint32_t)ALL_FLAGS)
    return tn_fail(TENSOR_ERROR_ARGUMENT, "the flags %u are unknown", options.flags);
  bool is_whole = options.flags & TENSOR_ENCODE_WHOLE;
  if (is_whole && options.max_length)
    return tn_fail(TENSOR_ERROR_ARGUMENT, "a max_length is given, but truncation is off");
  self->is_plain = options.flags & TENSOR_ENCODE_PLAIN;
  if (!(options.flags & TENSOR_ENCODE_BARE))
    self->before = self->tokenizer->before, self->after = self->tokenizer->after;
  int64_t most = is_whole ? 0 : options.max_length ?: self->tokenizer->max_length;
  int64_t frame = (int64_t)(self->before.count + self->after.count);
  if (most && most < frame) {
    return tn_fail(TENSOR_ERROR_ARGUMENT, "the max_length is %" PRId64 ", and has to be at least %" PRId64, most,
                   tn_larger(frame, 1));
  }
  self->room = most ? (size_t)(most - frame) : SIZE_MAX;
  return TENSOR_OK;
}

static size_t bytes_for(const tn_encoded *encoded) {
  return (size_t)encoded->count * sizeof *encoded->texts + (size_t)encoded->workers * sizeof *encoded->arenas;
}

tensor_status tn_encode_all(tn_tokenizer *tokenizer, tn_texts texts, tn_encode_options options, tn_encoded *encoded) {
  *encoded = (tn_encoded){.count = texts.count};
  job self = {tokenizer, texts, encoded, .first_failed = texts.count};
  TN_TRY(take_options(&self, options));
  int64_t bytes = 0;
  for (int32_t i = 0; i < texts.count; i++) {
    if (!texts.items[i] && (!texts.lengths || texts.lengths[i])) {
      return tn_fail(TENSOR_ERROR_ARGUMENT, "the text cannot be NULL"), about_text(texts, i);
    }
    size_t own = tn_text_at(texts, i).bytes;
    if (own > LONGEST_TEXT)
      return tn_fail(TENSOR_ERROR_ARGUMENT, "the text is longer than %d bytes", LONGEST_TEXT), about_text(texts, i);
    bytes += (int64_t)own;
  }
  encoded->workers = tn_workers_for(tn_saturating_multiply(bytes, WORK_PER_BYTE));
  if (!(encoded->texts = tn_allocate(bytes_for(encoded)))) return TENSOR_ERROR_MEMORY;
  memset(encoded->texts, 0, bytes_for(encoded));
  encoded->arenas = (tn_arena *)(encoded->texts + texts.count);
  tn_parallel_for(encoded->workers, texts.count, encode_some, &self);
  if (self.first_failed == texts.count) return TENSOR_OK;
  tn_error_restore(&self.error);
  return about_text(texts, self.first_failed);
}

void tn_encoded_free(const tn_encoded *encoded) {
  for (int32_t i = 0; encoded->texts && i < encoded->workers; i++) tn_arena_free(&encoded->arenas[i]);
  tn_free(encoded->texts, bytes_for(encoded));
}

tensor_status tn_encode_prompt(tn_tokenizer *self, tn_chars text, const char *taints, size_t wanted, tn_bytes *ids) {
  if (text.bytes > LONGEST_TEXT)
    return tn_fail(TENSOR_ERROR_ARGUMENT, "the text is longer than %d bytes", LONGEST_TEXT);
  if (!tn_is_utf8(text.at, text.bytes)) return tn_fail(TENSOR_ERROR_ARGUMENT, "the text is not UTF-8");
  tn_encoder *encoder = tn_take_encoder(self);
  if (!encoder) return TENSOR_ERROR_MEMORY;
  encoder->is_plain = (encoder->taints = taints);
  encoder->wanted = wanted;
  tn_ids own;
  tensor_status status = tn_encode_text(encoder, text, &own);
  if (status == TENSOR_OK) tn_append(ids, own.items, own.count * sizeof *own.items);
  encoder->taints = NULL;
  tn_return_encoder(self, encoder);
  return status ?: ids->status;
}

// ---- As tensors ----

// Uninitialised, and real even while a graph is built.
static tn_tensor *new_ids(tn_list shape) {
  tn_layout layout = {.rank = shape.length};
  for (int axis = 0; axis < shape.length; axis++) layout.axes[axis].size = shape.items[axis];
  return tn_layout_row_major(&layout) == TENSOR_OK ? tn_temporary(tn_tensor_on_host(&layout, TN_I64)) : NULL;
}

tn_tensor *tn_encode(tn_tokenizer *self, tn_chars text, tn_encode_options options) {
  tn_encoded encoded;
  tensor_status status = tn_encode_all(self, (tn_texts){&text.at, &text.bytes, .count = 1}, options, &encoded);
  tn_tensor *ids = status == TENSOR_OK ? new_ids(TN_LIST((int64_t)encoded.texts->count)) : NULL;
  for (size_t i = 0; ids && i < encoded.texts->count; i++) ((int64_t *)tn_data(ids))[i] = encoded.texts->items[i];
  tn_encoded_free(&encoded);
  return ids;
}

static int64_t padded_length(const tn_tokenizer *self, const tn_encoded *encoded, int64_t max_length) {
  int64_t length = max_length ? tn_smaller(self->padding.length, max_length) : self->padding.length;
  for (int32_t i = 0; i < encoded->count; i++) length = tn_larger(length, (int64_t)encoded->texts[i].count);
  return tn_round_up(length, tn_larger(self->padding.multiple, 1));
}

static tensor_status pad(const tn_tokenizer *self, const tn_encoded *encoded, int64_t length, tn_tensor **ids,
                         tn_tensor **mask) {
  if (!(*ids = new_ids(TN_LIST(encoded->count, length))) || !(*mask = new_ids(TN_LIST(encoded->count, length)))) {
    return tn_failure();
  }
  int64_t *next_id = (int64_t *)tn_data(*ids), *next_mask = (int64_t *)tn_data(*mask);
  for (const tn_ids *text = encoded->texts; text < encoded->texts + encoded->count; text++) {
    int64_t count = (int64_t)text->count, first = self->padding.is_left ? count - length : 0;
    for (int64_t i = first; i < first + length; i++) {
      bool is_own = i >= 0 && i < count;
      *next_id++ = is_own ? text->items[i] : self->padding.id;
      *next_mask++ = is_own;
    }
  }
  return TENSOR_OK;
}

tensor_status tn_encode_padded(tn_tokenizer *self, tn_texts texts, tn_encode_options options, tn_tensor **ids,
                               tn_tensor **mask) {
  tn_encoded encoded;
  tensor_status status = tn_encode_all(self, texts, options, &encoded);
  if (status == TENSOR_OK) status = pad(self, &encoded, padded_length(self, &encoded, options.max_length), ids, mask);
  tn_encoded_free(&encoded);
  return status;
}

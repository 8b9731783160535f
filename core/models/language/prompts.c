// Checks what a model is given to read, and finds the logits of a whole text.
#include <inttypes.h>

#include "core/base/arithmetic.h"
#include "core/interop/host.h"
#include "core/models/language/model.h"
#include "core/models/progress.h"
#include "core/tensor/deferral.h"

bool tn_has_id(const tn_bytes *ids, int32_t id) {
  tn_ids all = tn_ids_in(ids);
  for (size_t i = 0; i < all.count; i++) {
    if (all.items[i] == id) return true;
  }
  return false;
}

static tensor_status check_length(const tn_language_model *self, int64_t count) {
  if (!count) return tn_fail(TENSOR_ERROR_ARGUMENT, "the prompt has no tokens");
  if (count <= self->decoder.context_length) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_ARGUMENT, "the prompt has more tokens than the model's context of %d",
                 self->decoder.context_length);
}

static tensor_status check_id(const tn_language_model *self, int64_t id) {
  if (id >= 0 && id < self->decoder.vocabulary_size) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_INDEX, "the id %" PRId64 " is out of range for the model's %d tokens", id,
                 self->decoder.vocabulary_size);
}

static tensor_status check_encoded(const tn_language_model *self, const tn_bytes *ids) {
  tn_ids all = tn_ids_in(ids);
  TN_TRY(ids->status ?: check_length(self, (int64_t)all.count));
  for (size_t i = 0; i < all.count; i++) TN_TRY(check_id(self, all.items[i]));
  return TENSOR_OK;
}

// One token past the context is enough to refuse a text.
static size_t wanted_by(const tn_language_model *self) { return (size_t)self->decoder.context_length + 1; }

tensor_status tn_prompt_of_text(const tn_language_model *self, tn_chars text, tn_bytes *ids) {
  tn_append(ids, self->tokenizer->before.items, self->tokenizer->before.count * sizeof(int32_t));
  TN_TRY(tn_encode_prompt(self->tokenizer, text, NULL, wanted_by(self), ids));
  if (!ids->bytes && self->start_id != TN_NO_TOKEN) tn_append(ids, &self->start_id, sizeof self->start_id);
  return check_encoded(self, ids);
}

tensor_status tn_prompt_of_chat(const tn_language_model *self, tn_texts messages, uint32_t flags, tn_bytes *ids) {
  return tn_encode_chat(&self->chat, self->tokenizer, messages, flags, wanted_by(self), ids)
             ?: check_encoded(self, ids);
}

tensor_status tn_prompt_of_tensor(const tn_language_model *self, tn_tensor *given, int rank, tn_bytes *ids) {
  if (given->layout.rank < 1 || given->layout.rank > rank) {
    return tn_fail(TENSOR_ERROR_SHAPE, "the ids are %s, and have to be [tokens]%s", tn_describe(given).text,
                   rank > 1 ? " or [texts, tokens]" : "");
  }
  TN_TRY(check_length(self, given->layout.count ? tn_size(given, given->layout.rank - 1) : 0));
  if (!tn_is_signed(given->dtype) && !tn_is_unsigned(given->dtype))
    return tn_fail(TENSOR_ERROR_DTYPE, "the ids are %s, and have to be integers", tn_dtype_name(given->dtype));
  size_t count = (size_t)given->layout.count, bytes = (size_t)tn_saturating_multiply((int64_t)count, sizeof(int64_t));
  int64_t *numbers = tn_allocate(bytes);
  tensor_status status = numbers ? tn_read(given, TN_I64, numbers, bytes) : TENSOR_ERROR_MEMORY;
  for (size_t i = 0; i < count && status == TENSOR_OK; i++) {
    tn_append(ids, &(int32_t){(int32_t)numbers[i]}, sizeof(int32_t));
    status = ids->status ?: check_id(self, numbers[i]);
  }
  tn_free(numbers, bytes);
  return status;
}

// ---- Logits ----

// So that a pass's own logits stay small beside the result.
enum { LOGITS_PER_PASS = 1 << 23 };

static tensor_status fill_logits(const tn_decoder *decoder, tn_cache *cache, tn_ids ids, int64_t tokens,
                                 tn_tensor *rows) {
  int64_t most = tn_smaller(tn_divide_up(LOGITS_PER_PASS, decoder->vocabulary_size), TN_PASS_TOKENS);
  size_t watermark = tn_temporaries_watermark();
  TN_TRY(tn_cache_fit(cache, tokens));
  for (int64_t done = 0; done < (int64_t)ids.count;) {
    TN_TRY(tn_report_progress("prompt", done, (int64_t)ids.count));
    cache->length %= tokens;
    tn_segment segment = {cache, ids.items + done, tn_smaller(tokens - cache->length, most)};
    tn_tensor *logits;
    TN_TRY(tn_decoder_run(decoder, &segment, 1, &logits)
               ?: tn_copy_into(tn_range(rows, 0, done, done + segment.count), logits));
    tn_temporaries_release(watermark);
    done += segment.count;
  }
  return tn_report_progress("prompt", (int64_t)ids.count, (int64_t)ids.count);
}

static tn_tensor *logits_of(const tn_decoder *decoder, tn_ids ids, tn_shape shape) {
  int64_t tokens = shape.sizes[shape.rank - 1];
  tn_shape_insert(&shape, shape.rank, decoder->vocabulary_size);
  tn_tensor *logits = tn_empty(tn_sizes(&shape), TN_F32, decoder->device);
  tn_tensor *rows = tn_view(logits, TN_LIST(-1, decoder->vocabulary_size));
  tn_cache *cache = rows ? tn_cache_new(tn_cache_form_of(decoder)) : NULL;
  bool is_filled = cache && fill_logits(decoder, cache, ids, tokens, rows) == TENSOR_OK;
  tn_cache_free(cache);
  return is_filled ? logits : NULL;
}

tn_tensor *tn_logits_of(const tn_language_model *self, tn_tensor *ids) {
  tn_bytes listed = {0};
  tensor_status status = tn_prompt_of_tensor(self, ids, 2, &listed);
  tn_deferral *deferral = tn_exchange_deferral(NULL);
  tn_tensor *logits =
      status == TENSOR_OK ? logits_of(&self->decoder, tn_ids_in(&listed), tn_shape_of(&ids->layout)) : NULL;
  tn_exchange_deferral(deferral);
  tn_bytes_free(&listed);
  return logits;
}

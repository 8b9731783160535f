// Runs texts of about one length together, so that little of the work is on padding.
#include <math.h>
#include <stdlib.h>

#include "core/models/embedder/embedder.h"
#include "core/models/progress.h"
#include "core/tensor/deferral.h"

// In tokens. The CPU's batches stay in its cache, and a GPU's have to outweigh their launches.
enum { CPU_BATCH = 1024, CPU_PADDING = 24, GPU_BATCH = 16384, GPU_PADDING = 2048 };

typedef struct {
  tn_ids ids;
  int32_t position;  // among the caller's texts
} text;

// The longest first.
typedef struct {
  const text *texts;
  int64_t count, length;
} batch;

static int compare_lengths(const void *a, const void *b) {
  const text *first = a, *second = b;
  if (first->ids.count != second->ids.count) return first->ids.count > second->ids.count ? -1 : 1;
  return first->position - second->position;
}

static int64_t length_of(batch self, int64_t i) { return (int64_t)self.texts[i].ids.count; }

static batch next_batch(const text *texts, int64_t count, tensor_device_t device) {
  int64_t most = device == TENSOR_CPU ? CPU_BATCH : GPU_BATCH,
          padding = device == TENSOR_CPU ? CPU_PADDING : GPU_PADDING;
  batch self = {texts, 1, (int64_t)texts->ids.count};
  while (self.count < count && (self.count + 1) * self.length <= most &&
         (padding -= self.length - length_of(self, self.count)) >= 0) {
    self.count++;
  }
  return self;
}

// ---- One batch ----

static tn_tensor *ids_of(batch self) {
  tn_tensor *ids = tn_zeros(TN_LIST(self.count, self.length), TN_I64, TENSOR_CPU);
  for (int64_t i = 0; ids && i < self.count; i++) {
    for (int64_t j = 0; j < length_of(self, i); j++)
      ((int64_t *)tn_data(ids))[i * self.length + j] = self.texts[i].ids.items[j];
  }
  return ids;
}

static tn_tensor *mask_of(batch self, tensor_device_t device) {
  if (length_of(self, self.count - 1) == self.length) return &tn_absent;
  tn_tensor *mask = tn_zeros(TN_LIST(self.count, self.length), TN_BOOL, TENSOR_CPU);
  for (int64_t i = 0; mask && i < self.count; i++)
    memset(tn_data(mask) + i * self.length, true, (size_t)length_of(self, i));
  return tn_to_device(mask, device);
}

static double share_of(tn_pooling_mode mode, double token, double length) {
  switch (mode) {
    case TN_POOL_FIRST: return token == 0;
    case TN_POOL_LAST: return token == length - 1;
    case TN_POOL_MEAN_BY_ROOT: return 1 / sqrt(length);
    case TN_POOL_WEIGHTED_MEAN: return 2 * (token + 1) / (length * (length + 1));
    default: return 1 / length;
  }
}

// Every mode but the maximum is a weighted sum.
static tn_tensor *pooled(tn_pooling_mode mode, batch self, tn_tensor *tokens, tn_tensor *mask) {
  if (mode == TN_POOL_MAX) {
    if (mask != &tn_absent) tokens = tn_where(tn_expand_dims(mask, TN_LIST(2)), tokens, tn_real_number(-INFINITY));
    return tn_max(tokens, TN_LIST(1), false);
  }
  tn_tensor *shares = tn_zeros(TN_LIST(self.count, 1, self.length), TN_F32, TENSOR_CPU);
  for (int64_t i = 0; shares && i < self.count; i++) {
    for (int64_t j = 0; j < length_of(self, i); j++) {
      ((float *)tn_data(shares))[i * self.length + j] = (float)share_of(mode, (double)j, (double)length_of(self, i));
    }
  }
  return tn_select(tn_matmul(tn_to_device(shares, tn_device(tokens)), tokens), 1, 0);
}

static tn_tensor *after_step(const tn_head_step *step, tn_tensor *x) {
  if (step->linear.weight)
    return step->has_tanh ? tn_tanh(tn_apply_linear(step->linear, x)) : tn_apply_linear(step->linear, x);
  return tn_divide(x, tn_clamp_min(tn_linalg_vector_norm(x, 2, TN_LIST(1), true), tn_real_number(1e-12)));
}

static tn_tensor *vectors_of(const tn_embedder *self, batch texts) {
  tn_tensor *ids = ids_of(texts), *mask = mask_of(texts, self->device), *parts[TN_POOLING_MODES];
  if (!ids || !mask) return NULL;
  tn_tensor *tokens =
      self->exported.model ? tn_exported_run(&self->exported, ids, mask) : tn_bert_run(&self->encoder, ids, mask);
  for (int i = 0; i < self->pooling_count; i++) {
    if (!tokens || !(parts[i] = pooled(self->poolings[i], texts, tokens, mask))) return NULL;
  }
  tn_tensor *x = self->exported.is_pooled ? tokens : tn_concat((tn_tensors){parts, self->pooling_count}, 1);
  for (int i = 0; i < self->head_count; i++) x = after_step(&self->head[i], x);
  return tn_range(x, 1, 0, self->width);
}

// ---- All of them ----

static tn_tensor *embed_sorted(const tn_embedder *self, const text *texts, int64_t count) {
  tn_tensor *sorted = tn_empty(TN_LIST(count, self->width), TN_F32, self->device);
  tn_tensor *rows = tn_empty(TN_LIST(count), TN_I64, TENSOR_CPU);
  if (!sorted || !rows) return NULL;
  for (int64_t i = 0; i < count; i++) ((int64_t *)tn_data(rows))[texts[i].position] = i;
  size_t watermark = tn_temporaries_watermark();
  for (int64_t done = 0; done < count;) {
    if (tn_report_progress("embed", done, count) != TENSOR_OK) return NULL;
    batch next = next_batch(texts + done, count - done, self->device);
    tensor_status status = tn_copy_into(tn_range(sorted, 0, done, done + next.count), vectors_of(self, next));
    tn_temporaries_release(watermark);
    if (status != TENSOR_OK) return NULL;
    done += next.count;
  }
  if (tn_report_progress("embed", count, count) != TENSOR_OK) return NULL;
  return tn_take(sorted, tn_to_device(rows, self->device), 0);
}

static tn_tensor *embed_encoded(const tn_embedder *self, const tn_encoded *encoded) {
  size_t count = (size_t)encoded->count;
  for (size_t i = 0; i < count; i++) {
    if (!encoded->texts[i].count) return tn_fail_null(TENSOR_ERROR_ARGUMENT, "text %zu has no tokens", i);
  }
  text *texts = tn_allocate((count + 1) * sizeof *texts);
  if (!texts) return NULL;
  for (int32_t i = 0; i < encoded->count; i++) texts[i] = (text){encoded->texts[i], i};
  qsort(texts, count, sizeof *texts, compare_lengths);
  tn_tensor *vectors = embed_sorted(self, texts, encoded->count);
  tn_free(texts, (count + 1) * sizeof *texts);
  return vectors;
}

tn_tensor *tn_embed(const tn_embedder *self, tn_texts texts) {
  texts.prefix = tn_held_by(&self->prompt);
  tn_encoded encoded;
  tensor_status status =
      tn_encode_all(self->tokenizer, texts, (tn_encode_options){.max_length = self->max_length}, &encoded);
  tn_deferral *deferral = tn_exchange_deferral(NULL);
  tn_tensor *vectors = status == TENSOR_OK ? embed_encoded(self, &encoded) : NULL;
  tn_exchange_deferral(deferral);
  tn_encoded_free(&encoded);
  return vectors;
}

// Copies parameters from one rank to the others.
#include <stdio.h>

#include "core/base/arithmetic.h"
#include "core/distributed/buckets.h"
#include "core/distributed/collectives.h"
#include "core/distributed/exchange.h"

// ---- All from one ----

static tensor_status broadcast_bucket(const tn_job *job, tn_exchange *exchange, tn_bucket bucket) {
  tn_tensor *values = tn_filled_bucket(bucket, tn_device(bucket.tensors.items[0]));
  TN_TRY(tn_run_exchange(job, exchange, values));
  int64_t offset = 0;
  for (tn_tensor *const *each = bucket.tensors.items; each < bucket.tensors.items + bucket.tensors.length; each++) {
    TN_TRY(tn_copy_into(*each, tn_next_part(values, &offset, *each)));
  }
  return TENSOR_OK;
}

static tensor_status check_list(const tn_job *job, tn_tensors list, int32_t root) {
  if (list.length < 0) return tn_failure();
  for (int32_t i = 0; i < list.length; i++) TN_TRY(tn_check_writable(list.items[i]));
  return tn_check_root(job, root);
}

// The first exchange tells of the whole list, so that no tensor has changed if the lists differ.
static tensor_status broadcast_list(const tn_job *job, tn_tensors list, int32_t root) {
  if (check_list(job, list, root) != TENSOR_OK) return tn_run_exchange(job, &(tn_exchange){0}, NULL);
  if (job->size == 1) return TENSOR_OK;
  tn_exchange exchange = {TN_BROADCAST, root, .digest = tn_digest_of(list)};
  snprintf(exchange.intent, sizeof exchange.intent, "%d parameters from rank %d", list.length, root);
  size_t watermark = tn_temporaries_watermark();
  tensor_status status =
      list.length ? TENSOR_OK : tn_run_exchange(job, &exchange, tn_empty(TN_LIST(0), TN_U8, TENSOR_CPU));
  for (int32_t first = 0; status == TENSOR_OK && first < list.length; tn_temporaries_release(watermark)) {
    tn_bucket bucket = tn_bucket_at(list, first, TN_LARGEST_BUCKET);
    status = broadcast_bucket(job, &exchange, bucket);
    first += bucket.tensors.length;
  }
  tn_temporaries_release(watermark);
  return status;
}

tensor_status tn_broadcast_parameters(tn_tensors parameters, int32_t root) {
  tn_job job;
  TN_TRY(tn_find_job(&job));
  bool was_suspended = tn_suspend_recording();
  tensor_status status = broadcast_list(&job, parameters, root);
  tn_resume_recording(was_suspended);
  return status;
}

// ---- Each from its owner ----

typedef struct {
  tn_tensors tensors;
  const int32_t *owners;
  tn_dtype dtype;  // of those that travel now
} shares;

static int64_t count_of_share(const shares *self, int32_t rank) {
  int64_t count = 0;
  for (int32_t i = 0; i < self->tensors.length; i++) {
    if (self->owners[i] == rank && self->tensors.items[i]->dtype == self->dtype)
      count += self->tensors.items[i]->layout.count;
  }
  return count;
}

static tensor_status copy_share(const shares *self, int32_t rank, tn_tensor *rows, bool is_sent) {
  tn_tensor *row = tn_flattened(tn_range(rows, 0, rank, rank + 1));
  int64_t offset = 0;
  for (int32_t i = 0; i < self->tensors.length; i++) {
    tn_tensor *tensor = self->tensors.items[i];
    if (self->owners[i] != rank || tensor->dtype != self->dtype) continue;
    tn_tensor *part = tn_next_part(row, &offset, tensor);
    TN_TRY(is_sent ? tn_copy_into(part, tensor) : tn_copy_into(tensor, part));
  }
  return TENSOR_OK;
}

static tensor_status gather_shares(const tn_job *job, const shares *self) {
  int64_t longest = 0;
  for (int32_t rank = 0; rank < job->size; rank++) longest = tn_larger(longest, count_of_share(self, rank));
  if (!longest) return TENSOR_OK;
  tn_tensor *rows = tn_empty(TN_LIST(job->size, longest), self->dtype, tn_device(self->tensors.items[0]));
  tn_exchange exchange = {TN_GATHER, .digest = tn_digest_of(self->tensors)};
  for (int32_t i = 0; i < self->tensors.length; i++)
    exchange.digest = tn_mixed_digest(exchange.digest, (uint64_t)self->owners[i]);
  snprintf(exchange.intent, sizeof exchange.intent, "a step of %d sharded parameters", self->tensors.length);
  TN_TRY(tn_run_exchange(job, &exchange, rows && copy_share(self, job->rank, rows, true) == TENSOR_OK ? rows : NULL));
  for (int32_t rank = 0; rank < job->size; rank++) {
    if (rank != job->rank) TN_TRY(copy_share(self, rank, rows, false));
  }
  return TENSOR_OK;
}

tensor_status tn_share_out(tn_tensors tensors, const int32_t *owners) {
  tn_job job;
  TN_TRY(tn_find_job(&job));
  if (tensors.length < 0) return tn_run_exchange(&job, &(tn_exchange){0}, NULL);
  bool was_suspended = tn_suspend_recording();
  size_t watermark = tn_temporaries_watermark();
  tensor_status status = TENSOR_OK;
  for (tn_dtype dtype = 0; dtype < TN_DTYPE_COUNT && status == TENSOR_OK; dtype++) {
    status = gather_shares(&job, &(shares){tensors, owners, dtype});
    tn_temporaries_release(watermark);
  }
  tn_resume_recording(was_suspended);
  return status;
}

// The list is taken from its end, as a backward pass reaches the last layers first.
#include "core/distributed/gradients.h"

#include <string.h>

#include "core/base/arithmetic.h"
#include "core/base/memory.h"
#include "core/distributed/buckets.h"
#include "core/distributed/exchange.h"
#include "core/distributed/likeness.h"
#include "core/distributed/round.h"
#include "core/tape/backward.h"
#include "core/tape/leaf.h"

// Only the last bucket cannot overlap the pass, so even a small model has several.
enum { WANTED_BUCKETS = 8, SMALLEST_BUCKET = 256 << 10 };

// What a parameter's gradient was when it went into its bucket.
typedef struct {
  tn_tensor *grad;  // a reference, or NULL
  uint64_t version;
} sighting;

typedef struct {
  tn_pass_listener listener;
  tn_tensors list;  // backwards, and without those that are empty or quantized
  int32_t ready;    // how many of them have their whole gradients
  int32_t sent;     // of the buckets
  // These have room for an item for each parameter.
  tn_round_plan *plan;
  tn_bucket *buckets;
  tn_tensor **sums;  // of each bucket, as references
  sighting *sightings;
  int64_t *counts;
} averaging;

static void plan_buckets(averaging *self) {
  int64_t bytes = 0;
  for (int32_t i = 0; i < self->list.length; i++)
    bytes += self->list.items[i]->layout.count * tn_item_bytes(self->list.items[i]->dtype);
  bytes = tn_smaller(tn_larger(bytes / WANTED_BUCKETS, SMALLEST_BUCKET), TN_LARGEST_BUCKET);
  tn_round_plan *plan = self->plan;
  plan->device = self->list.length ? tn_device(self->list.items[0]) : TENSOR_CPU;
  for (int32_t first = 0; first < self->list.length; first += self->buckets[plan->count++].tensors.length) {
    const tn_bucket bucket = self->buckets[plan->count] = tn_bucket_at(self->list, first, bytes);
    plan->summands[plan->count] = (tn_summand){bucket.count, tn_summed_as(bucket.tensors.items[0]->dtype)};
  }
}

// ---- Sending ----

// NULL if the pass gives it nothing.
static const tn_step *step_for(const tn_plan *plan, tn_tensor *parameter) {
  const tn_entry *entry = plan && tn_requires_grad(parameter) ? tn_entry_of(parameter) : NULL;
  return entry && entry->kind == TN_ENTRY_LEAF ? tn_plan_find(plan, entry) : NULL;
}

static tensor_status fill_part(averaging *self, const tn_plan *plan, int32_t index, tn_tensor *part) {
  sighting *seen = &self->sightings[index];
  TN_TRY(tn_get_grad(self->list.items[index], &seen->grad));
  seen->version = seen->grad ? tn_storage_version(seen->grad->storage) : 0;
  const tn_step *step = step_for(plan, self->list.items[index]);
  tn_tensor *added = step ? step->grad : NULL;
  self->counts[index] = added || seen->grad;
  return tn_copy_into(part, added && seen->grad ? tn_add(added, seen->grad) : added ?: seen->grad ?: tn_integer(0));
}

static tensor_status send_next(averaging *self, const tn_plan *plan) {
  const tn_tensors members = self->buckets[self->sent].tensors;
  const tn_summand summand = self->plan->summands[self->sent];
  tn_tensor *sums = self->sums[self->sent++] =
      tn_retain(tn_empty(TN_LIST(summand.count), summand.dtype, tn_device(members.items[0])));
  if (!sums) return tn_failure();
  int64_t offset = 0;
  for (tn_tensor *const *each = members.items; each < members.items + members.length; each++) {
    TN_TRY(fill_part(self, plan, (int32_t)(each - self->list.items), tn_next_part(sums, &offset, *each)));
  }
  return tn_send_summand(sums);
}

// A hook, or a pass inside an operation of the caller's, may have added to a gradient that had left already.
static tensor_status check_unchanged(const averaging *self) {
  for (int32_t i = 0; i < self->list.length; i++) {
    tn_tensor *grad;
    TN_TRY(tn_temporary_grad(self->list.items[i], &grad));
    if (grad == self->sightings[i].grad && (!grad || tn_storage_version(grad->storage) == self->sightings[i].version))
      continue;
    return tn_fail(TENSOR_ERROR_TAPE,
                   "the grad of %s was changed during the pass; call backward, and then average_gradients",
                   tn_describe(self->list.items[i]).text);
  }
  return TENSOR_OK;
}

static tensor_status hear(tn_pass_listener *listener, const tn_plan *plan, bool is_over) {
  averaging *self = (averaging *)listener;
  for (const tn_step *step; self->ready < self->list.length; self->ready++) {
    if (!is_over && (step = step_for(plan, self->list.items[self->ready])) && !step->is_complete) break;
  }
  while (self->sent < self->plan->count) {
    const tn_tensors members = self->buckets[self->sent].tensors;
    if (members.items + members.length > self->list.items + self->ready) break;
    size_t watermark = tn_temporaries_watermark();
    tensor_status status = send_next(self, plan);
    tn_temporaries_release(watermark);
    TN_TRY(status);
  }
  return is_over ? check_unchanged(self) : TENSOR_OK;
}

// ---- Receiving ----

// A parameter that has a gradient on no rank keeps none, so that an optimizer passes it by.
static tensor_status set_gradients(const averaging *self, int32_t bucket, int32_t ranks) {
  const tn_tensors members = self->buckets[bucket].tensors;
  int64_t offset = 0;
  for (tn_tensor *const *each = members.items; each < members.items + members.length; each++) {
    tn_tensor *sum = tn_next_part(self->sums[bucket], &offset, *each);
    if (!sum) return tn_failure();
    if (!self->counts[each - self->list.items]) continue;
    tn_tensor *mean = tn_converted(tn_divide(sum, tn_integer(ranks)), (*each)->dtype, tn_device(sum));
    mean = tn_to_device(mean, tn_device(*each));
    TN_TRY(mean ? tn_set_grad(*each, mean) : tn_failure());
  }
  return TENSOR_OK;
}

static tensor_status run_round(averaging *self, const tn_pass_request *pass) {
  TN_TRY(tn_open_round(self->plan));
  tensor_status status = pass ? tn_backward_telling(pass, &self->listener) : hear(&self->listener, NULL, true);
  for (int32_t i = 0; i < self->plan->count && status == TENSOR_OK; i++) status = tn_receive_sum(i, self->sums[i]);
  return tn_close_round(status, self->counts, self->list.length);
}

static tensor_status average(averaging *self, const tn_job *job, const tn_pass_request *pass) {
  plan_buckets(self);
  tensor_status status = run_round(self, pass);
  for (int32_t i = 0; i < self->list.length; i++) tn_release(self->sightings[i].grad);
  for (int32_t i = 0; i < self->sent; i++) {
    size_t watermark = tn_temporaries_watermark();
    if (status == TENSOR_OK) status = set_gradients(self, i, job->size);
    tn_temporaries_release(watermark);
    tn_release(self->sums[i]);
  }
  return status;
}

static tensor_status run(const tn_job *job, tn_tensors parameters, const tn_pass_request *pass) {
  const size_t count = (size_t)parameters.length;
  const size_t bytes =
      count * (sizeof(tn_bucket) + sizeof(sighting) + 3 * sizeof(int64_t)) + tn_round_plan_bytes(parameters.length);
  averaging self = {{hear}, .buckets = tn_allocate(bytes)};
  if (!self.buckets) return tn_open_round(NULL);
  memset(self.buckets, 0, bytes);
  self.sightings = (sighting *)(self.buckets + count);
  self.counts = (int64_t *)(self.sightings + count);
  self.sums = (tn_tensor **)(self.counts + count);
  tn_tensor **backwards = self.sums + count;
  self.plan = (tn_round_plan *)(backwards + count);
  self.list.items = backwards;
  for (size_t i = count; i--;) {
    if (parameters.items[i]->layout.count && !parameters.items[i]->block_type)
      backwards[self.list.length++] = parameters.items[i];
  }
  tensor_status status = average(&self, job, pass);
  tn_free(self.buckets, bytes);
  return status;
}

tensor_status tn_average_gradients(tn_tensors parameters, const tn_pass_request *pass) {
  tn_job job;
  TN_TRY(tn_find_job(&job));
  if (job.size == 1) return parameters.length < 0 ? tn_failure() : pass ? tn_backward(pass) : TENSOR_OK;
  size_t watermark = tn_temporaries_watermark();
  bool was_suspended = tn_suspend_recording();
  tensor_status status = tn_check_alike(parameters);
  tn_resume_recording(was_suspended);
  if (status == TENSOR_OK) status = run(&job, parameters, pass);
  tn_temporaries_release(watermark);
  return status;
}

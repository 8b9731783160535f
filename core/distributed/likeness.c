#include "core/distributed/likeness.h"

#include <stdio.h>
#include <string.h>

#include "core/base/arithmetic.h"
#include "core/base/serial.h"
#include "core/distributed/buckets.h"
#include "core/distributed/exchange.h"
#include "core/distributed/route.h"
#include "core/graph/trace.h"

enum { REMEMBERED_LISTS = 1024, SAMPLED_TENSORS = 8, SAMPLE_LENGTH = 64 };

typedef struct {
  uint64_t identity, digest;
  int32_t length;
} list_facts;

// The identities of the latest lists whose values were found alike. The job's lock guards them.
static uint64_t alike_lists[REMEMBERED_LISTS];
static size_t alike_count;

static tensor_status agree_on_list(tensor_status status, const list_facts *list, bool *is_new) {
  if (!tn_job_enter()) return tn_failure();
  char intent[64];
  snprintf(intent, sizeof intent, "the gradients of %d parameters", list->length);
  tn_proposal proposal = {intent, list->digest, .hint = true};
  for (size_t i = 0; i < alike_count && i < REMEMBERED_LISTS; i++) proposal.hint &= alike_lists[i] != list->identity;
  status = tn_job_agree(status, &proposal);
  *is_new = proposal.greatest_hint;
  tn_job_leave();
  return status;
}

static uint64_t with_values(uint64_t digest, const tn_tensor *values) {
  size_t bytes = (size_t)(values->layout.count * tn_item_bytes(values->dtype));
  for (size_t i = 0; i < bytes; i += sizeof digest) {
    uint64_t word = 0;
    memcpy(&word, tn_data(values) + i, bytes - i < sizeof word ? bytes - i : sizeof word);
    digest = tn_mixed_digest(digest, word);
  }
  return digest;
}

static tensor_status compare(tensor_status status, const list_facts *list, uint64_t digest_of_values) {
  if (!tn_job_enter()) return tn_failure();
  tn_proposal proposal = {"a comparison of parameters", .hint = digest_of_values};
  status = tn_job_agree(status, &proposal);
  if (status == TENSOR_OK && proposal.least_hint != proposal.greatest_hint) {
    status = tn_fail(TENSOR_ERROR_ARGUMENT,
                     "the ranks' parameters differ, so each would train a model of its own; call broadcast_parameters "
                     "before the first step");
  }
  if (status == TENSOR_OK) alike_lists[alike_count++ % REMEMBERED_LISTS] = list->identity;
  tn_job_leave();
  return status;
}

// ---- In a graph ----

static tensor_status check_sample(const void *settings, const tn_tensor *sample) {
  bool is_new = false;
  TN_TRY(agree_on_list(TENSOR_OK, settings, &is_new));
  if (!is_new) return TENSOR_OK;
  if (tn_device(sample) == TENSOR_CPU) return compare(TENSOR_OK, settings, with_values(1, sample));
  tn_tensor *room = tn_room_for(sample, TENSOR_CPU);
  tensor_status status = room ? tn_move_values(room, sample) : tn_failure();
  status = compare(status, settings, status == TENSOR_OK ? with_values(1, room) : 0);
  tn_release(room);
  return status;
}

// Each run takes the sample, so it is small: the first elements of the largest tensor in each stretch of the list.
static tensor_status record_check(tn_tensors list, const list_facts *facts) {
  static const tn_effect effect = {"compare_parameters", .run = check_sample};
  tn_tensor *sample =
      tn_zeros(TN_LIST(SAMPLED_TENSORS * SAMPLE_LENGTH), TN_F32, list.length ? tn_device(list.items[0]) : TENSOR_CPU);
  if (!sample) return tn_failure();
  const int64_t stretch = tn_divide_up(list.length, SAMPLED_TENSORS);
  for (int64_t first = 0, offset = 0; first < list.length; first += stretch, offset += SAMPLE_LENGTH) {
    tn_tensor *largest = list.items[first];
    for (int64_t i = first; i < tn_smaller(first + stretch, list.length); i++)
      largest = list.items[i]->layout.count > largest->layout.count ? list.items[i] : largest;
    const int64_t length = tn_smaller(largest->layout.count, SAMPLE_LENGTH);
    TN_TRY(tn_copy_into(tn_range(sample, 0, offset, offset + length),
                        tn_abs(tn_range(tn_flattened(largest), 0, 0, length))));
  }
  return tn_apply_effect(&effect, facts, sizeof *facts, sample);
}

// ---- Now ----

static tensor_status digest_values(tn_tensors list, uint64_t *digest) {
  for (int32_t first = 0; first < list.length;) {
    size_t watermark = tn_temporaries_watermark();
    tn_bucket bucket = tn_bucket_at(list, first, TN_LARGEST_BUCKET);
    const tn_tensor *values = tn_filled_bucket(bucket, TENSOR_CPU);
    if (values) *digest = with_values(*digest, values);
    tn_temporaries_release(watermark);
    if (!values) return tn_failure();
    first += bucket.tensors.length;
  }
  return TENSOR_OK;
}

tensor_status tn_check_alike(tn_tensors list) {
  list_facts facts = {tn_deferral_now() ? tn_new_serial() : 1, list.length < 0 ? 0 : tn_digest_of(list), list.length};
  if (tn_deferral_now()) return list.length < 0 ? tn_failure() : record_check(list, &facts);
  for (int32_t i = 0; i < list.length; i++) facts.identity = tn_mixed_digest(facts.identity, list.items[i]->id);
  bool is_new = false;
  TN_TRY(agree_on_list(list.length < 0 ? tn_failure() : TENSOR_OK, &facts, &is_new));
  if (!is_new) return TENSOR_OK;
  uint64_t digest = 1;
  tensor_status status = digest_values(list, &digest);
  return compare(status, &facts, digest);
}

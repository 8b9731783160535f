// An optimizer whose ranks each keep the state of some of the parameters, and update those for all.
#include <stdio.h>
#include <string.h>

#include "core/dispatch/operands.h"
#include "core/distributed/collectives.h"
#include "core/distributed/job.h"
#include "core/graph/trace.h"
#include "core/train/optimizer.h"

enum { NO_KEEPER = -1 };

static int64_t weight_of(const tn_parameter *parameter) {
  const tn_tensor *tensor = parameter->slots[TN_SLOT_PARAMETER];
  return tensor->block_type ? 0 : tensor->layout.count;
}

static int32_t lightest_rank(const tn_optimizer *self, const int64_t *loads) {
  int32_t lightest = 0;
  for (int32_t rank = 1; rank < self->ranks; rank++) lightest = loads[rank] < loads[lightest] ? rank : lightest;
  return lightest;
}

// The largest that is left goes to the rank that has least. Every rank comes to the same choice.
void tn_choose_keepers(tn_optimizer *self, size_t first) {
  tn_parameter *const all = self->parameters.items, *const end = all + self->parameters.count;
  if (!self->ranks || first == self->parameters.count) return;
  int64_t loads[self->ranks];
  memset(loads, 0, sizeof loads);
  for (tn_parameter *each = all; each < end; each++) {
    if (each < all + first) loads[each->keeper] += weight_of(each);
    if (each >= all + first) each->keeper = NO_KEEPER;
  }
  for (size_t left = self->parameters.count - first; left; left--) {
    tn_parameter *largest = all + first;
    for (tn_parameter *each = largest; each < end; each++) {
      if (each->keeper == NO_KEEPER && (largest->keeper != NO_KEEPER || weight_of(each) > weight_of(largest)))
        largest = each;
    }
    largest->keeper = lightest_rank(self, loads);
    loads[largest->keeper] += weight_of(largest);
  }
}

tensor_status tn_shard_optimizer(tn_optimizer *self) {
  if (!tn_has_fused_step(self->kind))
    return tn_fail(TENSOR_ERROR_ARGUMENT, "only sgd, adam, adamw and rmsprop can be sharded");
  if (self->ranks) return TENSOR_OK;
  if (self->is_in_a_graph)
    return tn_fail(TENSOR_ERROR_GRAPH, "a graph holds this optimizer's step, with all of its state");
  tn_job job;
  TN_TRY(tn_find_job(&job));
  if (job.size == 1) return TENSOR_OK;
  self->rank = job.rank, self->ranks = job.size;
  tn_choose_keepers(self, 0);
  for (size_t i = 0; i < self->parameters.count; i++) {
    tn_parameter *parameter = tn_parameter_at(self, i);
    if (tn_is_kept_here(self, parameter)) continue;
    for (tn_slot_id slot = TN_SLOT_PARAMETER + 1; slot < TN_SLOT_COUNT; slot++)
      tn_replace(&parameter->slots[slot], NULL);
    tn_replace(&parameter->steps, NULL);
  }
  return TENSOR_OK;
}

typedef struct {
  int64_t count;
  uint64_t digest;
} step_facts;

static tensor_status agree_now(const void *settings, const tn_tensor *token) {
  (void)token;
  const step_facts *facts = settings;
  if (!tn_job_enter()) return tn_failure();
  char intent[64];
  (void)snprintf(intent, sizeof intent, "gradients for %d sharded parameters", (int)facts->count);
  const tensor_status status = tn_job_agree(TENSOR_OK, &(tn_proposal){intent, .digest = facts->digest});
  tn_job_leave();
  return status;
}

tensor_status tn_agree_on_step(const tn_optimizer *self, int32_t count, uint64_t digest) {
  static const tn_effect effect = {"agree_on_step", .run = agree_now};
  const step_facts facts = {count, digest};
  if (!self->ranks) return TENSOR_OK;
  if (!tn_deferral_now()) return agree_now(&facts, NULL);
  const tn_tensor *token = tn_zeros(TN_LIST(1), TN_U8, TENSOR_CPU);  // a node has to have an output
  return token ? tn_apply_effect(&effect, &facts, sizeof facts, token) : tn_failure();
}

// ---- Gathering. A rank that fails says so in the next exchange, so there is always one to come. ----

// A row for each parameter, with its count of steps and then 1 for each other slot that it has.
static tn_tensor *own_table(const tn_optimizer *self) {
  tn_tensor *table = tn_zeros(TN_LIST((int64_t)self->parameters.count, TN_SLOT_COUNT), TN_I64, TENSOR_CPU);
  for (size_t i = 0; table && i < self->parameters.count; i++) {
    const tn_parameter *parameter = tn_parameter_at(self, i);
    int64_t *row = (int64_t *)tn_data(table) + i * TN_SLOT_COUNT;
    if (parameter->steps && tn_value_of(parameter->steps, TN_I64, row) != TENSOR_OK) return NULL;
    for (tn_slot_id slot = TN_SLOT_PARAMETER + 1; slot < TN_SLOT_COUNT; slot++)
      row[slot] = parameter->slots[slot] != NULL;
  }
  return table;
}

static tn_optimizer *new_likeness(const tn_optimizer *self) {
  const size_t bytes = self->parameters.count * sizeof(tn_parameter);
  tn_tensor *room = tn_empty(TN_LIST((int64_t)(sizeof *self + bytes)), TN_U8, TENSOR_CPU);
  if (!room) return NULL;
  tn_optimizer *likeness = memcpy(tn_data(room), self, sizeof *self);
  likeness->parameters.items = likeness + 1;
  if (bytes) memcpy(likeness + 1, self->parameters.items, bytes);
  return likeness;
}

// It travels through the host, where there is more room for all of it.
static tn_tensor *slot_from_keeper(const tn_parameter *parameter, tn_slot_id slot, bool has_failed) {
  const tn_tensor *tensor = parameter->slots[TN_SLOT_PARAMETER];
  tn_shape shape = tn_shape_of(&tensor->layout);
  tn_tensor *own = has_failed               ? NULL
                   : parameter->slots[slot] ? tn_to_device(parameter->slots[slot], TENSOR_CPU)
                                            : tn_empty(tn_sizes(&shape), tn_working_dtype(tensor->dtype), TENSOR_CPU);
  return tn_broadcast_from(own, parameter->keeper);
}

const tn_optimizer *tn_with_all_state(const tn_optimizer *self, bool keeps) {
  if (!self->ranks) return self;
  tn_optimizer *likeness = new_likeness(self);
  tn_tensor *table = tn_all_reduce(likeness ? own_table(self) : NULL, TN_ALL_SUM);
  if (!table || !likeness) return NULL;
  bool has_failed = false;
  for (size_t i = 0; i < self->parameters.count; i++) {
    tn_parameter *parameter = tn_parameter_at(likeness, i);
    const int64_t *row = (const int64_t *)tn_data(table) + i * TN_SLOT_COUNT;
    has_failed = has_failed || !(parameter->steps = tn_integer(*row));
    for (tn_slot_id slot = TN_SLOT_PARAMETER + 1; slot < TN_SLOT_COUNT; slot++) {
      if (!row[slot]) continue;
      const size_t watermark = tn_temporaries_watermark();
      if (!(parameter->slots[slot] = slot_from_keeper(parameter, slot, has_failed))) return NULL;
      if (!keeps) parameter->slots[slot] = NULL, tn_temporaries_release(watermark);
    }
  }
  return tn_agree_on(has_failed ? tn_failure() : TENSOR_OK, "an optimizer's state") == TENSOR_OK ? likeness : NULL;
}

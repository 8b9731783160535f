#include "core/distributed/round.h"

#include "core/base/arithmetic.h"
#include "core/base/memory.h"
#include "core/dispatch/operands.h"
#include "core/distributed/exchange.h"
#include "core/distributed/route.h"
#include "core/graph/trace.h"

typedef struct {
  tn_summand summand;
  tn_tensor *room;  // if its vector lies where the transport cannot reach it
} sum;

// The job is reserved while it is open, so its thread uses the transport without the job's lock.
typedef struct {
  sum *sums;  // NULL unless it is open
  int32_t count, sent;
  tn_route route;
  tn_tensor *filler;  // as large as any summand
} open_round;

static _Thread_local open_round current;

static size_t bytes_of_sums(int32_t count) { return ((size_t)count + 1) * sizeof(sum); }

static tensor_status start(const tn_tensor *values, tn_summand summand) {
  return current.route.transport->start_sum(tn_data(values), summand.count * (tn_is_complex(summand.dtype) ? 2 : 1),
                                            tn_real_dtype(summand.dtype));
}

static tensor_status check_open(void) {
  return current.sums ? TENSOR_OK : tn_fail(TENSOR_ERROR_DEVICE, "the averaging has been given up");
}

// ---- The steps ----

static tn_tensor *new_filler(const tn_round_plan *plan) {
  int64_t bytes = 1;
  for (const tn_summand *each = plan->summands; each < plan->summands + plan->count; each++)
    bytes = tn_larger(bytes, each->count * tn_item_bytes(each->dtype));
  return tn_tensor_new(&(tn_layout){.rank = 1, .count = bytes, .axes = {{bytes, 1}}}, TN_U8, plan->device);
}

static tensor_status open_now(const void *settings, const tn_tensor *token) {
  (void)token;
  const tn_round_plan *plan = settings;
  sum *sums = plan ? tn_allocate(bytes_of_sums(plan->count)) : NULL;
  tn_tensor *filler = sums ? new_filler(plan) : NULL;
  tn_route route = {0};
  const tn_job *job = tn_job_enter();
  tensor_status status =
      job ? tn_agree_on_route(job, filler, (tn_proposal){.intent = "a round of sums"}, &route) : tn_failure();
  if (status == TENSOR_OK) tn_job_reserve(true);
  if (job) tn_job_leave();
  if (status == TENSOR_OK && sums) {
    for (int32_t i = 0; i < plan->count; i++) sums[i] = (sum){plan->summands[i], NULL};
    current = (open_round){sums, plan->count, 0, route, tn_retain(route.room ?: filler)};
  } else if (sums) {
    tn_free(sums, bytes_of_sums(plan->count));
  }
  tn_release(route.room);
  tn_release(filler);
  return status;
}

static tensor_status send_now(const void *settings, const tn_tensor *values) {
  (void)settings;
  TN_TRY(check_open());
  sum *next = &current.sums[current.sent];
  if (tn_device(values) != current.route.device) {
    if (!(next->room = tn_room_for(values, current.route.device))) return tn_failure();
    TN_TRY(tn_move_values(next->room, values));
  }
  current.sent++;
  return start(next->room ?: values, next->summand);
}

static tensor_status receive_now(const void *settings, const tn_tensor *values) {
  const int32_t index = *(const int32_t *)settings;
  TN_TRY(check_open());
  if (index == 0) TN_TRY(current.route.transport->finish_sums());
  return current.sums[index].room ? tn_move_values(values, current.sums[index].room) : TENSOR_OK;
}

// Waiting for a GPU shows its faults. Otherwise its optimizer alone would skip the step, and the models would part.
static tensor_status settle_sums(void) {
  tensor_status status = current.route.transport->finish_sums();
  for (; status == TENSOR_OK && current.sent < current.count; current.sent++)
    status = start(current.filler, current.sums[current.sent].summand) ?: current.route.transport->finish_sums();
  const tensor_device_t device = current.route.device;
  return status ?: device == TENSOR_CPU ? TENSOR_OK : tn_device_backend(device)->synchronize(device);
}

// `counts` is NULL in a graph.
static tensor_status close_now(tensor_status status, uint64_t digest, int64_t *counts, int32_t length) {
  if (!current.sums) return status ?: check_open();
  status = settle_sums() ?: status;
  const tn_job *job = tn_job_enter();
  tn_job_reserve(false);
  tn_proposal proposal = {"the end of a round of sums", .hint = digest};
  status = tn_job_agree(status, &proposal);
  if (status == TENSOR_OK && proposal.least_hint != proposal.greatest_hint) {
    status = counts ? job->transport->sum(counts, length, TN_I64)
                    : tn_fail(TENSOR_ERROR_GRAPH,
                              "a parameter has a gradient on some ranks and none on others, which a compiled function "
                              "cannot average; call average_gradients outside it");
  }
  tn_job_leave();
  for (int32_t i = 0; i < current.count; i++) tn_release(current.sums[i].room);
  tn_release(current.filler);
  tn_free(current.sums, bytes_of_sums(current.count));
  current.sums = NULL;
  return status;
}

// ---- Now, or in a graph ----

static void abandon(void) { (void)close_now(tn_error_status(), 0, NULL, 0); }

static tensor_status close_in_graph(const void *settings, const tn_tensor *token) {
  (void)token;
  return close_now(TENSOR_OK, *(const uint64_t *)settings, NULL, 0);
}

// A node has to have an output.
static tensor_status record(const tn_effect *effect, const void *settings, size_t bytes) {
  const tn_tensor *token = tn_zeros(TN_LIST(1), TN_U8, TENSOR_CPU);
  return token ? tn_apply_effect(effect, settings, bytes, token) : tn_failure();
}

tensor_status tn_open_round(const tn_round_plan *plan) {
  static const tn_effect effect = {"open_round", open_now, abandon};
  if (!tn_deferral_now()) return open_now(plan, NULL);
  return plan ? record(&effect, plan, tn_round_plan_bytes(plan->count)) : tn_failure();
}

tensor_status tn_send_summand(const tn_tensor *values) {
  static const tn_effect effect = {"start_sum", .run = send_now};
  return tn_apply_effect(&effect, "", 0, values);
}

tensor_status tn_receive_sum(int32_t index, const tn_tensor *values) {
  static const tn_effect effect = {"finish_sum", .run = receive_now};
  return tn_apply_effect(&effect, &index, sizeof index, values);
}

tensor_status tn_close_round(tensor_status status, int64_t *counts, int32_t length) {
  static const tn_effect effect = {"close_round", .run = close_in_graph};
  uint64_t digest = 1;
  for (int32_t i = 0; i < length; i++) digest = tn_mixed_digest(digest, (uint64_t)counts[i]);
  if (!tn_deferral_now()) return close_now(status, digest, counts, length);
  return status ?: record(&effect, &digest, sizeof digest);
}

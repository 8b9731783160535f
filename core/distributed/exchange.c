#include "core/distributed/exchange.h"

#include "core/distributed/route.h"
#include "core/graph/trace.h"
#include "core/tape/recording.h"

static tensor_status act(const tn_job *job, const tn_transport *by, const tn_exchange *exchange,
                         const tn_tensor *values) {
  int64_t bytes = values->layout.count * tn_item_bytes(values->dtype);
  switch (bytes ? exchange->action : TN_ONLY_AGREE) {
    case TN_SUM_UP: return by->sum(tn_data(values), tn_count_of_reals(values), tn_real_dtype(values->dtype));
    case TN_BROADCAST: return by->broadcast(tn_data(values), bytes, exchange->root);
    case TN_GATHER: return by->gather(tn_data(values), bytes / job->size);
    default: return TENSOR_OK;
  }
}

// A download reports a GPU's earlier fault, so the ranks agree once more after it.
static tensor_status act_through_host(const tn_job *job, const tn_exchange *exchange, const tn_tensor *values,
                                      const tn_tensor *room) {
  TN_TRY(tn_job_agree(room ? tn_move_values(room, values) : TENSOR_OK, &(tn_proposal){.intent = exchange->intent}));
  TN_TRY(act(job, job->transport, exchange, room ?: values));
  return room ? tn_move_values(values, room) : TENSOR_OK;
}

static tensor_status run(const void *settings, const tn_tensor *values) {
  const tn_exchange *exchange = settings;
  const tn_job *job = tn_job_enter();
  if (!job) return tn_failure();
  tn_route route;
  tensor_status status =
      tn_agree_on_route(job, values, (tn_proposal){exchange->intent, .digest = exchange->digest}, &route);
  if (status == TENSOR_OK && values) {
    status = route.has_detour ? act_through_host(job, exchange, values, route.room)
                              : act(job, route.transport, exchange, values);
  }
  tn_job_leave();
  tn_release(route.room);
  return status;
}

// While a graph is built the ranks tell each other nothing, since they may build theirs at different times.
tensor_status tn_run_exchange(const tn_job *job, const tn_exchange *exchange, const tn_tensor *values) {
  static const tn_effect effect = {"exchange", .run = run};
  if (job->size == 1 || (tn_deferral_now() && !(values && values->layout.count)))
    return values ? TENSOR_OK : tn_failure();
  return values ? tn_apply_effect(&effect, exchange, sizeof *exchange, values) : run(exchange, NULL);
}

bool tn_suspend_recording(void) {
  bool was_suspended = tn_recording_state()->is_running;
  tn_recording_state()->is_running = true;
  return was_suspended;
}

void tn_resume_recording(bool was_suspended) { tn_recording_state()->is_running = was_suspended; }

uint64_t tn_digest_of(tn_tensors tensors) {
  uint64_t digest = 1;
  for (tn_tensor *const *each = tensors.items; each < tensors.items + tensors.length; each++) {
    const tn_layout *layout = &(*each)->layout;
    digest = tn_mixed_digest(digest, (uint64_t)layout->rank << 8 | (*each)->dtype);
    for (int axis = 0; axis < layout->rank; axis++) digest = tn_mixed_digest(digest, (uint64_t)layout->axes[axis].size);
  }
  return digest;
}

tensor_status tn_check_root(const tn_job *job, int32_t root) {
  if (root >= 0 && root < job->size) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_INDEX, "the root %d is not among the %d ranks", root, job->size);
}

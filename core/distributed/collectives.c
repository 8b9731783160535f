#include "core/distributed/collectives.h"

#include <stdio.h>

#include "core/dispatch/operands.h"
#include "core/dispatch/promotion.h"
#include "core/distributed/exchange.h"

tensor_status tn_agree_on(tensor_status status, const char *intent) {
  if (tn_deferral_now()) return tn_fail(TENSOR_ERROR_GRAPH, "a graph cannot hold it; call it outside the graph");
  if (!tn_job_enter()) return tn_failure();
  status = tn_job_agree(status, &(tn_proposal){.intent = intent});
  tn_job_leave();
  return status;
}

// A row-major copy or, with `ranks`, room for one from each, of which this rank's is filled.
static tn_tensor *staged(tn_tensor *x, tn_dtype dtype, const tn_job *ranks) {
  tn_shape shape = tn_shape_of(&x->layout);
  if (ranks) tn_shape_insert(&shape, 0, ranks->size);
  tn_tensor *room = tn_empty(tn_sizes(&shape), dtype, tn_device(x));
  tn_tensor *own = ranks ? tn_range(room, 0, ranks->rank, ranks->rank + 1) : room;
  return tn_copy_into(own, x) == TENSOR_OK ? room : NULL;
}

// `values` is NULL if this rank has failed.
static tn_tensor *exchanged(const tn_job *job, tn_exchange exchange, const char *name, tn_tensor *x,
                            tn_tensor *values) {
  if (values) {
    int length = snprintf(exchange.intent, sizeof exchange.intent, "%s of %s%.120s", name,
                          tn_dtype_name(tn_own_dtype(x)), tn_shape_text(&x->layout).text);
    if (exchange.action == TN_BROADCAST)
      snprintf(exchange.intent + length, sizeof exchange.intent - (size_t)length, " from rank %d", exchange.root);
    exchange.digest = tn_digest_of((tn_tensors){&x, 1});
  }
  return tn_run_exchange(job, &exchange, values) == TENSOR_OK ? values : NULL;
}

static tn_tensor *broadcast(const tn_job *job, tn_tensor *x, int32_t root) {
  tn_tensor *values = x && tn_check_root(job, root) == TENSOR_OK ? staged(x, tn_own_dtype(x), NULL) : NULL;
  return exchanged(job, (tn_exchange){TN_BROADCAST, .root = root}, "a broadcast", x, values);
}

static tn_tensor *gather(const tn_job *job, tn_tensor *x, const char *name) {
  return exchanged(job, (tn_exchange){.action = TN_GATHER}, name, x, x ? staged(x, tn_own_dtype(x), job) : NULL);
}

static tn_tensor *sum(const tn_job *job, tn_tensor *x, bool is_mean) {
  tn_dtype dtype = x ? tn_own_dtype(x) : TN_NO_DTYPE;
  if (dtype == TN_BOOL) dtype = TN_I64;
  if (is_mean && !tn_is_inexact(dtype)) dtype = TN_F32;
  tn_tensor *total = exchanged(job, (tn_exchange){.action = TN_SUM_UP}, is_mean ? "a mean" : "a sum", x,
                               x ? staged(x, tn_summed_as(dtype), NULL) : NULL);
  return total ? tn_converted(is_mean ? tn_divide(total, tn_integer(job->size)) : total, dtype, tn_device(total))
               : NULL;
}

// The transports' own extremes would lose a NaN.
static tn_tensor *reduce(const tn_job *job, tn_tensor *x, int32_t reduction) {
  switch (reduction) {
    case TN_ALL_PROD: return tn_prod(gather(job, x, "a product"), TN_LIST(0), false, x ? tn_own_dtype(x) : TN_NO_DTYPE);
    case TN_ALL_MAX: return tn_max(gather(job, x, "a maximum"), TN_LIST(0), false);
    case TN_ALL_MIN: return tn_min(gather(job, x, "a minimum"), TN_LIST(0), false);
    default: return sum(job, x, reduction == TN_ALL_MEAN);
  }
}

static tn_tensor *gather_all(const tn_job *job, tn_tensor *x, int32_t unused) {
  (void)unused;
  return gather(job, x, "a gathering");
}

static tn_tensor *unrecorded(tn_tensor *collective(const tn_job *, tn_tensor *, int32_t), tn_tensor *x,
                             int32_t option) {
  tn_job job;
  if (tn_find_job(&job) != TENSOR_OK) return NULL;
  bool was_suspended = tn_suspend_recording();
  tn_tensor *result = collective(&job, x, option);
  tn_resume_recording(was_suspended);
  return result;
}

tn_tensor *tn_broadcast_from(tn_tensor *x, int32_t root) { return unrecorded(broadcast, x, root); }

tn_tensor *tn_all_reduce(tn_tensor *x, tn_all_reduction reduction) { return unrecorded(reduce, x, reduction); }

tn_tensor *tn_all_gather(tn_tensor *x) { return unrecorded(gather_all, x, 0); }

// One collective on one tensor, in place, either now or as a step of the graph that is being built.
#ifndef TENUTO_CORE_DISTRIBUTED_EXCHANGE_H
#define TENUTO_CORE_DISTRIBUTED_EXCHANGE_H

#include "core/dispatch/op.h"
#include "core/distributed/job.h"

typedef struct {
  enum { TN_ONLY_AGREE, TN_SUM_UP, TN_BROADCAST, TN_GATHER } action;  // the last along the first axis
  int32_t root;
  uint64_t digest;
  char intent[200];
} tn_exchange;

// The values are row-major, or NULL if this rank has failed. It then takes part only to tell the others.
tensor_status tn_run_exchange(const tn_job *job, const tn_exchange *exchange, const tn_tensor *values);

// The first returns what the second is to be given.
bool tn_suspend_recording(void);
void tn_resume_recording(bool was_suspended);

static inline uint64_t tn_mixed_digest(uint64_t digest, uint64_t word) {
  digest = (digest ^ word) * 0x9e3779b97f4a7c15;
  return digest ^ digest >> 32;
}

// Stands for the dtypes and shapes.
uint64_t tn_digest_of(tn_tensors tensors);

tensor_status tn_check_root(const tn_job *job, int32_t root);

// The dtype in which values of `dtype` are added up.
static inline tn_dtype tn_summed_as(tn_dtype dtype) { return tn_is_inexact(dtype) ? tn_working_dtype(dtype) : TN_I64; }

// How many reals they are.
static inline int64_t tn_count_of_reals(const tn_tensor *values) {
  return values->layout.count * (tn_is_complex(values->dtype) ? 2 : 1);
}

#endif

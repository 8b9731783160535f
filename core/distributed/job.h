// This process's place among those that a launcher started together. Without a launcher it is a job of one rank, and
// neither the plug-in nor MPI is loaded.
#ifndef TENUTO_CORE_DISTRIBUTED_JOB_H
#define TENUTO_CORE_DISTRIBUTED_JOB_H

#include "core/distributed/plugin.h"

typedef struct {
  int32_t rank, size;
  const tn_transport *transport;  // the host's, which a job of one rank does not need
} tn_job;

// Joins the job on first use, and holds it for this thread until tn_job_leave. NULL with the error set.
const tn_job *tn_job_enter(void);
void tn_job_leave(void);

// For a caller that only wants to know the rank and the size.
tensor_status tn_find_job(tn_job *job);

// While one thread has the job reserved, no other exchange can begin.
void tn_job_reserve(bool is_reserved);

// What a rank is about to do.
typedef struct {
  const char *intent;
  uint64_t digest;  // stands for whatever else has to be the same everywhere
  uint64_t hint;    // may differ
  // tn_job_agree fills these in.
  uint64_t least_hint, greatest_hint;
} tn_proposal;

// Every exchange begins here, so that a mistake on one rank is an error on all, and no rank waits for ever. `status` is
// how this rank's preparations went.
tensor_status tn_job_agree(tensor_status status, tn_proposal *proposal);

#endif

// The entries that one backward pass will visit. Its counts are its own, so passes on several threads can share
// entries.
#ifndef TENUTO_CORE_TAPE_PLAN_H
#define TENUTO_CORE_TAPE_PLAN_H

#include "core/base/memory.h"
#include "core/tape/entry.h"

enum { TN_NO_STEP = -1 };

typedef struct {
  tn_entry *entry;
  tn_tensor *grad;               // a reference to the sum so far
  int64_t edges[TN_MAX_INPUTS];  // the steps of the entry's edges
  int64_t waiting;               // for this many edges that lead here
  int64_t next_ready;
} tn_step;

// Lists a step for each entry that `first` leads to, its own first. Fails if any lacks what its gradient needs.
tensor_status tn_plan_backward(tn_entry *first, tn_vector *steps);

#endif

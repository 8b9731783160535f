// A round of sums that go on while the ranks work. A rank that fails in the middle of one still owes the others its
// other sums, and sends them with no meaning. So no result may be used until the round has closed well.
//
// A thread opens it, sends each vector in order, receives each, and closes it. A graph may hold all of that.
#ifndef TENUTO_CORE_DISTRIBUTED_ROUND_H
#define TENUTO_CORE_DISTRIBUTED_ROUND_H

#include "core/dispatch/op.h"

typedef struct {
  int64_t count;
  tn_dtype dtype;  // one that tn_summed_as gives
} tn_summand;

typedef struct {
  tensor_device_t device;  // of most of them
  int32_t count;
  tn_summand summands[];  // none of which is empty
} tn_round_plan;

static inline size_t tn_round_plan_bytes(int32_t count) {
  return sizeof(tn_round_plan) + (size_t)count * sizeof(tn_summand);
}

// The plan is NULL after a failure. If this fails, there is no round to close.
tensor_status tn_open_round(const tn_round_plan *plan);

// The vector lasts until the round is closed, and is left alone until it has been received.
tensor_status tn_send_summand(const tn_tensor *values);
tensor_status tn_receive_sum(int32_t index, const tn_tensor *values);

// `status` is how this rank has fared. `counts` has an item for each parameter that is 1 if it has a gradient, which
// becomes more than 0 if any rank's has. A graph cannot learn that, so there the ranks' items have to be the same.
tensor_status tn_close_round(tensor_status status, int64_t *counts, int32_t length);

#endif

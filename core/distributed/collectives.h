// Exchanges of tensors among the ranks of a job. Every rank has to make the same calls in
// the same order, even with a NULL tensor, which stands for an earlier failure. No tape records them, but a graph may
// hold any of them except a barrier.
#ifndef TENUTO_CORE_DISTRIBUTED_COLLECTIVES_H
#define TENUTO_CORE_DISTRIBUTED_COLLECTIVES_H

#include "core/dispatch/op.h"

typedef enum { TN_ALL_SUM, TN_ALL_MEAN, TN_ALL_PROD, TN_ALL_MAX, TN_ALL_MIN } tn_all_reduction;
#define TN_ALL_REDUCTIONS "sum, mean, prod, max, min"

// A barrier, at which a failure of one rank becomes that of all.
tensor_status tn_agree_on(tensor_status status, const char *intent);

// These return temporaries.
tn_tensor *tn_broadcast_from(tn_tensor *x, int32_t root);
tn_tensor *tn_all_reduce(tn_tensor *x, tn_all_reduction reduction);
tn_tensor *tn_all_gather(tn_tensor *x);

// A list of negative length stands for an earlier failure.
tensor_status tn_broadcast_parameters(tn_tensors parameters, int32_t root);

// Gives every rank each tensor as its owner has it.
tensor_status tn_share_out(tn_tensors tensors, const int32_t *owners);

#endif

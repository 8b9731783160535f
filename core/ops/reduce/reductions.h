// What reductions, scans and statistics share.
#ifndef TENUTO_CORE_OPS_REDUCE_REDUCTIONS_H
#define TENUTO_CORE_OPS_REDUCE_REDUCTIONS_H

#include "core/dispatch/op.h"

// How many elements go into each result.
tensor_status tn_reduced_count(const tn_layout *input, tn_list axes, int64_t *count);

// Whether x's device finds a mean or a variance of it in one kernel.
bool tn_has_moment_kernel(const tn_tensor *x);

// Of a sum or product of x. `wanted` may be TN_NO_DTYPE.
tn_dtype tn_total_dtype(const tn_tensor *x, tn_dtype wanted);

// x, cast first if a total in `dtype` would lose some of each element.
tn_tensor *tn_terms_for(tn_tensor *x, tn_dtype dtype);

// The conjugates of a product's terms, in 64 bits: the products of some of them may overflow where the whole does not.
tn_tensor *tn_factors_for_gradient(const tn_backward_call *call);

#endif

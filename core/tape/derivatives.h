// Derivatives that take more than one backward pass, of real tensors. Their results are temporaries. `flags` may have
// TAPE_RECORD, and TAPE_ALLOW_UNUSED for zeros where the output does not depend on an input. No saved value is freed.
#ifndef TENUTO_CORE_TAPE_DERIVATIVES_H
#define TENUTO_CORE_TAPE_DERIVATIVES_H

#include "core/dispatch/op.h"

// One result for each input, with the output's axes and then the input's.
tensor_status tn_jacobian(tn_tensor *output, tn_tensors inputs, uint32_t flags, tn_tensor **results);

// One result for each pair of inputs, row by row.
tensor_status tn_hessian(tn_tensor *output, tn_tensors inputs, uint32_t flags, tn_tensor **results);

// The Jacobian times the tangents, of which each input has one.
tensor_status tn_jvp(tn_tensor *output, tn_tensors inputs, tn_tensors tangents, uint32_t flags, tn_tensor **result);

#endif

// Clipping and scaling the gradients of some leaves, in place and unrecorded.
#ifndef TENUTO_CORE_TRAIN_CLIPPING_H
#define TENUTO_CORE_TRAIN_CLIPPING_H

#include "core/dispatch/op.h"

// Returns the norm that they had, as a temporary.
tn_tensor *tn_clip_grad_norm(tn_tensors leaves, double max_norm, double norm_type);

tensor_status tn_clip_grad_value(tn_tensors leaves, double bound);

// Multiplies them by a float32 of rank 0. Returns a temporary number, which is not finite if one of them is not, or
// perhaps if their sum is not.
tn_tensor *tn_unscale_grads(tn_tensors leaves, tn_tensor *factor);

// Gives new zeros to each leaf that has a gradient.
tensor_status tn_set_grads_to_zeros(tn_tensors leaves);

#endif

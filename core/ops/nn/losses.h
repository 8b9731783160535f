// What the losses share. Tensors are temporaries, and NULL is passed on.
#ifndef TENUTO_CORE_OPS_NN_LOSSES_H
#define TENUTO_CORE_OPS_NN_LOSSES_H

#include "core/dispatch/operands.h"
#include "core/dispatch/pointwise.h"
#include "core/kernels/cross_entropy.h"

static inline tn_tensor *tn_total(tn_tensor *x) { return tn_sum(x, TN_ALL_AXES, false, TN_NO_DTYPE); }

// Losses are found in the working dtype, and only this result is rounded to `dtype`.
tn_tensor *tn_reduced_loss(tn_tensor *losses, int reduction, tn_dtype dtype, tensor_device_t device);

#endif

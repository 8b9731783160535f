// What pointwise operations share.
#ifndef TENUTO_CORE_OPS_ELEMENTWISE_H
#define TENUTO_CORE_OPS_ELEMENTWISE_H

#include "core/op.h"

// Gives the call the shape that its inputs broadcast to. The axes lie in memory in the order of the inputs', so that
// work on a transposed tensor transposes nothing.
tensor_status tn_pointwise_layout(tn_call *call);

#endif

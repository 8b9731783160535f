#ifndef TENUTO_CORE_TAPE_BACKWARD_H
#define TENUTO_CORE_TAPE_BACKWARD_H

#include "core/tensor/tensor.h"

// Adds to the gradient of each leaf that `output` depends on or, if it fails, of none. `upstream` may be NULL for an
// output of one real element. `flags` are those of tape_backward_with.
tensor_status tn_backward(tn_tensor *output, tn_tensor *upstream, uint32_t flags);

#endif

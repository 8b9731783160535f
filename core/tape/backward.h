// The two uses of a pass.
#ifndef TENUTO_CORE_TAPE_BACKWARD_H
#define TENUTO_CORE_TAPE_BACKWARD_H

#include "core/tape/pass.h"

// Adds to the gradient of each leaf that the outputs depend on or, if it fails, of none.
tensor_status tn_backward_telling(const tn_pass_request *request, tn_pass_listener *listener);
static inline tensor_status tn_backward(const tn_pass_request *request) { return tn_backward_telling(request, NULL); }

// Gives the gradient of each input as a temporary, or NULL for one that is unused, and changes no leaf.
tensor_status tn_backward_to(const tn_pass_request *request, tn_tensors inputs, tn_tensor **grads);

#endif

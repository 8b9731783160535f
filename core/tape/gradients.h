// Runs the gradients of one recorded operation.
#ifndef TENUTO_CORE_TAPE_GRADIENTS_H
#define TENUTO_CORE_TAPE_GRADIENTS_H

#include "core/tape/entry.h"

// Fails if the entry's saved values are gone or have changed.
tensor_status tn_check_saved(tn_entry *entry);

// Gives a temporary for each of the entry's edges. `flags` are those of tape_backward_with.
tensor_status tn_run_gradients(tn_entry *entry, tn_tensor *grad, uint32_t flags, tn_tensor **by_edge);

// Gives a gradient the shape, dtype and device of the entry's tensor, as a temporary: it undoes broadcasting and
// promotion.
tn_tensor *tn_fit_gradient(tn_tensor *grad, const tn_entry *entry);

#endif

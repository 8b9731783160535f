// Leaves: the tensors in which gradients collect.
#ifndef TENUTO_CORE_TAPE_LEAF_H
#define TENUTO_CORE_TAPE_LEAF_H

#include "core/tape/entry.h"

tensor_status tn_set_requires_grad(tn_tensor *tensor, bool requires_grad);

// Gives a new reference, or NULL for a tensor that has no gradient.
tensor_status tn_get_grad(tn_tensor *tensor, tn_tensor **grad);

// NULL clears it.
tensor_status tn_set_grad(tn_tensor *tensor, tn_tensor *grad);

typedef struct {
  tn_entry *leaf;
  tn_tensor *grad;  // a reference, which tn_add_to_leaves may replace with another for the caller to release
} tn_contribution;

// Adds to every leaf's gradient or, if it fails, to none.
tensor_status tn_add_to_leaves(tn_contribution *contributions, size_t count);

#endif

// A GPU convolves half floats twice as fast where the channels are last in memory, but a program may count on the
// row-major result of a row-major input, as `view` does. So a storage can be *reordered*: its tensors have the layouts
// of [sample, channel, position], while its memory holds [sample, position, channel].
//
// Maps, reductions, convolution, pooling and their norms are given layouts that describe the memory, and pass the order
// on to their results. Anything else *restores* the storage first, in place. No layer above sees a difference.
#ifndef TENUTO_CORE_DISPATCH_REORDERING_H
#define TENUTO_CORE_DISPATCH_REORDERING_H

#include "core/kernels/backend.h"

// The backend of a GPU, behind functions that do all that. It is ready once tn_start_reordering has returned.
extern tn_backend tn_reordering_backend;
void tn_start_reordering(void);

// For whoever is about to use a locked storage's memory without that backend.
tensor_status tn_restore_storage(tn_storage *storage);

static inline tensor_status tn_restore(const tn_tensor *tensor) {
  return tensor && tensor->storage->order.channels ? tn_restore_storage(tensor->storage) : TENSOR_OK;
}

// For a storage that has been exposed, and so will not be reordered again. It waits for any restoring to end, since
// the caller may already have waited for the elements.
tensor_status tn_restore_for_good(tn_storage *storage);

#endif

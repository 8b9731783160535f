// A GPU convolves half floats twice as fast where the channels are last in memory, but a program may count on the
// row-major result of a row-major input, as `view` does. So a storage can be *reordered*: its tensors have the layouts
// of [sample, channel, position], while its memory holds [sample, position, channel].
//
// Maps, reductions, convolution, pooling and their norms are given layouts that describe the memory, and pass the order
// on to their results. Anything else *restores* the storage first, in place. No layer above sees a difference.
#ifndef TENUTO_CORE_DISPATCH_REORDERING_H
#define TENUTO_CORE_DISPATCH_REORDERING_H

#include "core/kernels/conv.h"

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

// ---- What a graph shares with it ----

typedef struct {
  int64_t channels, positions;  // of each sample
} tn_image_order;

// How many axes after the first are the channels of a fused kernel's result, 0 if that is no image, and -1 for a kernel
// that cannot take memory as it lies. The drivers of the others suit the same calls in any layout.
int tn_channel_axes_of(tn_fused_id id);

tn_image_order tn_order_of_image(const tn_layout *layout, int channel_axes);

static inline bool tn_is_worth_reordering(tn_image_order by) {
  return by.channels > 1 && by.positions > 1 && by.channels * by.positions <= INT32_MAX;
}

// The same elements in reordered memory. There is no such layout if an axis runs from one channel's positions on into
// the next, or from one sample's channels.
bool tn_reorder_layout(const tn_layout *layout, tn_image_order by, tn_layout *result);

#endif

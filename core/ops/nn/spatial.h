// What convolution, pooling and their norms share: tensors of [batch, channels, spatial...], and the arguments that
// have a value for each spatial axis. Tensors are temporaries, and NULL is passed on.
#ifndef TENUTO_CORE_OPS_NN_SPATIAL_H
#define TENUTO_CORE_OPS_NN_SPATIAL_H

#include "core/dispatch/operands.h"
#include "core/kernels/conv.h"

// Of an operation whose family begins with `first`.
static inline int tn_spatial_count(const tn_call *call, int first) { return (int)(call->op - &tn_ops[first]) + 1; }

// Fills the last `count` of TN_SPATIAL_AXES values from a list of one, or of one for each. The rest get `least`, and an
// empty list gives that to all.
tensor_status tn_for_each_spatial(const char *name, tn_list list, int count, int64_t least, int64_t *values);

// Fails unless x has channels, `count` spatial axes, and perhaps a batch.
tensor_status tn_check_spatial_rank(const tn_tensor *x, int count);

// x with a batch axis, which it may lack, and `count` spatial axes that are not empty.
tn_tensor *tn_batched(tn_tensor *x, int count);

// The result for x, without the batch axis if x has none.
static inline tn_tensor *tn_batched_like(tn_tensor *result, const tn_tensor *x) {
  return result && result->layout.rank > x->layout.rank ? tn_select(result, 0, 0) : result;
}

// The size of one of TN_SPATIAL_AXES axes, of which x has only the last.
static inline int64_t tn_spatial_size(const tn_tensor *x, int axis) {
  axis += x->layout.rank - TN_SPATIAL_AXES;
  return axis < 2 ? 1 : tn_size(x, axis);
}

// Whether the channels lie closer together in memory than the spatial axes' elements.
bool tn_is_channels_last(const tn_layout *layout);

// x itself if it is dense in that order, else a copy that is.
tn_tensor *tn_dense_spatial(tn_tensor *x, bool is_channels_last);

tensor_status tn_spatial_layout(tn_layout *layout, tn_list shape, bool is_channels_last);

// x[batch, channels, position].
tn_tensor *tn_flat_spatial(tn_tensor *x);

// Host memory to fill, which is real even while a graph is built.
tn_tensor *tn_new_table(tn_list shape, tn_dtype dtype);

// An uninitialised tensor of x's dtype, whose channels are last if x's are.
tn_tensor *tn_new_spatial(const tn_tensor *x, const tn_shape *shape);

// Fails unless the vector is absent, or has one real value for each channel.
tensor_status tn_check_per_channel(const char *name, const tn_tensor *vector, int64_t channels);

#endif

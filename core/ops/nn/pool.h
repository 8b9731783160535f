// What pooling shares with its form that gives indices. x has a batch. Tensors are temporaries, and NULL is passed on.
#ifndef TENUTO_CORE_OPS_NN_POOL_H
#define TENUTO_CORE_OPS_NN_POOL_H

#include "core/kernels/pool.h"
#include "core/ops/nn/spatial.h"

// These check a caller's arguments, and fill the axes of the settings.
tensor_status tn_slide_windows(const tn_tensor *x, const tn_max_pool_options *options, tn_pool_settings *settings);
tensor_status tn_adapt_windows(const tn_tensor *x, tn_list output_size, tn_pool_settings *settings);

tn_shape tn_pooled_shape(const tn_tensor *x, const tn_pool_settings *settings);

// On the host, the position of each [window, tap]. A short window repeats its last for a maximum, and for a sum goes on
// with the one just past the end.
tn_tensor *tn_tap_positions(const tn_pool_settings *settings, int axis);

// Where the maxima are along the last axis, which is kept: at the first of equals, or at the last NaN.
tn_tensor *tn_winning_taps(tn_tensor *windows);

#endif

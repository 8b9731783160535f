// Kernels over the windows of pool.h, with its settings, for x[sample, channel, position...] of a real dtype.
//
// TN_FUSED_UNFOLD takes x to columns[sample, channel, tap, window], with zeros as padding. Both are row-major.
// TN_FUSED_FOLD is its transpose, which adds each element of the columns to its position.
//
// TN_FUSED_POOL_INDICES takes x to the maxima of TN_FUSED_POOL and to their int64 positions, counted in row-major order
// within a channel. All three are dense, and their channels are first in all or last in all.
#ifndef TENUTO_CORE_KERNELS_WINDOWS_H
#define TENUTO_CORE_KERNELS_WINDOWS_H

#include "core/kernels/pool.h"

// The products over the spatial axes, which stop at INT64_MAX.
typedef struct {
  int64_t positions, windows, taps;
} tn_window_counts;

static inline tn_window_counts tn_count_windows(const tn_pool_settings *settings) {
  tn_window_counts all = {1, 1, 1};
  for (const tn_pool_axis *axis = settings->axes; axis < settings->axes + TN_SPATIAL_AXES; axis++) {
    all.positions = tn_saturating_multiply(all.positions, axis->positions);
    all.windows = tn_saturating_multiply(all.windows, axis->windows);
    all.taps = tn_saturating_multiply(all.taps, axis->taps);
  }
  return all;
}

#endif

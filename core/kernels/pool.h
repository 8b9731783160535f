// TN_FUSED_POOL takes x[sample, channel, position...] to y[sample, channel, window...], the mean or the maximum of
// each window. Both have one real dtype and any layouts. Their spatial axes are the last one to three of the settings'.
// Of equal maxima the first wins, and any NaN wins over what came before it.
//
// For maxima it may have a second output, the choices, which is dense and has y's shape. It holds the winning taps, in
// a form and an order of the backend's own, and is of bytes if they can count a window's taps.
//
// TN_FUSED_POOL_GRADIENT takes y's gradient and those choices to x's gradient. The two suit the same x.
#ifndef TENUTO_CORE_KERNELS_POOL_H
#define TENUTO_CORE_KERNELS_POOL_H

#include "core/kernels/conv.h"

typedef struct {
  int64_t positions, windows;
  int64_t taps;  // or 0 for windows that share out the positions
  int64_t stride, dilation, padding;
} tn_pool_axis;

typedef struct {
  tn_pool_axis axes[TN_SPATIAL_AXES];
  int64_t divisor;  // of every sum, or 0 for the size of its window
  int32_t takes_maximum, counts_padding;
} tn_pool_settings;

// The taps of a window that are not padding.
typedef struct {
  int64_t first, count;
  int64_t size;  // that a mean divides by
} tn_window;

static inline tn_window tn_window_of(const tn_pool_settings *settings, int axis, int64_t window) {
  const tn_pool_axis *own = &settings->axes[axis];
  if (!own->taps) {
    int64_t whole = own->positions / own->windows, rest = own->positions % own->windows;
    int64_t first = window * whole + window * rest / own->windows;
    int64_t count = (window + 1) * whole + tn_divide_up((window + 1) * rest, own->windows) - first;
    return (tn_window){first, count, count};
  }
  int64_t start = window * own->stride - own->padding, skipped = tn_divide_up(tn_larger(-start, 0), own->dilation);
  int64_t count = tn_smaller(own->taps, tn_divide_up(own->positions - start, own->dilation)) - skipped;
  int64_t padded = tn_smaller(own->taps, own->positions + own->padding - start);
  return (tn_window){start + skipped * own->dilation, count, settings->counts_padding ? padded : count};
}

#endif

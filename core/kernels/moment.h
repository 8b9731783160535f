// TN_FUSED_MOMENT takes a real x of any layout, with at least one element, to a statistic over some of its axes, in one
// pass. The output has x's dtype and its other axes, with or without axes of size 1 for those reduced.
#ifndef TENUTO_CORE_KERNELS_MOMENT_H
#define TENUTO_CORE_KERNELS_MOMENT_H

#include "core/kernels/fused.h"

typedef enum {
  TN_MOMENT_MEAN = 1,   // sum(x) / divisor
  TN_MOMENT_VARIANCE,   // sum((x - mean(x))^2) / divisor, as exactly as if the mean were found first
  TN_MOMENT_DEVIATION,  // the square root of that
} tn_moment;

typedef struct {
  double divisor;
  tn_axis_set axes;
  tn_moment moment;
} tn_moment_settings;

#endif

#ifndef TENUTO_CORE_OPS_NN_INTERPOLATE_H
#define TENUTO_CORE_OPS_NN_INTERPOLATE_H

#include "core/dispatch/op.h"
#include "core/kernels/resample.h"

// An axis that resampling leaves as it is.
static inline tn_resample_axis tn_unchanged_axis(int64_t size) {
  return (tn_resample_axis){size, size, .numerator = 1, .denominator = 1, .stretch = 1, .filter = TN_FILTER_FLOOR};
}

// Resamples x[batch, channels, spatial...], whose spatial axes are not empty, by the axes and the filters of the
// settings. Integers are rounded to the nearest that their dtype holds. It returns a temporary, and passes NULL on.
tn_tensor *tn_resampled(tn_tensor *x, tn_resample_settings settings);

#endif

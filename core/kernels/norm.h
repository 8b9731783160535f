// Layer norm along the last axis of x, and RMS norm, which takes the mean to be 0:
//
//   rstd = 1 / sqrt(mean((x - mean)^2) + eps)        y = (x - mean) rstd weight + bias
//
// That holds for any finite x, even if its squares or its sum would overflow. The weight and the bias have real dtypes
// of their own, y and its gradient have x's, and the layouts are any. The arithmetic is in x's working dtype.
//
// TN_FUSED_NORM takes the first three inputs to y and, if they are wanted, the statistics. TN_FUSED_NORM_GRADIENTS
// takes y's gradient in place of the bias, and the statistics. It has an optional output for the gradient of each of
// x, the weight and the bias. The two suit the same x, but an addend needs asking again.
#ifndef TENUTO_CORE_KERNELS_NORM_H
#define TENUTO_CORE_KERNELS_NORM_H

#include "core/kernels/fused.h"

enum {
  TN_NORM_X,           // [..., columns]
  TN_NORM_WEIGHT,      // optional: [columns]
  TN_NORM_BIAS,        // likewise
  TN_NORM_STATISTICS,  // [..., 2] in the working dtype: the mean and rstd
  TN_NORM_ADDEND,      // optional, and like x: it is added to x's gradient, after that has been rounded
  TN_NORM_GRAD = TN_NORM_BIAS,
};

typedef struct {
  double eps;
  int32_t axis_count;  // that have been joined into the columns
  int32_t is_centred;
} tn_norm_settings;

#endif

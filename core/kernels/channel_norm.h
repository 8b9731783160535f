// Batch and group norm of x[sample, channel, position]. Neighbouring channels make a group, and the elements of a group
// in one sample, or in the whole batch, have one mean and one standard deviation:
//
//   y = (x - mean) / sqrt(std^2 + eps) weight + bias
//
// That holds for any finite x, even if its variance would overflow. The mean and std have x's working dtype. Any other
// operand has a real dtype of its own, and the layouts are any.
//
// TN_FUSED_CHANNEL_MOMENTS takes x to the mean and std. TN_FUSED_CHANNEL_NORM takes the inputs below but the last to y.
// TN_FUSED_CHANNEL_NORM_GRADIENT takes them all, and has an optional output for the gradient of each of the first
// three. All three suit the same x.
//
// A call of the first that `updates`, which a backend may decline, has two more outputs: the running mean and variance
// of a batch norm. It moves them by the momentum towards the mean and the unbiased variance.
#ifndef TENUTO_CORE_KERNELS_CHANNEL_NORM_H
#define TENUTO_CORE_KERNELS_CHANNEL_NORM_H

#include "core/kernels/fused.h"

enum {
  TN_CHANNEL_X,
  TN_CHANNEL_WEIGHT,  // optional: [channel]
  TN_CHANNEL_BIAS,    // likewise
  TN_CHANNEL_MEAN,    // a vector, by sample and then by group
  TN_CHANNEL_STD,     // likewise
  TN_CHANNEL_GRAD,    // of y
};

typedef struct {
  double eps, momentum;
  int64_t groups;
  int32_t is_over_batch;
  int32_t has_given_moments;  // which then do not depend on x
} tn_channel_norm_settings;

#endif

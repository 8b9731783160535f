// Convolution, and its two gradients. They relate the input x[sample, group, channel, position...], the weight
// w[group, filter, channel, tap...] and the output y[sample, group, filter, window...]. Each has three spatial axes and
// any layout, and all have one real dtype. x is 0 beyond its edges.
//
// TN_FUSED_CONV                  takes x and w to y, the sum of x w over channels and taps.
// TN_FUSED_CONV_INPUT_GRADIENT   takes dy and w to dx, which is also the transposed convolution.
// TN_FUSED_CONV_WEIGHT_GRADIENT  takes x and dy to dw, the sum of x dy over samples and windows.
//
// The first two may have a third input, a bias [group, filter] or [group, channel] to add to what they give.
//
// TN_FUSED_CONV_LAYER, which a graph makes, is the first with the steps that follow it in a network:
//
//   y = clip((sum + bias - mean) scale / sqrt(variance + eps) + shift + residual, lowest, highest)
//
// It leaves out the steps whose inputs are absent, and rounds to y's dtype only at the end. A NaN is not clipped.
#ifndef TENUTO_CORE_KERNELS_CONV_H
#define TENUTO_CORE_KERNELS_CONV_H

#include "core/base/arithmetic.h"
#include "core/kernels/fused.h"

enum { TN_SPATIAL_AXES = 3, TN_FIRST_SPATIAL = 3, TN_CONV_RANK = TN_FIRST_SPATIAL + TN_SPATIAL_AXES };

// Tap k of window o is at position o * stride + k * dilation - before. A negative `before` skips positions.
typedef struct {
  int64_t stride, dilation, before;
} tn_sliding;

typedef struct {
  tn_sliding axes[TN_SPATIAL_AXES];
  int64_t allows_tf32;  // which a graph reads afresh
} tn_conv_settings;

// The residual has y's shape and dtype. The other optional inputs are [group, filter], of any real dtype.
enum {
  TN_LAYER_X,
  TN_LAYER_W,
  TN_LAYER_BIAS,
  TN_LAYER_MEAN,
  TN_LAYER_VARIANCE,
  TN_LAYER_SCALE,
  TN_LAYER_SHIFT,
  TN_LAYER_RESIDUAL,
};

typedef struct {
  tn_conv_settings conv;
  double eps, lowest, highest;
} tn_conv_layer_settings;

static inline bool tn_is_convolution(tn_fused_id id) {
  return id == TN_FUSED_CONV || id == TN_FUSED_CONV_INPUT_GRADIENT || id == TN_FUSED_CONV_WEIGHT_GRADIENT;
}

// The positions from the lowest to the highest that some windows touch, and those of them that x has.
typedef struct {
  int64_t first, size;
  int64_t first_inside, size_inside;
} tn_reach;

static inline tn_reach tn_reach_of(tn_sliding sliding, int64_t taps, int64_t first_window, int64_t windows,
                                   int64_t positions) {
  tn_reach reach = {.first = first_window * sliding.stride - sliding.before,
                    .size = (windows - 1) * sliding.stride + (taps - 1) * sliding.dilation + 1};
  reach.first_inside = tn_larger(reach.first, 0);
  reach.size_inside = tn_larger(tn_smaller(reach.first + reach.size, positions) - reach.first_inside, 0);
  return reach;
}

#endif

// TN_FUSED_RESAMPLE takes x[sample, channel, input...] to y[sample, channel, output...]. Along each spatial axis an
// output is a weighted sum of neighbouring inputs, its taps. Both have one real dtype, and are dense in the order that
// the settings give. Their spatial axes are the last one to three of the settings'.
//
// The transposed map takes the gradient of y to that of x.
#ifndef TENUTO_CORE_KERNELS_RESAMPLE_H
#define TENUTO_CORE_KERNELS_RESAMPLE_H

#include <math.h>

#include "core/kernels/conv.h"

// The first four take one input, and differ in how they round its coordinate.
typedef enum {
  TN_FILTER_HALF_DOWN,
  TN_FILTER_HALF_UP,
  TN_FILTER_FLOOR,
  TN_FILTER_CEIL,
  TN_FILTER_LINEAR,
  TN_FILTER_CUBIC,
} tn_filter;

// Output i lies at the coordinate (i + before) numerator / denominator + after, where input j lies at j.
typedef struct {
  int64_t inputs, outputs;
  double before, numerator, denominator, after;
  double stretch;  // of the filter: 1, or more for antialiasing
  int64_t filter;
} tn_resample_axis;

typedef struct {
  tn_resample_axis axes[TN_SPATIAL_AXES];
  double cubic_coefficient;  // Keys' a
  int32_t drops_outside;     // taps past the ends. Otherwise the input at that end stands for them.
  int16_t is_transposed, is_channels_last;
} tn_resample_settings;

typedef struct {
  int64_t first, count;
} tn_taps;

static inline double tn_coordinate_of(const tn_resample_axis *axis, int64_t output) {
  return ((double)output + axis->before) * axis->numerator / axis->denominator + axis->after;
}

static inline double tn_filter_radius(const tn_resample_axis *axis) {
  return axis->filter == TN_FILTER_CUBIC ? 2 * axis->stretch : axis->stretch;
}

static inline int64_t tn_most_taps(const tn_resample_axis *axis) {
  if (axis->filter < TN_FILTER_LINEAR) return 1;
  return tn_smaller((int64_t)(2 * tn_filter_radius(axis)) + (axis->stretch > 1), axis->inputs);
}

// NaN gives the lower bound.
static inline double tn_within(double x, double low, double high) { return x > low ? x < high ? x : high : low; }

// The C library's is a call on the oldest processors.
static inline int64_t tn_rounded_down(double x) { return (int64_t)x - ((double)(int64_t)x > x); }

// PyTorch and ONNX Runtime choose in float32, which decides the ties. That cannot count a very long axis.
static inline int64_t tn_nearest_input(const tn_resample_axis *axis, int64_t output) {
  const float scaled = ((float)output + (float)axis->before) * (float)axis->numerator;
  double x = (axis->inputs | axis->outputs) >> 22 ? tn_coordinate_of(axis, output)
                                                  : (double)(scaled / (float)axis->denominator + (float)axis->after);
  x = tn_within(x, 0, (double)(axis->inputs - 1));
  const int64_t whole = (int64_t)x;
  const double rest = x - (double)whole;
  return whole + (axis->filter == TN_FILTER_HALF_DOWN ? rest > 0.5
                  : axis->filter == TN_FILTER_HALF_UP ? rest >= 0.5
                                                      : axis->filter == TN_FILTER_CEIL && rest > 0);
}

static inline double tn_cubic_weight(double distance, double a) {
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return a * (((distance - 5) * distance + 8) * distance - 4);
}

// There is at least one. It writes their weights, for which tn_most_taps is room enough.
__attribute__((always_inline)) static inline tn_taps tn_taps_of(const tn_resample_settings *settings, int along,
                                                                int64_t output, double *weights) {
  const tn_resample_axis *axis = &settings->axes[along];
  if (axis->filter < TN_FILTER_LINEAR) return *weights = 1, (tn_taps){tn_nearest_input(axis, output), 1};
  const int64_t last = axis->inputs - 1;
  const double unbounded = tn_coordinate_of(axis, output);
  if (axis->filter == TN_FILTER_LINEAR && axis->stretch == 1 && unbounded >= 0 && unbounded < (double)last) {
    const int64_t whole = (int64_t)unbounded;
    weights[1] = unbounded - (double)whole, weights[0] = 1 - weights[1];
    return (tn_taps){whole, 1 + (weights[1] > 0)};
  }
  const double radius = tn_filter_radius(axis), shrink = 1 / axis->stretch;
  const double x = tn_within(unbounded, -radius, (double)last + radius);
  const int64_t low = tn_rounded_down(x - radius) + 1, high = -tn_rounded_down(-x - radius) - 1;
  const int64_t first = tn_smaller(tn_larger(low, 0), last);
  const int64_t count = tn_smaller(tn_larger(tn_smaller(high, last) - first, 0) + 1, tn_most_taps(axis));
  double total = 0, sum = 0;
  for (int64_t j = low; j <= high; j++) {
    const double distance = fabs((double)j - x) * shrink;
    double weight =
        axis->filter == TN_FILTER_CUBIC ? tn_cubic_weight(distance, settings->cubic_coefficient) : 1 - distance;
    if (settings->drops_outside && (j < 0 || j > last)) weight = 0;
    const int64_t tap = tn_smaller(tn_larger(j - first, 0), count - 1);
    weights[tap] = sum = tap && tap == j - first ? weight : sum + weight;
    total += weight;
  }
  const bool is_normalised = axis->stretch == 1 && !settings->drops_outside;
  for (int64_t tap = 0; !is_normalised && total != 0 && tap < count; tap++) weights[tap] /= total;
  return (tn_taps){first, count};
}

#endif

// TN_FUSED_GRID_SAMPLE takes x[sample, channel, pixel] and a row-major grid[sample, point, axis] to
// y[sample, channel, point], the image's value at each point. The pixels are those of the settings' sizes, in row-major
// order, and a point has its coordinate along the last of those first. All have one real dtype, and x and y any
// layouts.
//
// TN_FUSED_GRID_SAMPLE_GRADIENTS takes those two inputs and y's gradient. It has an optional output for the gradient of
// each, of which the grid's is row-major. The two suit the same inputs.
#ifndef TENUTO_CORE_KERNELS_GRID_SAMPLE_H
#define TENUTO_CORE_KERNELS_GRID_SAMPLE_H

#include "core/kernels/fused.h"

// The nearest of two is the even one.
typedef enum { TN_SAMPLE_LINEAR, TN_SAMPLE_NEAREST, TN_SAMPLE_CUBIC } tn_sample_mode;

// Beyond the image. A cubic filter applies it to each tap, and the others to the point.
typedef enum { TN_OUTSIDE_ZEROS, TN_OUTSIDE_BORDER, TN_OUTSIDE_REFLECTION } tn_outside;

// -1 and 1 are the image's edges, or the centres of its outer pixels. Or else a coordinate counts pixels.
typedef enum { TN_GRID_TO_EDGES, TN_GRID_TO_CENTRES, TN_GRID_IN_PIXELS } tn_grid_unit;

#define TN_SAMPLE_CUBIC_COEFFICIENT (-0.75)

typedef struct {
  int64_t sizes[TENSOR_MAX_RANK];
  int32_t axes, mode, outside, unit;
} tn_grid_sample_settings;

static inline int tn_sample_taps(const tn_grid_sample_settings *settings) {
  return settings->mode == TN_SAMPLE_NEAREST ? 1 : settings->mode == TN_SAMPLE_LINEAR ? 2 : 4;
}

// The coordinate g is the pixel (g + before) scale + after. A reflection's mirrors are at `mirror` and `span` past it.
typedef struct {
  double before, scale, after, mirror, span;
} tn_grid_axis;

static inline tn_grid_axis tn_grid_axis_of(const tn_grid_sample_settings *settings, int axis) {
  const double size = (double)settings->sizes[axis], between_centres = size > 1 ? size - 1 : 1;
  if (settings->unit == TN_GRID_TO_EDGES) return (tn_grid_axis){1, size / 2, -0.5, -0.5, size};
  if (settings->unit == TN_GRID_TO_CENTRES) return (tn_grid_axis){1, (size - 1) / 2, 0, 0, between_centres};
  return (tn_grid_axis){0, 1, 0, 0, between_centres};
}

#endif

#ifndef TENUTO_BACKENDS_CPU_IMAGE_GRID_SAMPLE_KERNEL_H
#define TENUTO_BACKENDS_CPU_IMAGE_GRID_SAMPLE_KERNEL_H

#include "backends/cpu/runtime/kernels.h"
#include "core/kernels/grid_sample.h"

enum { TN_SAMPLE_POINTS = 128, TN_SAMPLE_AXES = 3, TN_SAMPLE_CORNERS = 16, TN_SAMPLE_GROUP_BYTES = 64 };

// The last is not for the nearest pixel.
typedef enum { TN_SAMPLE_VALUES, TN_SAMPLE_IMAGE_GRADIENT, TN_SAMPLE_GRID_GRADIENT } tn_sample_task;

// Up to TN_SAMPLE_POINTS points of one sample.
typedef struct {
  const tn_grid_sample_settings *settings;
  tn_sample_task task;
  bool is_grouped;  // the channels of both blocks are adjacent, and fill whole groups
  int64_t points, channels, pixels;
  const char *grid;
  tn_block image;   // [pixel, channel]: x, or its gradient to add to
  tn_block values;  // [point, channel]: y, or its gradient
  char *grid_gradient;
} tn_sample_tile;

typedef struct {
  void (*by_dtype[TN_DTYPE_COUNT])(const tn_sample_tile *tile);
} tn_grid_sample_table;

TN_DECLARE_FOR_EACH_ISA(tn_grid_sample_table, tn_grid_sample_kernels)

#endif

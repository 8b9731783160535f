// The transforms of Winograd's F(4x4, 3x3), in float32. A tile is 4 by 4 windows, which reach 6 by 6 positions. With
// the input and the weight taken to 36 points, each point is a matrix product over the channels.
#ifndef TENUTO_BACKENDS_CPU_CONV_WINOGRAD_KERNEL_H
#define TENUTO_BACKENDS_CPU_CONV_WINOGRAD_KERNEL_H

#include "backends/cpu/conv/conv_kernel.h"

enum { TN_TILE_SIDE = 4, TN_POINTS_A_SIDE = 6, TN_POINTS = TN_POINTS_A_SIDE * TN_POINTS_A_SIDE };

// One matrix for each point, whose columns are adjacent. They are at least one vector, or are padded to one.
typedef struct {
  char *data;
  int64_t point_step, row_step, columns;
} tn_points;

// The windows of a block, whose tiles are the rows of such matrices, and the steps of an image that goes with them.
typedef struct {
  int64_t samples, height, width;
  int64_t sample_step, row_step, column_step;
} tn_tile_grid;

// Those that return something say whether all of their sums were finite.
typedef struct {
  // These read whole tiles.
  void (*spread_x)(tn_points to, const char *x, const tn_tile_grid *grid);
  void (*spread_dy)(tn_points to, const char *dy, const tn_tile_grid *grid);
  // Makes one line of 6 points, from a panel that has 9 rows for each channel.
  void (*spread_w)(tn_points to, const char *panel, int64_t channels, int line);
  // Does that for every line, and the products too, with the weight's points in registers. It is for a few tiles, which
  // are the product's rows; its terms are the channels.
  void (*multiply_few)(tn_points sums, tn_points x, const tn_table_product *product);
  int64_t few_tiles;
  // The grid's steps count the epilogue's rows.
  bool (*collect_y)(tn_points from, const tn_conv_epilogue *epilogue, const tn_tile_grid *grid);
  bool (*collect_dw)(tn_points from, char *panel, int64_t channels, bool accumulates);
} tn_winograd_kernel;

TN_DECLARE_FOR_EACH_ISA(tn_winograd_kernel, tn_winograd_kernels)

#endif

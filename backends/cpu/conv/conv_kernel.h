#ifndef TENUTO_BACKENDS_CPU_CONV_CONV_KERNEL_H
#define TENUTO_BACKENDS_CPU_CONV_CONV_KERNEL_H

#include "backends/cpu/runtime/kernels.h"

enum { TN_TILE_ROWS = 6, TN_DEPTHWISE_ROWS = 7, TN_MOST_DEPTHWISE_TAPS = 64 };

// Rows of adjacent elements. All offsets here are in bytes.
typedef struct {
  char *data;
  const int64_t *offsets;
} tn_listed_rows;

// What becomes of finished sums: y = clip((sum + offset) scale + shift + residual), in whole vectors.
typedef struct {
  const char *offsets, *scales, *shifts;  // by column. The last two may both be NULL.
  tn_listed_rows y, residual;             // whose data may be NULL
  bool clips;
  double lowest, highest;
} tn_conv_epilogue;

// A matrix product whose left factor is found through two tables, so that overlapping windows need no copy:
// sums[r, j] = the sum over t of x[rows[r] + terms[t]] panel[t, j].
typedef struct {
  const char *x;
  const int64_t *rows, *terms;
  int64_t row_count, term_count;
  int64_t columns;  // of the panel's that matter
  int64_t step;     // from one row of the panel, or of the sums, to the next
  const char *panel;
  char *sums;
  bool accumulates;                  // it adds what the sums hold
  const tn_conv_epilogue *epilogue;  // which takes the results in place of the sums, or NULL
  const char *ahead;                 // memory that is fetched meanwhile, for the next product
  int64_t ahead_bytes;
} tn_table_product;

typedef struct {
  const uint64_t *is_outside;  // for each row, one bit for each term that lies in the padding, and is read from `zeros`
  const char *zeros;
  int64_t width, stride;  // of a line of windows
  int64_t taps;           // of a line of the filter, if they are adjacent, or else 1
} tn_depthwise_block;

typedef struct {
  int64_t lanes, most_vectors;  // of a vector, and of a panel's row
  void (*multiply)(const tn_table_product *product);
  // Each column has its own x, the j-th item from that place.
  void (*multiply_diagonal)(const tn_table_product *product);
  // The same for any number of columns, from one vector up. It needs an epilogue, and touches no spare column.
  void (*multiply_depthwise)(const tn_table_product *product, const tn_depthwise_block *block);
  // Takes means from the offsets, and divides the scales by sqrt(variance + eps). A negative variance gives NaN.
  void (*fold_moments)(char *offsets, char *scales, const char *means, const char *variances, double eps,
                       int64_t count);
} tn_conv_kernel;

typedef struct {
  tn_conv_kernel by_dtype[TN_DTYPE_COUNT];
} tn_conv_table;

TN_DECLARE_FOR_EACH_ISA(tn_conv_table, tn_conv_kernels)

// Its items of x and of the panel are pairs of bfloat16, and its sums float32. Only some processors have `multiply`.
TN_DECLARE_FOR_EACH_ISA(tn_conv_kernel, tn_conv_pairs_kernel)

#endif

#ifndef TENUTO_BACKENDS_CPU_IMAGE_RESAMPLE_KERNEL_H
#define TENUTO_BACKENDS_CPU_IMAGE_RESAMPLE_KERNEL_H

#include "backends/cpu/runtime/kernels.h"
#include "core/kernels/resample.h"

// The most items in a vector, and rows in a batch.
enum { TN_RESAMPLE_LANES = 16, TN_RESAMPLE_ROWS = 256 };

// The taps of output i begin at firsts[i], and have the weights from starts[i] up to starts[i + 1]. There may be none.
typedef struct {
  int64_t inputs, outputs, most_taps;
  int64_t *firsts, *starts;
  double *weights;
} tn_tap_table;

// Some columns of y, in every row. A row lies along the last spatial axis, and each column has `channels` items.
typedef struct {
  const tn_tap_table *tables;  // for each spatial axis
  const char *x, *x_end;
  tn_dtype x_dtype;
  int64_t channels;
  int64_t begin, end, low, high;  // the columns of y, and those of x that they reach
  char *lines;                    // room for the latter in a batch of rows, then for most_taps columns and two vectors
  char *plan;                     // room for 3 + most_taps vectors for each vector of the former
} tn_resample_strip;

// Some outputs of `count` adjacent signals, which have one spatial axis and a nearest or a plain linear filter. The
// transposed map reads y, and adds to x.
typedef struct {
  char *x, *y;
  int64_t count, begin, end;
} tn_resampled_signals;

typedef struct {
  void (*plan)(const tn_resample_strip *strip);
  // Writes the strip's part of some rows to adjacent items of the working dtype.
  void (*run)(const tn_resample_strip *strip, int64_t first_row, int64_t rows, char *y);
  void (*run_signals)(const tn_resample_settings *settings, tn_resampled_signals all);
} tn_resample_kernel;

typedef struct {
  tn_resample_kernel by_dtype[TN_DTYPE_COUNT];
} tn_resample_table;

TN_DECLARE_FOR_EACH_ISA(tn_resample_table, tn_resample_kernels)

#endif

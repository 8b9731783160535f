#ifndef TENUTO_BACKENDS_CPU_IMAGE_WINDOWS_KERNEL_H
#define TENUTO_BACKENDS_CPU_IMAGE_WINDOWS_KERNEL_H

#include "backends/cpu/runtime/kernels.h"
#include "core/kernels/windows.h"

// A row of windows lies along the last spatial axis. A plane is one channel or, if the channels are last, one sample.
typedef struct {
  const tn_pool_axis *axes;
  const tn_window *windows[TN_SPATIAL_AXES];
  int64_t channels;  // of a plane
  const char *x;
  char *y;
  int64_t *indices;
} tn_pooled_rows;

typedef struct {
  // For one channel. With `folds` it writes x, and else the columns.
  void (*move)(const tn_pool_axis *axes, char *x, char *columns, bool folds);
  void (*find_maxima)(const tn_pooled_rows *all, int64_t begin, int64_t end);
} tn_windows_kernel;

typedef struct {
  tn_windows_kernel by_dtype[TN_DTYPE_COUNT];
} tn_windows_table;

TN_DECLARE_FOR_EACH_ISA(tn_windows_table, tn_windows_kernels)

#endif

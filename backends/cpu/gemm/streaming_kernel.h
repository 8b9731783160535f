// One or two rows of float32 times a large matrix that is read in place, a few of its rows side by side. That is how
// memory delivers it soonest.
#ifndef TENUTO_BACKENDS_CPU_GEMM_STREAMING_KERNEL_H
#define TENUTO_BACKENDS_CPU_GEMM_STREAMING_KERNEL_H

#include "backends/cpu/gemm/panel_kernel.h"

enum { TN_STREAMING_ROWS = 2 };

typedef struct {
  // The rows of b are adjacent elements of that dtype, and n is in whole vectors.
  void (*multiply)(const tn_panel_product *product, tn_dtype dtype);
} tn_streaming_table;

TN_DECLARE_FOR_EACH_ISA(tn_streaming_table, tn_streaming_kernels)

#endif

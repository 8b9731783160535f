// Our own kernel for contractions of real operands. It takes any strides and dtypes, and runs the epilogue, all in one
// launch. It is slower than cuBLAS at the arithmetic itself.
#ifndef TENUTO_BACKENDS_CUDA_GEMM_TILED_PRODUCT_H
#define TENUTO_BACKENDS_CUDA_GEMM_TILED_PRODUCT_H

#include "backends/cuda/runtime/device.h"

typedef struct {
  int m, n;                            // the sides of a tile
  double cycles;                       // that the product should take, where memory is no limit
  bool is_scattered[TN_FACTOR_COUNT];  // adjacent threads would not reach adjacent elements
} tn_tiling;

// Orders the contraction's loops for the kernel, and may transpose it.
tn_tiling tn_arrange_tiles(const tn_gpu *gpu, tn_contraction *contraction);

// It clears the contraction's epilogue if it has run it.
tensor_status tn_tiled_product(tn_gpu *gpu, tn_contraction *contraction, const tn_tiling *tiling);

#endif

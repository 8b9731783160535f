// out = x w^T, for a w of quantized blocks. The plug-in has defined Block, its unpack and PARTS, and ROWS.
// A warp takes one row of w and up to ROWS rows of x. Each thread unpacks sixteen values at a time into its registers.
#include "core/quant/unpacking.h"

struct Arguments {
  float *out;
  const char *w;
  const float *x;
  int64_t out_stride, w_stride, x_stride, m, n, parts;  // of a row
};

enum { WARP = 32, WARPS = BLOCK_THREADS / WARP };

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_quantized_product(const Arguments arguments) {
  Index tasks = (arguments.m + ROWS - 1) / ROWS * arguments.n, stride = (Index)gridDim.x * WARPS;
  int lane = threadIdx.x % WARP;
  for (Index task = (Index)blockIdx.x * WARPS + threadIdx.x / WARP; task < tasks; task += stride) {
    Index column = task % arguments.n, first = task / arguments.n * ROWS;
    int rows = (int)smaller<Index>(ROWS, arguments.m - first);
    const Block *blocks = (const Block *)(arguments.w + column * arguments.w_stride);
    float sums[ROWS] = {};
    for (Index part = lane; part < arguments.parts; part += WARP) {
      float weights[TN_PART_LENGTH];
      unpack(blocks + part / PARTS, (int)(part % PARTS), weights);
      TN_UNROLL
      for (int row = 0; row < ROWS; row++) {
        if (row >= rows) continue;
        const float *x = arguments.x + (first + row) * arguments.x_stride + part * TN_PART_LENGTH;
        TN_UNROLL
        for (int i = 0; i < TN_PART_LENGTH; i++) sums[row] = fmaf(weights[i], x[i], sums[row]);
      }
    }
    TN_UNROLL
    for (int row = 0; row < ROWS; row++) {
      if (row >= rows) continue;
      TN_UNROLL
      for (int distance = WARP / 2; distance; distance /= 2)
        sums[row] += __shfl_xor_sync(0xffffffff, sums[row], distance);
      if (lane == 0) arguments.out[(first + row) * arguments.out_stride + column] = sums[row];
    }
  }
}

#include "backends/cpu/gemm/streaming_kernel.h"

#include "backends/cpu/runtime/floats.inc"

enum { MOST_STREAMS = 8 };

#define EACH(index, count) TN_UNROLL for (int index = 0; index < (count); index++)

INLINE void add_rows(const tn_dtype dtype, const int rows, const int streams, const tn_panel_product *product,
                     int64_t first) {
  const char *b = product->b.data + first * product->b.row_step;
  const int64_t n = product->n, b_step = product->b.row_step;
  const bool accumulates = product->accumulates || first;
  float a[TN_STREAMING_ROWS][MOST_STREAMS], *c[TN_STREAMING_ROWS];
  EACH(row, rows) {
    c[row] = (float *)(product->c + row * product->c_step);
    EACH(i, streams) a[row][i] = ((const float *)(product->a + row * product->a_step))[first + i];
  }
  for (int64_t column = 0; column < n; column += LANES) {
    floats sums[TN_STREAMING_ROWS] = {0};
    EACH(i, streams) {
      const floats loaded = load_floats(b + i * b_step, column, dtype);
      EACH(row, rows) sums[row] += a[row][i] * loaded;
    }
    EACH(row, rows) * (floats *)(c[row] + column) = accumulates ? *(floats *)(c[row] + column) + sums[row] : sums[row];
  }
}

INLINE void multiply_rows(const tn_dtype dtype, const int rows, const tn_panel_product *product) {
  const int streams = dtype == TN_F32 ? MOST_STREAMS / 2 : MOST_STREAMS;
  int64_t first = 0;
  for (; first + streams <= product->steps; first += streams) add_rows(dtype, rows, streams, product, first);
  for (; first < product->steps; first++) add_rows(dtype, rows, 1, product, first);
}

INLINE void multiply_dtype(const tn_dtype dtype, const tn_panel_product *product) {
  product->m == 1 ? multiply_rows(dtype, 1, product) : multiply_rows(dtype, 2, product);
}

static void multiply(const tn_panel_product *product, tn_dtype dtype) {
  switch (dtype) {
    case TN_F16: return multiply_dtype(TN_F16, product);
    case TN_BF16: return multiply_dtype(TN_BF16, product);
    default: return multiply_dtype(TN_F32, product);
  }
}

const tn_streaming_table FOR_ISA(tn_streaming_kernels) = {multiply};

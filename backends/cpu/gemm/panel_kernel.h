// Kernels for products of plain matrices whose b is packed into panels.
//
// They take steps along k. In each, a row of a gives one 32-bit word, and a panel one row. A word is a float32, or else
// two or four neighbours along k for the processor's dot products. Whatever a last word lacks is zeros.
#ifndef TENUTO_BACKENDS_CPU_GEMM_PANEL_KERNEL_H
#define TENUTO_BACKENDS_CPU_GEMM_PANEL_KERNEL_H

#include "backends/cpu/runtime/kernels.h"
#include "core/base/arithmetic.h"

enum { TN_WORD_BYTES = 4, TN_MICROTILE_ROWS = 6 };

typedef struct {
  char *data;
  int64_t row_step, panel_step;
} tn_panels;

// Runs of memory that the next product needs. This one fetches them a few lines at a time, between its steps.
typedef struct {
  const char *start;
  int64_t runs, run_bytes, run_step;
} tn_runs;

// For kernels whose lookahead is a list of lines.
static inline void tn_prefetch_share(tn_prefetch *prefetch) {
  const int64_t *line = prefetch->next, *end = line + tn_smaller(prefetch->share, prefetch->end - line);
  for (; line < end; line++) __builtin_prefetch(*(const void *const *)line, 0, 2);
  prefetch->next = end;
}

// c = a b, or c += a b. The rows of a and c are adjacent words.
typedef struct {
  int64_t m, n, steps;
  const char *a;
  int64_t a_step;
  tn_panels b;  // which is read in whole vectors
  char *c;
  int64_t c_step;
  bool accumulates;
  const int32_t *row_addends;  // for integers, or NULL
  tn_runs ahead;
  // For pairs of bfloat16, where n is in whole vectors: unless its data is NULL, the result goes here and not to c.
  tn_block narrow_c;
} tn_panel_product;

typedef struct {
  tn_dtype a, b;  // the elements of a's words, and of the panels
  int64_t group;  // the elements of k in one step
  int64_t lanes, panel_columns;
  void (*multiply)(const tn_panel_product *product);
  // Makes whole panels, with room for an even number of rows, of a block whose rows or columns are adjacent elements.
  // That has the panels' dtype or, for integers, any of one byte. A byte of the other signedness is moved by 128.
  void (*pack)(tn_panels to, tn_block from, tn_dtype dtype, int64_t k, int64_t n);
} tn_panel_kernels;

// For float32 rows of a, by the dtype of b.
typedef struct {
  tn_panel_kernels f32, f16, bf16;
} tn_float_panel_table;

// By the dtype of a, for either dtype of b. They have no functions where the processor has nothing to gain.
typedef struct {
  tn_panel_kernels i8, u8;
  // The sum of each row of bytes, times a factor.
  void (*sum_rows)(int32_t *sums, tn_block rows, tn_dtype dtype, int64_t m, int64_t k, int32_t factor);
} tn_byte_panel_table;

TN_DECLARE_FOR_EACH_ISA(tn_float_panel_table, tn_float_panel_kernels)
TN_DECLARE_FOR_EACH_ISA(tn_byte_panel_table, tn_byte_panel_kernels)
// For two operands of bfloat16. It has no functions unless the processor has their dot products.
TN_DECLARE_FOR_EACH_ISA(tn_panel_kernels, tn_bfloat16_panel_kernels)

#endif

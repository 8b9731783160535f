// Pairs of bfloat16 times panels of such pairs, with the processor's dot products.
#include "backends/cpu/gemm/panel_words.inc"

#ifdef __AVX512BF16__
#include "backends/cpu/runtime/bfloat16.inc"

typedef floats sums;
enum { HAS_ROW_ADDENDS = false };

#define unit_of(form) ((int64_t)TN_WORD_BYTES)
#define load_panel(form, row, vector) ((const words *)(row))[vector]

INLINE sums add_step(const int form, sums sum, words a, words b) {
  (void)form;
  sum = add_pair_products(sum, a, b);
  SETTLE(sum);
  return sum;
}

#define NARROWS 1

INLINE void store_narrowed(char *row, int vector, sums x) {
  const pairs both = narrowed(x, x);
  memcpy(row + vector * VECTOR_BYTES / 2, &both, VECTOR_BYTES / 2);
}

// clang-format off
#include "backends/cpu/gemm/panel_microtiles.inc"
#include "backends/cpu/gemm/panel_packing.inc"
// clang-format on

static void pack_pairs(tn_panels to, tn_block from, tn_dtype dtype, int64_t k, int64_t n) {
  (void)dtype;
  pack((packing){2, 2, .group = 2}, to, from, k, n);
}

DEFINE_MULTIPLY(pairs, 0)

const tn_panel_kernels FOR_ISA(tn_bfloat16_panel_kernels) = {TN_BF16, TN_BF16,        2,         LANES,
                                                             PANEL,   multiply_pairs, pack_pairs};
#else
const tn_panel_kernels FOR_ISA(tn_bfloat16_panel_kernels) = {0};
#endif

// Float32 times panels of float32, or of half floats that are widened as they are loaded.
#include "backends/cpu/gemm/panel_words.inc"

typedef floats sums;
enum { HAS_ROW_ADDENDS = false };

// A form is the dtype of the panels.
INLINE int64_t unit_of(const int form) { return form == TN_F32 ? 4 : 2; }

INLINE words load_panel(const int form, const char *row, int vector) {
  return (words)load_floats(row, (int64_t)vector * LANES, (tn_dtype)form);
}

// The compiler's own choice of form for a fused operation costs it moves between registers.
INLINE sums add_step(const int form, sums sum, words a, words b) {
  (void)form;
#ifdef __FMA__
  __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#else
  sum += (floats)a * (floats)b;
  SETTLE(sum);
#endif
  return sum;
}

// clang-format off
#include "backends/cpu/gemm/panel_microtiles.inc"
#include "backends/cpu/gemm/panel_packing.inc"
// clang-format on

static void pack_floats(tn_panels to, tn_block from, tn_dtype dtype, int64_t k, int64_t n) {
  dtype == TN_F32 ? pack((packing){4, 4, .group = 1}, to, from, k, n)
                  : pack((packing){2, 2, .group = 1}, to, from, k, n);
}

#define KERNELS(name, dtype) {TN_F32, dtype, 1, LANES, PANEL, multiply_##name, pack_floats}

DEFINE_MULTIPLY(f32, TN_F32)
DEFINE_MULTIPLY(bf16, TN_BF16)
#if defined(__F16C__) || defined(__aarch64__)
DEFINE_MULTIPLY(f16, TN_F16)
#else
#define multiply_f16 NULL  // with no instruction to widen them, they are better staged
#endif

const tn_float_panel_table FOR_ISA(tn_float_panel_kernels) = {KERNELS(f32, TN_F32), KERNELS(f16, TN_F16),
                                                              KERNELS(bf16, TN_BF16)};

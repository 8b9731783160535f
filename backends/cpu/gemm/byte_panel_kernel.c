// Bytes times bytes, with exact int32 sums that wrap.
#include "backends/cpu/gemm/panel_words.inc"

#if defined(__x86_64__) && !defined(__F16C__)
#include <emmintrin.h>
#endif

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__) || defined(__ARM_FEATURE_DOTPROD)
#define HAS_BYTE_DOTS
#endif

#if defined(HAS_BYTE_DOTS) || defined(__x86_64__)
typedef words sums;
enum { HAS_ROW_ADDENDS = true };

#define unit_of(form) ((int64_t)TN_WORD_BYTES)
#define load_panel(form, row, vector) ((const words *)(row))[vector]

// A form is the dtype of a. x86's dot products take bytes of unlike signedness, and Arm's of like. Without those, a
// word has two bytes in 16 bits each, since x86's sums of two products of bytes would saturate.
INLINE sums add_step(const int form, sums sum, words a, words b) {
  __attribute__((unused)) const words unsigned_bytes = form == TN_U8 ? a : b, signed_bytes = form == TN_U8 ? b : a;
#if defined(__AVX512VNNI__)
  sum = (sums)_mm512_dpbusd_epi32((__m512i)sum, (__m512i)unsigned_bytes, (__m512i)signed_bytes);
#elif defined(__AVXVNNI__)
  sum = (sums)_mm256_dpbusd_epi32((__m256i)sum, (__m256i)unsigned_bytes, (__m256i)signed_bytes);
#elif defined(__ARM_FEATURE_DOTPROD)
  sum = form == TN_U8 ? (sums)vdotq_u32((uint32x4_t)sum, (uint8x16_t)a, (uint8x16_t)b)
                      : (sums)vdotq_s32((int32x4_t)sum, (int8x16_t)a, (int8x16_t)b);
#elif defined(__AVX512F__)
  sum += (sums)_mm512_madd_epi16((__m512i)a, (__m512i)b);
#elif defined(__AVX2__)
  sum += (sums)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#else
  sum += (sums)_mm_madd_epi16((__m128i)a, (__m128i)b);
#endif
  SETTLE(sum);
  return sum;
}

// clang-format off
#include "backends/cpu/gemm/panel_microtiles.inc"
#include "backends/cpu/gemm/panel_packing.inc"
// clang-format on

#ifdef HAS_BYTE_DOTS
#ifdef __x86_64__
#define PARTNER(dtype) ((dtype) == TN_U8 ? TN_I8 : TN_U8)
#else
#define PARTNER(dtype) (dtype)
#endif

__attribute__((noinline)) static void pack_quads(tn_panels to, tn_block from, bool moves, int64_t k, int64_t n) {
  pack((packing){1, 1, .group = 4, .flips = moves ? 0x80808080 : 0}, to, from, k, n);
}

static void pack_for_i8(tn_panels to, tn_block from, tn_dtype dtype, int64_t k, int64_t n) {
  pack_quads(to, from, dtype != PARTNER(TN_I8), k, n);
}

static void pack_for_u8(tn_panels to, tn_block from, tn_dtype dtype, int64_t k, int64_t n) {
  pack_quads(to, from, dtype != PARTNER(TN_U8), k, n);
}

static void sum_rows(int32_t *totals, tn_block rows, tn_dtype dtype, int64_t m, int64_t k, int32_t factor) {
  // Flipping the sign bit makes a signed byte an unsigned one that is 128 greater.
  const uint8_t flip = dtype == TN_I8 ? 0x80 : 0;
  for (int64_t row = 0; row < m; row++, rows.data += rows.row_step) {
    int32_t total = 0;
    for (int64_t i = 0; i < k; i++) total += (uint8_t)(rows.data[i] ^ flip);
    totals[row] = (total - flip * (int32_t)k) * factor;
  }
}

DEFINE_MULTIPLY(i8, TN_I8)
DEFINE_MULTIPLY(u8, TN_U8)

const tn_byte_panel_table FOR_ISA(tn_byte_panel_kernels) = {
    {TN_I8, PARTNER(TN_I8), 4, LANES, PANEL, multiply_i8, pack_for_i8},
    {TN_U8, PARTNER(TN_U8), 4, LANES, PANEL, multiply_u8, pack_for_u8},
    sum_rows};
#else
static void pack_shorts(tn_panels to, tn_block from, tn_dtype dtype, int64_t k, int64_t n) {
  dtype == TN_I8 ? pack((packing){1, 2, 2, .is_signed = true}, to, from, k, n)
                 : pack((packing){1, 2, 2, .is_signed = false}, to, from, k, n);
}

DEFINE_MULTIPLY(shorts, TN_I16)

#define KERNELS {TN_I16, TN_I16, 2, LANES, PANEL, multiply_shorts, pack_shorts}
const tn_byte_panel_table FOR_ISA(tn_byte_panel_kernels) = {KERNELS, KERNELS, NULL};
#endif

#else
const tn_byte_panel_table FOR_ISA(tn_byte_panel_kernels) = {0};
#endif

// All that the quantized product needs of an instruction set. Each 32-bit lane belongs to one row of the weights, so
// nothing is ever summed across lanes.
#ifndef TENUTO_BACKENDS_CPU_QUANT_LANES_INC
#define TENUTO_BACKENDS_CPU_QUANT_LANES_INC

#include "backends/cpu/runtime/isa.h"

enum { LANES = VECTOR_BYTES / 4 };

typedef uint32_t words __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t integers __attribute__((vector_size(VECTOR_BYTES)));
typedef float floats __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t eight_halves __attribute__((vector_size(16)));
typedef int8_t sixteen_levels __attribute__((vector_size(16)));
typedef uint32_t any_word __attribute__((aligned(1)));
typedef VECTOR_OF(float, VECTOR_BYTES) unaligned_floats;

// The same block of LANES rows.
typedef struct {
  const char *first;
  int64_t step;
} rows;

// Each set defines these:
//   HAS_DOTS     whether one instruction sums four products of bytes
//   WIDEST       the most bits of a weight that it multiplies as a byte; others are widened to 16
//   BYTE_BIAS    what makes a weight of 8 bits fit to be multiplied
//   IN_HALVES    whether the products of bytes are summed in the two 16-bit halves of a lane, which may wrap
//   sixteen_bytes(from, row)      of that row, and of every fourth after it
//   zip_words(a, b, is_high)      interleaves the low or high halves of each 16 bytes, by 4 bytes
//   zip_pairs(a, b, is_high)      and by 8
//   widen_f16(halves)             the first LANES float16
//   look_up(levels, indices)      for each byte, that one of 16 levels
//   add_products(is_wide, sums, weights, activations, step)      with the word at `step`, in every lane
//   whole_sums(is_wide, sums)     as one integer to a lane

#ifdef __x86_64__
#include <immintrin.h>

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)
#define HAS_DOTS 1
#else
#define HAS_DOTS 0
#endif
enum { WIDEST = HAS_DOTS ? 8 : VECTOR_BYTES > 16 ? 6 : 0, BYTE_BIAS = HAS_DOTS ? 128 : 0, IN_HALVES = !HAS_DOTS };

INLINE __m128i bytes_of_row(rows from, int row) {
  return _mm_loadu_si128((const void *)(from.first + row * from.step));
}

#if VECTOR_BYTES == 64
#define X86(name) _mm512_##name
typedef __m512i native;

INLINE words sixteen_bytes(rows from, int row) {
  native all = _mm512_inserti32x4(_mm512_castsi128_si512(bytes_of_row(from, row)), bytes_of_row(from, row + 4), 1);
  all = _mm512_inserti32x4(all, bytes_of_row(from, row + 8), 2);
  return (words)_mm512_inserti32x4(all, bytes_of_row(from, row + 12), 3);
}

INLINE floats widen_f16(const eight_halves *halves) {
  return (floats)_mm512_cvtph_ps(_mm256_set_m128i((__m128i)halves[1], (__m128i)halves[0]));
}

INLINE words look_up(sixteen_levels levels, words indices) {
  return (words)_mm512_shuffle_epi8(_mm512_broadcast_i32x4((__m128i)levels), (native)indices);
}

#elif VECTOR_BYTES == 32
#define X86(name) _mm256_##name
typedef __m256i native;

INLINE words sixteen_bytes(rows from, int row) {
  // Zen inserts at half the rate at which it blends.
  native high = _mm256_broadcastsi128_si256(bytes_of_row(from, row + 4));
  return (words)_mm256_blend_epi32(_mm256_castsi128_si256(bytes_of_row(from, row)), high, 0xf0);
}

INLINE floats widen_f16(const eight_halves *halves) { return (floats)_mm256_cvtph_ps((__m128i)*halves); }

INLINE words look_up(sixteen_levels levels, words indices) {
  return (words)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256((__m128i)levels), (native)indices);
}

#else
#define X86(name) _mm_##name
typedef __m128i native;

INLINE words sixteen_bytes(rows from, int row) { return (words)bytes_of_row(from, row); }

INLINE floats widen_f16(const eight_halves *halves) {
  floats wide;
  for (int lane = 0; lane < LANES; lane++) wide[lane] = tn_widen_f16((*halves)[lane]);
  return wide;
}

INLINE words look_up(sixteen_levels levels, words indices) {
  sixteen_levels found = (sixteen_levels)indices;
  for (int i = 0; i < 16; i++) found[i] = levels[found[i]];
  return (words)found;
}
#endif

INLINE words zip_words(words a, words b, bool is_high) {
  return (words)(is_high ? X86(unpackhi_epi32)((native)a, (native)b) : X86(unpacklo_epi32)((native)a, (native)b));
}

INLINE words zip_pairs(words a, words b, bool is_high) {
  return (words)(is_high ? X86(unpackhi_epi64)((native)a, (native)b) : X86(unpacklo_epi64)((native)a, (native)b));
}

INLINE words add_products(bool is_wide, words sums, words weights, const int32_t *activations, int step) {
  native each = X86(set1_epi32)(activations[step]);
  if (is_wide) return sums + (words)X86(madd_epi16)((native)weights, each);
#if HAS_DOTS
  return (words)X86(dpbusd_epi32)((native)sums, (native)weights, each);
#elif VECTOR_BYTES > 16
  return (words)X86(add_epi16)((native)sums, X86(maddubs_epi16)((native)weights, each));
#else
  __builtin_unreachable();
#endif
}

INLINE integers whole_sums(bool is_wide, words sums) {
  return is_wide || !IN_HALVES ? (integers)sums : (integers)X86(madd_epi16)((native)sums, X86(set1_epi16)(1));
}

#else
#include <arm_neon.h>

#ifdef __ARM_FEATURE_DOTPROD
#define HAS_DOTS 1
#else
#define HAS_DOTS 0
#endif
enum { WIDEST = 8, BYTE_BIAS = 0, IN_HALVES = false };

INLINE words sixteen_bytes(rows from, int row) {
  return (words)vld1q_u8((const uint8_t *)from.first + row * from.step);
}

INLINE words zip_words(words a, words b, bool is_high) { return is_high ? vzip2q_u32(a, b) : vzip1q_u32(a, b); }

INLINE words zip_pairs(words a, words b, bool is_high) {
  return (words)(is_high ? vzip2q_u64((uint64x2_t)a, (uint64x2_t)b) : vzip1q_u64((uint64x2_t)a, (uint64x2_t)b));
}

INLINE floats widen_f16(const eight_halves *halves) {
  return vcvt_f32_f16(vreinterpret_f16_u16(vget_low_u16(*halves)));
}

INLINE words look_up(sixteen_levels levels, words indices) { return (words)vqtbl1q_s8(levels, (uint8x16_t)indices); }

INLINE words add_products(bool is_wide, words sums, words weights, const int32_t *activations, int step) {
  (void)is_wide;
  const int8x16_t bytes = (int8x16_t)weights;
#if HAS_DOTS
  const int8x16_t four_steps = (int8x16_t)vld1q_s32(activations + step - step % 4);
  switch (step % 4) {
    case 0: return (words)vdotq_laneq_s32((int32x4_t)sums, bytes, four_steps, 0);
    case 1: return (words)vdotq_laneq_s32((int32x4_t)sums, bytes, four_steps, 1);
    case 2: return (words)vdotq_laneq_s32((int32x4_t)sums, bytes, four_steps, 2);
    default: return (words)vdotq_laneq_s32((int32x4_t)sums, bytes, four_steps, 3);
  }
#else
  const int8x16_t each = (int8x16_t)vld1q_dup_s32(activations + step);
  int16x8_t pairs = vpaddq_s16(vmull_s8(vget_low_s8(bytes), vget_low_s8(each)), vmull_high_s8(bytes, each));
  return (words)vpadalq_s16((int32x4_t)sums, pairs);
#endif
}

INLINE integers whole_sums(bool is_wide, words sums) {
  (void)is_wide;
  return (integers)sums;
}
#endif

// Reads a multiple of 16 bytes from each row. Word i of a row goes to its lane of to[i].
INLINE void read_words(words *to, rows from, size_t offset, const int bytes) {
  from.first += offset;
  TN_UNROLL
  for (int done = 0; done < bytes; done += 16, from.first += 16, to += 4) {
    words a = sixteen_bytes(from, 0), b = sixteen_bytes(from, 1), c = sixteen_bytes(from, 2),
          d = sixteen_bytes(from, 3);
    TN_UNROLL
    for (int word = 0; word < 4; word++) {
      to[word] = zip_pairs(zip_words(a, b, word / 2), zip_words(c, d, word / 2), word % 2);
    }
  }
}

INLINE words read_word(rows from, size_t offset) {
  words word;
  TN_UNROLL
  for (int lane = 0; lane < LANES; lane++) word[lane] = *(const any_word *)(from.first + offset + lane * from.step);
  return word;
}

INLINE floats read_f16(rows from, size_t offset) {
  eight_halves halves[(LANES + 7) / 8] = {0};
  TN_UNROLL
  for (int lane = 0; lane < LANES; lane++) {
    halves[lane / 8][lane % 8] = *(const uint16_t *)(from.first + offset + lane * from.step);
    SETTLE(halves[lane / 8]);
  }
  return widen_f16(halves);
}

INLINE floats to_floats(integers whole) { return __builtin_convertvector(whole, floats); }

#endif

// Comes before each kernel that --config=intrinsics builds. The kernel then takes the paths of its instruction set, but
// SIMDe and the compiler's generic vectors carry them out with SSE2 alone.
#ifndef TENUTO_TESTS_BACKENDS_INTRINSICS_EMULATION_H
#define TENUTO_TESTS_BACKENDS_INTRINSICS_EMULATION_H

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#include <simde/x86/f16c.h>
#include <string.h>

// SIMDe has seen what the compiler really has, and now takes the place of its header.
#define _IMMINTRIN_H_INCLUDED
#define __AVX2__ 1
#define __F16C__ 1
#if defined(EMULATES_avx512) || defined(EMULATES_avx512_vnni) || defined(EMULATES_avx512_bf16)
#define __AVX512F__ 1
#endif
#ifdef EMULATES_avx512_vnni
#define __AVX512VNNI__ 1
#endif
#ifdef EMULATES_avx512_bf16
#define __AVX512BF16__ 1
#endif
#ifdef EMULATES_avx2_vnni
#define __AVXVNNI__ 1
#endif

// SIMDe lacks it. The instruction faults unless the address is aligned.
#define _mm512_stream_si512(to, x) ((uintptr_t)(to) % 64 ? __builtin_trap() : _mm512_storeu_si512(to, x))

// SIMDe's masked loads and stores touch every lane, and the stores write zeros where the mask is clear.
static inline void emulated_copy(void *to, const void *from, unsigned mask, size_t item) {
  for (size_t lane = 0; lane < 16; lane++) {
    if (mask >> lane & 1) memcpy((char *)to + item * lane, (const char *)from + item * lane, item);
  }
}

static inline __m512 emulated_load(unsigned mask, const void *from) {
  __m512 x = _mm512_setzero_ps();
  emulated_copy(&x, from, mask, 4);
  return x;
}

static inline __m256i emulated_load_halves(unsigned mask, const void *from) {
  __m256i x = _mm256_setzero_si256();
  emulated_copy(&x, from, mask, 2);
  return x;
}

static inline void emulated_store(void *to, unsigned mask, __m512 x) { emulated_copy(to, &x, mask, 4); }
static inline void emulated_store_halves(void *to, unsigned mask, __m256i x) { emulated_copy(to, &x, mask, 2); }

#undef _mm512_maskz_loadu_ps
#define _mm512_maskz_loadu_ps emulated_load
#undef _mm512_mask_storeu_ps
#define _mm512_mask_storeu_ps emulated_store
#undef _mm256_maskz_loadu_epi16
#define _mm256_maskz_loadu_epi16 emulated_load_halves
#undef _mm256_mask_storeu_epi16
#define _mm256_mask_storeu_epi16 emulated_store_halves

// The elementwise kernels and the casts have nothing of AVX-512's in their source, and take long to compile.
#define tn_cast_kernels_avx512 tn_cast_kernels_sse2
#define tn_op_kernels_avx512 tn_op_kernels_sse2

#include "backends/cpu/runtime/isa.h"

// SIMDe lacks it.
static inline __m512i emulated_narrowing(__m512 second, __m512 first) {
  uint16_t halves[32];
  for (int lane = 0; lane < 32; lane++) {
    const float x = lane < 16 ? first[lane] : second[lane - 16];
    halves[lane] = tn_narrow_bf16(fpclassify(x) == FP_SUBNORMAL ? x * 0 : x);
  }
  return _mm512_loadu_si512(halves);
}
#define _mm512_cvtne2ps_pbh emulated_narrowing

// Specialised and unrolled, the emulated kernels would take minutes to compile.
#undef INLINE
#define INLINE static inline
#undef TN_UNROLL
#define TN_UNROLL

// No register holds such a vector.
#undef SETTLE
#define SETTLE(vector) (void)(vector)

#endif

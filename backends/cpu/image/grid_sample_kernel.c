#include "backends/cpu/image/grid_sample_kernel.h"

#include "backends/cpu/image/gathers.h"
#include "backends/cpu/runtime/isa.h"

enum { POINTS = TN_SAMPLE_POINTS, MOST_TAPS = 4 };

#define EACH_POINT INDEPENDENT for (int i = 0; i < points; i++)
#define EACH_CORNER _Pragma("GCC unroll 16") for (int corner = 0; corner < corners; corner++)

#ifdef HAS_GATHERS
// Two corners that are the same pixel or neighbours, with one load for both. The plane has more than one pixel.
INLINE void gather_pairs(const char *plane, int32_t count, const int32_t *pixels, __mmask16 mask, __m512 *both) {
  const __m512i starts = _mm512_min_epi32(_mm512_loadu_si512(pixels), _mm512_set1_epi32(count - 2));
  const __m512d none = _mm512_setzero_pd();
  const __m512d low = _mm512_mask_i32gather_pd(none, (__mmask8)mask, _mm512_castsi512_si256(starts), plane, 4);
  const __m512d high = _mm512_mask_i32gather_pd(none, mask >> 8, _mm512_extracti64x4_epi64(starts, 1), plane, 4);
  const __m512i evens = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
  for (int side = 0; side < 2; side++, pixels += POINTS) {
    const __m512i lanes = _mm512_add_epi32(evens, _mm512_sub_epi32(_mm512_loadu_si512(pixels), starts));
    both[side] = _mm512_permutex2var_ps((__m512)low, lanes, (__m512)high);
  }
}
#endif

#define ITEM float
#define SUFFIX f32
#define FLOOR __builtin_floorf
#define ROUND __builtin_rintf
#include "backends/cpu/image/grid_sample.inc"

#define ITEM double
#define SUFFIX f64
#define FLOOR __builtin_floor
#define ROUND __builtin_rint
#include "backends/cpu/image/grid_sample.inc"

const tn_grid_sample_table FOR_ISA(tn_grid_sample_kernels) = {{[TN_F32] = sample_f32, [TN_F64] = sample_f64}};

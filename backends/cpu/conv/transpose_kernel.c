#include "backends/cpu/conv/transpose_kernel.h"

#include "backends/cpu/runtime/floats.inc"

typedef VECTOR_OF(uint32_t, VECTOR_BYTES) words;
typedef VECTOR_OF(uint16_t, VECTOR_BYTES / 2) halves;

#define EACH_LINE TN_UNROLL for (int line = 0; line < LANES; line++)

// ---- The first `count` items of a line. Without masks, that is a whole vector. ----

#ifdef __AVX512F__
enum { FEWEST = 4 };
#define MASK ((__mmask16)((1u << count) - 1))
INLINE words load_words(const char *from, int count) { return (words)_mm512_maskz_loadu_ps(MASK, from); }
INLINE halves load_halves(const char *from, int count) { return (halves)_mm256_maskz_loadu_epi16(MASK, from); }
INLINE void store_words(char *to, int count, words x) { _mm512_mask_storeu_ps(to, MASK, (__m512)x); }
INLINE void store_halves(char *to, int count, halves x) { _mm256_mask_storeu_epi16(to, MASK, (__m256i)x); }
#else
enum { FEWEST = LANES };
INLINE words load_words(const char *from, int count) { return (void)count, *(const words *)from; }
INLINE halves load_halves(const char *from, int count) { return (void)count, *(const halves *)from; }
INLINE void store_words(char *to, int count, words x) { (void)count, *(words *)to = x; }
INLINE void store_halves(char *to, int count, halves x) { (void)count, *(halves *)to = x; }
#endif

INLINE words read_line(const tn_transposition kind, const char *from, int64_t step, int count) {
  if (kind == TN_READ_F32) return load_words(from, count);
  const halves own = load_halves(from, count);
  if (kind == TN_READ_F16) return (words)load_f16((const uint16_t *)&own);
  const words widened = (words)load_bf16((const uint16_t *)&own);
  if (kind == TN_READ_BF16) return widened;
  const halves second = load_halves(from + step / 2, count);
  return widened >> 16 | (words)load_bf16((const uint16_t *)&second);
}

// To the nearest, with ties to even. A NaN is made quiet, since its payload may be lost.
INLINE halves narrowed_to_bf16(words x) {
  const words is_nan = (words)((floats)x != (floats)x), rounded = x + 0x7fff + (x >> 16 & 1);
  return __builtin_convertvector(((is_nan & (x | 0x400000)) | (~is_nan & rounded)) >> 16, halves);
}

// ---- A square in registers ----

#if VECTOR_BYTES == 64
#define QUADS(a, b, c, d) \
  a, b, c, d, a + 4, b + 4, c + 4, d + 4, a + 8, b + 8, c + 8, d + 8, a + 12, b + 12, c + 12, d + 12
#define EVEN_QUADS(n) \
  n, n + 1, n + 2, n + 3, n + 8, n + 9, n + 10, n + 11, n + 16, n + 17, n + 18, n + 19, n + 24, n + 25, n + 26, n + 27
#elif VECTOR_BYTES == 32
#define QUADS(a, b, c, d) a, b, c, d, a + 4, b + 4, c + 4, d + 4
#define EVEN_QUADS(n) n, n + 1, n + 2, n + 3, n + 8, n + 9, n + 10, n + 11
#else
#define QUADS(a, b, c, d) a, b, c, d
#define EVEN_QUADS(n) n, n + 1, n + 2, n + 3
#endif

// Two rounds transpose each 4 by 4, and the others move those.
INLINE void transpose_square(words *x) {
  words mixed[LANES];
  TN_UNROLL
  for (int round = 0; round < 2; round++) {
    EACH_LINE {
      const words a = x[(line & -4) + (line & 3) / 2], b = x[(line & -4) + (line & 3) / 2 + 2];
      mixed[line] = line & 1 ? __builtin_shufflevector(a, b, QUADS(2, LANES + 2, 3, LANES + 3))
                             : __builtin_shufflevector(a, b, QUADS(0, LANES, 1, LANES + 1));
    }
    EACH_LINE x[line] = mixed[line];
  }
  TN_UNROLL
  for (int round = 4; round < LANES; round *= 2) {
    EACH_LINE {
      const int first = line % (LANES / 2) / 4 * 8 + line % 4;
      const words a = x[first], b = x[(first + 4) % LANES];
      mixed[line] = line < LANES / 2 ? __builtin_shufflevector(a, b, EVEN_QUADS(0))
                                     : __builtin_shufflevector(a, b, EVEN_QUADS(4));
    }
    EACH_LINE x[line] = mixed[line];
  }
}

INLINE void move_square(const tn_transposition kind, const tn_lines *self, char *tensor, char *buffer, int lines,
                        int length) {
  const bool writes = kind == TN_WRITE_F32 || kind == TN_WRITE_BF16;
  const int64_t from_step = writes ? self->buffer_step : self->tensor_step;
  const int64_t to_step = writes ? self->tensor_step : self->buffer_step, ahead = self->ahead;
  const int from_count = writes ? length : lines, to_count = writes ? lines : length;
  char *from = writes ? buffer : tensor, *to = writes ? tensor : buffer;
  words x[LANES];
  EACH_LINE {
    x[line] = read_line(writes ? TN_READ_F32 : kind, from, from_step, to_count);
    if (!writes) __builtin_prefetch(from + ahead, 0, 2);
    if (kind == TN_READ_PAIRS) __builtin_prefetch(from + from_step / 2 + ahead, 0, 2);
    if (line + 1 < from_count) from += from_step;
  }
  transpose_square(x);
  EACH_LINE {
    if (line >= to_count) break;
    if (writes) __builtin_prefetch(to + ahead, 0, 2);
    kind == TN_WRITE_BF16 ? store_halves(to, from_count, narrowed_to_bf16(x[line]))
                          : store_words(to, from_count, x[line]);
    to += to_step;
  }
}

// Without masks, the last square in each direction overlaps the one before it.
INLINE int square_at(int64_t *first, int64_t size) {
  if ((int)FEWEST < (int)LANES) return (int)tn_smaller(size - *first, LANES);
  *first = tn_smaller(*first, size - LANES);
  return LANES;
}

INLINE void transpose(const tn_transposition kind, tn_lines self) {
  const int64_t item = kind <= TN_WRITE_F32 ? 4 : 2;
  for (int64_t line = 0; line < self.lines; line += LANES) {
    const int lines = square_at(&line, self.lines);
    for (int64_t i = 0; i < self.length; i += LANES) {
      const int length = square_at(&i, self.length);
      move_square(kind, &self, self.tensor + line * self.tensor_step + i * item,
                  self.buffer + i * self.buffer_step + line * 4, lines, length);
    }
  }
}

#define EACH_KIND(F) F(READ_F32) F(WRITE_F32) F(READ_BF16) F(WRITE_BF16) F(READ_F16) F(READ_PAIRS)
#define DEFINE(kind) \
  static void transpose_##kind(const tn_lines *lines) { transpose(TN_##kind, *lines); }
#define LIST(kind) [TN_##kind] = transpose_##kind,
EACH_KIND(DEFINE)

const tn_transpose_kernel FOR_ISA(tn_transpose_kernels) = {FEWEST, {EACH_KIND(LIST)}};

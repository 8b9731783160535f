// Finishes a tile of sums, for one type.

typedef VECTOR_OF(ITEM, VECTOR_BYTES) VECTOR;

// A NaN stays, as it does where it is the second operand of x86's instructions.
INLINE VECTOR TYPED(clipped)(VECTOR x, VECTOR lowest, VECTOR highest) {
#if defined(__AVX512F__)
  if (sizeof(ITEM) == 4) return (VECTOR)_mm512_min_ps((__m512)highest, _mm512_max_ps((__m512)lowest, (__m512)x));
#elif defined(__AVX2__)
  if (sizeof(ITEM) == 4) return (VECTOR)_mm256_min_ps((__m256)highest, _mm256_max_ps((__m256)lowest, (__m256)x));
#endif
  typedef __typeof__(x < lowest) mask;
  const mask is_low = x < lowest;
  x = (VECTOR)((is_low & (mask)lowest) | (~is_low & (mask)x));
  const mask is_high = x > highest;
  return (VECTOR)((is_high & (mask)highest) | (~is_high & (mask)x));
}

// The tile begins `at` bytes into its rows.
INLINE void TYPED(finish)(const int rows, const int vectors, VECTOR (*sums)[TILE_VECTORS], const tn_conv_epilogue *with,
                          int64_t first_row, int64_t count, int64_t at) {
  EACH_VECTOR {
    const VECTOR offset = ((const VECTOR *)(with->offsets + at))[vector];
    EACH_ROW sums[row][vector] += offset;
  }
  if (with->scales) {
    EACH_VECTOR {
      const VECTOR scale = ((const VECTOR *)(with->scales + at))[vector];
      const VECTOR shift = ((const VECTOR *)(with->shifts + at))[vector];
      EACH_ROW sums[row][vector] = sums[row][vector] * scale + shift;
    }
  }
  if (with->residual.data) {
    EACH_ROW {
      const VECTOR *residual = (const VECTOR *)(with->residual.data + with->residual.offsets[OWN_ROW] + at);
      EACH_VECTOR sums[row][vector] += residual[vector];
    }
  }
  if (with->clips) {
    const VECTOR lowest = (ITEM)with->lowest - (VECTOR){0}, highest = (ITEM)with->highest - (VECTOR){0};
    EACH_ROW EACH_VECTOR sums[row][vector] = TYPED(clipped)(sums[row][vector], lowest, highest);
  }
  const tn_listed_rows y = with->y;
  EACH_ROW {
    if (row >= count) break;
    VECTOR *to = (VECTOR *)(y.data + y.offsets[first_row + row] + at);
    EACH_VECTOR to[vector] = sums[row][vector];
  }
}

// The processor's bfloat16 instructions, for kernels that are built for avx512_bf16. They follow floats.inc.
// Both take subnormal numbers for zeros, and round to the nearest, with ties to even.

// Each lane holds two bfloat16 numbers, the first in its low half.
typedef VECTOR_OF(uint32_t, VECTOR_BYTES) pairs;

// Adds to each lane of the sums the two products of that lane's pairs.
INLINE floats add_pair_products(floats sums, pairs a, pairs b) {
  return (floats)_mm512_dpbf16_ps((__m512)sums, (__m512bh)a, (__m512bh)b);
}

// The lanes of `first`, and then those of `second`.
INLINE pairs narrowed(floats first, floats second) { return (pairs)_mm512_cvtne2ps_pbh((__m512)second, (__m512)first); }

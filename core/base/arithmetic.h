// Arithmetic on sizes.
#ifndef TENUTO_CORE_BASE_ARITHMETIC_H
#define TENUTO_CORE_BASE_ARITHMETIC_H

#include <stdbool.h>
#include <stdint.h>

static inline int64_t tn_smaller(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t tn_larger(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t tn_magnitude(int64_t a) { return a < 0 ? -a : a; }

// For a count of at least 0 and a size of at least 1.
static inline int64_t tn_divide_up(int64_t count, int64_t size) { return count / size + (count % size != 0); }
static inline int64_t tn_round_up(int64_t count, int64_t size) { return tn_divide_up(count, size) * size; }

// Returns false where the product does not fit.
static inline bool tn_checked_multiply(int64_t a, int64_t b, int64_t *product) {
  return !__builtin_mul_overflow(a, b, product);
}

// For estimates of work, where "very large" is answer enough.
static inline int64_t tn_saturating_multiply(int64_t a, int64_t b) {
  int64_t product;
  return tn_checked_multiply(a, b, &product) ? product : INT64_MAX;
}

#endif

// What a position out of range means. A GPU's kernels and a graph's steps have no other way to refuse a value, so the
// core has them gather at one of these for a bad probability or length.
#ifndef TENUTO_CORE_KERNELS_POSITIONS_H
#define TENUTO_CORE_KERNELS_POSITIONS_H

#include <stddef.h>
#include <stdint.h>

#define TN_BAD_PROBABILITY (INT64_MIN + 0x7e01)
#define TN_BAD_WEIGHT (INT64_MIN + 0x7e02)
#define TN_TOO_FEW_WEIGHTS (INT64_MIN + 0x7e03)
#define TN_BAD_LENGTH (INT64_MIN + 0x7e10)

// The message for one of those, or else NULL.
static inline const char *tn_meaning_of_position(int64_t position) {
  switch (position) {
    case TN_BAD_PROBABILITY: return "a probability is below 0, above 1 or NaN";
    case TN_BAD_WEIGHT: return "a probability is below 0, infinite or NaN";
    case TN_TOO_FEW_WEIGHTS: return "a row has too few probabilities above 0 to draw from";
    case TN_BAD_LENGTH: return "a sequence's length is negative, or past the input's steps";
    default: return NULL;
  }
}

#endif

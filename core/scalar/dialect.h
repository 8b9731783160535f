// What the scalar functions need of their compiler. They have no branches that a vectoriser cannot turn into
// selections, so one definition serves every instruction set.
#ifndef TENUTO_CORE_SCALAR_DIALECT_H
#define TENUTO_CORE_SCALAR_DIALECT_H

#include <complex.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

#undef I

#define TN_SCALAR static inline __attribute__((always_inline, unused))

#define TN_UNROLL _Pragma("GCC unroll 64")

typedef float _Complex tn_c64;
typedef double _Complex tn_c128;

#define TN_COMPLEX(real, imaginary) __builtin_complex(real, imaginary)
#define TN_REAL_PART(z) (__real__(z))
#define TN_IMAGINARY_PART(z) (__imag__(z))

#if defined(__FMA__) || defined(__aarch64__)
#define TN_HAS_FMA 1
#else
#define TN_HAS_FMA 0
#endif

#endif

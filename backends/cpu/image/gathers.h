// Whether the kernels of this build gather float32 with one instruction.
#ifndef TENUTO_BACKENDS_CPU_IMAGE_GATHERS_H
#define TENUTO_BACKENDS_CPU_IMAGE_GATHERS_H

#if defined(__AVX512F__) && !defined(EMULATES_avx512)
#include <immintrin.h>
#define HAS_GATHERS
#endif

#endif

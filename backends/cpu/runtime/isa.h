// What differs between the builds of a kernel. The compiler's flags choose the instruction set.
#ifndef TENUTO_BACKENDS_CPU_RUNTIME_ISA_H
#define TENUTO_BACKENDS_CPU_RUNTIME_ISA_H

#include "backends/cpu/runtime/kernels.h"
#include "core/base/arithmetic.h"
#include "core/base/memory.h"
#include "core/scalar/functions.h"

#if defined(__AVX512F__)
#define ISA avx512
#define VECTOR_BYTES 64
#define VECTOR_REGISTERS 32
#elif defined(__AVX2__)
#define ISA avx2
#define VECTOR_BYTES 32
#define VECTOR_REGISTERS 16
#elif defined(__x86_64__)
#define ISA sse2
#define VECTOR_BYTES 16
#define VECTOR_REGISTERS 16
#else
#define ISA neon
#define VECTOR_BYTES 16
#define VECTOR_REGISTERS 32
#endif

#define JOIN_EXPANDED(a, b) a##_##b
#define JOIN(a, b) JOIN_EXPANDED(a, b)

// Names this build of a table.
#if defined(__AVX512BF16__)
#define FOR_ISA(name) JOIN(JOIN(name, ISA), bf16)
#elif defined(__AVX512VNNI__) || defined(__AVXVNNI__)
#define FOR_ISA(name) JOIN(JOIN(name, ISA), vnni)
#elif defined(__ARM_FEATURE_DOTPROD)
#define FOR_ISA(name) JOIN(JOIN(name, ISA), dotprod)
#else
#define FOR_ISA(name) JOIN(name, ISA)
#endif

// A file that is included once for each type has ITEM and SUFFIX defined, and names its functions with this.
#define TYPED(name) JOIN(name, SUFFIX)

#define INLINE static inline __attribute__((always_inline))

// A vector that may lie anywhere that its items may. With may_alias too, gcc 14 crashes on passing one for AArch64.
#define VECTOR_OF(item, bytes) item __attribute__((vector_size(bytes), aligned(1)))

// Has a vector computed by this point. Left to itself, the compiler loads operands early and then spills the sums.
#ifdef __x86_64__
#define SETTLE(vector) __asm__ volatile("" : "+v"(vector))
#else
#define SETTLE(vector) __asm__ volatile("" : "+w"(vector))
#endif

// The next loop's iterations touch different elements, though an output may be an input.
#ifdef __clang__
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

extern tn_map_kernel *const FOR_ISA(tn_op_kernels)[TN_ELEMENTWISE_COUNT][TN_DTYPE_COUNT];
extern tn_map_kernel *const FOR_ISA(tn_cast_kernels)[TN_DTYPE_COUNT][TN_DTYPE_COUNT];
extern const tn_copy_kernels FOR_ISA(tn_copy_kernels);
extern const tn_reduce_kernels FOR_ISA(tn_reduce_kernels)[TN_REDUCTION_COUNT][TN_DTYPE_COUNT];
extern tn_random_kernel *const FOR_ISA(tn_random_kernels)[TN_DTYPE_COUNT];
extern const tn_gemm_kernels FOR_ISA(tn_gemm_kernels)[TN_DTYPE_COUNT];

#endif

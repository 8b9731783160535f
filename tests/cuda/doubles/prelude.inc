// CUDA C++ for a host compiler. It follows kernel.h and precedes every kernel's source.

typedef __SIZE_TYPE__ size_t;

#define __global__ __attribute__((visibility("default")))
#define __device__
#define __host__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __grid_constant__
#define __align__(n) __attribute__((aligned(n)))
#define __shared__ static

#define threadIdx (tn_double_position.thread)
#define blockIdx (tn_double_position.block)
#define blockDim (tn_double_position.block_size)
#define gridDim (tn_double_position.grid_size)
#define __syncthreads() tn_double_barrier(__COUNTER__)
constexpr int warpSize = 32;

// The compiler's sanitizers report each access, and the driver takes the place of their library.
#define TN_DOUBLE_HOOK(name, replacement) asm(".set " #name ", tn_double_" #replacement);
#define TN_DOUBLE_ACCESS(size)                              \
  TN_DOUBLE_HOOK(__asan_load##size##_noabort, access##size) \
  TN_DOUBLE_HOOK(__asan_store##size##_noabort, access##size)
TN_DOUBLE_ACCESS(1)
TN_DOUBLE_ACCESS(2)
TN_DOUBLE_ACCESS(4)
TN_DOUBLE_ACCESS(8)
TN_DOUBLE_ACCESS(16)
TN_DOUBLE_ACCESS(N)
TN_DOUBLE_HOOK(__asan_handle_no_return, ignore)
TN_DOUBLE_HOOK(__ubsan_handle_type_mismatch_v1_abort, misaligned)
TN_DOUBLE_HOOK(__ubsan_handle_out_of_bounds_abort, bad_subscript)
extern "C" void *memcpy(void *, const void *, size_t) noexcept asm("tn_double_memcpy");
extern "C" void *memset(void *, int, size_t) noexcept asm("tn_double_memset");

// Each function in its two C forms, with C++'s overload for float.
#define TN_DOUBLE_MATHS(name, parameters, ...)         \
  extern "C" double name parameters(double) noexcept;  \
  extern "C" float name##f parameters(float) noexcept; \
  inline float name parameters(float) { return name##f(__VA_ARGS__); }
#define TN_DOUBLE_X(T) (T x)
#define TN_DOUBLE_XY(T) (T x, T y)
#define TN_DOUBLE_XYZ(T) (T x, T y, T z)
#define TN_DOUBLE_XN(T) (T x, int n)
#define TN_DOUBLE_UNARY(name) TN_DOUBLE_MATHS(name, TN_DOUBLE_X, x)
#define TN_DOUBLE_BINARY(name) TN_DOUBLE_MATHS(name, TN_DOUBLE_XY, x, y)
// clang-format off
TN_DOUBLE_UNARY(fabs) TN_DOUBLE_UNARY(sqrt) TN_DOUBLE_UNARY(rint) TN_DOUBLE_UNARY(floor) TN_DOUBLE_UNARY(ceil)
TN_DOUBLE_UNARY(trunc) TN_DOUBLE_UNARY(exp) TN_DOUBLE_UNARY(exp2) TN_DOUBLE_UNARY(expm1) TN_DOUBLE_UNARY(log)
TN_DOUBLE_UNARY(log2) TN_DOUBLE_UNARY(log1p) TN_DOUBLE_UNARY(sin) TN_DOUBLE_UNARY(cos) TN_DOUBLE_UNARY(tan)
TN_DOUBLE_UNARY(sinh) TN_DOUBLE_UNARY(cosh) TN_DOUBLE_UNARY(tanh) TN_DOUBLE_UNARY(erf) TN_DOUBLE_UNARY(erfc)
TN_DOUBLE_UNARY(asin) TN_DOUBLE_UNARY(acos) TN_DOUBLE_UNARY(atan) TN_DOUBLE_UNARY(asinh) TN_DOUBLE_UNARY(acosh)
TN_DOUBLE_UNARY(atanh) TN_DOUBLE_UNARY(log10)
TN_DOUBLE_BINARY(pow) TN_DOUBLE_BINARY(fmod) TN_DOUBLE_BINARY(copysign) TN_DOUBLE_BINARY(hypot)
TN_DOUBLE_BINARY(atan2) TN_DOUBLE_BINARY(fmin) TN_DOUBLE_BINARY(fmax)
TN_DOUBLE_MATHS(fma, TN_DOUBLE_XYZ, x, y, z) TN_DOUBLE_MATHS(ldexp, TN_DOUBLE_XN, x, n)

#define TN_DOUBLE_CAST(name, From, To) \
  inline To name(From x) { return __builtin_bit_cast(To, x); }
TN_DOUBLE_CAST(__float_as_uint, float, unsigned)
TN_DOUBLE_CAST(__float_as_int, float, int)
TN_DOUBLE_CAST(__uint_as_float, unsigned, float)
TN_DOUBLE_CAST(__int_as_float, int, float)
TN_DOUBLE_CAST(__double_as_longlong, double, long long)
TN_DOUBLE_CAST(__longlong_as_double, long long, double)

inline unsigned __umulhi(unsigned a, unsigned b) {
  return (unsigned long long)a * b >> 32;
}
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return (unsigned __int128)a * b >> 64;
}
// clang-format on

inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float rsqrt(float x) { return rsqrtf(x); }
inline float __expf(float x) { return expf(x); }
inline float __logf(float x) { return logf(x); }
inline float __frcp_rn(float x) { return 1 / x; }
// The hardware's reciprocal of a very large divisor is 0.
inline float __fdividef(float a, float b) { return fabsf(b) > 0x1p126f ? a * copysignf(0, b) : a / b; }
// The builtin would call libgcc, which a program in C has not loaded.
inline int __popcll(unsigned long long x) {
  int count = 0;
  for (; x; x &= x - 1) count++;
  return count;
}
inline int __popc(unsigned x) { return __popcll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __dp4a(int a, int b, int sum) {
  for (int shift = 0; shift < 32; shift += 8) sum += (signed char)(a >> shift) * (signed char)(b >> shift);
  return sum;
}
inline unsigned __dp4a(unsigned a, unsigned b, unsigned sum) {
  for (int shift = 0; shift < 32; shift += 8) sum += (a >> shift & 255) * (b >> shift & 255);
  return sum;
}
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  unsigned long long bytes = (unsigned long long)high << 32 | low;
  unsigned result = 0;
  for (int i = 0; i < 4; i++) result |= (bytes >> 8 * (selector >> 4 * i & 7) & 255) << 8 * i;
  return result;
}

// Threads take turns, so plain arithmetic is atomic. The overloads are those that CUDA has.
#define TN_DOUBLE_ATOMIC(name, T, result) \
  inline T name(T *address, T value) {    \
    T old = *address;                     \
    *address = result;                    \
    return old;                           \
  }
#define TN_DOUBLE_ATOMICS(T)                                \
  TN_DOUBLE_ATOMIC(atomicAdd, T, old + value)               \
  TN_DOUBLE_ATOMIC(atomicOr, T, old | value)                \
  TN_DOUBLE_ATOMIC(atomicExch, T, value)                    \
  TN_DOUBLE_ATOMIC(atomicMin, T, old < value ? old : value) \
  TN_DOUBLE_ATOMIC(atomicMax, T, old < value ? value : old) \
  inline T atomicCAS(T *address, T expected, T value) {     \
    T old = *address;                                       \
    if (old == expected) *address = value;                  \
    return old;                                             \
  }
TN_DOUBLE_ATOMICS(int)
TN_DOUBLE_ATOMICS(unsigned)
TN_DOUBLE_ATOMICS(unsigned long long)
TN_DOUBLE_ATOMIC(atomicInc, unsigned, old >= value ? 0 : old + 1)
TN_DOUBLE_ATOMIC(atomicAdd, float, old + value)
TN_DOUBLE_ATOMIC(atomicAdd, double, old + value)

inline void __threadfence() {}
inline void __threadfence_system() {}

// Unary plus promotes small integers and refuses structures, as CUDA's overloads do.
#define TN_DOUBLE_SHUFFLE(name, kind)                                                       \
  template <class T>                                                                        \
  auto name(unsigned mask, T value, unsigned operand, int width = 32) -> decltype(+value) { \
    union {                                                                                 \
      unsigned long long bits;                                                              \
      decltype(+value) number;                                                              \
    } word = {0};                                                                           \
    word.number = value;                                                                    \
    word.bits = tn_double_shuffle(mask, word.bits, doubles::Shuffle::kind, operand, width); \
    return word.number;                                                                     \
  }
TN_DOUBLE_SHUFFLE(__shfl_sync, kIndex)
TN_DOUBLE_SHUFFLE(__shfl_up_sync, kUp)
TN_DOUBLE_SHUFFLE(__shfl_down_sync, kDown)
TN_DOUBLE_SHUFFLE(__shfl_xor_sync, kXor)

inline unsigned __ballot_sync(unsigned mask, bool holds) {
  return tn_double_shuffle(mask, holds, doubles::Shuffle::kBallot, 0, 32);
}
inline unsigned __match_any_sync(unsigned mask, unsigned long long value) {
  return tn_double_shuffle(mask, value, doubles::Shuffle::kMatch, 0, 32);
}
inline int __any_sync(unsigned mask, bool holds) { return __ballot_sync(mask, holds) != 0; }
inline int __all_sync(unsigned mask, bool holds) { return __ballot_sync(mask, !holds) == 0; }
inline void __syncwarp(unsigned mask = 0xffffffff) { __ballot_sync(mask, false); }

inline int tn_double_barrier_or(bool holds, int site) {
  static bool any;
  tn_double_barrier(site), any = false;
  tn_double_barrier(site), any |= holds;
  tn_double_barrier(site);
  return any;
}
#define __syncthreads_or(holds) tn_double_barrier_or(holds, __COUNTER__)

extern "C" __attribute__((visibility("hidden"))) char __ehdr_start[], __bss_start[], _end[];

namespace doubles {

template <class T>
struct __attribute__((packed)) Packed {
  T value;
};

template <auto kernel>
struct Entry;

template <class... Parameters, void (*kernel)(Parameters...)>
struct Entry<kernel> {
  static_assert((sizeof(Parameters) + ... + 0) <= 32764, "the kernel's parameters are too large");
  static constexpr unsigned sizes[] = {sizeof(Parameters)..., 0};

  // Braces evaluate their elements in order.
  struct Call {
    __attribute__((always_inline, no_sanitize("address", "alignment"))) Call(const Packed<Parameters> *...parameters) {
      kernel(parameters->value...);
    }
  };
  __attribute__((no_sanitize("address", "alignment"))) static void run(const char *next) {
    Call{(const Packed<Parameters> *)(next += sizeof(Parameters)) - 1 ...};
  }
};

constexpr unsigned max_threads(unsigned bound = 1024, unsigned = 0) { return bound; }

}  // namespace doubles

#define TN_DOUBLE_EXPORT(name, ...)                                                                  \
  extern "C" __global__ const doubles::Kernel tn_double_kernel = {#name,                             \
                                                                  doubles::Entry<name>::run,         \
                                                                  doubles::Entry<name>::sizes,       \
                                                                  doubles::max_threads(__VA_ARGS__), \
                                                                  __ehdr_start,                      \
                                                                  __bss_start,                       \
                                                                  _end};

// Packs of any float dtype, read as they lie and widened to the working type. The four types are named by their
// suffixes, so a driver defines one with tn_suffixes.
#ifndef TENUTO_BACKENDS_CUDA_RUNTIME_FLOATS_CUH
#define TENUTO_BACKENDS_CUDA_RUNTIME_FLOATS_CUH

// Unrolled, so that the arrays which it indexes stay in registers.
#define EACH(i, count) TN_UNROLL for (int i = 0; i < (count); i++)

enum class f16 : uint16_t {};
enum class bf16 : uint16_t {};
typedef float f32;
typedef double f64;

TN_SCALAR float widen(f16 x) { return tn_widen_f16((uint16_t)x); }
TN_SCALAR float widen(bf16 x) { return tn_widen_bf16((uint16_t)x); }
TN_SCALAR float widen(f32 x) { return x; }
TN_SCALAR double widen(f64 x) { return x; }

template <typename T>
using WorkingOf = decltype(widen(T()));

TN_SCALAR void narrow(float x, f16 &to) { to = (f16)tn_narrow_f16(x); }
TN_SCALAR void narrow(float x, bf16 &to) { to = (bf16)tn_narrow_bf16(x); }
TN_SCALAR void narrow(float x, f32 &to) { to = x; }
TN_SCALAR void narrow(double x, f64 &to) { to = x; }

// Two neighbours as one word. The last argument only gives the type.
TN_SCALAR uint32_t narrow_pair(float low, float high, f16) { return tn_narrow_pair_f16(low, high); }
TN_SCALAR uint32_t narrow_pair(float low, float high, bf16) { return tn_narrow_pair_bf16(low, high); }

TN_SCALAR float widen_of_pair(uint32_t pair, int i, f16) { return widen((f16)(i ? pair >> 16 : pair & 0xffff)); }
TN_SCALAR float widen_of_pair(uint32_t pair, int i, bf16) { return tn_from_bits_f32(i ? pair & ~0xffffU : pair << 16); }

// N elements, a power of two, at an address that is a multiple of their bytes or of 16.
template <typename T, int N, bool is_paired = (sizeof(T) == 2 && N > 1)>
struct __align__(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Floats {
  T items[N];
  TN_SCALAR WorkingOf<T> operator[](int i) const { return widen(items[i]); }
  TN_SCALAR void set(const WorkingOf<T> *values) { EACH(i, N) narrow(values[i], items[i]); }
};

// Half floats stay in pairs until they are used, which halves their registers.
template <typename T, int N>
struct __align__(2 * N < 16 ? 2 * N : 16) Floats<T, N, true> {
  uint32_t pairs[N / 2];
  TN_SCALAR float operator[](int i) const { return widen_of_pair(pairs[i / 2], i % 2, T()); }
  TN_SCALAR void set(const float *values) {
    EACH(i, N / 2) pairs[i] = narrow_pair(values[2 * i], values[2 * i + 1], T());
  }
};

// Zeros, and no access, unless `is_inside`.
template <int N, typename T>
TN_SCALAR Floats<T, N> load(const T *address, bool is_inside = true) {
  Floats<T, N> pack = {};
  if (is_inside) pack = *(const Floats<T, N> *)address;
  return pack;
}

// Rounds and stores value(0) to value(N - 1), which are called in that order.
template <int N, typename T, typename Value>
TN_SCALAR void store(T *address, Value value) {
  WorkingOf<T> values[N];
  EACH(i, N) values[i] = value(i);
  Floats<T, N> pack;
  pack.set(values);
  *(Floats<T, N> *)address = pack;
}

// exp(x) as exactly as a result of type T needs. The hardware's power of two is about |x| float32 ulp off.
template <typename T>
TN_SCALAR WorkingOf<T> exponential(WorkingOf<T> x) {
  return sizeof(T) == 2 ? exp2f((float)x * 1.44269504F) : exp(x);
}

#endif

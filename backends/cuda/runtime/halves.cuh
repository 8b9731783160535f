// The conversions of core/scalar/bits.h, each in one instruction where the GPU has it. They give the same bits, but for
// a NaN's sign and payload. Only NVIDIA's compilers define __CUDACC_VER_MAJOR__, and only they read PTX.

// Two half floats in a word, with `a` at the lower address.
TN_SCALAR uint32_t tn_narrow_pair_bf16(float a, float b) {
#if defined(__CUDACC_VER_MAJOR__) && __CUDA_ARCH__ >= 800
  uint32_t pair;
  asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(a), "f"(b));
  return pair;
#else
  return tn_narrow_bf16(a) | (uint32_t)tn_narrow_bf16(b) << 16;
#endif
}

TN_SCALAR uint32_t tn_narrow_pair_f16(float a, float b) {
#if defined(__CUDACC_VER_MAJOR__) && __CUDA_ARCH__ >= 800
  uint32_t pair;
  asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(a), "f"(b));
  return pair;
#else
  return tn_narrow_f16(a) | (uint32_t)tn_narrow_f16(b) << 16;
#endif
}

#ifdef __CUDACC_VER_MAJOR__
TN_SCALAR float tn_hardware_widen_f16(uint16_t half) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(half));
  return x;
}

TN_SCALAR uint16_t tn_hardware_narrow_f16(float x) {
  uint16_t half;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(x));
  return half;
}

#define tn_widen_f16 tn_hardware_widen_f16
#define tn_narrow_f16 tn_hardware_narrow_f16

#if __CUDA_ARCH__ >= 800
// The instruction for a single one runs at a quarter of the rate.
TN_SCALAR uint16_t tn_hardware_narrow_bf16(float x) { return (uint16_t)tn_narrow_pair_bf16(x, 0); }
#define tn_narrow_bf16 tn_hardware_narrow_bf16
#endif
#endif

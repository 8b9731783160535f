// Functions for a result that is then rounded to a half float. Each is within 2^-15 of the truth, which is a sixteenth
// of a float16's last place, and takes about half the instructions of its namesake in core/scalar.

// It is 0 below the normal floats.
TN_SCALAR float tn_quick_two_to(float x) {
#ifdef __CUDACC_VER_MAJOR__
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#else
  return x < -126 ? 0 : exp2f(x);
#endif
}

// For a normal float whose reciprocal is one too.
TN_SCALAR float tn_quick_reciprocal(float x) {
#ifdef __CUDACC_VER_MAJOR__
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#else
  return 1 / x;
#endif
}

TN_SCALAR float tn_quick_exp(float x) { return exp2f(x * (float)TN_LOG2_E); }

TN_SCALAR float tn_quick_sigmoid(float x) {
  float small = tn_quick_exp(-fabsf(x));
  return (x < 0 ? small : 1) * tn_quick_reciprocal(1 + small);
}

TN_SCALAR float tn_quick_silu(float x) { return x * tn_quick_sigmoid(x); }

TN_SCALAR float tn_quick_softplus(float x) { return fmaxf(x, 0) + log1pf(tn_quick_exp(-fabsf(x))); }

TN_SCALAR float tn_quick_tanh(float x) {
  float small = tn_quick_two_to(fabsf(x) * (float)(-2 * TN_LOG2_E));
  return fabsf(x) < 0x1p-7F ? x : copysignf((1 - small) * tn_quick_reciprocal(1 + small), x);
}

// As normal_share of core/scalar/gelu.inc, with a shorter polynomial.
TN_SCALAR float tn_quick_normal_share(float x, float *moment) {
  const float fit[] = {0.0993219F, 0.10612997F, 0.05328323F, 0.21373685F, -0.18133233F, 0.28587607F, -0.07701457F};
  float a = fabsf(x) > 14 ? 14 : fabsf(x), t = tn_quick_reciprocal(fmaf(a, 0.25F, 1)), sum = fit[6];
  float bell = tn_quick_two_to(a * a * (float)(-TN_LOG2_E / 2));
  TN_UNROLL
  for (int i = 5; i >= 0; i--) sum = fmaf(sum, t, fit[i]);
  *moment = copysignf(a, x) * 0.39894228F * bell;
  float beyond = bell * (t * sum);
  return x < 0 ? beyond : 1 - beyond;
}

// Likewise tanh_share.
TN_SCALAR float tn_quick_tanh_share(float x, float *moment) {
  const float linear = 1.5957692F, cubic = 0.071354816F, a = fabsf(x) > 11 ? 11 : fabsf(x);
  float odds = tn_quick_two_to(a * fmaf(a * a, (float)(-TN_LOG2_E * cubic), (float)(-TN_LOG2_E * linear)));
  float within = tn_quick_reciprocal(1 + odds), beyond = odds * within;
  *moment = copysignf(a, x) * fmaf(a * a, 3 * cubic, linear) * (within * beyond);
  return x < 0 ? beyond : within;
}

#define TN_DEFINE_QUICK_GELU(form, share_of)                   \
  TN_SCALAR float tn_quick_gelu_##form(float x) {              \
    float moment;                                              \
    return x * share_of(x, &moment);                           \
  }                                                            \
  TN_SCALAR float tn_quick_gelu_##form##_derivative(float x) { \
    float moment, share = share_of(x, &moment);                \
    return share + moment;                                     \
  }
TN_DEFINE_QUICK_GELU(erf, tn_quick_normal_share)
TN_DEFINE_QUICK_GELU(tanh, tn_quick_tanh_share)

// Complex functions, for both widths.

TN_SCALAR COMPLEX C(conj)(COMPLEX z) { return TN_COMPLEX(TN_REAL_PART(z), -TN_IMAGINARY_PART(z)); }
TN_SCALAR REAL C(abs)(COMPLEX z) { return LIBM(hypot)(TN_REAL_PART(z), TN_IMAGINARY_PART(z)); }
TN_SCALAR COMPLEX C(sqrt)(COMPLEX z) { return LIBM(csqrt)(z); }
TN_SCALAR COMPLEX C(exp)(COMPLEX z) { return LIBM(cexp)(z); }
TN_SCALAR COMPLEX C(log)(COMPLEX z) { return LIBM(clog)(z); }
TN_SCALAR COMPLEX C(tanh)(COMPLEX z) { return LIBM(ctanh)(z); }

TN_SCALAR COMPLEX C(sigmoid)(COMPLEX z) {
  COMPLEX one = 1, small = C(exp)(TN_REAL_PART(z) < 0 ? z : -z);
  return (TN_REAL_PART(z) < 0 ? small : one) / (one + small);
}

// Small whole exponents multiply, which keeps i^2 exactly -1.
TN_SCALAR COMPLEX C(pow)(COMPLEX a, COMPLEX b) {
  REAL exponent = TN_REAL_PART(b);
  COMPLEX one = 1, power = 1;
  if (TN_IMAGINARY_PART(b) != 0 || exponent != LIBM(rint)(exponent) || R(abs)(exponent) > 64) {
    return LIBM(cpow)(a, b);
  }
  for (int left = (int)R(abs)(exponent); left; left >>= 1, a = a * a) power = left & 1 ? power * a : power;
  return exponent < 0 ? one / power : power;
}

// core/scalar/dialect.h for NVRTC, which has no standard headers and no complex type.

typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long long int64_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned int uint32_t;
typedef unsigned long long uint64_t;

#define TN_SCALAR __device__ __forceinline__
#define TN_UNROLL _Pragma("unroll")
#define TN_HAS_FMA 1
#define INFINITY __uint_as_float(0x7f800000)
#define NAN __uint_as_float(0x7fc00000)

// Aligned like its parts, as C's is.
template <typename Real>
struct Complex {
  Real re, im;

  Complex() = default;
  __device__ Complex(Real real, Real imaginary = 0) : re(real), im(imaginary) {}

  friend __device__ Complex operator-(Complex a) { return {-a.re, -a.im}; }
  friend __device__ Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
  friend __device__ Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
  friend __device__ Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
  friend __device__ bool operator==(Complex a, Complex b) { return a.re == b.re && a.im == b.im; }
  friend __device__ bool operator!=(Complex a, Complex b) { return !(a == b); }

  // Smith's method, which squares nothing that could overflow.
  friend __device__ Complex operator/(Complex a, Complex b) {
    if (fabs(b.re) < fabs(b.im)) a = {a.im, -a.re}, b = {b.im, -b.re};
    Real ratio = b.im / b.re, scale = b.re + b.im * ratio;
    return {(a.re + a.im * ratio) / scale, (a.im - a.re * ratio) / scale};
  }
};

typedef Complex<float> tn_c64;
typedef Complex<double> tn_c128;

template <typename Real>
TN_SCALAR Complex<Real> TN_COMPLEX(Real real, Real imaginary) {
  return {real, imaginary};
}
#define TN_REAL_PART(z) ((z).re)
#define TN_IMAGINARY_PART(z) ((z).im)

template <typename Real>
TN_SCALAR Complex<Real> cexp(Complex<Real> z) {
  Real length = exp(z.re);
  return {length * cos(z.im), z.im == 0 ? z.im : length * sin(z.im)};
}

template <typename Real>
TN_SCALAR Complex<Real> clog(Complex<Real> z) {
  return {log(hypot(z.re, z.im)), atan2(z.im, z.re)};
}

template <typename Real>
TN_SCALAR Complex<Real> csqrt(Complex<Real> z) {
  if (z.re == 0 && z.im == 0) return {0, z.im};
  Real larger = sqrt(fabs(z.re) / 2 + hypot(z.re / 2, z.im / 2)), smaller = fabs(z.im) / (2 * larger);
  return z.re >= 0 ? Complex<Real>(larger, copysign(smaller, z.im)) : Complex<Real>(smaller, copysign(larger, z.im));
}

// Kahan's formula, which does not cancel near the poles.
template <typename Real>
TN_SCALAR Complex<Real> ctanh(Complex<Real> z) {
  if (fabs(z.re) > 20) return {copysign(Real(1), z.re), 4 * sin(z.im) * cos(z.im) * exp(-2 * fabs(z.re))};
  Real tangent = tan(z.im), secant_squared = 1 + tangent * tangent, sine = sinh(z.re);
  Real scale = 1 + secant_squared * sine * sine;
  return {secant_squared * sine * cosh(z.re) / scale, tangent / scale};
}

template <typename Real>
TN_SCALAR Complex<Real> cpow(Complex<Real> a, Complex<Real> b) {
  return a.re == 0 && a.im == 0 && b.re > 0 ? Complex<Real>(0) : cexp(b * clog(a));
}

#define cexpf cexp
#define clogf clog
#define csqrtf csqrt
#define ctanhf ctanh
#define cpowf cpow

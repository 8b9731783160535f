// QR by Householder reflections, for a batch of small matrices. It leaves what geqrf and orgqr do. A block takes a
// matrix, and a warp a column at a time. The plug-in has defined Real, and Scalar as that or a complex number.
#include "backends/cuda/runtime/all_reduce.cuh"

struct Arguments {
  Scalar *a, *tau;
  int64_t a_step, m, columns, reflectors, forms_q;
};

TN_SCALAR Real real_of(Real x) { return x; }
TN_SCALAR Real imaginary_of(Real) { return 0; }
TN_SCALAR Real conjugate(Real x) { return x; }
TN_SCALAR Real warp_sum(Real x) { return all_sum(x, 32); }
TN_SCALAR Real real_of(Complex<Real> x) { return x.re; }
TN_SCALAR Real imaginary_of(Complex<Real> x) { return x.im; }
TN_SCALAR Complex<Real> conjugate(Complex<Real> x) { return {x.re, -x.im}; }
TN_SCALAR Complex<Real> warp_sum(Complex<Real> x) { return {warp_sum(x.re), warp_sum(x.im)}; }

// The squares are scaled, so that they neither overflow nor vanish.
TN_SCALAR Real norm_of(const Scalar *x, int count) {
  Real largest = 0, squares = 0;
  for (int i = threadIdx.x % 32; i < count; i += 32)
    largest = fmax(largest, fmax(fabs(real_of(x[i])), fabs(imaginary_of(x[i]))));
  largest = all_maximum(largest, 32);
  Real scale = largest > 0 ? largest : 1;
  for (int i = threadIdx.x % 32; i < count; i += 32) {
    Real re = real_of(x[i]) / scale, im = imaginary_of(x[i]) / scale;
    squares += re * re + im * im;
  }
  return scale * sqrt(warp_sum(squares));
}

// Applies I - tau v v^H to the `columns` that follow v, whose first element stands for 1.
TN_SCALAR void reflect(Scalar *v, Scalar tau, int length, int m, int columns) {
  if (tau == Scalar(0)) return;
  for (int column = 1 + threadIdx.x / 32; column <= columns; column += blockDim.x / 32) {
    Scalar *x = v + column * m, dot = 0;
    for (int i = threadIdx.x % 32; i < length; i += 32) dot = dot + (i ? conjugate(v[i]) * x[i] : x[i]);
    dot = tau * warp_sum(dot);
    for (int i = threadIdx.x % 32; i < length; i += 32) x[i] = x[i] - (i ? v[i] * dot : dot);
  }
}

TN_SCALAR void factor(Scalar *a, Scalar *taus, int m, int columns, int reflectors) {
  for (int j = 0; j < reflectors; j++) {
    Scalar *v = a + j * m + j, alpha = v[0], tau = 0;
    Real rest = norm_of(v + 1, m - j - 1);
    __syncthreads();
    if (rest != 0 || imaginary_of(alpha) != 0) {
      Real beta = -copysign(hypot(hypot(real_of(alpha), imaginary_of(alpha)), rest), real_of(alpha));
      tau = Scalar(1) - alpha / Scalar(beta);
      // That is a division by alpha - beta, which could overflow.
      for (int i = threadIdx.x; i < m - j; i += blockDim.x) v[i] = i ? -(v[i] / Scalar(beta)) / tau : Scalar(beta);
    }
    if (threadIdx.x == 0) taus[j] = tau;
    __syncthreads();
    reflect(v, conjugate(tau), m - j, m, columns - j - 1);
    __syncthreads();
  }
}

// The columns beyond the reflectors are those of an identity.
TN_SCALAR void form_q(Scalar *a, const Scalar *taus, int m, int columns, int reflectors) {
  for (int j = reflectors; j--;) {
    Scalar *column = a + j * m, tau = taus[j];
    reflect(column + j, tau, m - j, m, columns - j - 1);
    __syncthreads();
    for (int i = threadIdx.x; i < m; i += blockDim.x)
      column[i] = i < j ? Scalar(0) : i == j ? Scalar(1) - tau : -(tau * column[i]);
    __syncthreads();
  }
}

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) tenuto_householder(const Arguments arguments) {
  Scalar *a = arguments.a + blockIdx.x * arguments.a_step, *taus = arguments.tau + blockIdx.x * arguments.reflectors;
  int m = (int)arguments.m, columns = (int)arguments.columns, reflectors = (int)arguments.reflectors;
  if (arguments.forms_q) {
    form_q(a, taus, m, columns, reflectors);
  } else {
    factor(a, taus, m, columns, reflectors);
  }
}

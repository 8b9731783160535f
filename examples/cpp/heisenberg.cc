// The ground-state energy of an open spin-1/2 Heisenberg chain, H = sum_i S_i . S_i+1, by the Lanczos method.
// H is never built: it acts on the state as a matrix product operator, one site at a time.
//
//   heisenberg [SITES [DEVICE]]
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "spin_chain.h"

namespace indexed = tenuto::indexed;

// H psi. The operator's open bond moves along the chain, between the sites l that it has passed and the sites r to
// come:
//
//   T'[l, t, b, r] = sum_as W[a, b, t, s] T[l, a, s, r]
Tensor apply(const Tensor &W, const Tensor &psi) {
  Tensor T = tn::zeros({D, psi.count()}, tn::float64, psi.device());
  T[D - 1] = psi;
  for (int64_t l = 1, r = psi.count() / d; r > 0; l *= d, r /= d) {
    Tensor next = tn::zeros({l, d, D, r}, tn::float64, psi.device());
    indexed::contract(W, "abts", tn::view(T, {l, D, d, r}), "lasr", next, "ltbr");
    T = next;
  }
  return tn::view(T, {-1, D})[{tn::range(), 0}];
}

// Of the symmetric tridiagonal matrix with diagonal alpha, and beta[j] beside rows j - 1 and j. It bisects on whether
// the matrix less E is positive definite, which it is if all its pivots are positive.
double lowest_eigenvalue(const std::vector<double> &alpha, const std::vector<double> &beta, double bound) {
  double below = -bound, above = bound;
  while (above - below > 1e-14 * bound) {
    double E = (below + above) / 2, pivot = 1;
    for (size_t j = 0; j < alpha.size() && pivot > 0; j++) pivot = alpha[j] - E - beta[j] * beta[j] / pivot;
    (pivot > 0 ? below : above) = E;
  }
  return below;
}

// Builds the Krylov basis by beta[j+1] v[j+1] = H v[j] - alpha[j] v[j] - beta[j] v[j-1], until the energy stops
// falling.
double ground_state_energy(int sites, tn::Device device) {
  Tensor W = site_operator(device);
  Tensor v = tn::randn({int64_t{1} << sites}, tn::float64, device), previous = tn::zeros_like(v);
  v /= indexed::reduce(v, indexed::binary_op::NORM_2);

  std::vector<double> alpha, beta = {0};
  for (double E = INFINITY;;) {
    Tensor w = apply(W, v);
    alpha.push_back(indexed::dot(v, w).item());
    indexed::add(-alpha.back(), v, 1, w);
    indexed::add(-beta.back(), previous, 1, w);
    beta.push_back(indexed::reduce(w, indexed::binary_op::NORM_2).item());

    double last = std::exchange(E, lowest_eigenvalue(alpha, beta, sites));
    if (last - E < 1e-12 || beta.back() < 1e-10) return E;
    previous = std::exchange(v, w / beta.back());
  }
}

int main(int argc, char **argv) try {
  long sites = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 16;
  if (sites < 2 || sites > 30) throw std::invalid_argument("a chain has 2 to 30 sites");
  tensor_manual_seed(0);
  double E = ground_state_energy(static_cast<int>(sites), device_named(argc > 2 ? argv[2] : "cpu"));
  std::printf("%ld sites: E = %.10f\n", sites, E);
  std::printf("E per site = %.6f, and in an endless chain 1/4 - ln 2 = %.6f\n", E / double(sites),
              0.25 - std::log(2.0));
} catch (const std::exception &error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

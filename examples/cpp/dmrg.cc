// The ground-state energy of the Heisenberg chain by two-site DMRG. The state is a matrix product, with a tensor
// A[left bond, spin, right bond] for each site, so a long chain takes little memory.
//
//   dmrg [SITES [LARGEST_RANK [DEVICE]]]
#include <cstdio>
#include <cstdlib>

#include "spin_chain.h"

namespace linalg = tenuto::linalg;

// Improves two sites' tensor by a few steps of Lanczos, and returns its energy. L and R are H on the sites to either
// side, each as [the state's bond, the operator's, the conjugate state's].
double improve(Tensor &pair, const Tensor &L, const Tensor &W, const Tensor &R) {
  constexpr int64_t most_steps = 6;
  Tensor V = tn::zeros({most_steps, pair.count()}, tn::float64, W.device());
  Tensor T = tn::zeros({most_steps, most_steps}, tn::float64, W.device());
  Tensor w = tn::flatten(pair);
  int64_t steps = 0;
  for (; steps < most_steps && linalg::norm(w).item<double>() > 1e-7; steps++) {
    V[steps] = w / linalg::norm(w);
    w = tn::flatten(tn::einsum("lak,lstr,abus,bcvt,rcq->kuvq", {L, tn::view(V[steps], pair.shape()), W, W, R}));
    T[steps] = tn::matmul(V, w);  // the lower triangle, which is what eigh reads
    for (int pass = 0; pass < 2; pass++) w -= tn::matmul(tn::matmul(V, w), V);
  }
  auto taken = tn::range(0, steps);
  auto [energies, states] = linalg::eigh(T[{taken, taken}]);
  pair = tn::view(tn::matmul(states[{tn::range(), 0}], V[taken]), pair.shape());
  return energies[0].item<double>();
}

int main(int argc, char **argv) try {
  long sites = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 100;
  long rank = argc > 2 ? std::strtol(argv[2], nullptr, 10) : 32;
  if (sites < 2) throw std::invalid_argument("a chain has at least 2 sites");

  // It starts from alternating spins. L[i] covers the sites before i, and R[i] those from i on.
  Tensor W = site_operator(device_named(argc > 3 ? argv[3] : "cpu"));
  auto unit = [&](int64_t size, int64_t i) {
    return tn::view(tn::eye(size, size, 0, tn::float64, W.device()) [i], { 1, size, 1 });
  };
  std::vector<Tensor> A, L(sites + 1), R(sites + 1);
  for (long i = 0; i < sites; i++) A.push_back(unit(d, i % 2));
  L[0] = unit(D, D - 1);
  R[sites] = unit(D, 0);
  auto extend_left = [&](long i) { L[i + 1] = tn::einsum("lak,lsr,abus,kuq->rbq", {L[i], A[i], W, A[i]}); };
  auto extend_right = [&](long i) { R[i] = tn::einsum("rbq,lsr,abus,kuq->lak", {R[i + 1], A[i], W, A[i]}); };
  for (long i = sites - 1; i > 1; i--) extend_right(i);

  double E = 0, last = 1;
  for (int sweep = 1; last - E > 1e-10 && sweep <= 8; sweep++) {
    double worst = 0;
    last = E;
    for (long step = 0; step < 2 * (sites - 1); step++) {
      bool goes_right = step < sites - 1;
      long i = goes_right ? step : 2 * sites - 3 - step;
      Tensor pair = tn::einsum("lsb,btr->lstr", {A[i], A[i + 1]});
      E = improve(pair, L[i], W, R[i + 2]);
      // The side ahead takes the singular values, so that the one left behind is orthonormal.
      auto split = linalg::svd_split(pair, "lstr", "lsb", "btr", rank, 1e-14, goes_right ? "right" : "left");
      A[i] = split.U, A[i + 1] = split.Vh;
      worst = std::max(worst, split.discarded.item<double>());
      goes_right ? extend_left(i) : extend_right(i + 1);
    }
    std::printf("sweep %d: E = %.10f, largest discarded weight %.1e\n", sweep, E, worst);
  }
} catch (const std::exception &error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

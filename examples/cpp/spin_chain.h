// The open spin-1/2 Heisenberg chain, H = sum_i S_i . S_i+1, as a matrix product operator.
#pragma once

#include <tenuto/tenuto.hpp>

namespace tn = tenuto;
using tn::Tensor;

constexpr int64_t d = 2;  // the states of a spin
constexpr int64_t D = 5;  // the operator's bond dimension

inline tn::Device device_named(const char *name) {
  tensor_device_t device = tensor_device_from_name(name);
  if (device < 0) throw std::invalid_argument(tensor_last_error());
  return tn::Device{device};
}

// H is the bottom left entry of the product of one W for each site.
//
//       |  1                      |
//       |  S+                     |
//   W = |  S-                     |
//       |  Sz                     |
//       |  0   S-/2  S+/2  Sz  1  |
inline Tensor site_operator(tn::Device device) {
  Tensor one = tn::tensor<double>({1, 0, 0, 1}, {d, d});
  Tensor Sp = tn::tensor<double>({0, 1, 0, 0}, {d, d});
  Tensor Sm = tn::transpose(Sp);
  Tensor Sz = tn::tensor<double>({0.5, 0, 0, -0.5}, {d, d});

  Tensor W = tn::zeros({D, D, d, d}, tn::float64);
  W[{0, 0}] = one;
  W[{1, 0}] = Sp;
  W[{2, 0}] = Sm;
  W[{3, 0}] = Sz;
  W[{4, 1}] = Sm / 2;
  W[{4, 2}] = Sp / 2;
  W[{4, 3}] = Sz;
  W[{4, 4}] = one;
  return tn::to_device(W, device);
}

// The lists of weights that the operations of recurrent and transformer layers take.
#ifndef TENUTO_WEIGHTS_HPP
#define TENUTO_WEIGHTS_HPP

#include <tenuto/module.hpp>
#include <tenuto/operations.hpp>

namespace tenuto::detail {

inline std::vector<nn::Parameter> recurrent_weights(const nn::Module *owner, int64_t gates, int64_t inputs,
                                                    int64_t hidden, int64_t layers, bool bias, bool bidirectional,
                                                    int64_t projected) {
  auto write = [&](char *text, size_t room) {
    return static_cast<size_t>(checked(tensor_recurrent_keys(layers, bias, bidirectional, projected, text, room)));
  };
  std::string keys(write(nullptr, 0), '\0');
  write(keys.data(), keys.size() + 1);
  std::vector<nn::Parameter> weights;
  for (size_t start = 0; start < keys.size(); start = keys.find('\0', start) + 1) {
    Tensor values = initial_recurrent_weight(length(weights), gates, inputs, hidden, bias, bidirectional, projected);
    weights.emplace_back(owner, keys.c_str() + start, values);
  }
  return weights;
}

inline std::vector<Tensor> parameters_of(std::initializer_list<nn::Module> parts) {
  std::vector<Tensor> all;
  for (const nn::Module &part : parts) {
    for (Tensor &each : part.parameters()) all.push_back(std::move(each));
  }
  return all;
}

}  // namespace tenuto::detail

#endif

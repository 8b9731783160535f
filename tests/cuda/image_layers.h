// Convolution, pooling and their norms as cases that a GPU has to compute as the CPU does, gradients included.
#ifndef TENUTO_TESTS_CUDA_IMAGE_LAYERS_H
#define TENUTO_TESTS_CUDA_IMAGE_LAYERS_H

#include "tests/support/tensors.h"

namespace images {

using Tensors = std::vector<tensor_t *>;

struct Layer {
  std::string name;
  std::vector<Shape> shapes;
  tensor_dtype_t dtype;
  bool is_channels_last;  // the first operand
  std::function<tensor_t *(const Tensors &)> compute;
};

inline tensor_t *with_channels_last(tensor_t *x) {
  return tensor_moveaxis(tensor_contiguous(tensor_moveaxis(x, DIMS(1), DIMS(-1))), DIMS(-1), DIMS(1));
}

// The result, and the gradient of each operand.
inline Tensors results_of(const Layer &layer, tensor_device_t on, tensor_dtype_t dtype) {
  auto values = [&](const Shape &shape, size_t seed) {
    return tensor_astype(tensor_to_device(make(sample(shape, layer.dtype, seed + 1), layer.dtype), on), dtype);
  };
  Tape tape;
  Tensors operands;
  for (const Shape &shape : layer.shapes) {
    tensor_t *x = values(shape, operands.size());
    operands.push_back(leaf(operands.empty() && layer.is_channels_last ? with_channels_last(x) : x));
  }
  Tensors results = {layer.compute(operands)};
  if (!results[0] || tape_backward_with(tape, results[0], values(shape_of(results[0]), 9), 0) != TENSOR_OK) return {};
  for (tensor_t *operand : operands) results.push_back(tensor_grad(operand));
  return results;
}

// Errors are measured against the largest element, since sums cancel.
inline testing::AssertionResult agrees_with_the_cpu(const Layer &layer, Real roundings = 2) {
  Scope scope;
  Tensors found = results_of(layer, device(), layer.dtype);
  if (found.empty()) return testing::AssertionFailure() << layer.name << ": " << tensor_last_error();
  Tensors wanted = results_of(layer, TENSOR_CPU, TENSOR_F64);
  for (size_t i = 0; i < found.size(); i++) {
    Array ours = read(found[i]), theirs = read(wanted.at(i));
    Real largest = 0,
         allowed = roundings * std::max<Real>(epsilon_of(layer.dtype), layer.dtype == TENSOR_F64 ? 1e-14 : 1e-5);
    for (Value value : theirs.values) largest = std::max(largest, std::abs(value));
    for (size_t j = 0; j < theirs.values.size(); j++) {
      if (ours.shape == theirs.shape && std::abs(ours.values[j] - theirs.values[j]) <= allowed * largest) continue;
      return testing::AssertionFailure() << layer.name << ", result " << i << ", element " << j << ": "
                                         << ours.values.at(j) << " is not " << theirs.values[j];
    }
  }
  return testing::AssertionSuccess();
}

inline auto conv2d(const Shape &stride, const Shape &padding, const Shape &dilation = {1}, int64_t groups = 1) {
  return [=](const Tensors &x) {
    return tensor_conv2d(x[0], x[1], x.size() > 2 ? x[2] : tensor_none(), LIST(stride), LIST(padding), LIST(dilation),
                         groups);
  };
}

inline auto conv1d(int64_t stride, int64_t padding, int64_t groups) {
  return [=](const Tensors &x) {
    return tensor_conv1d(x[0], x[1], tensor_none(), &stride, 1, &padding, 1, DIMS(1), groups);
  };
}

inline auto conv_transpose2d(int64_t groups) {
  return [=](const Tensors &x) {
    return tensor_conv_transpose2d(x[0], x[1], x[2], DIMS(2), DIMS(1), DIMS(1), groups, DIMS(1));
  };
}

inline tensor_t *conv3d(const Tensors &x) {
  return tensor_conv3d(x[0], x[1], tensor_none(), DIMS(1), DIMS(1), DIMS(1), 1);
}

inline auto max_pool2d(int64_t size, int64_t stride, int64_t dilation = 1) {
  return [=](const Tensors &x) { return tensor_max_pool2d(x[0], &size, 1, &stride, 1, DIMS(1), &dilation, 1, true); };
}

inline tensor_t *batch_norm(const Tensors &x) {
  return tensor_batch_norm(x[0], tensor_none(), tensor_none(), x[1], x[2], true, 0.1, 1e-5);
}

inline tensor_t *group_norm(const Tensors &x) { return tensor_group_norm(x[0], 3, x[1], x[2], 1e-5); }

// Each of its three directions is one run of cuDNN.
inline std::vector<Layer> cudnn_layers(tensor_dtype_t dtype) {
  return {{"3x3", {{2, 8, 6, 7}, {16, 8, 3, 3}, {16}}, dtype, false, conv2d({1}, {1})},
          {"1x1 with a stride", {{2, 8, 6, 7}, {8, 8, 1, 1}}, dtype, true, conv2d({2}, {0})},
          {"few channels", {{2, 3, 12, 12}, {8, 3, 7, 7}}, dtype, false, conv2d({2}, {3})},
          {"one channel", {{1, 1, 5, 9}, {3, 1, 2, 3}, {3}}, dtype, false, conv2d({1, 2}, {0, 3}, {1, 2})},
          {"patches", {{2, 3, 9, 8}, {8, 3, 3, 4}}, dtype, false, conv2d({3, 4}, {1})},
          {"groups and dilation", {{2, 6, 7, 8}, {4, 3, 3, 2}}, dtype, true, conv2d({2, 1}, {0, 2}, {1, 2}, 2)},
          {"transposed", {{2, 8, 4, 3}, {8, 8, 3, 3}, {8}}, dtype, false, conv_transpose2d(1)},
          {"one axis", {{2, 8, 11}, {8, 8, 3}}, dtype, false, conv1d(2, 1, 1)},
          {"three axes", {{1, 8, 3, 4, 3}, {8, 8, 3, 3, 2}}, dtype, false, conv3d}};
}

// Between them they take each path of our own kernels.
inline std::vector<Layer> own_layers() {
  auto average = [](const Tensors &x) {
    return tensor_avg_pool3d(x[0], DIMS(2), DIMS(2), DIMS(1, 0, 1), true, false, TENSOR_NO_BOUND);
  };
  auto adaptive = [](const Tensors &x) { return tensor_adaptive_max_pool2d(x[0], DIMS(1, 2)); };
  return {{"batch norm", {{5, 80, 9, 9}, {80}, {80}}, TENSOR_BF16, true, batch_norm},
          {"batch norm, channels first", {{9, 3, 20, 50}, {3}, {3}}, TENSOR_F32, false, batch_norm},
          {"group norm", {{3, 12, 5, 7}, {12}, {12}}, TENSOR_F16, false, group_norm},
          {"group norm, channels last", {{3, 9, 9, 9}, {9}, {9}}, TENSOR_F32, true, group_norm},
          {"max pool", {{2, 8, 9, 10}}, TENSOR_BF16, true, max_pool2d(3, 2)},
          {"max pool, channels first", {{2, 3, 9, 10}}, TENSOR_F32, false, max_pool2d(3, 2)},
          {"dilated max pool", {{2, 6, 9, 10}}, TENSOR_F16, true, max_pool2d(3, 2, 2)},
          {"large windows", {{2, 3, 17, 41}}, TENSOR_BF16, false, adaptive},
          {"average pool", {{2, 2, 3, 5, 4}}, TENSOR_F64, true, average},
          {"unfolded lines", {{2, 3, 2, 3, 6}, {2, 3, 2, 2, 3}}, TENSOR_F16, true, conv3d},
          {"depthwise", {{3, 24, 9, 10}, {24, 1, 3, 3}, {24}}, TENSOR_BF16, true, conv2d({2}, {1}, {1}, 24)},
          {"depthwise, channels first", {{9, 2, 19, 90}, {2, 1, 2, 3}}, TENSOR_F32, false, conv2d({1}, {2}, {2, 1}, 2)},
          {"depthwise along one axis", {{2, 6, 21}, {6, 1, 4}}, TENSOR_F64, true, conv1d(3, 3, 6)}};
}

}  // namespace images

#endif

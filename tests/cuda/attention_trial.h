// One call of attention and of its gradients, on the device under test and on the CPU.
#ifndef TENUTO_TESTS_CUDA_ATTENTION_TRIAL_H
#define TENUTO_TESTS_CUDA_ATTENTION_TRIAL_H

#include <cmath>

#include "tests/support/tensors.h"

struct AttentionTrial {
  using Tensors = std::vector<tensor_t *>;

  // The operands are made on the CPU, as [batch, heads, tokens, width].
  AttentionTrial(tensor_dtype_t dtype, const Shape &queries, int64_t shared_heads, int64_t keys,
                 int64_t value_width = 0) {
    tensor_manual_seed(0);
    value_width = value_width ? value_width : queries[3];
    query = tensor_randn(LIST(queries), dtype, TENSOR_CPU);
    key = tensor_randn(DIMS(queries[0], shared_heads, keys, queries[3]), dtype, TENSOR_CPU);
    value = tensor_randn(DIMS(queries[0], shared_heads, keys, value_width), dtype, TENSOR_CPU);
    grad = tensor_randn(DIMS(queries[0], queries[1], queries[2], value_width), dtype, TENSOR_CPU);
  }

  tensor_t *query, *key, *value, *grad, *mask = nullptr;  // without a `grad`, there is no backward pass
  const char *causal_alignment = nullptr;
  double dropout = 0;
  std::vector<int> wanted = {0, 1, 2};  // gradients
  std::function<tensor_t *(tensor_t *)> lay_out = [](tensor_t *x) { return x; };

  static tensor_t *tokens(tensor_t *x, int64_t begin, int64_t end) { return tensor_slice(x, 2, begin, end, 1); }

  static tensor_t *random_mask(const Shape &shape) {
    return tensor_less(tensor_rand(LIST(shape), TENSOR_F32, TENSOR_CPU), number(0.7));
  }

  static tensor_t *tokens_first(tensor_t *x) {
    Shape shape = shape_of(x);
    tensor_t *base = tensor_create(tensor_dtype(x), DIMS(shape[0], shape[2], shape[1], shape[3]), tensor_device(x));
    return copied_into(tensor_transpose(base, 1, 2), x);
  }

  // Every other column, backwards.
  static tensor_t *scattered(tensor_t *x) {
    Shape shape = shape_of(x);
    shape.back() *= 2;
    tensor_t *base = tensor_create(tensor_dtype(x), LIST(shape), tensor_device(x));
    return copied_into(tensor_slice(base, -1, TENSOR_NO_BOUND, TENSOR_NO_BOUND, -2), x);
  }

  static tensor_t *misaligned(tensor_t *x) {
    Shape shape = shape_of(x);
    tensor_t *base = tensor_create(tensor_dtype(x), DIMS(count_of(shape) + 1), tensor_device(x));
    return copied_into(tensor_reshape(tensor_slice(base, 0, 1, TENSOR_NO_BOUND, 1), LIST(shape)), x);
  }

  static tensor_t *copied_into(tensor_t *view, tensor_t *x) {
    EXPECT_OK(tensor_copy_into(view, x));
    return view;
  }

  // The result, and the gradients that are wanted.
  Tensors run(tensor_device_t on) const {
    auto moved = [&](tensor_t *x) { return tensor_detach(lay_out(tensor_to_device(x, on))); };
    Tensors operands = {moved(query), moved(key), moved(value)}, leaves, found(1);
    for (int i : grad ? wanted : std::vector<int>()) leaves.push_back(leaf(operands[i]));
    tensor_t *upstream = grad ? moved(grad) : nullptr;
    Tape tape;
    tensor_manual_seed(1);
    found[0] = tensor_scaled_dot_product_attention(
        operands[0], operands[1], operands[2], mask ? tensor_to_device(mask, on) : tensor_none(), dropout,
        causal_alignment, tensor_none(), true, causal_alignment ? causal_alignment : "upper_left");
    EXPECT_NE(found[0], nullptr) << tensor_last_error();
    found.resize(1 + leaves.size());
    if (grad) {
      EXPECT_OK(tape_grad(tape, found.data(), &upstream, 1, leaves.data(), int32_t(leaves.size()), 0, &found[1]));
    }
    return found;
  }

  testing::AssertionResult matches_cpu() const {
    Scope scope;
    Tensors expected = run(TENSOR_CPU), found = run(device());
    for (size_t i = 0; i < found.size(); i++) {
      if (!found[i]) return testing::AssertionFailure() << "no output " << i;
      auto outcome = holds(found[i], read(expected[i]), std::max(2e-5L, 4 * epsilon_of(tensor_dtype(found[i]))));
      if (!outcome) return outcome << " in output " << i;
    }
    return testing::AssertionSuccess();
  }
};

#endif

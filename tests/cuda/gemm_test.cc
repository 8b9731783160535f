// Products on each of their paths: our own kernel, cuBLAS and cuBLASLt. The samples' sums are exact, so the GPU has to
// give what the CPU does.
#include "tests/support/brevity.h"
#include "tests/support/tensors.h"

namespace {

using Tensors = std::vector<tensor_t *>;
using Function = std::function<tensor_t *(const Tensors &)>;

// Small integers, most of them 0 if they are spaced, whose sums here fit even a bfloat16.
tensor_t *levels(const Shape &shape, tensor_dtype_t dtype, int spacing = 1) {
  std::vector<float> values(count_of(shape));
  auto state = static_cast<uint32_t>(values.size());
  for (float &value : values) {
    state = state * 1664525 + 1013904223;
    value = (state >> 8) % spacing ? 0 : static_cast<float>(static_cast<int>(state >> 24) % 5 - 2);
  }
  return tensor_from_buffer(TENSOR_F32, values.data(), 4 * values.size(), LIST(shape), dtype, device());
}

tensor_t *through_graph(const Function &function, const Tensors &inputs) {
  EXPECT_OK(tensor_graph_begin());
  Tensors stand_ins;
  for (tensor_t *input : inputs) stand_ins.push_back(tensor_graph_input(input));
  tensor_t *result = function(stand_ins);
  tensor_graph_t *graph = tensor_graph_end(&result, 1);
  EXPECT_EQ(tensor_graph_run(graph, inputs.data(), static_cast<int32_t>(inputs.size()), &result, 1, 0), 1)
      << tensor_last_error();
  tensor_graph_release(graph);
  return result;
}

testing::AssertionResult matches_cpu(const Function &function, const Tensors &inputs) {
  Scope scope;
  Tensors on_cpu;
  for (tensor_t *input : inputs) on_cpu.push_back(tensor_to_device(input, TENSOR_CPU));
  Array expected = read(function(on_cpu));
  if (read(function(inputs)).values != expected.values) return testing::AssertionFailure() << "eagerly";
  if (read(through_graph(function, inputs)).values != expected.values) return testing::AssertionFailure() << "compiled";
  return testing::AssertionSuccess();
}

tensor_t *linear(const Tensors &x) { return tensor_linear(x[0], x[1], x[2]); }
tensor_t *with_residual(const Tensors &x) { return tensor_add(x[3], linear(x)); }

using CudaProduct = TensorTest;

// The long sums go to cuBLASLt on any GPU.
TEST_F(CudaProduct, AddsABiasAndAResidual) {
  for (tensor_dtype_t dtype : {TENSOR_F16, TENSOR_BF16, TENSOR_F32, TENSOR_F64}) {
    for (int64_t k : {9, 4104}) {
      tensor_t *x = levels({2, 9, k}, dtype, 1 + static_cast<int>(k / 100)), *w = levels({24, k}, dtype);
      tensor_t *bias = levels({24}, dtype), *wide = levels({2, 9, 27}, dtype);
      tensor_t *residual = tensor_slice(wide, 2, 1, 25, 1), *odd = tensor_slice(levels({25}, dtype), 0, 1, 25, 1);
      EXPECT_TRUE(matches_cpu(linear, {x, w, bias})) << k;
      EXPECT_TRUE(matches_cpu(linear, {x, w, odd})) << k;
      EXPECT_TRUE(matches_cpu(linear, {x, w, residual})) << k;
      EXPECT_TRUE(matches_cpu(with_residual, {x, w, bias, residual})) << k;
    }
  }
}

TEST_F(CudaProduct, RunsAnyOtherEpilogue) {
  auto twice = [](const Tensors &x) {
    tensor_t *y = linear(x);
    return tensor_add(y, y);
  };
  auto gated = [](const Tensors &x) { return tensor_multiply(tensor_relu(with_residual(x)), number(0.5)); };
  for (int64_t k : {9, 4104}) {
    tensor_t *x = levels({2, 9, k}, TENSOR_F32), *w = levels({24, k}, TENSOR_F32), *bias = levels({24}, TENSOR_F32);
    EXPECT_TRUE(matches_cpu(twice, {x, w, bias})) << k;
    for (const Shape &shape : {Shape{9, 24}, Shape{2, 9, 1}, Shape{24}, Shape{}}) {
      EXPECT_TRUE(matches_cpu(with_residual, {x, w, bias, levels(shape, TENSOR_F32)})) << k;
      EXPECT_TRUE(matches_cpu(gated, {x, w, bias, levels(shape, TENSOR_F32)})) << k;
    }
  }
}

// Integers always take our kernel, and these sizes reach each of its tiles.
TEST_F(CudaProduct, TakesEveryTileWithEitherOperandTransposed) {
  auto product = [](const Tensors &x) { return tensor_matmul(x[0], x[1]); };
  auto swapped = [](const Tensors &x) {
    return tensor_matmul(tensor_matrix_transpose(x[1]), tensor_matrix_transpose(x[0]));
  };
  int64_t scale = is_brief() ? 1 : 9;  // a real GPU has more multiprocessors to fill
  for (auto [m, k, n] : {std::array<int64_t, 3>{15, 131, 17},
                         {31, 67, 61},
                         {63 * scale, 35, 127 * scale},
                         {255 * scale * scale, 19, 29},
                         {29, 19, 255 * scale * scale},
                         {3, 515, 31},
                         {31, 515, 3}}) {
    Tensors operands = {levels({m, k}, TENSOR_I32), levels({k, n}, TENSOR_I32)};
    EXPECT_TRUE(matches_cpu(product, operands)) << m;
    EXPECT_TRUE(matches_cpu(swapped, operands)) << m;
  }
}

TEST_F(CudaProduct, TakesPermutedAxes) {
  struct Case {
    const char *equation;
    Shape a, b;
  };
  for (const Case &each : {Case{"aged,cbfg->fedcba", {6, 5, 3, 7}, {4, 5, 6, 5}},
                           {"afe,fc->eca", {24, 9, 20}, {9, 6}},
                           {"afe,fc->eca", {11, 9, 20}, {9, 6}},
                           {"kib,jkb->ijb", {40, 20, 3}, {20, 40, 3}},
                           {"kil,ljk->ij", {70, 17, 60}, {60, 18, 70}},
                           {"aked,cbk->edcba", {3, 4100, 2, 3}, {2, 3, 4100}}}) {
    for (tensor_dtype_t dtype : {TENSOR_F32, TENSOR_I64}) {
      auto work = [&](const Tensors &x) { return tensor_einsum(each.equation, x.data(), 2); };
      EXPECT_TRUE(matches_cpu(work, {levels(each.a, dtype), levels(each.b, dtype)})) << each.equation;
    }
  }
}

}  // namespace

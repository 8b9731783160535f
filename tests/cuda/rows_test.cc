// Softmax, the norms, cross entropy, rope and dropout on a GPU, against the CPU in float64. The sizes reach each way in
// which threads share a row.
#include <cmath>

#include "tests/support/tensors.h"

namespace {

class Rows : public TensorTest {
 protected:
  Rows() { tensor_manual_seed(1); }
};

using Tensors = std::vector<tensor_t *>;
using Function = std::function<tensor_t *(const Tensors &)>;

tensor_t *normal(const Shape &shape, tensor_dtype_t dtype) {
  return tensor_to_device(tensor_astype(tensor_randn(LIST(shape), TENSOR_F32, TENSOR_CPU), dtype), device());
}

tensor_t *beside(const tensor_t *x, const tensor_t *model) { return tensor_to_device(x, tensor_device(model)); }

tensor_t *exact(const tensor_t *x) { return tensor_astype(tensor_to_device(x, TENSOR_CPU), TENSOR_F64); }

// The result and the gradient of each input. Without an upstream gradient it draws one, of that dtype.
Tensors outcome(const Function &function, Tensors inputs, tensor_t **upstream, uint32_t flags) {
  Tape tape;
  for (tensor_t *&input : inputs) input = leaf(tensor_detach(input));
  tensor_manual_seed(3);
  Tensors results(inputs.size() + 1);
  const tensor_t *y = results[0] = function(inputs);
  if (!*upstream) *upstream = normal(shape_of(y), tensor_dtype(y));
  EXPECT_OK(tape_grad(tape, &y, upstream, 1, inputs.data(), static_cast<int32_t>(inputs.size()), flags, &results[1]));
  return results;
}

// Errors are measured against the largest element, since most of a softmax is tiny.
void expect_as_on_cpu(const Function &function, const Tensors &inputs, tensor_t *upstream = nullptr) {
  SCOPED_TRACE(testing::PrintToString(shape_of(inputs[0])) + " of dtype " + std::to_string(tensor_dtype(inputs[0])));
  Tensors ours = outcome(function, inputs, &upstream, 0), on_cpu;
  for (const tensor_t *input : inputs) on_cpu.push_back(exact(input));
  upstream = exact(upstream);
  Tensors right = outcome(function, on_cpu, &upstream, TAPE_RECORD);  // which goes by the definitions
  tensor_manual_seed(2);  // or the next input would be its own upstream gradient
  const Real epsilon = epsilon_of(tensor_dtype(inputs[0]));
  for (size_t i = 0; i < ours.size(); i++) {
    tensor_t *error = tensor_max_all(tensor_abs(tensor_subtract(exact(ours[i]), right[i])));
    ASSERT_NE(error, nullptr) << tensor_last_error();
    const Real largest = read(tensor_max_all(tensor_abs(right[i]))).values[0].real();
    const Real tolerance = std::max(epsilon, epsilon_of(tensor_dtype(ours[i]))) * (epsilon > 1e-4 ? 2 : 16);
    EXPECT_LE(read(error).values[0].real(), tolerance * largest) << "result " << i;
  }
}

struct Size {
  int64_t rows, columns;
  tensor_dtype_t dtype;
};

// Narrow, in packs, odd, of several warps, and too wide for registers.
const Size sizes[] = {{700, 7, TENSOR_F16},  {70, 64, TENSOR_BF16}, {9, 768, TENSOR_BF16}, {23, 197, TENSOR_BF16},
                      {5, 1001, TENSOR_F32}, {3, 2056, TENSOR_F32}, {2, 8200, TENSOR_F64}};

TEST_F(Rows, SoftmaxFollowsTheCpuAtEveryWidth) {
  for (auto [rows, columns, dtype] : sizes) {
    auto function = rows % 2 ? tensor_softmax : tensor_log_softmax;
    expect_as_on_cpu([&](const Tensors &x) { return function(x[0], -1); }, {normal({rows, columns}, dtype)});
  }
  expect_as_on_cpu([](const Tensors &x) { return tensor_softmax(x[0], -1); }, {normal({2, 16391}, TENSOR_F32)});
}

TEST_F(Rows, SoftmaxGoesAcrossAnOuterAxis) {
  for (const Shape &shape : {Shape{3, 21, 70}, {1, 300, 40}, {150, 10, 3}}) {
    expect_as_on_cpu([](const Tensors &x) { return tensor_softmax(x[0], 1); }, {normal(shape, TENSOR_F32)});
  }
}

TEST_F(Rows, AWideSoftmaxLeavesOutMaskedElementsAndSpreadsNan) {
  tensor_t *x = tensor_full(DIMS(3, 16391), number(-INFINITY), TENSOR_F32, device());
  ASSERT_OK(tensor_fill(tensor_slice(tensor_slice(x, 0, 0, 2, 1), 1, -2, TENSOR_NO_BOUND, 1), -3e38));
  ASSERT_OK(tensor_fill(tensor_select(tensor_select(x, 0, 1), 0, 5), NAN));
  EXPECT_TRUE(holds_values(tensor_slice(tensor_softmax(x, 1), 1, -3, -1, 1), {0, 0.5, NAN, NAN, NAN, NAN}));
}

tensor_t *layer_norm(const Tensors &x) {
  return tensor_layer_norm(x[0], DIMS(shape_of(x[0]).back()), x.size() > 1 ? x[1] : tensor_none(),
                           x.size() > 2 ? x[2] : tensor_none(), 1e-5);
}

tensor_t *rms_norm(const Tensors &x) { return tensor_rms_norm(x[0], DIMS(shape_of(x[0]).back()), x[1], number(1e-5)); }

TEST_F(Rows, TheNormsFollowTheCpuAtEveryWidth) {
  for (auto [rows, columns, dtype] : sizes) {
    expect_as_on_cpu(layer_norm, {normal({rows, columns}, dtype), normal({columns}, dtype), normal({columns}, dtype)});
  }
  expect_as_on_cpu(layer_norm, {normal({9, 768}, TENSOR_BF16)});
  expect_as_on_cpu(rms_norm, {normal({150, 512}, TENSOR_BF16), normal({512}, TENSOR_F32)});
}

TEST_F(Rows, ANormAndALinearLayerAddTheGradientSoFarToTheirOwn) {
  auto residual = [](const Tensors &x) {
    tensor_t *normed = layer_norm({x[0], x[1]});
    auto branch = [&](tensor_t *weight) { return tensor_linear(normed, weight, tensor_none()); };
    return tensor_add(x[0], tensor_add(branch(x[2]), branch(tensor_transpose(x[2], 0, 1))));
  };
  expect_as_on_cpu(residual, {normal({70, 64}, TENSOR_F32), normal({64}, TENSOR_F32), normal({64, 64}, TENSOR_F32)});
}

TEST_F(Rows, ANormTakesHugeAndEqualElementsBesideOrdinaryRows) {
  for (int64_t columns : {40, 2056}) {
    const int64_t copies = columns == 40 ? 30 : 1;
    tensor_t *scales = make({{4, 1}, {1, 3e37, 0, 1e19}}), *offsets = make({{4, 1}, {0, 0, 3e38, 0}});
    tensor_t *x = tensor_add(tensor_multiply(normal({copies, 4, columns}, TENSOR_F32), scales), offsets);
    expect_as_on_cpu(layer_norm, {x, normal({columns}, TENSOR_F32), normal({columns}, TENSOR_F32)});
  }
}

TEST_F(Rows, OperandsMayBeTransposedOrRepeated) {
  for (int64_t rows : {9, 260}) {  // the second is copied first
    tensor_t *x = tensor_transpose(normal({512, rows}, TENSOR_F32), 0, 1);
    tensor_t *upstream = tensor_broadcast_to(normal({512}, TENSOR_F32), DIMS(rows, 512));
    expect_as_on_cpu(rms_norm, {x, tensor_slice(normal({1024}, TENSOR_F32), 0, 0, 1024, 2)}, upstream);
    expect_as_on_cpu([](const Tensors &y) { return tensor_softmax(y[0], 1); }, {tensor_contiguous(x)}, x);
  }
}

Function cross_entropy(int64_t rows, int64_t classes, const char *reduction, double smoothing, bool is_weighted) {
  tensor_t *numbers = make(
      tabulate({rows}, [&](const Shape &at) { return at[0] % 5 == 1 ? -100 : (classes - 1 + 37 * at[0]) % classes; }),
      TENSOR_I64);
  tensor_t *weight = make(tabulate({classes}, [](const Shape &at) { return (at[0] + 1) % 7; }));
  return [=](const Tensors &x) {
    return tensor_cross_entropy(x[0], beside(numbers, x[0]), is_weighted ? beside(weight, x[0]) : tensor_none(), -100,
                                reduction, smoothing);
  };
}

TEST_F(Rows, CrossEntropyFollowsTheCpuAtEveryWidth) {
  for (auto [rows, columns, dtype] : sizes) {
    expect_as_on_cpu(cross_entropy(rows, columns, "mean", rows % 2 ? 0 : 0.25, rows > 50),
                     {normal({rows, columns}, dtype)});
  }
  expect_as_on_cpu(cross_entropy(3, 16391, "none", 0.25, true),
                   {tensor_add(normal({3, 16391}, TENSOR_F32), number(1e4))});
  expect_as_on_cpu(cross_entropy(200, 21, "sum", 0, true), {tensor_transpose(normal({21, 200}, TENSOR_F32), 0, 1)});
}

TEST_F(Rows, AClassOutOfRangeIsIgnoredAndFailsTheNextWait) {
  for (int64_t bad : {-1, 2}) {
    Tape tape;
    tensor_t *x = leaf(tensor_zeros(DIMS(2, 2), TENSOR_F32, device()));
    tensor_t *loss = tensor_cross_entropy(x, vector({Real(bad), 1}, TENSOR_I64), tensor_none(), -100, "mean", 0);
    ASSERT_OK(tape_backward(tape, loss));
    EXPECT_TRUE(fails(tensor_synchronize(device()), TENSOR_ERROR_INDEX,
                      "position " + std::to_string(bad) + " is out of range for an axis of size 2"));
    EXPECT_TRUE(holds_values(loss, {std::log(2.0L)}, 1e-6));
    EXPECT_TRUE(holds_values(tensor_grad(x), {0, 0, 0.5, -0.5}));
  }
}

TEST_F(Rows, RopeFollowsTheCpu) {
  tensor_t *positions =
      make(tabulate({2, 1, 25}, [](const Shape &at) { return 5000 * at[0] + 3 * at[2]; }), TENSOR_I32);
  tensor_t *frequencies = normal({10}, TENSOR_F32);
  for (const char *style : {"halves", "interleaved"}) {
    auto rope = [&](int64_t width) -> Function {
      return [=](const Tensors &x) {
        return tensor_rotary_embedding(x[0], width == 64 ? tensor_none() : beside(positions, x[0]), 500, width, style,
                                       width == 20 ? beside(frequencies, x[0]) : tensor_none());
      };
    };
    tensor_t *x = tensor_transpose(normal({2, 25, 3, 64}, TENSOR_BF16), 1, 2);
    for (int64_t width : {64, 32, 20}) expect_as_on_cpu(rope(width), {x});
  }
}

TEST_F(Rows, DropoutDrawsTheCpusMaskAndLeavesTheSequenceAtTheSamePlace) {
  auto twice = [](const Tensors &x) { return tensor_dropout(tensor_dropout(x[0], 0.3, true), 0.5, true); };
  for (tensor_t *x :
       {normal({5, 3}, TENSOR_F32), normal({4101}, TENSOR_BF16), normal({4101}, TENSOR_F64),
        tensor_transpose(normal({9, 8, 64}, TENSOR_F16), 0, 1), tensor_transpose(normal({70, 61}, TENSOR_F32), 0, 1)}) {
    expect_as_on_cpu(twice, {x});
  }
}

TEST_F(Rows, EachRunOfAGraphDropsOtherElements) {
  tensor_t *x = normal({4101}, TENSOR_F32);
  ASSERT_OK(tensor_graph_begin());
  tensor_t *y = tensor_dropout(tensor_graph_input(x), 0.5, true);
  tensor_graph_t *graph = tensor_graph_end(&y, 1);
  std::vector<Array> expected;
  tensor_manual_seed(5);
  for (int run = 0; run < 5; run++) expected.push_back(read(tensor_dropout(exact(x), 0.5, true)));
  tensor_manual_seed(5);
  for (const Array &each : expected) {
    EXPECT_EQ(tensor_graph_run(graph, &x, 1, &y, 1, 0), 1) << tensor_last_error();
    EXPECT_TRUE(holds(y, each));
    tensor_release(y);
  }
  tensor_graph_release(graph);
}

}  // namespace

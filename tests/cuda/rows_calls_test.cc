// What the kernels along rows cost in launches, compilations and memory.
#include "tests/cuda/emulation.h"

namespace {

using RowCalls = TensorTest;

tensor_t *ones(const Shape &shape) { return leaf(tensor_ones(LIST(shape), TENSOR_BF16, device())); }

// Of the result, and then of its gradient.
std::pair<int64_t, int64_t> launches(const std::function<tensor_t *()> &function) {
  Tape tape;
  tensor_t *y = nullptr;
  int64_t forward = counted(TN_DOUBLE_LAUNCHES, [&] { y = function(); });
  tensor_t *upstream = tensor_detach(ones(shape_of(y)));
  return {forward, counted(TN_DOUBLE_LAUNCHES, [&] { EXPECT_OK(tape_backward_with(tape, y, upstream, 0)); })};
}

TEST_F(RowCalls, EachLayerIsOneOrTwoLaunchesEachWay) {
  using Counts = std::pair<int64_t, int64_t>;
  tensor_t *x, *weight, *bias, *classes = vector({0, 7, -100}, TENSOR_I64);
  tensor_t *factors = tensor_ones(DIMS(8), TENSOR_F32, device()), *none = tensor_none();
  auto expect = [&](Counts expected, const std::function<tensor_t *()> &function) {
    x = ones({3, 8}), weight = ones({8}), bias = ones({8});
    EXPECT_EQ(launches(function), expected);
  };
  expect({1, 1}, [&] { return tensor_log_softmax(x, 0); });
  expect({1, 2}, [&] { return tensor_layer_norm(x, DIMS(8), weight, bias, 1e-5); });
  expect({2, 2}, [&] { return tensor_add(x, tensor_rms_norm(x, DIMS(8), weight, none)); });
  expect({2, 1}, [&] { return tensor_cross_entropy(x, classes, factors, -100, "mean", 0.1); });
  expect({2, 1}, [&] { return tensor_rotary_embedding(x, none, 1e4, TENSOR_NO_BOUND, "halves", none); });
  expect({1, 1}, [&] { return tensor_dropout(x, 0.5, true); });
}

TEST_F(RowCalls, NearbyWidthsShareAKernel) {
  auto compilations = [](int64_t columns) {
    tensor_t *x = ones({5, columns});
    return counted(TN_DOUBLE_COMPILATIONS, [&] { EXPECT_NE(tensor_softmax(x, 1), nullptr); });
  };
  compilations(1000), compilations(1001);
  for (int64_t columns : {840, 841, 900, 1023, 1024}) EXPECT_EQ(compilations(columns), 0) << columns;
}

TEST_F(RowCalls, DropoutStoresNoMask) {
  Tape tape;
  tensor_t *x = ones({8192});
  auto in_use = [] { return tensor_trim_memory(), DOUBLE(tn_double_count)(TN_DOUBLE_BYTES_ALLOCATED); };
  int64_t before = in_use();
  ASSERT_NE(tensor_dropout(x, 0.5, true), nullptr);
  EXPECT_EQ(in_use() - before, 2 * 8192);
}

}  // namespace

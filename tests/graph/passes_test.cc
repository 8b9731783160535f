// What the passes leave of a graph, and that it still gives what the operations would.
#include <gmock/gmock.h>

#include "tests/graph/compiled.h"

namespace {

class Passes : public TensorTest {
 protected:
  // The steps of a body that has been checked against itself without a graph.
  static int64_t steps_of(const Body &body, const Tensors &inputs, Real tolerance = 1e-6) {
    Compiled compiled(body);
    Tensors expected = body(inputs), actual = compiled(inputs);
    EXPECT_EQ(actual.size(), expected.size());
    for (size_t i = 0; i < actual.size(); i++) {
      EXPECT_TRUE(holds(actual[i], read(expected[i]), tolerance)) << compiled.graph().text();
      EXPECT_EQ(tensor_dtype(actual[i]), tensor_dtype(expected[i]));
    }
    return compiled.steps();
  }
};

#define BODY(...) [&]([[maybe_unused]] const Tensors &x) -> Tensors { return {__VA_ARGS__}; }

TEST_F(Passes, DropWhatNothingNeeds) {
  auto body = [](const Tensors &x) -> Tensors {
    tensor_sort(tensor_matmul(x[0], x[0]), 0, false);
    return {tensor_negative(x[0])};
  };
  EXPECT_EQ(steps_of(body, {sampled({3, 3})}), 1);
}

TEST_F(Passes, TakeAKernelWithSeveralOutputsForOneNode) {
  if (device() != TENSOR_CPU) GTEST_SKIP() << "only the CPU has that kernel";
  auto norm = [](tensor_t *x) { return tensor_group_norm(x, 2, tensor_none(), tensor_none(), 1e-5); };
  // The moments, the norm and the sum. The second norm repeats the first.
  EXPECT_EQ(steps_of(BODY(tensor_add(norm(x[0]), norm(x[0]))), {sampled({2, 4, 5})}), 3);
}

TEST_F(Passes, ComputeARepeatedNodeOnceButKeepResultsApart) {
  EXPECT_EQ(steps_of(BODY(tensor_concat(Tensors{tensor_matmul(x[0], x[0]), tensor_matmul(x[0], x[0])}.data(), 2, 0)),
                     {sampled({3, 3})}),
            3);
  Tensors twins = Compiled(BODY(tensor_negative(x[0]), tensor_negative(x[0])))({vector({1, 2})});
  ASSERT_OK(tensor_fill(twins[0], 7));
  EXPECT_TRUE(holds_values(twins[1], {-1, -2}));
}

TEST_F(Passes, DoNotMistakeAReadAfterAWriteForARepeat) {
  auto body = [](const Tensors &x) -> Tensors {
    tensor_t *own = tensor_copy(x[0]), *before = tensor_sum_all(own);
    tensor_fill(range_of(own, 0, 1), 10);
    return {tensor_subtract(tensor_sum_all(own), before)};
  };
  EXPECT_TRUE(holds_values(Compiled(body)({vector({1, 2})})[0], {9}));
}

TEST_F(Passes, FoldLiterals) {
  Compiled compiled(
      BODY(tensor_multiply(x[0], tensor_sqrt(tensor_add(tensor_ones_like(x[0], TENSOR_F32, device()), number(8))))));
  EXPECT_TRUE(holds_values(compiled({vector({1, 2})})[0], {3, 6}));
  EXPECT_THAT(compiled.graph().text(), testing::HasSubstr("= map(%0) {multiply}:"));
}

TEST_F(Passes, FuseChainsAndDiamondsThroughViews) {
  auto diamond = [](const Tensors &x) -> Tensors {
    tensor_t *shared = tensor_tanh(tensor_add(x[0], x[1]));
    return {tensor_multiply(tensor_add(shared, number(1)), tensor_negative(shared))};
  };
  EXPECT_EQ(steps_of(diamond, {sampled({4, 6}), sampled({6}, 1)}, 0), 1);
  EXPECT_EQ(steps_of(BODY(tensor_negative(tensor_flip(tensor_transpose(tensor_add(x[0], x[1]), 0, 1), DIMS(0)))),
                     {sampled({4, 6}), sampled({6}, 1)}),
            1);
  EXPECT_EQ(steps_of(BODY(tensor_negative(tensor_view(tensor_add(x[0], x[0]), DIMS(3, 8)))), {sampled({4, 6})}), 1);
  // The new rows cut across those of the broadcast.
  EXPECT_EQ(steps_of(BODY(tensor_negative(tensor_view(tensor_add(x[0], x[1]), DIMS(3, 8)))),
                     {sampled({4, 6}), sampled({6}, 1)}),
            2);
}

TEST_F(Passes, RoundHalfFloatsWhereTheOperationsWould) {
  EXPECT_EQ(
      steps_of(BODY(tensor_multiply(tensor_divide(x[0], number(7)), number(7))), {sampled({50}, 0, TENSOR_F16)}, 0), 1);
}

TEST_F(Passes, DoNoWorkTwice) {
  EXPECT_EQ(steps_of(BODY(tensor_add(x[0], tensor_exp(x[1]))), {sampled({4, 6}), sampled({6}, 1)}), 2);
}

TEST_F(Passes, FuseAChainIntoItsReduction) {
  auto distance = BODY(sum_along(tensor_multiply(tensor_subtract(x[0], x[1]), tensor_subtract(x[0], x[1])), 1));
  EXPECT_EQ(steps_of(distance, {sampled({40, 300}), sampled({300}, 1)}), 1);
  EXPECT_EQ(steps_of(BODY(tensor_argmax(tensor_abs(x[0]), DIMS(0), false)), {sampled({40, 30})}), 1);
  EXPECT_EQ(steps_of(BODY(tensor_count_nonzero_all(tensor_less(x[0], x[1]))), {sampled({40, 1}), sampled({30}, 1)}), 1);
  EXPECT_EQ(steps_of(BODY(tensor_sum_all(tensor_ones_like(x[0], TENSOR_F32, device()))), {sampled({7, 9})}), 1);
}

TEST_F(Passes, FuseAChainIntoAProduct) {
  auto layer = BODY(tensor_relu(tensor_add(tensor_matmul(x[0], x[1]), x[2])));
  EXPECT_EQ(steps_of(layer, {sampled({5, 7}), sampled({7, 9}, 1), sampled({9}, 2)}), 1);
  EXPECT_EQ(steps_of(layer, {sampled({3, 50, 70}), sampled({70, 90}, 1), sampled({50, 1}, 2)}), 1);
}

TEST_F(Passes, MoveNoReadPastAWrite) {
  auto body = [](const Tensors &x) -> Tensors {
    tensor_t *doubled = tensor_add(x[0], x[0]), *product = tensor_matmul(x[0], x[0]);
    tensor_copy_into(x[0], tensor_negative(tensor_transpose(tensor_add(x[0], number(1)), 0, 1)));
    return {tensor_negative(doubled), tensor_negative(product)};
  };
  tensor_t *x = make({{2, 2}, {1, 2, 3, 4}});
  Tensors results = Compiled(body)({x});
  EXPECT_TRUE(holds_values(results[0], {-2, -4, -6, -8}));
  EXPECT_TRUE(holds_values(results[1], {-7, -10, -15, -22}));
  EXPECT_TRUE(holds_values(x, {-2, -4, -3, -5}));
}

TEST_F(Passes, FuseAnUpdateInPlace) {
  Compiled update([](const Tensors &x) {
    tensor_subtract_into(x[0], x[0], tensor_multiply(x[1], number(0.5)));
    return Tensors{};
  });
  tensor_t *weights = vector({1, 2});
  update({weights, vector({4, 8})});
  EXPECT_TRUE(holds_values(weights, {-1, -2}));
  EXPECT_EQ(update.steps(), 1);
}

TEST_F(Passes, KeepALongChainWithinItsResult) {
  auto chain = [](bool can_fuse) {
    return [=](const Tensors &x) -> Tensors {
      tensor_t *y = x[0];
      for (int link = 0; link < 50; link++) {
        y = tensor_add(tensor_multiply(y, number(1 - link / 64.0)), number(link / 64.0));
        if (!can_fuse) y = tensor_cumulative_sum(y, 1, false, TENSOR_DEFAULT_DTYPE);
      }
      return {y};
    };
  };
  for (bool can_fuse : {true, false}) {
    Compiled compiled(chain(can_fuse));
    tensor_t *x = sampled({512, 2});
    EXPECT_TRUE(holds(compiled({x})[0], read(chain(can_fuse)({x})[0])));
    EXPECT_EQ(compiled.graph().figure(TENSOR_GRAPH_RESULT_BYTES), 4096);
    int64_t own = device() == TENSOR_CPU ? 0 : 4096;  // a GPU keeps its steps out of a small result
    EXPECT_EQ(compiled.graph().figure(TENSOR_GRAPH_SCRATCH_BYTES), own + (can_fuse ? 0 : 4096));
  }
}

TEST_F(Passes, ShowInTextAndInDot) {
  Tape tape;
  Compiled compiled(BODY(sum_along(tensor_view(tensor_exp(tensor_add(x[0], x[1])), DIMS(3, 2)), 0)));
  ASSERT_NE(compiled({leaf(sampled({2, 3})), number(1)})[0], nullptr);
  using testing::HasSubstr;
  std::string text = compiled.graph().text(), dot = compiled.graph().text(true);
  EXPECT_THAT(
      text, HasSubstr("forward: 3 nodes in 2 steps, 0 bytes of scratch, 32 of results\n  %0 = input 0: float32[2, 3]"));
  EXPECT_THAT(text, HasSubstr("%3 = map(%0, %1) {add, exp}: float32[2, 3]"));
  EXPECT_THAT(text, HasSubstr("backward: "));
  EXPECT_THAT(dot, testing::StartsWith("digraph tenuto {\n  subgraph cluster_forward {"));
  EXPECT_THAT(dot, HasSubstr("forward0 [shape=box, label=\"map\\nadd\\nexp\"];\n    b0 -> forward0;"));
  EXPECT_THAT(dot, HasSubstr("of 24 bytes"));
}

}  // namespace

// Reductions that are fused with the steps on both sides of them.
#include <gmock/gmock.h>

#include "tests/graph/compiled.h"

namespace {

class FusedRows : public TensorTest {
 protected:
  // The CPU fuses only what outgrows its caches, and goes over the elements three times or more.
  static int64_t enough_rows(int64_t columns) { return device() == TENSOR_CPU ? (1 << 22) / columns + 3 : 37; }

  static tensor_t *normal(const Shape &shape, tensor_dtype_t dtype = TENSOR_F32) {
    return tensor_randn(LIST(shape), dtype, device());
  }

  static bool is_close(tensor_t *actual, tensor_t *expected, double tolerance) {
    tensor_t *close = tensor_allclose(actual, expected, tolerance, tolerance, false);
    return close && shape_of(actual) == shape_of(expected) && holds_values(close, {1});
  }

  // The steps of a body that has been checked against itself without a graph.
  static int64_t steps_of(const Body &body, const Tensors &inputs, double tolerance = 1e-5) {
    Scope scope;
    Compiled compiled(body);
    Tensors expected = body(inputs), actual = compiled(inputs);
    EXPECT_EQ(actual.size(), expected.size()) << tensor_last_error();
    for (size_t i = 0; i < actual.size(); i++)
      EXPECT_TRUE(is_close(actual[i], expected[i], tolerance)) << compiled.graph().text();
    return compiled.steps();
  }

  void SetUp() override { TensorTest::SetUp(), tensor_manual_seed(1); }
};

tensor_t *row_sums(tensor_t *x) { return tensor_sum(x, DIMS(-1), true, TENSOR_DEFAULT_DTYPE); }

Tensors unit_rows(const Tensors &x) { return {tensor_divide(x[0], tensor_sqrt(row_sums(tensor_square(x[0]))))}; }

Tensors softmax(const Tensors &x) {
  tensor_t *powers = tensor_exp(tensor_subtract(x[0], tensor_max(x[0], DIMS(-1), true)));
  return {tensor_divide(powers, row_sums(powers))};
}

// Of x[0] + x[1], with a weight and a run-time eps.
Tensors layer_norm(const Tensors &x) {
  tensor_t *sum = tensor_add(x[0], x[1]), *mean = tensor_mean(sum, DIMS(-1), true);
  tensor_t *scale = tensor_rsqrt(tensor_add(tensor_var(sum, DIMS(-1), true, 0), x[3]));
  return {tensor_multiply(tensor_multiply(tensor_subtract(sum, mean), scale), x[2]), sum, mean};
}

TEST_F(FusedRows, OfAnyLengthAreOneStep) {
  for (int64_t columns : {3, 100, 1001, 4100}) {
    Scope scope;
    Body body = device() == TENSOR_CPU ? softmax : unit_rows;
    EXPECT_EQ(steps_of(body, {normal({enough_rows(columns), columns})}), 1) << columns;
  }
  Compiled compiled(softmax);
  ASSERT_NE(compiled({normal({enough_rows(64), 64})})[0], nullptr);
  EXPECT_EQ(compiled.graph().figure(TENSOR_GRAPH_SCRATCH_BYTES), 0);
  EXPECT_THAT(compiled.graph().text(), testing::HasSubstr("= stages(%0) {max, subtract, exp, sum, divide}:"));
}

TEST_F(FusedRows, MayBeReducedTwiceAndGiveSeveralResults) {
  for (auto [dtype, tolerance] : {std::pair{TENSOR_F64, 1e-13}, {TENSOR_BF16, 2e-2}}) {
    Scope scope;
    Shape shape = {2, enough_rows(dtype == TENSOR_F64 ? 800 : 200), 200};
    EXPECT_EQ(steps_of(softmax, {normal(shape, dtype)}, tolerance), 1);
    EXPECT_EQ(steps_of(layer_norm, {normal(shape, dtype), normal(shape, dtype), normal({200}, dtype), number(0.25)},
                       tolerance),
              1);
  }
}

TEST_F(FusedRows, SeeEachRunsNumbers) {
  Compiled compiled(layer_norm);
  Tensors inputs = {normal({enough_rows(40), 40}), normal({40}), normal({40}), nullptr};
  for (double eps : {1.0, 9.0, 0.5}) {
    inputs[3] = number(eps);
    EXPECT_TRUE(is_close(compiled(inputs)[0], layer_norm(inputs)[0], 1e-5));
  }
  EXPECT_EQ(compiled.traces(), 1);
}

TEST_F(FusedRows, MaySpanAxesBeSlicedOrHoldIntegers) {
  auto centred = [](const Tensors &x) -> Tensors {
    tensor_t *above = tensor_subtract(x[0], tensor_min(x[0], DIMS(1, 3), true));
    return {tensor_subtract(above, tensor_sum(above, DIMS(1, 3), true, TENSOR_DEFAULT_DTYPE))};
  };
  tensor_t *integers = tensor_randint(DIMS(enough_rows(30), 5, 1, 6), -99, 99, TENSOR_I16, device());
  EXPECT_EQ(steps_of(centred, {integers}, 0), 1);
  EXPECT_EQ(steps_of(softmax, {tensor_slice(normal({enough_rows(128), 131}), 1, 3, 131, 1)}), 1);
}

TEST_F(FusedRows, AreNotMistakenForColumns) {
  auto crossed = [](const Tensors &x) -> Tensors { return {tensor_subtract(x[0], sum_along(x[0], 1))}; };
  auto both_ways = [](const Tensors &x) -> Tensors {
    return {tensor_add(tensor_subtract(x[0], row_sums(x[0])), tensor_max(x[0], DIMS(0), true))};
  };
  int64_t side = device() == TENSOR_CPU ? 2048 : 24;
  tensor_t *square = tensor_round(normal({side, side}));
  EXPECT_EQ(steps_of(crossed, {square}, 0), 2);
  EXPECT_GE(steps_of(both_ways, {square}, 0), 2);
}

TEST_F(FusedRows, WaitForNoReaderAndPassNoWrite) {
  auto read_between = [](const Tensors &x) -> Tensors {
    tensor_t *sums = row_sums(x[0]), *running = tensor_cumulative_sum(sums, 0, false, TENSOR_DEFAULT_DTYPE);
    return {tensor_add(tensor_multiply(x[0], sums), running)};
  };
  auto written_between = [](const Tensors &x) -> Tensors {
    tensor_t *own = tensor_cumulative_sum(x[0], 1, false, TENSOR_DEFAULT_DTYPE), *sums = row_sums(own);
    tensor_fill(range_of(own, 0, 2), 7);
    return {tensor_subtract(own, sums)};
  };
  tensor_t *x = tensor_round(normal({enough_rows(32), 32}));
  EXPECT_EQ(steps_of(read_between, {x}, 0), 3);
  EXPECT_EQ(steps_of(written_between, {x}, 0), 4);
}

TEST_F(FusedRows, HaveGradientsInWhichAnUnusedOutputHasNoPart) {
  // The slope of the second is infinite.
  auto two = [](const Tensors &x) -> Tensors {
    return {unit_rows(x)[0], tensor_sqrt(tensor_multiply(row_sums(x[0]), number(0)))};
  };
  tensor_t *values = normal({enough_rows(48), 48}), *weights = normal({48});
  auto gradient = [&](const Body &body) {
    Tape tape;
    tensor_t *x = leaf(tensor_copy(values));
    EXPECT_OK(tape_backward(tape, tensor_sum_all(tensor_multiply(body({x})[0], weights))));
    return tensor_grad(x);
  };
  for (const Body &body : {Body(unit_rows), Body(two)}) {
    Compiled compiled(body);
    EXPECT_TRUE(is_close(gradient([&](const Tensors &x) { return compiled(x); }), gradient(unit_rows), 1e-5));
  }
}

}  // namespace

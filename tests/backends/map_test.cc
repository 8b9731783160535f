// The iterator and the elementwise programs.
#include <cmath>
#include <cstring>

#include "tests/backends/sweep.h"

namespace {

using Map = Sweep;

TEST_F(Map, JoinsAnyLayoutsAndDtypesOnAnyNumberOfThreads) {
  const std::vector<tensor_dtype_t> dtypes = {TENSOR_I8, TENSOR_F16, TENSOR_F32, TENSOR_F32, TENSOR_F64};
  for (int round = 0; round < 150; round++) {
    Scope scope;
    tensor_set_num_threads(1 + round % 3);
    Shape shape = draw_shape(1 + round % 4, round % 5 ? 5000 : 150000);
    tensor_t *a = draw_view(shape, one_of(dtypes), true), *b = draw_view(shape, one_of(dtypes), true);
    tensor_t *c = draw_view(shape, one_of<tensor_dtype_t>({TENSOR_F32, TENSOR_F64, TENSOR_C128}), false);
    Array expected = read(a), subtracted = read(b);
    for (size_t at = 0; at < expected.values.size(); at++) expected.values[at] -= subtracted.values[at];
    ASSERT_OK(tensor_subtract_into(c, a, b));
    ASSERT_TRUE(holds(c, expected)) << describe(a) << describe(b) << describe(c);
    ASSERT_TRUE(holds(tensor_subtract(a, b), expected)) << describe(a) << describe(b);
  }
}

// The largest error, in units of the last place, over the whole range and densely around 0 and 1.
template <typename Float>
Real worst_error(tensor_dtype_t dtype, tensor_t *(*function)(const tensor_t *), Real (*exact)(Real)) {
  using Limits = std::numeric_limits<Float>;
  std::mt19937_64 random(2);  // NOLINT(bugprone-random-generator-seed)
  std::vector<Float> inputs(120000), outputs(inputs.size());
  for (size_t at = 0; at < inputs.size(); at++) {
    uint64_t bits = random();
    std::memcpy(&inputs[at], &bits, sizeof(Float));
    const Real ranges[] = {0.6, 2, 20, Limits::max_exponent * 0.75};
    if (at % 5) inputs[at] = ranges[at % 5 - 1] * static_cast<int64_t>(bits) / INT64_MAX;
  }
  size_t bytes = inputs.size() * sizeof(Float);
  tensor_t *x = tensor_from_buffer(dtype, inputs.data(), bytes, DIMS(120000), dtype, device());
  EXPECT_OK(tensor_read(function(x), outputs.data(), bytes));
  Real worst = 0;
  for (size_t at = 0; at < inputs.size(); at++) {
    Real right = exact(inputs[at]);
    if (outputs[at] == Float(right) || (std::isnan(right) && std::isnan(outputs[at]))) continue;
    Real unit = std::ldexp(Real{Limits::epsilon()}, std::max(std::ilogb(right), Limits::min_exponent - 1));
    Real error = std::abs(outputs[at] - right) / unit;
    worst = std::isnan(error) ? INFINITY : std::max(worst, error);
  }
  return worst;
}

TEST_F(Map, FunctionsKeepTheirDocumentedErrorBounds) {
  const struct {
    tensor_t *(*function)(const tensor_t *);
    Real (*exact)(Real);
    Real bound;
  } functions[] = {
      {tensor_exp, expl, 1.5},
      {tensor_log, logl, 1.5},
      {tensor_tanh, tanhl, 3},
      {tensor_sigmoid, [](Real x) { return 1 / (1 + expl(-x)); }, 3},
  };
  for (const auto &[function, exact, bound] : functions) {
    EXPECT_LE(worst_error<float>(TENSOR_F32, function, exact), bound);
    EXPECT_LE(worst_error<double>(TENSOR_F64, function, exact), bound);
  }
}

TEST_F(Map, GivesTheSameBitsForAnyThreadCountAndPosition) {
  tensor_t *x = tensor_randn(DIMS(100003), TENSOR_F32, device());
  tensor_set_num_threads(1);
  tensor_t *alone = tensor_tanh(x);
  tensor_set_num_threads(3);
  EXPECT_TRUE(holds(tensor_tanh(x), read(alone)));
  for (int64_t at = 0; at < 50; at++)
    EXPECT_TRUE(holds(tensor_tanh(tensor_select(x, 0, at)), read(tensor_select(alone, 0, at))));
}

}  // namespace

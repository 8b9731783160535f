// What the operations that make new tensors mean. Random values have a suite of their own, so their operations are
// checked here only where they have none.
#include <cmath>

#include "tests/ops/models.h"

namespace {

Array steps(Value start, Value step, int64_t count) {
  return tabulate({std::max<int64_t>(count, 0)}, [&](const Shape &at) { return start + Real(at[0]) * step; });
}

Array arange(const Arrays &x, const Options &, tensor_dtype_t) {
  Real start = x.size() > 1 ? x[0].values[0].real() : 0, stop = x[x.size() > 1].values[0].real();
  Real step = x.size() > 2 ? x[2].values[0].real() : 1;
  return steps(start, step, static_cast<int64_t>(std::ceil((stop - start) / step)));
}

Case of_numbers(const Values &numbers, const Options &options, tensor_dtype_t dtype = TENSOR_I64) {
  Case one{std::vector<Shape>(numbers.size()), options};
  for (int i = 0; i < one.input_count(); i++) one.given[i] = {{numbers[i]}, dtype};
  return one;
}

}  // namespace

References creation_references() {
  const Shape box = {2, 3, 4}, none = {2, 0};
  const std::vector<Case> shapes = {{{}, {box}}, {{}, {{}}}, {{}, {none}}, {{}, {{37, 70}}}};
  const std::vector<Case> models = {{{box}, {}}, {{{}}, {}}, {{none}, {}}};
  const Reference no_values = {{{{}, {none, {0}, {1}}}}, COMPUTE(filled(o[0], 0))};
  const Reference no_values_like = {{{{none}, {}}}, COMPUTE(x[0])};
  return {
      {"zeros", {shapes, COMPUTE(filled(o[0], 0))}},
      {"ones", {shapes, COMPUTE(filled(o[0], 1))}},
      {"full", {{{{{}}, {box}}, {{{}}, {{}}}, {{{}}, {{0}}}}, COMPUTE(filled(o[0], x[0].values[0]))}},
      {"zeros_like", {models, COMPUTE(filled(x[0].shape, 0))}},
      {"ones_like", {models, COMPUTE(filled(x[0].shape, 1))}},
      {"full_like", {{{{box, {}}, {}}, {{none, {}}, {}}}, COMPUTE(filled(x[0].shape, x[1].values[0]))}},
      {"empty", no_values},
      {"rand", no_values},
      {"randn", no_values},
      {"randint", no_values},
      {"randperm", {{{{}, {{0}}}, {{}, {{1}}}}, COMPUTE(filled(o[0], 0))}},
      {"empty_like", no_values_like},
      {"rand_like", no_values_like},
      {"randn_like", no_values_like},
      {"randint_like", {{{{none}, {{0}, {1}}}, {{box}, {{3}, {4}}}}, COMPUTE(filled(x[0].shape, o[0][0]))}},
      {"bernoulli", no_values_like},
      {"multinomial", {{{{{0, 3}}, {{2}, {false}}}}, COMPUTE(filled({0, 2}, 0)), always<TENSOR_I64>}},
      {"eye",
       {{{{}, {{3}, {TENSOR_NO_BOUND}, {0}}},
         {{}, {{2}, {4}, {1}}},
         {{}, {{4}, {2}, {-3}}},
         {{}, {{2}, {2}, {INT64_MAX}}},
         {{}, {{0}, {2}, {0}}}},
        COMPUTE(tabulate({o[0][0], o[1][0] < 0 ? o[0][0] : o[1][0]},
                         [&](const Shape &at) { return at[1] - at[0] == o[2][0]; }))}},
      {"arange",
       {{of_numbers({5}, {}), of_numbers({3, 100}, {}), of_numbers({9, 0, -2}, {}), of_numbers({4, 4}, {}),
         of_numbers({4, 0}, {}), of_numbers({1, 3.1, 0.5}, {}, TENSOR_F64)},
        arange}},
      {"linspace",
       {{of_numbers({1, 9}, {{5}, {true}}), of_numbers({9, 1}, {{4}, {false}}), of_numbers({2, 7}, {{1}, {true}}),
         of_numbers({2, 7}, {{2}, {true}}), of_numbers({2, 8}, {{2}, {false}}), of_numbers({2, 7}, {{0}, {true}})},
        COMPUTE(
            steps(x[0].values[0], (x[1].values[0] - x[0].values[0]) / std::max<Real>(o[0][0] - o[1][0], 1), o[0][0]))}},
  };
}

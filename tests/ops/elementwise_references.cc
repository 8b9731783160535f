// What each elementwise operation means, in long double.
#include <cmath>

#include "tests/ops/rows.h"

namespace {

struct Formula {
  Value (*real)(Real, Real, Real);
  Value (*complex)(Value, Value, Value);
};

// The operands are a, b and c.
#define OPERANDS(type) [[maybe_unused]] type a, [[maybe_unused]] type b, [[maybe_unused]] type c
#define REAL(expression) {[](OPERANDS(Real)) -> Value { return Real(expression); }, nullptr}
#define ANY(expression) \
  {[](OPERANDS(Real)) -> Value { return (expression); }, [](OPERANDS(Value)) -> Value { return (expression); }}

constexpr Real zero = 0, one = 1;

Real floored(Real a, Real b) {
  // A finite number over an infinity of the other sign lies just below 0.
  return std::isinf(b) && std::isfinite(a) && a != 0 && (a < 0) != (b < 0) ? -1 : std::floor(a / b);
}

Real left_over(Real a, Real b) {
  return floored(a, b) == 0 ? a : std::isinf(b) && std::isfinite(a) ? b : a - b * floored(a, b);
}

const std::map<std::string, Formula> &formulas() {
  using namespace std;  // NOLINT(google-build-using-namespace)
  static const map<string, Formula> all = {
      {"add", ANY(a + b)},
      {"subtract", ANY(a - b)},
      {"multiply", ANY(a * b)},
      {"divide", ANY(a / b)},
      {"floor_divide", REAL(floored(a, b))},
      {"remainder", REAL(left_over(a, b))},
      {"pow", ANY(pow(a, b))},
      {"negative", ANY(-a)},
      {"abs", ANY(abs(a))},
      {"sign", ANY(a == zero       ? a
                   : isinf(abs(a)) ? copysign(one, real(a))
                                   : a / abs(a))},
      {"conj", ANY(conj(a))},
      {"equal", ANY(Real(a == b))},
      {"not_equal", ANY(Real(a != b))},
      {"less", REAL(a < b)},
      {"less_equal", REAL(a <= b)},
      {"greater", REAL(a > b)},
      {"greater_equal", REAL(a >= b)},
      {"maximum", REAL(isnan(a) || isnan(b) ? NAN : max(a, b))},
      {"minimum", REAL(isnan(a) || isnan(b) ? NAN : min(a, b))},
      {"where", ANY(a != zero ? b : c)},
      {"sqrt", ANY(sqrt(a))},
      {"exp", ANY(exp(a))},
      {"log", ANY(log(a))},
      {"tanh", ANY(tanh(a))},
      {"sigmoid", ANY(one / (one + exp(-a)))},
      {"relu", REAL(a < 0 ? 0 : a)},
      {"silu", REAL(a / (1 + exp(-a)))},
  };
  return all;
}

tensor_dtype_t result_dtype(const std::string &typing, tensor_dtype_t dtype) {
  if (typing == "compare") return TENSOR_BOOL;
  if (typing == "inexact" && !is_inexact(dtype)) return TENSOR_F32;
  if (typing == "magnitude" && is_complex(dtype)) return dtype == TENSOR_C64 ? TENSOR_F32 : TENSOR_F64;
  return dtype;
}

}  // namespace

Reference elementwise_reference(const Row &row) {
  Formula formula = formulas().at(row.name);
  Reference reference;
  // The longest is past several vectors, with a tail.
  for (const Shape &shape : {Shape{2, 3, 2}, Shape{}, Shape{2, 0}, Shape{3, 139}}) {
    reference.cases.push_back({std::vector<Shape>(row.input_count, shape), {}});
  }
  if (row.input_count > 1) {
    reference.cases.push_back({{{3, 1}, {2, 1, 2}, {}}, {}});
    reference.cases.back().shapes.resize(row.input_count);
  }
  reference.result_dtype = [typing = row.typing](tensor_dtype_t dtype) { return result_dtype(typing, dtype); };
  reference.compute = [formula](const std::vector<Array> &inputs, const Options &, tensor_dtype_t dtype) {
    Shape shape;
    for (const Array &input : inputs) shape = broadcast(shape, input.shape);
    return tabulate(shape, [&](const Shape &index) {
      Value x[3];
      for (size_t place = 0; place < inputs.size(); place++) x[place] = inputs[place][index];
      return is_complex(dtype) ? formula.complex(x[0], x[1], x[2])
                               : formula.real(x[0].real(), x[1].real(), x[2].real());
    });
  };
  return reference;
}

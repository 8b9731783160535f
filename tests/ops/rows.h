// The operation table as the generic tests see it, and what each operation is checked against.
#ifndef TENUTO_TESTS_OPS_ROWS_H
#define TENUTO_TESTS_OPS_ROWS_H

#include <algorithm>
#include <map>
#include <string>

#include "tests/support/tensors.h"

// An operation's other arguments in order, each as a list, but for its dtype and device. all_axes stands for itself.
using Options = std::vector<Shape>;
inline constexpr int64_t all_axes = INT64_MAX;

struct Call {
  std::vector<tensor_t *> inputs;
  Options options;
  tensor_dtype_t dtype;  // for an operation that takes one
};

struct Row {
  std::string name, kind, typing;
  int input_count;
  std::vector<tensor_dtype_t> dtypes;
  std::vector<int> differentiable_inputs;
  tensor_t *(*apply)(const Call &);
  tensor_status (*apply_into)(tensor_t *, const Call &);  // or null

  bool takes(tensor_dtype_t dtype) const;
  tensor_dtype_t input_dtype(int place, tensor_dtype_t dtype) const;
};

// Generated.
const std::vector<Row> &rows();

inline void PrintTo(const Row &row, std::ostream *stream) { *stream << row.name; }

struct Case {
  std::vector<Shape> shapes;
  Options options;
};

struct Reference {
  std::vector<Case> cases;
  // `dtype` is that of the inputs.
  std::function<Array(const std::vector<Array> &, const Options &, tensor_dtype_t dtype)> compute;
  std::function<tensor_dtype_t(tensor_dtype_t)> result_dtype = [](tensor_dtype_t dtype) { return dtype; };
};

// Throws for a row that has none.
Reference reference_for(const Row &row);
Reference elementwise_reference(const Row &row);

// The base of the suites that run once for each row.
class EachRow : public TensorTest, public testing::WithParamInterface<Row> {
 protected:
  const Row &row = GetParam();
  const Reference reference = reference_for(row);

  // Says which case a failure is in.
  static std::string describe(const Case &one, tensor_dtype_t dtype, Layout layout);
};

inline std::vector<Row> rows_where(const std::function<bool(const Row &)> &condition) {
  std::vector<Row> chosen;
  std::copy_if(rows().begin(), rows().end(), std::back_inserter(chosen), condition);
  return chosen;
}

#define FOR_ROWS(suite, condition)                                                                                \
  INSTANTIATE_TEST_SUITE_P(Table, suite, testing::ValuesIn(rows_where([](const Row &row) { return condition; })), \
                           testing::PrintToStringParamName())

#endif

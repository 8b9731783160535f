// A plain model of a tensor, for references to compute with. A long double holds every dtype's values exactly.
#ifndef TENUTO_TESTS_SUPPORT_ARRAY_H
#define TENUTO_TESTS_SUPPORT_ARRAY_H

#include <tenuto/tenuto.h>

#include <complex>
#include <functional>
#include <vector>

using Real = long double;
using Value = std::complex<Real>;
using Shape = std::vector<int64_t>;

struct Array {
  Shape shape;
  std::vector<Value> values;  // row-major

  // An index with more axes than the array, or beyond an axis of size 1, broadcasts.
  Value operator[](const Shape &index) const;
};

int64_t count_of(const Shape &shape);
void for_each_index(const Shape &shape, const std::function<void(const Shape &)> &visit);
Array tabulate(const Shape &shape, const std::function<Value(const Shape &)> &element);
Shape broadcast(Shape a, Shape b);

const std::vector<tensor_dtype_t> &all_dtypes();
inline bool is_complex(tensor_dtype_t dtype) { return tensor_dtype_kind(dtype) == TENSOR_KIND_COMPLEX; }
inline bool is_inexact(tensor_dtype_t dtype) { return tensor_dtype_kind(dtype) >= TENSOR_KIND_REAL; }

// The distance from 1 to the next value, or 0 for an exact dtype.
Real epsilon_of(tensor_dtype_t dtype);

// What a dtype makes of an exact result: integers wrap, and are 0 for what is not finite; floats round.
Value as_dtype(Value value, tensor_dtype_t dtype);

// Small values that the dtype holds exactly, with repeats and zeros among them.
Array sample(const Shape &shape, tensor_dtype_t dtype, uint32_t seed);

#endif

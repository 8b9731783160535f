// The plain loops that the references are made of.
#ifndef TENUTO_TESTS_OPS_MODELS_H
#define TENUTO_TESTS_OPS_MODELS_H

#include "tests/ops/rows.h"

using Arrays = std::vector<Array>;
using Values = std::vector<Value>;
using References = std::map<std::string, Reference>;

References creation_references();
References shape_references();
References selection_references();
References reduction_references();
References contraction_references();
References transformer_references();
References recurrent_references();
References loss_references();
References image_references();
References sampling_references();
References fft_references();

// A reference's function of its inputs x and its options o.
#define COMPUTE(expression)                                                                          \
  []([[maybe_unused]] const Arrays &x, [[maybe_unused]] const Options &o, tensor_dtype_t) -> Array { \
    return expression;                                                                               \
  }

template <tensor_dtype_t dtype>
tensor_dtype_t always(tensor_dtype_t) {
  return dtype;
}

// Of a sum or a product.
tensor_dtype_t total_dtype(tensor_dtype_t dtype);

int64_t from_start(int64_t position, size_t size);
Shape counting(size_t count);
inline int64_t whole(Value value) { return static_cast<int64_t>(value.real()); }
Value total(const Values &values);

Array filled(const Shape &shape, Value value);
inline Array line_of(const Values &values) { return {{static_cast<int64_t>(values.size())}, values}; }
inline Array flat(const Array &x) { return line_of(x.values); }
Array rearranged(const Array &x, const Shape &shape, const std::function<Shape(Shape)> &source_of);
Array permuted(const Array &x, const Shape &order);
Array sliced(const Array &x, int64_t axis, int64_t start, int64_t stop, int64_t step);
Array selected(const Array &x, int64_t axis, int64_t position);
Array expanded(Array x, int64_t axis);
Array reduced(const Array &x, Shape axes, bool keepdims, const std::function<Value(const Values &)> &combine);

// Changes each line along an axis, or the flattened array, into one of `size` elements.
Array along(const Array &x, int64_t axis, int64_t size, const std::function<Values(Values)> &change);
inline int64_t size_along(const Array &x, int64_t axis) {
  return axis == TENSOR_NO_AXIS ? count_of(x.shape) : x.shape[from_start(axis, x.shape.size())];
}

#endif

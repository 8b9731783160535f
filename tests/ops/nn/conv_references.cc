// What convolution, pooling, and batch and group norm mean, and the cases that each is tried on.
#include <cmath>

#include "tests/ops/models.h"

namespace {

// Of a list that has one value, or one for each spatial axis.
int64_t along(const Shape &list, size_t axis) { return list[(axis - 2) % list.size()]; }

// ---- Convolution ----

Array convolved(const Arrays &x, const Shape &stride, const Shape &padding, const Shape &extra, const Shape &dilation,
                int64_t groups) {
  const bool is_transposed = !extra.empty();
  const Array &weight = x[1];
  Shape shape = x[0].shape, taps = weight.shape;
  shape[1] = is_transposed ? taps[1] * groups : taps[0];
  for (size_t axis = 2; axis < shape.size(); axis++) {
    int64_t lost = ((taps[axis] - 1) * along(dilation, axis)) + 1 - (2 * along(padding, axis));
    shape[axis] = is_transposed ? ((shape[axis] - 1) * along(stride, axis)) + lost + along(extra, axis)
                                : ((shape[axis] - lost) / along(stride, axis)) + 1;
  }
  const int64_t inputs = x[0].shape[1] / groups, outputs = shape[1] / groups;
  taps[0] = 1;
  taps[1] = inputs;
  return tabulate(shape, [&](const Shape &at) {
    Value sum = x.size() > 2 ? x[2].values[at[1]] : 0;
    for_each_index(taps, [&](Shape tap) {
      Shape from = at;
      from[1] = (at[1] / outputs * inputs) + tap[1];
      for (size_t axis = 2; axis < at.size(); axis++) {
        int64_t shift = (tap[axis] * along(dilation, axis)) - along(padding, axis), step = along(stride, axis);
        if (is_transposed && (at[axis] - shift) % step != 0) return;
        from[axis] = is_transposed ? (at[axis] - shift) / step : (at[axis] * step) + shift;
        if (from[axis] < 0 || from[axis] >= x[0].shape[axis]) return;
      }
      tap[0] = is_transposed ? from[1] : at[1];
      if (is_transposed) tap[1] = at[1] % outputs;
      sum += x[0][from] * weight[tap];
    });
    return sum;
  });
}

Reference convolution(const std::vector<Case> &cases) {
  return {cases, COMPUTE(convolved(x, o[0], o[1], {}, o[2], o[3][0]))};
}

Reference transposed(const std::vector<Case> &cases) {
  return {cases, COMPUTE(convolved(x, o[0], o[1], o[2], o[4], o[3][0]))};
}

// Its cases are all along one axis.
Array padded_convolution(Arrays x, const Options &o, tensor_dtype_t) {
  const int64_t size = x[0].shape[2], padding = o[1][0], mode = o[4][0];
  x[0] = rearranged(x[0], {x[0].shape[0], x[0].shape[1], size + (2 * padding)}, [&](Shape at) {
    const int64_t i = at[2] - padding, nearest = std::clamp<int64_t>(i, 0, size - 1);
    at[2] = Shape{(2 * nearest) - i, nearest, (i + size) % size}[mode - 1];
    return at;
  });
  return convolved(x, o[0], {0}, {}, o[2], o[3][0]);
}

// ---- Pooling ----

// For each spatial axis, the positions of each window. Those that are out of range are padding.
using Windows = std::vector<std::vector<Shape>>;

Windows sliding(const Shape &shape, const Options &o, const Shape &dilation, bool rounds_up) {
  Windows windows(shape.size());
  for (size_t axis = 2; axis < shape.size(); axis++) {
    int64_t padding = along(o[2], axis), stride = along(o[o[1].empty() ? 0 : 1], axis), end = shape[axis] + padding;
    int64_t span = ((along(o[0], axis) - 1) * along(dilation, axis)) + 1;
    for (int64_t start = -padding; start < shape[axis] && start + span < end + (rounds_up ? stride : 1);
         start += stride) {
      Shape &window = windows[axis].emplace_back();
      for (int64_t at = start; at < std::min(start + span, end); at += along(dilation, axis)) window.push_back(at);
    }
  }
  return windows;
}

Windows shared_out(const Shape &shape, const Shape &counts) {
  Windows windows(shape.size());
  for (size_t axis = 2; axis < shape.size(); axis++) {
    for (int64_t i = 0, count = along(counts, axis); i < count; i++) {
      Shape &window = windows[axis].emplace_back();
      for (int64_t at = i * shape[axis] / count; at * count < (i + 1) * shape[axis]; at++) window.push_back(at);
    }
  }
  return windows;
}

// `combine` gets a window's elements, and its size with the padding.
Array pooled(const Array &x, const Windows &windows, const std::function<Value(const Values &, int64_t)> &combine) {
  Shape shape = x.shape;
  for (size_t axis = 2; axis < shape.size(); axis++) shape[axis] = static_cast<int64_t>(windows[axis].size());
  return tabulate(shape, [&](const Shape &at) {
    Shape taps(at.size(), 1), from = at;
    for (size_t axis = 2; axis < at.size(); axis++) taps[axis] = static_cast<int64_t>(windows[axis][at[axis]].size());
    Values values;
    for_each_index(taps, [&](const Shape &tap) {
      for (size_t axis = 2; axis < at.size(); axis++) {
        from[axis] = windows[axis][at[axis]][tap[axis]];
        if (from[axis] < 0 || from[axis] >= x.shape[axis]) return;
      }
      values.push_back(x[from]);
    });
    return combine(values, count_of(taps));
  });
}

Value largest(const Values &values, int64_t) {
  return *std::max_element(values.begin(), values.end(), [](Value a, Value b) { return a.real() < b.real(); });
}

Value mean(const Values &values, int64_t) { return total(values) / static_cast<Real>(values.size()); }

Reference max_pool(const std::vector<Case> &cases) {
  return {cases, COMPUTE(pooled(x[0], sliding(x[0].shape, o, o[3], o[4][0]), largest))};
}

Reference avg_pool(const std::vector<Case> &cases) {
  return {cases, [](const Arrays &x, const Options &o, tensor_dtype_t) {
            return pooled(x[0], sliding(x[0].shape, o, {1}, o[3][0]), [&](const Values &values, int64_t size) {
              if (o[5][0] != TENSOR_NO_BOUND) return total(values) / static_cast<Real>(o[5][0]);
              return o[4][0] ? total(values) / static_cast<Real>(size) : mean(values, size);
            });
          }};
}

Reference adaptive(const std::vector<Case> &cases, Value (*combine)(const Values &, int64_t)) {
  return {cases, [=](const Arrays &x, const Options &o, tensor_dtype_t) {
            return pooled(x[0], shared_out(x[0].shape, o[0]), combine);
          }};
}

// The first result is the plain pooling's. The second pools a code of each value and its position, which is a multiple
// of 1/8 less a fraction of that.
Reference with_indices(Reference plain) {
  for (size_t i = plain.cases.size(); i--;) plain.cases.emplace_back(plain.cases[i]).result = 1;
  plain.results_of_int64 = {1};
  plain.compute = [pool = plain.compute](Arrays x, const Options &o, tensor_dtype_t dtype) {
    Array maxima = pool(x, o, dtype);
    if (o.back()[0] == 0) return maxima;
    const size_t positions = count_of({x[0].shape.begin() + 2, x[0].shape.end()});
    for (size_t i = 0; i < x[0].values.size(); i++) x[0].values[i] -= static_cast<Real>(i % positions) / 1024;
    const Array codes = pool(x, o, dtype);
    return tabulate(codes.shape, [&](const Shape &at) { return (maxima[at] - codes[at]) * 1024.0L; });
  };
  return plain;
}

// ---- Norms ----

// Elements share their moments if `set_of` gives them one number. `given` is the place of the moments among the inputs,
// or 0, and `affine` that of the weight.
Array normalised(const Arrays &x, const std::function<int64_t(const Shape &)> &set_of, size_t given, size_t affine,
                 int64_t eps) {
  std::map<int64_t, Values> sets;
  for_each_index(x[0].shape, [&](const Shape &at) { sets[set_of(at)].push_back(x[0][at]); });
  return tabulate(x[0].shape, [&](const Shape &at) {
    Values values = sets[set_of(at)];
    Value centre = given ? x[given].values[at[1]] : mean(values, 0);
    for (Value &value : values) value = (value - centre) * (value - centre);
    Value variance = given ? x[given + 1].values[at[1]] : mean(values, 0);
    Value y = (x[0][at] - centre) / std::sqrt(variance + static_cast<Real>(eps));
    if (x.size() > affine) y *= x[affine].values[at[1]];
    return x.size() > affine + 1 ? y + x[affine + 1].values[at[1]] : y;
  });
}

Array batch_norm(const Arrays &x, const Options &o, tensor_dtype_t) {
  return normalised(x, [](const Shape &at) { return at[1]; }, o[0][0] ? 0 : 1, 3, o[2][0]);
}

Array group_norm(const Arrays &x, const Options &o, tensor_dtype_t) {
  int64_t groups = o[0][0], members = x[0].shape[1] / groups;
  return normalised(x, [&](const Shape &at) { return (at[0] * groups) + (at[1] / members); }, 0, 1, o[1][0]);
}

Array instance_norm(const Arrays &x, const Options &o, tensor_dtype_t) {
  auto set_of = [&](const Shape &at) { return (at[0] * x[0].shape[1]) + at[1]; };
  return normalised(x, set_of, o[0][0] ? 0 : 1, 3, o[2][0]);
}

}  // namespace

References image_references() {
  constexpr int64_t none = TENSOR_NO_BOUND;
  const std::map<int, Given> running = {{1, {{0.5, -1}, TENSOR_F32}}, {2, {{2, 0.25}, TENSOR_F32}}};
  const std::vector<Case> lines = {{{{1, 2, 5}}, {{3}}}, {{{2, 9, 3}}, {{5}}}};
  const std::vector<Case> planes = {{{{1, 2, 3, 3}}, {{2}}}, {{{2, 3, 3, 2}}, {{1}}}};
  const std::vector<Case> boxes = {{{{2, 2, 3, 2, 4}}, {{2, 1, 3}}}};
  return {
      {"conv1d", convolution({{{{2, 2, 3}, {2, 1, 2}, {2}}, {{2}, {1}, {1}, {2}}},
                              {{{1, 19, 4}, {19, 1, 2}}, {{1}, {0}, {2}, {19}}},
                              {{{0, 1, 3}, {2, 1, 1}}, {{1}, {0}, {1}, {1}}}})},
      {"conv2d", convolution({{{{1, 1, 3, 3}, {2, 1, 2, 2}}, {{1, 2}, {1, 0}, {2, 1}, {1}}},
                              {{{1, 2, 4, 4}, {19, 2, 1, 1}, {19}}, {{2}, {0}, {1}, {1}}}})},
      {"conv3d", convolution({{{{1, 2, 3, 2, 3}, {2, 2, 2, 1, 2}, {2}}, {{1}, {0, 0, 1}, {1}, {1}}}})},
      {"conv_transpose1d", transposed({{{{2, 2, 2}, {2, 1, 2}, {2}}, {{3}, {1}, {1}, {2}, {1}}}})},
      {"conv_transpose2d", transposed({{{{1, 2, 2, 2}, {2, 1, 3, 1}}, {{2, 1}, {1, 0}, {0}, {1}, {1}}}})},
      {"conv_transpose3d", transposed({{{{1, 4, 2, 2, 2}, {4, 1, 2, 1, 2}}, {{1, 1, 2}, {0}, {0}, {1}, {2}}}})},
      {"max_pool1d", max_pool({{{{1, 2, 6}}, {{2}, {2}, {1}, {2}, {1}}}, {{{0, 2, 4}}, {{2}, {}, {0}, {1}, {0}}}})},
      {"max_pool2d",
       max_pool({{{{1, 1, 3, 4}}, {{2, 3}, {1, 2}, {0, 1}, {1}, {0}}}, {{{2, 16, 2, 3}}, {{2}, {}, {0}, {1}, {1}}}})},
      {"max_pool3d", max_pool({{{{2, 2, 3, 2, 3}}, {{2}, {1}, {0, 1, 0}, {1}, {0}}}})},
      {"avg_pool1d", avg_pool({{{{1, 2, 6}}, {{3}, {2}, {1}, {1}, {1}, {none}}}})},
      {"avg_pool2d", avg_pool({{{{1, 1, 3, 4}}, {{2, 3}, {1, 2}, {1}, {0}, {0}, {none}}}})},
      {"avg_pool3d", avg_pool({{{{2, 2, 3, 2, 3}}, {{2}, {}, {0}, {1}, {1}, {3}}}})},
      {"adaptive_max_pool1d", adaptive(lines, largest)},
      {"adaptive_max_pool2d", adaptive(planes, largest)},
      {"adaptive_max_pool3d", adaptive(boxes, largest)},
      {"adaptive_avg_pool1d", adaptive(lines, mean)},
      {"adaptive_avg_pool2d", adaptive(planes, mean)},
      {"adaptive_avg_pool3d", adaptive(boxes, mean)},
      {"padded_conv",
       {{{{{1, 2, 3}, {2, 2, 2}, {2}}, {{1}, {2}, {1}, {1}, {1}}},
         {{{2, 2, 3}, {2, 1, 2}}, {{2}, {1}, {1}, {2}, {2}}},
         {{{1, 1, 4}, {2, 1, 3}}, {{1}, {2}, {2}, {1}, {3}}}},
        padded_convolution}},
      {"max_pool1d_with_indices",
       with_indices(max_pool({{{{1, 2, 6}}, {{2}, {2}, {1}, {2}, {1}}}, {{{0, 2, 4}}, {{2}, {}, {0}, {1}, {0}}}}))},
      {"max_pool2d_with_indices", with_indices(max_pool({{{{1, 1, 3, 4}}, {{2, 3}, {1, 2}, {0, 1}, {1}, {0}}},
                                                         {{{2, 17, 2, 3}}, {{2}, {}, {0}, {1}, {1}}}}))},
      {"max_pool3d_with_indices", with_indices(max_pool({{{{2, 2, 3, 2, 3}}, {{2}, {1}, {0, 1, 0}, {1}, {0}}}}))},
      {"adaptive_max_pool1d_with_indices", with_indices(adaptive(lines, largest))},
      {"adaptive_max_pool2d_with_indices", with_indices(adaptive(planes, largest))},
      {"adaptive_max_pool3d_with_indices", with_indices(adaptive(boxes, largest))},
      {"instance_norm",
       {{{{{2, 2, 3}, {2}, {2}, {2}, {2}}, {{1}, {1}, {1}, {none}}, running},
         {{{2, 2, 2}, {2}, {2}, {2}}, {{0}, {1}, {1}, {1}}, running},
         {{{2, 3, 2, 2}}, {{1}, {0}, {1}, {2}}}},
        instance_norm}},
      {"batch_norm",
       {{{{{3, 2}, {2}, {2}, {2}, {2}}, {{1}, {1}, {1}}, running},
         {{{2, 2, 2}, {2}, {2}, {2}}, {{0}, {1}, {1}}, running},
         {{{2, 2, 5, 7}}, {{1}, {0}, {1}}},
         {{{0, 2, 3}}, {{1}, {0}, {1}}}},
        batch_norm}},
      {"group_norm",
       {{{{{1, 4, 2}, {4}, {4}}, {{2}, {1}}}, {{{2, 6, 3, 3}}, {{3}, {1}}}, {{{0, 2}}, {{1}, {1}}}}, group_norm}},
  };
}

// What resizing, sampling and the moves of patches mean, and the cases that each is tried on.
#include <cmath>

#include "tests/ops/models.h"

namespace {

Real cubic(Real d, Real a) {
  if (d >= 2) return 0;
  return d <= 1 ? ((a + 2) * d * d * d) - ((a + 3) * d * d) + 1 : a * ((d * d * d) - (5 * d * d) + (8 * d) - 4);
}

// ---- Resizing ----

enum : uint8_t { nearest, nearest_exact, linear, bilinear, trilinear, bicubic, area };

Values resized(const Values &line, int64_t size, int64_t mode, bool aligns, bool antialiases) {
  const auto count = static_cast<int64_t>(line.size());
  const Real step = aligns ? static_cast<Real>(count - 1) / (size - 1) : static_cast<Real>(count) / size;
  Values result;
  for (int64_t i = 0; i < size; i++) {
    const Real centre = aligns ? i * step : ((i + 0.5L) * step) - 0.5L;
    Value sum = 0, weights = 0;
    for (int64_t j = antialiases ? 0 : -2; j < count + (antialiases ? 0 : 2); j++) {
      const Real d = std::abs(j - centre) / (antialiases ? std::max(step, 1.0L) : 1);
      Real weight = mode == bicubic ? cubic(d, antialiases ? -0.5 : -0.75) : std::max(1 - d, 0.0L);
      if (mode <= nearest_exact) weight = j == ((2 * i) + mode) * count / (2 * size);
      if (mode == area) weight = j >= i * count / size && j * size < (i + 1) * count;
      sum += weight * line[std::clamp<int64_t>(j, 0, count - 1)];
      weights += weight;
    }
    result.push_back(sum / weights);
  }
  return result;
}

Array interpolated(const Arrays &x, const Options &o, tensor_dtype_t dtype) {
  Array y = x[0];
  for (int64_t axis = 2; axis < static_cast<int64_t>(y.shape.size()); axis++) {
    const int64_t size = o[0].empty() ? y.shape[axis] * o[1][(axis - 2) % o[1].size()] : o[0][(axis - 2) % o[0].size()];
    y = along(y, axis, size, [&](const Values &line) { return resized(line, size, o[2][0], o[3][0], o[5][0]); });
  }
  const bool is_signed = tensor_dtype_kind(dtype) == TENSOR_KIND_SIGNED;
  for (Value &value : y.values) {
    if (!is_inexact(dtype)) value = std::nearbyint(is_signed ? value.real() : std::max(value.real(), 0.0L));
  }
  return y;
}

// ---- Sampling ----

Real inside(Real x, int64_t size, int64_t padding, bool aligns) {
  const Real low = aligns ? 0 : -0.5L, high = size - 1 - low;
  while (padding == 2 && (x < low || x > high)) x = (2 * (x < low ? low : high)) - x;
  return padding ? std::clamp<Real>(x, 0, size - 1) : x;
}

// The weight that the grid's coordinate g gives to a pixel.
Real share(Real g, int64_t pixel, int64_t size, const Options &o) {
  const int64_t mode = o[0][0], padding = o[1][0], aligns = o[2][0];
  const Real x = aligns ? (g + 1) * (size - 1) / 2 : (((g + 1) * size) - 1) / 2;
  if (mode == 0) return std::max(1 - std::abs(inside(x, size, padding, aligns) - pixel), 0.0L);
  if (mode == 1) return std::nearbyint(inside(x, size, padding, aligns)) == pixel;
  Real sum = 0;
  for (int offset = -1; offset <= 2; offset++) {
    const Real tap = std::floor(x) + offset;
    if (inside(tap, size, padding, aligns) == pixel) sum += cubic(std::abs(x - tap), -0.75);
  }
  return sum;
}

Array sampled(const Arrays &x, const Options &o, tensor_dtype_t) {
  const Shape sizes(x[0].shape.begin() + 2, x[0].shape.end());
  Shape shape(x[1].shape.begin(), x[1].shape.end() - 1);
  shape.insert(shape.begin() + 1, x[0].shape[1]);
  return tabulate(shape, [&](const Shape &at) {
    Value sum = 0;
    for_each_index(sizes, [&](const Shape &pixel) {
      Shape from{at[0], at[1]}, point = at;
      from.insert(from.end(), pixel.begin(), pixel.end());
      point.erase(point.begin() + 1);
      point.push_back(0);
      Value term = x[0][from];
      for (size_t axis = sizes.size(); axis--; point.back()++)
        term *= share(x[1][point].real(), pixel[axis], sizes[axis], o);
      sum += term;
    });
    return sum;
  });
}

Array affine(const Arrays &x, const Options &o, tensor_dtype_t) {
  const auto count = static_cast<int64_t>(o[0].size()) - 2;
  Shape shape = o[0];
  shape.erase(shape.begin() + 1);
  shape.push_back(count);
  return tabulate(shape, [&](const Shape &at) {
    Value sum = x[0][{at[0], at.back(), count}];
    for (int64_t column = 0; column < count; column++) {
      const Real size = shape[count - column], centre = ((2 * at[count - column]) + 1 - size) / (size - o[1][0]);
      sum += x[0][{at[0], at.back(), column}] * centre;
    }
    return sum;
  });
}

// ---- Patches ----

// `o` has the kernel size, dilation, padding and stride. It visits each element of the columns that is not padding.
Shape for_each_tap(const Shape &image, const Shape *o, const std::function<void(const Shape &, const Shape &)> &visit) {
  auto of = [&](int option, size_t axis) { return o[option][axis % o[option].size()]; };
  Shape windows(2);
  for (size_t i = 0; i < 2; i++)
    windows[i] = ((image[2 + i] + (2 * of(2, i)) - ((of(0, i) - 1) * of(1, i)) - 1) / of(3, i)) + 1;
  for_each_index({image[0], image[1], of(0, 0), of(0, 1), windows[0], windows[1]}, [&](const Shape &at) {
    Shape pixel{at[0], at[1], 0, 0};
    for (size_t i = 0; i < 2; i++) {
      pixel[2 + i] = (at[4 + i] * of(3, i)) + (at[2 + i] * of(1, i)) - of(2, i);
      if (pixel[2 + i] < 0 || pixel[2 + i] >= image[2 + i]) return;
    }
    visit(pixel, {at[0], (((at[1] * of(0, 0)) + at[2]) * of(0, 1)) + at[3], (at[4] * windows[1]) + at[5]});
  });
  return {image[0], image[1] * of(0, 0) * of(0, 1), count_of(windows)};
}

Array gathered(const Shape &shape, std::map<Shape, Value> elements) {
  return tabulate(shape, [&](const Shape &at) { return elements[at]; });
}

Array columns_of(const Arrays &x, const Options &o, tensor_dtype_t) {
  std::map<Shape, Value> columns;
  const Shape shape =
      for_each_tap(x[0].shape, o.data(), [&](const Shape &pixel, const Shape &at) { columns[at] = x[0][pixel]; });
  return gathered(shape, columns);
}

Array folded(const Arrays &x, const Options &o, tensor_dtype_t) {
  const Shape shape{x[0].shape[0], x[0].shape[1] / (o[1].front() * o[1].back()), o[0].front(), o[0].back()};
  std::map<Shape, Value> image;
  for_each_tap(shape, &o[1], [&](const Shape &pixel, const Shape &at) { image[pixel] += x[0][at]; });
  return gathered(shape, image);
}

Array shuffled(const Arrays &x, const Options &o, tensor_dtype_t) {
  const int64_t r = o[0][0];
  const Shape &s = x[0].shape;
  return rearranged(x[0], {s[0], s[1] / r / r, s[2] * r, s[3] * r}, [=](Shape at) {
    return Shape{at[0], (((at[1] * r) + (at[2] % r)) * r) + (at[3] % r), at[2] / r, at[3] / r};
  });
}

Array unshuffled(const Arrays &x, const Options &o, tensor_dtype_t) {
  const int64_t r = o[0][0];
  const Shape &s = x[0].shape;
  return rearranged(x[0], {s[0], s[1] * r * r, s[2] / r, s[3] / r}, [=](Shape at) {
    return Shape{at[0], at[1] / r / r, (at[2] * r) + (at[1] / r % r), (at[3] * r) + (at[1] % r)};
  });
}

Array windows_of(const Arrays &x, const Options &o, tensor_dtype_t) {
  const int64_t axis = from_start(o[0][0], x[0].shape.size()), size = o[1][0], step = o[2][0];
  Shape shape = x[0].shape;
  shape[axis] = ((shape[axis] - size) / step) + 1;
  shape.push_back(size);
  return rearranged(x[0], shape, [=](Shape at) {
    at[axis] = (at[axis] * step) + at.back();
    at.pop_back();
    return at;
  });
}

// The cases always give the output size.
Array unpooled(const Arrays &x, const Options &o, tensor_dtype_t) {
  Shape shape{x[0].shape[0], x[0].shape[1]};
  shape.insert(shape.end(), o[3].begin(), o[3].end());
  Array y = filled(shape, 0);
  const size_t windows = x[0].values.size() / (shape[0] * shape[1]);
  for (size_t i = 0; i < x[0].values.size(); i++)
    y.values[(i / windows * count_of(o[3])) + whole(x[1].values[i])] = x[0].values[i];
  return y;
}

Reference with_slack(Reference reference, Real slack) {
  reference.slack = slack;
  return reference;
}

Reference dropped(const Shape &shape) {
  return {{{{shape}, {{1}, {true}}}, {{shape}, {{1}, {false}}}}, COMPUTE(o[1][0] ? filled(x[0].shape, 0) : x[0])};
}

}  // namespace

References sampling_references() {
  const std::map<int, Given> indices = {{1, {{1, 2, 0, 3}}}};
  return {
      // The weights are exact in binary, so that integers round as they do here.
      {"interpolate", with_slack({{{{{1, 2, 2, 3}}, {{}, {2}, {bilinear}, {false}, {false}, {false}}},
                                   {{{2, 1, 5}}, {{3}, {}, {nearest}, {false}, {false}, {false}}},
                                   {{{1, 17, 3, 2}}, {{4, 3}, {}, {nearest_exact}, {false}, {false}, {false}}},
                                   {{{1, 2, 6}}, {{21}, {}, {linear}, {true}, {false}, {false}}},
                                   {{{1, 1, 3, 4}}, {{6, 2}, {}, {bicubic}, {false}, {false}, {false}}},
                                   {{{1, 2, 2, 2, 3}}, {{}, {1, 2, 2}, {trilinear}, {false}, {false}, {false}}},
                                   {{{1, 1, 1, 6}}, {{1, 3}, {}, {bilinear}, {false}, {false}, {true}}},
                                   {{{1, 2, 4, 2}}, {{2, 1}, {}, {area}, {false}, {false}, {false}}},
                                   {{{0, 2, 2, 2}}, {{3}, {}, {bilinear}, {false}, {false}, {false}}}},
                                  interpolated},
                                 4)},
      {"grid_sample", with_slack({{{{{1, 2, 3, 2}, {1, 2, 2, 2}}, {{0}, {0}, {false}}},
                                   {{{2, 7, 2, 3}, {2, 3, 5, 2}}, {{0}, {1}, {true}}},
                                   {{{1, 1, 3, 3}, {1, 1, 4, 2}}, {{1}, {2}, {true}}},
                                   {{{1, 1, 2, 2}, {1, 2, 2, 2}}, {{2}, {0}, {true}}},
                                   {{{1, 3, 3, 4}, {1, 2, 2, 2}}, {{2}, {2}, {false}}},
                                   {{{1, 1, 2, 3, 2}, {1, 1, 2, 2, 3}}, {{0}, {2}, {false}}},
                                   {{{0, 1, 2, 2}, {0, 1, 2, 2}}, {{0}, {0}, {false}}}},
                                  sampled},
                                 16)},
      {"affine_grid",
       with_slack({{{{{2, 2, 3}}, {{2, 1, 2, 4}, {false}}}, {{{1, 3, 4}}, {{1, 5, 2, 3, 2}, {true}}}}, affine}, 2)},
      {"im2col",
       {{{{{1, 2, 3, 4}}, {{2, 3}, {1}, {0, 1}, {1, 2}}},
         {{{2, 1, 3, 3}}, {{2}, {2}, {1}, {1}}},
         {{{0, 1, 2, 2}}, {{1}, {1}, {0}, {1}}}},
        columns_of}},
      {"fold",
       {{{{{1, 6, 4}}, {{3, 4}, {2, 3}, {1}, {0, 1}, {1, 2}}}, {{{2, 8, 9}}, {{3}, {2}, {2}, {1}, {1}}}}, folded}},
      {"pixel_shuffle", {{{{{1, 8, 1, 3}}, {{2}}}, {{{2, 9, 2, 1}}, {{3}}}}, shuffled}},
      {"pixel_unshuffle", {{{{{1, 2, 2, 6}}, {{2}}}, {{{2, 1, 6, 3}}, {{3}}}}, unshuffled}},
      {"unfold",
       {{{{{2, 7}}, {{-1}, {3}, {2}}},
         {{{4, 2}}, {{0}, {2}, {1}}},
         {{{7}}, {{0}, {2}, {3}}},
         {{{6}}, {{0}, {3}, {2}}},
         {{{3}}, {{0}, {0}, {1}}}},
        windows_of}},
      {"unflatten",
       {{{{{2, 6}}, {{1}, {3, -1}}}, {{{2, 6}}, {{-1}, {3, 2}}}}, COMPUTE((Array{{2, 3, 2}, x[0].values}))}},
      {"max_unpool1d", {{{{{1, 2, 2}, {1, 2, 2}}, {{2}, {}, {0}, {5}}, indices}}, unpooled}},
      {"max_unpool2d", {{{{{2, 1, 1, 2}, {2, 1, 1, 2}}, {{2}, {}, {0}, {2, 4}}, indices}}, unpooled}},
      {"max_unpool3d", {{{{{1, 2, 2, 1, 1}, {1, 2, 2, 1, 1}}, {{2}, {1}, {0}, {3, 2, 2}}, indices}}, unpooled}},
      {"dropout1d", dropped({2, 3})},
      {"dropout2d", dropped({2, 3, 1, 2})},
      {"dropout3d", dropped({1, 2, 2, 1, 2})},
  };
}

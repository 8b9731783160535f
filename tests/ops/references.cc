// What the views, copies and products mean, and the cases that each is tried on.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/ops/models.h"

namespace {

Array indexed(Array x, const Shape &items) {
  int64_t axis = 0, unnamed = static_cast<int64_t>(x.shape.size());
  for (size_t item = 0; item < items.size(); item += 4) unnamed -= items[item] <= TENSOR_INDEX_RANGE;
  for (const int64_t *item = items.data(); item < items.data() + items.size(); item += 4) {
    if (*item == TENSOR_INDEX_AT) x = selected(x, axis, item[1]);
    if (*item == TENSOR_INDEX_RANGE) x = sliced(x, axis++, item[1], item[2], item[3]);
    if (*item == TENSOR_INDEX_NEW_AXIS) x = expanded(x, axis++);
    if (*item == TENSOR_INDEX_ELLIPSIS) axis += unnamed;
  }
  return x;
}

Array reshaped(const Array &x, Shape shape) {
  int64_t others = -count_of(shape);
  for (int64_t &size : shape) size = size < 0 ? count_of(x.shape) / others : size;
  return {shape, x.values};
}

Reference softmax(bool logarithm) {
  return {{{{{2, 3, 2}}, {{-1}}}, {{{2, 3, 2}}, {{1}}}, {{{}}, {{0}}}, {{{0, 3}}, {{0}}}, {{{9, 150}}, {{1}}}},
          [=](const Arrays &x, const Options &o, auto) {
            Array powers = tabulate(x[0].shape, [&](const Shape &index) { return std::exp(x[0][index]); });
            Array sums = reduced(powers, x[0].shape.empty() ? Shape{} : o[0], true, total);
            return tabulate(x[0].shape, [&](const Shape &index) {
              return logarithm ? std::log(powers[index] / sums[index]) : powers[index] / sums[index];
            });
          }};
}

Array product(const Arrays &operands, const Options &, tensor_dtype_t) {
  bool has_rows = operands[0].shape.size() > 1, has_columns = operands[1].shape.size() > 1;
  Array a = expanded(has_rows ? operands[0] : expanded(operands[0], 0), -1);
  Array b = expanded(has_columns ? operands[1] : expanded(operands[1], 1), -3);
  Array c = reduced(tabulate(broadcast(a.shape, b.shape), [&](const Shape &at) { return a[at] * b[at]; }), {-2}, false,
                    total);
  if (!has_rows) c = selected(c, -2, 0);
  return has_columns ? c : selected(c, -1, 0);
}

// ---- The list ----

References references() {
  constexpr int64_t open = TENSOR_NO_BOUND;
  const Shape box = {2, 3, 4};
  const std::vector<Case> shapes = {{{box}, {}}, {{{}}, {}}, {{{2, 0}}, {}}, {{{37, 70}}, {}}};
  return {
      {"copy", {shapes, COMPUTE(x[0])}},
      {"astype", {shapes, COMPUTE(x[0])}},
      {"contiguous", {shapes, COMPUTE(x[0])}},
      {"to_device", {shapes, COMPUTE(x[0])}},
      {"conj_view", {shapes, COMPUTE(tabulate(x[0].shape, [&](const Shape &at) { return std::conj(x[0][at]); }))}},
      {"view", {{{{box}, {{2, 1, 3, 2, -1}}}, {{{}}, {{1, 1}}}, {{{2, 0}}, {{0, 5}}}}, COMPUTE(reshaped(x[0], o[0]))}},
      {"reshape", {{{{box}, {{-1, 6}}}, {{{1}}, {{}}}, {{{2, 0}}, {{-1}}}}, COMPUTE(reshaped(x[0], o[0]))}},
      {"transpose", {{{{box}, {{0}, {-1}}}, {{{2, 0, 1}}, {{2}, {0}}}}, COMPUTE(permuted(x[0], {2, 1, 0}))}},
      {"permute_dims", {{{{box}, {{1, -1, 0}}}, {{{}}, {{}}}, {{{2, 0}}, {{1, 0}}}}, COMPUTE(permuted(x[0], o[0]))}},
      {"expand_dims", {{{{box}, {{-2}}}, {{{}}, {{0}}}, {{{0}}, {{1}}}}, COMPUTE(expanded(x[0], o[0][0]))}},
      {"broadcast_to",
       {{{{{3, 1}}, {box}}, {{{}}, {{2}}}, {{{1}}, {{2, 0}}}},
        COMPUTE(tabulate(o[0], [&](const Shape &at) { return x[0][at]; }))}},
      {"slice",
       {{{{box}, {{-1}, {1}, {open}, {2}}},
         {{box}, {{2}, {open}, {open}, {-3}}},
         {{box}, {{1}, {-2}, {-99}, {-1}}},
         {{box}, {{1}, {2}, {1}, {1}}},
         {{{0}}, {{0}, {open}, {99}, {1}}}},
        COMPUTE(sliced(x[0], o[0][0], o[1][0], o[2][0], o[3][0]))}},
      {"select",
       {{{{box}, {{1}, {-1}}}, {{{3}}, {{0}, {1}}}, {{{2, 0}}, {{0}, {1}}}},
        COMPUTE(selected(x[0], o[0][0], o[1][0]))}},
      {"index",
       {{{{box}, {{TENSOR_INDEX_AT, -1, 0, 0, TENSOR_INDEX_NEW_AXIS, 0, 0, 0, TENSOR_INDEX_RANGE, open, 0, -1}}},
         {{box}, {{TENSOR_INDEX_ELLIPSIS, 0, 0, 0, TENSOR_INDEX_AT, 2, 0, 0}}},
         {{{}}, {{TENSOR_INDEX_NEW_AXIS, 0, 0, 0}}},
         {{{2, 0}}, {{}}}},
        COMPUTE(indexed(x[0], o[0]))}},
      {"softmax", softmax(false)},
      {"log_softmax", softmax(true)},
      {"matmul",
       {{{{{2, 3}, {3, 2}}, {}},
         {{{3, 3}, {3, 3}}, {}},
         {{{3}, {3}}, {}},
         {{{3}, {2, 3, 2}}, {}},
         {{{2, 2, 3}, {3}}, {}},
         {{{2, 2, 3}, {3, 2}}, {}},
         {{{2, 1, 2, 3}, {2, 3, 1}}, {}},
         {{{2, 0}, {0, 3}}, {}},
         {{{0, 2, 3}, {3, 2}}, {}},
         {{{13, 21}, {21, 19}}, {}}},
        product}},
  };
}

}  // namespace

bool Row::takes(tensor_dtype_t dtype) const { return std::find(dtypes.begin(), dtypes.end(), dtype) != dtypes.end(); }

tensor_dtype_t Row::input_dtype(int index, tensor_dtype_t dtype) const {
  return typing == "select" && index == 0 ? TENSOR_BOOL : dtype;
}

std::vector<int> Row::differentiable_inputs(const Case &one) const {
  std::vector<int> places;
  for (int i = 0; i < one.input_count(); i++) {
    if (!one.given.count(i) && input_dtype(i, TENSOR_F32) == TENSOR_F32) places.push_back(i);
  }
  return places;
}

tensor_t *given_input(const Case &one, int index, Layout layout) {
  const Shape &shape = one.shapes[index];
  const Given &given = one.given.at(index);
  if (layout == Layout::broadcast) layout = Layout::contiguous;
  tensor_t *input = view_of(tensor_zeros(LIST(base_shape(shape, layout)), given.dtype, device()), shape, layout);
  EXPECT_OK(tensor_copy_into(input, make({shape, given.values}, given.dtype)));
  return input;
}

Reference reference_for(const Row &row) {
  static const References all = [] {
    References joined;
    for (auto family : {references, creation_references, shape_references, selection_references, reduction_references,
                        contraction_references, image_references, sampling_references, fft_references, loss_references,
                        recurrent_references, transformer_references}) {
      joined.merge(family());
    }
    return joined;
  }();
  return row.kind == "elementwise" ? elementwise_reference(row) : all.at(row.name);
}

std::string EachRow::describe(const Case &one, tensor_dtype_t dtype, Layout layout) {
  using testing::PrintToString;
  return PrintToString(layout) + " " + tensor_dtype_name(dtype) + " " + PrintToString(one.shapes) + " with " +
         PrintToString(one.options);
}

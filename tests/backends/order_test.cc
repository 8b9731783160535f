// Sorting and searching.
#include <cmath>

#include "tests/backends/sweep.h"

namespace {

bool is_below(Value a, Value b) { return a.real() < b.real() || (std::isnan(b.real()) && !std::isnan(a.real())); }

Array first_positions(const Array &array, int axis, int64_t count, bool descending) {
  Array positions{array.shape, {}};
  positions.shape[axis] = count;
  positions.values.resize(count_of(positions.shape));
  Shape order(array.shape[axis]);
  for_each_line(array.shape, axis, [&](int64_t first, int64_t stride) {
    const Value *line = &array.values[first];
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [=](int64_t a, int64_t b) {
      return descending ? is_below(line[b * stride], line[a * stride]) : is_below(line[a * stride], line[b * stride]);
    });
    int64_t start = first / stride / array.shape[axis] * count * stride + first % stride;
    for (int64_t i = 0; i < count; i++) positions.values[start + i * stride] = order[i];
  });
  return positions;
}

class Order : public Sweep {
 protected:
  const std::vector<tensor_dtype_t> dtypes = {TENSOR_I32, TENSOR_I64, TENSOR_U64, TENSOR_F32, TENSOR_F64};
  static constexpr int patterns = 8;

  Real draw_key(int pattern, int64_t index, tensor_dtype_t dtype) {
    int bits = 8 * tensor_dtype_bytes(dtype);
    Real top = std::ldexp(Real{1}, bits - 1), sign = random() % 2 ? 1 : -1;
    switch (pattern) {
      case 0: return 7;
      case 1: return index;
      case 2: return -index;
      case 3: return random() % 5;
      case 4: return index % 1000 ? random() % 100000 : sign * top / 2;  // a cluster within a wide range
      case 5: return sign * std::ldexp(Real{1}, static_cast<int>(random() % (bits - 1)));  // and one at every scale
      case 6: return std::ldexp(Real(uint64_t{random()} << 32 | random()), bits - 64) - top;
      default:
        if (!is_inexact(dtype)) return one_of<Real>({-top, -top + 1, -1, 0, 1, top - 2, top - 1});
        return sign * one_of<Real>({NAN, INFINITY, 0, 1, 0x1p-149L, 0x1p127L});
    }
  }

  Array draw_keys(int pattern, int64_t length, tensor_dtype_t dtype) {
    return tabulate({length}, [&](const Shape &at) { return as_dtype(draw_key(pattern, at[0], dtype), dtype); });
  }
};

TEST_F(Order, SortsAnyAxisOfAnyLayoutOnAnyNumberOfThreads) {
  for (int round = 0; round < rounds(80); round++) {
    Scope scope;
    tensor_set_num_threads(1 + round % 3);
    Shape shape = draw_shape(1 + round % 4, round % 10 ? 6000 : 40000);
    auto axis = static_cast<int>(random() % shape.size());
    tensor_t *x = draw_view(shape, one_of<tensor_dtype_t>({TENSOR_I8, TENSOR_F32, TENSOR_F64}), true);
    int64_t count = random() % 2 ? shape[axis] : 1 + static_cast<int64_t>(random() % shape[axis] / one_of<int>({1, 9}));
    bool descending = random() % 2;
    ASSERT_TRUE(holds(tensor_argtopk(x, count, axis, descending), first_positions(read(x), axis, count, descending)))
        << describe(x) << " along " << axis << " for " << count;
  }
}

TEST_F(Order, SortsAnyKeysStably) {
  for (tensor_dtype_t dtype : dtypes) {
    for (int pattern = 0; pattern < patterns; pattern++) {
      for (const Shape &lengths :
           {Shape{2, 3, 8, 9, 24, 25, 49}, Shape{255, 257, 2047, 2048, 2049, 4096, 4097, 6200}}) {
        Scope scope;
        int64_t length = one_of(lengths);
        bool descending = random() % 2;
        Array keys = draw_keys(pattern, length, dtype);
        ASSERT_TRUE(
            holds(tensor_argsort(make(keys, dtype), 0, descending), first_positions(keys, 0, length, descending)))
            << tensor_dtype_name(dtype) << " in pattern " << pattern << " of length " << length;
      }
    }
  }
}

TEST_F(Order, ReadsNarrowDtypesAsTheyAre) {
  for (tensor_dtype_t dtype :
       {TENSOR_BOOL, TENSOR_I8, TENSOR_U8, TENSOR_I16, TENSOR_U16, TENSOR_U32, TENSOR_F16, TENSOR_BF16}) {
    for (int pattern : {1, 6, 7}) {
      Scope scope;
      Array keys = draw_keys(pattern, 2500, dtype);
      tensor_t *x = make(keys, dtype);
      for (int64_t count : {3, 2500}) {
        bool descending = random() % 2;
        ASSERT_TRUE(holds(tensor_argtopk(x, count, 0, descending), first_positions(keys, 0, count, descending)))
            << tensor_dtype_name(dtype) << " in pattern " << pattern << " for " << count;
      }
    }
  }
}

TEST_F(Order, KeepsTheBitsOfHalfFloats) {
  const std::vector<uint16_t> given = {0xffa5, 0x3c00, 0x8000, 0x7f81, 0x0000},
                              expected = {0x8000, 0x0000, 0x3c00, 0xffa5, 0x7f81};
  for (tensor_dtype_t dtype : {TENSOR_F16, TENSOR_BF16}) {
    std::vector<uint16_t> sorted(given.size());
    tensor_t *x = tensor_zeros(DIMS(5), dtype, device());
    ASSERT_OK(tensor_write(x, given.data(), 10));
    ASSERT_OK(tensor_read(tensor_sort(x, 0, false), sorted.data(), 10));
    EXPECT_EQ(sorted, expected);
  }
}

TEST_F(Order, SelectsWhatASortWouldGive) {
  for (int round = 0; round < rounds(device() == TENSOR_CPU ? 120 : 8); round++) {
    Scope scope;
    tensor_set_num_threads(1 + round % 3);
    tensor_dtype_t dtype = one_of<tensor_dtype_t>({TENSOR_F16, TENSOR_F32, TENSOR_F64});
    Shape shape = {one_of<int64_t>({1, 2, 19}), one_of<int64_t>({5, 65, 257, 1025})};
    Array keys = draw_keys(round % (patterns - 1), count_of(shape), dtype);
    keys.shape = shape;
    tensor_t *x = draw_holding(keys, dtype), *q = vector({0.75, 0, 1, 0.5, 0.5});
    tensor_t *ranks = tensor_astype(tensor_multiply(q, number(double(shape[1] - 1))), TENSOR_I64);
    tensor_t *expected = tensor_matrix_transpose(tensor_take(tensor_sort(x, 1, false), ranks, 1));
    ASSERT_TRUE(holds(tensor_quantile(x, q, DIMS(1), false, "lower"), read(expected))) << describe(x);
  }
}

TEST_F(Order, SortsValuesAsTheirPositionsDo) {
  for (int round = 0; round < rounds(device() == TENSOR_CPU ? 240 : 12); round++) {
    Scope scope;
    tensor_set_num_threads(1 + round % 3);
    auto dtype = round % 11 ? one_of(dtypes) : TENSOR_F16;
    Shape shape = round % 2 ? Shape{1 + static_cast<int64_t>(random() % 300)} : draw_shape(1 + round % 3, 10000);
    if (round % 60 == 58) shape = {40001};
    auto axis = static_cast<int>(random() % shape.size());
    Array keys = draw_keys(static_cast<int>(random() % patterns), count_of(shape), dtype);
    keys.shape = shape;
    bool descending = random() % 2;
    tensor_t *x = draw_holding(keys, dtype), *positions = tensor_argsort(x, axis, descending);
    ASSERT_TRUE(holds(positions, first_positions(read(x), axis, shape[axis], descending))) << describe(x);
    ASSERT_TRUE(holds_signed(tensor_sort(x, axis, descending), read(tensor_take_along_axis(x, positions, axis))))
        << describe(x) << " along " << axis;
  }
}

TEST_F(Order, GivesAnyNumberOfTheFirstPositionsOfLongLines) {
  int round = 0;
  for (int64_t count : {1, 7, 9, 24, 25, 511, 512, 513, 1149, 1150, 2047, 2049, 5000, 9199, 9200, 2}) {
    Scope scope;
    tensor_dtype_t dtype = one_of(dtypes);
    int pattern = round++ % patterns, axis = static_cast<int>(random() % 2);
    Array keys = draw_keys(pattern, int64_t{2} * 9200, dtype);
    keys.shape = axis ? Shape{2, 9200} : Shape{9200, 2};
    bool descending = random() % 2;
    ASSERT_TRUE(holds(tensor_argtopk(make(keys, dtype), count, axis, descending),
                      first_positions(keys, axis, count, descending)))
        << count << " of " << tensor_dtype_name(dtype) << " in pattern " << pattern;
  }
}

// On a GPU these take a radix sort, whose blocks add up the counts of few parts of a line and scan those of many.
TEST_F(Order, SortsLongLinesStably) {
  const std::tuple<tensor_dtype_t, Shape, int, int> cases[] = {{TENSOR_F32, {66001}, 0, 7},
                                                               {TENSOR_BF16, {8200, 3}, 0, 6},
                                                               {TENSOR_I16, {2, 9000}, 1, 4},
                                                               {TENSOR_I8, {140001}, 0, 6}};
  bool descending = false;
  for (const auto &[dtype, shape, axis, pattern] : cases) {
    Scope scope;
    descending = !descending;
    Array keys = draw_keys(pattern, count_of(shape), dtype);
    keys.shape = shape;
    tensor_t *x = draw_holding(keys, dtype), *positions = tensor_argsort(x, axis, descending);
    ASSERT_TRUE(holds(positions, first_positions(keys, axis, shape[axis], descending))) << describe(x);
    ASSERT_TRUE(holds_signed(tensor_sort(x, axis, descending), read(tensor_take_along_axis(x, positions, axis))))
        << describe(x);
  }
}

// And these, which are many, the leaders of groups.
TEST_F(Order, GivesAFewFirstPositionsAmongManyElements) {
  const std::tuple<tensor_dtype_t, Shape, int, int, int64_t> cases[] = {
      {TENSOR_F32, {2, 262147}, 1, 6, 50}, {TENSOR_I64, {175003, 3}, 0, 3, 7}, {TENSOR_F16, {530001}, 0, 7, 600}};
  bool descending = false;
  for (const auto &[dtype, shape, axis, pattern, count] : cases) {
    Scope scope;
    descending = !descending;
    Array keys = draw_keys(pattern, count_of(shape), dtype);
    keys.shape = shape;
    ASSERT_TRUE(holds(tensor_argtopk(make(keys, dtype), count, axis, descending),
                      first_positions(keys, axis, count, descending)))
        << tensor_dtype_name(dtype);
  }
}

TEST_F(Order, FindsWhereAnyKeysBelong) {
  for (tensor_dtype_t dtype : dtypes) {
    for (int pattern = 0; pattern < patterns; pattern++) {
      Scope scope;
      tensor_set_num_threads(1 + pattern % 3);
      Array sorted = draw_keys(pattern, one_of<int64_t>({0, 1, 2, 3, 7, 8, 100, 1023, 1024}), dtype);
      Array values = draw_keys(random() % 3 ? pattern : 7, one_of<int64_t>({1, 7, 9, 257, 257, 17000}), dtype);
      auto begin = sorted.values.begin(), end = sorted.values.end();
      std::sort(begin, end, is_below);
      Array left = values, right = values;
      for (Value &value : left.values) value = std::lower_bound(begin, end, value, is_below) - begin;
      for (Value &value : right.values) value = std::upper_bound(begin, end, value, is_below) - begin;
      tensor_t *x = make(sorted, dtype), *wanted = make(values, dtype);
      ASSERT_TRUE(holds(tensor_searchsorted(x, wanted, "left", tensor_none()), left)) << describe(x) << pattern;
      ASSERT_TRUE(holds(tensor_searchsorted(x, wanted, "right", tensor_none()), right)) << describe(x) << pattern;
    }
  }
}

TEST_F(Order, LocatesAnyShareOfTruths) {
  for (int round = 0; round < rounds(40); round++) {
    Scope scope;
    Shape shape = draw_shape(1 + round % 4, 10000);
    auto per_thousand = one_of<unsigned>({0, 2, 500, 998, 1000});
    Array found{{0, static_cast<int64_t>(shape.size())}, {}};
    Array array = tabulate(shape, [&](const Shape &index) -> Real {
      if (random() % 1000 >= per_thousand) return random() % 2 ? 0.0 : -0.0;
      found.shape[0]++;
      found.values.insert(found.values.end(), index.begin(), index.end());
      return random() % 2 ? -0.5 : NAN;
    });
    tensor_t *x = draw_holding(array, TENSOR_F32);
    ASSERT_TRUE(holds(tensor_argwhere(x), found)) << describe(x);
  }
}

TEST_F(Order, AMaskTakesAnyShareOfAnyDtype) {
  int round = 0;
  for (tensor_dtype_t dtype : {TENSOR_I8, TENSOR_BF16, TENSOR_F32, TENSOR_C128}) {
    for (unsigned per_thousand : {0, 3, 600, 1000}) {
      Scope scope;
      const int64_t count = one_of<int64_t>({1, 17, 4096, 9001}) + (round++ == 10 ? 200000 : 0), skipped = random() % 2;
      Array values = sample({count}, dtype, round), truths = values;
      std::vector<Value> expected;
      for (int64_t i = 0; i < count; i++) {
        truths.values[i] = random() % 1000 < per_thousand;
        if (truths.values[i] != Real{0} && i >= skipped) expected.push_back(values.values[i]);
      }
      const tensor_t *mask = tensor_slice(make(truths, TENSOR_BOOL), 0, skipped, count, 1);
      tensor_t *x = tensor_slice(make(values, dtype), 0, skipped, count, 1);
      ASSERT_TRUE(holds_values(tensor_index_take(x, Shape{TENSOR_INDEX_ARRAY, 0, 0, 0}.data(), 1, &mask, 1), expected))
          << describe(x) << " at " << per_thousand;
    }
  }
}

}  // namespace

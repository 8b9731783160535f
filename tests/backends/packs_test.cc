// Layouts on both sides of those that a GPU moves in packs of 16 bytes, and its ways with half floats.
#include <cmath>

#include "tests/backends/sweep.h"

namespace {

class Packs : public Sweep {
 protected:
  using Function = std::function<tensor_t *(tensor_t *)>;

  // Small integers, whose sums are exact in any order. Each row begins `skipped` elements into a longer one.
  static tensor_t *rows_of(Shape shape, tensor_dtype_t dtype, int64_t skipped = 0) {
    shape.back() += skipped;
    tensor_manual_seed(count_of(shape));
    tensor_t *whole = tensor_astype(tensor_randint(LIST(shape), -8, 9, TENSOR_I32, device()), dtype);
    return tensor_slice(whole, -1, skipped, TENSOR_NO_BOUND, 1);
  }

  static tensor_t *wide_on_cpu(tensor_t *x) { return tensor_astype(tensor_to_device(x, TENSOR_CPU), TENSOR_F64); }

  // Against the same function in float64 on the CPU, rounded once.
  static testing::AssertionResult agrees(const Function &function, tensor_t *x, Real tolerance = 0) {
    tensor_t *actual = function(x);
    if (!actual) return testing::AssertionFailure() << tensor_last_error();
    tensor_t *expected = tensor_astype(function(wide_on_cpu(x)), tensor_dtype(actual));
    return holds(actual, read(expected), tolerance) << describe(x);
  }

  static tensor_t *every_value_of(tensor_dtype_t half) {
    std::vector<uint16_t> bits(1 << 16);
    std::iota(bits.begin(), bits.end(), 0);
    return tensor_from_buffer(half, bits.data(), 2 * bits.size(), DIMS(1 << 16), half, device());
  }
};

TEST_F(Packs, EveryHalfFloatAndEveryTieConvertsAsOnTheCpu) {
  for (tensor_dtype_t half : {TENSOR_F16, TENSOR_BF16}) {
    tensor_t *all = every_value_of(half), *wide = tensor_astype(all, TENSOR_F32);
    EXPECT_TRUE(holds_signed(wide, read(all)));
    EXPECT_TRUE(holds(tensor_signbit(all), tabulate({1 << 16}, [](const Shape &at) { return at[0] >> 15; })));
    tensor_t *ties = tensor_lerp(tensor_slice(wide, 0, 0, -1, 1), tensor_slice(wide, 0, 1, 1 << 16, 1), number(0.5));
    EXPECT_TRUE(holds_signed(tensor_astype(ties, half), read(tensor_astype(tensor_to_device(ties, TENSOR_CPU), half))));
  }
}

TEST_F(Packs, FunctionsOfHalfFloatsAreAlmostCorrectlyRounded) {
  auto gelu = [](const char *form) { return [=](tensor_t *x) { return tensor_gelu(x, form); }; };
  auto slope_of = [](const Function &function) {
    return [=](tensor_t *x) {
      Tape tape;
      tensor_t *own = leaf(tensor_copy(x)), *y = function(own);
      EXPECT_OK(tape_backward(tape, tensor_sum_all(y)));
      return tensor_grad(own);
    };
  };
  // A slope is a difference, whose error near its zero is that of its terms.
  struct Case {
    Function function;
    Real floor = 0;
  };
  const Case cases[] = {{tensor_exp},          {gelu("none"), 1e-30},
                        {tensor_sigmoid},      {tensor_silu, 1e-30},
                        {tensor_tanh},         {slope_of(gelu("none")), 2e-6},
                        {gelu("tanh"), 1e-30}, {slope_of(gelu("tanh")), 2e-6},
                        {tensor_softplus},     {tensor_exp2},
                        {tensor_expm1},        {tensor_log},
                        {tensor_log1p},        {tensor_rsqrt},
                        {tensor_erf}};
  for (tensor_dtype_t half : {TENSOR_F16, TENSOR_BF16}) {
    tensor_t *all = tensor_copy(tensor_slice(every_value_of(half), 0, 0, 1 << 16, is_brief() ? 8 : 1));
    Real smallest_normal = half == TENSOR_F16 ? 0x1p-14 : 0x1p-126;
    for (const Case &each : cases) {
      Scope scope;
      tensor_t *exact = each.function(wide_on_cpu(all));
      Array x = read(all), ours = read(each.function(all)), right = read(exact),
            near = read(tensor_astype(exact, half));
      for (size_t i = 0; i < x.values.size(); i++) {
        Real own = ours.values[i].real(), wanted = right.values[i].real();
        if (own == near.values[i].real() || (std::isnan(own) && std::isnan(wanted))) continue;
        Real last_place = std::exp2(std::logb(std::max(std::abs(wanted), smallest_normal))) * epsilon_of(half);
        ASSERT_LE(std::abs(own - wanted), 0.57 * last_place + each.floor)
            << "case " << &each - cases << " of " << tensor_dtype_name(half) << " " << x.values[i].real();
      }
    }
  }
}

TEST_F(Packs, AThreadTakesSeveralOfALargeMap) {
  auto plus_a_row = [](tensor_t *x) { return tensor_add(x, tensor_select(x, 0, 3)); };
  EXPECT_TRUE(agrees(plus_a_row, rows_of({523, 503}, TENSOR_BF16)));
  EXPECT_TRUE(agrees(tensor_square, rows_of({(1 << 19) + 1027}, TENSOR_F64)));
}

TEST_F(Packs, TransposesOfAnyWidthAndTile) {
  auto dense = [](tensor_t *x) { return tensor_contiguous(tensor_transpose(x, 1, 2)); };
  auto mixed = [](tensor_t *x) {
    tensor_t *turned = tensor_transpose(x, 1, 2);
    return tensor_where(tensor_signbit(tensor_contiguous(turned)), tensor_slice(turned, 2, 0, 1, 1), turned);
  };
  for (tensor_dtype_t dtype : {TENSOR_I8, TENSOR_BF16, TENSOR_F64}) {
    for (const Shape &shape : {Shape{2, 80, 144}, {2, 1100, 4}, {3, 8, 600}, {2, 72, 49}})
      EXPECT_TRUE(agrees(dense, rows_of(shape, dtype)));
  }
  EXPECT_TRUE(agrees(mixed, rows_of({2, 68, 132}, TENSOR_F32)));
  EXPECT_TRUE(agrees(mixed, rows_of({2, 68, 132}, TENSOR_F32, 1)));
}

TEST_F(Packs, ReductionsAlongAndAcrossWithEdges) {
  for (const auto &[shape, dtype, skipped] : {std::tuple{Shape{24, 1024}, TENSOR_BF16, 0},
                                              {{24, 1024}, TENSOR_BF16, 3},
                                              {{3000, 4}, TENSOR_F32, 0},
                                              {{3, 30001}, TENSOR_F32, 0},
                                              {{1500, 48}, TENSOR_I8, 0}}) {
    tensor_t *x = rows_of(shape, dtype, skipped);
    for (int64_t axis : {0, 1}) {
      EXPECT_TRUE(agrees([&](tensor_t *y) { return tensor_sum(y, &axis, 1, false, TENSOR_DEFAULT_DTYPE); }, x));
      EXPECT_TRUE(agrees([&](tensor_t *y) { return tensor_argmin(y, &axis, 1, false); }, x));
    }
    EXPECT_TRUE(agrees([](tensor_t *y) { return tensor_argmax_all(tensor_transpose(y, 0, 1)); }, x));
  }
}

TEST_F(Packs, AVarianceLosesNothingToAnOffset) {
  for (const auto &[shape, axis] :
       {std::pair{Shape{6, 2000}, int64_t{1}}, {{2, 70001}, 1}, {{2500, 12}, 0}, {{5, 3}, 1}}) {
    tensor_t *x = tensor_add(tensor_divide(rows_of(shape, TENSOR_F32), number(8)), number(3000));
    auto variance = [&, along = axis](tensor_t *y) { return tensor_var(y, &along, 1, false, 1); };
    EXPECT_TRUE(agrees(variance, x, 1e-6));
    ASSERT_OK(tensor_fill(tensor_select(x, static_cast<int32_t>(axis), 0), -1e5));  // a first element far from the rest
    EXPECT_TRUE(agrees(variance, x, 1e-6));
    ASSERT_OK(tensor_fill(tensor_slice(tensor_select(x, 0, 1), 0, -1, TENSOR_NO_BOUND, 1), INFINITY));
    EXPECT_TRUE(agrees(variance, x, 1e-6));
  }
  tensor_t *halves = tensor_multiply(rows_of({40, 256}, TENSOR_F16), number(1000));  // whose variance overflows
  EXPECT_TRUE(agrees([](tensor_t *y) { return tensor_std(y, DIMS(0), true, 0); }, halves, 1e-3));
  EXPECT_TRUE(agrees([](tensor_t *y) { return tensor_mean(y, DIMS(1), true); }, halves));
}

TEST_F(Packs, ScansAlongAndAcross) {
  for (const auto &[shape, dtype] : {std::pair{Shape{9, 1000}, TENSOR_BF16},
                                     {{2, 30004}, TENSOR_F32},
                                     {{700, 12}, TENSOR_F32},
                                     {{70, 260}, TENSOR_I32}}) {
    for (int32_t axis : {0, 1}) {
      EXPECT_TRUE(agrees([&](tensor_t *y) { return tensor_cumulative_sum(y, axis, false, TENSOR_DEFAULT_DTYPE); },
                         rows_of(shape, dtype)));
    }
  }
}

}  // namespace

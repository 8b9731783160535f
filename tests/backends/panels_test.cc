// The CPU's products of plain matrices, and the panels that it keeps of their weights.
#include <array>

#include "tests/backends/sweep.h"

namespace {

constexpr int kCalls = 5;  // more than it takes for panels to be kept

class Panels : public Sweep {
 protected:
  void SetUp() override {
    Sweep::SetUp();
    if (device() != TENSOR_CPU) GTEST_SKIP() << "only the CPU has them";
  }

  // Whole numbers, over all of a byte's range, whose sums are exact in any order.
  Array draw(const Shape &shape, tensor_dtype_t dtype) {
    int range = tensor_dtype_bytes(dtype) == 1 ? 256 : 8, least = dtype == TENSOR_U8 ? 0 : -range / 2;
    return tabulate(shape, [&](const Shape &) { return Value(least + static_cast<int>(random() % range)); });
  }

  tensor_t *in_either_order(const Array &array, tensor_dtype_t dtype) {
    tensor_t *x = make(array, dtype);
    return random() % 2 ? x : tensor_matrix_transpose(tensor_contiguous(tensor_matrix_transpose(x)));
  }

  void check(tensor_dtype_t a_dtype, tensor_dtype_t b_dtype, tensor_dtype_t c_dtype, const Shape &sizes,
             int64_t batch) {
    Scope scope;
    int64_t m = sizes[0], k = sizes[1], n = sizes[2];
    Array left = draw({batch, m, k}, a_dtype), right = draw({batch, k, n}, b_dtype), old = draw({batch, m, n}, c_dtype);
    tensor_t *a = random() % 4 ? in_either_order(left, a_dtype) : draw_holding(left, a_dtype);
    tensor_t *b = in_either_order(right, b_dtype), *before = make(old, c_dtype), *c = in_either_order(old, c_dtype);
    int beta = random() % 3 == 0;
    tensor_t *first = nullptr;
    for (int call = 0; call < kCalls; call++) {
      tensor_set_num_threads(1 + call % 3);
      ASSERT_OK(tensor_copy_into(c, before));
      ASSERT_OK(tensor_indexed_contract(a, "bmk", b, "bkn", c, "bmn", tensor_scalar_i64(1), tensor_scalar_i64(beta)));
      if (!first) first = tensor_copy(c);
      ASSERT_TRUE(holds_values(tensor_all_all(tensor_equal(c, first)), {1}))
          << "call " << call << describe(a) << describe(b) << describe(c);
    }
    Array actual = read(c);
    for (int64_t at = batch * m * n - 1; at >= 0; at -= 2 * (batch * m * n * k / 100000) + 1) {
      const Value *row = &left.values[at / n * k], *column = &right.values[at / (m * n) * k * n + at % n];
      Real sum = beta * old.values[at].real();
      for (int64_t i = 0; i < k; i++) sum += row[i].real() * column[i * n].real();
      ASSERT_EQ(actual.values[at], as_dtype(sum, c_dtype)) << at << describe(a) << describe(b) << describe(c);
    }
  }

  void sweep(const std::vector<std::array<tensor_dtype_t, 3>> &dtypes) {
    std::vector<Shape> shapes = {{1, 2101, 37}, {3, 70, 2100},  {13, 2101, 70},
                                 {801, 9, 35},  {20, 530, 300}, {8, 20, 1100}};
    if (is_brief()) shapes.resize(3);
    for (int round = 0; round < rounds(30); round++) shapes.push_back(draw_shape(3, 150000));
    for (const Shape &sizes : shapes) {
      auto [a, b, c] = one_of(dtypes);
      ASSERT_NO_FATAL_FAILURE(check(a, b, c, sizes, count_of(sizes) < 50000 && random() % 2 ? 3 : 1));
    }
  }
};

TEST_F(Panels, OfFloat32) { sweep({{TENSOR_F32, TENSOR_F32, TENSOR_F32}, {TENSOR_F16, TENSOR_F32, TENSOR_F32}}); }

TEST_F(Panels, OfHalfFloatsThatAreWidened) {
  sweep({{TENSOR_F16, TENSOR_F16, TENSOR_F16},
         {TENSOR_F32, TENSOR_F16, TENSOR_F32},
         {TENSOR_F32, TENSOR_BF16, TENSOR_F32}});
}

TEST_F(Panels, OfBfloat16) { sweep({{TENSOR_BF16, TENSOR_BF16, TENSOR_BF16}, {TENSOR_BF16, TENSOR_BF16, TENSOR_F32}}); }

TEST_F(Panels, OfBytes) {
  for (tensor_dtype_t a : {TENSOR_I8, TENSOR_U8}) sweep({{a, TENSOR_I8, TENSOR_I32}, {a, TENSOR_U8, TENSOR_I32}});
}

// The sizes cross a strip of queries and a tile of keys, and leave a last pair of each half full.
TEST_F(Panels, OfAttention) {
  for (int64_t width : {6, 80}) {
    Tape tape;
    std::vector<tensor_t *> results[2];
    for (tensor_dtype_t dtype : {TENSOR_BF16, TENSOR_F32}) {
      auto operand = [&](int64_t tokens, uint32_t seed) {
        return leaf(make_sample({2, tokens, width}, dtype, Layout::contiguous, seed));
      };
      tensor_t *query = operand(37, 1), *key = operand(101, 2), *value = operand(101, 3);
      tensor_t *result =
          tensor_scaled_dot_product_attention(query, key, value, tensor_none(), 0, false, number(0.03), false, nullptr);
      ASSERT_OK(tape_backward_with(tape, result, make_sample(shape_of(result), dtype, Layout::contiguous, 4), 0));
      results[dtype == TENSOR_F32] = {result, tensor_grad(query), tensor_grad(key), tensor_grad(value)};
    }
    for (size_t i = 0; i < results[0].size(); i++) EXPECT_TRUE(holds(results[0][i], read(results[1][i]), 0.015)) << i;
  }
}

class KeptPanels : public Panels {
 protected:
  // Of the first row of the weight. A smaller product would not use panels.
  static Real sum_after_calls(tensor_t *weight) {
    tensor_t *x = tensor_ones(DIMS(16, 80), TENSOR_F32, TENSOR_CPU), *y = nullptr;
    for (int call = 0; call < kCalls; call++) y = tensor_linear(x, weight, tensor_none());
    return read(y).values[0].real();
  }

  static tensor_t *ones() { return tensor_ones(DIMS(96, 80), TENSOR_F32, TENSOR_CPU); }
};

// It shows them by a write that no program may make.
TEST_F(KeptPanels, ServeUntilMemoryIsTrimmed) {
  tensor_t *weight = ones();
  auto *data = static_cast<float *>(tensor_borrow(weight, true));
  ASSERT_OK(tensor_end_borrow(weight, true));
  EXPECT_EQ(sum_after_calls(weight), 80);
  data[0]++;
  EXPECT_EQ(sum_after_calls(weight), 80);
  tensor_trim_memory();
  EXPECT_EQ(sum_after_calls(weight), 81);
}

TEST_F(KeptPanels, GoWithABorrow) {
  for (bool is_exclusive : {false, true}) {
    tensor_t *weight = ones();
    EXPECT_EQ(sum_after_calls(weight), 80);
    auto *data = static_cast<float *>(tensor_borrow(weight, is_exclusive));
    for (int call = 0; call < 5 && !is_exclusive; call++) EXPECT_EQ(sum_after_calls(weight), 80);
    data[0]++;
    ASSERT_OK(tensor_end_borrow(weight, is_exclusive));
    EXPECT_EQ(sum_after_calls(weight), 81);
  }
}

TEST_F(KeptPanels, NeverReturnOnceTheAddressIsOut) {
  tensor_t *weight = ones(), *view = tensor_matrix_transpose(weight);
  EXPECT_EQ(sum_after_calls(weight), 80);
  auto *data = static_cast<float *>(tensor_data(view));
  tensor_release(view);
  for (int writes = 1; writes < 6; writes++) {
    data[0]++;
    EXPECT_EQ(sum_after_calls(weight), 80 + writes);
  }
}

TEST_F(KeptPanels, GoWithAWriteOfBytes) {
  tensor_t *weight = ones();
  EXPECT_EQ(sum_after_calls(weight), 80);
  std::vector<float> twos(tensor_count(weight), 2);
  ASSERT_OK(tensor_write(weight, twos.data(), twos.size() * sizeof(float)));
  EXPECT_EQ(sum_after_calls(weight), 160);
}

}  // namespace

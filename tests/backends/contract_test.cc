#include "tests/backends/sweep.h"

namespace {

class Contract : public Sweep {
 protected:
  // The samples' products and sums are exact in float32, so every method has to give the very same values. A large
  // product is checked at some of its elements.
  testing::AssertionResult is_product(tensor_t *c, tensor_t *a, tensor_t *b) {
    if (!c) return testing::AssertionFailure() << tensor_last_error();
    Array left = read(a), right = read(b), actual = read(c);
    int64_t m = tensor_size(a, -2), k = tensor_size(a, -1), n = tensor_size(b, -1), count = tensor_count(c);
    int64_t stride = 2 * (count * k / (is_brief() ? 300000 : 3000000)) + 1;
    for (int64_t at = count - 1; at >= 0; at -= stride) {
      const Value *row = &left.values[at / n * k], *column = &right.values[at / (m * n) * k * n + at % n];
      Value sum = 0;
      for (int64_t step = 0; step < k; step++) sum += row[step] * column[step * n];
      if (actual.values[at] != as_dtype(sum, tensor_dtype(c))) {
        return testing::AssertionFailure() << "element " << at << " of" << describe(a) << describe(b) << describe(c);
      }
    }
    return testing::AssertionSuccess();
  }
};

TEST_F(Contract, AnyShapesLayoutsAndDtypesOnAnyNumberOfThreads) {
  const std::vector<tensor_dtype_t> dtypes = {TENSOR_BOOL, TENSOR_I8,  TENSOR_I64, TENSOR_BF16, TENSOR_F32,
                                              TENSOR_F32,  TENSOR_F32, TENSOR_F64, TENSOR_C64,  TENSOR_C128};
  for (int round = 0; round < rounds(500); round++) {
    Scope scope;
    tensor_set_num_threads(1 + round % 3);
    Shape sizes = draw_shape(3, round % 10 ? 40000 : 600000);
    int64_t batch = round % 4 ? 1 : 3, m = sizes[0], k = sizes[1], n = sizes[2];
    tensor_dtype_t dtype = one_of(dtypes);
    tensor_t *a = draw_view({batch, m, k}, dtype, true);
    tensor_t *b = draw_view({batch, k, n}, round % 7 ? dtype : TENSOR_U8, true);
    if (random() % 2) a = tensor_conj_view(a);
    if (random() % 2) b = tensor_conj_view(b);
    tensor_t *c = tensor_matmul(a, b);
    ASSERT_TRUE(is_product(c, a, b));
    c = draw_view(shape_of(c), tensor_dtype(c), false);
    ASSERT_OK(tensor_matmul_into(c, a, b));
    ASSERT_TRUE(is_product(c, a, b));
  }
}

TEST_F(Contract, ColumnMajorOperandsOfSeveralSlivers) {
  for (tensor_dtype_t dtype : {TENSOR_F32, TENSOR_F64}) {
    tensor_t *a = make_sample({101, 300}, dtype, Layout::transposed, 1);
    tensor_t *b = make_sample({300, 150}, dtype, Layout::contiguous, 2);
    EXPECT_TRUE(is_product(tensor_matmul(a, b), a, b));
  }
}

TEST_F(Contract, FewRowsTimesTheRowsOfHalfFloats) {
  for (const Shape &sizes : {Shape{1, 67, 131}, Shape{4, 200, 5}, Shape{3, 33000, 9}, Shape{1, 64, 2051}}) {
    for (tensor_dtype_t half : {TENSOR_F16, TENSOR_BF16}) {
      Scope scope;
      tensor_set_num_threads(1 + random() % 3);
      tensor_t *b = make_sample({sizes[1], sizes[2]}, half, Layout::transposed, 2);
      for (tensor_dtype_t dtype : {tensor_dtype_t{TENSOR_F32}, half}) {
        tensor_t *a = draw_view({sizes[0], sizes[1]}, dtype, true), *c = draw_view({sizes[0], sizes[2]}, dtype, false);
        EXPECT_TRUE(is_product(tensor_matmul(a, b), a, b));
        ASSERT_OK(tensor_matmul_into(c, a, b));
        EXPECT_TRUE(is_product(c, a, b));
      }
    }
  }
}

TEST_F(Contract, FewComplexRowsOrColumns) {
  for (int round = 0; round < 32; round++) {
    Scope scope;
    tensor_dtype_t dtype = round % 2 ? TENSOR_C64 : TENSOR_C128;
    Shape sizes = {one_of<int64_t>({1, 2, 4}), 131, 70};
    if (round & 2) std::swap(sizes[0], sizes[2]);
    auto draw = [&](int64_t rows, int64_t columns) {
      tensor_t *x =
          make_sample({rows, columns}, dtype, one_of<Layout>({Layout::contiguous, Layout::transposed}), random());
      return random() % 2 ? tensor_conj_view(x) : x;
    };
    tensor_t *a = draw(sizes[0], sizes[1]), *b = draw(sizes[1], sizes[2]);
    EXPECT_TRUE(is_product(tensor_matmul(a, b), a, b));
  }
}

TEST_F(Contract, ProductsOfManyBlocks) {
  if (is_brief() && device() != TENSOR_CPU) GTEST_SKIP() << "it would only exercise the double of cuBLAS";
  tensor_set_num_threads(3);
  for (const Shape &sizes : {Shape{530, 515, 521}, Shape{401, 300, 700}, Shape{17, 600, 1100}}) {
    for (tensor_dtype_t dtype : {TENSOR_F16, TENSOR_F32, TENSOR_F64, TENSOR_C64, TENSOR_C128}) {
      Scope scope;
      tensor_t *a =
          make_sample({sizes[0], sizes[1]}, dtype, one_of<Layout>({Layout::contiguous, Layout::transposed}), 1);
      tensor_t *b =
          make_sample({sizes[1], sizes[2]}, dtype, one_of<Layout>({Layout::conjugated, Layout::transposed}), 2);
      if (dtype == TENSOR_C64) a = tensor_conj_view(a);
      EXPECT_TRUE(is_product(tensor_matmul(a, b), a, b));
    }
  }
}

}  // namespace

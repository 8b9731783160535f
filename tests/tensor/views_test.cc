#include "tests/support/tensors.h"

namespace {

using Views = TensorTest;

tensor_t *counting(const Shape &shape) {
  int next = 0;
  return make(tabulate(shape, [&](const Shape &) { return next++; }));
}

TEST_F(Views, ShareStorageAndOutliveTheirBase) {
  tensor_t *base = counting({2, 3}), *column = tensor_select(base, 1, 2);
  tensor_t *backwards = tensor_slice(tensor_view(base, DIMS(-1)), 0, TENSOR_NO_BOUND, TENSOR_NO_BOUND, -2);
  EXPECT_NE(tensor_id(column), tensor_id(base));
  ASSERT_OK(tensor_fill(column, 9));
  ASSERT_OK(tensor_release(base));
  EXPECT_TRUE(holds_values(backwards, {9, 3, 1}));
  EXPECT_EQ(tensor_stride(backwards, 0), -2);
}

TEST_F(Views, ViewFailsExactlyWhereReshapeCopies) {
  tensor_t *base = counting({4, 6}), *left = tensor_slice(base, 1, 0, 4, 1), *turned = tensor_transpose(base, 0, 1);
  for (const Shape &shape : {Shape{2, 2, 4}, Shape{4, 1, 2, 2}}) {
    EXPECT_TRUE(holds_values(tensor_view(left, LIST(shape)), read(left).values));
    EXPECT_EQ(tensor_data(tensor_reshape(left, LIST(shape))), tensor_data(base));
  }
  for (auto [x, shape] : {std::pair{left, Shape{16}}, {left, {2, 8}}, {left, {8, 2}}, {turned, {4, 6}}}) {
    EXPECT_TRUE(fails(tensor_view(x, LIST(shape)), TENSOR_ERROR_SHAPE, "reshape would copy"));
    EXPECT_TRUE(holds_values(tensor_reshape(x, LIST(shape)), read(x).values));
  }
}

TEST_F(Views, ContiguousCopiesOnlyWhereItHasTo) {
  tensor_t *base = counting({2, 3}), *turned = tensor_transpose(base, 0, 1);
  EXPECT_EQ(tensor_id(tensor_contiguous(base)), tensor_id(base));
  EXPECT_EQ(tensor_is_contiguous(turned), 0);
  EXPECT_EQ(tensor_is_contiguous(tensor_contiguous(turned)), 1);
  EXPECT_EQ(tensor_is_contiguous(tensor_slice(turned, 1, 1, 2, 1)), 1);
  EXPECT_EQ(tensor_stride(tensor_exp(turned), 0), 1) << "an elementwise result keeps its input's order";
}

TEST_F(Views, ExtremeSlicesAreClipped) {
  tensor_t *x = counting({3});
  EXPECT_TRUE(holds_values(tensor_slice(x, 0, -INT64_MAX, INT64_MAX, INT64_MAX), {0}));
  EXPECT_TRUE(holds_values(tensor_slice(x, 0, INT64_MAX, -INT64_MAX, INT64_MIN), {2}));
}

TEST_F(Views, AnOverlappingSourceIsReadFirst) {
  tensor_t *x = counting({5000}), *later = tensor_slice(x, 0, 1, 5000, 1), *earlier = tensor_slice(x, 0, 0, -1, 1);
  ASSERT_OK(tensor_subtract_into(later, later, earlier));
  EXPECT_TRUE(holds_values(later, std::vector<Value>(4999, 1)));

  tensor_t *square = counting({2, 2});
  ASSERT_OK(tensor_copy_into(square, tensor_transpose(square, 0, 1)));
  ASSERT_OK(tensor_add_into(square, square, tensor_select(square, 0, 0)));
  EXPECT_TRUE(holds_values(square, {0, 4, 1, 5}));
}

TEST_F(Views, AWriteThroughABroadcastIsRefused) {
  tensor_t *base = vector({5}), *wide = tensor_broadcast_to(base, DIMS(3));
  EXPECT_EQ(tensor_is_writable(wide), 0);
  EXPECT_TRUE(
      fails(tensor_add_into(wide, wide, number(1)), TENSOR_ERROR_READ_ONLY, "add: the destination [3] repeats"));
  EXPECT_TRUE(holds_values(base, {5}));
}

TEST_F(Views, AConjugatedViewSharesMemoryBothWays) {
  tensor_t *base = vector({{1, 2}}, TENSOR_C64), *conjugate = tensor_conj_view(base);
  ASSERT_OK(tensor_add_into(conjugate, conjugate, tensor_scalar_complex(0, 5)));
  EXPECT_TRUE(holds_values(base, {{1, -3}}));
  EXPECT_TRUE(fails(tensor_data(conjugate), TENSOR_ERROR_ARGUMENT, "is a conjugated view"));
  EXPECT_EQ(tensor_data(tensor_conj_view(conjugate)), tensor_data(base));
}

}  // namespace

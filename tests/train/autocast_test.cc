#include <thread>

#include "tests/support/tensors.h"

namespace {

class Autocast : public TensorTest {
 protected:
  Autocast() { EXPECT_OK(tensor_set_autocast(device(), TENSOR_BF16)); }
  ~Autocast() override { tensor_set_autocast(device(), TENSOR_F32); }

  // 257 is the first integer that a bfloat16 lacks.
  tensor_t *x = vector({257, 1}), *ones = vector({1, 1});
};

TEST_F(Autocast, TakesProductsInHalfFloatsAndLossesInFloat32) {
  tensor_t *y = tensor_matmul(x, vector({1, 0}));
  EXPECT_EQ(tensor_dtype(y), TENSOR_BF16);
  EXPECT_TRUE(holds_values(y, {256}));
  EXPECT_EQ(tensor_dtype(tensor_einsum("i,i", std::vector{x, x}.data(), 2)), TENSOR_BF16);
  EXPECT_EQ(tensor_dtype(tensor_mse_loss(y, y, "mean")), TENSOR_F32);
  EXPECT_EQ(tensor_dtype(tensor_exp(y)), device() == TENSOR_CPU ? TENSOR_BF16 : TENSOR_F32);
  EXPECT_EQ(tensor_dtype(tensor_sum_all(y)), device() == TENSOR_CPU ? TENSOR_BF16 : TENSOR_F32);
}

TEST_F(Autocast, LeavesAloneOtherDtypesDestinationsDevicesAndThreads) {
  EXPECT_TRUE(holds_values(tensor_matmul(x, vector({1, 0}, TENSOR_F64)), {257}));
  EXPECT_TRUE(holds_values(tensor_matmul(vector({257}, TENSOR_I32), vector({1}, TENSOR_I32)), {257}));
  tensor_t *out = tensor_sum_all(ones), *first = vector({1, 0});
  ASSERT_OK(tensor_matmul_into(out, x, first));
  EXPECT_TRUE(holds_values(out, {257}));
  std::thread([&] { EXPECT_TRUE((Scope(), holds_values(tensor_matmul(x, first), {257}))); }).join();
  EXPECT_EQ(tensor_autocast_dtype(device() == TENSOR_CPU ? tensor_cuda(0) : TENSOR_CPU), TENSOR_F32);
}

TEST_F(Autocast, GivesAWeightItsFloat32GradientInEachPassAndSeesItChange) {
  Tape tape;
  tensor_t *w = leaf(vector({2, 3}));
  ASSERT_OK(tape_pause(tape));
  EXPECT_TRUE(holds_values(tensor_matmul(w, ones), {5}));
  ASSERT_OK(tape_resume(tape));
  for (int pass = 0; pass < 2; pass++) ASSERT_OK(tape_backward(tape, tensor_matmul(w, x)));
  EXPECT_EQ(tensor_dtype(tensor_grad(w)), TENSOR_F32);
  EXPECT_TRUE(holds_values(tensor_grad(w), {512, 2}));
  ASSERT_OK(tape_pause(tape));
  ASSERT_OK(tensor_fill(w, 4));
  ASSERT_OK(tape_resume(tape));
  EXPECT_TRUE(holds_values(tensor_matmul(w, ones), {8}));
}

TEST_F(Autocast, RefusesOtherDtypesAndChangesNothing) {
  EXPECT_TRUE(fails(tensor_set_autocast(device(), TENSOR_F64), TENSOR_ERROR_DTYPE, "set_autocast: it takes bfloat16"));
  EXPECT_TRUE(fails(tensor_set_autocast(-1, TENSOR_F16), TENSOR_ERROR_DEVICE, "set_autocast: "));
  EXPECT_EQ(tensor_autocast_dtype(device()), TENSOR_BF16);
}

}  // namespace

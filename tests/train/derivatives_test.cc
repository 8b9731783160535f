// Jacobians, Hessians, products with tangents, and hooks, on the device under test.
#include "tests/support/allocations.h"

namespace {

using Derivatives = TensorTest;

TEST_F(Derivatives, OfAProduct) {
  Tape tape;
  tensor_t *inputs[] = {leaf(vector({1, 2})), leaf(vector({3}))}, *tangents[] = {vector({1, 0}), vector({10})};
  tensor_t *y = tensor_multiply(tensor_square(inputs[0]), inputs[1]), *blocks[4] = {};
  EXPECT_EQ(tape_hessian(tape, tensor_sum_all(y), inputs, 2, 0, blocks, 3), 4);
  EXPECT_EQ(blocks[0], nullptr);
  ASSERT_EQ(tape_hessian(tape, tensor_sum_all(y), inputs, 2, 0, blocks, 4), 4);
  EXPECT_TRUE(holds(blocks[1], {{2, 1}, {2, 4}}));
  EXPECT_TRUE(holds(blocks[3], {{1, 1}, {0}}));
  ASSERT_EQ(tape_jacobian(tape, y, inputs, 2, 0, blocks, 4), 2);
  EXPECT_TRUE(holds(blocks[0], {{2, 2}, {6, 0, 0, 12}}));
  EXPECT_TRUE(holds_values(tape_jvp(tape, y, inputs, 2, tangents, 2, 0), {16, 40}));
}

TEST_F(Derivatives, ChangeNothingIfMemoryRunsOut) {
  Tape tape;
  tensor_t *x = leaf(vector({1, 2})), *y = tensor_square(x), *total = tensor_sum_all(y), *block = nullptr;
  auto is_unchanged = [&] { EXPECT_EQ(tensor_grad(x), tensor_none()); };
  fail_each_allocation("hessian", [&] { return tape_hessian(tape, total, &x, 1, 0, &block, 1) == 1; }, is_unchanged);
  fail_each_allocation("jvp", [&] { return tape_jvp(tape, y, &x, 1, &x, 1, 0) != nullptr; }, is_unchanged);

  int contexts = 0;
  auto negate = [](void *, const tensor_t *const *, const tensor_t *const *grads, const bool *,
                   const tensor_t **results) {
    return (*results = tensor_negative(*grads)) ? tensor_status{TENSOR_OK} : tensor_last_status();
  };
  tensor_hook_t *hook = nullptr;
  auto add = [&] {
    contexts++;
    return (hook = tensor_register_hook(y, negate, [](void *count) { --*static_cast<int *>(count); }, &contexts, 0));
  };
  fail_each_allocation("register_hook", add, [&] { EXPECT_EQ(contexts, 0); });
  ASSERT_OK(tensor_retain_grad(y));
  auto pass = [&] { return tape_backward_with(tape, total, tensor_none(), TAPE_KEEP) == TENSOR_OK; };
  fail_each_allocation("backward", pass, is_unchanged);
  EXPECT_TRUE(holds_values(tensor_grad(y), {-1, -1}));
  EXPECT_TRUE(holds_values(tensor_grad(x), {-2, -4}));
  EXPECT_OK(tensor_hook_remove(hook) ?: tensor_hook_release(hook));
  EXPECT_EQ(contexts, 0);
}

}  // namespace

// Gradients through views and through writes.
#include <random>

#include "tests/support/tensors.h"

namespace {

class Writes : public TensorTest {
 protected:
  Tape tape;
};

TEST_F(Writes, ToALeafOrItsViewAreRefusedUnlessPaused) {
  tensor_t *x = leaf(vector({1, 2}));
  EXPECT_TRUE(fails(tensor_add_into(x, x, number(1)), TENSOR_ERROR_TAPE, "add: [2] is a leaf"));
  EXPECT_TRUE(fails(tensor_fill(tensor_select(x, 0, 0), 0), TENSOR_ERROR_TAPE, "fill: [2] is a leaf"));
  EXPECT_TRUE(holds_values(x, {1, 2}));
  ASSERT_OK(tape_pause(tape));
  ASSERT_OK(tensor_add_into(x, x, number(1)));
  ASSERT_OK(tape_resume(tape));
  ASSERT_OK(tape_backward(tape, tensor_matmul(x, x)));
  EXPECT_TRUE(holds_values(tensor_grad(x), {4, 6}));
}

TEST_F(Writes, ThroughAViewReachTheBaseAndItsOtherViews) {
  tensor_t *w = leaf(vector({2, 3})), *base = vector({1, 1, 1});
  tensor_t *sibling = tensor_slice(base, 0, 1, 3, 1), *front = tensor_slice(base, 0, 0, 2, 1);
  ASSERT_OK(tensor_multiply_into(front, front, w));
  EXPECT_EQ(tensor_requires_grad(sibling), 1);
  ASSERT_OK(tape_backward(tape, tensor_matmul(sibling, sibling)));
  EXPECT_TRUE(holds_values(tensor_grad(w), {0, 6}));
}

TEST_F(Writes, CutTheGradientOfWhatTheyReplace) {
  tensor_t *x = leaf(vector({1, 2})), *y = tensor_multiply(x, number(3));
  ASSERT_OK(tensor_fill(tensor_select(y, 0, 0), 7));
  ASSERT_OK(tape_backward_with(tape, tensor_sum_all(y), tensor_none(), TAPE_KEEP));
  EXPECT_TRUE(holds_values(tensor_grad(x), {0, 3}));
  ASSERT_OK(tensor_clear_grad(x));
  ASSERT_OK(tensor_fill(y, 7));
  ASSERT_OK(tape_backward(tape, tensor_sum_all(y)));
  EXPECT_EQ(tensor_grad(x), tensor_none());
}

TEST_F(Writes, OfEveryElementLetALoopReuseItsBuffer) {
  tensor_t *w = leaf(vector({1, 2})), *product = vector({0, 0}), *total = vector({0, 0});
  for (int step = 0; step < 3; step++) {
    ASSERT_OK(tensor_multiply_into(product, w, w));
    ASSERT_OK(tensor_fill(total, 0));
    ASSERT_OK(tensor_add_into(total, total, product));
    ASSERT_OK(tape_backward(tape, tensor_sum_all(total)));
  }
  EXPECT_TRUE(holds_values(tensor_grad(w), {6, 12}));
}

TEST_F(Writes, OfEveryElementLeaveNoNanFromWhatTheyReplace) {
  tensor_t *x = leaf(vector({0})), *y = tensor_log(x);
  ASSERT_OK(tensor_add_into(y, x, x));
  ASSERT_OK(tape_backward(tape, y));
  EXPECT_TRUE(holds_values(tensor_grad(x), {2}));
}

TEST_F(Writes, ThatNoTapeRecordedLeaveAnErrorAndNotAWrongGradient) {
  tensor_t *x = leaf(vector({1})), *y = tensor_add(x, x), *before = tensor_add(y, y), *alias = tensor_detach(y);
  ASSERT_OK(tensor_multiply_into(alias, alias, number(5)));
  EXPECT_TRUE(fails(tape_backward(tape, tensor_add(y, x)), TENSOR_ERROR_TAPE, "the history of [1] is missing"));
  ASSERT_OK(tape_backward(tape, before));
  EXPECT_TRUE(holds_values(tensor_grad(x), {4}));
}

TEST_F(Writes, AViewWithGapsCanBeALeaf) {
  tensor_t *whole = vector({0, 1, 2, 3, 4, 5, 6}), *x = leaf(tensor_slice(whole, 0, 6, 0, -2));
  tensor_t *last_two = tensor_slice(x, 0, 1, 3, 1);
  ASSERT_OK(tape_backward(tape, tensor_matmul(last_two, last_two)));
  EXPECT_TRUE(holds_values(tensor_grad(x), {0, 8, 4}));
  EXPECT_EQ(tensor_requires_grad(whole), 0);
}

// A seeded program of reads and writes through random views of one 3 by 3 tensor.
tensor_t *run_program(tensor_t *x, uint32_t seed) {
  std::mt19937 random(seed);
  tensor_t *state = tensor_multiply(random() % 2 ? x : tensor_transpose(x, 0, 1), number(0.5));
  auto some_vector_of = [&](tensor_t *matrix) {
    auto axis = static_cast<int32_t>(random() % 2);
    tensor_t *line = tensor_select(matrix, axis, static_cast<int64_t>(random() % 3));
    if (random() % 2) line = tensor_conj_view(line);
    return random() % 2 ? line : tensor_slice(line, 0, TENSOR_NO_BOUND, TENSOR_NO_BOUND, -1);
  };
  for (int step = 0; step < 5; step++) {
    tensor_t *target = random() % 4 ? some_vector_of(state) : state;
    tensor_t *source = some_vector_of(random() % 2 ? state : x);
    switch (random() % 5) {
      case 0: EXPECT_OK(tensor_copy_into(target, source)); break;
      case 1: EXPECT_OK(tensor_add_into(target, target, source)); break;
      case 2: EXPECT_OK(tensor_multiply_into(target, target, source)); break;
      case 3: EXPECT_OK(tensor_tanh_into(target, target)); break;
      default: EXPECT_OK(tensor_matmul_into(target, target, state));
    }
  }
  return tensor_sum_all(tensor_abs(tensor_add(state, number(9))));
}

TEST_F(Writes, InRandomProgramsHaveTheGradientsOfFiniteDifferences) {
  for (uint32_t seed = 0; seed < 300; seed++) {
    Scope scope;
    tensor_dtype_t dtype = seed % 2 ? TENSOR_F64 : TENSOR_C128;
    tensor_t *point = tensor_divide(make(sample({3, 3}, dtype, seed), dtype), number(4));
    tensor_t *direction = make(sample({3, 3}, dtype, seed + 1000), dtype);
    auto along = [&](tensor_t *gradient) {
      return tensor_astype(tensor_sum_all(tensor_multiply(tensor_conj(gradient), direction)), TENSOR_F64);
    };
    // The loss and its slope along the direction, a step away from the point.
    auto at = [&](double step) {
      tensor_t *x = leaf(tensor_add(point, tensor_multiply(direction, number(step)))), *loss = run_program(x, seed);
      EXPECT_OK(tape_backward(tape, loss));
      return std::pair{read(loss).values[0], read(along(tensor_grad(x))).values[0]};
    };
    constexpr Real step = 1e-6;
    auto above = at(step), below = at(-step);

    tensor_t *x = leaf(tensor_copy(point));
    ASSERT_OK(tape_backward_with(tape, run_program(x, seed), tensor_none(), TAPE_RECORD));
    tensor_t *slope = along(tensor_grad(x));
    ASSERT_TRUE(holds_values(slope, {(above.first - below.first) / (2 * step)}, 1e-6)) << seed;
    ASSERT_TRUE(holds_values(slope, {at(0).second}, 1e-12)) << seed;
    ASSERT_OK(tensor_clear_grad(x));
    ASSERT_OK(tape_backward(tape, slope));
    ASSERT_TRUE(holds_values(along(tensor_grad(x)), {(above.second - below.second) / (2 * step)}, 1e-5)) << seed;
  }
}

}  // namespace

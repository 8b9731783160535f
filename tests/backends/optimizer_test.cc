// What each device's kernel for an optimizer's step has to get right, whatever the formulas.
#include <cmath>

#include "tests/backends/sweep.h"

namespace {

class OptimizerStep : public Sweep {
 protected:
  static tensor_optimizer_t *with_momentum(tensor_t *parameter, double rate, double momentum) {
    tensor_optimizer_t *optimizer = tensor_optimizer_create("sgd");
    EXPECT_OK(tensor_optimizer_set(optimizer, TENSOR_ALL_GROUPS, "lr", rate));
    EXPECT_OK(tensor_optimizer_set(optimizer, TENSOR_ALL_GROUPS, "momentum", momentum));
    EXPECT_EQ(tensor_optimizer_add_group(optimizer, &parameter, 1), 0) << tensor_last_error();
    return optimizer;
  }
};

TEST_F(OptimizerStep, TakesEveryRealDtypeAtAnyOffsetAndLeavesItsNeighbours) {
  for (tensor_dtype_t dtype : {TENSOR_F16, TENSOR_BF16, TENSOR_F32, TENSOR_F64}) {
    for (int64_t offset : {0, 1, 4}) {
      const int64_t count = 1027;
      tensor_t *whole = tensor_ones(DIMS(count + 8), dtype, device());
      tensor_t *parameter = leaf(tensor_slice(whole, 0, offset, offset + count, 1));
      std::vector<Value> gradient, expected(count + 8, 1);
      for (int64_t i = 0; i < count; i++) {
        gradient.push_back(i % 7);
        expected[offset + i] = 1 - 0.5 * (1 + 1.5) * static_cast<double>(i % 7);
      }
      ASSERT_OK(tensor_set_grad(parameter, vector(gradient, dtype)));
      tensor_optimizer_t *optimizer = with_momentum(parameter, 0.5, 0.5);
      for (int step = 0; step < 2; step++) EXPECT_OK(tensor_optimizer_step(optimizer));
      EXPECT_TRUE(holds_values(whole, expected)) << dtype << " at " << offset;
      tensor_optimizer_release(optimizer);
    }
  }
}

TEST_F(OptimizerStep, AWriteReplacesTheMasterOfOnlyTheHalvesThatItChanges) {
  tensor_t *values = tensor_ones(DIMS(5), TENSOR_BF16, device()), *parameter = leaf(tensor_detach(values));
  ASSERT_OK(tensor_set_grad(parameter, tensor_ones(DIMS(5), TENSOR_BF16, device())));
  tensor_optimizer_t *optimizer = with_momentum(parameter, 0x1.8p-10, 0);  // three eighths of the last place below 1
  EXPECT_OK(tensor_optimizer_step(optimizer));
  EXPECT_OK(tensor_copy_into(tensor_slice(values, 0, 3, 5, 1), vector({4, 1}, TENSOR_BF16)));
  EXPECT_OK(tensor_optimizer_step(optimizer));
  EXPECT_TRUE(holds_values(values, {1 - 0x1p-8, 1 - 0x1p-8, 1 - 0x1p-8, 4, 1 - 0x1p-8}));
  tensor_optimizer_release(optimizer);
}

TEST_F(OptimizerStep, FlushesASubnormalVelocity) {
  for (auto [dtype, smallest] : {std::pair{TENSOR_F32, 0x1p-126}, {TENSOR_F64, 0x1p-1022}}) {
    tensor_t *parameter = leaf(vector({0, 0}, dtype));
    ASSERT_OK(tensor_set_grad(parameter, vector({smallest / 2, smallest}, dtype)));
    tensor_optimizer_t *optimizer = with_momentum(parameter, 0x1p100, 0.5);
    EXPECT_OK(tensor_optimizer_step(optimizer));
    EXPECT_TRUE(holds_values(parameter, {0, -0x1p100 * smallest}));
    tensor_optimizer_release(optimizer);
  }
}

// More than one launch holds, in many groups and two dtypes.
TEST_F(OptimizerStep, EachOfManyParametersKeepsItsOwnSettingsAndCount) {
  tensor_optimizer_t *optimizer = tensor_optimizer_create("sgd");
  EXPECT_OK(tensor_optimizer_set(optimizer, TENSOR_ALL_GROUPS, "momentum", 0.5));
  EXPECT_OK(tensor_optimizer_set(optimizer, TENSOR_ALL_GROUPS, "dampening", 0.5));
  std::vector<tensor_t *> parameters;
  for (int i = 0; i < 300; i++) {
    const int64_t count = i % 100 == 7 ? 2050 : 1 + i % 6;
    parameters.push_back(leaf(tensor_zeros(&count, 1, i % 10 == 3 ? TENSOR_F64 : TENSOR_F32, device())));
    if (i % 3 != 2) continue;
    ASSERT_EQ(tensor_optimizer_add_group(optimizer, &parameters[i - 2], 3), i / 3);
    EXPECT_OK(tensor_optimizer_set(optimizer, i / 3, "lr", (i + 1) / 3.0));
  }
  for (int step = 0; step < 2; step++) {
    for (int i = 0; i < 300; i++) {
      if (!step && i % 7) continue;
      tensor_t *grad = tensor_full_like(parameters[i], number(i), TENSOR_DEFAULT_DTYPE, TENSOR_SAME_DEVICE);
      ASSERT_OK(tensor_set_grad(parameters[i], grad));
    }
    EXPECT_OK(tensor_optimizer_step(optimizer));
  }
  for (int i = 0; i < 300; i++) {
    const int moved = (i / 3 + 1) * i * (i % 7 ? 1 : 2);  // only a first step is not damped
    ASSERT_TRUE(holds_values(parameters[i], std::vector<Value>(count_of(shape_of(parameters[i])), -moved))) << i;
  }
  tensor_optimizer_release(optimizer);
}

TEST_F(OptimizerStep, AGradientMayBeLaidOutOtherwiseThanItsParameter) {
  for (int round = 0; round < rounds(90); round++) {
    Scope scope;
    const Shape shape = round ? draw_shape(1 + round % 4, 5000) : Shape{300, 257};
    tensor_t *parameter = leaf(tensor_detach(draw_view(shape, TENSOR_F32, false)));
    tensor_t *grad =
        round ? draw_view(shape, TENSOR_F32, true) : tensor_matrix_transpose(make(sample({257, 300}, TENSOR_F32, 1)));
    Array expected = read(parameter), gradient = read(grad);
    for (size_t i = 0; i < expected.values.size(); i++) expected.values[i] -= Real{1.25} * gradient.values[i];
    ASSERT_OK(tensor_set_grad(parameter, grad));
    tensor_optimizer_t *optimizer = with_momentum(parameter, 0.5, 0.5);
    for (int step = 0; step < 2; step++) EXPECT_OK(tensor_optimizer_step(optimizer));
    tensor_optimizer_release(optimizer);
    ASSERT_TRUE(holds(parameter, expected)) << describe(parameter) << " with" << describe(grad);
  }
}

TEST_F(OptimizerStep, ClipsGradientsOfAnySizeAndOffsetTogether) {
  for (double power : {1.0, 2.0, 3.0, double{INFINITY}}) {
    Scope scope;
    std::vector<tensor_t *> parameters;
    std::vector<Array> gradients;
    Real mass = 0;
    for (int64_t count : {1, 9001, 7, 4096, 8200}) {
      const tensor_dtype_t dtype = parameters.size() % 3 == 1 ? TENSOR_BF16 : TENSOR_F32;
      tensor_t *grad = tensor_slice(make(sample({count + 1}, dtype, random()), dtype), 0, count == 8200, count, 1);
      gradients.push_back(read(grad));
      for (Value x : gradients.back().values)
        mass = std::isinf(power) ? std::max(mass, std::abs(x)) : mass + std::pow(std::abs(x), power);
      parameters.push_back(leaf(tensor_copy(grad)));
      ASSERT_OK(tensor_set_grad(parameters.back(), grad));
    }
    const Real norm = std::isinf(power) ? mass : std::pow(mass, 1 / power);
    EXPECT_TRUE(holds_values(tensor_clip_grad_norm(LIST(parameters), double(norm / 2), power), {norm}, 1e-5));
    EXPECT_OK(tensor_clip_grad_value(LIST(parameters), 0.75));
    for (size_t i = 0; i < parameters.size(); i++) {
      for (Value &x : gradients[i].values) x = std::clamp<Real>(x.real() / 2, -0.75, 0.75);
      EXPECT_TRUE(holds(tensor_grad(parameters[i]), gradients[i], 1e-5)) << power;
    }
  }
}

}  // namespace

#include "tests/cpp/support.h"

namespace {

namespace tn = tenuto;
namespace optim = tenuto::optim;

TEST(CppOptimizers, AScaledStepFollowsItsScheduleAndResumes) {
  tn::Tensor weight = tn::ones({1});
  weight.set_requires_grad(true);
  const optim::Optimizer optimizer("sgd", {weight}, {{"lr", 0.25}, {"momentum", 0.5}});
  const optim::Schedule schedule =
      optim::schedule_lambda(optimizer, [](int64_t epoch, int32_t) { return 1.0 / double(epoch + 1); });
  const optim::GradScaler scaler(4, 2, 0.5, 1);
  tn::Tape tape;
  auto train = [&] {
    optimizer.zero_grad();
    tape.backward(scaler.scale(tn::sum(weight)));
    scaler.step(optimizer);
    scaler.update();
    schedule.step();
    return weight.item<double>();
  };
  EXPECT_EQ(train(), 0.75);
  const tn::nn::NamedTensors state = optimizer.state_dict();
  EXPECT_EQ(train(), 0.5625);
  optimizer.load_state_dict(state);
  tn::nn::init::constant_(weight, 0.75);
  EXPECT_EQ(optimizer.state(0, "momentum_buffer").item<double>(), 1);
  EXPECT_EQ(train(), 0.5625);
  EXPECT_EQ(tn::select(scaler.state(), 0, 0).item<double>(), 16);

  const optim::Schedule plateau = optim::schedule_plateau(optimizer, "max", 0.5, 0);
  const double rate = optimizer.get("lr");
  plateau.step(1), plateau.step(0);
  EXPECT_EQ(optimizer.get("lr"), rate / 2);
}

TEST(CppOptimizers, LbfgsMinimizesFromADrawnStart) {
  auto draw = [] { return tn::rand({3}); };
  tn::Tensor x = tn::Generator(1).run(draw);
  EXPECT_TRUE(tn::all(x == tn::Generator(1).run(draw)).item<bool>());
  x.set_requires_grad(true);
  const optim::Optimizer optimizer("lbfgs", {x}, {{"strong_wolfe", 1}});
  tn::Tape tape;
  optimizer.minimize([&] {
    optimizer.zero_grad();
    tn::Tensor loss = tn::sum(tn::square(x - 3));
    tape.backward(loss);
    return loss;
  });
  EXPECT_LT(tn::max(tn::abs(x - 3)).item<double>(), 1e-3);
}

}  // namespace

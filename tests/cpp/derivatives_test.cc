#include "tests/cpp/support.h"

namespace {

using Values = std::vector<double>;

TEST(Derivatives, OfSeveralPassesAndHooks) {
  tenuto::Tape tape;
  tenuto::Tensor x = (tenuto::ones({2}) * 3.0).set_requires_grad(), y = square(x);
  EXPECT_EQ(tape.jacobian(y, {x})[0].to_vector(), (Values{6, 0, 0, 6}));
  EXPECT_EQ(tape.hessian(sum(y), {x})[0].to_vector(), (Values{2, 0, 0, 2}));
  EXPECT_EQ(tape.jvp(y, {x}, {tenuto::ones({2})}).to_vector(), (Values{6, 6}));

  y.retain_grad();
  tenuto::GradientHook doubling(y, [](const tenuto::Tensor &grad) { return grad * 2.0; });
  tenuto::GradientHook failing(x, [](const tenuto::Tensor &) -> tenuto::Tensor { throw std::range_error("no"); });
  EXPECT_THROW(tape.backward(sum(y), {}, tenuto::Pass::keep), tenuto::Error);
  failing.remove();
  tape.backward(sum(y));
  EXPECT_EQ(y.grad().to_vector(), (Values{2, 2}));
  EXPECT_EQ(x.grad().to_vector(), (Values{12, 12}));
}

}  // namespace

#include "tests/cpp/support.h"

namespace {

TEST(Checkpoint, CallsTheFunctionAgainAsAProfileShows) {
  tenuto::Tape tape;
  tenuto::Tensor x = tenuto::ones({3});
  x.set_requires_grad(true);
  tenuto::Profile profile;
  tenuto::Tensor y = tenuto::checkpoint([](const tenuto::Tensor &t, double k) { return square(t * k); }, x, 3.0);
  tape.backward(sum(y));
  profile.stop();
  EXPECT_EQ(x.grad().to_vector(), std::vector<double>(3, 18));
  std::vector<int64_t> calls(2);
  for (const auto &row : profile.rows()) calls[row.is_backward] += row.name == "square" ? row.calls : 0;
  EXPECT_EQ(calls, (std::vector<int64_t>{2, 1}));
  EXPECT_EQ(profile.table().rfind("Operation", 0), 0U);
}

TEST(Checkpoint, PassesOnAnException) {
  tenuto::Tape tape;
  tenuto::Tensor x = tenuto::ones({1});
  x.set_requires_grad(true);
  int calls = 0;
  auto fails_later = [&](const tenuto::Tensor &t) { return calls++ ? throw std::range_error("no") : square(t); };
  tenuto::Tensor y = tenuto::checkpoint(fails_later, x);
  EXPECT_THROW(tape.backward(y), tenuto::Error);
  EXPECT_THROW(tenuto::checkpoint(fails_later, x), std::range_error);
}

}  // namespace

// Lists of real numbers, and the layers that have more than one input, result or operation.
#include "tests/cpp/support.h"

namespace {

using Images = CppTest;

TEST_F(Images, HaveTheirLayers) {
  tn::Tensor x = tn::tensor<float>({1, 4, 3, 2}, {1, 1, 4});
  EXPECT_EQ(tn::interpolate(x, {}, 0.5, "nearest-exact").to_vector<double>(), (Doubles{4, 2}));
  EXPECT_EQ(tn::nn::Upsample({}, {1.5, 2}).forward(tn::ones({1, 1, 2, 2})).shape(), (tn::Shape{1, 1, 3, 4}));

  auto [maxima, indices] = tn::nn::MaxPool1d(2).forward_with_indices(x);
  EXPECT_EQ(tn::nn::MaxUnpool1d(2).forward(maxima, indices).to_vector<double>(), (Doubles{0, 4, 3, 0}));

  Doubles y = tn::nn::Conv1d(1, 1, 1, 1, 1, 1, 1, false, "reflect").forward(x).to_vector<double>();
  EXPECT_EQ((Doubles{y[0], y[5]}), (Doubles{y[2], y[3]}));
  EXPECT_NE(y[0], 0);
}

}  // namespace

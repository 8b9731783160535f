// Recurrent and transformer layers, and hooks, as C++ has them. The core's own tests check the arithmetic.
#include <tenuto/nn.hpp>

#include "tests/cpp/support.h"

namespace {

namespace nn = tn::nn;

class Recurrent : public CppTest {};

bool are_close(const tn::Tensor &a, const tn::Tensor &b) { return tn::max(tn::abs(a - b)).item<double>() < 1e-4; }

TEST_F(Recurrent, ALayerHasPyTorchsKeysAndStopsAtEachLength) {
  nn::LSTM lstm(3, 4, 2, false);
  EXPECT_EQ(lstm.named_parameters().at(2).first, "weight_ih_l1");
  lstm.to(tn::float64);
  tn::Tensor x = tn::randn({5, 2, 3}, tn::float64), lengths = tn::full({2}, 2);
  auto [output, h, c] = lstm.forward(x, {}, {}, lengths);
  EXPECT_TRUE(are_close(tn::select(output, 0, 1), tn::select(h, 0, 1)));
  EXPECT_FALSE(are_close(lstm.forward(x, h, c, lengths).output, output));
  EXPECT_ERROR(lstm.forward(x, {}, {}, lengths * 3), INDEX, "lstm: sequence 0 has the length 6");
  EXPECT_ERROR(nn::GRU(3, 4, 0), ARGUMENT, "num_layers is 0");
}

TEST_F(Recurrent, ATransformerIsStacksOfLayers) {
  nn::TransformerEncoder encoder([] { return nn::TransformerEncoderLayer(4, 2, 6, 0); }, 2, nn::LayerNorm({4}));
  EXPECT_EQ(encoder.named_parameters().at(14).first, "layers.1.self_attn.out_proj.weight");
  tn::Tensor x = tn::randn({3, 4}), none;
  EXPECT_TRUE(
      are_close(tn::slice(encoder.forward(x, none, none, true), 0, 0, 1), encoder.forward(tn::slice(x, 0, 0, 1))));
  nn::TransformerDecoder decoder([] { return nn::TransformerDecoderLayer(4, 2, 6, 0); }, 1);
  EXPECT_FALSE(are_close(decoder.forward(x, x), decoder.forward(x, -x)));
}

TEST_F(Recurrent, HooksRunInACopyToo) {
  nn::Hooked relu{nn::ReLU()};
  nn::Sequential model(relu);
  int64_t before = relu.register_forward_pre_hook([](const tn::Tensor &x) { return -x; });
  relu.register_forward_hook([](const tn::Tensor &, const tn::Tensor &y) { return y + 2; });
  relu.register_forward_hook([](const tn::Tensor &, const tn::Tensor &) { return tn::Tensor(); });
  EXPECT_EQ(model.forward(tn::ones({})).item<double>(), 2);
  relu.remove_hook(before);
  EXPECT_EQ(model.forward(tn::ones({})).item<double>(), 3);
}

}  // namespace

// Modules, optimizers, batches and checkpoints as C++ has them. The core's own tests check the arithmetic.
#include <unistd.h>

#include <tenuto/nn.hpp>

#include "tests/cpp/support.h"

namespace {

namespace nn = tn::nn;
namespace optim = tn::optim;

struct Net : nn::Module {
  nn::Child<nn::Embedding> embed{this, "embed", nn::Embedding(5, 4)};
  nn::Parameter gain{this, "gain", tn::ones({4})};
  nn::Parameter frozen{this, "frozen", tn::ones({4}), false};
  nn::Buffer offset{this, "offset", tn::zeros({5})};
  nn::Child<nn::ModuleList<nn::Sequential>> blocks{this, "blocks", {nn::Sequential(nn::BatchNorm1d(4), nn::Dropout())}};
  nn::Child<nn::Linear> head{this, "head", nn::Linear(4, 5, false)};

  Net() { head->weight = embed->weight; }

  tn::Tensor forward(const tn::Tensor &tokens) const {
    tn::Tensor x = embed->forward(tokens) * gain * frozen;
    for (const auto &block : *blocks) x = block->forward(x);
    return head->forward(x) + offset;
  }
};

std::string keys(const nn::NamedTensors &named) {
  std::string text;
  for (const auto &entry : named) text += entry.first + " ";
  return text;
}

tn::Tensor tokens() { return tn::arange(40) % 5; }

using Modules = CppTest;

TEST_F(Modules, HavePyTorchsKeysAndOrder) {
  Net net;
  EXPECT_EQ(keys(net.named_parameters()), "gain frozen embed.weight blocks.0.0.weight blocks.0.0.bias ");
  EXPECT_EQ(net.state_dict().back().first, "head.weight");
  EXPECT_EQ(keys(nn::MultiheadAttention(4, 2).state_dict()),
            "in_proj_weight in_proj_bias out_proj.weight out_proj.bias ");
  EXPECT_ERROR(nn::Sequential(nn::ReLU()).then("0", nn::Tanh()), ARGUMENT, "has the key");
}

TEST_F(Modules, PassTheirOptionsOn) {
  EXPECT_EQ(nn::Conv2d(2, 6, {3, 1}, 2, {1, 0}, 1, 2).forward(tn::ones({2, 5, 8})).shape(), tn::Shape({6, 3, 4}));
  tn::Tensor x = tn::tensor<float>({0, 1}, {2});
  EXPECT_EQ(nn::LeakyReLU(0.5).forward(-x).to_vector(), Doubles({0, -0.5}));
  EXPECT_EQ(nn::RMSNorm({2}, 3.5).forward(x).to_vector(), Doubles({0, 0.5}));
  EXPECT_EQ(nn::MultiheadAttention(4, 2).forward(tn::ones({3, 4})).shape(), tn::Shape({3, 4}));
  EXPECT_ERROR(nn::Conv2d(4, 6, 3, 1, 0, 1, 4), ARGUMENT, "4 groups");
}

TEST_F(Modules, FollowTheModeAndChangesToTheirParts) {
  Net net;
  const Net same = net;
  EXPECT_NE(net.forward(tokens()).to_vector(), net.forward(tokens()).to_vector());
  net.eval();
  EXPECT_EQ(same.forward(tokens()).to_vector(), same.forward(tokens()).to_vector());
  EXPECT_EQ(net.named_buffers().back().second.item(), 2);
  net.to(tn::float64);
  EXPECT_EQ(same.forward(tokens()).dtype(), tn::float64);
  EXPECT_EQ((*net.head->weight).id(), (*net.embed->weight).id());
  net.head = nn::Linear(4, 1);
  net.offset = tn::zeros({1});
  EXPECT_EQ(same.forward(tokens()).size(1), 1);
  EXPECT_EQ(same.state_dict().back().first, "head.bias");
  net.load_state_dict({{"gain", tn::arange(4)}, {"other", tn::ones({1})}}, false);
  EXPECT_EQ((*same.gain).to_vector(), counting(4));
  EXPECT_ERROR(net.load_state_dict({}), ARGUMENT, "are missing");
}

struct Trainee {
  Net net;
  optim::Optimizer optimizer{"adamw", net.parameters(), {{"lr", 0.1}}};
  optim::Schedule schedule = optim::schedule_cosine(optimizer, 9);
  nn::Batches batches{{tokens()}, 16};

  Doubles losses(int64_t step, int64_t end) const {
    Doubles all;
    for (tn::Tape tape; step < end; step++) {
      tn::Tensor batch = batches.at(step)[0], loss = tn::cross_entropy(net.forward(batch), batch);
      optimizer.zero_grad();
      tape.backward(loss);
      optim::clip_grad_norm(net.parameters(), 1);
      optimizer.step();
      schedule.step();
      all.push_back(loss.item());
    }
    return all;
  }
};

TEST_F(Modules, ResumeFromACheckpointBitForBit) {
  const std::string path = testing::TempDir() + "cpp-checkpoint" + std::to_string(getpid());
  Trainee first, second;
  first.losses(0, 2);
  nn::save_checkpoint(path, first.net, {first.optimizer}, {{"step", 2}, {"other", 7}});
  Doubles expected = first.losses(2, 5);
  EXPECT_EQ(second.losses(nn::load_checkpoint(path, second.net, {second.optimizer}, {"step"})["step"], 5), expected);
  EXPECT_EQ(second.schedule.epoch(), 5);
  EXPECT_LT(second.optimizer.get("lr"), 0.05);
  EXPECT_EQ(second.batches.count(), 3);
  unlink(path.c_str());
}

using ChosenTensors = CppTest;

TEST_F(ChosenTensors, AreAllThatTheirCheckpointHolds) {
  const std::string path = testing::TempDir() + "cpp-chosen" + std::to_string(getpid());
  nn::Sequential first(nn::Linear(2, 2)), other(nn::Linear(2, 2));
  nn::NamedTensors saved = first.named_parameters(), loaded = other.named_parameters();
  Doubles bias = loaded[1].second.to_vector();
  nn::save_checkpoint(path, nn::NamedTensors{saved[0]}, {}, {{"step", 2}});
  EXPECT_EQ(nn::load_checkpoint(path, nn::NamedTensors{loaded[0]}, {}, {"step"})["step"], 2);
  EXPECT_EQ(loaded[0].second.to_vector(), saved[0].second.to_vector());
  EXPECT_EQ(loaded[1].second.to_vector(), bias);
  EXPECT_ERROR(nn::load_checkpoint(path, other), FILE, "0.bias");
  unlink(path.c_str());
}

using MixedPrecision = CppTest;

TEST_F(MixedPrecision, LastsAsLongAsItsGuard) {
  tn::Tensor x = tn::ones({2, 2});
  {
    tn::Autocast guard(tn::cpu, tn::bfloat16);
    EXPECT_ERROR(tn::Autocast(tn::cpu, tn::int8), DTYPE, "not int8");
    EXPECT_EQ(tn::matmul(x, x).dtype(), tn::bfloat16);
  }
  EXPECT_EQ(tn::matmul(x, x).dtype(), tn::float32);
}

}  // namespace

// What a position out of range may and may not change on a GPU, before a wait reports it.
#include <unistd.h>

#include <filesystem>
#include <optional>

#include "tests/graph/compiled.h"

namespace {

// Each has one way to lose from a weight [3, 16] and three positions.
using Loss = tensor_t *(*)(tensor_t * weight, tensor_t *positions);

tensor_t *column(tensor_t *positions) { return tensor_reshape(positions, DIMS(3, 1)); }

constexpr std::pair<const char *, Loss> losses[] = {
    {"take", [](tensor_t *w, tensor_t *at) { return tensor_take(w, at, 0); }},
    {"embedding", [](tensor_t *w, tensor_t *at) { return tensor_embedding(at, w, TENSOR_NO_BOUND); }},
    {"take_along_axis", [](tensor_t *w, tensor_t *at) { return tensor_take_along_axis(w, column(at), 1); }},
    {"scatter", [](tensor_t *w, tensor_t *at) { return tensor_scatter(w, 1, column(at), number(2)); }},
    {"scatter_add", [](tensor_t *w, tensor_t *at) { return tensor_scatter_add(w, 1, column(at), w); }},
    {"one_hot", [](tensor_t *w, tensor_t *at) { return tensor_multiply(w, tensor_one_hot(at, 16)); }},
    {"nll_loss", [](tensor_t *w, tensor_t *at) { return tensor_nll_loss(w, at, tensor_none(), -100, "mean"); }},
    {"cross_entropy",
     [](tensor_t *w, tensor_t *at) { return tensor_cross_entropy(w, at, tensor_none(), -100, "mean", 0); }},
};

class Learner {
 public:
  Learner(const char *kind, Loss loss, bool is_compiled) : optimizer(tensor_optimizer_create(kind)), loss_(loss) {
    EXPECT_OK(tensor_optimizer_set(optimizer, TENSOR_ALL_GROUPS, "lr", 0.125));
    if (std::string(kind) == "sgd") {
      for (const char *name : {"momentum", "dampening"})
        EXPECT_OK(tensor_optimizer_set(optimizer, TENSOR_ALL_GROUPS, name, 0.5));
    }
    EXPECT_EQ(tensor_optimizer_add_group(optimizer, &weight, 1), 0);
    if (is_compiled) compiled_.emplace([this](const Tensors &inputs) { return Tensors{eagerly(inputs[0])}; });
  }
  Learner(const Learner &) = delete;
  ~Learner() { tensor_optimizer_release(optimizer); }

  tensor_t *step(Real last_position) {
    tensor_t *positions = vector({1, 0, last_position}, TENSOR_I64);
    return compiled_ ? (*compiled_)({positions})[0] : eagerly(positions);
  }

  tensor_t *weight = leaf(sampled({3, 16}, 1));
  tensor_optimizer_t *optimizer;

 private:
  tensor_t *eagerly(tensor_t *positions) {
    Tape tape;
    tensor_t *total = tensor_sum_all(tensor_square(loss_(weight, positions)));
    EXPECT_OK(tape_backward(tape, total));
    EXPECT_OK(tensor_optimizer_step(optimizer));
    EXPECT_OK(tensor_optimizer_zero_grad(optimizer));
    return tensor_detach(total);
  }

  Loss loss_;
  std::optional<Compiled> compiled_;
};

using Fault = TensorTest;

TEST_F(Fault, TrainingGoesOnAsIfNoStepHadBeenAskedForUntilTheReport) {
  int round = 0;
  for (const auto &[name, loss] : losses) {
    for (bool is_compiled : {false, true}) {
      SCOPED_TRACE(std::string(name) + (is_compiled ? ", compiled" : ""));
      const char *kind = round++ % 3 ? "adamw" : "sgd";
      Learner spoilt(kind, loss, is_compiled), clean(kind, loss, is_compiled);
      for (int good_steps : {1, 3, 2}) {
        tensor_t *total = spoilt.step(99);
        ASSERT_TRUE(total && spoilt.step(2)) << tensor_last_error();
        EXPECT_TRUE(fails(tensor_synchronize(device()), TENSOR_ERROR_INDEX, "position 99 is out of range"));
        EXPECT_TRUE(holds_values(tensor_isfinite(total), {1}));
        EXPECT_TRUE(holds(spoilt.weight, read(clean.weight)));
        while (good_steps--) ASSERT_TRUE(spoilt.step(2) && clean.step(2)) << tensor_last_error();
        EXPECT_TRUE(holds(spoilt.weight, read(clean.weight)));
      }
      EXPECT_FALSE(holds(clean.weight, sample({3, 16}, TENSOR_F32, 1)));
    }
  }
}

TEST_F(Fault, ItFollowsValuesToAnotherGpuAndIsReportedOnce) {
  if (tensor_cuda_device_count() < 2) GTEST_SKIP() << "there is one GPU";
  Loss elsewhere = [](tensor_t *w, tensor_t *at) {
    return tensor_take(tensor_to_device(w, tensor_cuda(1)), tensor_to_device(at, tensor_cuda(1)), 0);
  };
  for (int reporter : {0, 1}) {
    Learner spoilt("adamw", elsewhere, false), clean("adamw", elsewhere, false);
    ASSERT_TRUE(spoilt.step(99) && spoilt.step(2)) << tensor_last_error();
    EXPECT_TRUE(fails(tensor_synchronize(tensor_cuda(reporter)), TENSOR_ERROR_INDEX, "position 99"));
    ASSERT_TRUE(spoilt.step(2) && clean.step(2)) << tensor_last_error();
    EXPECT_OK(tensor_synchronize(tensor_cuda(1)));
    EXPECT_TRUE(holds(spoilt.weight, read(clean.weight)));
    EXPECT_FALSE(holds(clean.weight, sample({3, 16}, TENSOR_F32, 1)));
  }
}

TEST_F(Fault, AGatherGivesZeroForIt) {
  tensor_t *rows = tensor_embedding(vector({1, 2, -1}, TENSOR_I64), make({{2, 2}, {1, 2, 3, 4}}), TENSOR_NO_BOUND);
  EXPECT_TRUE(fails(tensor_synchronize(device()), TENSOR_ERROR_INDEX, "out of range for an axis of size 2"));
  EXPECT_TRUE(holds_values(rows, {3, 4, 0, 0, 0, 0}));
}

TEST_F(Fault, NoValueLeavesTheDeviceBeforeTheReport) {
  const std::string path = testing::TempDir() + "fault" + std::to_string(getpid()) + ".safetensors";
  const char *name = "weight";
  Learner run("adamw", losses[0].second, false);
  tensor_t *values = tensor_detach(run.weight);
  tensor_file_t *file = tensor_file_new();
  ASSERT_OK(tensor_file_add(file, name, values));
  auto exported = [&](tensor_device_t to, bool copies) {
    auto *managed = tensor_to_dlpack(values, to, copies, TENSOR_STREAM_DEFAULT);
    if (managed) tensor_delete_dlpack(managed);
    return managed != nullptr;
  };
  const std::function<bool()> ways[] = {
      [&] { return !tensor_file_save(file, path.c_str(), nullptr, 0, 0, 0); },
      [&] { return !tensor_checkpoint_save(path.c_str(), &name, &values, 1, nullptr, 0, nullptr, nullptr, 0); },
      [&] {
        return !tensor_checkpoint_save(path.c_str(), nullptr, nullptr, 0, &run.optimizer, 1, nullptr, nullptr, 0);
      },
      [&] { return tensor_to_device(values, TENSOR_CPU) != nullptr; },
      [&] { return exported(device(), false); },
      [&] { return exported(device(), true); },
      [&] { return exported(TENSOR_CPU, true); },
  };
  for (const auto &leaves : ways) {
    SCOPED_TRACE(&leaves - ways);
    ASSERT_NE(run.step(-4), nullptr);
    EXPECT_FALSE(leaves());
    EXPECT_TRUE(failed_with(TENSOR_ERROR_INDEX, "position -4 is out of range"));
    EXPECT_FALSE(std::filesystem::exists(path));
    EXPECT_TRUE(leaves()) << tensor_last_error();
    std::filesystem::remove(path);
  }
  tensor_file_release(file);
}

}  // namespace

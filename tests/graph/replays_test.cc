// Later runs of a graph, which a GPU repeats from a recording: each has to see what has changed since.
#include <thread>

#include "tests/graph/compiled.h"

namespace {

using Replays = TensorTest;

constexpr int kRuns = 5;

tensor_t *running_sums(tensor_t *x) { return tensor_cumulative_sum(x, 0, false, TENSOR_DEFAULT_DTYPE); }

// A GPU leaves products of complex numbers to cuBLAS at any size.
tensor_t *matrix(uint32_t seed) { return sampled({4, 4}, seed, TENSOR_C128); }

Tensors layers(const Tensors &x) {
  tensor_t *hidden = running_sums(tensor_multiply(tensor_matmul(x[0], x[1]), x[2]));
  return {tensor_matmul(running_sums(hidden), x[1])};
}

void expect_same(const Tensors &found, const Tensors &expected, int run) {
  ASSERT_EQ(found.size(), expected.size());
  for (size_t i = 0; i < found.size(); i++) EXPECT_TRUE(holds(found[i], read(expected[i]), 1e-5)) << "run " << run;
}

TEST_F(Replays, SeeNewInputsAndNumbersAndLeaveEarlierResults) {
  Compiled compiled(layers);
  tensor_t *weight = matrix(1);
  std::vector<std::pair<Tensors, Tensors>> runs;
  for (int run = 0; run < 24; run++) {
    Tensors inputs = {matrix(run + 2), weight, number(1 + run % 3)};
    runs.emplace_back(compiled(inputs), layers(inputs));
  }
  for (int run = 0; run < 24; run++) expect_same(runs[run].first, runs[run].second, run);
}

TEST_F(Replays, SeeInputsThatTakeTurns) {
  Compiled compiled(layers);
  Tensors inputs = {matrix(1), matrix(2), matrix(3)};
  for (int run = 0; run < 10; run++) {
    Scope scope;
    Tensors given = {inputs[run % 3], inputs[run % 2], number(2)};
    expect_same(compiled(given), layers(given), run);
  }
}

TEST_F(Replays, SeeInputsOfAnotherAlignment) {
  Body body = [](const Tensors &x) -> Tensors {
    return {tensor_sum_all(tensor_multiply(x[0], tensor_max_all(x[0]))), tensor_negative(x[0])};
  };
  Compiled compiled(body);
  tensor_t *all = sampled({5000});
  for (int start : {0, 0, 0, 1, 2, 4, 0}) {
    Tensors inputs = {range_of(all, start, start + 4400)};
    EXPECT_TRUE(holds(compiled(inputs)[1], read(body(inputs)[1]))) << start;
    EXPECT_TRUE(holds(compiled(inputs)[0], read(body(inputs)[0]), 1e-3)) << start;
  }
}

TEST_F(Replays, DrawNewNumbers) {
  Body body = [](const Tensors &x) -> Tensors {
    return {running_sums(
        tensor_dropout(running_sums(tensor_add(x[0], tensor_randn(DIMS(9), TENSOR_F32, device()))), 0.5, true))};
  };
  Compiled compiled(body);
  tensor_t *x = sampled({9});
  std::vector<Tensors> expected(kRuns);
  tensor_manual_seed(3);
  for (Tensors &each : expected) each = body({x});
  tensor_manual_seed(3);
  for (int run = 0; run < kRuns; run++) {
    Scope scope;
    expect_same(compiled({x}), expected[run], run);
  }
}

TEST_F(Replays, TrainWithEachNewLearningRate) {
  auto train = [](bool is_compiled) {
    tensor_t *x = sampled({6, 4}, 1), *labels = vector({0, 1, 2, 2, 1, 0}, TENSOR_I64);
    Tensors weights = {leaf(sampled({5, 4}, 2)), leaf(sampled({3, 5}, 3))};
    tensor_optimizer_t *optimizer = tensor_optimizer_create("adamw");
    tensor_optimizer_add_group(optimizer, LIST(weights));
    Body body = [&](const Tensors &) -> Tensors {
      Tape tape;
      tensor_t *logits =
          tensor_linear(tensor_tanh(tensor_linear(x, weights[0], tensor_none())), weights[1], tensor_none());
      tensor_t *loss = tensor_cross_entropy(logits, labels, tensor_none(), -100, "mean", 0);
      EXPECT_OK(tape_backward(tape, loss) ?: tensor_optimizer_step(optimizer) ?: tensor_optimizer_zero_grad(optimizer));
      return {tensor_detach(loss)};
    };
    Compiled compiled(body);
    for (double rate : {0.1, 0.1, 0.1, 0.01, 0.3, 0.3}) {
      EXPECT_OK(tensor_optimizer_set(optimizer, 0, "lr", rate));
      weights.push_back((is_compiled ? compiled({}) : body({}))[0]);
    }
    tensor_optimizer_release(optimizer);
    return weights;
  };
  expect_same(train(true), train(false), 0);
}

// On a GPU, these are cuDNN's where there is one.
TEST_F(Replays, ConvolveAndAttendWithNewInputs) {
  Body body = [](const Tensors &x) -> Tensors {
    tensor_t *images = tensor_conv2d(x[0], x[1], tensor_none(), DIMS(1), DIMS(1), DIMS(1), 1);
    tensor_t *heads = tensor_reshape(tensor_tanh(images), DIMS(1, 1, 8, 64));
    return {tensor_scaled_dot_product_attention(heads, heads, heads, tensor_none(), 0, true, tensor_none(), false,
                                                nullptr)};
  };
  Compiled compiled(body);
  tensor_t *filters = tensor_multiply(sampled({8, 8, 3, 3}, 1, TENSOR_BF16), number(0.125));
  for (int run = 0; run < kRuns; run++) {
    Tensors inputs = {sampled({1, 8, 8, 8}, run + 2, TENSOR_BF16), filters};
    EXPECT_TRUE(holds(compiled(inputs)[0], read(body(inputs)[0]), 0.02)) << run;
  }
}

TEST_F(Replays, KeepTheirOrderAroundTransfersAndSolvers) {
  Body body = [](const Tensors &x) -> Tensors {
    tensor_t *on_cpu = tensor_negative(tensor_to_device(running_sums(running_sums(x[0])), TENSOR_CPU));
    tensor_t *inverse = tensor_linalg_inv(running_sums(tensor_to_device(on_cpu, device())));
    return {running_sums(tensor_fft_rfft(running_sums(inverse), 4, 1, "backward"))};
  };
  Compiled compiled(body);
  tensor_t *x = make({{2, 2}, {1, 2, 3, 9}}, TENSOR_F64);
  for (int run = 0; run < kRuns; run++) {
    Scope scope;
    ASSERT_OK(tensor_add_into(x, x, number(1)));
    expect_same(compiled({x}), body({x}), run);
  }
}

TEST_F(Replays, RunTheStepsBeforeOneThatFails) {
  tensor_t *total = vector({0, 0}, TENSOR_I8), *later = vector({0, 0}, TENSOR_I8);
  Compiled compiled([&](const Tensors &x) -> Tensors {
    EXPECT_OK(tensor_add_into(total, total, tensor_scalar_i64(1)));
    EXPECT_OK(tensor_add_into(later, later, tensor_multiply(tensor_max_all(total), x[0])));
    return {tensor_max_all(later)};
  });
  for (int run = 0; run < 3; run++) compiled({tensor_scalar_i64(1)});
  EXPECT_TRUE(fails(compiled({tensor_scalar_i64(400)})[0], TENSOR_ERROR_OVERFLOW, "400 does not fit int8"));
  EXPECT_TRUE(holds_values(total, {4, 4}));
  EXPECT_TRUE(holds_values(later, {6, 6}));
  EXPECT_TRUE(holds_values(compiled({tensor_scalar_i64(2)})[0], {16}));
}

TEST_F(Replays, KeepTheirScratchFromOtherWork) {
  // A product of a matrix that is flipped, and a long sum, both take scratch.
  Body body = [](const Tensors &x) -> Tensors {
    return {running_sums(tensor_matmul(tensor_flip(x[0], DIMS(0, 1)), x[0])), tensor_sum_all(x[1])};
  };
  Compiled compiled(body);
  Tensors inputs = {matrix(1), tensor_ones(DIMS(40000), TENSOR_F32, device())};
  for (int run = 0; run < 3; run++) compiled(inputs);
  Tensors others;
  for (int i = 0; i < 8; i++) others.push_back(tensor_full(DIMS(16), number(7), TENSOR_F32, device()));
  tensor_trim_memory();
  expect_same(compiled(inputs), body(inputs), 0);
  for (tensor_t *other : others) EXPECT_TRUE(holds_values(other, std::vector<Value>(16, 7)));
}

TEST_F(Replays, GoOnWhileOtherThreadsUseTheDevice) {
  Compiled compiled(layers);
  tensor_t *weight = matrix(1);
  std::vector<std::thread> threads;
  threads.reserve(3);
  for (int thread = 0; thread < 3; thread++) {
    threads.emplace_back([&, thread] {
      for (int run = 0; run < 12; run++) {
        Scope scope;
        Tensors inputs = {matrix(run + thread), weight, number(thread + 1)};
        expect_same(compiled(inputs), layers(inputs), run);
        EXPECT_OK(tensor_synchronize(device()));
      }
    });
  }
  for (std::thread &thread : threads) thread.join();
}

}  // namespace

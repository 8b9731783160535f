// Activation checkpointing.
#include <thread>

#include "tests/graph/compiled.h"

namespace {

using Recomputation = TensorTest;

// One NULL after a failure.
Tensors checkpoint(const Body &body, const Tensors &inputs, uint32_t flags = 0) {
  auto run = [](void *context, const tensor_t *const *given, int32_t count, tensor_t **outputs, int32_t) {
    auto *first = const_cast<tensor_t *const *>(given);
    Tensors results = (*static_cast<Body *>(context))(Tensors(first, first + count));
    std::copy(results.begin(), results.end(), outputs);
    return static_cast<int32_t>(results.size());
  };
  Tensors outputs(4);
  int32_t count = tape_checkpoint(
      run, [](void *context) { delete static_cast<Body *>(context); }, new Body(body), flags, LIST(inputs),
      outputs.data(), 4);
  return count < 0 ? Tensors{nullptr} : Tensors(outputs.begin(), outputs.begin() + count);
}

Body checkpointed(const Body &body) {
  return [=](const Tensors &inputs) { return checkpoint(body, inputs); };
}

Body block(tensor_t *weight) {
  return [=](const Tensors &x) -> Tensors {
    return {tensor_tanh(tensor_dropout(tensor_sin(tensor_matmul(x[0], weight)), 0.25, true))};
  };
}

// The gradients of two applications, and the next random numbers.
std::vector<Array> outcome_of(const Body &body, tensor_t *weight, bool is_compiled = false) {
  Tape tape;
  tensor_t *x = leaf(sampled({6, 4}));
  Body loss = [&](const Tensors &given) -> Tensors { return {tensor_sum_all(body(body(given))[0])}; };
  Compiled compiled(loss);
  tensor_manual_seed(5);
  tensor_t *total = (is_compiled ? compiled({x}) : loss({x}))[0];
  tensor_t *between = tensor_rand(DIMS(3), TENSOR_F32, device());
  EXPECT_OK(tensor_clear_grad(weight) ?: tape_backward(tape, total));
  return {read(tensor_grad(x)), read(tensor_grad(weight)), read(between),
          read(tensor_rand(DIMS(3), TENSOR_F32, device()))};
}

void expect_same(const std::vector<Array> &found, const std::vector<Array> &expected, Real tolerance = 0) {
  for (size_t i = 0; i < expected.size(); i++) EXPECT_TRUE(holds(make(found[i]), expected[i], tolerance)) << i;
}

TEST_F(Recomputation, GivesTheSameGradientsAndRandomNumbers) {
  tensor_t *weight = leaf(sampled({4, 4}, 1));
  std::vector<Array> expected = outcome_of(block(weight), weight);
  expect_same(outcome_of(checkpointed(block(weight)), weight), expected);
  Body nested = checkpointed([=](const Tensors &x) { return checkpoint(block(weight), {tensor_positive(x[0])}); });
  expect_same(outcome_of(nested, weight), expected);
}

TEST_F(Recomputation, WorksInsideAGraphAndAroundOne) {
  tensor_t *weight = leaf(sampled({4, 4}, 1));
  std::vector<Array> expected = outcome_of(block(weight), weight);
  expect_same(outcome_of(checkpointed(block(weight)), weight, true), expected, 1e-5);
  Compiled inner(block(weight));
  expect_same(outcome_of(checkpointed(std::ref(inner)), weight), expected, 1e-5);
}

TEST_F(Recomputation, AGraphKeepsOnlyTheInputs) {
  tensor_t *weight = leaf(sampled({16, 16}, 1));
  Body layers = [=](const Tensors &x) { return block(weight)(block(weight)(block(weight)(x))); };
  auto kept_by = [&](const Body &body) {
    Tape tape;
    Compiled compiled(body);
    compiled({sampled({64, 16})});
    return compiled.graph().figure(TENSOR_GRAPH_RESULT_BYTES);
  };
  EXPECT_GT(kept_by(layers), 5 * 4096);
  EXPECT_LT(kept_by(checkpointed(layers)), 4096 + 100);
}

TEST_F(Recomputation, RunsAgainOnlyOnceAndThenLetsGoOfTheFunction) {
  Tape tape;
  auto calls = std::make_shared<int>(0);
  tensor_t *x = leaf(vector({1, 2}));
  Tensors y = checkpoint(
      [calls](const Tensors &in) -> Tensors {
        return ++*calls, Tensors{tensor_square(tensor_square(in[0])), tensor_exp(in[0])};
      },
      {x});
  EXPECT_EQ(calls.use_count(), 2);
  tensor_t *loss = tensor_sum_all(y[0]), *first = nullptr;
  ASSERT_OK(tape_grad(tape, &loss, nullptr, 1, &x, 1, TAPE_RECORD, &first));
  EXPECT_TRUE(holds_values(first, {4, 32}));
  EXPECT_EQ(calls.use_count(), 1);
  ASSERT_OK(tape_backward(tape, tensor_sum_all(first)));
  EXPECT_TRUE(holds_values(tensor_grad(x), {12, 48}));
  EXPECT_EQ(*calls, 2);
  EXPECT_TRUE(fails(tape_backward(tape, loss), TENSOR_ERROR_TAPE, "an earlier pass freed"));
}

TEST_F(Recomputation, WithNoTapeIsJustACall) {
  auto calls = std::make_shared<int>(0);
  tensor_t *y = checkpoint([calls](const Tensors &x) -> Tensors { return {tensor_square(x[0])}; }, {vector({3})})[0];
  EXPECT_TRUE(holds_values(y, {9}));
  EXPECT_EQ(calls.use_count(), 1);
}

TEST_F(Recomputation, WritesToSmallStateOnceAndSeesItAsItWas) {
  for (bool is_compiled : {false, true}) {
    Tape tape;
    tensor_t *x = leaf(vector({1, 2})), *state = vector({3, 5});
    Body body = checkpointed([=](const Tensors &in) -> Tensors {
      tensor_t *y = tensor_square(tensor_multiply(in[0], tensor_add(state, number(0))));
      EXPECT_OK(tensor_add_into(state, tensor_retain(state), number(1)));
      return {tensor_sum_all(y)};
    });
    Compiled compiled(body);
    ASSERT_OK(tape_backward(tape, (is_compiled ? compiled({x}) : body({x}))[0]));
    EXPECT_TRUE(holds_values(tensor_grad(x), {18, 100})) << is_compiled;
    EXPECT_TRUE(holds_values(state, {4, 6})) << is_compiled;
  }
}

TEST_F(Recomputation, RefusesWhatWouldMakeTheSecondRunDiffer) {
  Tape tape;
  tensor_t *x = leaf(vector({1, 2})), *shift = vector({1, 1}),
           *large = tensor_ones(DIMS(1 << 15), TENSOR_F32, device());
  auto squares = [](tensor_t *y) { return Tensors{tensor_sum_all(tensor_square(y))}; };

  tensor_t *loss = checkpoint([&](const Tensors &in) { return squares(tensor_add(in[0], shift)); }, {x})[0];
  ASSERT_OK(tensor_fill(shift, 2));
  EXPECT_TRUE(
      fails(tape_backward(tape, loss), TENSOR_ERROR_TAPE, "which a checkpointed function used, has been written"));

  loss = checkpoint([&](const Tensors &in) { return tensor_fill(large, 2), squares(in[0]); }, {x})[0];
  EXPECT_TRUE(fails(loss, TENSOR_ERROR_TAPE, "checkpoint: the function wrote to"));

  int calls = 0;
  loss = checkpoint([&](const Tensors &in) { return squares(calls++ ? range_of(in[0], 0, 1) : in[0]); }, {x})[0];
  EXPECT_TRUE(fails(tape_backward(tape, loss), TENSOR_ERROR_TAPE, "did something else when it ran again"));

  checkpoint(
      [&](const Tensors &in) -> Tensors {
        EXPECT_TRUE(fails(tape_backward(tape, squares(in[0])[0]), TENSOR_ERROR_TAPE, "cannot run inside the function"));
        return {};
      },
      {x});

  loss = checkpoint([&](const Tensors &in) { return squares(in[0]); }, {x}, TAPE_THIS_THREAD)[0];
  std::thread([&] {
    Tape own;
    EXPECT_TRUE(fails(tape_backward(own, loss), TENSOR_ERROR_TAPE, "only on the thread that recorded it"));
  }).join();
  EXPECT_EQ(tensor_grad(x), tensor_none());
}

TEST_F(Recomputation, IsNotDisturbedByAnotherThreadsDraws) {
  Tape tape;
  tensor_t *x = leaf(tensor_ones(DIMS(64), TENSOR_F32, device()));
  Body body = [](const Tensors &in) -> Tensors {
    std::thread([] { tensor_release(tensor_rand(DIMS(9), TENSOR_F32, TENSOR_CPU)); }).join();
    return {tensor_multiply(in[0], tensor_rand(DIMS(64), TENSOR_F32, device()))};
  };
  tensor_t *y = checkpoint(body, {x})[0];
  ASSERT_OK(tape_backward(tape, tensor_sum_all(y)));
  EXPECT_TRUE(holds(tensor_grad(x), read(y)));
}

}  // namespace

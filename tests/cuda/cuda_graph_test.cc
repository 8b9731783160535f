// What a compiled function asks of the driver, and what it makes of failures.
#include <sys/wait.h>
#include <unistd.h>

#include "tests/cuda/emulation.h"
#include "tests/graph/compiled.h"

namespace {

tensor_t *running_sums(tensor_t *x) { return tensor_cumulative_sum(x, 0, false, TENSOR_DEFAULT_DTYPE); }

// Four kernels of our own, around a call of cuBLAS.
Tensors layers(const Tensors &x) {
  return {running_sums(tensor_multiply(running_sums(tensor_matmul(running_sums(x[0]), x[1])), x[2]))};
}

class CudaGraphs : public TensorTest {
 protected:
  static tensor_t *matrix(uint32_t seed) { return sampled({4, 4}, seed, TENSOR_C128); }

  // Checks a run, and gives how far each counter rose in it.
  static std::vector<int64_t> run(Compiled &compiled, const Tensors &inputs) {
    Scope scope;
    std::vector<int64_t> counts(TN_DOUBLE_COUNTERS);
    auto add = [&](int sign) {
      for (int i = 0; i < TN_DOUBLE_COUNTERS; i++)
        counts[i] += sign * DOUBLE(tn_double_count)(static_cast<tn_double_counter>(i));
    };
    add(-1);
    tensor_t *result = compiled(inputs)[0];
    add(1);
    EXPECT_TRUE(holds(result, read(layers(inputs)[0]), 1e-12));
    return counts;
  }

  static void warm_up(Compiled &compiled, const Tensors &inputs) {
    for (int i = 0; i < 3; i++) run(compiled, inputs);
  }

  static void expect_one_launch(const std::vector<int64_t> &counts, int64_t updates) {
    EXPECT_EQ(counts[TN_DOUBLE_GRAPH_LAUNCHES], 1);
    EXPECT_EQ(counts[TN_DOUBLE_GRAPH_TASKS], 5);
    EXPECT_EQ(counts[TN_DOUBLE_GRAPH_UPDATES], updates);
    for (tn_double_counter counter : {TN_DOUBLE_LAUNCHES, TN_DOUBLE_GEMMS, TN_DOUBLE_CAPTURES, TN_DOUBLE_ALLOCATIONS,
                                      TN_DOUBLE_GRAPH_INSTANTIATIONS, TN_DOUBLE_SYNCHRONIZATIONS}) {
      EXPECT_EQ(counts[counter], 0) << counter;
    }
  }
};

TEST_F(CudaGraphs, ARunIsOneLaunchAndUpdatesOnlyWhatChanged) {
  Compiled compiled(layers);
  tensor_t *x = matrix(1), *other = matrix(2), *weight = matrix(3);
  warm_up(compiled, {x, weight, number(2)});
  expect_one_launch(run(compiled, {x, weight, number(2)}), 0);
  expect_one_launch(run(compiled, {x, weight, number(3)}), 1);
  expect_one_launch(run(compiled, {other, weight, number(3)}), 1);
  compiled({other, weight, number(3)});  // whose result stays
  expect_one_launch(run(compiled, {other, weight, number(3)}), 1);
}

TEST_F(CudaGraphs, ALibraryIsCapturedOnceForEachAddressThatComesBack) {
  Compiled compiled(layers);
  Tensors weights = {matrix(1), matrix(2), matrix(3)};
  for (tensor_t *weight : weights) warm_up(compiled, {weights[0], weight, number(2)});
  for (int i = 0; i < 30; i++) expect_one_launch(run(compiled, {weights[0], weights[i % 3], number(2)}), 1);
}

TEST_F(CudaGraphs, ALibraryCallWhoseAddressesNeverComeBackIsLeftOut) {
  Compiled compiled(layers);
  tensor_t *x = matrix(1);
  for (int i = 0; i < 20; i++) run(compiled, {x, matrix(i), number(2)});
  std::vector<int64_t> counts = run(compiled, {x, matrix(20), number(2)});
  EXPECT_EQ(counts[TN_DOUBLE_CAPTURES] + counts[TN_DOUBLE_GRAPH_INSTANTIATIONS], 0);
  EXPECT_EQ(counts[TN_DOUBLE_GEMMS], 1);
  EXPECT_EQ(counts[TN_DOUBLE_GRAPH_LAUNCHES], 2);
}

TEST_F(CudaGraphs, TheKernelsOfAFirstRunAreCompiledAtOnce) {
  if (tensor_num_threads() < 2) GTEST_SKIP() << "there is one processor";
  Compiled compiled([](const Tensors &x) -> Tensors {
    tensor_t *product = tensor_matmul(tensor_sinh(tensor_negative(x[0])), x[0]);
    return {tensor_cosh(tensor_negative(tensor_matmul(running_sums(product), x[0])))};
  });
  tensor_t *x = sampled({2, 2}, 1, TENSOR_C64);
  EXPECT_GT(counted(TN_DOUBLE_CONCURRENT_COMPILATIONS, [&] { EXPECT_NE(compiled({x})[0], nullptr); }), 0);
}

TEST_F(CudaGraphs, ALostCaptureCostsOnlyTime) {
  Tensors inputs = {matrix(1), matrix(2), number(2)};
  Compiled at_first(layers), later(layers);
  DOUBLE(tn_double_invalidate_next_captures)(1);
  warm_up(at_first, inputs);
  expect_one_launch(run(at_first, inputs), 0);

  run(later, inputs);
  DOUBLE(tn_double_invalidate_next_captures)(1);
  warm_up(later, inputs);
  EXPECT_EQ(run(later, inputs)[TN_DOUBLE_GRAPH_LAUNCHES], 2);
}

TEST_F(CudaGraphs, ALaunchThatFailsIsReportedAndTheNextWorks) {
  Compiled compiled(layers);
  Tensors inputs = {matrix(1), matrix(2), number(2)};
  warm_up(compiled, inputs);
  DOUBLE(tn_double_fail_next_launch)(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
  EXPECT_TRUE(fails(compiled(inputs)[0], TENSOR_ERROR_DEVICE, "cuGraphLaunch failed: too many resources"));
  run(compiled, inputs);
  expect_one_launch(run(compiled, inputs), 0);
}

TEST_F(CudaGraphs, ARunWithNoRoomForScratchFailsAndTheNextWorks) {
  Compiled compiled(layers);
  Tensors inputs = {sampled({4, 512}, 1, TENSOR_C128), tensor_flip(sampled({512, 4}, 2, TENSOR_C128), DIMS(0, 1)),
                    number(2)};
  read(layers(inputs)[0]);
  tensor_trim_memory();
  // There is room for the graph's own buffers, but not for a copy of the flipped matrix.
  int64_t capacity = DOUBLE(tn_double_set_capacity)(0, DOUBLE(tn_double_count)(TN_DOUBLE_BYTES_ALLOCATED) + 48000);
  auto attempt = [&] { EXPECT_TRUE(fails(compiled(inputs)[0], TENSOR_ERROR_MEMORY, "out of memory")); };
  EXPECT_EQ(counted(TN_DOUBLE_GRAPH_LAUNCHES, attempt), 1);
  DOUBLE(tn_double_set_capacity)(0, capacity);
  warm_up(compiled, inputs);
  EXPECT_EQ(run(compiled, inputs)[TN_DOUBLE_GRAPH_LAUNCHES], 1);
}

TEST_F(CudaGraphs, ACallOfCudnnIsCapturedAgainOnceItsPlanHasBeenDropped) {
  Body body = [](const Tensors &x) -> Tensors {
    return {running_sums(tensor_conv2d(running_sums(x[0]), x[1], tensor_none(), DIMS(1), DIMS(1), DIMS(1), 1))};
  };
  Compiled compiled(body);
  Tensors inputs = {sampled({1, 8, 4, 4}, 1), sampled({8, 8, 3, 3}, 2)};
  Array expected = read(body(inputs)[0]);
  auto call = [&] {
    Scope scope;
    EXPECT_TRUE(holds(compiled(inputs)[0], expected, 1e-5));
  };
  for (int i = 0; i < 3; i++) call();
  EXPECT_EQ(counted(TN_DOUBLE_CAPTURES, call), 0);
  for (int64_t width = 5; width < 1100; width++) {  // more than the plans that are kept, each made by tracing alone
    Scope scope;
    ASSERT_OK(tensor_graph_begin());
    Tensors outputs = body({tensor_empty(DIMS(1, 8, 4, width), TENSOR_F32, device()), inputs[1]});
    tensor_graph_release(tensor_graph_end(LIST(outputs)));
  }
  EXPECT_EQ(counted(TN_DOUBLE_CAPTURES, call), 1);
  call();
  EXPECT_EQ(counted(TN_DOUBLE_GRAPH_LAUNCHES, call), 1);
  EXPECT_EQ(counted(TN_DOUBLE_CAPTURES, call), 0);
}

TEST_F(CudaGraphs, AllowingTf32IsSeen) {
  constexpr Real fine = 1 + 0x1p-16L;
  Compiled compiled([](const Tensors &x) -> Tensors {
    return {tensor_max_all(tensor_real(tensor_matmul(tensor_negative(x[0]), x[1])))};
  });
  Tensors inputs = {tensor_full(DIMS(64, 64), number(-fine), TENSOR_C64, device()),
                    make(tabulate({64, 64}, [](const Shape &at) { return at[0] == at[1]; }), TENSOR_C64)};
  for (bool allows : {false, false, false, true, false}) {
    Scope scope;
    tensor_set_allow_tf32(allows);
    EXPECT_TRUE(holds_values(compiled(inputs)[0], {allows ? 1 : fine}));
  }
}

TEST_F(CudaGraphs, ReleasingAFunctionFreesItsGraphsAndScratchThoughALaunchIsQueued) {
  Tensors inputs = {matrix(1), tensor_flip(matrix(2), DIMS(0, 1)), number(2)};
  Array expected = read(layers(inputs)[0]);
  auto in_use = [] { return tensor_trim_memory(), DOUBLE(tn_double_count)(TN_DOUBLE_BYTES_ALLOCATED); };
  int64_t bytes = in_use(), graphs = DOUBLE(tn_double_count)(TN_DOUBLE_GRAPHS);
  {
    Scope scope;
    tensor_t *result = [&] {
      Compiled compiled(layers);
      warm_up(compiled, inputs);
      return compiled(inputs)[0];
    }();
    EXPECT_TRUE(holds(result, expected, 1e-12));
  }
  EXPECT_EQ(in_use(), bytes);
  EXPECT_EQ(DOUBLE(tn_double_count)(TN_DOUBLE_GRAPHS), graphs);
}

TEST_F(CudaGraphs, AChildOfAForkCannotRunOneButCanReleaseIt) {
  auto compiled = std::make_unique<Compiled>(layers);
  Tensors inputs = {matrix(1), matrix(2), number(2)};
  warm_up(*compiled, inputs);
  pid_t child = fork();
  if (child == 0) {
    bool is_refused = fails((*compiled)(inputs)[0], TENSOR_ERROR_DEVICE, "CUDA cannot be used after fork");
    compiled.reset();
    _exit(!is_refused);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  expect_one_launch(run(*compiled, inputs), 0);
}

}  // namespace

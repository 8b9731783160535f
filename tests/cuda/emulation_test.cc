// What only the doubles can show: how often the plug-in calls the driver, and what it makes of failures.
#include "tests/cuda/emulation.h"

namespace {

using Emulated = TensorTest;

TEST_F(Emulated, TheHostWaitsOnlyToRead) {
  tensor_t *loss = nullptr;
  auto step = [&] {
    Tape tape;
    tensor_t *w = leaf(make(sample({5, 5}, TENSOR_F32, 1)));
    loss = tensor_mean_all(tensor_log_softmax(tensor_matmul(w, tensor_randn(DIMS(5, 3), TENSOR_F32, device())), 1));
    EXPECT_OK(tape_backward(tape, loss));
  };
  EXPECT_EQ(counted(TN_DOUBLE_SYNCHRONIZATIONS, step), 0);
  EXPECT_EQ(counted(TN_DOUBLE_SYNCHRONIZATIONS, [&] { read(loss); }), 1);
}

TEST_F(Emulated, TheStepsOfAScheduleDoNotEachMakeTheContextCurrent) {
  tensor_t *x = vector({1, 2, 3}), *y = nullptr;
  auto pushes_for = [&](int steps) {
    EXPECT_OK(tensor_graph_begin());
    y = tensor_graph_input(x);
    for (int step = 0; step < steps; step++) y = tensor_cumulative_sum(y, 0, false, TENSOR_DEFAULT_DTYPE);
    tensor_graph_t *graph = tensor_graph_end(&y, 1);
    auto run = [&] { EXPECT_EQ(tensor_graph_run(graph, &x, 1, &y, 1, 0), 1); };
    run();
    tensor_release(y);
    int64_t pushes = counted(TN_DOUBLE_CONTEXT_PUSHES, run);
    tensor_graph_release(graph);
    return pushes;
  };
  int64_t for_one = pushes_for(1);
  EXPECT_GT(for_one, 0);
  EXPECT_EQ(pushes_for(3), for_one);
  EXPECT_TRUE(holds_values(y, {1, 5, 15}));
}

TEST_F(Emulated, CheckingPositionsTakesNoWaitOfItsOwn) {
  tensor_t *x = vector({3, 1, 2}), *sorted = nullptr;
  EXPECT_EQ(counted(TN_DOUBLE_SYNCHRONIZATIONS, [&] { sorted = tensor_sort(x, 0, false); }), 0);
  EXPECT_EQ(counted(TN_DOUBLE_SYNCHRONIZATIONS, [&] { EXPECT_TRUE(holds_values(sorted, {1, 2, 3})); }), 1);
}

TEST_F(Emulated, AlignedRowsOfAnyDtypeShareOneKernel) {
  tensor_t *at = vector({1, 0}, TENSOR_I64);
  auto compilations = [&](tensor_dtype_t dtype) {
    tensor_t *table = make(sample({2, 16}, dtype, 1), dtype);
    return counted(TN_DOUBLE_COMPILATIONS, [&] { EXPECT_NE(tensor_take(table, at, 0), nullptr); });
  };
  compilations(TENSOR_C128);
  for (tensor_dtype_t dtype : {TENSOR_BOOL, TENSOR_F16, TENSOR_F32}) EXPECT_EQ(compilations(dtype), 0);
}

TEST_F(Emulated, ASortOrScanWithNoRoomForItsPassesFailsAndKeepsNothing) {
  tensor_t *x = tensor_ones(DIMS(8192), TENSOR_F64, device()), *sums = tensor_ones(DIMS(8192), TENSOR_F64, device());
  auto in_use = [] { return tensor_trim_memory(), DOUBLE(tn_double_count)(TN_DOUBLE_BYTES_ALLOCATED); };
  int64_t before = in_use(), capacity = DOUBLE(tn_double_set_capacity)(0, before);
  EXPECT_TRUE(fails(tensor_cumulative_sum_into(sums, x, 0, false, TENSOR_F64), TENSOR_ERROR_MEMORY, "out of memory"));
  DOUBLE(tn_double_set_capacity)(0, before + int64_t{8192} * (8 + 16));  // the result and one pass
  EXPECT_TRUE(fails(tensor_argsort(x, 0, false), TENSOR_ERROR_MEMORY, "out of memory for 131072 bytes"));
  DOUBLE(tn_double_set_capacity)(0, capacity);
  EXPECT_EQ(in_use(), before);
  EXPECT_TRUE(holds_values(tensor_max_all(sums), {1}));
}

TEST_F(Emulated, RepeatedWorkAllocatesAndCompilesNothing) {
  tensor_t *x = vector({1, 2, 3});
  double factor = 1;
  auto step = [&] { EXPECT_TRUE((Scope(), tensor_sum_all(tensor_multiply(x, number(factor++))))); };
  step();
  EXPECT_EQ(counted(TN_DOUBLE_ALLOCATIONS, step), 0);
  EXPECT_EQ(counted(TN_DOUBLE_COMPILATIONS, step), 0);
}

TEST_F(Emulated, AStepOrClippingTakesNoMoreLaunchesForMoreParameters) {
  auto launches_for = [](int count) {
    std::vector<tensor_t *> parameters;
    for (int i = 0; i < count; i++) {
      parameters.push_back(leaf(vector({1, 2, 3}, i % 2 ? TENSOR_BF16 : TENSOR_F32)));
      EXPECT_OK(tensor_set_grad(parameters.back(), tensor_exp(parameters.back())));
    }
    tensor_optimizer_t *optimizer = tensor_optimizer_create("adamw");
    EXPECT_EQ(tensor_optimizer_add_group(optimizer, LIST(parameters)), 0);
    auto step = [&] { EXPECT_OK(tensor_optimizer_step(optimizer)); };
    step();
    EXPECT_EQ(counted(TN_DOUBLE_LAUNCHES, step), 4) << "two for each dtype";
    EXPECT_EQ(counted(TN_DOUBLE_SYNCHRONIZATIONS, step), 0);
    int64_t launches = counted(TN_DOUBLE_LAUNCHES, [&] {
      EXPECT_NE(tensor_clip_grad_norm(LIST(parameters), 1, 2), nullptr);
      EXPECT_OK(tensor_clip_grad_value(LIST(parameters), 1));
      EXPECT_OK(tensor_optimizer_zero_grad(optimizer));
    });
    tensor_optimizer_release(optimizer);
    return launches;
  };
  EXPECT_EQ(launches_for(30), launches_for(2));
}

TEST_F(Emulated, TheCacheIsEmptiedBeforeMemoryIsCalledFull) {
  auto megabytes = [](int64_t count) { return tensor_create(TENSOR_C128, DIMS(count << 16), device()); };
  tensor_trim_memory();
  int64_t capacity = DOUBLE(tn_double_set_capacity)(0, DOUBLE(tn_double_count)(TN_DOUBLE_BYTES_ALLOCATED) + (3 << 20));
  ASSERT_OK(tensor_release(megabytes(2)));
  EXPECT_NE(megabytes(3), nullptr) << tensor_last_error();
  EXPECT_TRUE(fails(megabytes(1), TENSOR_ERROR_MEMORY, "create: out of memory for 1048576 bytes on cuda:0"));
  DOUBLE(tn_double_set_capacity)(0, capacity);
  EXPECT_TRUE(holds_values(tensor_select(megabytes(1), 0, -1), {0}));
}

TEST_F(Emulated, ALaunchThatFindsNoMemoryIsTriedAgainWithTheCacheEmptied) {
  tensor_t *x = vector({1, 2});
  ASSERT_OK(tensor_release(tensor_create(TENSOR_F32, DIMS(1000), device())));
  DOUBLE(tn_double_fail_next_launch)(CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_GT(counted(TN_DOUBLE_FREES, [&] { EXPECT_OK(tensor_add_into(x, x, x)); }), 0);
  EXPECT_TRUE(holds_values(x, {2, 4}));
}

TEST_F(Emulated, AFailedLaunchIsAnErrorThatChangesNothing) {
  tensor_t *x = vector({1, 2});
  DOUBLE(tn_double_fail_next_launch)(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
  EXPECT_TRUE(fails(tensor_add_into(x, x, x), TENSOR_ERROR_DEVICE, "add: cuLaunchKernel failed: "));
  EXPECT_TRUE(holds_values(x, {1, 2}));
}

TEST_F(Emulated, AFailedKernelIsAnErrorAtTheNextWait) {
  tensor_t *x = vector({1});
  DOUBLE(tn_double_fail_next_kernel)(CUDA_ERROR_ILLEGAL_ADDRESS);
  tensor_t *y = tensor_exp(x);
  ASSERT_NE(y, nullptr);
  EXPECT_TRUE(fails(tensor_synchronize(device()), TENSOR_ERROR_DEVICE, "(CUDA error 700)"));
  float value = 0;
  EXPECT_TRUE(fails(tensor_read(y, &value, sizeof value), TENSOR_ERROR_DEVICE, "read: "));
  DOUBLE(tn_double_recover)();
}

TEST_F(Emulated, TheCallersContextIsLeftAsItWas) {
  EXPECT_TRUE(holds_values(tensor_negative(vector({1})), {-1}));
  CUcontext current = nullptr;
  ASSERT_EQ(DOUBLE(cuCtxGetCurrent)(&current), CUDA_SUCCESS);
  EXPECT_EQ(current, nullptr);
}

// Memory from the primary context, as PyTorch or CuPy would hold it, and wide enough to need 64-bit offsets.
TEST_F(Emulated, AnotherLibrarysMemoryCanBeWrappedAndSpanGigabytes) {
  constexpr int64_t stride = int64_t{1} << 29;
  CUcontext context = nullptr;
  CUdeviceptr memory = 0;
  ASSERT_OK(tensor_synchronize(device()));
  int64_t capacity = DOUBLE(tn_double_set_capacity)(0, 8 * stride);
  ASSERT_EQ(DOUBLE(cuDevicePrimaryCtxRetain)(&context, 0), CUDA_SUCCESS);
  ASSERT_EQ(DOUBLE(cuCtxPushCurrent)(context), CUDA_SUCCESS);
  ASSERT_EQ(DOUBLE(cuMemAlloc)(&memory, 4 * stride + 4), CUDA_SUCCESS);
  tensor_t *ends = tensor_wrap(TENSOR_F32, reinterpret_cast<void *>(memory),  // NOLINT(performance-no-int-to-ptr)
                               Shape{2}.data(), &stride, 1, device(), false, nullptr, nullptr);
  ASSERT_OK(tensor_copy_into(ends, vector({3, 4})));
  tensor_t *sum = tensor_sum_all(ends), *sums = tensor_cumulative_sum(ends, 0, false, TENSOR_F32);
  tensor_t *sorted = tensor_sort(ends, 0, true);
  EXPECT_EQ(counted(TN_DOUBLE_SYNCHRONIZATIONS, [&] { tensor_release(ends); }), 1) << "before the lender has it back";
  EXPECT_EQ(DOUBLE(cuMemFree)(memory), CUDA_SUCCESS);
  EXPECT_TRUE(holds_values(sum, {7}));
  EXPECT_TRUE(holds_values(sums, {3, 7}));
  EXPECT_TRUE(holds_values(sorted, {4, 3}));
  DOUBLE(cuCtxPopCurrent)(&context);
  DOUBLE(tn_double_set_capacity)(0, capacity);
}

}  // namespace

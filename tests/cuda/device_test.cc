// What a GPU does beyond the generic suites. These run on a real one and on the doubles alike.
#include <sys/wait.h>
#include <unistd.h>

#include <numeric>
#include <thread>

#include "tests/support/tensors.h"

namespace {

using Cuda = TensorTest;

TEST_F(Cuda, IsAvailable) { ASSERT_GT(tensor_cuda_device_count(), 0) << tensor_last_error(); }

TEST_F(Cuda, OperandsOnDifferentDevicesAreRefusedExceptInACopy) {
  tensor_t *gpu = vector({1, 2}), *cpu = tensor_ones(DIMS(2), TENSOR_I8, TENSOR_CPU);
  EXPECT_TRUE(fails(tensor_add(gpu, cpu), TENSOR_ERROR_DEVICE, "add: devices differ: cuda:0 and cpu"));
  EXPECT_TRUE(fails(tensor_negative_into(cpu, tensor_astype(gpu, TENSOR_I8)), TENSOR_ERROR_DEVICE, "devices differ"));
  EXPECT_TRUE(
      fails(tensor_to_device(gpu, tensor_cuda(99)), TENSOR_ERROR_DEVICE, "to_device: cuda:99: the last GPU is"));
  ASSERT_OK(tensor_copy_into(tensor_slice(cpu, 0, TENSOR_NO_BOUND, TENSOR_NO_BOUND, -1), gpu));
  EXPECT_TRUE(holds_values(cpu, {2, 1}));
  ASSERT_OK(tensor_copy_into(gpu, tensor_select(cpu, 0, 0)));
  EXPECT_TRUE(holds_values(gpu, {2, 2}));
}

TEST_F(Cuda, TransfersOfAnySizeArriveWholeAndInOrder) {
  std::vector<std::vector<int32_t>> sent;
  std::vector<tensor_t *> tensors;
  for (int64_t count : {1, 700000, 3, 1 << 20, 3500001, 900000, 5}) {
    std::vector<int32_t> values(count);
    std::iota(values.begin(), values.end(), static_cast<int32_t>(count));
    sent.push_back(values);
    tensors.push_back(tensor_from_buffer(TENSOR_I32, values.data(), 4 * count, &count, 1, TENSOR_I32, device()));
  }
  for (size_t i = 0; i < sent.size(); i++) {
    std::vector<int32_t> back(sent[i].size());
    ASSERT_OK(tensor_read(tensors[i], back.data(), 4 * back.size()));
    EXPECT_TRUE(back == sent[i]) << i;
  }
}

TEST_F(Cuda, MoreUploadsThanThereIsPinnedMemoryForArriveWhole) {
  std::vector<tensor_t *> tensors;
  std::vector<int32_t> values(20000);
  for (int32_t i = 0; i < 70; i++) {
    values.back() = i;
    tensors.push_back(tensor_from_buffer(TENSOR_I32, values.data(), 80000, DIMS(20000), TENSOR_I32, device()));
  }
  for (int32_t i = 0; i < 70; i++) {
    ASSERT_OK(tensor_read(tensors[i], values.data(), 80000));
    EXPECT_EQ(values.back(), i);
  }
}

TEST_F(Cuda, GradientsFlowBackAcrossDevices) {
  Tape tape;
  tensor_t *x = leaf(tensor_to_device(vector({1, 2}), TENSOR_CPU)), *moved = tensor_to_device(x, device());
  ASSERT_OK(tape_backward(tape, tensor_to_device(tensor_sum_all(tensor_multiply(moved, moved)), TENSOR_CPU)));
  EXPECT_EQ(tensor_device(tensor_grad(x)), TENSOR_CPU);
  EXPECT_TRUE(holds_values(tensor_grad(x), {2, 4}));
}

TEST_F(Cuda, TwoGpusExchangeTensorsInOrder) {
  if (tensor_cuda_device_count() < 2) GTEST_SKIP() << "there is one GPU";
  tensor_t *first = tensor_add(vector({1, 2}), number(1)), *second = tensor_to_device(first, tensor_cuda(1));
  ASSERT_OK(tensor_fill(first, 0));
  EXPECT_TRUE(holds_values(first, {0, 0}));
  EXPECT_EQ(tensor_device(second), tensor_cuda(1));
  EXPECT_TRUE(holds_values(tensor_to_device(tensor_matmul(second, second), device()), {13}));
  EXPECT_TRUE(holds_values(tensor_to_device(tensor_add(first, number(5)), tensor_cuda(1)), {5, 5}));
  EXPECT_TRUE(fails(tensor_add(first, second), TENSOR_ERROR_DEVICE, "cuda:0 and cuda:1"));
}

TEST_F(Cuda, ASeedGivesTheSameNumbersAsOnTheCpu) {
  // A processor without fused multiply-add rounds the normal transform otherwise.
  bool fuses = std::string(tensor_instruction_set()) != "sse2";
  for (auto draw : {tensor_rand, tensor_randn}) {
    for (tensor_dtype_t dtype : {TENSOR_F16, TENSOR_F32, TENSOR_F64}) {
      tensor_manual_seed(9);
      Array on_cpu = read(draw(DIMS(1001), dtype, TENSOR_CPU));
      tensor_manual_seed(9);
      EXPECT_TRUE(
          holds(draw(DIMS(1001), dtype, device()), on_cpu, draw == tensor_rand || fuses ? 0 : 8 * epsilon_of(dtype)));
    }
  }
}

TEST_F(Cuda, ASeedGivesTheSameIntegersAsOnTheCpu) {
  auto draw = [](tensor_device_t on) {
    tensor_manual_seed(9);
    return tensor_randint(DIMS(1001), INT64_MIN, INT64_MAX, TENSOR_I64, on);
  };
  EXPECT_TRUE(holds(draw(device()), read(draw(TENSOR_CPU))));
}

TEST_F(Cuda, APositionOutOfRangeIsSkippedAndFailsTheNextWaitOnce) {
  for (int64_t bad : {int64_t{3}, int64_t{-4}, int64_t{1} << 32, INT64_MAX, INT64_MIN}) {
    std::string subject = bad == INT64_MAX ? "a position" : "position " + std::to_string(bad);
    std::string message = subject + " is out of range for an axis of size 3";
    tensor_t *x = vector({1, 2, 3}), *taken = vector({7, 8, 9}), *at = make({{1, 3}, {-1, Real(bad), 0}}, TENSOR_I64);
    ASSERT_OK(tensor_take_at_into(taken, x, at));
    EXPECT_TRUE(fails(tensor_synchronize(device()), TENSOR_ERROR_INDEX, "synchronize: " + message));
    EXPECT_TRUE(holds_values(taken, {3, 0, 1}));
    for (bool accumulates : {false, true}) {
      ASSERT_OK(tensor_put_at_into(x, x, at, taken, accumulates));
      float first = -1;
      EXPECT_TRUE(fails(tensor_read(tensor_select(x, 0, 0), &first, sizeof first), TENSOR_ERROR_INDEX, message));
      EXPECT_EQ(first, -1);
      EXPECT_OK(tensor_synchronize(device()));
    }
    EXPECT_TRUE(holds_values(x, {2, 2, 6}));
  }
}

TEST_F(Cuda, GivingBackWrappedMemoryLeavesAFaultToBeReported) {
  tensor_t *x = vector({1, 2, 3});
  tensor_t *wrapped =
      tensor_wrap(TENSOR_F32, tensor_data(x), Shape{3}.data(), nullptr, 1, device(), true, nullptr, nullptr);
  ASSERT_NE(tensor_take(wrapped, vector({5}, TENSOR_I64), 0), nullptr) << tensor_last_error();
  ASSERT_OK(tensor_release(wrapped));
  EXPECT_TRUE(fails(tensor_synchronize(device()), TENSOR_ERROR_INDEX, "position 5"));
}

TEST_F(Cuda, Tf32IsOffUntilAskedFor) {
  constexpr Real fine = 1 + 0x1p-16L;  // TF32 has ten bits after the point
  tensor_t *a = tensor_full(DIMS(128, 128), number(fine), TENSOR_F32, device());
  tensor_t *identity = make(tabulate({128, 128}, [](const Shape &at) { return at[0] == at[1]; }));
  EXPECT_EQ(tensor_is_tf32_allowed(), 0);
  EXPECT_TRUE(holds_values(tensor_max_all(tensor_matmul(a, identity)), {fine}));
  tensor_set_allow_tf32(true);
  EXPECT_TRUE(holds_values(tensor_max_all(tensor_matmul(a, identity)), {1}));
  tensor_set_allow_tf32(false);
}

TEST_F(Cuda, ThreadsShareADevice) {
  tensor_t *x = vector({1, 2, 3});
  std::vector<std::thread> threads;
  threads.reserve(4);
  for (int index = 0; index < 4; index++) {
    threads.emplace_back([=] {
      for (int round = 0; round < 30; round++) {
        Scope scope;
        EXPECT_TRUE(holds_values(tensor_matmul(tensor_add(x, number(index)), x), {14.0 + 6 * index}));
      }
    });
  }
  for (std::thread &thread : threads) thread.join();
}

TEST_F(Cuda, UseAfterAForkIsAnError) {
  tensor_t *x = vector({1});
  pid_t child = fork();
  if (child == 0) {
    bool is_refused = fails(tensor_exp(x), TENSOR_ERROR_DEVICE, "exp: CUDA cannot be used after fork");
    _exit(!(is_refused && tensor_cuda_device_count() == 0 && tensor_release(x) == TENSOR_OK));
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(holds_values(x, {1}));
}

}  // namespace

// DLPack's stream rules. The doubles run work as late as they may, so a missing wait reads old values.
#include "core/interop/dlpack_format.h"
#include "tests/cuda/emulation.h"

namespace {

// Another library, in the same context.
class Exchange : public TensorTest {
 protected:
  CUstream stream = nullptr;

  void SetUp() override {
    TensorTest::SetUp();
    CUcontext context;
    ASSERT_NE(tensor_stream(device()), nullptr) << tensor_last_error();
    ASSERT_EQ(DOUBLE(cuDevicePrimaryCtxRetain)(&context, 0), CUDA_SUCCESS);
    ASSERT_EQ(DOUBLE(cuCtxPushCurrent)(context), CUDA_SUCCESS);
    ASSERT_EQ(DOUBLE(cuStreamCreate)(&stream, CU_STREAM_NON_BLOCKING), CUDA_SUCCESS);
  }

  void TearDown() override {
    CUcontext context;
    EXPECT_EQ(DOUBLE(cuCtxPopCurrent)(&context), CUDA_SUCCESS);
    TensorTest::TearDown();
  }

  // Exports a 1 that queued work is about to make a 2, and reads it on `reader`.
  static float seen_on(CUstream reader, int64_t named) {
    tensor_t *x = vector({1});
    EXPECT_OK(tensor_synchronize(device()));
    EXPECT_OK(tensor_add_into(x, x, x));
    tn_dl_versioned *managed = nullptr;
    EXPECT_EQ(counted(TN_DOUBLE_SYNCHRONIZATIONS, [&] { managed = tensor_to_dlpack(x, device(), false, named); }), 0);
    if (!managed) return 0;
    float value = 0;
    EXPECT_EQ(DOUBLE(cuMemcpyDtoHAsync)(&value, reinterpret_cast<CUdeviceptr>(managed->tensor.data), 4, reader),
              CUDA_SUCCESS);
    EXPECT_EQ(DOUBLE(cuStreamSynchronize)(reader), CUDA_SUCCESS);
    tensor_delete_dlpack(managed);
    return value;
  }
};

TEST_F(Exchange, TheConsumersStreamWaitsForOursAndTheHostDoesNot) {
  EXPECT_EQ(seen_on(stream, reinterpret_cast<int64_t>(stream)), 2);
  EXPECT_EQ(seen_on(CU_STREAM_LEGACY, TENSOR_STREAM_DEFAULT), 2);
  EXPECT_EQ(seen_on(CU_STREAM_LEGACY, TENSOR_STREAM_LEGACY), 2);
  EXPECT_EQ(seen_on(CU_STREAM_PER_THREAD, TENSOR_STREAM_PER_THREAD), 2);
  EXPECT_EQ(seen_on(stream, TENSOR_STREAM_NO_WAIT), 1);
  for (int64_t bad : {-2, 3}) {
    EXPECT_TRUE(
        fails(tensor_to_dlpack(vector({1}), device(), false, bad), TENSOR_ERROR_ARGUMENT, "not a stream of cuda:0"));
  }
}

TEST_F(Exchange, AnImportIsGivenBackOnlyOnceOurWorkOnItIsDone) {
  tensor_t *x = vector({1, 2});
  tn_dl_versioned *managed = tensor_to_dlpack(x, device(), false, reinterpret_cast<int64_t>(tensor_stream(device())));
  EXPECT_EQ(std::pair(managed->tensor.device.type, managed->tensor.device.id), std::pair(2, 0));
  tensor_t *back = tensor_from_dlpack(managed);
  ASSERT_OK(tensor_add_into(back, back, back));
  EXPECT_EQ(counted(TN_DOUBLE_SYNCHRONIZATIONS, [&] { tensor_release(back); }), 1);
  EXPECT_TRUE(holds_values(x, {2, 4}));
}

TEST_F(Exchange, LentMemoryIsNotWrittenAgainWhileItsReaderIsQueued) {
  float *seen = nullptr;
  ASSERT_EQ(DOUBLE(cuMemHostAlloc)(reinterpret_cast<void **>(&seen), sizeof *seen, 0), CUDA_SUCCESS);
  for (int64_t named : {reinterpret_cast<int64_t>(stream), int64_t{TENSOR_STREAM_NO_WAIT}}) {
    tensor_t *one = vector({1}), *lent = tensor_add(one, one);
    ASSERT_OK(tensor_synchronize(device()));
    tn_dl_versioned *managed = tensor_to_dlpack(lent, device(), false, named);
    void *memory = managed->tensor.data;
    ASSERT_OK(tensor_release(lent));
    ASSERT_EQ(DOUBLE(cuMemcpyDtoHAsync)(seen, reinterpret_cast<CUdeviceptr>(memory), 4, stream), CUDA_SUCCESS);
    EXPECT_EQ(counted(TN_DOUBLE_SYNCHRONIZATIONS, [&] { tensor_delete_dlpack(managed); }), 0);
    tensor_t *reuser = tensor_subtract(one, one);
    EXPECT_TRUE(holds_values(reuser, {0}));
    EXPECT_EQ(tensor_data(reuser), memory);
    ASSERT_EQ(DOUBLE(cuStreamSynchronize)(stream), CUDA_SUCCESS);
    EXPECT_EQ(*seen, 2);
  }
  EXPECT_EQ(DOUBLE(cuMemFreeHost)(seen), CUDA_SUCCESS);
}

TEST_F(Exchange, AnUploadWaitsForNoWorkAndKeepsItsPlaceInIt) {
  std::vector<float> twos(3 << 20, 2);
  tensor_t *target = tensor_ones(DIMS(3 << 20), TENSOR_F32, TENSOR_CPU), *before = nullptr, *after = nullptr;
  target = tensor_to_device(target, device());
  auto work = [&] {
    before = tensor_copy(tensor_select(target, 0, -1));
    EXPECT_OK(tensor_release(target));
    after = tensor_from_buffer(TENSOR_F32, twos.data(), 4 * twos.size(), DIMS(3 << 20), TENSOR_F32, device());
    twos.assign(twos.size(), 3);
  };
  EXPECT_EQ(counted(TN_DOUBLE_SYNCHRONIZATIONS, work), 0);
  EXPECT_TRUE(holds_values(before, {1}));
  EXPECT_TRUE(holds_values(tensor_select(after, 0, -1), {2}));
}

TEST_F(Exchange, OnlyACopyChangesDevice) {
  tensor_t *x = vector({1, 2});
  EXPECT_TRUE(fails(tensor_to_dlpack(x, TENSOR_CPU, false, 0), TENSOR_ERROR_DEVICE, "only a copy can be on cpu"));
  EXPECT_TRUE(fails(tensor_borrow(x, false), TENSOR_ERROR_DEVICE, "borrow: [2] is on cuda:0, not the CPU"));
  tensor_t *on_host = tensor_from_dlpack(tensor_to_dlpack(x, TENSOR_CPU, true, 0));
  tensor_t *back = tensor_from_dlpack(tensor_to_dlpack(on_host, device(), true, 0));
  EXPECT_EQ(tensor_device(on_host), TENSOR_CPU);
  EXPECT_EQ(tensor_device(back), device());
  EXPECT_TRUE(holds_values(back, {1, 2}));
}

TEST_F(Exchange, ABackwardFunctionsGradientHasToBeOnItsInputsDevice) {
  Tape tape;
  const tensor_t *x = leaf(vector({1}));
  auto backward = [](void *, auto, auto output_grads, auto, const tensor_t **input_grads) -> tensor_status {
    input_grads[0] = tensor_to_device(output_grads[0], TENSOR_CPU);
    return TENSOR_OK;
  };
  tensor_t *y;
  ASSERT_OK(tape_record("mine", &x, 1, &x, 1, nullptr, 0, backward, nullptr, nullptr, 0, &y));
  EXPECT_TRUE(
      fails(tape_backward(tape, y), TENSOR_ERROR_DEVICE, "mine: input 0 is on cuda:0, but its gradient is on cpu"));
}

}  // namespace

#include <fstream>
#include <iterator>
#include <thread>

#include "tests/cuda/doubles/fixture.h"

using testing::ElementsAre;
using testing::ExitedWithCode;
using testing::HasSubstr;
using Driver = Doubles;

constexpr char kEmptyKernel[] = "extern \"C\" __global__ void kernel() {}";

TEST_F(Driver, PinnedCopiesNeedASynchronization) {
  void *memory;
  EXPECT_OK(cuMemHostAlloc(&memory, 8, 0));
  int *pinned = static_cast<int *>(memory);
  CUdeviceptr data = allocate(4);
  pinned[0] = 1;
  EXPECT_OK(cuMemcpyHtoDAsync(data, pinned, 4, stream));
  pinned[0] = 2;  // too early
  EXPECT_OK(cuMemcpyDtoHAsync(pinned + 1, data, 4, stream));
  EXPECT_EQ(pinned[1], -1);
  EXPECT_OK(cuStreamSynchronize(stream));
  EXPECT_EQ(pinned[1], 2);
  EXPECT_OK(cuMemFreeHost(memory));
}

TEST_F(Driver, AStreamHasToWaitForAnother) {
  auto consume = [&](bool waits) {
    CUstream producer;
    CUevent produced;
    CUdeviceptr data = allocate(4);
    int value = 7;
    EXPECT_OK(cuStreamCreate(&producer, CU_STREAM_NON_BLOCKING));
    EXPECT_OK(cuEventCreate(&produced, CU_EVENT_DISABLE_TIMING));
    EXPECT_OK(cuMemcpyHtoDAsync(data, &value, 4, producer));
    EXPECT_OK(cuEventRecord(produced, producer));
    EXPECT_OK(waits ? cuStreamWaitEvent(stream, produced, 0) : CUDA_SUCCESS);
    EXPECT_OK(cuEventDestroy(produced));
    EXPECT_EQ(cuEventSynchronize(produced), CUDA_ERROR_INVALID_HANDLE);
    return download(data)[0];
  };
  EXPECT_EQ(consume(true), 7);
  EXPECT_EQ(consume(false), -1);
}

TEST_F(Driver, OnlyBlockingStreamsWaitForTheDefaultStream) {
  CUdeviceptr data = allocate(4);
  int value = 7;
  EXPECT_OK(cuMemcpyHtoDAsync(data, &value, 4, nullptr));
  EXPECT_THAT(download(data), ElementsAre(-1));
  EXPECT_OK(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
  EXPECT_THAT(download(data), ElementsAre(7));
}

TEST_F(Driver, TheHostCannotReadDeviceMemory) {
  CUdeviceptr data = upload({7});
  EXPECT_THAT(download(data), ElementsAre(7));
  EXPECT_DEATH(_exit(0 * *static_cast<volatile int *>(pointer(data))), "");
}

TEST_F(Driver, CopiesStayInsideOneAllocationOfTheRightDevice) {
  CUdeviceptr data = upload({1, 2}), copy = allocate(8);
  int host[3];
  EXPECT_EQ(cuMemcpyDtoHAsync(host, data, 12, stream), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemcpyHtoDAsync(copy, pointer(data), 8, stream), CUDA_ERROR_INVALID_VALUE);
  EXPECT_OK(cuCtxPushCurrent(other_context));
  CUdeviceptr foreign = allocate(8);
  EXPECT_EQ(cuMemcpyDtoHAsync(host, foreign, 8, stream), CUDA_ERROR_INVALID_HANDLE);
  EXPECT_OK(cuCtxPopCurrent(nullptr));
  EXPECT_EQ(cuMemcpyDtoDAsync(foreign, data, 8, stream), CUDA_ERROR_INVALID_VALUE);
  EXPECT_OK(cuMemcpyPeerAsync(foreign, other_context, data, context, 8, stream));
  EXPECT_OK(cuMemcpyPeerAsync(copy, context, foreign, other_context, 8, stream));
  EXPECT_THAT(download(copy, 2), ElementsAre(1, 2));
}

TEST_F(Driver, MemoryRunsOutAndComesBack) {
  size_t free, total;
  EXPECT_OK(cuMemGetInfo(&free, &total));
  int64_t capacity = tn_double_set_capacity(0, static_cast<int64_t>(total - free + 1000));
  int64_t bytes = tn_double_count(TN_DOUBLE_BYTES_ALLOCATED), waits = tn_double_count(TN_DOUBLE_SYNCHRONIZATIONS);
  CUdeviceptr first = allocate(600), second;
  EXPECT_EQ(first % 256, 0U);
  EXPECT_EQ(tn_double_count(TN_DOUBLE_BYTES_ALLOCATED), bytes + 600);
  EXPECT_EQ(cuMemAlloc(&second, 600), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_OK(cuMemFree(first));
  EXPECT_EQ(tn_double_count(TN_DOUBLE_SYNCHRONIZATIONS), waits + 1);
  EXPECT_EQ(cuMemFree(first), CUDA_ERROR_INVALID_VALUE);
  EXPECT_OK(cuMemAlloc(&second, 600));
  tn_double_set_capacity(0, capacity);
}

TEST_F(Driver, EachThreadNeedsItsOwnCurrentContext) {
  CUfunction increment = kernel("kernel(int *count) { __syncthreads(); atomicAdd(count, 1); }");
  CUdeviceptr count = upload({0});
  auto work = [&] {
    EXPECT_EQ(launch(increment, 1, 2, count), CUDA_ERROR_INVALID_CONTEXT);
    EXPECT_OK(cuCtxPushCurrent(context));
    for (int i = 0; i < 5000; i++) EXPECT_OK(launch(increment, 1, 2, count));
  };
  std::thread first(work), second(work);
  first.join();
  second.join();
  EXPECT_THAT(download(count), ElementsAre(20000));
}

TEST_F(Driver, AForkedChildIsNotInitialized) {
  EXPECT_EXIT(_exit(cuCtxSynchronize()), ExitedWithCode(CUDA_ERROR_NOT_INITIALIZED), "");
  EXPECT_EXIT(_exit(cuInit(0)), ExitedWithCode(CUDA_ERROR_NOT_INITIALIZED), "");
}

TEST(FreshProcess, MayHaveNoDevice) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT((setenv("TENUTO_DOUBLE_DEVICES", "0", 1), _exit(cuInit(0))), ExitedWithCode(CUDA_ERROR_NO_DEVICE), "");
}

TEST_F(Driver, AnotherProcessLoadsAnImageFromDisk) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  std::string path = testing::TempDir() + "kernel.cubin";
  // The child runs this test from its start, and finds the file.
  if (!std::ifstream(path)) std::ofstream(path) << compile(kEmptyKernel).cubin;
  std::ifstream file(path);
  std::string image(std::istreambuf_iterator<char>(file), {});
  CUmodule module;
  EXPECT_EXIT(_exit(cuModuleLoadData(&module, image.data())), ExitedWithCode(CUDA_SUCCESS), "");
}

TEST_F(Driver, RefusesDamagedAndNewerImages) {
  CUmodule module;
  CUfunction function;
  Compiled good = compile(kEmptyKernel), newer = compile(kEmptyKernel, "--gpu-architecture=sm_90");
  EXPECT_EQ(cuModuleLoadData(&module, newer.cubin.data()), CUDA_ERROR_NO_BINARY_FOR_GPU);
  EXPECT_EQ(cuModuleLoadData(&module, good.ptx.substr(0, 999).data()), CUDA_ERROR_INVALID_PTX);
  good.cubin[999] ^= 1;
  EXPECT_EQ(cuModuleLoadData(&module, good.cubin.data()), CUDA_ERROR_INVALID_IMAGE);
  EXPECT_OK(cuModuleLoadData(&module, good.ptx.data()));
  EXPECT_EQ(cuModuleGetFunction(&function, module, "other"), CUDA_ERROR_NOT_FOUND);
  EXPECT_OK(cuModuleGetFunction(&function, module, "kernel"));
  EXPECT_OK(cuModuleUnload(module));
  EXPECT_EQ(launch(function, 1, 1), CUDA_ERROR_INVALID_HANDLE);
}

TEST(Nvrtc, ReportsBadOptionsAndBadSource) {
  EXPECT_EQ(compile(kEmptyKernel, "--fast").result, NVRTC_ERROR_INVALID_OPTION);
  EXPECT_EQ(compile(kEmptyKernel, "--gpu-architecture=compute_80").cubin, "");
  Compiled broken = compile("extern \"C\" __global__ void kernel() {\n missing(); }");
  EXPECT_EQ(broken.result, NVRTC_ERROR_COMPILATION);
  EXPECT_THAT(broken.log, HasSubstr("test.cu:2"));
}

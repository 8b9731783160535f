// What the tests of the doubles share: a current context, a stream, and short ways to move data and run kernels.
#ifndef TENUTO_TESTS_CUDA_DOUBLES_FIXTURE_H
#define TENUTO_TESTS_CUDA_DOUBLES_FIXTURE_H

#include <cuda.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <nvrtc.h>

#include <string>
#include <vector>

#include "tests/cuda/doubles/control.h"

// All three libraries report success as 0.
#define EXPECT_OK(call) EXPECT_EQ(static_cast<int>(call), 0)

struct Compiled {
  nvrtcResult result;
  std::string log, cubin, ptx;
};

inline Compiled compile(const std::string &source, const char *option = "--gpu-architecture=sm_80") {
  nvrtcProgram program;
  EXPECT_OK(nvrtcCreateProgram(&program, source.c_str(), "test.cu", 0, nullptr, nullptr));
  auto output = [&](auto get_size, auto get) {
    size_t size = 0;
    EXPECT_OK(get_size(program, &size));
    std::string bytes(size, '?');
    EXPECT_OK(get(program, bytes.data()));
    return bytes;
  };
  Compiled compiled = {nvrtcCompileProgram(program, 1, &option), output(nvrtcGetProgramLogSize, nvrtcGetProgramLog),
                       output(nvrtcGetCUBINSize, nvrtcGetCUBIN), output(nvrtcGetPTXSize, nvrtcGetPTX)};
  EXPECT_OK(nvrtcDestroyProgram(&program));
  return compiled;
}

class Doubles : public testing::Test {
 protected:
  void SetUp() override {
    EXPECT_OK(cuInit(0));
    EXPECT_OK(cuDevicePrimaryCtxRetain(&context, 0));
    EXPECT_OK(cuDevicePrimaryCtxRetain(&other_context, 1));
    EXPECT_OK(cuCtxPushCurrent(context));
    EXPECT_OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  }

  void TearDown() override {
    EXPECT_OK(cuCtxSynchronize());
    tn_double_recover();
    EXPECT_OK(cuCtxPopCurrent(nullptr));
  }

  static CUdeviceptr allocate(size_t size) {
    CUdeviceptr address = 0;
    EXPECT_OK(cuMemAlloc(&address, size));
    return address;
  }

  static void *pointer(CUdeviceptr address) {
    return reinterpret_cast<void *>(address);  // NOLINT(performance-no-int-to-ptr)
  }

  template <class T = int>
  CUdeviceptr upload(const std::vector<T> &values) {
    CUdeviceptr address = allocate(values.size() * sizeof(T));
    EXPECT_OK(cuMemcpyHtoDAsync(address, values.data(), values.size() * sizeof(T), stream));
    return address;
  }

  template <class T = int>
  std::vector<T> download(CUdeviceptr address, size_t count = 1) {
    std::vector<T> values(count);
    EXPECT_OK(cuMemcpyDtoHAsync(values.data(), address, count * sizeof(T), stream));
    return values;
  }

  // `rest` goes on from the kernel's return type, and names it "kernel".
  static CUfunction kernel(const std::string &rest, const std::string &before = "") {
    Compiled compiled = compile(before + "\nextern \"C\" __global__ void " + rest);
    EXPECT_OK(compiled.result) << compiled.log;
    CUmodule module = nullptr;
    CUfunction function = nullptr;
    EXPECT_OK(cuModuleLoadData(&module, compiled.cubin.data()));
    EXPECT_OK(cuModuleGetFunction(&function, module, "kernel"));
    return function;
  }

  template <class... Parameters>
  CUresult launch(CUfunction function, unsigned blocks, unsigned threads, Parameters... parameters) {
    void *pointers[] = {static_cast<void *>(&parameters)..., nullptr};
    return cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, stream, pointers, nullptr);
  }

  // What the queued work ends in. The context is usable again afterwards.
  CUresult outcome() {
    CUresult result = cuStreamSynchronize(stream);
    tn_double_recover();
    return result;
  }

  CUcontext context = nullptr, other_context = nullptr;
  CUstream stream = nullptr;
};

#endif

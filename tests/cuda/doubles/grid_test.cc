#include <cmath>

#include "tests/cuda/doubles/fixture.h"

using testing::Each;
using testing::ElementsAre;
using testing::Not;
using Grid = Doubles;

constexpr char kWithBarrier[] = "#define BARRIER __syncthreads()", kWithoutBarrier[] = "#define BARRIER";

TEST_F(Grid, ABroadcastNeedsItsBarrier) {
  auto broadcast = [&](const char *barrier) {
    const char *source = R"(kernel(int *out) {
      static __shared__ int value;
      if (threadIdx.x == 0) value = 7;
      BARRIER;
      out[threadIdx.x] = value;
    })";
    CUdeviceptr out = allocate(64 * sizeof(int));
    EXPECT_OK(launch(kernel(source, barrier), 1, 64, out));
    return download(out, 64);
  };
  EXPECT_THAT(broadcast(kWithBarrier), Each(7));
  EXPECT_THAT(broadcast(kWithoutBarrier), Not(Each(7)));
}

TEST_F(Grid, AReductionNeedsItsBarrier) {
  auto sum = [&](const char *barrier) {
    const char *source = R"(__launch_bounds__(1024) kernel(double *total) {
      __shared__ double partial[32];
      double sum = threadIdx.x;
      #pragma unroll
      for (int step = 16; step; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
      if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = sum;
      BARRIER;
      if (threadIdx.x >= 32) return;
      sum = partial[threadIdx.x];
      for (int step = 16; step; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
      if (threadIdx.x == 5) atomicAdd(total, sum);
    })";
    CUdeviceptr total = upload<double>({0});
    EXPECT_OK(launch(kernel(source, barrier), 3, 1024, total));
    return download<double>(total)[0];
  };
  EXPECT_EQ(sum(kWithBarrier), 3 * 1023 * 512);
  EXPECT_TRUE(std::isnan(sum(kWithoutBarrier)));
}

TEST_F(Grid, SharedMemoryIsPoisonedForEachBlock) {
  CUdeviceptr out = allocate(3 * sizeof(int));
  const char *swap =
      "template <class T> __device__ T swap(T x) { __shared__ T s[2]; T old = s[1]; s[1] = x; return old; }";
  EXPECT_OK(launch(kernel("kernel(int *out) { out[blockIdx.x] = swap(1); }", swap), 3, 1, out));
  EXPECT_THAT(download(out, 3), Each(-1));
}

TEST_F(Grid, ShufflesKeepToTheirWidthAndPoisonAbsentLanes) {
  CUdeviceptr out = allocate(6 * sizeof(int));
  EXPECT_OK(launch(kernel("kernel(int *out) { out[threadIdx.x] = __shfl_sync(63, threadIdx.x, 2, 4); }"), 1, 6, out));
  EXPECT_THAT(download(out, 6), ElementsAre(2, 2, 2, 2, -1, -1));
}

TEST_F(Grid, DivergentBarriersFail) {
  for (const char *source : {"kernel() { if (threadIdx.x < 40) __syncthreads(); }",
                             "kernel() { if (threadIdx.x < 32) __syncthreads(); else __syncthreads(); }",
                             "kernel() { if (threadIdx.x) __shfl_sync(~0u, 1, 0); __syncthreads(); }"}) {
    EXPECT_OK(launch(kernel(source), 1, 64));
    EXPECT_EQ(outcome(), CUDA_ERROR_LAUNCH_FAILED) << source;
  }
}

TEST_F(Grid, EveryThreadOfThreeDimensionsRunsOnce) {
  CUfunction function = kernel(R"(kernel(int *out) {
    int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    out[((block * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x]++;
  })");
  CUdeviceptr out = upload(std::vector<int>(2520));
  void *parameters[] = {&out};
  EXPECT_OK(cuLaunchKernel(function, 2, 3, 4, 5, 7, 3, 0, stream, static_cast<void **>(parameters), nullptr));
  EXPECT_THAT(download(out, 2520), Each(1));
}

TEST_F(Grid, TakesAnyParametersAndHasTheDeviceFunctions) {
  struct Arguments {
    CUdeviceptr out;
    float x[40];
  };
  CUfunction function = kernel(R"(kernel(char c, const Arguments arguments, double d) {
    const float *x = arguments.x;
    unsigned bits;
    memcpy(&bits, x, sizeof bits);
    double results[] = {fma(d, 2.0, c), powf(x[0], x[1]), ldexp(hypot(d, 3.0), 1), exp(0.f) + sizeof(sqrt(1.f)),
                        1. * (bits == __float_as_uint(2)), 1. * __umul64hi(1ull << 63, 12) * __umulhi(1u << 31, 4)};
    memcpy(arguments.out, results, sizeof results);
  })",
                               "struct Arguments { double *__restrict__ out; float x[40]; };");
  CUdeviceptr out = allocate(6 * sizeof(double));
  EXPECT_OK(launch(function, 1, 1, char{1}, Arguments{out, {2, 3}}, 4.0));
  EXPECT_THAT(download<double>(out, 6), ElementsAre(9, 8, 10, 5, 1, 12));
}

TEST_F(Grid, OnlyItsDevicesLiveMemoryIsLegal) {
  int on_host = 0;
  CUdeviceptr own = allocate(7), freed = allocate(4);
  EXPECT_OK(cuCtxPushCurrent(other_context));
  CUdeviceptr foreign = allocate(4);
  EXPECT_OK(cuCtxPopCurrent(nullptr));
  EXPECT_OK(cuMemFree(freed));
  for (const char *source : {"kernel(int *p) { *p = 1; }", "kernel(int *p) { int x = 1; memcpy(p, &x, 4); }"}) {
    CUfunction store = kernel(source);
    EXPECT_OK(launch(store, 1, 1, own));
    EXPECT_OK(outcome());
    for (void *illegal : {pointer(own + 4), pointer(own - 4), pointer(freed), pointer(foreign), pointer(0),
                          static_cast<void *>(&on_host)}) {
      EXPECT_OK(launch(store, 1, 1, illegal));
      EXPECT_EQ(outcome(), CUDA_ERROR_ILLEGAL_ADDRESS);
    }
  }
}

TEST_F(Grid, StoresALargeReturnedStructure) {
  CUdeviceptr out = allocate(8 * sizeof(int));
  const char *make = "struct Large { int x[8]; }; __device__ Large make() { Large large = {}; return large; }";
  EXPECT_OK(launch(kernel("kernel(Large *out) { *out = make(); }", make), 1, 1, out));
  EXPECT_THAT(download(out, 8), Each(0));
}

TEST_F(Grid, ASubscriptStaysInsideItsSharedArray) {
  CUfunction function = kernel("kernel() { __shared__ int tile[32]; tile[threadIdx.x] = 1; }");
  EXPECT_OK(launch(function, 1, 32));
  EXPECT_OK(outcome());
  EXPECT_OK(launch(function, 1, 33));
  EXPECT_EQ(outcome(), CUDA_ERROR_ILLEGAL_ADDRESS);
}

TEST_F(Grid, AVectorLoadHasToBeAligned) {
  CUfunction function = kernel("kernel(int *p) { Vector v = *(const Vector *)p; p[0] = v.x[3]; }",
                               "struct __align__(16) Vector { int x[4]; };");
  CUdeviceptr data = upload({1, 2, 3, 4, 5, 6});
  EXPECT_OK(launch(function, 1, 1, data));
  EXPECT_THAT(download(data), ElementsAre(4));
  EXPECT_OK(launch(function, 1, 1, data + 8));
  EXPECT_EQ(outcome(), CUDA_ERROR_MISALIGNED_ADDRESS);
}

TEST_F(Grid, LaunchesKeepToTheLimits) {
  CUfunction bounded = kernel("__launch_bounds__(2 * (32 + 32)) kernel() {}"), unbounded = kernel("kernel() {}");
  EXPECT_OK(launch(bounded, 1, 128));
  EXPECT_EQ(launch(bounded, 1, 129), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(launch(unbounded, 1, 1025), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(launch(unbounded, 0, 1), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuLaunchKernel(unbounded, 1, 65536, 1, 1, 1, 1, 0, stream, nullptr, nullptr), CUDA_ERROR_INVALID_VALUE);
}

TEST_F(Grid, InjectedFailuresComeAtOnceOrStick) {
  CUfunction function = kernel("kernel() {}");
  int64_t launches = tn_double_count(TN_DOUBLE_LAUNCHES);
  tn_double_fail_next_launch(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
  EXPECT_EQ(launch(function, 1, 1), CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
  tn_double_fail_next_kernel(CUDA_ERROR_LAUNCH_FAILED);
  EXPECT_OK(launch(function, 1, 1));
  EXPECT_EQ(cuCtxSynchronize(), CUDA_ERROR_LAUNCH_FAILED);
  EXPECT_EQ(launch(function, 1, 1), CUDA_ERROR_LAUNCH_FAILED);
  EXPECT_EQ(tn_double_count(TN_DOUBLE_LAUNCHES), launches + 1);
  tn_double_recover();
}

TEST_F(Grid, DynamicSharedMemoryHasTheLaunchsSizeAndMuchHasToBeAskedFor) {
  CUfunction function = kernel(R"(kernel(int *out) {
    extern __shared__ __align__(16) int values[];
    values[threadIdx.x] = threadIdx.x;
    __syncthreads();
    out[threadIdx.x] = values[2 - threadIdx.x];
  })");
  CUdeviceptr out = allocate(3 * sizeof(int));
  void *parameters[] = {&out};
  auto launch_with = [&](unsigned bytes) {
    return cuLaunchKernel(function, 1, 1, 1, 3, 1, 1, bytes, stream, static_cast<void **>(parameters), nullptr);
  };
  EXPECT_OK(launch_with(8));
  EXPECT_EQ(outcome(), CUDA_ERROR_ILLEGAL_ADDRESS);
  EXPECT_EQ(launch_with(60000), CUDA_ERROR_INVALID_VALUE);
  EXPECT_OK(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 60000));
  EXPECT_OK(launch_with(60000));
  EXPECT_THAT(download(out, 3), ElementsAre(2, 1, 0));
}

TEST_F(Grid, AWarpVotesAndMatches) {
  CUdeviceptr out = allocate(4 * sizeof(int));
  const char *source = R"(kernel(int *out) {
    out[threadIdx.x] = __ballot_sync(15, threadIdx.x > 0) * 100 + __match_any_sync(15, threadIdx.x % 2);
  })";
  EXPECT_OK(launch(kernel(source), 1, 4, out));
  EXPECT_THAT(download(out, 4), ElementsAre(1405, 1410, 1405, 1410));
}

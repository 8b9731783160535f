#include <cublas_v2.h>

#include <complex>

#include "tests/cuda/doubles/fixture.h"

using testing::ElementsAre;
using testing::Not;

class Cublas : public Doubles {
 protected:
  void SetUp() override {
    Doubles::SetUp();
    EXPECT_OK(cublasCreate(&handle));
    EXPECT_OK(cublasSetStream(handle, stream));
  }

  void TearDown() override {
    EXPECT_OK(cublasDestroy(handle));
    Doubles::TearDown();
  }

  // Of two 1×1 matrices, each stored as a T.
  template <class Scale, class T>
  T product(T a, T b, cudaDataType type, cublasComputeType_t compute, cublasOperation_t operation = CUBLAS_OP_N) {
    Scale one = 1, zero = 0;
    CUdeviceptr c = allocate(sizeof(T));
    EXPECT_OK(cublasGemmEx(handle, operation, CUBLAS_OP_N, 1, 1, 1, &one, pointer(upload<T>({a})), type, 1,
                           pointer(upload<T>({b})), type, 1, &zero, pointer(c), type, 1, compute, CUBLAS_GEMM_DEFAULT));
    return download<T>(c)[0];
  }

  cublasHandle_t handle = nullptr;
};

TEST_F(Cublas, AWrongLeadingDimensionIsCaught) {
  CUdeviceptr a = upload<float>({1, 2, 0, 3, 4, 0}), b = upload<float>({1, 10}), c = allocate(8);
  auto multiply = [&](int lda, cublasComputeType_t compute = CUBLAS_COMPUTE_32F) {
    float one = 1, zero = 0;
    return cublasGemmEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, 2, 1, 2, &one, pointer(a), CUDA_R_32F, lda, pointer(b),
                        CUDA_R_32F, 2, &zero, pointer(c), CUDA_R_32F, 2, compute, CUBLAS_GEMM_DEFAULT);
  };
  EXPECT_OK(multiply(3));
  EXPECT_THAT(download<float>(c, 2), ElementsAre(31, 42));
  EXPECT_OK(multiply(2));
  EXPECT_THAT(download<float>(c, 2), Not(ElementsAre(31, 42)));
  EXPECT_EQ(multiply(1), CUBLAS_STATUS_INVALID_VALUE);
  EXPECT_OK(multiply(5));
  EXPECT_EQ(outcome(), CUDA_ERROR_ILLEGAL_ADDRESS);
  EXPECT_EQ(multiply(3, CUBLAS_COMPUTE_64F), CUBLAS_STATUS_NOT_SUPPORTED);
}

TEST_F(Cublas, BatchesTransposesAndScalesFromTheDevice) {
  CUdeviceptr a = upload<double>({1, 2, 3, 4}), b = upload<double>({1, 0, 0, 1, 0, 1, 0, 0});
  CUdeviceptr c = upload(std::vector<double>(8, 1)), scalars = upload<double>({10, 5});
  EXPECT_OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
  EXPECT_OK(cublasGemmStridedBatchedEx(handle, CUBLAS_OP_T, CUBLAS_OP_T, 2, 2, 2, pointer(scalars), pointer(a),
                                       CUDA_R_64F, 2, 0, pointer(b), CUDA_R_64F, 2, 4, pointer(scalars + 8), pointer(c),
                                       CUDA_R_64F, 2, 4, 2, CUBLAS_COMPUTE_64F, CUBLAS_GEMM_DEFAULT));
  EXPECT_THAT(download<double>(c, 8), ElementsAre(15, 35, 25, 45, 5, 5, 15, 35));
}

TEST_F(Cublas, HasHalfAndComplexTypes) {
  using C32 = std::complex<float>;
  using C64 = std::complex<double>;
  EXPECT_EQ((product<float, uint16_t>(0x4000, 0x4200, CUDA_R_16F, CUBLAS_COMPUTE_32F)), 0x4600);  // 2 * 3
  EXPECT_EQ((product<float, uint16_t>(0x4000, 0x4040, CUDA_R_16BF, CUBLAS_COMPUTE_32F)), 0x40c0);
  EXPECT_EQ(product<C32>(C32(1, 2), C32(3, 4), CUDA_C_32F, CUBLAS_COMPUTE_32F), C32(-5, 10));
  EXPECT_EQ(product<C64>(C64(1, 2), C64(3, 4), CUDA_C_64F, CUBLAS_COMPUTE_64F, CUBLAS_OP_C), C64(11, -2));
}

TEST_F(Cublas, Tf32RoundsItsInputs) {
  float x = 1 + 0x1p-10F + 0x1p-12F, rounded = 1 + 0x1p-10F;
  EXPECT_EQ(product<float>(x, 1.F, CUDA_R_32F, CUBLAS_COMPUTE_32F), x);
  EXPECT_EQ(product<float>(x, 1.F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32), rounded);
  EXPECT_OK(cublasSetMathMode(handle, CUBLAS_TF32_TENSOR_OP_MATH));
  EXPECT_EQ(product<float>(x, 1.F, CUDA_R_32F, CUBLAS_COMPUTE_32F), rounded);
}

TEST_F(Cublas, AHandleBelongsToItsDevice) {
  EXPECT_OK(cuCtxPushCurrent(other_context));
  EXPECT_EQ(cublasSetStream(handle, nullptr), CUBLAS_STATUS_EXECUTION_FAILED);
  EXPECT_OK(cuCtxPopCurrent(nullptr));
}

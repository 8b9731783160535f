// The arithmetic of the doubles of cuBLAS and cuBLASLt: C = alpha op(A) op(B) + beta C, on batches of column-major
// matrices.
#ifndef TENUTO_TESTS_CUDA_DOUBLES_GEMM_H
#define TENUTO_TESTS_CUDA_DOUBLES_GEMM_H

#include <cublas_v2.h>
#include <cuda.h>

#include <complex>
#include <optional>

namespace doubles {

using Number = std::complex<double>;  // holds an element of any type exactly

struct Matrix {
  const char *data;
  cudaDataType type;
  cublasOperation_t operation;
  int64_t rows, columns;  // as stored
  int64_t leading_dimension, batch_stride;
};

struct Gemm {
  Matrix a, b, c;
  int64_t depth, batches;
  cublasComputeType_t compute;
  Matrix addend = {};          // if it has data, it is read in place of c
  const char *bias = nullptr;  // an element for each row of c
};

// The type of alpha and beta, if the manual's table has this combination.
std::optional<cudaDataType> scale_type(cublasComputeType_t compute, cudaDataType input, cudaDataType output);

int64_t size_of(cudaDataType type);
Number load(const void *element, cudaDataType type);
void store(void *element, cudaDataType type, Number value);

// Runs as a task of the context.
CUresult multiply(const Gemm &gemm, Number alpha, Number beta, CUcontext context);

}  // namespace doubles

#endif

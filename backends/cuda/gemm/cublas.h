// Matrix products through cuBLAS and cuBLASLt, for a device that has been entered.
#ifndef TENUTO_BACKENDS_CUDA_GEMM_CUBLAS_H
#define TENUTO_BACKENDS_CUDA_GEMM_CUBLAS_H

#include "backends/cuda/runtime/device.h"

// A strided batch of matrices, which lie by rows if the form is CUBLAS_OP_N, and else by columns.
typedef struct {
  char *data;
  cublasOperation_t form;
  int leading;
  int64_t stride;  // in elements, like `leading`
} tn_gemm_operand;

// c[m, n] = alpha a[m, k] b[k, n] + beta c, where c lies by rows. The coefficients are those of a tn_contraction.
typedef struct {
  int m, n, k, batch;
  tn_dtype input, output;
  bool allows_tf32;
  const void *alpha, *beta;
  tn_gemm_operand operands[TN_FACTOR_COUNT];
} tn_gemm;

tensor_status tn_cublas_gemm(tn_gpu *gpu, const tn_gemm *gemm);

// What cuBLASLt adds as it writes a single real product. Both have c's dtype, and either may be NULL.
typedef struct {
  const char *bias;      // n adjacent elements
  const char *residual;  // a matrix that lies by rows, for a product with no beta
  int residual_leading;
} tn_gemm_addends;

// Does nothing, and leaves `is_done` false, if cuBLASLt has no algorithm for it.
tensor_status tn_cublaslt_gemm(tn_gpu *gpu, const tn_gemm *gemm, tn_gemm_addends addends, bool *is_done);

// ---- What those two share ----

tensor_status tn_cublas_status(cublasStatus_t status);
cudaDataType tn_cuda_type(tn_dtype dtype);
cublasComputeType_t tn_compute_type(const tn_gemm *gemm);
const void *tn_one_for(const tn_gemm *gemm), *tn_zero_for(const tn_gemm *gemm);

#endif

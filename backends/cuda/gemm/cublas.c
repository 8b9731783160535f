#include "backends/cuda/gemm/cublas.h"

#include "backends/cuda/runtime/allocator.h"
#include "backends/cuda/runtime/primitives.h"

tensor_status tn_cublas_status(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return TENSOR_OK;
  return tn_fail(status == CUBLAS_STATUS_ALLOC_FAILED ? TENSOR_ERROR_MEMORY : TENSOR_ERROR_DEVICE, "cuBLAS failed: %s",
                 tn_nvidia.cublasGetStatusString(status));
}

// It has the size that NVIDIA advises, and is never freed, so a CUDA graph may keep its address.
static tensor_status give_workspace(tn_gpu *gpu) {
  size_t bytes = (size_t)(gpu->architecture >= 90 ? 32 : 4) << 20;
  if (!gpu->workspace) {
    CUdeviceptr block = 0;
    TN_TRY(TN_MAKING_ROOM(gpu, TN_DRIVER(cuMemAlloc, &block, bytes)));
    gpu->workspace = (void *)block;  // NOLINT(performance-no-int-to-ptr)
    gpu->workspace_bytes = bytes;
  }
  return tn_cublas_status(tn_nvidia.cublasSetWorkspace(gpu->cublas, gpu->workspace, bytes));
}

static tensor_status make_handle(tn_gpu *gpu) {
  TN_TRY(tn_load_cublas());
  cublasHandle_t handle = NULL;
  // It reports a full device under more than one status.
  if (tn_nvidia.cublasCreate(&handle) != CUBLAS_STATUS_SUCCESS) {
    tn_empty_cache(gpu);
    TN_TRY(tn_cublas_status(tn_nvidia.cublasCreate(&handle)));
  }
  gpu->cublas = handle;
  return TENSOR_OK;
}

tensor_status tn_start_cublas(tn_gpu *gpu) {
  if (!gpu->cublas) TN_TRY(make_handle(gpu));
  cublasHandle_t handle = gpu->cublas;
  CUstream stream = tn_stream(gpu);
  if (gpu->cublas_stream == stream) return TENSOR_OK;
  gpu->cublas_stream = NULL;
  TN_TRY(tn_cublas_status(tn_nvidia.cublasSetStream(handle, stream)));
  TN_TRY(give_workspace(gpu));  // which setting the stream takes away
  // Half floats are summed in float32 all the way.
  TN_TRY(tn_cublas_status(tn_nvidia.cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION)));
  gpu->cublas_stream = stream;
  return TENSOR_OK;
}

cudaDataType tn_cuda_type(tn_dtype dtype) {
  static const cudaDataType types[TN_DTYPE_COUNT] = {[TN_F16] = CUDA_R_16F, [TN_BF16] = CUDA_R_16BF,
                                                     [TN_F32] = CUDA_R_32F, [TN_F64] = CUDA_R_64F,
                                                     [TN_C64] = CUDA_C_32F, [TN_C128] = CUDA_C_64F};
  return types[dtype];
}

static bool is_wide(const tn_gemm *gemm) { return tn_real_dtype(gemm->input) == TN_F64; }

cublasComputeType_t tn_compute_type(const tn_gemm *gemm) {
  if (is_wide(gemm)) return CUBLAS_COMPUTE_64F;
  return gemm->allows_tf32 && !tn_is_half(gemm->input) ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

static const alignas(16) float narrow[2][2] = {{0}, {1}};
static const alignas(16) double wide[2][2] = {{0}, {1}};

const void *tn_one_for(const tn_gemm *gemm) { return is_wide(gemm) ? (const void *)wide[1] : narrow[1]; }
const void *tn_zero_for(const tn_gemm *gemm) { return is_wide(gemm) ? (const void *)wide[0] : narrow[0]; }

// cuBLAS is column-major, so it is asked for the transpose of c, which is that of b times that of a.
static cublasStatus_t multiply(cublasHandle_t handle, const tn_gemm *gemm) {
  const tn_gemm_operand *a = &gemm->operands[TN_A], *b = &gemm->operands[TN_B], *c = &gemm->operands[TN_C];
  const void *alpha = gemm->alpha ?: tn_one_for(gemm), *beta = gemm->beta ?: tn_zero_for(gemm);
  cudaDataType in = tn_cuda_type(gemm->input), out = tn_cuda_type(gemm->output);
  if (gemm->batch == 1) {
    return tn_nvidia.cublasGemmEx(handle, b->form, a->form, gemm->n, gemm->m, gemm->k, alpha, b->data, in, b->leading,
                                  a->data, in, a->leading, beta, c->data, out, c->leading, tn_compute_type(gemm),
                                  CUBLAS_GEMM_DEFAULT);
  }
  return tn_nvidia.cublasGemmStridedBatchedEx(handle, b->form, a->form, gemm->n, gemm->m, gemm->k, alpha, b->data, in,
                                              b->leading, b->stride, a->data, in, a->leading, a->stride, beta, c->data,
                                              out, c->leading, c->stride, gemm->batch, tn_compute_type(gemm),
                                              CUBLAS_GEMM_DEFAULT);
}

tensor_status tn_cublas_gemm(tn_gpu *gpu, const tn_gemm *gemm) {
  TN_TRY(tn_start_cublas(gpu));
  return TN_MAKING_ROOM(gpu, tn_cublas_status(multiply(gpu->cublas, gemm)));
}

// cuBLAS's entry points, and their rules.
#include <algorithm>
#include <mutex>
#include <optional>
#include <set>

#include "tests/cuda/doubles/gemm.h"
#include "tests/cuda/doubles/lapack.h"
#include "tests/cuda/doubles/services.h"

using namespace doubles;

struct cublasContext {
  CUcontext context;
  CUstream stream = nullptr;
  bool allows_tf32 = false, scalars_on_device = false, has_workspace = false;
};

namespace {

std::mutex mutex;

// Never destroyed, since calls may come during exit.
std::set<cublasHandle_t> &handles() {
  static auto *live = new std::set<cublasHandle_t>;
  return *live;
}

// Runs the body of an entry point under the lock. The handle's context has to be the current one.
template <class Body>
cublasStatus_t entry(cublasHandle_t handle, const Body &body) {
  CUcontext current;
  if (cuCtxGetCurrent(&current) != CUDA_SUCCESS) return CUBLAS_STATUS_NOT_INITIALIZED;
  std::lock_guard lock(mutex);
  if (!handles().count(handle)) return CUBLAS_STATUS_NOT_INITIALIZED;
  return handle->context == current ? body() : CUBLAS_STATUS_EXECUTION_FAILED;
}

// Takes the size of op(matrix).
Matrix describe(const void *data, cudaDataType type, cublasOperation_t operation, int rows, int columns, int leading,
                int64_t stride) {
  if (operation != CUBLAS_OP_N) std::swap(rows, columns);
  return {static_cast<const char *>(data), type, operation, rows, columns, leading, stride};
}

bool is_valid(const Matrix &matrix) {
  return matrix.operation <= CUBLAS_OP_C && matrix.rows >= 0 && matrix.columns >= 0 &&
         matrix.leading_dimension >= std::max<int64_t>(1, matrix.rows) &&
         reinterpret_cast<uintptr_t>(matrix.data) % size_of(matrix.type) == 0;
}

// Scalars on the host are read now, and those on the device when the task runs.
Task gemm_task(const cublasContext &handle, const Gemm &gemm, const void *alpha, const void *beta, cudaDataType scale) {
  CUcontext context = handle.context;
  if (!handle.scalars_on_device) {
    return [=, alpha = load(alpha, scale), beta = load(beta, scale)] { return multiply(gemm, alpha, beta, context); };
  }
  return [=] {
    for (const void *scalar : {alpha, beta}) {
      if (!reach(context, reinterpret_cast<uintptr_t>(scalar), size_of(scale))) return CUDA_ERROR_ILLEGAL_ADDRESS;
    }
    return multiply(gemm, load(alpha, scale), load(beta, scale), context);
  };
}

}  // namespace

cublasStatus_t cublasCreate_v2(cublasHandle_t *handle) {
  CUcontext context;
  if (!handle || cuCtxGetCurrent(&context) != CUDA_SUCCESS || !context) return CUBLAS_STATUS_NOT_INITIALIZED;
  std::lock_guard lock(mutex);
  *handle = new cublasContext{context};
  handles().insert(*handle);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
  return entry(handle, [&] {
    cuCtxSynchronize();
    handles().erase(handle);
    delete handle;
    return CUBLAS_STATUS_SUCCESS;
  });
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
  return entry(handle, [&] {
    handle->stream = stream;
    handle->has_workspace = false;
    return CUBLAS_STATUS_SUCCESS;
  });
}

cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void *workspace, size_t) {
  return entry(handle, [&] {
    handle->has_workspace = workspace != nullptr;
    return reinterpret_cast<uintptr_t>(workspace) % 256 ? CUBLAS_STATUS_INVALID_VALUE : CUBLAS_STATUS_SUCCESS;
  });
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  return entry(handle, [&] {
    unsigned plain = mode & ~CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
    if (plain > CUBLAS_TF32_TENSOR_OP_MATH) return CUBLAS_STATUS_INVALID_VALUE;
    handle->allows_tf32 = plain == CUBLAS_TF32_TENSOR_OP_MATH;
    return CUBLAS_STATUS_SUCCESS;
  });
}

cublasStatus_t cublasSetPointerMode_v2(cublasHandle_t handle, cublasPointerMode_t mode) {
  return entry(handle, [&] {
    if (mode != CUBLAS_POINTER_MODE_HOST && mode != CUBLAS_POINTER_MODE_DEVICE) return CUBLAS_STATUS_INVALID_VALUE;
    handle->scalars_on_device = mode == CUBLAS_POINTER_MODE_DEVICE;
    return CUBLAS_STATUS_SUCCESS;
  });
}

const char *cublasGetStatusString(cublasStatus_t status) {
  switch (status) {
    case CUBLAS_STATUS_SUCCESS: return "the operation completed successfully";
    case CUBLAS_STATUS_NOT_INITIALIZED: return "the library was not initialized";
    case CUBLAS_STATUS_INVALID_VALUE: return "an unsupported value or parameter was passed to the function";
    case CUBLAS_STATUS_EXECUTION_FAILED: return "the function failed to launch on the GPU";
    case CUBLAS_STATUS_NOT_SUPPORTED: return "the requested functionality is not supported";
    default: return "<unknown>";
  }
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t a_operation,
                                          cublasOperation_t b_operation, int m, int n, int k, const void *alpha,
                                          const void *a, cudaDataType a_type, int lda, long long a_stride,
                                          const void *b, cudaDataType b_type, int ldb, long long b_stride,
                                          const void *beta, void *c, cudaDataType c_type, int ldc, long long c_stride,
                                          int batches, cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
  return entry(handle, [&] {
    std::optional<cudaDataType> scale = scale_type(compute, a_type, c_type);
    if (!scale || a_type != b_type) return CUBLAS_STATUS_NOT_SUPPORTED;
    if (algorithm != CUBLAS_GEMM_DEFAULT && algorithm != CUBLAS_GEMM_DEFAULT_TENSOR_OP)
      return CUBLAS_STATUS_NOT_SUPPORTED;
    Gemm gemm = {describe(a, a_type, a_operation, m, k, lda, a_stride),
                 describe(b, b_type, b_operation, k, n, ldb, b_stride),
                 describe(c, c_type, CUBLAS_OP_N, m, n, ldc, c_stride),
                 k,
                 batches,
                 handle->allows_tf32 && compute == CUBLAS_COMPUTE_32F ? CUBLAS_COMPUTE_32F_FAST_TF32 : compute};
    if (!is_valid(gemm.a) || !is_valid(gemm.b) || !is_valid(gemm.c) || batches < 0) return CUBLAS_STATUS_INVALID_VALUE;
    if (m == 0 || n == 0 || batches == 0) return CUBLAS_STATUS_SUCCESS;
    bool outputs_overlap = batches > 1 && std::abs(c_stride) < m;
    if (!alpha || !beta || outputs_overlap) return CUBLAS_STATUS_INVALID_VALUE;

    if (!handle->has_workspace) allocate_in_order(handle->stream);
    if (submit(handle->stream, gemm_task(*handle, gemm, alpha, beta, *scale))) return CUBLAS_STATUS_EXECUTION_FAILED;
    count(TN_DOUBLE_GEMMS);
    return CUBLAS_STATUS_SUCCESS;
  });
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t a_operation, cublasOperation_t b_operation, int m,
                            int n, int k, const void *alpha, const void *a, cudaDataType a_type, int lda, const void *b,
                            cudaDataType b_type, int ldb, const void *beta, void *c, cudaDataType c_type, int ldc,
                            cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
  return cublasGemmStridedBatchedEx(handle, a_operation, b_operation, m, n, k, alpha, a, a_type, lda, 0, b, b_type, ldb,
                                    0, beta, c, c_type, ldc, 0, 1, compute, algorithm);
}

// ---- Solvers, in the forms that the plug-in uses ----

namespace {

cublasStatus_t queue(cublasHandle_t handle, bool is_valid, const std::function<void(const Memory &)> &task) {
  return entry(handle, [&] {
    if (!is_valid) return CUBLAS_STATUS_INVALID_VALUE;
    return Memory::submit_on(handle->context, handle->stream, task) ? CUBLAS_STATUS_EXECUTION_FAILED
                                                                    : CUBLAS_STATUS_SUCCESS;
  });
}

// A 0 on the diagonal is divided by, and not reported.
void trsm(const Memory &memory, cudaDataType type, bool is_upper, bool is_unit, int n, int k, const void *a, int lda,
          void *b, int ldb) {
  std::vector<Number> triangle = memory.read(a, type, n, n, lda), x = memory.read(b, type, n, k, ldb);
  for (Number *column = x.data(); column < x.data() + x.size(); column += n) {
    for (int step = 0; step < n; step++) {
      int i = is_upper ? n - 1 - step : step;
      for (int j = is_upper ? i + 1 : 0; j < (is_upper ? n : i); j++) column[i] -= triangle[i + j * n] * column[j];
      if (!is_unit) column[i] /= triangle[i + i * n];
    }
  }
  memory.write(x, b, type, n, ldb);
}

}  // namespace

#define TRSM_FORM                                                                                   \
  cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t fill, cublasOperation_t operation, \
      cublasDiagType_t diagonal, int n, int k
#define IS_PLAIN_TRSM(type) \
  (side == CUBLAS_SIDE_LEFT && operation == CUBLAS_OP_N && load(alpha, type) == 1.0 && lda >= n && ldb >= n)
#define TRSM(type, a, b) \
  trsm(memory, type, fill == CUBLAS_FILL_MODE_UPPER, diagonal == CUBLAS_DIAG_UNIT, n, k, a, lda, b, ldb)
// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
#define DEFINE(X, T, R, type, real)                                                                                    \
  cublasStatus_t cublas##X##getrfBatched(cublasHandle_t handle, int n, T *const a[], int lda, int *pivots, int *info,  \
                                         int batch) {                                                                  \
    return queue(handle, lda >= n, [=](const Memory &memory) {                                                         \
      for (int64_t i = 0; i < batch; i++) getrf(memory, n, n, type, *memory.at(a + i), lda, pivots + i * n, info + i); \
    });                                                                                                                \
  }                                                                                                                    \
  cublasStatus_t cublas##X##trsm_v2(TRSM_FORM, const T *alpha, const T *a, int lda, T *b, int ldb) {                   \
    return queue(handle, IS_PLAIN_TRSM(type), [=](const Memory &memory) { TRSM(type, a, b); });                        \
  }                                                                                                                    \
  cublasStatus_t cublas##X##trsmBatched(TRSM_FORM, const T *alpha, const T *const a[], int lda, T *const b[], int ldb, \
                                        int batch) {                                                                   \
    return queue(handle, IS_PLAIN_TRSM(type), [=](const Memory &memory) {                                              \
      for (int i = 0; i < batch; i++) TRSM(type, *memory.at(a + i), *memory.at(b + i));                                \
    });                                                                                                                \
  }
// NOLINTEND(bugprone-macro-parentheses)
FOR_EACH_TYPE(DEFINE)

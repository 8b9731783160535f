// cuBLASLt's entry points, and their rules, for single column-major products with the default epilogue or a bias.
#include <cublasLt.h>

#include <cstring>
#include <map>
#include <mutex>
#include <optional>

#include "tests/cuda/doubles/gemm.h"
#include "tests/cuda/doubles/services.h"

using namespace doubles;

namespace {

enum { A, B, C, D, kMatrices };

struct Handle {
  CUcontext context;
};

struct Layout {
  cudaDataType type;
  int64_t rows, columns, leading;
};

struct Operation {
  cublasComputeType_t compute;
  cudaDataType scale;
  int32_t forms[2] = {CUBLAS_OP_N, CUBLAS_OP_N};
  uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const char *bias = nullptr;
};

struct Preference {
  uint64_t workspace_bytes = 0;
  uint32_t schemes = CUBLASLT_REDUCTION_SCHEME_MASK, alignments[kMatrices] = {256, 256, 256, 256};
};

// It needs all the alignment and the workspace that it was offered, and suits only the sizes that it was chosen for.
struct Algorithm {
  uint64_t workspace_bytes;
  int64_t m, n, k;
  uint32_t alignments[kMatrices], bias_alignment;
};

static_assert(sizeof(Algorithm) <= sizeof(cublasLtMatmulAlgo_t));

std::mutex mutex;

// Never destroyed, since calls may come during exit.
template <class T>
std::map<const void *, T *> &live() {
  static auto *objects = new std::map<const void *, T *>;
  return *objects;
}

template <class T>
T *find(const void *pointer) {
  std::lock_guard lock(mutex);
  auto found = live<T>().find(pointer);
  return found == live<T>().end() ? nullptr : found->second;
}

template <class T, class Pointer>
cublasStatus_t create(Pointer *pointer, const T &value) {
  if (!pointer) return CUBLAS_STATUS_INVALID_VALUE;
  std::lock_guard lock(mutex);
  T *made = new T(value);
  live<T>()[made] = made;
  *pointer = reinterpret_cast<Pointer>(made);
  return CUBLAS_STATUS_SUCCESS;
}

template <class T>
cublasStatus_t destroy(const void *pointer) {
  T *object = find<T>(pointer);
  if (!object) return CUBLAS_STATUS_INVALID_VALUE;
  std::lock_guard lock(mutex);
  live<T>().erase(pointer);
  delete object;
  return CUBLAS_STATUS_SUCCESS;
}

template <class T>
cublasStatus_t set(T &field, const void *value, size_t size) {
  if (!value || size != sizeof field) return CUBLAS_STATUS_INVALID_VALUE;
  memcpy(static_cast<void *>(&field), value, size);
  return CUBLAS_STATUS_SUCCESS;
}

uint32_t alignment_of(const void *pointer) {
  uintptr_t bits = reinterpret_cast<uintptr_t>(pointer) | 256;
  return bits & -bits;
}

// Fills in all of the product but its addresses.
cublasStatus_t describe(cublasLtHandle_t handle, const Operation *operation,
                        const cublasLtMatrixLayout_t (&given)[kMatrices], Gemm &gemm) {
  CUcontext current = nullptr;
  if (!find<Handle>(handle) || cuCtxGetCurrent(&current) != CUDA_SUCCESS) return CUBLAS_STATUS_NOT_INITIALIZED;
  if (find<Handle>(handle)->context != current) return CUBLAS_STATUS_EXECUTION_FAILED;
  if (!operation) return CUBLAS_STATUS_INVALID_VALUE;
  Matrix matrices[kMatrices];
  for (int i = 0; i < kMatrices; i++) {
    const Layout *layout = find<Layout>(given[i]);
    if (!layout || layout->leading < layout->rows) return CUBLAS_STATUS_INVALID_VALUE;
    auto form = i < C ? static_cast<cublasOperation_t>(operation->forms[i]) : CUBLAS_OP_N;
    matrices[i] = {nullptr, layout->type, form, layout->rows, layout->columns, layout->leading, 0};
  }
  auto rows = [&](int i) { return matrices[i].operation == CUBLAS_OP_N ? matrices[i].rows : matrices[i].columns; };
  auto columns = [&](int i) { return matrices[i].rows + matrices[i].columns - rows(i); };
  if (rows(A) != rows(D) || columns(A) != rows(B) || columns(B) != columns(D) || rows(C) != rows(D) ||
      columns(C) != columns(D)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  bool has_bias = operation->epilogue == CUBLASLT_EPILOGUE_BIAS;
  bool is_complex = operation->scale == CUDA_C_32F || operation->scale == CUDA_C_64F;
  if (scale_type(operation->compute, matrices[A].type, matrices[D].type) != operation->scale ||
      matrices[A].type != matrices[B].type || matrices[C].type != matrices[D].type ||
      (has_bias ? is_complex : operation->epilogue != CUBLASLT_EPILOGUE_DEFAULT)) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  gemm = {matrices[A], matrices[B], matrices[D], columns(A), 1, operation->compute, matrices[C]};
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace

cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle) {
  CUcontext context;
  if (cuCtxGetCurrent(&context) != CUDA_SUCCESS || !context) return CUBLAS_STATUS_NOT_INITIALIZED;
  return create(handle, Handle{context});
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *layout, cudaDataType type, uint64_t rows,
                                          uint64_t columns, int64_t leading) {
  return create(layout, Layout{type, static_cast<int64_t>(rows), static_cast<int64_t>(columns), leading});
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *operation, cublasComputeType_t compute,
                                        cudaDataType_t scale) {
  return create(operation, Operation{compute, scale});
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *wanted) {
  return create(wanted, Preference{});
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) { return destroy<Layout>(layout); }
cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation) { return destroy<Operation>(operation); }
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t wanted) {
  return destroy<Preference>(wanted);
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t given, cublasLtMatmulDescAttributes_t attribute,
                                              const void *value, size_t size) {
  auto *operation = find<Operation>(given);
  if (!operation) return CUBLAS_STATUS_INVALID_VALUE;
  switch (attribute) {
    case CUBLASLT_MATMUL_DESC_TRANSA: return set(operation->forms[A], value, size);
    case CUBLASLT_MATMUL_DESC_TRANSB: return set(operation->forms[B], value, size);
    case CUBLASLT_MATMUL_DESC_EPILOGUE: return set(operation->epilogue, value, size);
    case CUBLASLT_MATMUL_DESC_BIAS_POINTER: return set(operation->bias, value, size);
    default: return CUBLAS_STATUS_NOT_SUPPORTED;
  }
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t given,
                                                    cublasLtMatmulPreferenceAttributes_t attribute, const void *value,
                                                    size_t size) {
  auto *wanted = find<Preference>(given);
  if (!wanted) return CUBLAS_STATUS_INVALID_VALUE;
  switch (attribute) {
    case CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES: return set(wanted->workspace_bytes, value, size);
    case CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK: return set(wanted->schemes, value, size);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES: return set(wanted->alignments[A], value, size);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES: return set(wanted->alignments[B], value, size);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES: return set(wanted->alignments[C], value, size);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES: return set(wanted->alignments[D], value, size);
    default: return CUBLAS_STATUS_NOT_SUPPORTED;
  }
}

// The real one may find nothing for a valid problem. This one finds nothing for a bias that is not aligned to 4 bytes.
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t given,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int requested,
                                              cublasLtMatmulHeuristicResult_t results[], int *found) {
  const Operation *operation = find<Operation>(given);
  const Preference *wanted = find<Preference>(preference);
  Gemm gemm;
  if (cublasStatus_t status = describe(handle, operation, {a, b, c, d}, gemm)) return status;
  if (!wanted || requested < 1 || !results || !found) return CUBLAS_STATUS_INVALID_VALUE;
  Algorithm algorithm = {wanted->workspace_bytes,      gemm.c.rows, gemm.c.columns, gemm.depth, {},
                         alignment_of(operation->bias)};
  if (algorithm.bias_alignment < 4) return CUBLAS_STATUS_NOT_SUPPORTED;
  memcpy(algorithm.alignments, wanted->alignments, sizeof algorithm.alignments);
  *results = {};
  memcpy(&results->algo, &algorithm, sizeof algorithm);
  results->workspaceSize = algorithm.workspace_bytes;
  *found = 1;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t given, const void *alpha, const void *a,
                              cublasLtMatrixLayout_t a_layout, const void *b, cublasLtMatrixLayout_t b_layout,
                              const void *beta, const void *c, cublasLtMatrixLayout_t c_layout, void *d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t *chosen, void *workspace,
                              size_t workspace_bytes, cudaStream_t stream) {
  const Operation *operation = find<Operation>(given);
  Gemm gemm;
  if (cublasStatus_t status = describe(handle, operation, {a_layout, b_layout, c_layout, d_layout}, gemm))
    return status;
  bool has_bias = operation->epilogue == CUBLASLT_EPILOGUE_BIAS;
  if (!alpha || !beta || !chosen || (has_bias && !operation->bias) || alignment_of(workspace) < 256 ||
      (c == d && gemm.addend.leading_dimension != gemm.c.leading_dimension)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  Algorithm algorithm;
  memcpy(&algorithm, chosen, sizeof algorithm);
  bool suits = algorithm.m == gemm.c.rows && algorithm.n == gemm.c.columns && algorithm.k == gemm.depth &&
               workspace_bytes >= algorithm.workspace_bytes &&
               alignment_of(operation->bias) >= algorithm.bias_alignment;
  const void *addresses[] = {a, b, c, d};
  Matrix *matrices[] = {&gemm.a, &gemm.b, &gemm.addend, &gemm.c};
  for (int i = 0; i < kMatrices; i++) {
    if (!addresses[i]) return CUBLAS_STATUS_INVALID_VALUE;
    suits = suits && alignment_of(addresses[i]) >= algorithm.alignments[i];
    matrices[i]->data = static_cast<const char *>(addresses[i]);
  }
  if (!suits) return CUBLAS_STATUS_NOT_SUPPORTED;
  if (has_bias) gemm.bias = operation->bias;

  CUcontext context = find<Handle>(handle)->context;
  auto task = [=, alpha = load(alpha, operation->scale), beta = load(beta, operation->scale)] {
    bool has_workspace = !workspace_bytes || reach(context, reinterpret_cast<uintptr_t>(workspace), workspace_bytes);
    return has_workspace ? multiply(gemm, alpha, beta, context) : CUDA_ERROR_ILLEGAL_ADDRESS;
  };
  if (submit(stream, task)) return CUBLAS_STATUS_EXECUTION_FAILED;
  count(TN_DOUBLE_GEMMS);
  return CUBLAS_STATUS_SUCCESS;
}

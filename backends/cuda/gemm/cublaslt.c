// Products that add a bias or a residual as they are written. Choosing an algorithm takes over 100 us, so each device
// keeps its plans.
//
// cuBLASLt's activations are not ours: its ReLU need not keep a NaN, and its GELU is a rough one of tanh's.
#include <stdlib.h>
#include <string.h>

#include "backends/cuda/gemm/cublas.h"
#include "backends/cuda/runtime/allocator.h"
#include "backends/cuda/runtime/primitives.h"
#include "backends/cuda/runtime/sources.h"

#define CUBLASLT(function, ...) tn_cublas_status(tn_nvidia.cublasLt##function(__VA_ARGS__))
#define SET(kind, object, attribute, type, value) \
  CUBLASLT(kind##SetAttribute, object, CUBLASLT_MATMUL_##attribute, &(type){value}, sizeof(type))

// As cuBLASLt names them, for D = A B + C in columns. Its A is our b, and its D our c.
enum { A, B, C, D, MATRICES };
enum { PLANS = 1024 };

// All that an algorithm depends on. Its bytes are compared.
typedef struct {
  struct {
    int32_t type, rows, columns, leading, alignment;
  } matrices[MATRICES];
  int32_t forms[2], compute, bias_alignment;  // which is 0 for no bias
} problem;

typedef struct {
  problem problem;
  cublasLtMatmulDesc_t operation;
  cublasLtMatrixLayout_t layouts[MATRICES];
  cublasLtMatmulHeuristicResult_t choice;
  int choices;  // 0 or 1
} plan;

// A plan has one place, where it replaces any other.
struct tn_cublaslt {
  cublasLtHandle_t handle;
  plan *plans[PLANS];
};

// A kernel needs no more than 16 bytes, so all that have as much share a plan.
static int32_t alignment_of(const void *data) {
  uintptr_t bits = (uintptr_t)data | 16;
  return (int32_t)(bits & -bits);
}

static problem problem_of(const tn_gemm *gemm, tn_gemm_addends addends) {
  const tn_gemm_operand *a = &gemm->operands[TN_B], *b = &gemm->operands[TN_A], *d = &gemm->operands[TN_C];
  int32_t in = (int32_t)tn_cuda_type(gemm->input), out = (int32_t)tn_cuda_type(gemm->output);
  int32_t m = gemm->n, n = gemm->m, k = gemm->k;
  bool a_is_plain = a->form == CUBLAS_OP_N, b_is_plain = b->form == CUBLAS_OP_N;
  return (problem){{[A] = {in, a_is_plain ? m : k, a_is_plain ? k : m, a->leading, alignment_of(a->data)},
                    [B] = {in, b_is_plain ? k : n, b_is_plain ? n : k, b->leading, alignment_of(b->data)},
                    [C] = {out, m, n, addends.residual ? addends.residual_leading : d->leading,
                           alignment_of(addends.residual ?: d->data)},
                    [D] = {out, m, n, d->leading, alignment_of(d->data)}},
                   {a_is_plain ? CUBLAS_OP_N : CUBLAS_OP_T, b_is_plain ? CUBLAS_OP_N : CUBLAS_OP_T},
                   (int32_t)tn_compute_type(gemm),
                   addends.bias ? alignment_of(addends.bias) : 0};
}

static void forget(plan *self) {
  if (!self) return;
  if (self->operation) tn_nvidia.cublasLtMatmulDescDestroy(self->operation);
  for (int i = 0; i < MATRICES && self->layouts[i]; i++) tn_nvidia.cublasLtMatrixLayoutDestroy(self->layouts[i]);
  free(self);
}

// The choice looks at the bias's address for its alignment.
static tensor_status describe(plan *self, const void *bias) {
  const problem *is = &self->problem;
  for (int i = 0; i < MATRICES; i++) {
    TN_TRY(CUBLASLT(MatrixLayoutCreate, &self->layouts[i], (cudaDataType)is->matrices[i].type,
                    (uint64_t)is->matrices[i].rows, (uint64_t)is->matrices[i].columns, is->matrices[i].leading));
  }
  TN_TRY(CUBLASLT(MatmulDescCreate, &self->operation, (cublasComputeType_t)is->compute,
                  is->compute == CUBLAS_COMPUTE_64F ? CUDA_R_64F : CUDA_R_32F));
  TN_TRY(SET(MatmulDesc, self->operation, DESC_TRANSA, int32_t, is->forms[A]));
  TN_TRY(SET(MatmulDesc, self->operation, DESC_TRANSB, int32_t, is->forms[B]));
  if (!bias) return TENSOR_OK;
  TN_TRY(SET(MatmulDesc, self->operation, DESC_EPILOGUE, uint32_t, CUBLASLT_EPILOGUE_BIAS));
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const void *least_aligned = (const void *)((uintptr_t)bias | (uintptr_t)is->bias_alignment);
  return SET(MatmulDesc, self->operation, DESC_BIAS_POINTER, const void *, least_aligned);
}

static tensor_status choose(const tn_gpu *gpu, plan *self, cublasLtMatmulPreference_t wanted) {
  __auto_type matrices = self->problem.matrices;
  TN_TRY(SET(MatmulPreference, wanted, PREF_MAX_WORKSPACE_BYTES, uint64_t, gpu->workspace_bytes));
  // Parts of a sum are never rounded to a half float.
  TN_TRY(SET(MatmulPreference, wanted, PREF_REDUCTION_SCHEME_MASK, uint32_t, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE));
  TN_TRY(SET(MatmulPreference, wanted, PREF_MIN_ALIGNMENT_A_BYTES, uint32_t, (uint32_t)matrices[A].alignment));
  TN_TRY(SET(MatmulPreference, wanted, PREF_MIN_ALIGNMENT_B_BYTES, uint32_t, (uint32_t)matrices[B].alignment));
  TN_TRY(SET(MatmulPreference, wanted, PREF_MIN_ALIGNMENT_C_BYTES, uint32_t, (uint32_t)matrices[C].alignment));
  TN_TRY(SET(MatmulPreference, wanted, PREF_MIN_ALIGNMENT_D_BYTES, uint32_t, (uint32_t)matrices[D].alignment));
  const cublasLtMatrixLayout_t *layouts = self->layouts;
  cublasStatus_t status =
      tn_nvidia.cublasLtMatmulAlgoGetHeuristic(gpu->cublaslt->handle, self->operation, layouts[A], layouts[B],
                                               layouts[C], layouts[D], wanted, 1, &self->choice, &self->choices);
  if (status == CUBLAS_STATUS_NOT_SUPPORTED) return self->choices = 0, TENSOR_OK;
  return tn_cublas_status(status);
}

static tensor_status complete(const tn_gpu *gpu, plan *self, const void *bias) {
  cublasLtMatmulPreference_t wanted;
  TN_TRY(describe(self, bias));
  TN_TRY(CUBLASLT(MatmulPreferenceCreate, &wanted));
  tensor_status status = choose(gpu, self, wanted);
  tn_nvidia.cublasLtMatmulPreferenceDestroy(wanted);
  return status;
}

static tensor_status no_host_memory(void) { return tn_fail(TENSOR_ERROR_MEMORY, "out of memory to plan a product"); }

static tensor_status start(tn_gpu *gpu) {
  TN_TRY(tn_start_cublas(gpu));
  if (!gpu->cublaslt && !(gpu->cublaslt = calloc(1, sizeof *gpu->cublaslt))) return no_host_memory();
  if (gpu->cublaslt->handle) return TENSOR_OK;
  cublasLtHandle_t handle = NULL;
  TN_TRY(TN_MAKING_ROOM(gpu, CUBLASLT(Create, &handle)));
  gpu->cublaslt->handle = handle;
  return TENSOR_OK;
}

// NULL with the error set.
static const plan *find(tn_gpu *gpu, const problem *wanted, const void *bias) {
  plan **place = &gpu->cublaslt->plans[tn_hash(wanted, sizeof *wanted) % PLANS];
  if (*place && memcmp(&(*place)->problem, wanted, sizeof *wanted) == 0) return *place;
  plan *made = calloc(1, sizeof *made);
  if (!made) return no_host_memory(), NULL;
  made->problem = *wanted;
  if (complete(gpu, made, bias) != TENSOR_OK) return forget(made), NULL;
  forget(*place);
  return *place = made;
}

tensor_status tn_cublaslt_gemm(tn_gpu *gpu, const tn_gemm *gemm, tn_gemm_addends addends, bool *is_done) {
  TN_TRY(start(gpu));
  problem wanted = problem_of(gemm, addends);
  const plan *found = find(gpu, &wanted, addends.bias);
  if (!found) return tn_failure();
  if (!(*is_done = found->choices)) return TENSOR_OK;
  if (addends.bias) TN_TRY(SET(MatmulDesc, found->operation, DESC_BIAS_POINTER, const void *, addends.bias));
  const void *alpha = gemm->alpha ?: tn_one_for(gemm);
  const void *beta = addends.residual ? tn_one_for(gemm) : gemm->beta ?: tn_zero_for(gemm);
  const cublasLtMatrixLayout_t *layouts = found->layouts;
  char *d = gemm->operands[TN_C].data;
  return TN_MAKING_ROOM(
      gpu, CUBLASLT(Matmul, gpu->cublaslt->handle, found->operation, alpha, gemm->operands[TN_B].data, layouts[A],
                    gemm->operands[TN_A].data, layouts[B], beta, addends.residual ?: d, layouts[C], d, layouts[D],
                    &found->choice.algo, gpu->workspace, gpu->workspace_bytes, tn_stream(gpu)));
}

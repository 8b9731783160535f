// TN_FUSED_LINALG through cuSOLVER and cuBLAS. They overwrite column-major matrices, so each routine copies its
// operands in and its results out. A batch of small matrices takes one call where the libraries have such a form.
#include "backends/cuda/linalg/job.h"
#include "backends/cuda/runtime/primitives.h"

#define SIZES(self) &(self)->work.device_bytes, &(self)->work.host_bytes
#define WORK(self) (self)->work.device, (self)->work.device_bytes, (self)->work.host, (self)->work.host_bytes
#define HANDLES(self) (self)->solver, (self)->parameters
#define EACH_MATRIX(self, i) for (int64_t i = 0; i < (self)->sizes.batch && !(self)->status; i++)
#define CUSOLVER(self, name, ...) \
  TN_CALL_TYPED(self, cusolverDnS##name, cusolverDnD##name, cusolverDnC##name, cusolverDnZ##name, __VA_ARGS__)
#define CUBLAS(self, name, ...) \
  TN_CALL_TYPED(self, cublasS##name, cublasD##name, cublasC##name, cublasZ##name, (self)->gpu->cublas, __VA_ARGS__)

enum {
  BATCHED_SIDE = 128,
  JACOBI_SIDE = 32,
  SPECTRUM_SIDE = 512,
  REFLECTED_ELEMENTS = 2048,
  MOST_REFLECTED_AT_ONCE = 128
};

static cudaDataType type_of(tn_dtype dtype) {
  return (const cudaDataType[]){CUDA_R_32F, CUDA_R_64F, CUDA_C_32F, CUDA_C_64F}[dtype - TN_F32];
}

static bool is_batched(const tn_linalg_job *self, int64_t longest) {
  return self->sizes.batch > 1 && self->sizes.batch <= INT32_MAX && tn_larger(self->sizes.m, self->sizes.n) <= longest;
}

static tn_stack staged(tn_linalg_job *self, tn_stack from, int64_t rows, int64_t columns, int flags) {
  tn_stack to = tn_new_stack(self, self->dtype, rows, columns);
  tn_copy_stack(self, to, from, rows, columns, flags);
  return to;
}

static tn_stack staged_input(tn_linalg_job *self, int flags) {
  return staged(self, tn_input_stack(self, 0), self->sizes.m, self->sizes.n, flags);
}

// ---- Triangles ----

static void cholesky(tn_linalg_job *self) {
  int64_t n = self->sizes.n;
  cudaDataType type = type_of(self->dtype);
  cublasFillMode_t lower = CUBLAS_FILL_MODE_LOWER;
  tn_need_cusolver(self);
  tn_stack a = staged_input(self, TN_KEEPS_LOWER);
  if (is_batched(self, BATCHED_SIDE)) {
    void *matrices = tn_addresses_of(self, a);
    CUSOLVER(self, potrfBatched, self->solver, lower, (int)n, matrices, (int)n, self->info, (int)self->sizes.batch);
  } else {
    TN_CALL(self, cusolverDnXpotrf_bufferSize, HANDLES(self), lower, n, type, a.data, n, type, SIZES(self));
    tn_take_work(self);
    EACH_MATRIX(self, i) {
      TN_CALL(self, cusolverDnXpotrf, HANDLES(self), lower, n, type, tn_matrix_at(a, i), n, type, WORK(self),
              self->info + i);
    }
  }
  tn_copy_stack(self, tn_output_stack(self, 0), a, n, n, TN_KEEPS_LOWER);
}

// Fills the dense int32 pivots. The search for one may lose a NaN, so the caller has to spoil its result.
static tn_stack factored(tn_linalg_job *self, tn_stack pivots) {
  int64_t m = self->sizes.m, n = self->sizes.n;
  cudaDataType type = type_of(self->dtype);
  tn_stack a = staged_input(self, TN_SCREENS_NAN);
  if (m == n && is_batched(self, BATCHED_SIDE)) {
    tn_need_cublas(self);
    void *matrices = tn_addresses_of(self, a);
    CUBLAS(self, getrfBatched, (int)n, matrices, (int)n, (int *)pivots.data, self->info, (int)self->sizes.batch);
    return a;
  }
  tn_need_cusolver(self);
  tn_stack wide = tn_new_stack(self, TN_I64, 1, self->sizes.r);
  TN_CALL(self, cusolverDnXgetrf_bufferSize, HANDLES(self), m, n, type, a.data, m, type, SIZES(self));
  tn_take_work(self);
  EACH_MATRIX(self, i) {
    TN_CALL(self, cusolverDnXgetrf, HANDLES(self), m, n, type, tn_matrix_at(a, i), m, tn_matrix_at(wide, i), type,
            WORK(self), self->info + i);
  }
  tn_take_step(self, (tn_step){TN_STEP_NARROW, .columns = self->sizes.r, .to = pivots, wide});
  return a;
}

static void lu(tn_linalg_job *self) {
  tn_stack a = factored(self, tn_output_stack(self, 1));
  tn_copy_stack(self, tn_output_stack(self, 0), a, self->sizes.m, self->sizes.n, TN_SPOILS);
}

static void substitute(tn_linalg_job *self, tn_stack a, tn_stack b, bool is_upper, bool is_unit) {
  static const float narrow_one[2] __attribute__((aligned(8))) = {1};
  static const double wide_one[2] __attribute__((aligned(16))) = {1};
  const void *one = tn_real_dtype(self->dtype) == TN_F64 ? (const void *)wide_one : narrow_one;
  int n = (int)self->sizes.n, k = (int)self->sizes.k;
  tn_need_cublas(self);
#define FORM                                                                                 \
  CUBLAS_SIDE_LEFT, is_upper ? CUBLAS_FILL_MODE_UPPER : CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N, \
      is_unit ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT
  if (is_batched(self, BATCHED_SIDE)) {
    void *triangles = tn_addresses_of(self, a), *sides = tn_addresses_of(self, b);
    CUBLAS(self, trsmBatched, FORM, n, k, one, triangles, n, sides, n, (int)self->sizes.batch);
  } else {
    EACH_MATRIX(self, i) CUBLAS(self, trsm_v2, FORM, n, k, one, tn_matrix_at(a, i), n, tn_matrix_at(b, i), n);
  }
}

static void solve(tn_linalg_job *self) {
  int64_t n = self->sizes.n, k = self->sizes.k;
  tn_stack pivots = tn_new_stack(self, TN_I32, 1, n), order = tn_new_stack(self, TN_I64, 1, n);
  tn_stack a = factored(self, pivots), x = tn_new_stack(self, self->dtype, n, k);
  tn_take_step(self, (tn_step){TN_STEP_PERMUTE, .from_columns = n, order, pivots});
  tn_step gather = {TN_STEP_COPY, .rows = n, k, .to = x, .order = (const int64_t *)order.data};
  if (self->call->inputs[1]) gather.from = tn_input_stack(self, 1), gather.from_columns = k;
  tn_take_step(self, gather);
  substitute(self, a, x, false, true);
  substitute(self, a, x, true, false);
  tn_copy_stack(self, tn_output_stack(self, 0), x, n, k, TN_SPOILS);
}

static void solve_triangular(tn_linalg_job *self) {
  int64_t n = self->sizes.n, k = self->sizes.k;
  tn_stack a = staged_input(self, self->settings.is_upper ? TN_KEEPS_UPPER : TN_KEEPS_LOWER);
  tn_stack x = staged(self, tn_input_stack(self, 1), n, k, 0);
  if (!self->settings.has_unit_diagonal) tn_take_step(self, (tn_step){TN_STEP_CHECK_DIAGONAL, .columns = n, .from = a});
  substitute(self, a, x, self->settings.is_upper, self->settings.has_unit_diagonal);
  tn_copy_stack(self, tn_output_stack(self, 0), x, n, k, 0);
}

static void permutation(tn_linalg_job *self) {
  tn_take_step(self, (tn_step){TN_STEP_PERMUTE, .from_columns = self->sizes.n, tn_output_stack(self, 0),
                               tn_input_stack(self, 0)});
}

// ---- Orthogonal factors ----

static void factor_each(tn_linalg_job *self, tn_stack a, tn_stack tau) {
  int64_t m = self->sizes.m, n = self->sizes.n;
  cudaDataType type = type_of(self->dtype);
  tn_need_cusolver(self);
  TN_CALL(self, cusolverDnXgeqrf_bufferSize, HANDLES(self), m, n, type, a.data, m, type, tau.data, type, SIZES(self));
  tn_take_work(self);
  EACH_MATRIX(self, i) {
    TN_CALL(self, cusolverDnXgeqrf, HANDLES(self), m, n, type, tn_matrix_at(a, i), m, type, tn_matrix_at(tau, i), type,
            WORK(self), self->info + i);
  }
}

static void form_each_q(tn_linalg_job *self, tn_stack a, tn_stack tau) {
  int m = (int)self->sizes.m, k = (int)self->sizes.k, r = (int)self->sizes.r, elements = 0;
#define FORM_Q(suffix, i, ...)                                                                                \
  TN_CALL_TYPED(self, cusolverDnSorgqr##suffix, cusolverDnDorgqr##suffix, cusolverDnCungqr##suffix,           \
                cusolverDnZungqr##suffix, self->solver, m, k, r, tn_matrix_at(a, i), m, tn_matrix_at(tau, i), \
                __VA_ARGS__)
  FORM_Q(_bufferSize, 0, &elements);
  void *work = tn_job_block(self, elements * tn_item_bytes(self->dtype));
  EACH_MATRIX(self, i) FORM_Q(, i, work, elements, self->info + i);
}

// q takes the place of the reflectors. The libraries have nothing batched that forms it, so we have a kernel of our
// own.
static void qr(tn_linalg_job *self) {
  int64_t m = self->sizes.m, n = self->sizes.n, k = self->sizes.k, columns = tn_larger(n, k);
  // One of its blocks takes a matrix, in about the time that cuSOLVER does for this many elements.
  int64_t worth = tn_smaller(self->sizes.batch, MOST_REFLECTED_AT_ONCE) * REFLECTED_ELEMENTS;
  bool is_own = is_batched(self, INT32_MAX) && m * columns <= worth;
  tn_stack a = tn_new_stack(self, self->dtype, m, columns), tau = tn_new_stack(self, self->dtype, 1, self->sizes.r);
  tn_take_step(self, (tn_step){TN_STEP_COPY, .rows = m, columns, n, a, tn_input_stack(self, 0)});
  is_own ? tn_reflect_stack(self, a, tau, n, false) : factor_each(self, a, tau);
  tn_copy_stack(self, tn_output_stack(self, 1), a, k, n, TN_KEEPS_UPPER);
  is_own ? tn_reflect_stack(self, a, tau, k, true) : form_each_q(self, a, tau);
  tn_copy_stack(self, tn_output_stack(self, 0), a, m, k, 0);
}

// The libraries see no matrix that is not finite. Its values become NaN here, and its vectors as they are copied out.
static void spoil_values(tn_linalg_job *self, int parts) {
  tn_stack values = tn_output_stack(self, 0);
  tn_take_step(self,
               (tn_step){TN_STEP_COPY, TN_SPOILS, parts, .rows = 1, self->sizes.r, self->sizes.r, values, values});
}

static cusolverEigMode_t mode_of(const tn_linalg_job *self) {
  return self->call->outputs[1] ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
}

static void eigh(tn_linalg_job *self) {
  int64_t n = self->sizes.n, batch = self->sizes.batch;
  int64_t at_once = (1 << 25) / (n * n + (1 << 16));  // the batched form wants 300 KB for each matrix, however small
  cudaDataType type = type_of(self->dtype), real = type_of(tn_real_dtype(self->dtype));
  tn_need_cusolver(self);
  tn_stack a = staged_input(self, TN_KEEPS_LOWER | TN_SCREENS), values = tn_output_stack(self, 0);
#define PROBLEM(i)                                                                                                     \
  HANDLES(self), mode_of(self), CUBLAS_FILL_MODE_LOWER, n, type, tn_matrix_at(a, i), n, real, tn_matrix_at(values, i), \
      type
  if (is_batched(self, SPECTRUM_SIDE)) {
    TN_CALL(self, cusolverDnXsyevBatched_bufferSize, PROBLEM(0), SIZES(self), tn_smaller(batch, at_once));
    tn_take_work(self);
    for (int64_t i = 0; i < batch; i += at_once) {
      TN_CALL(self, cusolverDnXsyevBatched, PROBLEM(i), WORK(self), self->info + i, tn_smaller(batch - i, at_once));
    }
  } else {
    TN_CALL(self, cusolverDnXsyevd_bufferSize, PROBLEM(0), SIZES(self));
    tn_take_work(self);
    EACH_MATRIX(self, i) TN_CALL(self, cusolverDnXsyevd, PROBLEM(i), WORK(self), self->info + i);
  }
#undef PROBLEM
  spoil_values(self, 1);
  if (self->call->outputs[1]) tn_copy_stack(self, tn_output_stack(self, 1), a, n, n, TN_SPOILS);
}

// For a tall a[m, n]. It fills the square u and v whether or not they are wanted.
static void svd_by_jacobi(tn_linalg_job *self, tn_stack a, int m, int n, tn_stack u, tn_stack v) {
  gesvdjInfo_t settings = NULL;
  int elements = 0, batch = (int)self->sizes.batch;
  void *values = tn_output_stack(self, 0).data;
#define PROBLEM \
  self->solver, mode_of(self), m, n, tn_matrix_at(a, 0), m, values, tn_matrix_at(u, 0), m, tn_matrix_at(v, 0), n
  TN_CALL(self, cusolverDnCreateGesvdjInfo, &settings);
  CUSOLVER(self, gesvdjBatched_bufferSize, PROBLEM, &elements, settings, batch);
  void *work = tn_job_block(self, elements * tn_item_bytes(self->dtype));
  CUSOLVER(self, gesvdjBatched, PROBLEM, work, elements, self->info, settings, batch);
#undef PROBLEM
  if (settings) tn_nvidia.cusolverDnDestroyGesvdjInfo(settings);
}

// gesvdp is faster, but may perturb a matrix that is nearly singular, as those of tensor networks are.
static void svd_by_iteration(tn_linalg_job *self, tn_stack a, int64_t m, int64_t n, tn_stack u, bool is_full,
                             tn_stack vh) {
  cudaDataType type = type_of(self->dtype), real = type_of(tn_real_dtype(self->dtype));
  signed char job = (signed char)(!u.data ? 'N' : is_full ? 'A' : 'S');
  tn_stack values = tn_output_stack(self, 0);
#define PROBLEM(i)                                                                                                     \
  HANDLES(self), job, job, m, n, type, tn_matrix_at(a, i), m, real, tn_matrix_at(values, i), type, tn_matrix_at(u, i), \
      m, type, tn_matrix_at(vh, i), n, type
  TN_CALL(self, cusolverDnXgesvd_bufferSize, PROBLEM(0), SIZES(self));
  tn_take_work(self);
  EACH_MATRIX(self, i) TN_CALL(self, cusolverDnXgesvd, PROBLEM(i), WORK(self), self->info + i);
#undef PROBLEM
}

// A wide matrix is factored as its transpose.
static void svd(tn_linalg_job *self) {
  const tn_tensor *vh = self->call->outputs[2];
  bool is_wide = self->sizes.m < self->sizes.n, by_jacobi = is_batched(self, JACOBI_SIDE);
  int64_t m = tn_larger(self->sizes.m, self->sizes.n), n = self->sizes.r;
  int64_t columns = vh && is_wide ? vh->layout.axes[vh->layout.rank - 2].size : self->sizes.k;
  tn_need_cusolver(self);
  tn_stack a = tn_input_stack(self, 0), left = {0}, right = {0};
  a = staged(self, is_wide ? tn_transposed_stack(a) : a, m, n, TN_SCREENS);
  if (vh || by_jacobi)
    left = tn_new_stack(self, self->dtype, m, by_jacobi ? m : columns), right = tn_new_stack(self, self->dtype, n, n);
  if (by_jacobi) svd_by_jacobi(self, a, (int)m, (int)n, left, right);
  if (!by_jacobi) svd_by_iteration(self, a, m, n, left, columns > n, right);
  spoil_values(self, 1);
  if (!vh) return;
  tn_stack sides[] = {tn_output_stack(self, 1), tn_transposed_stack(tn_output_stack(self, 2))};
  tn_copy_stack(self, sides[is_wide], left, m, columns, TN_SPOILS);
  tn_copy_stack(self, sides[!is_wide], by_jacobi ? right : tn_transposed_stack(right), n, n,
                TN_SPOILS | (by_jacobi ? TN_CONJUGATES : 0));
}

static void eig(tn_linalg_job *self) {
  int64_t n = self->sizes.n;
  cudaDataType type = type_of(self->dtype), of_values = type_of(self->call->outputs[0]->dtype);
  tn_need_cusolver(self);
  tn_stack a = staged_input(self, TN_SCREENS), vectors = tn_new_stack(self, self->dtype, n, n),
           values = tn_output_stack(self, 0);
#define PROBLEM(i)                                                                                     \
  HANDLES(self), CUSOLVER_EIG_MODE_NOVECTOR, mode_of(self), n, type, tn_matrix_at(a, i), n, of_values, \
      tn_matrix_at(values, i), type, tn_matrix_at(vectors, i), n, type, tn_matrix_at(vectors, i), n, type
  TN_CALL(self, cusolverDnXgeev_bufferSize, PROBLEM(0), SIZES(self));
  tn_take_work(self);
  EACH_MATRIX(self, i) TN_CALL(self, cusolverDnXgeev, PROBLEM(i), WORK(self), self->info + i);
#undef PROBLEM
  spoil_values(self, 2);
  if (self->call->outputs[1]) tn_copy_stack(self, tn_output_stack(self, 1), vectors, n, n, TN_SPOILS);
}

static tensor_status run(tn_gpu *gpu, const tn_fused_call *call) {
  static void (*const routines[TN_LINALG_OPERATION_COUNT])(tn_linalg_job *) = {[TN_CHOLESKY] = cholesky,
                                                                               [TN_LU] = lu,
                                                                               [TN_SOLVE] = solve,
                                                                               [TN_SOLVE_TRIANGULAR] = solve_triangular,
                                                                               [TN_QR] = qr,
                                                                               [TN_EIGH] = eigh,
                                                                               [TN_SVD] = svd,
                                                                               [TN_EIG] = eig,
                                                                               [TN_PERMUTATION] = permutation};
  tn_stop_recording();  // the host waits to hear whether it succeeded
  tn_linalg_job job;
  tn_start_job(&job, gpu, call);
  tn_linalg_settings is = job.settings;
  routines[is.operation](&job);
  return tn_finish_job(&job, is.operation != TN_QR && !is.allows_singular && !is.has_unit_diagonal);
}

const tn_cuda_kernel tn_cuda_linalg = {NULL, run};

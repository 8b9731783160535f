#include "backends/cpu/openblas.h"

#include <cblas.h>
#include <pthread.h>

// OpenBLAS's own runtime starts threads as it loads, and prints and exits when memory runs out. Defining these symbols
// keeps that part of the archive out of the link: it runs on the caller's thread, in memory that the caller holds.
void *gotoblas;
int blas_cpu_number = 1, blas_num_threads = 1;
void gotoblas_dynamic_init(void);

static _Thread_local void *lent_buffer;

void *blas_memory_alloc(int position) {
  (void)position;
  return lent_buffer;
}

void blas_memory_free(void *buffer) { (void)buffer; }

int blas_get_cpu_number(void) { return 1; }

int openblas_get_num_threads(void) { return 1; }

static bool has_lines(int64_t stride, int64_t other_stride, int64_t length) {
  return stride == 1 && other_stride >= length && other_stride <= INT32_MAX;
}

static bool is_plain(const tn_matrix *matrix, int64_t rows, int64_t columns) {
  return has_lines(matrix->column_stride, matrix->row_stride, columns) ||
         has_lines(matrix->row_stride, matrix->column_stride, rows);
}

bool tn_openblas_takes(int64_t m, int64_t n, int64_t k, const tn_matrix *a, const tn_matrix *b, const tn_matrix *c) {
  return c->dtype >= TN_F32 && a->dtype == c->dtype && b->dtype == c->dtype && (m | n | k) <= INT32_MAX &&
         is_plain(a, m, k) && is_plain(b, k, n) && has_lines(c->column_stride, c->row_stride, n);
}

static CBLAS_TRANSPOSE form(const tn_matrix *matrix) {
  if (matrix->column_stride == 1) return matrix->is_conjugated ? CblasConjNoTrans : CblasNoTrans;
  return matrix->is_conjugated ? CblasConjTrans : CblasTrans;
}

static int leading(const tn_matrix *matrix) {
  return (int)(matrix->column_stride == 1 ? matrix->row_stride : matrix->column_stride);
}

void tn_openblas_multiply(int64_t m, int64_t n, int64_t k, const tn_matrix *a, const tn_matrix *b, const tn_matrix *c,
                          void *buffer) {
  static pthread_once_t kernels_chosen = PTHREAD_ONCE_INIT;
  pthread_once(&kernels_chosen, gotoblas_dynamic_init);
  lent_buffer = (char *)buffer + -(uintptr_t)buffer % 4096;
#define GEMM(function, one, zero)                                                                                      \
  function(CblasRowMajor, form(a), form(b), (int)m, (int)n, (int)k, one, (void *)a->data, leading(a), (void *)b->data, \
           leading(b), zero, (void *)c->data, leading(c))
  switch (c->dtype) {
    case TN_F32: GEMM(cblas_sgemm, 1, 0); break;
    case TN_F64: GEMM(cblas_dgemm, 1, 0); break;
    case TN_C64: GEMM(cblas_cgemm, (float[2]){1}, (float[2]){0}); break;
    default: GEMM(cblas_zgemm, (double[2]){1}, (double[2]){0}); break;
  }
}

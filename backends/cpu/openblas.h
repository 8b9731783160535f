// Large plain products, through OpenBLAS on the calling thread.
#ifndef TENUTO_BACKENDS_CPU_OPENBLAS_H
#define TENUTO_BACKENDS_CPU_OPENBLAS_H

#include "core/backend.h"

// The working memory that a call needs. Only the few megabytes that it touches become resident.
enum { TN_OPENBLAS_BUFFER_BYTES = (128 << 20) + 8192 };

// Whether OpenBLAS can take the product's dtypes and strides.
bool tn_openblas_takes(int64_t m, int64_t n, int64_t k, const tn_matrix *a, const tn_matrix *b, const tn_matrix *c);

// For all or part of a product that it takes.
void tn_openblas_multiply(int64_t m, int64_t n, int64_t k, const tn_matrix *a, const tn_matrix *b, const tn_matrix *c,
                          void *buffer);

#endif

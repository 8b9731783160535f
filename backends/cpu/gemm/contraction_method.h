// The choices that a contraction's sizes and steps decide before it is cut into tiles.
#ifndef TENUTO_BACKENDS_CPU_GEMM_CONTRACTION_METHOD_H
#define TENUTO_BACKENDS_CPU_GEMM_CONTRACTION_METHOD_H

#include "backends/cpu/gemm/block_product.h"
#include "backends/cpu/gemm/mixed_kernel.h"

enum { TN_SMALL_BYTES = 32 << 10 };  // of a matrix that stays in L1 however it lies

// Whether the operand, at one place of the batch, is such a matrix.
bool tn_is_small(const tn_contraction *contraction, int operand);

// Whether the operand's elements are adjacent along some axis of the group.
bool tn_runs_along(const tn_contraction *contraction, int operand, int group);

// Orders and merges the axes of each group, and counts their elements. It may transpose the contraction, and move axes
// to the batch.
void tn_order_axes(tn_contraction *contraction, const tn_gemm_kernels *kernels, int64_t *counts);

// For axes that are in order.
tn_method tn_choose_method(const tn_contraction *contraction, const tn_gemm_kernels *kernels, const int64_t *counts,
                           bool may_use_openblas);

// The kernels that do that method with an operand in its own narrower dtype, or NULL.
const tn_mixed_gemm *tn_find_mixed_gemm(const tn_contraction *contraction, tn_method method, const int64_t *counts);

// Whether it is a few complex rows times a matrix whose rows are adjacent elements. It is transposed if that makes it
// one.
bool tn_suits_complex_parts(tn_contraction *contraction);

int tn_contraction_workers(tn_dtype dtype, const int64_t *counts);

// Into how many ranges k is best cut, for threads to sum apart. It is 1 wherever c gives them enough to share.
int64_t tn_ranges_of_k(const tn_contraction *contraction);

#endif

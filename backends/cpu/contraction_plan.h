// How a contraction is to be done: its method, its blocks, and its division among threads.
#ifndef TENUTO_BACKENDS_CPU_CONTRACTION_PLAN_H
#define TENUTO_BACKENDS_CPU_CONTRACTION_PLAN_H

#include "backends/cpu/kernels.h"

typedef enum {
  TN_BY_PANELS,  // b is packed, a block at a time, and each block meets every row of a
  TN_IN_PLACE,   // b is small or is used once, so it is read where it lies
  TN_BY_DOTS,    // a has few rows, and b's columns are adjacent elements
  TN_BY_OPENBLAS,
} tn_method;

typedef struct {
  // The product, which may be the transpose of the one asked for.
  int64_t m, n, k;
  tn_matrix a, b, c;
  int a_operand, b_operand;  // in the batch

  tn_method method;
  const tn_gemm_kernels *kernels;
  tn_dtype dtype;  // of the sums
  int64_t parts;   // of an element, to the kernels: 2 if it is complex
  bool stages_a, stages_b, stages_c;
  int64_t block_m, block_n, block_k;

  // A task is one rectangle of one matrix of the batch.
  int workers;
  int64_t task_m, task_n, tasks_down, tasks_across;
  int64_t staged_a, staged_b, staged_c, panels, scratch_bytes;  // offsets in a worker's scratch, and its size
} tn_contraction_plan;

void tn_plan_contraction(const tn_contraction *contraction, bool may_use_openblas, tn_contraction_plan *plan);

#endif

// A call of attention or of its gradients, as the GPU's three methods see it.
#ifndef TENUTO_BACKENDS_CUDA_ATTENTION_PROBLEM_H
#define TENUTO_BACKENDS_CUDA_ATTENTION_PROBLEM_H

#include "backends/cuda/attention/arguments.h"
#include "backends/cuda/runtime/launch.h"
#include "core/kernels/attention.h"

// Of the query and the result, of the key and the value, and of the mask, which is TN_NO_DTYPE without one.
typedef struct {
  tn_dtype query, key, mask;
} tn_attention_dtypes;

typedef struct {
  tn_attention_arguments arguments;
  tn_attention_dtypes dtypes;
} tn_attention_problem;

// Finds all but the addresses. False if there are too many axes or elements.
bool tn_attention_measure(const tn_fused_call *call, tn_attention_problem *problem);
void tn_attention_locate(const tn_fused_call *call, tn_attention_problem *problem);
void tn_attention_lay_statistics(tn_attention_problem *problem);

static inline bool tn_is_attention_key(int operand) {
  return operand == KEY || operand == VALUE || operand >= KEY_GRAD;
}

// The size of an operand along an axis, where the mask and the seeds count as the scores.
int64_t tn_attention_size(const tn_attention_problem *problem, int operand, int axis);
tn_dtype tn_attention_dtype(const tn_attention_problem *problem, int operand);

// Whether each line is whole packs of adjacent elements, which lie a multiple of a pack from the first.
bool tn_attention_has_packs(const tn_attention_problem *problem, int operand, int pack);

// The same, and the first is aligned.
bool tn_attention_is_packed(const tn_attention_problem *problem, int operand, int pack);

// Begins a kernel that includes groups.cuh.
void tn_print_attention_prelude(tn_string *source, tn_attention_dtypes dtypes);

#endif

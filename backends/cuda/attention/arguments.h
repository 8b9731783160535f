// What attention's drivers give its kernels. They work on groups: the heads of the queries that share one head of keys
// and values. A group's rows are its queries, head by head within each token.
#ifndef TENUTO_BACKENDS_CUDA_ATTENTION_ARGUMENTS_H
#define TENUTO_BACKENDS_CUDA_ATTENTION_ARGUMENTS_H

#include <stdint.h>

// The operands, in the order of core/kernels/attention.h. The gradients of the first three follow the inputs.
enum { QUERY, KEY, VALUE, MASK, SEEDS, RESULT, STATISTICS, GRAD, QUERY_GRAD, KEY_GRAD, VALUE_GRAD, OPERAND_COUNT };

// Their axes. Those before the heads are merged into two.
enum { OUTER, BATCH, HEADS, TOKENS, COLUMNS, AXIS_COUNT };

// Strides count elements, and are 0 where an operand is broadcast. An operand that is absent has no data.
typedef struct {
  char *data;
  int64_t strides[AXIS_COUNT];
} tn_attention_view;

// The statistics are three dense arrays, as if their columns were the outermost axis. The first has what cuDNN wants:
// the logarithm of the sum of exp(score). Where that is too large to give the weights accurately, or there is no
// weight, it is plus infinity, and the other two have a peak and a factor such that a weight is exp(score - peak) *
// factor.
typedef struct {
  tn_attention_view operands[OPERAND_COUNT];
  float *scratch;
  int32_t groups, batch, shared_heads;  // the groups are [outer, batch, shared heads]
  int32_t heads, queries, keys;         // of a group
  int32_t width, value_width, diagonal;
  uint32_t heads_reciprocal, heads_shift;  // row / heads is row * heads_reciprocal >> heads_shift
  uint32_t threshold, dropout_factors[2];
  float scale, gain;
} tn_attention_arguments;

#endif

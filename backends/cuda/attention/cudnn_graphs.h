// Attention spelled out for cuDNN, which recognises the pattern and runs it as one kernel.
#ifndef TENUTO_BACKENDS_CUDA_ATTENTION_CUDNN_GRAPHS_H
#define TENUTO_BACKENDS_CUDA_ATTENTION_CUDNN_GRAPHS_H

#include "backends/cuda/attention/arguments.h"
#include "backends/cuda/cudnn/graph.h"

// A run's addresses are those of the operands, and then these of the host's: three float32 and two int32.
enum { SCALE = OPERAND_COUNT, GAIN, KEPT_SHARE, QUERY_COUNT, KEY_COUNT, ADDRESS_COUNT };

typedef enum { TN_SEES_ALL, TN_UPPER_LEFT, TN_LOWER_RIGHT } tn_causality;

// The layouts are [batch, heads, tokens, columns]. The mask has addends, and in place of the seeds there is 1 or 0
// for each weight, by whether dropout keeps it. Either is absent if its rank is 0.
typedef struct {
  tn_cudnn_layout layouts[OPERAND_COUNT];
  int16_t dtype, mask_dtype, causality, is_backward;
} tn_cudnn_attention_description;

void tn_describe_cudnn_attention(const void *description, tn_cudnn_graph *graph);

#endif

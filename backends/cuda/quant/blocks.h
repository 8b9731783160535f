// What the kernels for quantized blocks share.
#ifndef TENUTO_BACKENDS_CUDA_QUANT_BLOCKS_H
#define TENUTO_BACKENDS_CUDA_QUANT_BLOCKS_H

#include "backends/cuda/runtime/launch.h"
#include "core/kernels/quant.h"

enum { TN_RUN_LENGTH = 32 };  // as in core/quant/unpacking.h

// Part of a kernel's description.
typedef struct {
  uint8_t type, alignment;
} tn_block_format;

// `places` has every bit that is set in the first block's address or in a step to another.
tn_block_format tn_format_at(tn_block_type type, uintptr_t places);

// Defines what runs.cuh needs.
void tn_print_format(tn_string *source, tn_block_format format);

// The loops are over blocks, as those of tn_list_blocks are. The values are float32 or bfloat16.
tensor_status tn_expand_blocks(tn_gpu *gpu, char *values, tn_dtype dtype, const char *bytes, tn_block_type type,
                               const tn_loops *blocks);

// TN_FUSED_QUANTIZED_PRODUCT by the best method, and by cuBLAS with both operands in `dtype`.
tensor_status tn_multiply_blocks(tn_gpu *gpu, const tn_fused_call *call);
tensor_status tn_multiply_expanded(tn_gpu *gpu, const tn_fused_call *call, tn_dtype dtype);

#endif

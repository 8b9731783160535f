// The kernels for quantized blocks, which they see as uint8. Every operand's last axis has stride 1.
//
// TN_FUSED_QUANTIZE has a float32 input [..., k], and its blocks [..., bytes] as the output.
// TN_FUSED_EXPAND is the reverse.
// TN_FUSED_QUANTIZED_PRODUCT has the inputs w, the blocks [n, bytes], and x, float32 [m, k]. Its output is the
// row-major float32 [m, n] of x times the transpose of w. If it `sums_over_rows`, as the gradient of that product does,
// x is [m, n] and the output is the [m, k] of x times w. It may round x and w, by as much as 8 bits do. Whether it
// suits is asked with no inputs.
#ifndef TENUTO_CORE_KERNELS_QUANT_H
#define TENUTO_CORE_KERNELS_QUANT_H

#include "core/kernels/fused.h"

typedef struct {
  int32_t type;  // a tn_block_type
  int32_t sums_over_rows;
} tn_block_settings;

static inline tn_block_type tn_block_type_of(const tn_fused_call *call) {
  return (tn_block_type)((const tn_block_settings *)call->settings)->type;
}

static inline bool tn_sums_over_rows(const tn_fused_call *call) {
  return ((const tn_block_settings *)call->settings)->sums_over_rows;
}

enum { TN_OF_VALUES, TN_OF_BYTES };

// The loops over the blocks of those two operands. There is at least one.
static inline void tn_list_blocks(tn_loops *nest, const tn_tensor *values, const tn_tensor *bytes, tn_block_type type) {
  tn_loops_start(nest, 2);
  for (int axis = values->layout.rank; axis--;) {
    bool is_last = nest->depth == 0;
    int64_t length = is_last ? tn_block_length(type) : 1;
    int64_t *steps = tn_loops_add(nest, values->layout.axes[axis].size / length);
    steps[TN_OF_VALUES] = values->layout.axes[axis].stride * length * (int64_t)sizeof(float);
    steps[TN_OF_BYTES] = is_last ? tn_block_bytes(type) : bytes->layout.axes[axis].stride;
  }
  tn_loops_merge(nest);
  tn_loops_pad(nest, 1);
}

#endif

// From values to quantized blocks and back. Tensors are temporaries, and NULL is passed on.
#ifndef TENUTO_CORE_QUANT_QUANTIZED_H
#define TENUTO_CORE_QUANT_QUANTIZED_H

#include "core/table/table.h"
#include "core/tensor/quantized.h"

// The dtype that a row with `reads_blocks` is given may stand for a block type. No tensor has such a one.
// NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange)
static inline tn_dtype tn_dtype_for_blocks(tn_block_type type) { return (tn_dtype)(TN_NO_DTYPE + type); }
static inline tn_block_type tn_block_type_in(tn_dtype dtype) { return dtype > TN_NO_DTYPE ? dtype - TN_NO_DTYPE : 0; }

// x itself, unless it is quantized.
static inline tn_tensor *tn_expanded(tn_tensor *x) { return x && x->block_type ? tn_astype(x, TN_F32) : x; }

// Along the last axis. If x has that type already, it is a copy of its blocks.
tn_tensor *tn_quantized(tn_tensor *x, tn_block_type type);

// The bytes of a quantized x, with the block axis moved to the end.
tn_tensor *tn_rows_of_blocks(tn_tensor *x);

// The reverse, for row-major bytes that nobody else may write to.
tn_tensor *tn_from_rows_of_blocks(tn_tensor *rows, tn_block_type type, int block_axis);

// The runs of copy and take_at, for a quantized x.
tensor_status tn_expand_into(tn_tensor *result, tn_tensor *x);
tensor_status tn_take_blocks_into(tn_tensor *result, tn_tensor *x, tn_tensor *coordinates);

#endif

// A quantized tensor looks like a read-only float32 one: it has a layout in elements, with a stride of 1 along its
// blocks. But its storage has no memory, and only holds a uint8 tensor of the blocks. So whatever works on memory, a
// backend or a graph, is handed those bytes or the expanded values, and cannot take the one for the other.
#ifndef TENUTO_CORE_TENSOR_QUANTIZED_H
#define TENUTO_CORE_TENSOR_QUANTIZED_H

#include "core/tensor/tensor.h"

static inline tensor_dtype_t tn_public_dtype(const tn_tensor *x) {
  return x->block_type ? x->block_type : tn_dtype_id(x->dtype);
}

static inline const char *tn_public_dtype_name(const tn_tensor *x) {
  return x->block_type ? tn_block_type_name(x->block_type) : tn_dtype_name(x->dtype);
}

// For a count of bytes that divides into blocks.
static inline int64_t tn_elements_of_blocks(tn_block_type type, int64_t bytes) {
  return bytes / tn_block_bytes(type) * tn_block_length(type);
}

static inline bool tn_is_aligned_for_blocks(const tn_tensor *bytes, tn_block_type type) {
  return !bytes->layout.count || (uintptr_t)tn_data(bytes) % (type == TENSOR_Q8_K    ? 4
                                                              : type == TENSOR_MXFP4 ? 1
                                                                                     : 2) ==
                                     0;
}

// The row-major layout of the bytes that a shape takes. Fails unless its last axis divides into blocks.
tensor_status tn_layout_of_bytes(tn_layout *bytes, const tn_layout *shape, tn_block_type type);

// These three return a new reference, or NULL with the error set.

// The quantized tensor whose bytes these are, as tn_blocks_of would give them. Their storage becomes read-only.
tn_tensor *tn_tensor_over_blocks(tn_tensor *bytes, tn_block_type type, int block_axis);

// The same for row-major bytes of any shape, whose count and alignment it checks.
tn_tensor *tn_tensor_of_blocks(tn_tensor *bytes, tn_block_type type, const tn_layout *shape);

// The bytes of a quantized tensor. They have its axes, of which the block axis counts bytes.
tn_tensor *tn_blocks_of(const tn_tensor *x);

// The axis along which a layout covers whole blocks in order, or -1 if it cuts one.
int tn_find_block_axis(const tn_layout *layout, tn_block_type type);

static inline int tn_block_axis(const tn_tensor *x) { return tn_find_block_axis(&x->layout, x->block_type); }

// Whether x could not be viewed through the layout.
static inline bool tn_cuts_blocks(const tn_tensor *x, const tn_layout *layout) {
  return x->block_type && tn_find_block_axis(layout, x->block_type) < 0;
}

// Fails unless x is quantized along its last axis.
tensor_status tn_check_rows_of_blocks(const tn_tensor *x);

// All the bytes that the storage of a quantized tensor stands for. The storage holds the reference.
static inline tn_tensor *tn_all_blocks(const tn_tensor *x) { return x->storage->memory.context; }

#endif

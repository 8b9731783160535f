#include "core/quant/quantized.h"

#include "core/dispatch/fused_call.h"
#include "core/dispatch/operands.h"
#include "core/kernels/quant.h"

static tn_tensor *moved_to_end(tn_tensor *x, int axis) {
  return !x || axis == x->layout.rank - 1 ? x : tn_moveaxis(x, TN_LIST(axis), TN_LIST(-1));
}

static tn_tensor *moved_back(tn_tensor *x, int axis) {
  return !x || axis == x->layout.rank - 1 ? x : tn_moveaxis(x, TN_LIST(-1), TN_LIST(axis));
}

// A row-major tensor like `rows`, but for its dtype and their length.
static tn_tensor *new_rows(const tn_tensor *rows, int64_t length, tn_dtype dtype) {
  if (!rows) return NULL;
  tn_shape shape = tn_shape_of(&rows->layout);
  shape.sizes[shape.rank - 1] = length;
  return tn_empty(tn_sizes(&shape), dtype, tn_device(rows));
}

tn_tensor *tn_rows_of_blocks(tn_tensor *x) { return moved_to_end(tn_temporary(tn_blocks_of(x)), tn_block_axis(x)); }

tn_tensor *tn_from_rows_of_blocks(tn_tensor *rows, tn_block_type type, int block_axis) {
  tn_tensor *bytes = moved_back(rows, block_axis);
  return bytes ? tn_temporary(tn_tensor_over_blocks(bytes, type, block_axis)) : NULL;
}

// ---- Quantizing ----

// Only the CPU has the kernel.
static tensor_status quantize_into(const tn_tensor *bytes, const tn_tensor *values, tn_block_type type) {
  if (bytes->layout.count == 0) return TENSOR_OK;
  tn_block_settings settings = {.type = type};
  TN_TRY(tn_begin_read(values->storage));
  tensor_status status = tn_run_fused(
      &(tn_fused_call){TN_FUSED_QUANTIZE, .inputs = {values}, .outputs = {bytes}, &settings, sizeof settings});
  tn_end_read(values->storage);
  return status;
}

tn_tensor *tn_quantized(tn_tensor *x, tn_block_type type) {
  if (!x) return NULL;
  if (x->block_type == type) return tn_from_rows_of_blocks(tn_copy(tn_rows_of_blocks(x)), type, tn_block_axis(x));
  tn_layout layout;
  if (tn_layout_of_bytes(&layout, &x->layout, type) != TENSOR_OK) return NULL;
  if (tn_is_complex(x->dtype)) {
    return tn_fail_null(TENSOR_ERROR_DTYPE, "%s cannot hold complex numbers", tn_block_type_name(type));
  }
  int last = layout.rank - 1;
  tn_tensor *values = tn_to_device(tn_temporary(tn_tensor_detach(x)), TENSOR_CPU);
  if (values && (values->block_type || values->dtype != TN_F32 || values->layout.axes[last].stride != 1)) {
    tn_tensor *floats = new_rows(values, tn_size(x, last), TN_F32);
    values = tn_copy_into(floats, values) == TENSOR_OK ? floats : NULL;
  }
  tn_tensor *bytes = new_rows(values, layout.axes[last].size, TN_U8);
  if (!bytes || quantize_into(bytes, values, type) != TENSOR_OK) return NULL;
  return tn_from_rows_of_blocks(tn_to_device(bytes, tn_device(x)), type, last);
}

// ---- Expanding ----

// The result is anything that the values can be copied to, once the last axis of `rows` has moved to `axis`.
static tensor_status expand_rows(tn_tensor *result, tn_tensor *rows, tn_block_type type, int axis) {
  if (!rows) return tn_failure();
  int64_t length = tn_elements_of_blocks(type, tn_size(rows, rows->layout.rank - 1));
  bool is_direct = result->dtype == TN_F32 && tn_device(result) == tn_device(rows) &&
                   result->layout.rank == rows->layout.rank && result->layout.axes[axis].stride == 1 &&
                   result->layout.count == tn_elements_of_blocks(type, rows->layout.count);
  tn_tensor *values = is_direct ? moved_to_end(result, axis) : new_rows(rows, length, TN_F32);
  if (!values) return tn_failure();
  tn_block_settings settings = {.type = type};
  TN_TRY(tn_run_fused(
      &(tn_fused_call){TN_FUSED_EXPAND, .inputs = {rows}, .outputs = {values}, &settings, sizeof settings}));
  return is_direct ? TENSOR_OK : tn_copy_into(result, moved_back(values, axis));
}

tensor_status tn_expand_into(tn_tensor *result, tn_tensor *x) {
  if (result->layout.count == 0) return TENSOR_OK;
  return expand_rows(result, tn_rows_of_blocks(x), x->block_type, tn_block_axis(x));
}

// Where whole rows of blocks are chosen, it is their bytes that are gathered.
tensor_status tn_take_blocks_into(tn_tensor *result, tn_tensor *x, tn_tensor *coordinates) {
  int block_axis = tn_block_axis(x), from_end = x->layout.rank - block_axis;
  int in_coordinates = coordinates->layout.rank - from_end, axis = result->layout.rank - from_end;
  if (block_axis < tn_size(coordinates, 0) || (in_coordinates > 0 && tn_size(coordinates, in_coordinates) > 1)) {
    return tn_take_at_into(result, tn_expanded(x), coordinates);
  }
  tn_tensor *rows =
      new_rows(moved_to_end(result, axis), tn_bytes_of_blocks(x->block_type, tn_size(result, axis)), TN_U8);
  TN_TRY(tn_take_at_into(moved_back(rows, axis), tn_temporary(tn_blocks_of(x)), coordinates));
  return expand_rows(result, rows, x->block_type, axis);
}

// ---- The operations ----

tn_tensor *tn_to_blocks_compose(const tn_call *call) {
  tn_tensor *x = call->inputs[0];
  return tn_check_rows_of_blocks(x) == TENSOR_OK ? tn_rows_of_blocks(x) : NULL;
}

// Bytes that nobody can change need no copy.
static bool may_share(const tn_tensor *bytes, tn_block_type type) {
  const tn_memory *memory = &bytes->storage->memory;
  return memory->read_only && !memory->borrowed && bytes->is_row_major && !tn_is_deferred(bytes) &&
         tn_is_aligned_for_blocks(bytes, type);
}

tn_tensor *tn_from_blocks_compose(const tn_call *call) {
  tn_tensor *x = call->inputs[0];
  tn_block_type type = tn_block_type_in(((const tn_from_blocks_options *)call->options)->dtype);
  int last = x->layout.rank - 1;
  if (!type) return tn_fail_null(TENSOR_ERROR_DTYPE, "the dtype has to be a quantized one");
  if (x->dtype != TN_U8)
    return tn_fail_null(TENSOR_ERROR_DTYPE, "the bytes are %s, not uint8", tn_public_dtype_name(x));
  if (last < 0 || tn_size(x, last) % tn_block_bytes(type)) {
    return tn_fail_null(TENSOR_ERROR_SHAPE, "the rows of %s do not divide into %s blocks of %d bytes",
                        tn_describe(x).text, tn_block_type_name(type), (int)tn_block_bytes(type));
  }
  return tn_from_rows_of_blocks(may_share(x, type) ? x : tn_copy(x), type, last);
}

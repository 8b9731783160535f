// A matrix product with a quantized operand, which is never expanded as a whole. It is brought to the form out = x w,
// in which w is the quantized one and all three have the same rank.
#include "core/ops/contract/matmul.h"
#include "core/base/arithmetic.h"
#include "core/dispatch/fused_call.h"
#include "core/dispatch/operands.h"
#include "core/kernels/quant.h"
#include "core/quant/quantized.h"

// The elements of w that are expanded at a time.
enum { SLAB = 1 << 20 };

typedef struct {
  tn_tensor *out, *x, *w;
} product;

static bool is_complete(product self) { return self.out && self.x && self.w; }

// The product for a part of an axis of w.
static product part_of(product whole, int axis, int64_t start, int64_t stop) {
  int k_axis = whole.w->layout.rank - 2;
  product part = {whole.out, whole.x, tn_range(whole.w, axis, start, stop)};
  if (axis != k_axis) part.out = tn_range(whole.out, axis, start, stop);
  if (axis == k_axis) part.x = tn_range(whole.x, axis + 1, start, stop);
  if (axis < k_axis && tn_size(whole.x, axis) > 1) part.x = tn_range(whole.x, axis, start, stop);
  return part;
}

// ---- A slab at a time ----

// The outermost in memory that is left to cut, which is the block axis only if there is no other.
static int axis_to_cut(const tn_tensor *w, int block_axis) {
  int order[TENSOR_MAX_RANK];
  tn_layout_order(&w->layout, order);
  for (int i = w->layout.rank; i--;) {
    if (order[i] != block_axis && tn_size(w, order[i]) > 1) return order[i];
  }
  return block_axis;
}

static tensor_status by_slabs(product self, bool accumulates) {
  if (!is_complete(self)) return tn_failure();
  if (self.w->layout.count <= SLAB) {
    tn_tensor *values = tn_expanded(self.w);
    return values ? tn_multiply_matrices(self.out, self.x, values, accumulates) : tn_failure();
  }
  int axis = axis_to_cut(self.w, tn_block_axis(self.w));
  int64_t size = tn_size(self.w, axis), step = tn_larger(SLAB / (self.w->layout.count / size), 1);
  bool cuts_sum = axis == self.w->layout.rank - 2;
  tensor_status status = TENSOR_OK;
  size_t watermark = tn_temporaries_watermark();
  for (int64_t start = 0; start < size && status == TENSOR_OK; start += step) {
    status = by_slabs(part_of(self, axis, start, start + step), accumulates || (cuts_sum && start));
    tn_temporaries_release(watermark);
  }
  return status;
}

// ---- By the device's kernel ----

// All the rows of x, as a matrix.
static tn_tensor *stacked(tn_tensor *x) {
  return !x || x->layout.rank == 2 ? x : tn_reshape(x, TN_LIST(-1, tn_size(x, x->layout.rank - 1)));
}

static tn_tensor *as_float_rows(tn_tensor *x) {
  if (!x || (x->dtype == TN_F32 && x->layout.axes[1].stride == 1)) return x;
  tn_tensor *rows = tn_empty(TN_LIST(tn_size(x, 0), tn_size(x, 1)), TN_F32, tn_device(x));
  return tn_copy_into(rows, x) == TENSOR_OK ? rows : NULL;
}

static tn_block_settings settings_of(product self) {
  return (tn_block_settings){self.w->block_type, tn_block_axis(self.w) == self.w->layout.rank - 1};
}

static bool has_kernel(product self) {
  tn_block_settings settings = settings_of(self);
  tn_fused_call call = {TN_FUSED_QUANTIZED_PRODUCT, .outputs = {self.out}, &settings, sizeof settings};
  return self.out->dtype == TN_F32 && tn_block_axis(self.w) >= self.w->layout.rank - 2 && tn_fused_suits(&call);
}

// w is one matrix, and x has the whole batch.
static tensor_status by_kernel(product self) {
  tn_tensor *x = as_float_rows(stacked(self.x)), *w = stacked(tn_rows_of_blocks(self.w));
  if (!x || !w) return tn_failure();
  bool is_direct = self.out->is_row_major && self.out->layout.axes[self.out->layout.rank - 1].stride == 1;
  int64_t columns = tn_size(self.w, self.w->layout.rank - 1);
  tn_tensor *out = is_direct ? stacked(self.out) : tn_empty(TN_LIST(tn_size(x, 0), columns), TN_F32, tn_device(x));
  if (!out) return tn_failure();
  tn_block_settings settings = settings_of(self);
  tn_fused_call call = {TN_FUSED_QUANTIZED_PRODUCT, .inputs = {w, x}, .outputs = {out}, &settings, sizeof settings};
  TN_TRY(tn_run_fused(&call));
  if (is_direct) return TENSOR_OK;
  tn_shape shape = tn_shape_of(&self.out->layout);
  return tn_copy_into(self.out, tn_view(out, tn_sizes(&shape)));
}

static tensor_status for_each_matrix(product self) {
  if (!is_complete(self)) return tn_failure();
  int axis = 0, batch_rank = self.w->layout.rank - 2;
  while (axis < batch_rank && tn_size(self.w, axis) == 1) axis++;
  if (axis == batch_rank) return by_kernel(self);
  tensor_status status = TENSOR_OK;
  size_t watermark = tn_temporaries_watermark();
  for (int64_t i = 0; i < tn_size(self.w, axis) && status == TENSOR_OK; i++) {
    status = for_each_matrix(part_of(self, axis, i, i + 1));
    tn_temporaries_release(watermark);
  }
  return status;
}

// ---- The form ----

static tn_tensor *with_rank(tn_tensor *x, int rank) {
  tn_axes_room room;
  return !x || x->layout.rank == rank ? x : tn_expand_dims(x, tn_axes_from(0, rank - x->layout.rank, room));
}

static tn_tensor *swapped(tn_tensor *x) { return tn_transpose(x, -2, -1); }

// Where w only repeats itself along an axis of the batch, x does so in its place, and there is one matrix for them all.
static product without_repeats(product self) {
  for (int axis = 0; is_complete(self) && axis < self.w->layout.rank - 2; axis++) {
    if (tn_size(self.w, axis) == 1 || self.w->layout.axes[axis].stride) continue;
    tn_shape shape = tn_shape_of(&self.x->layout);
    shape.sizes[axis] = tn_size(self.w, axis);
    self = (product){self.out, tn_broadcast_to(self.x, tn_sizes(&shape)), tn_range(self.w, axis, 0, 1)};
  }
  return self;
}

tensor_status tn_multiply_quantized(tn_tensor *result, tn_tensor *a, tn_tensor *b) {
  // Of two quantized operands, the smaller is expanded.
  bool is_w_first = !b->block_type || (a->block_type && a->layout.count > b->layout.count);
  if (b->layout.rank == 1) b = tn_expand_dims(b, TN_LIST(-1)), result = tn_expand_dims(result, TN_LIST(-1));
  if (a->layout.rank == 1) result = tn_expand_dims(result, TN_LIST(-2));
  if (!result) return tn_failure();
  int rank = result->layout.rank;
  product self = {result, with_rank(a, rank), with_rank(b, rank)};
  if (is_w_first) self = (product){swapped(self.out), swapped(self.w), swapped(self.x)};
  self.x = tn_expanded(self.x);
  if (!is_complete(self = without_repeats(self))) return tn_failure();
  return has_kernel(self) ? for_each_matrix(self) : by_slabs(self, false);
}

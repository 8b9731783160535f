#include "core/ops/contract/matmul.h"

#include "core/dispatch/program.h"
#include "core/dispatch/promotion.h"
#include "core/ops/contract/contraction.h"
#include "core/ops/contract/lowering.h"
#include "core/table/table.h"

_Atomic(bool) tn_allows_tf32;

static int batch_rank(const tn_layout *layout) { return layout->rank > 2 ? layout->rank - 2 : 0; }

static void batch_of(const tn_layout *layout, tn_layout *batch) {
  tn_layout_copy(batch, layout);
  batch->rank = batch_rank(layout);
}

tensor_status tn_matmul_rule(tn_call *call) {
  const tn_layout *a = &call->inputs[0]->layout, *b = &call->inputs[1]->layout;
  if (a->rank == 0 || b->rank == 0) return tn_mismatch(call, "an operand has no axes");
  if (a->axes[a->rank - 1].size != b->axes[batch_rank(b)].size) return tn_mismatch(call, "inner sizes differ");
  TN_TRY(tn_promote(call->inputs[0]->dtype, call->inputs[1]->dtype, &call->dtype));

  tn_layout *c = &call->layout, batch;
  batch_of(a, c);
  batch_of(b, &batch);
  if (!tn_broadcast_with(c, &batch)) return tn_mismatch(call, "batch sizes do not broadcast");
  if (a->rank > 1) c->axes[c->rank++] = a->axes[a->rank - 2];
  if (b->rank > 1) c->axes[c->rank++] = b->axes[b->rank - 1];
  return tn_layout_row_major(c);
}

static int64_t batch_stride(const tn_layout *operand, int rank, int axis) {
  int own = axis - (rank - batch_rank(operand));
  return own < 0 || operand->axes[own].size == 1 ? 0 : operand->axes[own].stride;
}

tensor_status tn_multiply_matrices(tn_tensor *result, tn_tensor *left, tn_tensor *right, bool accumulates) {
  const tn_layout *a = &left->layout, *b = &right->layout;
  tn_axis inner = a->axes[a->rank - 1];
  tn_contraction product;
  tn_contraction_start(&product, tn_summing_dtype(result->dtype, inner.size), result, left, right);
  alignas(8) char one[TN_LARGEST_ITEM];
  if (accumulates) tn_cast_one(TN_BOOL, &accumulates, product.dtype, one), product.beta = one;
  tn_contraction_add(&product, inner.size, 0, inner.stride, b->axes[batch_rank(b)].stride);
  const tn_axis *c = result->layout.axes;
  int rank = result->layout.rank;
  if (b->rank > 1) rank--, tn_contraction_add(&product, c[rank].size, c[rank].stride, 0, b->axes[b->rank - 1].stride);
  if (a->rank > 1) rank--, tn_contraction_add(&product, c[rank].size, c[rank].stride, a->axes[a->rank - 2].stride, 0);
  for (int axis = rank; axis--;) {
    tn_contraction_add(&product, c[axis].size, c[axis].stride, batch_stride(a, rank, axis),
                       batch_stride(b, rank, axis));
  }
  return tn_backend_of(product.device)->contract(&product);
}

// Columns times rows broadcast to their product, which has no sums to set up tiles for.
static bool is_outer_product(const tn_tensor *a, const tn_tensor *b) {
  return a->layout.rank > 1 && b->layout.rank > 1 && a->layout.axes[a->layout.rank - 1].size == 1 &&
         tn_is_inexact(a->dtype) && a->dtype == b->dtype && !a->is_conjugated && !b->is_conjugated;
}

tensor_status tn_matmul_run(const tn_call *call, tn_tensor *result) {
  tn_tensor *a = call->inputs[0], *b = call->inputs[1];
  if (a->layout.axes[a->layout.rank - 1].size == 0) return tn_fill_with(result, 0);
  if (a->block_type || b->block_type) return tn_multiply_quantized(result, a, b);
  return is_outer_product(a, b) ? tn_multiply_into(result, a, b) : tn_multiply_matrices(result, a, b, false);
}

static tn_tensor *swapped(tn_tensor *x) { return tn_transpose(x, -2, -1); }

static tn_tensor *adjoint(tn_tensor *x) { return swapped(tn_conjugate(x)); }

// Puts back the axes that vector operands took out of the result.
static tn_tensor *as_matrices(tn_tensor *grad, int a_rank, int b_rank) {
  if (b_rank == 1) grad = tn_expand_dims(grad, TN_LIST(-1));
  return a_rank == 1 ? tn_expand_dims(grad, TN_LIST(-2)) : grad;
}

// Column-major for an input that is, so that the gradient of a transposed weight needs no copy.
static tn_tensor *product_like(const tn_layout *input, tn_tensor *left, tn_tensor *right) {
  const tn_axis *end = input->axes + input->rank;
  bool column_major = input->rank > 1 && end[-2].stride == 1 && end[-1].stride > 1;
  return column_major ? swapped(tn_matmul(swapped(right), swapped(left))) : tn_matmul(left, right);
}

static tn_tensor *stacked_rows(tn_tensor *x) {
  if (!x) return NULL;
  return tn_reshape(x, (tn_list){(int64_t[]){-1, x->layout.axes[x->layout.rank - 1].size}, 2});
}

tn_tensor *tn_matmul_gradient_a(const tn_backward_call *call) {
  tn_tensor *b = call->inputs[1];
  tn_tensor *grad = as_matrices(call->grad, call->input_layout->rank, b->layout.rank);
  return product_like(call->input_layout, grad, adjoint(b->layout.rank == 1 ? tn_expand_dims(b, TN_LIST(1)) : b));
}

tn_tensor *tn_matmul_gradient_b(const tn_backward_call *call) {
  tn_tensor *a = call->inputs[0];
  int a_rank = a->layout.rank, b_rank = call->input_layout->rank;
  tn_tensor *grad = as_matrices(call->grad, a_rank, b_rank);
  if (a_rank == 1) a = tn_expand_dims(a, TN_LIST(0));
  if (a_rank > 2 && b_rank <= 2 && a->layout.count && (!a->block_type || a->is_row_major) && call->grad->layout.count) {
    // One product sums over the batch as well.
    a = stacked_rows(a);
    grad = stacked_rows(grad);
  }
  tn_tensor *gradient = product_like(call->input_layout, adjoint(a), grad);
  return b_rank == 1 ? tn_select(gradient, -1, 0) : gradient;
}

// Eigenvalues and singular values. An operation that gives the values alone finds the vectors in its backward step.
//
// Vectors whose values are equal are one basis among many. The gradients take the loss not to depend on which: where
// a formula divides by a gap that is within rounding of 0, its term is left out.
#include <math.h>

#include "core/dispatch/pointwise.h"
#include "core/ops/linalg/matrices.h"

// The kernel's `count` outputs. The values come first.
static tensor_status decompose(tn_linalg_operation operation, tn_tensor *x, int count, bool is_full,
                               tn_tensor **outputs) {
  tn_tensor *a = tn_for_solving(operation == TN_SVD ? tn_matrices(x) : tn_square_matrices(x));
  if (!a) return tn_failure();
  int64_t m = tn_rows_of(a), n = tn_columns_of(a), r = tn_smaller(m, n);
  tn_dtype real = tn_real_dtype(a->dtype), of_values = operation != TN_EIG ? real : real == TN_F64 ? TN_C128 : TN_C64;
  tn_output_size sizes[] = {{TN_NO_ROWS, r, of_values}, {m, is_full ? m : r, a->dtype}, {is_full ? n : r, n, a->dtype}};
  TN_TRY(tn_run_linalg((tn_linalg_settings){.operation = operation}, a, NULL, count, sizes, outputs));
  if (operation == TN_EIG && count > 1 && real == a->dtype) {
    tn_tensor *side = tn_as_row(tn_imag(outputs[0])), *v = outputs[1], *zero = tn_integer(0);
    tn_tensor *is_first = tn_greater(side, zero), *is_second = tn_less(side, zero);
    outputs[1] =
        tn_complex(tn_where(is_second, tn_roll(v, TN_LIST(1), TN_LIST(-1)), v),
                   tn_where(is_first, tn_roll(v, TN_LIST(-1), TN_LIST(-1)), tn_where(is_second, tn_negative(v), zero)));
  }
  for (int i = 0; i < count; i++) {
    if (!(outputs[i] = tn_rounded_for(outputs[i], x->dtype))) return tn_failure();
  }
  return TENSOR_OK;
}

// 1 / x, or 0 where x is within the rounding errors of the values.
static tn_tensor *reciprocal_or_zero(tn_tensor *x, tn_tensor *values) {
  if (!x || !values || values->layout.count == 0) return values ? x : NULL;
  double share = 8 * sqrt((double)tn_columns_of(values)) * tn_solving_epsilon(values->dtype);
  tn_tensor *noise =
      tn_multiply(tn_max(tn_abs(tn_widened(tn_detached(values))), TN_LIST(-1), true), tn_real_number(share));
  tn_tensor *counts = tn_greater(tn_abs(tn_detached(x)), tn_as_column(noise));
  return tn_where(counts, tn_reciprocal(tn_where(counts, tn_widened(x), tn_integer(1))), tn_integer(0));
}

// 1 / (values[j] - values[i])
static tn_tensor *over_gaps(tn_tensor *values) {
  return reciprocal_or_zero(tn_subtract(tn_as_row(values), tn_as_column(values)), values);
}

static tn_tensor *skew_part(tn_tensor *x) { return tn_multiply(tn_subtract(x, tn_adjoint(x)), tn_real_number(0.5)); }

// left diag(values) right
static tn_tensor *recomposed(tn_tensor *left, tn_tensor *values, tn_tensor *right) {
  return tn_matmul(tn_multiply(left, tn_as_row(values)), right);
}

static tn_tensor *plus_diagonal(tn_tensor *x, tn_tensor *values_or_none) {
  return values_or_none ? tn_add(x, tn_diagonal_matrices(values_or_none)) : x;
}

// ---- Hermitian matrices ----

tensor_status tn_linalg_eigh_forward(const tn_call *call, tn_outputs *outputs) {
  return decompose(TN_EIGH, call->inputs[0], 2, false, outputs->results);
}

tensor_status tn_linalg_eigvalsh_forward(const tn_call *call, tn_outputs *outputs) {
  return decompose(TN_EIGH, call->inputs[0], 1, false, outputs->results);
}

tensor_status tn_linalg_eigh_backward(const tn_backward_call *call) {
  tn_tensor *v = call->results[1], *vh = tn_adjoint(v);
  if (!call->grads[1]) return tn_set_gradient(call, 0, recomposed(v, call->grad, vh));
  tn_tensor *turn = tn_multiply(skew_part(tn_matmul(vh, call->grads[1])), over_gaps(call->result));
  return tn_set_gradient(call, 0, tn_matmul(tn_matmul(v, plus_diagonal(turn, call->grad)), vh));
}

tensor_status tn_linalg_eigvalsh_backward(const tn_backward_call *call) {
  tn_tensor *parts[2];
  TN_TRY(tn_linalg_eigh(call->inputs[0], parts));
  return tn_set_gradient(call, 0, recomposed(parts[1], call->grad, tn_adjoint(parts[1])));
}

// ---- Any square matrix ----

tensor_status tn_linalg_eig_forward(const tn_call *call, tn_outputs *outputs) {
  return decompose(TN_EIG, call->inputs[0], 2, false, outputs->results);
}

// With the vectors, the values may come in another order, and the backward step needs the same one.
tensor_status tn_linalg_eigvals_forward(const tn_call *call, tn_outputs *outputs) {
  return decompose(TN_EIG, call->inputs[0], outputs->is_recorded ? 2 : 1, false, outputs->results);
}

// v^-H middle v^H
static tn_tensor *out_of_basis(tn_tensor *v, tn_tensor *middle) {
  return tn_linalg_solve(tn_adjoint(v), tn_matmul(middle, tn_adjoint(v)));
}

tensor_status tn_linalg_eig_backward(const tn_backward_call *call) {
  tn_tensor *v = call->results[1];
  if (!call->grads[1]) return tn_set_gradient(call, 0, out_of_basis(v, tn_diagonal_matrices(call->grad)));
  // A column keeps its norm, so the part of its gradient that would stretch it does nothing.
  tn_tensor *overlaps = tn_matmul(tn_adjoint(v), call->grads[1]);
  tn_tensor *stretch = tn_matmul(tn_adjoint(v), tn_multiply(v, tn_as_row(tn_real(tn_main_diagonal(overlaps)))));
  tn_tensor *turn = tn_multiply(tn_subtract(overlaps, stretch), tn_conjugate(over_gaps(call->result)));
  return tn_set_gradient(call, 0, out_of_basis(v, plus_diagonal(turn, call->grad)));
}

tensor_status tn_linalg_eigvals_backward(const tn_backward_call *call) {
  tn_tensor *parts[2];
  TN_TRY(tn_linalg_eig(call->inputs[0], parts));
  return tn_set_gradient(call, 0, out_of_basis(parts[1], tn_diagonal_matrices(call->grad)));
}

// ---- Singular values ----

tensor_status tn_linalg_svd_forward(const tn_call *call, tn_outputs *outputs) {
  tn_tensor *parts[3] = {0};
  TN_TRY(decompose(TN_SVD, call->inputs[0], 3, ((const tn_linalg_svd_options *)call->options)->full_matrices, parts));
  outputs->results[0] = parts[1], outputs->results[1] = parts[0], outputs->results[2] = parts[2];
  return TENSOR_OK;
}

tensor_status tn_linalg_svdvals_forward(const tn_call *call, tn_outputs *outputs) {
  return decompose(TN_SVD, call->inputs[0], 1, false, outputs->results);
}

// The part of grad that leads out of the span of q's columns, given their overlaps, with each column divided by its s.
static tn_tensor *beyond_span(tn_tensor *q, tn_tensor *grad, tn_tensor *overlaps, tn_tensor *s) {
  return tn_multiply(tn_subtract(grad, tn_matmul(q, overlaps)), reciprocal_or_zero(tn_as_row(s), s));
}

tensor_status tn_linalg_svd_backward(const tn_backward_call *call) {
  tn_tensor *s = call->results[1];
  int64_t m = tn_rows_of(call->result), n = tn_columns_of(call->results[2]), r = tn_columns_of(s);
  tn_tensor *u = tn_range(call->result, -1, 0, r), *vh = tn_range(call->results[2], -2, 0, r);
  if (!call->grads[0] && !call->grads[2]) return tn_set_gradient(call, 0, recomposed(u, call->grads[1], vh));
  tn_tensor *of_u = tn_leading_gradient(call->result, tn_gradient_or_zeros(call, 0), r);
  tn_tensor *of_v = tn_leading_gradient(tn_adjoint(call->results[2]), tn_adjoint(tn_gradient_or_zeros(call, 2)), r);
  tn_tensor *u_overlaps = tn_matmul(tn_adjoint(u), of_u), *v_overlaps = tn_matmul(vh, of_v);
  tn_tensor *u_turn = skew_part(u_overlaps), *v_turn = skew_part(v_overlaps);
  tn_tensor *together = tn_multiply(tn_add(u_turn, v_turn), over_gaps(s));
  tn_tensor *apart =
      tn_multiply(tn_subtract(u_turn, v_turn), reciprocal_or_zero(tn_add(tn_as_row(s), tn_as_column(s)), s));
  tn_tensor *left = tn_matmul(u, plus_diagonal(tn_add(together, apart), call->grads[1]));
  if (m > r) left = tn_add(left, beyond_span(u, of_u, u_overlaps, s));
  tn_tensor *gradient = tn_matmul(left, vh);
  if (n > r) gradient = tn_add(gradient, tn_matmul(u, tn_adjoint(beyond_span(tn_adjoint(vh), of_v, v_overlaps, s))));
  return tn_set_gradient(call, 0, gradient);
}

tensor_status tn_linalg_svdvals_backward(const tn_backward_call *call) {
  tn_tensor *parts[3];
  TN_TRY(tn_linalg_svd(call->inputs[0], false, parts));
  return tn_set_gradient(call, 0, recomposed(parts[0], call->grad, parts[2]));
}

#include "core/ops/elementwise.h"
#include "core/ops/program.h"
#include "core/ops/table.h"

// For options that the rule has accepted.
static tn_axis_set reduced_axes(const tn_reduction_options *options, const tn_layout *input) {
  tn_axis_set axes;
  (void)tn_axes_resolve(options->axis, input->rank, &axes);
  return axes;
}

static int64_t reduced_count(const tn_layout *input, tn_axis_set axes) {
  int64_t count = 1;
  for (int axis = 0; axis < input->rank; axis++) count *= axes >> axis & 1 ? input->axes[axis].size : 1;
  return count;
}

static tn_dtype result_dtype(int op, tn_dtype dtype) {
  if (op == TN_OP_ID_ARGMAX) return TN_I64;
  if (op == TN_OP_ID_MAX || tn_is_inexact(dtype)) return dtype;
  if (op == TN_OP_ID_MEAN) return TN_F32;
  return tn_is_unsigned(dtype) ? TN_U64 : TN_I64;
}

tensor_status tn_reduction_rule(tn_call *call) {
  const tn_reduction_options *options = call->options;
  const tn_tensor *x = call->inputs[0];
  int op = (int)(call->op - tn_ops);
  tn_axis_set axes;
  TN_TRY(tn_check_dtype(call->op, x->dtype));
  TN_TRY(tn_axes_resolve(options->axis, x->layout.rank, &axes));
  if ((op == TN_OP_ID_MAX || op == TN_OP_ID_ARGMAX) && reduced_count(&x->layout, axes) == 0) {
    return tn_fail(TENSOR_ERROR_SHAPE, "there is no element to choose along the axes of %s", tn_describe(x).text);
  }
  call->dtype = result_dtype(op, x->dtype);
  call->layout.rank = 0;
  for (int axis = 0; axis < x->layout.rank; axis++) {
    bool reduced = axes >> axis & 1;
    if (!reduced || options->keepdims) {
      call->layout.axes[call->layout.rank++].size = reduced ? 1 : x->layout.axes[axis].size;
    }
  }
  return tn_layout_row_major(&call->layout);
}

static tensor_status reduce(tn_reduction reduction, const tn_call *call, tn_tensor *result) {
  const tn_tensor *x = call->inputs[0];
  if (x->layout.count == 0) return tn_fill_with(result, 0);
  return tn_backend_of(call->device)->reduce(reduction, x, reduced_axes(call->options, &x->layout), result);
}

// The input's sizes, with 1 for each of `collapsed`.
static tn_list sizes_of(const tn_layout *input, tn_axis_set collapsed, int64_t *sizes) {
  for (int axis = 0; axis < input->rank; axis++) sizes[axis] = collapsed >> axis & 1 ? 1 : input->axes[axis].size;
  return (tn_list){sizes, input->rank};
}

// A tensor of the result's shape, made to broadcast against the input.
static tn_tensor *with_kept_axes(const tn_backward_call *call, tn_tensor *reduced) {
  if (!reduced || reduced->layout.rank == 0 || reduced->layout.rank == call->input_layout->rank) return reduced;
  int64_t sizes[TENSOR_MAX_RANK];
  return tn_view(reduced, sizes_of(call->input_layout, reduced_axes(call->options, call->input_layout), sizes));
}

static tn_tensor *spread(const tn_backward_call *call, tn_tensor *reduced) {
  int64_t sizes[TENSOR_MAX_RANK];
  return tn_broadcast_to(with_kept_axes(call, reduced), sizes_of(call->input_layout, 0, sizes));
}

tensor_status tn_sum_run(const tn_call *call, tn_tensor *result) { return reduce(TN_REDUCE_SUM, call, result); }

tn_tensor *tn_sum_gradient(const tn_backward_call *call) { return spread(call, call->grad); }

tensor_status tn_mean_run(const tn_call *call, tn_tensor *result) {
  const tn_tensor *x = call->inputs[0];
  tn_dtype dtype = tn_is_inexact(x->dtype) ? tn_working_dtype(x->dtype) : TN_F64;
  tn_tensor *sum = tn_temporary(tn_tensor_new(&call->layout, dtype, call->device));
  if (!sum) return TENSOR_ERROR_MEMORY;
  TN_TRY(reduce(TN_REDUCE_SUM, call, sum));
  return tn_divide_into(result, sum, tn_integer(reduced_count(&x->layout, reduced_axes(call->options, &x->layout))));
}

tn_tensor *tn_mean_gradient(const tn_backward_call *call) {
  int64_t count = reduced_count(call->input_layout, reduced_axes(call->options, call->input_layout));
  return spread(call, tn_divide(tn_widened(call->grad), tn_integer(count)));
}

tensor_status tn_max_run(const tn_call *call, tn_tensor *result) { return reduce(TN_REDUCE_MAX, call, result); }

tn_tensor *tn_max_gradient(const tn_backward_call *call) {
  const tn_reduction_options *options = call->options;
  tn_tensor *x = call->inputs[0];
  tn_tensor *chosen = tn_maximum(tn_equal(x, with_kept_axes(call, call->result)), tn_not_equal(x, x));
  tn_tensor *share = tn_divide(tn_widened(with_kept_axes(call, call->grad)), tn_sum(chosen, options->axis, true));
  return tn_where(chosen, share, tn_integer(0));
}

tensor_status tn_argmax_run(const tn_call *call, tn_tensor *result) { return reduce(TN_REDUCE_ARGMAX, call, result); }

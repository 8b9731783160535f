// The options of every rule here begin as tn_reduction_options does.
#include "core/ops/reduce/reductions.h"

#include "core/dispatch/fused_call.h"
#include "core/dispatch/operands.h"
#include "core/dispatch/pointwise.h"
#include "core/dispatch/program.h"
#include "core/kernels/moment.h"

// For options that the rule has accepted.
static tn_axis_set reduced_axes(const tn_reduction_options *options, const tn_layout *input) {
  tn_axis_set axes;
  (void)tn_axes_resolve(options->axis, input->rank, &axes);
  return axes;
}

tensor_status tn_reduced_count(const tn_layout *input, tn_list axes, int64_t *count) {
  tn_axis_set set;
  *count = 1;
  TN_TRY(tn_axes_resolve(axes, input->rank, &set));
  for (int axis = 0; axis < input->rank; axis++) *count *= set >> axis & 1 ? input->axes[axis].size : 1;
  return TENSOR_OK;
}

static int64_t reduced_count(const tn_reduction_options *options, const tn_layout *input) {
  int64_t count;
  (void)tn_reduced_count(input, options->axis, &count);
  return count;
}

tn_dtype tn_total_dtype(const tn_tensor *x, tn_dtype wanted) {
  if (wanted != TN_NO_DTYPE) return wanted;
  return tn_is_inexact(x->dtype) ? x->dtype : tn_is_unsigned(x->dtype) ? TN_U64 : TN_I64;
}

tn_tensor *tn_terms_for(tn_tensor *x, tn_dtype dtype) {
  bool loses = x && (tn_dtype_level(x->dtype) > tn_dtype_level(dtype) || (tn_is_inexact(x->dtype) && x->dtype > dtype));
  return loses ? tn_astype(x, dtype) : x;
}

static tensor_status describe(tn_call *call, tn_dtype dtype) {
  const tn_reduction_options *options = call->options;
  const tn_tensor *x = call->inputs[0];
  tn_axis_set axes;
  TN_TRY(tn_check_dtype(call->op, x->dtype));
  TN_TRY(tn_axes_resolve(options->axis, x->layout.rank, &axes));
  call->dtype = dtype;
  call->layout.rank = 0;
  for (int axis = 0; axis < x->layout.rank; axis++) {
    bool reduced = axes >> axis & 1;
    if (!reduced || options->keepdims) {
      call->layout.axes[call->layout.rank++].size = reduced ? 1 : x->layout.axes[axis].size;
    }
  }
  return tn_layout_row_major(&call->layout);
}

tensor_status tn_total_rule(tn_call *call) {
  return describe(call, tn_total_dtype(call->inputs[0], ((const tn_total_options *)call->options)->dtype));
}

tensor_status tn_reduction_rule(tn_call *call) {
  const tn_tensor *x = call->inputs[0];
  int op = (int)(call->op - tn_ops);
  if (op == TN_OP_ID_MEAN) return describe(call, tn_is_inexact(x->dtype) ? x->dtype : TN_F32);
  TN_TRY(describe(call, op == TN_OP_ID_ARGMAX || op == TN_OP_ID_ARGMIN ? TN_I64 : x->dtype));
  if (x->layout.count || reduced_count(call->options, &x->layout)) return TENSOR_OK;
  return tn_fail(TENSOR_ERROR_SHAPE, "there is no element to choose along the axes of %s", tn_describe(x).text);
}

static tensor_status reduce(tn_reduction reduction, const tn_call *call, tn_tensor *result) {
  tn_tensor *x = reduction <= TN_REDUCE_PROD ? tn_terms_for(call->inputs[0], result->dtype) : call->inputs[0];
  if (!x) return tn_failure();
  if (x->layout.count == 0) return tn_fill_with(result, reduction == TN_REDUCE_PROD);
  TN_TRY(tn_backend_of(call->device)->reduce(reduction, x, reduced_axes(call->options, &x->layout), result));
  return x->is_conjugated ? tn_conj_into(result, result) : TENSOR_OK;  // the backend reads what is stored
}

// A tensor of the result's shape, made to broadcast against the input.
static tn_tensor *with_kept_axes(const tn_backward_call *call, tn_tensor *reduced) {
  if (!reduced || reduced->layout.rank == 0 || reduced->layout.rank == call->input_layout->rank) return reduced;
  return tn_expand_dims(reduced, ((const tn_reduction_options *)call->options)->axis);
}

static tn_tensor *spread(const tn_backward_call *call, tn_tensor *reduced) {
  tn_shape shape = tn_shape_of(call->input_layout);
  return tn_broadcast_to(with_kept_axes(call, reduced), tn_sizes(&shape));
}

tensor_status tn_sum_run(const tn_call *call, tn_tensor *result) { return reduce(TN_REDUCE_SUM, call, result); }

tn_tensor *tn_sum_gradient(const tn_backward_call *call) { return spread(call, call->grad); }

tensor_status tn_prod_run(const tn_call *call, tn_tensor *result) { return reduce(TN_REDUCE_PROD, call, result); }

tn_tensor *tn_factors_for_gradient(const tn_backward_call *call) {
  tn_tensor *terms = tn_terms_for(call->inputs[0], call->grad->dtype);
  return terms
             ? tn_conj_view(tn_converted(terms, tn_is_complex(terms->dtype) ? TN_C128 : TN_F64, tn_device(call->grad)))
             : NULL;
}

// The product of the elements before each one.
static tn_tensor *product_before(tn_tensor *x, int axis) {
  return tn_range(tn_cumulative_prod(x, axis, true, TN_NO_DTYPE), axis, 0, -1);
}

// Multiplies by the other elements, one axis at a time. Dividing the product by each would go wrong at zeros.
tn_tensor *tn_prod_gradient(const tn_backward_call *call) {
  tn_axis_set axes = reduced_axes(call->options, call->input_layout);
  tn_tensor *x = tn_factors_for_gradient(call), *gradient = spread(call, call->grad);
  for (int axis = 0; axis < call->input_layout->rank; axis++) {
    if (!(axes >> axis & 1)) continue;
    tn_tensor *after = tn_flip(product_before(tn_flip(x, TN_LIST(axis)), axis), TN_LIST(axis));
    gradient = tn_multiply(gradient, tn_multiply(product_before(x, axis), after));
    if (axes >> axis > 1) x = tn_prod(x, TN_LIST(axis), true, TN_NO_DTYPE);
  }
  return x ? gradient : NULL;
}

static tn_fused_call moment_of(const tn_tensor *x, const tn_tensor *result, const tn_moment_settings *settings) {
  return (tn_fused_call){TN_FUSED_MOMENT, .inputs = {x}, .outputs = {result}, settings, sizeof *settings};
}

bool tn_has_moment_kernel(const tn_tensor *x) {
  tn_fused_call fused = moment_of(x, x, &(tn_moment_settings){.moment = TN_MOMENT_MEAN});
  return x->layout.count && tn_is_inexact(x->dtype) && !tn_is_complex(x->dtype) && tn_fused_suits(&fused);
}

static tensor_status find_moment(const tn_call *call, tn_moment moment, double divisor, tn_tensor *result) {
  const tn_tensor *x = call->inputs[0];
  tn_moment_settings settings = {divisor, reduced_axes(call->options, &x->layout), moment};
  tn_fused_call fused = moment_of(x, result, &settings);
  return tn_run_fused(&fused);
}

// A graph can fuse the sum and the division with the steps around them.
tensor_status tn_mean_run(const tn_call *call, tn_tensor *result) {
  const tn_tensor *x = call->inputs[0];
  if (!tn_deferral_now() && tn_has_moment_kernel(x))
    return find_moment(call, TN_MOMENT_MEAN, (double)reduced_count(call->options, &x->layout), result);
  tn_dtype dtype = tn_is_inexact(x->dtype) ? tn_working_dtype(x->dtype) : TN_F64;
  tn_tensor *sum = tn_temporary(tn_tensor_new(&call->layout, dtype, call->device));
  if (!sum) return TENSOR_ERROR_MEMORY;
  TN_TRY(reduce(TN_REDUCE_SUM, call, sum));
  return tn_divide_into(result, sum, tn_integer(reduced_count(call->options, &x->layout)));
}

tn_tensor *tn_mean_gradient(const tn_backward_call *call) {
  int64_t count = reduced_count(call->options, call->input_layout);
  return spread(call, tn_divide(tn_widened(call->grad), tn_integer(count)));
}

tensor_status tn_fused_spread_rule(tn_call *call) { return describe(call, call->inputs[0]->dtype); }

tensor_status tn_fused_spread_run(const tn_call *call, tn_tensor *result) {
  const tn_fused_spread_options *options = call->options;
  return find_moment(call, options->is_deviation ? TN_MOMENT_DEVIATION : TN_MOMENT_VARIANCE, options->freedom, result);
}

// The gradient of each element over its distance from the mean.
static tn_tensor *spread_slope(const tn_backward_call *call) {
  const tn_fused_spread_options *options = call->options;
  tn_tensor *share = tn_divide(tn_widened(call->grad), tn_real_number(options->freedom));
  if (!options->is_deviation) return tn_add(share, share);
  tn_tensor *is_zero = tn_equal(call->result, tn_integer(0));  // equal elements have a gradient of 0
  return tn_where(is_zero, tn_integer(0), tn_divide(share, tn_where(is_zero, tn_integer(1), call->result)));
}

tn_tensor *tn_fused_spread_gradient(const tn_backward_call *call) {
  const tn_reduction_options *options = call->options;
  tn_tensor *x = call->inputs[0], *slope = with_kept_axes(call, spread_slope(call));
  tn_tensor *mean = tn_divide(tn_sum(x, options->axis, true, tn_working_dtype(x->dtype)),
                              tn_integer(reduced_count(options, &x->layout)));
  if (!slope || !mean) return NULL;
  tn_builder builder;
  tn_program_start_either(&builder, tn_is_recorded(x) || tn_is_recorded(slope), tn_device(x));
  tn_value terms[] = {tn_program_input(&builder, x), tn_program_input(&builder, mean)};
  tn_value factors[] = {tn_program_apply(&builder, &tn_ops[TN_OP_ID_SUBTRACT], terms),
                        tn_program_input(&builder, slope)};
  tn_value product = tn_program_apply(&builder, &tn_ops[TN_OP_ID_MULTIPLY], factors);
  if (builder.is_stepwise) return tn_program_tensor(&builder, product);
  tn_tensor *gradient = tn_empty_like(x, TN_NO_DTYPE, TENSOR_SAME_DEVICE);
  return gradient && tn_apply_program(&builder, product, gradient) == TENSOR_OK ? gradient : NULL;
}

tensor_status tn_max_run(const tn_call *call, tn_tensor *result) { return reduce(TN_REDUCE_MAX, call, result); }

tensor_status tn_min_run(const tn_call *call, tn_tensor *result) { return reduce(TN_REDUCE_MIN, call, result); }

tn_tensor *tn_extreme_gradient(const tn_backward_call *call) {
  const tn_reduction_options *options = call->options;
  tn_tensor *x = call->inputs[0];
  tn_tensor *chosen = tn_maximum(tn_equal(x, with_kept_axes(call, call->result)), tn_not_equal(x, x));
  tn_tensor *share =
      tn_divide(tn_widened(with_kept_axes(call, call->grad)), tn_sum(chosen, options->axis, true, TN_I64));
  return tn_where(chosen, share, tn_integer(0));
}

tensor_status tn_argmax_run(const tn_call *call, tn_tensor *result) { return reduce(TN_REDUCE_ARGMAX, call, result); }

tensor_status tn_argmin_run(const tn_call *call, tn_tensor *result) { return reduce(TN_REDUCE_ARGMIN, call, result); }

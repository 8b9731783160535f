#include "core/ops/reduce/statistics.h"

#include <math.h>

#include "core/ops/reduce/reductions.h"

tn_tensor *tn_provided(tn_tensor *x, tn_tensor *truths, const char *message) {
  tn_tensor *holds = tn_all(truths, TN_ALL_AXES, false);
  if (tn_deferral_now()) {
    return tn_take(tn_expand_dims(x, TN_LIST(0)), tn_where(holds, tn_integer(0), tn_integer(INT64_MAX)), 0);
  }
  bool is_true;
  if (tn_value_of(holds, TN_BOOL, &is_true) != TENSOR_OK) return NULL;
  return is_true ? x : tn_fail_null(TENSOR_ERROR_ARGUMENT, "%s", message);
}

static tn_tensor *as_result(const tn_call *call, tn_tensor *worked) {
  return tn_converted(worked, tn_real_dtype(tn_statistic_dtype(call->inputs[0]->dtype)), call->device);
}

// Squares a temporary, where it lies unless the tape needs it.
static tn_tensor *squared_magnitude(tn_tensor *x) {
  if (x && tn_is_complex(x->dtype)) return tn_real(tn_multiply(x, tn_conj_view(x)));
  if (x && tn_requires_grad(x)) return tn_multiply(x, x);
  return tn_multiply_into(x, x, x) == TENSOR_OK ? x : NULL;
}

// In two passes, since the mean of the squares less the square of the mean would cancel.
static tn_tensor *variance(const tn_call *call, double freedom) {
  const tn_spread_options *options = call->options;
  tn_tensor *x = tn_for_statistic(call->inputs[0]);
  tn_tensor *squares = squared_magnitude(tn_subtract(x, tn_mean(x, options->axis, true)));
  return tn_divide(tn_sum(squares, options->axis, options->keepdims, TN_NO_DTYPE), tn_real_number(freedom));
}

// As in PyTorch, equal elements have a gradient of 0, where that of the square root is infinite.
static tn_tensor *deviation(const tn_call *call, tn_tensor *squared) {
  if (squared && tn_requires_grad(squared))
    squared = tn_where(tn_equal(squared, tn_integer(0)), tn_integer(0), squared);
  return as_result(call, tn_sqrt(squared));
}

// A graph fuses the two passes along rows, with each other and with the steps around them.
static tn_tensor *spread(const tn_call *call, bool is_deviation) {
  const tn_spread_options *options = call->options;
  tn_tensor *x = call->inputs[0];
  tn_axis_set axes;
  int64_t count;
  if (tn_axes_resolve(options->axis, x->layout.rank, &axes) || tn_reduced_count(&x->layout, options->axis, &count))
    return NULL;
  double freedom = (double)count > options->correction ? (double)count - options->correction : NAN;
  bool is_along_rows = x->layout.rank > 1 && axes == 1U << (x->layout.rank - 1);
  if (!(tn_deferral_now() && is_along_rows) && tn_has_moment_kernel(x))
    return tn_fused_spread(x, options->axis, options->keepdims, freedom, is_deviation);
  return (is_deviation ? deviation : as_result)(call, variance(call, freedom));
}

tn_tensor *tn_var_compose(const tn_call *call) { return spread(call, false); }

tn_tensor *tn_std_compose(const tn_call *call) { return spread(call, true); }

// ---- Leaving NaN out ----

tn_tensor *tn_nansum_compose(const tn_call *call) {
  const tn_total_options *options = call->options;
  tn_tensor *x = call->inputs[0];
  if (tn_is_inexact(x->dtype)) x = tn_where(tn_isnan(x), tn_integer(0), x);
  return tn_sum(x, options->axis, options->keepdims, options->dtype);
}

// The sum of the terms where x is a number, over the count of those less a correction; or NaN if that leaves none. The
// NaN is put in afterwards, so that it reaches no gradient.
static tn_tensor *mean_of_numbers(tn_tensor *terms, tn_tensor *is_number, tn_list axes, bool keepdims,
                                  double correction) {
  tn_tensor *sum = tn_sum(tn_where(is_number, terms, tn_integer(0)), axes, keepdims, TN_NO_DTYPE);
  if (!sum) return NULL;
  tn_tensor *count = tn_astype(tn_sum(is_number, axes, keepdims, TN_I64), tn_real_dtype(sum->dtype));
  tn_tensor *freedom = tn_subtract(count, tn_real_number(correction)), *has_any = tn_greater(freedom, tn_integer(0));
  tn_tensor *nan = tn_temporary(tn_tensor_number(tn_is_complex(sum->dtype) ? TN_C128 : TN_F64, (double[]){NAN, NAN}));
  return tn_where(has_any, tn_divide(sum, tn_where(has_any, freedom, tn_integer(1))), nan);
}

tn_tensor *tn_nanmean_compose(const tn_call *call) {
  const tn_reduction_options *options = call->options;
  tn_tensor *x = tn_for_statistic(call->inputs[0]);
  return tn_converted(mean_of_numbers(x, tn_equal(x, x), options->axis, options->keepdims, 0),
                      tn_statistic_dtype(call->inputs[0]->dtype), call->device);
}

static tn_tensor *variance_of_numbers(const tn_call *call) {
  const tn_spread_options *options = call->options;
  tn_tensor *x = tn_for_statistic(call->inputs[0]), *is_number = tn_equal(x, x);
  tn_tensor *distances = tn_subtract(x, mean_of_numbers(x, is_number, options->axis, true, 0));
  return mean_of_numbers(squared_magnitude(tn_where(is_number, distances, tn_integer(0))), is_number, options->axis,
                         options->keepdims, options->correction);
}

tn_tensor *tn_nanvar_compose(const tn_call *call) { return as_result(call, variance_of_numbers(call)); }

tn_tensor *tn_nanstd_compose(const tn_call *call) { return deviation(call, variance_of_numbers(call)); }

static tn_tensor *extreme_number(const tn_call *call, tn_tensor *(*extreme)(tn_tensor *, tn_list, bool),
                                 double never_chosen) {
  const tn_reduction_options *options = call->options;
  tn_tensor *x = call->inputs[0];
  if (!tn_is_inexact(x->dtype)) return extreme(x, options->axis, options->keepdims);
  tn_tensor *is_nan = tn_isnan(x);
  tn_tensor *found = extreme(tn_where(is_nan, tn_real_number(never_chosen), x), options->axis, options->keepdims);
  return tn_where(tn_all(is_nan, options->axis, options->keepdims), tn_real_number(NAN), found);
}

tn_tensor *tn_nanmax_compose(const tn_call *call) { return extreme_number(call, tn_max, -INFINITY); }

tn_tensor *tn_nanmin_compose(const tn_call *call) { return extreme_number(call, tn_min, INFINITY); }

// ---- Others ----

tn_tensor *tn_logsumexp_compose(const tn_call *call) {
  const tn_reduction_options *options = call->options;
  tn_tensor *x = tn_for_statistic(call->inputs[0]);
  if (!x) return NULL;
  tn_tensor *values = tn_temporary(tn_tensor_detach(x));
  tn_tensor *peak =
      x->layout.count ? tn_max(values, options->axis, true) : tn_sum(values, options->axis, true, TN_NO_DTYPE);
  peak = tn_where(tn_isfinite(peak), peak, tn_integer(0));
  tn_tensor *total = tn_sum(tn_exp(tn_subtract(x, peak)), options->axis, true, TN_NO_DTYPE), *shift = peak;
  if (total && tn_is_recorded(total)) {  // where all are masked, the slope of the logarithm would be infinite
    tn_tensor *is_masked = tn_equal(total, tn_integer(0));
    total = tn_where(is_masked, tn_integer(1), total);
    shift = tn_where(is_masked, tn_real_number(-INFINITY), peak);
  }
  tn_tensor *result = tn_add(tn_log(total), shift);
  return as_result(call, options->keepdims ? result : tn_squeeze(result, options->axis));
}

static tn_tensor *truths_of(const tn_call *call) { return tn_converted(call->inputs[0], TN_BOOL, call->device); }

tn_tensor *tn_count_nonzero_compose(const tn_call *call) {
  const tn_reduction_options *options = call->options;
  return tn_sum(truths_of(call), options->axis, options->keepdims, TN_I64);
}

// The largest and smallest of bytes are the quicker to find, but only sums and products take no elements.
tn_tensor *tn_any_compose(const tn_call *call) {
  const tn_reduction_options *options = call->options;
  return call->inputs[0]->layout.count ? tn_max(truths_of(call), options->axis, options->keepdims)
                                       : tn_sum(call->inputs[0], options->axis, options->keepdims, TN_BOOL);
}

tn_tensor *tn_all_compose(const tn_call *call) {
  const tn_reduction_options *options = call->options;
  return call->inputs[0]->layout.count ? tn_min(truths_of(call), options->axis, options->keepdims)
                                       : tn_prod(call->inputs[0], options->axis, options->keepdims, TN_BOOL);
}
